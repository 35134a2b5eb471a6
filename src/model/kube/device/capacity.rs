//! The capacity of a device that several claims can have at once.

use serde::Deserialize;

use crate::model::Quantity;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Capacity {
    pub value: Quantity,
    request_policy: Option<Policy>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Policy {
    default: Option<Quantity>,
    valid_values: Vec<Quantity>,
    valid_range: Option<Range>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Range {
    min: Quantity,
    max: Option<Quantity>,
    step: Option<Quantity>,
}

impl Capacity {
    /// What a share takes of it. `None` if its policy allows no share that large.
    pub fn consumed(&self, requested: Option<Quantity>) -> Option<Quantity> {
        let policy = self.request_policy.as_ref();
        let (Some(requested), Some(policy)) = (requested, policy) else {
            return Some(requested.or_else(|| policy?.default).unwrap_or(self.value));
        };
        match &policy.valid_range {
            Some(Range { min, max, step }) => {
                let above = requested
                    .minus(*min)
                    .rounded_up_to(step.unwrap_or_default());
                Some(min.plus(above)).filter(|amount| max.is_none_or(|max| *amount <= max))
            }
            None if policy.valid_values.is_empty() => Some(requested),
            None => (policy.valid_values.iter().copied())
                .filter(|valid| *valid >= requested)
                .min(),
        }
    }
}

use std::{collections::BTreeSet, fmt};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, Effect, TolerationOperator, keys::POOL_TAINT, parse_time};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "camelCase")]
#[display("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })]
pub struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: Effect,
    /// Kept as text, so that somebody else's taint is written back exactly as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

impl Taint {
    pub fn shuts_node(&self) -> bool {
        self.key == POOL_TAINT && self.effect == Effect::NoSchedule
    }

    /// Whether Kubernetes set it to report the node's health.
    pub fn is_node_condition(&self) -> bool {
        self.key.starts_with("node.kubernetes.io/")
    }

    pub fn new(key: &str, value: &str, effect: Effect) -> Self {
        Self {
            key: key.to_owned(),
            value: value.to_owned(),
            effect,
            time_added: None,
        }
    }

    pub fn added(&self) -> Option<Timestamp> {
        parse_time(self.time_added.as_ref()?).ok()
    }

    pub fn with_effect(&self, effect: Effect) -> Self {
        Self::new(&self.key, &self.value, effect)
    }

    /// Whether the two are equal, apart from when they were added.
    pub fn is(&self, other: &Self) -> bool {
        self.key == other.key && self.value == other.value && self.effect == other.effect
    }

    pub fn is_in(&self, taints: &[Self]) -> bool {
        taints.iter().any(|other| self.is(other))
    }

    /// Whether it stops the scheduler from placing a pod with these tolerations.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && first_match(tolerations, self).is_none()
    }
}

/// A toleration as its author spelt it. An empty key or effect is a wildcard, and an empty
/// operator is `Equal`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Toleration {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[allow(clippy::struct_field_names, reason = "Kubernetes' name")]
    pub toleration_seconds: Option<i64>,
}

impl Toleration {
    pub fn equal(key: &str, value: &str) -> Self {
        Self {
            operator: "Equal".to_owned(),
            value: value.to_owned(),
            ..Self::exists(key)
        }
    }

    pub fn exists(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            operator: "Exists".to_owned(),
            ..Self::default()
        }
    }

    /// The one value that it tolerates, if it is an `Equal` toleration.
    pub fn only_value(&self) -> Option<&str> {
        matches!(&*self.operator, "" | "Equal").then_some(&self.value)
    }

    pub fn covers_effect(&self, effect: Effect) -> bool {
        match &*self.effect {
            "" => true,
            "NoSchedule" => effect == Effect::NoSchedule,
            "NoExecute" => effect == Effect::NoExecute,
            "PreferNoSchedule" => effect == Effect::PreferNoSchedule,
            _ => false,
        }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let numbers = || Some((taint.value.parse::<i64>().ok()?, self.value.parse().ok()?));
        (self.key.is_empty() || self.key == taint.key)
            && self.covers_effect(taint.effect)
            && match &*self.operator {
                "" | "Equal" => self.value == taint.value,
                "Exists" => true,
                "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
                "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
                _ => false,
            }
    }

    /// The fields that say which taints it matches, which leaves out `tolerationSeconds`.
    fn identity(&self) -> [&str; 4] {
        let operator = if self.operator.is_empty() {
            "Equal"
        } else {
            &self.operator
        };
        [&self.key, operator, &self.value, &self.effect]
    }

    /// Each of `wanted` that is not in `present`, once. Users choose the length of both lists,
    /// so this does not compare every pair.
    pub fn beyond<'a>(wanted: &'a [Self], present: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let mut seen = BTreeSet::new();
        seen.extend(present.iter().map(Self::identity));
        wanted
            .iter()
            .filter(move |toleration| seen.insert(toleration.identity()))
    }
}

impl From<&api::Toleration> for Toleration {
    fn from(written: &api::Toleration) -> Self {
        let plain = match written.operator {
            TolerationOperator::Equal => Self::equal(&written.key, ""),
            TolerationOperator::Exists => Self::exists(&written.key),
        };
        Self {
            value: written.value.clone(),
            effect: written.effect.iter().join(""),
            ..plain
        }
    }
}

/// YAML flow style, ready to paste into a manifest.
impl fmt::Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = [
            ("key", &self.key),
            ("operator", &self.operator),
            ("value", &self.value),
            ("effect", &self.effect),
        ];
        let set = fields.iter().filter(|(_, value)| !value.is_empty());
        let mut set = set.map(|(key, value)| format!("{key}: {value}"));
        write!(f, "{{{}}}", set.join(", "))
    }
}

/// The toleration that Kubernetes applies to a taint: the first that matches.
pub fn first_match<'a>(tolerations: &'a [Toleration], taint: &Taint) -> Option<&'a Toleration> {
    tolerations
        .iter()
        .find(|toleration| toleration.tolerates(taint))
}

/// Whether a taint is tolerated, and without a time limit.
pub fn tolerates_for_good(tolerations: &[Toleration], taint: &Taint) -> bool {
    first_match(tolerations, taint)
        .is_some_and(|toleration| toleration.toleration_seconds.is_none())
}

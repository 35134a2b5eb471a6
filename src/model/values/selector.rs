use std::{collections::BTreeMap, fmt};

use itertools::chain;
use serde::{Deserialize, Serialize};

use crate::{api, model::Labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Matches nothing. The API server has not validated a pod yet when it calls a webhook.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Requirement {
    pub fn one_of(key: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            key: key.to_owned(),
            operator: Operator::In,
            values: values.into_iter().map(|value| value.to_string()).collect(),
        }
    }

    pub fn absent(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            operator: Operator::DoesNotExist,
            values: Vec::new(),
        }
    }

    pub fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let bound = || self.values.first()?.parse::<i64>().ok();
        let numbers = || value?.parse::<i64>().ok().zip(bound());
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(label, bound)| label > bound),
            Operator::Lt => numbers().is_some_and(|(label, bound)| label < bound),
            Operator::Unknown => false,
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&*self.key).map(AsRef::as_ref))
    }

    /// Whether whatever meets this requirement is sure to meet `other`.
    pub fn implies(&self, other: &Self) -> bool {
        self.key == other.key
            && match self.operator {
                Operator::In => self.values.iter().all(|value| other.accepts(Some(value))),
                _ => self == other,
            }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.key, self.operator)?;
        if !self.values.is_empty() {
            write!(f, " [{}]", self.values.join(", "))?;
        }
        Ok(())
    }
}

fn equalities<S: AsRef<str>>(labels: &BTreeMap<S, S>) -> impl Iterator<Item = Requirement> {
    labels
        .iter()
        .map(|(key, value)| Requirement::one_of(key.as_ref(), [value.as_ref()]))
}

/// A label selector. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WireSelector")]
pub struct Selector(pub Vec<Requirement>);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSelector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

impl From<WireSelector> for Selector {
    fn from(wire: WireSelector) -> Self {
        Self(chain(equalities(&wire.match_labels), wire.match_expressions).collect())
    }
}

impl From<&api::LabelSelector> for Selector {
    fn from(selector: &api::LabelSelector) -> Self {
        let written = selector.match_expressions.iter();
        let expressions = written.map(|requirement| Requirement {
            key: requirement.key.clone(),
            operator: match requirement.operator {
                api::SelectorOperator::In => Operator::In,
                api::SelectorOperator::NotIn => Operator::NotIn,
                api::SelectorOperator::Exists => Operator::Exists,
                api::SelectorOperator::DoesNotExist => Operator::DoesNotExist,
            },
            values: requirement.values.clone(),
        });
        Self(chain(equalities(&selector.match_labels), expressions).collect())
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// Like `matches`, for labels that are not in a map.
    pub fn matches_by<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        (self.0.iter()).all(|requirement| requirement.accepts(label(&requirement.key)))
    }
}

/// One term of a node affinity. An empty one matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeTerm {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
}

impl NodeTerm {
    pub fn of(match_expressions: Vec<Requirement>) -> Self {
        Self {
            match_expressions,
            match_fields: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    /// The requirements that a node fails. The only field that can be selected is the name.
    pub fn unmet<'a>(
        &'a self,
        name: &'a str,
        labels: &'a Labels,
    ) -> impl Iterator<Item = &'a Requirement> {
        let fields = (self.match_fields.iter()).filter(move |field| !field.accepts(Some(name)));
        fields.chain((self.match_expressions.iter()).filter(|label| !label.matches(labels)))
    }

    pub fn matches(&self, name: &str, labels: &Labels) -> bool {
        !self.is_empty() && self.unmet(name, labels).next().is_none()
    }

    pub fn implies(&self, other: &Self) -> bool {
        let implied = |wanted| self.match_expressions.iter().any(|own| own.implies(wanted));
        other.match_expressions.iter().all(implied)
    }
}

/// Where a pod or volume can be: its node selector and its required affinity together. They are
/// kept apart, since folding the one into each term of the other would square their size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeConstraint {
    selector: NodeTerm,
    /// Alternatives, or `None` for any node.
    terms: Option<Vec<NodeTerm>>,
}

impl NodeConstraint {
    pub fn new(node_selector: &Labels, required: &[NodeTerm]) -> Self {
        let possible = required.iter().filter(|term| !term.is_empty());
        Self {
            selector: NodeTerm::of(equalities(node_selector).collect()),
            terms: (!required.is_empty()).then(|| possible.cloned().collect()),
        }
    }

    pub fn allows_any(&self) -> bool {
        *self == Self::default()
    }

    pub fn allows(&self, name: &str, labels: &Labels) -> bool {
        let any = |terms: &Vec<NodeTerm>| terms.iter().any(|term| term.matches(name, labels));
        self.selector.unmet(name, labels).next().is_none() && self.terms.as_ref().is_none_or(any)
    }

    /// Whether every node that it allows meets one of `bounds`.
    pub fn is_within(&self, bounds: &[NodeTerm]) -> bool {
        self.is_bounded_by(|term| bounds.iter().any(|bound| term.implies(bound)))
    }

    /// Whether every node that it allows meets a term that passes this test.
    pub fn is_bounded_by(&self, bounded: impl Fn(&NodeTerm) -> bool) -> bool {
        bounded(&self.selector) || self.terms.iter().any(|terms| terms.iter().all(&bounded))
    }

    /// The values of a label that it is pinned to. Empty if it allows others too.
    pub fn pinned_values(&self, key: &str) -> Vec<String> {
        let pin = |term: &NodeTerm| {
            let mut requirements = term.match_expressions.iter();
            let pin = requirements.find(|requirement| {
                requirement.key == key && requirement.operator == Operator::In
            })?;
            Some(pin.values.clone())
        };
        let by_terms = || {
            let each: Option<Vec<_>> = self.terms.iter().flatten().map(pin).collect();
            Some(each?.concat())
        };
        pin(&self.selector).or_else(by_terms).unwrap_or_default()
    }
}

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::{
    api::{LabelSelector, Limits, NodeGrantSpec, keys::CONFIRM_NODES_ANNOTATION},
    model::{Invalid, Name, RuleMeta, RuleSpec, Schedule, Selector},
};

/// The nodes that a grant or pool asks for.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum NodeSet {
    Named(BTreeSet<Name>),
    Selected(Selector),
}

impl NodeSet {
    /// With neither names nor a selector, it is every node.
    pub(in crate::model) fn new(
        names: Option<&[String]>,
        selector: Option<&LabelSelector>,
    ) -> Result<Self, Invalid> {
        match (names, selector) {
            (Some(names), None) => Ok(Self::Named(
                names.iter().map(|name| Name::from(&**name)).collect(),
            )),
            (None, selector) => Ok(Self::Selected(
                selector.map(Selector::from).unwrap_or_default(),
            )),
            (Some(_), Some(_)) => Err(Invalid {
                field: "spec".to_owned(),
                problem: "set only one of nodeNames and nodeSelector".to_owned(),
            }),
        }
    }

    /// How pointedly it asks for the nodes that it contains. Lower is more so.
    pub fn generality(&self) -> u8 {
        match self {
            Self::Named(_) => 0,
            Self::Selected(selector) if !selector.0.is_empty() => 1,
            Self::Selected(_) => 2,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        let names = match self {
            Self::Named(names) => Some(names),
            Self::Selected(_) => None,
        };
        names.into_iter().flatten()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub name: Name,
    pub created: Timestamp,
    /// When its spec last changed, or `None` if that cannot be told.
    pub changed: Option<Timestamp>,
    pub nodes: NodeSet,
    pub namespaces: BTreeSet<String>,
    pub limits: Limits,
    pub maintenance: Schedule,
    /// The number in its confirmation, or the text if that is no number.
    pub confirmed_nodes: Result<usize, String>,
}

/// What an admin has to do to confirm a grant.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "it takes more than half of the shared workers at once, so only spot pods are evicted from them; if that is meant, run: kubectl annotate nodegrant {grant} {CONFIRM_NODES_ANNOTATION}={covered} --overwrite"
)]
pub struct ConfirmationRequest {
    grant: Name,
    covered: usize,
}

impl Grant {
    /// Whether an admin has confirmed that it may cover this many nodes.
    pub fn confirms(&self, covered: usize) -> bool {
        self.confirmed_nodes
            .as_ref()
            .is_ok_and(|confirmed| *confirmed >= covered)
    }

    pub fn request_for_confirmation(&self, covered: usize) -> ConfirmationRequest {
        ConfirmationRequest {
            grant: self.name.clone(),
            covered,
        }
    }
}

impl RuleSpec for Grant {
    type Written = NodeGrantSpec;

    fn new(meta: &RuleMeta, spec: NodeGrantSpec) -> Result<Self, Invalid> {
        let nodes = NodeSet::new(spec.node_names.as_deref(), spec.node_selector.as_ref())?;
        if nodes == NodeSet::Selected(Selector::default()) {
            return Err(Invalid::new(
                "spec",
                "set nodeNames, or a nodeSelector that is not empty",
            ));
        }
        let confirmation = meta.confirmation.as_deref().unwrap_or("0");
        Ok(Self {
            name: meta.name.as_str().into(),
            created: meta.created,
            changed: meta.changed,
            nodes,
            namespaces: spec.namespaces.into_iter().collect(),
            limits: spec.limits,
            maintenance: Schedule::of_maintenance(&spec.maintenance)?,
            confirmed_nodes: confirmation
                .trim()
                .parse()
                .map_err(|_| confirmation.chars().take(64).collect()),
        })
    }

    /// Its nodes alone, so that they are tainted even though nobody may claim them.
    fn salvage(meta: &RuleMeta, spec: &str) -> Option<Self> {
        let mut fields: Map<String, Value> = serde_json::from_str(spec).ok()?;
        fields.retain(|name, _| ["nodeNames", "nodeSelector"].contains(&&**name));
        Self::new(meta, serde_json::from_value(fields.into()).ok()?).ok()
    }
}

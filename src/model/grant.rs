use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Invalid, Name, Node, Selector};
use crate::api::{LabelSelector, Limits, NodeGrant};

/// The nodes that a grant or pool asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeSet {
    Named(BTreeSet<Name>),
    Selected(Selector),
}

impl NodeSet {
    /// With neither names nor a selector, it is every node.
    pub(super) fn new(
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

    pub fn contains(&self, node: &Node) -> bool {
        match self {
            Self::Named(names) => names.contains(&node.name),
            Self::Selected(selector) => selector.matches_by(|key| node.foreign_label(key)),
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
}

impl TryFrom<&NodeGrant> for Grant {
    type Error = Invalid;

    fn try_from(grant: &NodeGrant) -> Result<Self, Invalid> {
        let NodeGrant { metadata, spec, .. } = grant;
        let nodes = NodeSet::new(spec.node_names.as_deref(), spec.node_selector.as_ref())?;
        if nodes == NodeSet::Selected(Selector::default()) {
            return Err(Invalid {
                field: "spec".to_owned(),
                problem: "set nodeNames, or a nodeSelector that is not empty".to_owned(),
            });
        }
        let created = metadata.creation_timestamp.as_ref().map(|time| time.0);
        let edits = (metadata.managed_fields.iter().flatten())
            .filter(|manager| manager.subresource.is_none())
            .filter_map(|manager| Some(manager.time.as_ref()?.0));
        Ok(Self {
            name: metadata.name.as_deref().unwrap_or_default().into(),
            // One that is yet to be created is younger than all others.
            created: created.unwrap_or(Timestamp::MAX),
            changed: if metadata.generation == Some(1) {
                created
            } else {
                edits.max()
            },
            nodes,
            namespaces: spec.namespaces.iter().cloned().collect(),
            limits: spec.limits.clone(),
        })
    }
}

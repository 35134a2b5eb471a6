//! Why no node of a pool could take a pod, even if it were empty.

use std::fmt;

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    index::Snapshot,
    model::{Node, NodeConstraint, Resources, Taint, Toleration, text::list},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Misfit {
    NoNodes,
    NoneSelected,
    TooLarge(Resources),
    /// The taints of the node that has the fewest in the way.
    Tainted(Vec<Taint>),
}

impl Misfit {
    /// `needed` is what one node has to have, and `tolerations` are all that the pod has or gets.
    pub fn find<'a>(
        snapshot: &Snapshot,
        nodes: impl Iterator<Item = &'a Node>,
        constraint: &NodeConstraint,
        needed: &Resources,
        repels: impl Fn(&Taint) -> bool,
    ) -> Option<Self> {
        let (mut has_nodes, mut is_selected, mut fewest) = (false, false, None::<Vec<&Taint>>);
        for node in nodes {
            has_nodes = true;
            if !constraint.allows(&node.name, &node.labels) {
                continue;
            }
            is_selected = true;
            if !needed.fits_in(&node.allocatable)
                && !needed.fits_in(&snapshot.devices.allocatable(node))
            {
                continue;
            }
            let repelling: Vec<_> = (node.taints.iter())
                .filter(|taint| is_lasting(taint) && repels(taint))
                .collect();
            if repelling.is_empty() {
                return None;
            }
            if fewest
                .as_ref()
                .is_none_or(|fewest| repelling.len() < fewest.len())
            {
                fewest = Some(repelling);
            }
        }
        Some(match fewest {
            Some(taints) => Self::Tainted(
                taints
                    .iter()
                    .map(|taint| taint.with_effect(taint.effect))
                    .collect(),
            ),
            None if is_selected => Self::TooLarge(needed.clone()),
            None if has_nodes => Self::NoneSelected,
            None => Self::NoNodes,
        })
    }

    /// What to do about it, beside giving up on the pool.
    pub fn remedy(&self, is_confined_owner: bool) -> Option<String> {
        let Self::Tainted(taints) = self else {
            return None;
        };
        let tolerations = list(taints.iter().map(|taint| Toleration::exists(&taint.key)));
        Some(if is_confined_owner {
            format!(
                "add {tolerations} to the pool's placement.tolerations, or to the pod's tolerations"
            )
        } else {
            format!("add {tolerations} to the pod's tolerations")
        })
    }
}

/// Kubernetes' own taints report a node's health, and Condo sees to its own.
fn is_lasting(taint: &Taint) -> bool {
    !taint.is_node_condition() && ![POOL_TAINT, CLOSED_TAINT].contains(&&*taint.key)
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoNodes => f.write_str("it holds no node"),
            Self::NoneSelected => f.write_str("none matches the pod's node selector and affinity"),
            Self::TooLarge(requests) => write!(f, "none is large enough for {requests}"),
            Self::Tainted(taints) => {
                write!(f, "the pod does not tolerate the taint {}", list(taints))
            }
        }
    }
}

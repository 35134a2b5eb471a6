//! Why no node of a pool could take a pod, even if it were empty.

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    index::Snapshot,
    model::{Node, NodeConstraint, Resources, Taint, Toleration, text::list},
};

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Misfit {
    #[display("it holds no node")]
    NoNodes,
    #[display("none matches the pod's node selector and affinity")]
    NoneSelected,
    #[display("none is large enough for {_0}")]
    TooLarge(Resources),
    /// The taints of the node that has the fewest in the way.
    #[display("the pod does not tolerate the taint {}", list(_0))]
    Tainted(Vec<Taint>),
}

impl Misfit {
    /// `needed` is what one node has to have, and `repels` says which taints keep the pod off.
    pub fn find<'a>(
        snapshot: &Snapshot,
        nodes: impl Iterator<Item = &'a Node>,
        constraint: &NodeConstraint,
        needed: &Resources,
        repels: impl Fn(&Taint) -> bool,
    ) -> Option<Self> {
        let mut nearest = Self::NoNodes;
        for node in nodes {
            let fits = || {
                needed.fits_in(&node.allocatable)
                    || needed.fits_in(&snapshot.devices.allocatable(node))
            };
            if !constraint.allows(&node.name, &node.labels) {
                if nearest == Self::NoNodes {
                    nearest = Self::NoneSelected;
                }
            } else if fits() {
                let repelling = node
                    .taints
                    .iter()
                    .filter(|taint| is_lasting(taint) && repels(taint));
                let taints: Vec<_> = repelling
                    .map(|taint| taint.with_effect(taint.effect))
                    .collect();
                match &nearest {
                    _ if taints.is_empty() => return None,
                    Self::Tainted(fewest) if fewest.len() <= taints.len() => {}
                    _ => nearest = Self::Tainted(taints),
                }
            } else if matches!(nearest, Self::NoNodes | Self::NoneSelected) {
                nearest = Self::TooLarge(needed.clone());
            }
        }
        Some(nearest)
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

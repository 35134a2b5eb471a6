//! The limits that bound the work and the memory of a review. The chart enforces the first two as
//! well, so that they hold in an outage.

use crate::model::{PodSpec, Pool};

pub const MAX_TOLERATIONS: usize = 1000;
pub const MAX_TERMS: usize = 1000;
/// Each of a pod's required terms gets a list of its pools.
pub const MAX_POOL_MENTIONS: usize = 10_000;
pub const MAX_POOLS: usize = 100;
/// A third of what the store takes, which leaves room for a status. The scheduler has to write to
/// a pod to preempt it.
pub const MAX_GUEST_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Oversize {
    #[error(
        "a pod may have at most 1,000 tolerations, counting those that Kubernetes and Condo add; remove some"
    )]
    Tolerations,
    #[error(
        "a pod may have at most 1,000 node affinity terms; remove some, or list several values in one term"
    )]
    Terms,
    #[error(
        "the pod's node affinity terms, multiplied by the pools that it may use, come to more than 10,000; write fewer terms, or pick one pool with the label kubecondo.io/pool"
    )]
    PoolMentions,
    #[error(
        "the pod's anti-affinity terms about other namespaces, multiplied by the groups' namespaces, come to more than 10,000; write fewer terms"
    )]
    Repulsion,
    #[error(
        "a spot pod may be at most 512 KiB as JSON, so that it can always be removed; move large values to a ConfigMap"
    )]
    Guest,
    #[error(
        "this namespace's pods, DaemonSets and claims take 48 MiB of Condo's memory, which is its limit, and is about 50,000 ordinary pods; wait until some have ended, or delete some"
    )]
    Namespace,
    #[error("a namespace may have at most 100 pools; delete one first")]
    Pools,
    #[error("{}", Pool::OVER_BUDGET)]
    PoolBudget,
}

pub fn check(spec: &PodSpec) -> Option<Oversize> {
    let preferred = spec
        .node_affinity()
        .and_then(|affinity| affinity.preferred.as_ref());
    if spec.tolerations().len() > MAX_TOLERATIONS {
        Some(Oversize::Tolerations)
    } else if spec.required_terms().len() + preferred.map_or(0, Vec::len) > MAX_TERMS {
        Some(Oversize::Terms)
    } else {
        None
    }
}

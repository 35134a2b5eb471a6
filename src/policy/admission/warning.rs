use std::fmt;

use super::Fault;
use crate::{
    api::keys::{AFFINITY_LABEL, POOL_TAINT, SPOT_LABEL, SPOT_PRIORITY_CLASS},
    model::{ConfirmationRequest, Name, ObjectKey, PoolId, Resources, Toleration, text::list},
    policy::UnprotectedLabel,
};

/// Something that the author of an admitted object should know.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Warning {
    /// A fault under `admission.mode: Warn`.
    #[error("Condo would refuse this: {0}")]
    WouldRefuse(Fault),
    /// A fault that a template had before this update.
    #[error("Condo refuses such pods: {0}")]
    PodsAreRefused(Fault),
    /// A fault that a pool or grant had before this update.
    #[error("{0}")]
    Inherited(Fault),
    #[error("unless a LimitRange fills them in: {0}")]
    UnlessLimitRange(Fault),
    #[error(
        "the toleration {0} matches no pool, because a pool's id is <namespace>.<name>; owners need not write one"
    )]
    NotAPoolId(Toleration),
    #[error(
        "the toleration {toleration} has no key, so the pod {} fenced off from other groups' nodes by node affinity",
        if *enforced { "is" } else { "would be" }
    )]
    Fenced {
        toleration: Toleration,
        enforced: bool,
    },
    #[error(
        "the label {SPOT_LABEL} does nothing on a DaemonSet; write priorityClassName: {SPOT_PRIORITY_CLASS} and the toleration {}",
        Toleration::exists(POOL_TAINT)
    )]
    SpotLabelOnDaemonSet,
    #[error("the label {SPOT_LABEL} replaces priorityClassName {0} with {SPOT_PRIORITY_CLASS}")]
    PriorityClassReplaced(String),
    #[error("spec.{field} is cut from {seconds} to {cap}, the most that a spot pod gets")]
    GraceCut {
        field: String,
        seconds: i64,
        cap: i64,
    },
    #[error(
        "spec.terminationGracePeriodSeconds is {seconds}, but a spot pod that takes over {cap} s to stop is deleted by force; write {cap} or less"
    )]
    GraceTooLong { seconds: i64, cap: i64 },
    #[error(
        "the pod is not steered to pool {}, because its volume cannot be reached from there",
        list(.0)
    )]
    VolumeUnreachable(Vec<PoolId>),
    #[error(
        "no node of pool {} could ever fit this pod: {cause}; to run elsewhere, label it {AFFINITY_LABEL}: none",
        list(pools)
    )]
    NeverFits { pools: Vec<PoolId>, cause: Misfit },
    #[error(
        "container {container} can use more memory than it requests, so under node pressure it may be evicted before guests; set its memory limit equal to its request"
    )]
    Burstable { container: String },
    #[error("{0}")]
    UnprotectedLabel(UnprotectedLabel),
    #[error("{0} is a system namespace, so its pods get no tolerations and are not steered")]
    PoolInSystemNamespace(String),
    #[error("this grant newly takes {}{}", list(nodes), on_which_run(pods))]
    Takes {
        nodes: Vec<Name>,
        pods: Vec<ObjectKey>,
    },
    #[error("this grant needs confirming: {0}")]
    Unconfirmed(ConfirmationRequest),
    #[error("spec.namespaces: there is no namespace {}; check the spelling, or create it", list(.0))]
    NoSuchNamespaces(Vec<String>),
    #[error("spec.reservations: the pool does not hold {}, so nothing is closed there; check the spelling", list(.0))]
    ReservedNodesNotHeld(Vec<String>),
    /// Only a preview gives this, to a user who may not read the pool.
    #[error(
        "you may not read pool {0}, so this assumes that it takes the pod; kubectl create --dry-run=server would tell"
    )]
    PoolAssumed(PoolId),
}

fn on_which_run(pods: &[ObjectKey]) -> String {
    match pods {
        [] => String::new(),
        pods => format!(
            "; pods of other namespaces run there, and a NoExecute pool would evict them: {}",
            list(pods)
        ),
    }
}

/// Why no node of a pool could take a pod, even if it were empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Misfit {
    NoNodes,
    NoneSelected,
    TooLarge(Resources),
}

impl Warning {
    /// Whether it compares a grant with the live cluster, which a preview from files does its own way or not at all.
    pub fn is_about_live_cluster(&self) -> bool {
        matches!(
            self,
            Self::Takes { .. } | Self::Unconfirmed(_) | Self::NoSuchNamespaces(_)
        )
    }

    /// Whether it rests on the labels or sizes of nodes, and so is worthless if those were made up.
    pub fn needs_real_nodes(&self) -> bool {
        matches!(self, Self::NeverFits { cause, .. } if *cause != Misfit::NoNodes)
    }

    /// Whether it rests on which nodes this pool holds.
    pub fn is_about_nodes_of(&self, pool: &PoolId) -> bool {
        match self {
            Self::VolumeUnreachable(pools) | Self::NeverFits { pools, .. } => pools.contains(pool),
            _ => false,
        }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoNodes => f.write_str("it holds no node"),
            Self::NoneSelected => f.write_str("none matches the pod's node selector and affinity"),
            Self::TooLarge(requests) => write!(f, "none is large enough for {requests}"),
        }
    }
}

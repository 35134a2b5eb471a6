use std::fmt;

use super::size::Oversize;
use crate::{
    api::Tier,
    model::{
        Breach, Holder, Invalid, NodeConstraint, PodClaim, PoolId, Quantity, Resources, Toleration,
        Unpinned, text::list,
    },
    policy::{TierProblem, Violation, pods::spot::SpotFault, world::ceiling::Ceiling},
};

/// A pod can have thousands of faulty tolerations, and its author needs to hear of only a few.
const MAX_FAULTS: usize = 10;

/// A reason to refuse an object. Each message says what is wrong and what to write instead.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(
        "the toleration {toleration} reaches {reach}, which namespace {namespace} has no right to; remove it, and to borrow idle nodes label the pod kubecondo.io/spot: \"true\""
    )]
    ForeignToleration {
        toleration: Toleration,
        reach: Reach,
        namespace: String,
    },
    #[error(
        "the toleration {0} has no key, so it would open other groups' nodes to a pod that can no longer be fenced; name the taint that you mean"
    )]
    KeylessUpdate(Toleration),
    #[error("{0}")]
    Spot(SpotFault),
    #[error(
        "the label kubecondo.io/spot would give this pod another priority than its PodGroup, and so fail the whole group; write priorityClassName: spot-low-priority in both the PodGroup and the pod"
    )]
    SpotLabelInPodGroup,
    #[error(
        "the pod has what Condo adds for pool {}, as a copy of an owner's pod does; remove all of it: the node affinity or selector on node-restriction.kubernetes.io/condo-pool, the tolerations of kubecondo.io/pool and kubecondo.io/closed{}{}",
        list(pools),
        if site_tolerations.is_empty() { String::new() } else { format!(", also {} unless you wrote that yourself", list(site_tolerations)) },
        tier.map(|tier| format!(", and priorityClassName {} with priority and preemptionPolicy", tier.class_name())).unwrap_or_default()
    )]
    Leftovers {
        pools: Vec<PoolId>,
        /// Those that it has of the pools' `placement.tolerations`.
        site_tolerations: Vec<Toleration>,
        tier: Option<Tier>,
    },
    #[error(
        "the PriorityClass {} is only for pods that are confined to their own pool, and this one could run on a shared node; remove priorityClassName, and Condo gives the class where it applies",
        .0.class_name()
    )]
    OwnerClassUnconfined(Tier),
    #[error("the pod asks for the tier {tier}, but {ceiling}")]
    TierTooHigh { tier: Tier, ceiling: Ceiling },
    #[error("the PriorityClass {class} is too high for the pod's pool: {ceiling}")]
    Outranks { class: String, ceiling: Ceiling },
    #[error("the pod requires pool {}, which does not exist; if the pool was renamed, remove the pod's node affinity or selector on node-restriction.kubernetes.io/condo-pool, and otherwise create the pool first", list(.0))]
    PinnedToNoPool(Vec<String>),
    #[error(
        "the required anti-affinity over {topology_key} would keep the pods of namespace {namespace} off their own pool; leave that namespace out, use topologyKey kubernetes.io/hostname, or make it preferred"
    )]
    RepelsGroup {
        topology_key: String,
        namespace: String,
        /// Only a DaemonSet's pods are not checked again, so only there can an admin lift this.
        is_of_agent: bool,
    },
    #[error("the pod cannot have the tier {tier}: {problem}")]
    TierUnusable { tier: Tier, problem: TierProblem },
    #[error(
        "nodeName {node} is a granted node ({holder}) that this pod has no right to; remove nodeName (admins can use a system namespace), and to borrow idle nodes label the pod kubecondo.io/spot: \"true\""
    )]
    ForeignNode { node: String, holder: Holder },
    #[error(
        "nodeName {node} is in pool {pool}, which is closed to spot pods; remove nodeName, or wait until it opens"
    )]
    ClosedNode { node: String, pool: Holder },
    #[error(
        "nodeName {node} is closed to spot pods while room is made there for an owner; use a nodeSelector in place of nodeName, so that the pod can wait"
    )]
    RoomIsBeingMade { node: String },
    #[error(
        "only a kubelet may create a mirror pod; remove the annotation kubernetes.io/config.mirror"
    )]
    ForgedMirror,
    #[error(
        "the label kubecondo.io/gang names a gang, but not its size; add kubecondo.io/gang-size with the number of pods that start together"
    )]
    GangWithoutSize,
    #[error(
        "the pod has kubecondo.io/gang-size, but no controller to say which pods are in its gang; give them all the same label kubecondo.io/gang"
    )]
    GangWithoutName,
    #[error(
        "a pod with nodeName cannot wait for the rest of its gang; use a nodeSelector in place of nodeName"
    )]
    GangWithNodeName,
    #[error(
        "this Job could never have its whole gang of {size}; set parallelism to at least {size}, and completions to a multiple of it"
    )]
    GangOfJob { size: usize },
    #[error(
        "with nodeName {node} the pod would take GPUs that others in the line of pool {pool} are waiting for; use a nodeSelector in place of nodeName"
    )]
    JumpsQueue { node: String, pool: PoolId },
    #[error(
        "a pod can join the line of pool {_0} only as it is created; create it again with this toleration"
    )]
    JoinsLate(PoolId),
    #[error(
        "with nodeName {_0} the pod would take GPUs ahead of the guests that wait; use a nodeSelector in place of nodeName"
    )]
    JumpsGuests(String),
    #[error("the label {key} has the value {value:?}; write {expected}")]
    BadLabel {
        key: &'static str,
        value: String,
        expected: &'static str,
    },
    #[error(
        "the label kubecondo.io/pool names {0:?}, but there is no such pool; write the name of a pool in this namespace, or another pool's id, <namespace>.<name>"
    )]
    UnknownPool(String),
    #[error(
        "the label kubecondo.io/pool names {pool}, of which namespace {namespace} is not a member; ask its owner to add you to memberNamespaces or memberSelector, or borrow it with the label kubecondo.io/spot: \"true\""
    )]
    NotAMember { pool: PoolId, namespace: String },
    #[error(
        "the label kubecondo.io/pool names {0}, which takes no spot pods; pick another pool, or remove the label"
    )]
    PoolDeniesSpot(PoolId),
    #[error(
        "pool {pool} does not lend to namespace {namespace}; run the pod elsewhere, or ask the pool's owner to widen spot.namespaceSelector"
    )]
    NotABorrower { pool: PoolId, namespace: String },
    #[error(
        "pool {pool} requires the Guaranteed QoS class; give {part} a {resource} limit, and a request equal to it"
    )]
    NotGuaranteed {
        pool: PoolId,
        part: Unpinned,
        resource: &'static str,
    },
    #[error(
        "with the toleration {} this DaemonSet would run on other groups' nodes, present or future; remove it, or select your own pool by the node label node-restriction.kubernetes.io/condo-pool, or have it applied by an admin who may patch nodes",
        list(&.0.tolerations) )]
    DaemonSetReach(Overreach),
    #[error("the toleration {} has no key, and a pod that also has hostNetwork or a system class is not fenced off from other groups' nodes while Condo is down; name the taints that you mean, or have it applied by an admin who may patch nodes", list(&.0.tolerations))]
    Unfenced(Overreach),
    /// An error would fail open, so a pod that cannot be read is refused.
    #[error("Condo cannot read this pod: {0}")]
    Unreadable(Invalid),
    /// The API server itself refuses this. Only a preview has to say so.
    #[error("there is no PriorityClass {0}; see: kubectl get priorityclasses")]
    UnknownPriorityClass(String),
    #[error("{0}")]
    LimitRange(Breach),
    #[error("ResourceQuota {quota} has {left} of {key} left, and the pod needs {wanted}")]
    OverQuota {
        quota: String,
        key: String,
        wanted: Quantity,
        left: Quantity,
    },
    #[error("ResourceQuota {quota} limits {key}, so container {container} has to set that")]
    QuotaNeedsAmount {
        quota: String,
        key: String,
        container: String,
    },
    #[error("{0}")]
    Invalid(Invalid),
    #[error("{0}")]
    OverLimit(Violation),
    #[error("{0}")]
    Oversize(Oversize),
    #[error(
        "the annotation kubecondo.io/confirm-nodes has the value {0:?}; write the number of nodes that the grant covers"
    )]
    BadConfirmation(String),
    #[error(
        "this DaemonSet's pod would run in pool {pool}, of which namespace {namespace} is no longer a member; remove that pool's toleration from the DaemonSet"
    )]
    FormerMember { pool: PoolId, namespace: String },
}

impl Fault {
    pub(super) fn is_lifted_for_admins(&self) -> bool {
        matches!(
            self,
            Self::DaemonSetReach(_)
                | Self::Unfenced(_)
                | Self::RepelsGroup {
                    is_of_agent: true,
                    ..
                }
                | Self::Outranks { .. }
        )
    }

    /// Whether an object that had the fault `old` may keep this one through an update.
    pub(super) fn is_no_worse_than(&self, old: &Self) -> bool {
        match (self, old) {
            (Self::DaemonSetReach(new), Self::DaemonSetReach(old))
            | (Self::Unfenced(new), Self::Unfenced(old)) => {
                (&new.tolerations, &new.nodes, &new.class, &new.claims)
                    == (&old.tolerations, &old.nodes, &old.class, &old.claims)
                    && new.requests.fits_in(&old.requests)
            }
            _ => self == old,
        }
    }
}

/// All of this is part of the fault, so that an update which moves the pods, or lets them take
/// more, is judged anew.
#[derive(Clone, Debug, PartialEq)]
pub struct Overreach {
    pub tolerations: Vec<Toleration>,
    pub nodes: NodeConstraint,
    pub requests: Resources,
    pub claims: Vec<PodClaim>,
    pub class: String,
}

/// The nodes that a toleration opens.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Reach {
    #[display("every pool")]
    EveryPool,
    #[display("unclaimed nodes")]
    Unclaimed,
    #[display("pool {_0}")]
    Pool(PoolId),
}

/// The first few faults of an object that has at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    first: Vec<Fault>,
    more: usize,
}

impl Refusal {
    pub(super) fn new(faults: &[Fault]) -> Option<Self> {
        (!faults.is_empty()).then(|| Self {
            first: faults.iter().take(MAX_FAULTS).cloned().collect(),
            more: faults.len().saturating_sub(MAX_FAULTS),
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut messages: Vec<_> = self.first.iter().map(Fault::to_string).collect();
        messages
            .extend((self.more > 0).then(|| format!("{} more faults are not shown", self.more)));
        f.write_str(&messages.join(". Also, "))
    }
}

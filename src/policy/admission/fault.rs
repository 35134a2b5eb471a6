use crate::{
    model::{Holder, NodeConstraint, PoolId, Toleration},
    policy::list,
};

/// A reason to refuse a pod. Each message says what is wrong and what to write instead.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(
        "the toleration {toleration} reaches {reach}, which namespace {namespace} has no right to; remove it, and to borrow idle nodes label the pod kubecondo.io/spot: \"true\""
    )]
    ForeignToleration {
        toleration: Toleration,
        reach: String,
        namespace: String,
    },
    #[error(
        "the toleration {0} has no key, so it would open other groups' nodes to a pod that can no longer be fenced; name the taint that you mean"
    )]
    KeylessUpdate(Toleration),
    #[error(
        "a spot pod may not have the toleration {0}, which reaches pools that are closed to spot pods; tolerate only the taints that you need, by key"
    )]
    SpotDefiesClosure(Toleration),
    #[error(
        "a spot pod may not have required anti-affinity to other namespaces over {0}, because it would block owners on nodes where they cannot preempt it; use topologyKey kubernetes.io/hostname, or make it preferred"
    )]
    SpotRepelsStrangers(String),
    #[error("spot pods cannot be admitted: {0}")]
    SpotClassUnusable(String),
    #[error(
        "nodeName {node} is a granted node ({holder}) that this pod has no right to; remove nodeName (admins can use a system namespace), and to borrow idle nodes label the pod kubecondo.io/spot: \"true\""
    )]
    ForeignNode { node: String, holder: Holder },
    #[error(
        "nodeName {node} is in pool {pool}, which is closed to spot pods; remove nodeName, or wait until it opens"
    )]
    ClosedNode { node: String, pool: Holder },
    #[error(
        "only a kubelet may create a mirror pod on a granted node; remove the annotation kubernetes.io/config.mirror"
    )]
    ForgedMirror,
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
        "the label kubecondo.io/pool names {pool}, of which namespace {namespace} is not a member; ask its owner to add you to memberNamespaces, or borrow it with the label kubecondo.io/spot: \"true\""
    )]
    NotAMember { pool: PoolId, namespace: String },
    #[error(
        "the label kubecondo.io/pool names {0}, which takes no spot pods; pick another pool, or remove the label"
    )]
    PoolDeniesSpot(PoolId),
    #[error(
        "pool {pool} requires the Guaranteed QoS class; give container {container} a {resource} limit, and a request equal to it"
    )]
    NotGuaranteed {
        pool: PoolId,
        container: String,
        resource: &'static str,
    },
    #[error(
        "with the toleration {} this DaemonSet would run on other groups' nodes, present or future; remove it, or select your own pool by the node label node-restriction.kubernetes.io/condo-pool, or have it applied by an admin who may patch nodes",
        list(tolerations)
    )]
    DaemonSetReach {
        tolerations: Vec<Toleration>,
        /// Part of the fault, so that an update which moves the DaemonSet is judged anew.
        nodes: NodeConstraint,
    },
}

impl Fault {
    /// Whether it is the one fault that is forgiven a user who may patch nodes.
    pub fn is_reach(&self) -> bool {
        matches!(self, Self::DaemonSetReach { .. })
    }
}

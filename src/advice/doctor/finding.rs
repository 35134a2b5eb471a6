//! What can be wrong with a site, and what to do about it.

use serde::Serialize;

use crate::{
    advice::quota::CLAIM_LIMIT,
    api::FailedGpus,
    model::{Name, ObjectKey, text::list},
    policy::{SpotClassProblem, TierProblem, UnprotectedLabel},
    view::freshness::NoLeader,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something does not work now, or puts pods or data at risk.
    Fault,
    /// It may be meant, or does no harm yet.
    Warning,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Finding {
    #[error("Kubernetes is at {0}, and Condo needs 1.30 or later")]
    OldKubernetes(String),
    #[error("Condo is not installed")]
    NotInstalled,
    #[error("{0} is missing")]
    PartMissing(String),
    #[error("The operator is down: {0}")]
    NoLeader(NoLeader),
    #[error("Only {ready} of the operator's {wanted} replicas are ready")]
    ReplicasDown { ready: i64, wanted: i64 },
    #[error("The webhook entries {} have no CA certificate, so the API server cannot call them", list(.0))]
    NoCaBundle(Vec<String>),
    #[error("The webhooks do not answer: {0}")]
    WebhookSilent(String),
    #[error("Spot pods are refused: {0}")]
    SpotClass(SpotClassProblem),
    #[error("Owners cannot have one of their tiers: {0}")]
    Tier(TierProblem),
    #[error("admission.mode is Warn, so a pod that has no right to a node may still run there")]
    WarnMode,

    #[error("{object} is kept off {}", list(.nodes))]
    AgentKeptOff {
        object: String,
        nodes: Vec<Name>,
        keys: Vec<String>,
        outside: Option<String>,
    },
    #[error("DaemonSet/{set} would be kept off a granted node, or hold NoExecute back there")]
    AgentUnprepared {
        set: ObjectKey,
        keys: Vec<String>,
        outside: Option<String>,
    },
    #[error("DaemonSet/{0} can run on every granted node, but is not in a system namespace")]
    AgentOutsideSystem(ObjectKey),
    #[error("DaemonSet/{0} can run on every granted node, and users can write to its namespace")]
    AgentOpenToUsers(ObjectKey),
    #[error("The system pod {pod} is kept off pool {pool}, or would be if it had to start again")]
    SystemPodKeptOff { pod: ObjectKey, pool: String },
    #[error("{object} could be preempted by a pod of the tier high, on pool {pool}")]
    AgentPreemptible { object: String, pool: String },

    #[error("These quotas count pods on their group's own machines: {}", list(.quotas))]
    QuotasCountOwners {
        quotas: Vec<ObjectKey>,
        has_classes: bool,
    },
    #[error("These quotas count spot pods like any other, so borrowing uses them up: {}", list(.0))]
    QuotasCountGuests(Vec<ObjectKey>),
    #[error("Claims of the DeviceClass {class} escape the limits on GPUs in these quotas: {}", list(.quotas))]
    ClaimsEscape { class: Name, quotas: Vec<ObjectKey> },
    #[error("{} of the GPUs of node {} have failed ({})", .0.count, .0.node, .0.resource)]
    GpusFailed(FailedGpus),

    #[error("{object} cannot be used: {problem}")]
    InvalidRule { object: String, problem: String },
    #[error("Pool {pool}: {problem}")]
    PoolLacks { pool: String, problem: String },
    #[error("NodeGrant/{0} covers no node")]
    GrantEmpty(Name),
    #[error("NodeGrant/{grant} names nodes that have not joined: {}", list(.nodes))]
    GrantNodesAbsent { grant: Name, nodes: Vec<Name> },
    #[error("NodeGrant/{grant} names namespaces that do not exist: {}", list(.namespaces))]
    GrantNamespacesAbsent {
        grant: Name,
        namespaces: Vec<String>,
    },
    #[error("NodeGrant/{grant} selects on the unprotected label {}, which a kubelet may set on its own node", .label.key())]
    GrantUnprotected {
        grant: Name,
        label: UnprotectedLabel,
    },
    #[error("NodeGrant/{grant} has taken most of the shared nodes, and waits for confirmation")]
    GrantUnconfirmed { grant: Name, nodes: usize },

    #[error("Nobody has the viewer role, so researchers cannot use free, report or the board")]
    NoViewers,
    #[error("The viewer role goes to {0}, which is anybody who can reach the API server")]
    ViewerAnonymous(String),
    #[error(
        "The viewer role goes to system:authenticated, which on GKE is anybody with a Google account"
    )]
    ViewerIsTheWorld,

    #[error("The descheduler {0} evicts for Condo's taints, which would cut notices short")]
    DeschedulerEvicts(ObjectKey),
    #[error(
        "The policy of the descheduler {0} could not be read, and may evict for Condo's taints"
    )]
    DeschedulerUnknown(ObjectKey),
    #[error(
        "Cluster Autoscaler {workload} takes pods below priority {cutoff} for expendable, so it removes spot pods' nodes without notice"
    )]
    AutoscalerCutoff {
        workload: ObjectKey,
        cutoff: i32,
        spot: i32,
    },
    #[error(
        "Cluster Autoscaler {0} is told to overlook Condo's taints, so it would add nodes for pods that cannot use them"
    )]
    AutoscalerOverlooks(ObjectKey),
    #[error(
        "Karpenter's NodePool {0} has granted nodes but does not declare their taint, so it could launch nodes without end"
    )]
    KarpenterSurprised(String),
    #[error(
        "Karpenter's NodePool {0} does not declare Condo's taint, so no grant may cover its nodes"
    )]
    KarpenterUnprepared(String),
    #[error(
        "Kueue's ResourceFlavor {0} has a taint of Condo's that it does not tolerate, so it turns owners away"
    )]
    KueueTaint(String),
    #[error(
        "Kueue's ResourceFlavor {0} has a topology that includes granted nodes, where it counts guests as taken room"
    )]
    KueueTopology(String),
}

impl Finding {
    pub fn severity(&self) -> Severity {
        match self {
            Self::OldKubernetes(_)
            | Self::PartMissing(_)
            | Self::NoLeader(_)
            | Self::NoCaBundle(_)
            | Self::WebhookSilent(_)
            | Self::SpotClass(_)
            | Self::AgentKeptOff { .. }
            | Self::AgentPreemptible { .. }
            | Self::QuotasCountOwners {
                has_classes: true, ..
            }
            | Self::InvalidRule { .. }
            | Self::GrantUnconfirmed { .. }
            | Self::ViewerAnonymous(_)
            | Self::ViewerIsTheWorld
            | Self::DeschedulerEvicts(_)
            | Self::AutoscalerOverlooks(_)
            | Self::KarpenterSurprised(_)
            | Self::KueueTaint(_) => Severity::Fault,
            _ => Severity::Warning,
        }
    }

    #[expect(
        clippy::too_many_lines,
        reason = "it is a table, with one arm for each finding"
    )]
    pub fn remedy(&self) -> String {
        const TAINTS: &str = "kubecondo.io/pool and kubecondo.io/closed";
        let text = match self {
            Self::OldKubernetes(_) => "Upgrade Kubernetes.",
            Self::NotInstalled => "Install the chart once the other findings are dealt with.",
            Self::PartMissing(_) => {
                "Install or upgrade the chart again. If Condo is in another namespace, pass --condo-namespace."
            }
            Self::NoLeader(_) | Self::ReplicasDown { .. } | Self::NoCaBundle(_) => {
                "Look at the pods of the Deployment condo, and at their logs."
            }
            Self::WebhookSilent(_) => {
                "See that a replica is ready, and that the API server can reach port 9443 of its pod."
            }
            Self::SpotClass(_) => {
                "If somebody else made the PriorityClass spot-low-priority, delete it. The operator makes its own."
            }
            Self::Tier(_) => {
                "Lower the chart value spotPriority, or delete a class of that name that somebody else made. The operator makes its own."
            }
            Self::WarnMode => {
                "Set the chart value admission.mode=Enforce once your migration is over."
            }
            Self::AgentKeptOff { keys, outside, .. }
            | Self::AgentUnprepared { keys, outside, .. } => {
                return preparation(keys, outside.as_deref());
            }
            Self::AgentOutsideSystem(set) => {
                return format!(
                    "If only admins can write to {}, add it to the chart value systemNamespaces. Otherwise narrow its tolerations.",
                    set.namespace
                );
            }
            Self::AgentOpenToUsers(_) => {
                "If it is a node agent, move it to a namespace that only admins can write to. Otherwise delete it, or narrow its tolerations."
            }
            Self::AgentPreemptible { .. } => {
                "Give it a PriorityClass, such as system-node-critical."
            }
            Self::QuotasCountOwners {
                has_classes: false, ..
            } => {
                "Set the chart value ownerClasses.enabled=true, and then run: kubectl condo quota -A --apply"
            }
            Self::QuotasCountOwners { .. } => "Run: kubectl condo quota -A --apply",
            Self::QuotasCountGuests(_) => {
                "Unless you mean that, run with owner classes on: kubectl condo quota -A --apply"
            }
            Self::ClaimsEscape { class, .. } => {
                return format!(
                    "If the class serves that resource, run: kubectl condo quota -A --apply. Otherwise limit {class}{CLAIM_LIMIT} in a quota that has no scope."
                );
            }
            Self::GpusFailed(_) => {
                "Read the log of its device plugin. To set time aside for a repair, run: kubectl condo maintain"
            }
            Self::SystemPodKeptOff { .. } => {
                return format!("If it has to run there, give it tolerations for {TAINTS}.");
            }
            Self::PoolLacks { .. } => {
                "Correct the pool or its grant, unless what it names has yet to be made."
            }
            Self::InvalidRule { .. } => "Correct that field.",
            Self::GrantEmpty(_) => {
                "Correct its nodeNames or nodeSelector, unless its machines have yet to join."
            }
            Self::GrantNodesAbsent { .. } => {
                "Correct the names, unless the machines have yet to join. Whoever registers such a name gets the grant."
            }
            Self::GrantNamespacesAbsent { .. } => {
                "Create them, or correct the names. Whoever creates such a namespace gets the grant."
            }
            Self::GrantUnprotected { .. } => {
                "Use nodeNames, or a label under node-restriction.kubernetes.io/."
            }
            Self::GrantUnconfirmed { grant, nodes } => {
                return format!(
                    "Correct it, or run: kubectl annotate nodegrant {grant} kubecondo.io/confirm-nodes={nodes} --overwrite"
                );
            }
            Self::NoViewers => "Set the chart values viewer.enabled=true and viewer.subjects.",
            Self::ViewerAnonymous(_) | Self::ViewerIsTheWorld => {
                "Set the chart value viewer.subjects to your own groups."
            }
            Self::DeschedulerEvicts(_) | Self::DeschedulerUnknown(_) => {
                return format!(
                    "In its policy, give RemovePodsViolatingNodeTaints the excludedTaints {TAINTS}."
                );
            }
            Self::AutoscalerCutoff { spot, .. } => {
                return format!(
                    "Leave it so, unless you want to pay for nodes for spot pods. Then pass it --expendable-pods-priority-cutoff={spot}."
                );
            }
            Self::AutoscalerOverlooks(_) => {
                return format!(
                    "Take {TAINTS} out of its flags, and put the pool's taint in the node group's template."
                );
            }
            Self::KarpenterSurprised(_) | Self::KarpenterUnprepared(_) => {
                "Keep its nodes out of your grants, or add the pool's taint kubecondo.io/pool to its spec.template.spec.taints."
            }
            Self::KueueTaint(_) => "Move that taint from its nodeTaints to its tolerations.",
            Self::KueueTopology(_) => "Give pools that lend a flavor without topologyName.",
        };
        text.to_owned()
    }
}

/// `outside` is the agent's namespace, unless that is a system namespace.
fn preparation(keys: &[String], outside: Option<&str>) -> String {
    let tolerations: Vec<_> = keys
        .iter()
        .map(|key| format!("{{key: {key}, operator: Exists}}"))
        .collect();
    let first = outside.map(|namespace| {
        format!("If it is a node agent, and only admins can write to {namespace}, add that to the chart value systemNamespaces. ")
    });
    format!(
        "{}Give it the tolerations {}.",
        first.unwrap_or_default(),
        tolerations.join(" and ")
    )
}

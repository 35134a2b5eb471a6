use super::Fault;
use crate::{
    api::{
        Tier,
        keys::{
            AFFINITY_LABEL, POOL_LABEL, POOL_TAINT, PRIORITY_LABEL, SPOT_LABEL, SPOT_PRIORITY_CLASS,
        },
    },
    model::{ConfirmationRequest, Name, ObjectKey, PoolId, Toleration, Unpinned, text::list},
    policy::{TierProblem, UnprotectedLabel, placement::Misfit, world::ceiling::Ceiling},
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
        "no node of pool {} could ever fit this pod: {cause}; {}",
        list(pools),
        never_fits_advice(remedy.as_ref(), *is_confined)
    )]
    NeverFits {
        pools: Vec<PoolId>,
        cause: Misfit,
        remedy: Option<String>,
        is_confined: bool,
    },
    #[error(
        "the pod is not steered to pool {}, because its own node selector or affinity allows only other nodes",
        list(.0)
    )]
    PinnedElsewhere(Vec<PoolId>),
    #[error(
        "the pod will stay pending, because it requires pool {}, which it has no right to; remove its node affinity or selector on node-restriction.kubernetes.io/condo-pool",
        list(.0)
    )]
    PinnedToForeignPool(Vec<PoolId>),
    #[error(
        "Condo changes this pod's own {}, and a pod cannot be changed back, so applying it a second time will fail; use kubectl replace --force then, or make it a Job or Deployment",
        .0.join(" and ")
    )]
    SecondApply(Vec<&'static str>),
    #[error("the label {PRIORITY_LABEL} does nothing here: {0}")]
    TierIgnored(NoTier),
    #[error(
        "the pod is kept off pool {}, where it may have only the tier low; to run there, remove the label {AFFINITY_LABEL}",
        list(.0)
    )]
    KeptOffForLowTier(Vec<PoolId>),
    #[error(
        "the pod is kept off pool {}, where it may have only the tier low; to run there, name the pool in the label {POOL_LABEL}",
        list(.0)
    )]
    NotSteeredForLowTier(Vec<PoolId>),
    #[error(
        "the pod does not get the PriorityClass {class}, which is too high for its pool: {ceiling}"
    )]
    ClassDropped { class: String, ceiling: Ceiling },
    #[error(
        "the pod is kept off its pool, for which the PriorityClass {class} is too high: {ceiling}"
    )]
    KeptOffForClass { class: String, ceiling: Ceiling },
    #[error(
        "the PriorityClass {class} has preemptionPolicy: Never, so the pod will wait behind guests on pool {}; name another class, or none",
        list(pools)
    )]
    NeverPreempts { class: String, pools: Vec<PoolId> },
    #[error("the required anti-affinity over {topology_key} {} narrowed to leave out other groups' namespaces, whose pods it could keep off their own pools", if *enforced { "is" } else { "would be" })]
    GroupsSpared {
        topology_key: String,
        enforced: bool,
    },
    #[error("the pod does not get its pool's tier {tier}: {problem}")]
    TierUnusable { tier: Tier, problem: TierProblem },
    #[error(
        "the label {key} does nothing on the {kind} itself; put it on the pod template, in template.metadata.labels"
    )]
    LabelOutsideTemplate { key: &'static str, kind: String },
    #[error(
        "the annotation kubecondo.io/user is replaced with your own name; only a service account may name another user"
    )]
    UserReplaced,
    #[error("{SPOT_LABEL} does nothing as an annotation; make it a label")]
    SpotAnnotation,
    #[error(
        "namespace {namespace} has the label {POOL_LABEL}={label}, which does nothing, because no pool of that id lists or selects it; check the id, or ask the pool's owner to make it a member"
    )]
    GroupNotJoined { namespace: String, label: String },
    #[error(
        "the namespace's label {key} has the value {value:?}, which does nothing; ask an admin to make it {expected}"
    )]
    BadNamespaceLabel {
        key: &'static str,
        value: String,
        expected: &'static str,
    },
    #[error("no node can take this pod, so it will wait for ever: {0}")]
    FitsNowhere(Misfit),
    #[error(
        "each preemption counts as a failure of this Job, and too many end all of its pods; give it restartPolicy: Never and podFailurePolicy: {{rules: [{{action: Ignore, onPodConditions: [{{type: DisruptionTarget}}]}}]}}"
    )]
    NoPodFailurePolicy,
    #[error(
        "if several pods of this Job are preempted together, it waits up to 10 minutes to replace them; set completionMode: Indexed and backoffLimitPerIndex"
    )]
    SharedBackoff,
    #[error(
        "this DaemonSet will skip the nodes of pool {pool}, because Condo adds nothing to its pods; to run there, give it the tolerations {}",
        list(tolerations)
    )]
    DaemonSetSkipsPool {
        pool: PoolId,
        tolerations: Vec<Toleration>,
    },
    #[error("spec.memberNamespaces: there is no namespace {}; check the spelling, or create it", list(.0))]
    NoSuchMembers(Vec<String>),
    #[error(
        "{0} can use more memory than it requests, so under node pressure it may be evicted before guests; set its memory limit equal to its request"
    )]
    Burstable(Unpinned),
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

fn never_fits_advice(remedy: Option<&String>, is_confined: bool) -> String {
    let escape = format!("to run elsewhere, label it {AFFINITY_LABEL}: none");
    match (remedy, is_confined) {
        (Some(remedy), true) => format!("{remedy}; or, {escape}"),
        (None, true) => escape,
        (Some(remedy), false) => format!("it will run elsewhere, unless you {remedy}"),
        (None, false) => "it will run elsewhere".to_owned(),
    }
}

/// Why a pod that asks for a tier gets none.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoTier {
    #[error("an admin has not turned ownerClasses.enabled on")]
    ClassesOff,
    #[error(
        "tiers are only for pods that are confined to their pool; use the affinity required or overflow"
    )]
    NotConfined,
    #[error("the pod names the PriorityClass {0}; remove that")]
    OtherClass(String),
    #[error(
        "the pod has to keep the priority of its PodGroup; name one of Condo's owner classes in both"
    )]
    PodGroup,
}

impl Warning {
    /// Whether it compares a grant with the live cluster, which a preview from files does its own way or not at all.
    pub fn is_about_live_cluster(&self) -> bool {
        matches!(
            self,
            Self::Takes { .. }
                | Self::Unconfirmed(_)
                | Self::NoSuchNamespaces(_)
                | Self::NoSuchMembers(_)
        )
    }

    /// Whether it rests on the labels or sizes of nodes, and so is worthless if those were made up.
    pub fn needs_real_nodes(&self) -> bool {
        matches!(self, Self::NeverFits { cause, .. } if *cause != Misfit::NoNodes)
    }

    /// Whether it rests on which nodes this pool holds.
    pub fn is_about_nodes_of(&self, pool: &PoolId) -> bool {
        match self {
            Self::VolumeUnreachable(pools)
            | Self::PinnedElsewhere(pools)
            | Self::NeverFits { pools, .. } => pools.contains(pool),
            _ => false,
        }
    }
}

//! The changes that admission can make. `patch.rs` turns them into a JSON patch.

use crate::{
    api::keys::{
        GUARANTEED_LABEL, NODE_GRANTED_LABEL, NODE_POOL_LABEL, PLACEMENT_ANNOTATION, QUEUE_GATE,
        SPOT_LABEL, USER_ANNOTATION,
    },
    model::{
        HOSTNAME_LABEL, Intent, Labels, Manifest, NodeTerm, Operator, Place, PodAffinity, PoolId,
        Requirement, Selector, Taint, Toleration, ZONE_LABEL, text::list,
    },
};

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Mutation {
    #[display("priorityClassName {_0}")]
    SetPriorityClass(String),
    #[display("the default priority, in place of its class")]
    ClearPriorityClass,
    #[display("annotation {PLACEMENT_ANNOTATION}: {}", _0.as_str())]
    Place(Place),
    #[display("the scheduling gate {QUEUE_GATE}, until it is its turn")]
    Gate,
    #[display("no scheduling gate {QUEUE_GATE}")]
    Ungate,
    #[display("a place in {}", if _0.pools.is_empty() { "the queue".to_owned() } else { format!("the line of pool {}", list(&_0.pools)) })]
    Intend(Intent),
    #[display("annotation {USER_ANNOTATION}: {_0}")]
    NameUser(String),
    #[display("activeDeadlineSeconds {_0}")]
    LimitRun(u32),
    #[display("required node affinity to {key}={value}")]
    RequireLabel { key: String, value: String },
    #[display("a podFailurePolicy for the Job, so that a pod which loses its place costs no retry")]
    Requeue,
    /// Labels the pod for the chart's policy, which refuses it unless it is Guaranteed.
    #[display("label {GUARANTEED_LABEL}: {_0}")]
    RequireGuarantee(PoolId),
    #[display("toleration {_0}")]
    Tolerate(Toleration),
    #[display("required node affinity to pool {}", list(_0))]
    RequirePools(Vec<PoolId>),
    #[display("preferred node affinity to pool {}", list(_0))]
    PreferPools(Vec<PoolId>),
    #[display(
        "required node affinity away from pool {}, which does not lend to its namespace",
        list(_0)
    )]
    AvoidPools(Vec<PoolId>),
    /// Confines the pod to nodes that are not granted, or are in these pools.
    #[display("a fence: required node affinity away from other groups' nodes")]
    Fence(Vec<PoolId>),
    /// Replaces the `namespaceSelector` of one term of the pod's required anti-affinity.
    #[display("anti-affinity that leaves out other groups' namespaces")]
    SpareGroups {
        index: usize,
        selector: Vec<Requirement>,
    },
    /// `path` is under `spec`, with `/` between its parts.
    #[display("{} cut to {seconds}", path.replace('/', "."))]
    CapGrace { path: String, seconds: i64 },
    #[display("a preference to balance zones")]
    BalanceZones,
    #[display("a preference to spread over zones")]
    SpreadOverZones,
    #[display("a preference to spread over nodes")]
    SpreadOverNodes,
    #[display("a preference to fill one node first")]
    FillOneNode,
    #[display("no default spreading")]
    DisableDefaultSpreading,
    /// All the taints and labels of a node that is registering.
    #[display("the taints {}", list(taints))]
    MarkNode { taints: Vec<Taint>, labels: Labels },
}

impl Mutation {
    /// Whether the pod has the like of it already. A second review must add nothing.
    pub(super) fn is_met_by(&self, manifest: &Manifest) -> bool {
        let spec = &manifest.spec;
        // The API server refuses a second soft constraint on one key.
        let spreads = |key| {
            (spec.topology_spread_constraints.iter().flatten()).any(|constraint| {
                constraint.topology_key == key && constraint.when_unsatisfiable == "ScheduleAnyway"
            })
        };
        let weighs_peers = |affinity: Option<&PodAffinity>, key| {
            let peers = Some(Selector(vec![peers()]));
            (affinity
                .iter()
                .flat_map(|affinity| affinity.preferred.iter().flatten()))
            .map(|preferred| &preferred.pod_affinity_term)
            .any(|term| term.topology_key == key && term.label_selector == peers)
        };
        match self {
            Self::SetPriorityClass(name) => spec.priority_class_name == *name,
            Self::Place(place) => manifest.metadata.annotations.place() == Some(*place),
            Self::Gate => spec.queue_gate().is_some(),
            Self::Ungate => spec.queue_gate().is_none(),
            Self::Intend(intent) => manifest.metadata.annotations.intent().as_ref() == Some(intent),
            Self::NameUser(name) => manifest.metadata.annotations.user.as_deref() == Some(name),
            Self::LimitRun(most) => {
                (spec.active_deadline_seconds).is_some_and(|seconds| seconds <= (*most).into())
            }
            Self::RequireLabel { key, value } => {
                spec.node_constraint().is_within(&[label_term(key, value)])
            }
            Self::RequirePools(pools) => spec.node_constraint().is_within(&[pool_term(pools)]),
            Self::AvoidPools(pools) => spec.node_constraint().is_within(&[avoiding_term(pools)]),
            Self::Fence(pools) => spec.node_constraint().is_within(&fence_terms(pools)),
            Self::PreferPools(pools) => {
                let term = pool_term(pools);
                (spec.node_affinity().iter())
                    .flat_map(|affinity| affinity.preferred.iter().flatten())
                    .any(|preferred| preferred.preference == term)
            }
            Self::BalanceZones => weighs_peers(spec.pod_anti_affinity(), ZONE_LABEL),
            Self::FillOneNode => weighs_peers(spec.pod_affinity(), HOSTNAME_LABEL),
            Self::SpreadOverZones => spreads(ZONE_LABEL),
            Self::SpreadOverNodes => spreads(HOSTNAME_LABEL),
            Self::DisableDefaultSpreading => {
                (spec.topology_spread_constraints.as_ref()).is_some_and(|all| !all.is_empty())
            }
            // These are worked out from what the object lacks.
            Self::Tolerate(_)
            | Self::ClearPriorityClass
            | Self::Requeue
            | Self::RequireGuarantee(_)
            | Self::CapGrace { .. }
            | Self::SpareGroups { .. }
            | Self::MarkNode { .. } => false,
        }
    }
}

pub(super) fn label_term(key: &str, value: &str) -> NodeTerm {
    NodeTerm::of(vec![Requirement::one_of(key, [value])])
}

pub(in crate::policy) fn pool_term(pools: &[PoolId]) -> NodeTerm {
    NodeTerm::of(vec![Requirement::one_of(NODE_POOL_LABEL, pools)])
}

pub(super) fn avoiding_term(pools: &[PoolId]) -> NodeTerm {
    NodeTerm::of(vec![Requirement {
        operator: Operator::NotIn,
        ..Requirement::one_of(NODE_POOL_LABEL, pools)
    }])
}

/// Nodes that are not granted, or are in one of `pools`. The first term tests both labels, because
/// a kubelet can remove the one, and the other is missing for a moment after a node joins.
pub(super) fn fence_terms(pools: &[PoolId]) -> Vec<NodeTerm> {
    let ungranted = [NODE_GRANTED_LABEL, NODE_POOL_LABEL].map(Requirement::absent);
    let owned = (!pools.is_empty()).then(|| pool_term(pools));
    [NodeTerm::of(ungranted.into())]
        .into_iter()
        .chain(owned)
        .collect()
}

/// The pods that a strategy counts: the namespace's, less those labelled spot. The scheduler
/// takes an empty selector in a spread constraint to match nothing.
pub(super) fn peers() -> Requirement {
    Requirement {
        operator: Operator::NotIn,
        ..Requirement::one_of(SPOT_LABEL, ["true"])
    }
}

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{
    Name, Notice, ObjectKey, PodSpec, Resources, Toleration,
    pod_spec::{Annotations, OwnerReference},
};
use crate::api::keys::{NODE_POOL_LABEL, NOTICE_CONDITION};

/// A pod in the cluster.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Pod {
    pub key: ObjectKey,
    pub uid: Box<str>,
    pub node: Option<Name>,
    pub created: Timestamp,
    /// Cut to whole seconds by the API server.
    pub bound: Timestamp,
    pub finished: bool,
    pub shape: Arc<Shape>,
    pub termination: Option<Box<Termination>>,
    pub disruption: Option<Disruption>,
    pub notice: Option<Box<Notice>>,
    /// The `evict-at` annotation, which anybody may have edited.
    pub shown_deadline: Option<Box<str>>,
}

/// What the pods of one workload have in common, and so share in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about a pod"
)]
pub struct Shape {
    pub spot_class: bool,
    pub mirror: bool,
    pub has_claims: bool,
    /// The name and UID of the DaemonSet that it claims to belong to.
    pub daemon_set: Option<(String, String)>,
    pub tolerations: Vec<Toleration>,
    pub requests: Resources,
    pub grace: SignedDuration,
    /// While it is pending: its `kubecondo.io/pool` label.
    pub asks_for: Option<String>,
    /// While it is pending: the pools that its affinity confines it to.
    pub pinned_to: Vec<String>,
    /// Whether its anti-affinity is more than a spot pod may have.
    pub repels_strangers: bool,
}

/// A delete in progress.
#[derive(Clone, Debug, PartialEq)]
pub struct Termination {
    pub began: Timestamp,
    pub grace: SignedDuration,
}

/// Who set the `DisruptionTarget` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    Preemption,
    Other,
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMetadata,
    spec: PodSpec,
    #[serde(default)]
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireMetadata {
    namespace: String,
    name: String,
    uid: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: i64,
    owner_references: Vec<OwnerReference>,
    labels: WireLabels,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct WireLabels {
    #[serde(rename = "kubecondo.io/pool")]
    pool: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus {
    phase: String,
    conditions: Vec<WireCondition>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireCondition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    #[serde(deserialize_with = "super::lenient_time")]
    last_transition_time: Option<Timestamp>,
}

impl From<Wire> for Pod {
    fn from(wire: Wire) -> Self {
        let Wire {
            metadata,
            spec,
            status,
        } = wire;
        let condition = |name: &str| {
            let mut conditions = status.conditions.iter();
            conditions.find(|own| own.r#type == name && own.status == "True")
        };
        let created = metadata.creation_timestamp.unwrap_or_default();
        let grace = SignedDuration::from_secs(metadata.deletion_grace_period_seconds);
        Self {
            shape: Arc::new(shape(&metadata, &spec)),
            node: (!spec.node_name.is_empty()).then(|| spec.node_name.into()),
            created,
            bound: condition("PodScheduled")
                .and_then(|own| own.last_transition_time)
                .unwrap_or(created),
            finished: matches!(&*status.phase, "Succeeded" | "Failed"),
            termination: metadata.deletion_timestamp.map(|end| {
                let began = end.checked_sub(grace).unwrap_or(created);
                Box::new(Termination { began, grace })
            }),
            disruption: condition("DisruptionTarget").map(|own| match &*own.reason {
                "PreemptionByScheduler" => Disruption::Preemption,
                _ => Disruption::Other,
            }),
            notice: condition(NOTICE_CONDITION)
                .and_then(|own| Notice::parse(&own.reason, own.last_transition_time?, &own.message))
                .map(Box::new),
            shown_deadline: metadata.annotations.evict_at,
            uid: metadata.uid.into(),
            key: ObjectKey::new(&metadata.namespace, &metadata.name),
        }
    }
}

fn shape(metadata: &WireMetadata, spec: &PodSpec) -> Shape {
    // Owner references can be edited; the affinity by which the DaemonSet controller ties each
    // of its pods to one node cannot.
    let tied = spec
        .required_terms()
        .iter()
        .any(|term| !term.match_fields.is_empty());
    let mut owners = metadata.owner_references.iter();
    let daemon_set = owners.find(|owner| tied && owner.is_controlling_daemon_set());
    let mut shape = Shape {
        spot_class: spec.has_spot_class(),
        mirror: metadata.annotations.mirror.is_some(),
        has_claims: spec.has_claims(),
        daemon_set: daemon_set.map(|owner| (owner.name.clone(), owner.uid.clone())),
        tolerations: spec.tolerations().to_vec(),
        requests: spec.requests(),
        grace: SignedDuration::from_secs(spec.grace_seconds().max(0)),
        repels_strangers: spec.repels_strangers(&metadata.namespace).is_some(),
        ..Shape::default()
    };
    if spec.node_name.is_empty() {
        shape.asks_for.clone_from(&metadata.labels.pool);
        shape.pinned_to = spec.node_constraint().pinned_values(NODE_POOL_LABEL);
    }
    shape
}

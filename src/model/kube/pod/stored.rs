//! Reads a pod as the API server stores it.

use std::{collections::HashMap, sync::Arc};

use itertools::chain;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, de::IgnoredAny};

use super::{Disruption, Pod, Termination, Wait};
use crate::{
    api::{
        keys::{NOTICE_CONDITION, RELEASE_CONDITION},
        parse_time,
    },
    model::{
        Labels, Manifest, Metadata, Name, Notice, ObjectKey, OwnerReference, PodClaim, PodSpec,
        Release, Resources,
        kube::{manifest::Requirements, metadata::Annotations},
        lenient_time,
    },
};

#[derive(Deserialize)]
pub struct Wire {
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
    #[serde(deserialize_with = "lenient_time")]
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: i64,
    finalizers: Vec<IgnoredAny>,
    owner_references: Vec<OwnerReference>,
    labels: Labels,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireStatus {
    phase: String,
    nominated_node_name: Option<Name>,
    resource_claim_statuses: Vec<PodClaim>,
    conditions: Vec<WireCondition>,
    container_statuses: Vec<WireSize>,
    init_container_statuses: Vec<WireSize>,
    /// These two are for the pod's own `spec.resources`.
    resources: Option<Requirements>,
    allocated_resources: Resources,
    /// Before Kubernetes 1.33, this stood in place of the condition `PodResizePending`.
    resize: String,
}

/// What a kubelet has given to a container.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSize {
    name: String,
    resources: Option<Requirements>,
    allocated_resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireCondition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    #[serde(deserialize_with = "lenient_time")]
    last_transition_time: Option<Timestamp>,
}

impl WireStatus {
    fn condition(&self, kind: &str, status: &str) -> Option<&WireCondition> {
        (self.conditions.iter())
            .find(|condition| condition.r#type == kind && condition.status == status)
    }

    fn notice(&self) -> Option<Notice> {
        let condition = self.condition(NOTICE_CONDITION, "True")?;
        let given = condition.last_transition_time?;
        Notice::parse(&condition.reason, given, &condition.message)
    }

    fn release(&self) -> Option<Release> {
        let condition = self.condition(RELEASE_CONDITION, "True")?;
        Release::parse(
            &condition.reason,
            condition.last_transition_time?,
            &condition.message,
        )
    }

    fn wait(&self, is_bound: bool) -> Option<Wait> {
        let (condition, reason) = if is_bound {
            (self.condition("PodResizePending", "True")?, "Deferred")
        } else {
            (self.condition("PodScheduled", "False")?, "Unschedulable")
        };
        let since = condition
            .last_transition_time
            .filter(|_| condition.reason == reason)?;
        Some(Wait {
            since,
            nominated: self.nominated_node_name.clone(),
            lacks_volume: (condition.message.to_lowercase()).contains("persistentvolumeclaim"),
        })
    }

    /// Changes the requests to those that the scheduler counts. In a resize that is the larger of
    /// the old and the new size, unless the kubelet has refused the new one.
    fn apply_sizes(&self, spec: &mut PodSpec) {
        let is_infeasible = self.resize == "Infeasible"
            || (self.condition("PodResizePending", "True"))
                .is_some_and(|condition| condition.reason == "Infeasible");
        let apply = |wanted: &mut Requirements, actual: &Requirements, allocated: &Resources| {
            if is_infeasible {
                *wanted = actual.clone();
            }
            wanted.requests.raise_to(&actual.requests);
            wanted.requests.raise_to(allocated);
        };
        let sizes = chain(&self.container_statuses, &self.init_container_statuses);
        let sizes: HashMap<_, _> = sizes.map(|size| (&size.name, size)).collect();
        for container in spec.containers_mut() {
            if let Some(size) = sizes.get(&container.name)
                && let Some(actual) = &size.resources
            {
                apply(&mut container.resources, actual, &size.allocated_resources);
            }
        }
        if let Some(actual) = &self.resources
            && spec.resources != Requirements::default()
        {
            apply(&mut spec.resources, actual, &self.allocated_resources);
        }
    }

    fn disruption(&self) -> Option<Disruption> {
        Some(match &*self.condition("DisruptionTarget", "True")?.reason {
            "PreemptionByScheduler" => Disruption::Preemption,
            _ => Disruption::Other,
        })
    }
}

impl From<Wire> for Pod {
    fn from(wire: Wire) -> Self {
        let (mut metadata, mut spec, status) = (wire.metadata, wire.spec, wire.status);
        let release = status.release();
        // Admission has settled these only if the pod has been queued.
        if release.is_none() && spec.queue_gate().is_none() {
            (metadata.annotations.user, metadata.annotations.intent) = (None, None);
        }
        status.apply_sizes(&mut spec);
        let key = ObjectKey::new(&metadata.namespace, &metadata.name);
        let created = metadata.creation_timestamp.unwrap_or_default();
        let grace = SignedDuration::from_secs(metadata.deletion_grace_period_seconds);
        let manifest = Manifest {
            metadata: Metadata {
                labels: metadata.labels,
                annotations: metadata.annotations,
                owner_references: metadata.owner_references,
                ..Metadata::default()
            },
            spec,
            bytes: 0,
        };
        let mut pod = Self::from_manifest(key, manifest, created);
        if let Some(scheduling) = pod.scheduling.as_mut().map(Arc::make_mut) {
            scheduling.release = release;
            let waiting = (status.condition("PodScheduled", "False"))
                .filter(|waiting| waiting.reason != "SchedulingGated");
            let message = waiting.map(|waiting| waiting.message.clone());
            scheduling.scheduler_message = message.filter(|message| !message.is_empty());
            let made = status.resource_claim_statuses.iter();
            let made: HashMap<_, _> = made.map(|made| (&made.name, &made.claim)).collect();
            for entry in &mut scheduling.device_claims {
                if let Some(claim) = made.get(&entry.name) {
                    (entry.claim, entry.template) = ((*claim).clone(), None);
                }
            }
        }
        let bound = (status.condition("PodScheduled", "True"))
            .and_then(|condition| condition.last_transition_time);
        Self {
            uid: metadata.uid.into(),
            bound: bound.unwrap_or(created),
            has_binding_time: bound.is_some(),
            finished: matches!(&*status.phase, "Succeeded" | "Failed"),
            termination: metadata.deletion_timestamp.map(|end| {
                // An absurd grace period overflows the API server's own arithmetic.
                let began = parse_time(&end).and_then(|end| end.checked_sub(grace));
                let began = began.unwrap_or(created).max(created);
                Box::new(Termination {
                    began,
                    grace,
                    has_finalizers: !metadata.finalizers.is_empty(),
                })
            }),
            wait: status.wait(pod.node.is_some()).map(Box::new),
            disruption: status.disruption(),
            notice: status.notice().map(Box::new),
            ..pod
        }
    }
}

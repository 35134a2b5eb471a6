//! What would become of a pod or workload that has not been applied.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    api::Affinity,
    index::Rules,
    model::{Invalid, Manifest, ObjectKey, Pod, PodSpec, Workload},
    policy::{
        World,
        admission::{self, Decision, JsonPatch, Mutation, Request},
        queue::{Member, preview_start},
    },
};

/// A pod, or a workload with a pod template, as JSON.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    pub kind: &'a str,
    pub object: &'a Value,
    /// Whether whoever applies it may patch nodes.
    pub by_admin: bool,
}

pub struct Admitted {
    pub decision: Decision,
    /// The pod or the template, with what Condo adds.
    pub json: Value,
    /// Its spec, with the defaults of its namespace and class.
    pub spec: PodSpec,
    pub pod: Pod,
}

pub fn has_pods(kind: &str) -> bool {
    kind == "Pod" || Workload::KINDS.contains(&kind)
}

impl<'a> Proposal<'a> {
    pub fn key(self) -> ObjectKey {
        let [namespace, name] = ["namespace", "name"]
            .map(|field| self.object["metadata"][field].as_str().unwrap_or_default());
        ObjectKey::new(namespace, name)
    }

    /// The object itself, or its template.
    pub fn pod(self) -> &'a Value {
        match self.kind {
            "Pod" => self.object,
            "CronJob" => &self.object["spec"]["jobTemplate"]["spec"]["template"],
            _ => &self.object["spec"]["template"],
        }
    }

    /// Applies the very patches that the webhook and the queue would send, so that they cannot disagree.
    pub fn admit(self, world: &World, now: Timestamp) -> Result<Admitted, Invalid> {
        let mut admitted = self.submit(world, now)?;
        let Some(Member {
            mut gets, release, ..
        }) = preview_start(world, &admitted.pod, now)
        else {
            return Ok(admitted);
        };
        gets.extend(
            (admitted.pod.intent().affinity == Affinity::Overflow)
                .then_some(Mutation::Place(release.place)),
        );
        let queued = with_defaults(world, &admitted.pod.key, &admitted.json)?;
        apply(
            &mut admitted.json,
            &admission::patch_for(&queued, gets.clone()),
        )?;
        admitted.decision.foresee(gets);
        Admitted::new(world, self.key(), admitted.decision, admitted.json, now)
    }

    /// The same with only the webhook's patch, so a pod that is queued has yet to be released.
    pub fn submit(self, world: &World, now: Timestamp) -> Result<Admitted, Invalid> {
        let (key, mut json) = (self.key(), self.pod().clone());
        if !json["spec"].is_object() {
            return Err(Invalid::new("", "it has no pod spec"));
        }
        if json["metadata"].is_null() {
            json["metadata"] = Value::Object(Map::new());
        }
        let written = with_defaults(world, &key, &json)?;
        let template = match self.kind {
            "Pod" => None,
            kind => Workload::deserialize(self.object)?.into_template(kind),
        };
        let request = match &template {
            None => Request::NewPod {
                pod: &written,
                sender: None,
            },
            Some(new) => Request::Template {
                kind: self.kind,
                old: None,
                new,
            },
        };
        let mut decision = admission::review(world, &key.namespace, request, now);
        if self.by_admin {
            decision.trust_sender();
        }
        apply(&mut json, &decision.patch(&written))?;
        Admitted::new(world, key, decision, json, now)
    }
}

fn with_defaults(world: &World, key: &ObjectKey, json: &Value) -> Result<Manifest, Invalid> {
    let mut manifest = Manifest::deserialize(json)?;
    world.apply_limit_ranges(&key.namespace, &mut manifest.spec);
    Ok(manifest)
}

impl Admitted {
    fn new(
        world: &World,
        key: ObjectKey,
        decision: Decision,
        json: Value,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let manifest = with_priority(&world.rules, with_defaults(world, &key, &json)?);
        Ok(Self {
            decision,
            json,
            spec: manifest.spec.clone(),
            pod: Pod::from_manifest(key, manifest, now),
        })
    }
}

fn apply(json: &mut Value, patch: &JsonPatch) -> Result<(), Invalid> {
    let patch: json_patch::Patch = serde_json::from_slice(&patch.to_json())?;
    json_patch::patch(json, &patch).map_err(|error| Invalid::new("", error))
}

/// Fills in what the API server takes from a pod's PriorityClass.
fn with_priority(rules: &Rules, mut manifest: Manifest) -> Manifest {
    let (spec, priorities) = (&mut manifest.spec, &rules.priorities);
    if let Some(class) = priorities.applying_to(&spec.priority_class_name) {
        spec.priority_class_name = class.metadata.name.to_string();
        spec.priority.get_or_insert(class.value);
        (spec.preemption_policy).get_or_insert_with(|| class.preemption_policy.clone());
    }
    manifest
}

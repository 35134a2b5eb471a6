//! Turns mutations into a JSON patch. It names only the paths that it changes, so that fields
//! unknown to Condo survive.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    JsonPatch, Mutation,
    mutation::{avoiding_term, fence_terms, label_term, peers, pool_term},
};
use crate::api::keys::{
    GUARANTEED_LABEL, INTENT_ANNOTATION, PLACEMENT_ANNOTATION, QUEUE_GATE, USER_ANNOTATION,
};
use crate::model::{HOSTNAME_LABEL, Manifest, NodeTerm, PodAffinity, PodSpec, ZONE_LABEL};
use crate::policy::placement::NO_SKEW_LIMIT;

const REQUIRED: &str = "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
const REQUIRED_FIELD: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct Patch<'a> {
    spec: &'a PodSpec,
    operations: JsonPatch,
    /// Paths under `spec` that this patch has made.
    created: Vec<String>,
    annotations: Vec<(&'static str, String)>,
    labels: Vec<(&'static str, String)>,
}

impl<'a> Patch<'a> {
    pub fn build(manifest: &'a Manifest, mutations: &[Mutation]) -> JsonPatch {
        let mut patch = Self {
            spec: &manifest.spec,
            annotations: Vec::new(),
            labels: Vec::new(),
            operations: JsonPatch::default(),
            created: Vec::new(),
        };
        for mutation in mutations {
            patch.apply(mutation);
        }
        let (metadata, mut operations) = (&manifest.metadata, patch.operations);
        set_all(
            &mut operations,
            "/metadata/annotations",
            metadata.annotations.are_present,
            patch.annotations,
        );
        set_all(
            &mut operations,
            "/metadata/labels",
            !metadata.labels.is_empty(),
            patch.labels,
        );
        operations
    }

    /// The changes that a Job gets itself. They are to fields that its author left out, so no tool sees drift.
    pub fn for_job(template: &Manifest, mutations: &[Mutation]) -> JsonPatch {
        let users = mutations.iter().filter_map(|mutation| match mutation {
            Mutation::NameUser(name) => Some((USER_ANNOTATION, name.clone())),
            _ => None,
        });
        let (mut operations, present) = (
            JsonPatch::default(),
            template.metadata.annotations.are_present,
        );
        set_all(
            &mut operations,
            "/spec/template/metadata/annotations",
            present,
            users.collect(),
        );
        if mutations.contains(&Mutation::Requeue) {
            let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
            operations.add(&["/spec/podFailurePolicy"], &json!({"rules": [rule]}));
            // The API server has filled in the other value by now, which it refuses beside such a policy.
            operations.add(&["/spec/podReplacementPolicy"], &"Failed");
        }
        operations
    }

    fn apply(&mut self, mutation: &Mutation) {
        let spec = self.spec;
        match mutation {
            Mutation::SetPriorityClass(name) => self.set_priority_class(name),
            Mutation::ClearPriorityClass => self.set_priority_class(""),
            Mutation::Place(place) => self
                .annotations
                .push((PLACEMENT_ANNOTATION, place.as_str().to_owned())),
            Mutation::Gate => self.append(
                "schedulingGates",
                !spec.scheduling_gates.is_empty(),
                json!({"name": QUEUE_GATE}),
            ),
            Mutation::Ungate => {
                if let Some(index) = spec.queue_gate() {
                    let path = format!("/spec/schedulingGates/{index}");
                    self.operations.test(&[&path, "/name"], &QUEUE_GATE);
                    self.operations.remove(&[&path]);
                }
            }
            Mutation::Intend(intent) => self
                .annotations
                .push((INTENT_ANNOTATION, json!(intent).to_string())),
            Mutation::NameUser(name) => self.annotations.push((USER_ANNOTATION, name.clone())),
            Mutation::LimitRun(seconds) => self.add("activeDeadlineSeconds", seconds),
            Mutation::RequireLabel { key, value } => self.require(&[label_term(key, value)]),
            // It is for the Job, and not for its pods.
            Mutation::Requeue => {}
            Mutation::RequireGuarantee(pool) => {
                self.labels.push((GUARANTEED_LABEL, pool.to_string()));
            }
            // Ours go last: the first toleration that matches a taint wins, and the pod's own may
            // have a time limit.
            Mutation::Tolerate(toleration) => {
                self.append("tolerations", spec.tolerations.is_some(), toleration);
            }
            Mutation::RequirePools(pools) => self.require(&[pool_term(pools)]),
            Mutation::AvoidPools(pools) => self.require(&[avoiding_term(pools)]),
            Mutation::Fence(pools) => self.require(&fence_terms(pools)),
            Mutation::PreferPools(pools) => self.prefer(&pool_term(pools)),
            Mutation::SpareGroups { index, selector } => self.add(
                &format!("affinity/podAntiAffinity/{REQUIRED_FIELD}/{index}/namespaceSelector"),
                json!({"matchExpressions": selector}),
            ),
            Mutation::CapGrace { path, seconds } => self.add(path, seconds),
            Mutation::BalanceZones => {
                self.weigh_peers("podAntiAffinity", spec.pod_anti_affinity(), ZONE_LABEL, 100);
            }
            Mutation::FillOneNode => {
                self.weigh_peers("podAffinity", spec.pod_affinity(), HOSTNAME_LABEL, 50);
            }
            Mutation::SpreadOverZones => self.spread(ZONE_LABEL, 1),
            Mutation::SpreadOverNodes => self.spread(HOSTNAME_LABEL, 1),
            // The scheduler spreads the replicas of a pod that has no constraint, and that
            // outweighs pod affinity. A constraint that is always met turns this off.
            Mutation::DisableDefaultSpreading => self.spread(HOSTNAME_LABEL, NO_SKEW_LIMIT),
            Mutation::MarkNode { taints, labels } => {
                self.add("taints", taints);
                self.operations.add(&["/metadata/labels"], labels);
            }
        }
    }

    /// The API server refuses a name that disagrees with the other two fields, and fills them in
    /// again if they are gone.
    fn set_priority_class(&mut self, name: &str) {
        self.add("priorityClassName", name);
        let derived = [
            ("priority", self.spec.priority.is_some()),
            ("preemptionPolicy", self.spec.preemption_policy.is_some()),
        ];
        for (field, _) in derived.iter().filter(|(_, present)| *present) {
            self.operations.remove(&["/spec/", field]);
        }
    }

    /// Confines the pod to nodes that meet one of `alternatives`. Terms are ORed, so each of the
    /// pod's terms is narrowed, once for each alternative.
    fn require(&mut self, alternatives: &[NodeTerm]) {
        let terms = self.spec.required_terms();
        if let ([only], true) = (
            alternatives,
            self.created.iter().any(|path| path == REQUIRED),
        ) {
            // The one term that this patch has made is narrowed further.
            for requirement in &only.match_expressions {
                self.operations.add(
                    &[
                        "/spec/",
                        REQUIRED,
                        "/nodeSelectorTerms/0/matchExpressions/-",
                    ],
                    requirement,
                );
            }
        } else if terms.is_empty() {
            self.created
                .extend((alternatives.len() == 1).then(|| REQUIRED.to_owned()));
            let required = BTreeMap::from([("nodeSelectorTerms", alternatives)]);
            // The API server pays for each operation, and this is the commonest case.
            if self.spec.affinity.is_none() && self.created.iter().all(|path| path != "affinity") {
                let nodes = BTreeMap::from([(REQUIRED_FIELD, required)]);
                self.add("affinity", BTreeMap::from([("nodeAffinity", nodes)]));
                self.created
                    .extend(["affinity", "affinity/nodeAffinity"].map(str::to_owned));
            } else {
                self.ensure_affinity("nodeAffinity", self.spec.node_affinity().is_some());
                self.add(REQUIRED, required);
            }
        }
        let term = |index: usize| format!("{REQUIRED}/nodeSelectorTerms/{index}");
        let mut count = terms.len();
        for (index, existing) in terms.iter().enumerate() {
            // An empty term matches no node; narrowing it would make it match some.
            if existing.is_empty() || alternatives.iter().any(|bound| existing.implies(bound)) {
                continue;
            }
            // The copies are made first, while the original is untouched.
            for (position, alternative) in alternatives.iter().enumerate().rev() {
                let target = if position == 0 { index } else { count };
                if position > 0 {
                    let end = ["/spec/", REQUIRED, "/nodeSelectorTerms/-"];
                    self.operations.copy(&["/spec/", &term(index)], &end);
                    count += 1;
                }
                let path = format!("{}/matchExpressions", term(target));
                for requirement in &alternative.match_expressions {
                    self.append(&path, !existing.match_expressions.is_empty(), requirement);
                }
            }
        }
    }

    fn prefer(&mut self, term: &NodeTerm) {
        let affinity = self.spec.node_affinity();
        self.ensure_affinity("nodeAffinity", affinity.is_some());
        self.append(
            &format!("affinity/nodeAffinity/{PREFERRED}"),
            affinity.is_some_and(|affinity| affinity.preferred.is_some()),
            json!({"weight": 100, "preference": term}),
        );
    }

    fn spread(&mut self, topology_key: &str, max_skew: usize) {
        let constraint = json!({
            "topologyKey": topology_key,
            "maxSkew": max_skew,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchExpressions": [peers()]},
        });
        let present = self.spec.topology_spread_constraints.is_some();
        self.append("topologySpreadConstraints", present, constraint);
    }

    fn weigh_peers(&mut self, field: &str, affinity: Option<&PodAffinity>, key: &str, weight: u8) {
        self.ensure_affinity(field, affinity.is_some());
        let term = json!({"topologyKey": key, "labelSelector": {"matchExpressions": [peers()]}});
        self.append(
            &format!("affinity/{field}/{PREFERRED}"),
            affinity.is_some_and(|affinity| affinity.preferred.is_some()),
            json!({"weight": weight, "podAffinityTerm": term}),
        );
    }

    fn ensure_affinity(&mut self, field: &str, present: bool) {
        self.ensure("affinity", self.spec.affinity.is_some(), json!({}));
        self.ensure(&format!("affinity/{field}"), present, json!({}));
    }

    fn append(&mut self, list: &str, present: bool, value: impl Serialize) {
        self.ensure(list, present, json!([]));
        self.operations.add(&["/spec/", list, "/-"], &value);
    }

    fn ensure(&mut self, path: &str, present: bool, empty: Value) {
        if !present && !self.created.iter().any(|created| created == path) {
            self.add(path, empty);
            self.created.push(path.to_owned());
        }
    }

    fn add(&mut self, path: &str, value: impl Serialize) {
        self.operations.add(&["/spec/", path], &value);
    }
}

/// Sets keys in a map of labels or annotations.
fn set_all(operations: &mut JsonPatch, map: &str, present: bool, entries: Vec<(&str, String)>) {
    if present {
        for (key, value) in entries {
            operations.add(&[map, "/", &key.replace('/', "~1")], &value);
        }
    } else if !entries.is_empty() {
        operations.add(&[map], &entries.into_iter().collect::<BTreeMap<_, _>>());
    }
}

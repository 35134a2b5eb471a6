//! A JSON patch that names only the paths it changes, so that fields unknown to Condo survive.
//! Each method adds nothing if the pod has it already.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::keys::SPOT_LABEL,
    model::{NodeTerm, Operator, PodAffinity, PodSpec, Requirement, Selector, Toleration},
    policy::JsonPatch,
};

const REQUIRED: &str = "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct Patch<'a> {
    spec: &'a PodSpec,
    operations: JsonPatch,
    notes: Vec<String>,
    /// Paths under `spec` that this patch has made.
    created: Vec<String>,
}

/// The pods that a strategy counts: the namespace's, less those labelled spot. The scheduler
/// takes an empty selector in a spread constraint to match nothing.
fn peers() -> Requirement {
    Requirement {
        operator: Operator::NotIn,
        ..Requirement::one_of(SPOT_LABEL, ["true"])
    }
}

impl<'a> Patch<'a> {
    pub fn new(spec: &'a PodSpec) -> Self {
        Self {
            spec,
            operations: JsonPatch::default(),
            notes: Vec::new(),
            created: Vec::new(),
        }
    }

    /// The operations, and the same in words.
    pub fn finish(self) -> (JsonPatch, Vec<String>) {
        (self.operations, self.notes)
    }

    pub fn set(&mut self, path: &str, value: impl Serialize, note: String) {
        self.add(path, value);
        self.notes.push(note);
    }

    /// The API server refuses a name that disagrees with the other two fields, and fills them in
    /// again if they are gone.
    pub fn set_priority_class(&mut self, name: &str) {
        self.set(
            "priorityClassName",
            name,
            format!("priorityClassName {name}"),
        );
        let derived = [
            ("priority", self.spec.priority.is_some()),
            ("preemptionPolicy", self.spec.preemption_policy.is_some()),
        ];
        for (field, _) in derived.iter().filter(|(_, present)| *present) {
            self.operations.remove(&["/spec/", field]);
        }
    }

    /// Ours go last: the first toleration that matches a taint wins, and the pod's own may have a limit.
    pub fn tolerate(&mut self, tolerations: impl IntoIterator<Item = Toleration>) {
        let (spec, wanted) = (self.spec, Vec::from_iter(tolerations));
        for toleration in Toleration::beyond(&wanted, spec.tolerations()) {
            self.append("tolerations", spec.tolerations.is_some(), toleration);
            self.notes.push(format!("toleration {toleration}"));
        }
    }

    /// Confines the pod to nodes that meet one of `alternatives`. Terms are ORed, so each of the
    /// pod's own is narrowed, once for each alternative.
    pub fn require(&mut self, alternatives: &[NodeTerm], note: String) {
        if self.spec.node_constraint().is_within(alternatives) {
            return;
        }
        let own = self.spec.required_terms();
        if own.is_empty() {
            self.ensure_affinity("nodeAffinity", self.spec.node_affinity().is_some());
            self.add(
                REQUIRED,
                BTreeMap::from([("nodeSelectorTerms", alternatives)]),
            );
        }
        let term = |index: usize| format!("{REQUIRED}/nodeSelectorTerms/{index}");
        let mut count = own.len();
        for (index, existing) in own.iter().enumerate() {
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
        self.notes.push(note);
    }

    pub fn prefer(&mut self, term: &NodeTerm, note: String) {
        let affinity = self.spec.node_affinity();
        let own = affinity.and_then(|own| own.preferred.as_ref());
        if !own.into_iter().flatten().any(|own| own.preference == *term) {
            self.ensure_affinity("nodeAffinity", affinity.is_some());
            let path = format!("affinity/nodeAffinity/{PREFERRED}");
            self.append(
                &path,
                own.is_some(),
                json!({"weight": 100, "preference": term}),
            );
            self.notes.push(note);
        }
    }

    pub fn spread(&mut self, topology_key: &str, max_skew: u32, note: &str) {
        let own = self.spec.topology_spread_constraints.as_ref();
        // The API server refuses a second soft constraint on one key.
        if !(own.into_iter().flatten()).any(|own| {
            own.topology_key == topology_key && own.when_unsatisfiable == "ScheduleAnyway"
        }) {
            let constraint = json!({
                "topologyKey": topology_key,
                "maxSkew": max_skew,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchExpressions": [peers()]},
            });
            self.append("topologySpreadConstraints", own.is_some(), constraint);
            self.notes.push(note.to_owned());
        }
    }

    pub fn join_peers(&mut self, topology_key: &str, weight: u8, note: &str) {
        self.weigh_peers(
            "podAffinity",
            self.spec.pod_affinity(),
            topology_key,
            weight,
            note,
        );
    }

    pub fn avoid_peers(&mut self, topology_key: &str, weight: u8, note: &str) {
        self.weigh_peers(
            "podAntiAffinity",
            self.spec.pod_anti_affinity(),
            topology_key,
            weight,
            note,
        );
    }

    fn weigh_peers(
        &mut self,
        field: &str,
        affinity: Option<&PodAffinity>,
        topology_key: &str,
        weight: u8,
        note: &str,
    ) {
        let own = affinity.and_then(|own| own.preferred.as_ref());
        let selector = Some(Selector(vec![peers()]));
        let mut terms = own.into_iter().flatten().map(|own| &own.pod_affinity_term);
        if !terms.any(|own| own.topology_key == topology_key && own.label_selector == selector) {
            self.ensure_affinity(field, affinity.is_some());
            let term = json!({"topologyKey": topology_key, "labelSelector": {"matchExpressions": [peers()]}});
            let path = format!("affinity/{field}/{PREFERRED}");
            self.append(
                &path,
                own.is_some(),
                json!({"weight": weight, "podAffinityTerm": term}),
            );
            self.notes.push(note.to_owned());
        }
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

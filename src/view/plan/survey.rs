//! The second stage of a plan: which workloads and pods would be refused or stranded.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{Finding, Item, Plan, stranded::Stranded};
use crate::{
    model::{Invalid, Name, Node},
    policy::{World, admission::Fault},
    view::{
        Visibility,
        preview::{Proposal, has_pods},
    },
};

pub struct Survey {
    world: World,
    plan: Plan,
    changed_nodes: BTreeSet<Name>,
    stranded: Stranded,
    /// By id, so that a workload in a file replaces the one in the cluster.
    workloads: BTreeMap<String, Option<Finding>>,
    refused_pods: Vec<Item>,
    now: Timestamp,
}

impl Survey {
    pub(super) fn new(
        world: World,
        nodes_before: Vec<Arc<Node>>,
        plan: Plan,
        now: Timestamp,
    ) -> Self {
        Self {
            world,
            changed_nodes: plan.nodes.iter().map(|node| node.name.clone()).collect(),
            plan,
            stranded: Stranded::new(nodes_before),
            workloads: BTreeMap::new(),
            refused_pods: Vec::new(),
            now,
        }
    }

    pub fn existing_workload(&mut self, kind: &str, object: &Value) {
        if kind != "DaemonSet" && is_made_from_a_template(object) {
            return;
        }
        let (id, proposal) = existing(kind, object);
        let Ok(admitted) = proposal.admit(&self.world, self.now) else {
            return;
        };
        let mut faults = admitted.decision.faults.iter();
        if kind != "DaemonSet" {
            let refusal = admitted.decision.refusal();
            self.workloads
                .insert(id, refusal.map(Finding::NewPodsRefused));
        } else if faults.any(|fault| matches!(fault, Fault::DaemonSetReach { .. })) {
            // A DaemonSet that exists is never judged again, and nothing says who applied it.
            self.plan.warnings.push(Finding::DaemonSetReach.about(&id));
        }
    }

    pub fn proposed(&mut self, id: String, proposal: Proposal<'_>) -> Result<(), Invalid> {
        let refusal = proposal.admit(&self.world, self.now)?.decision.refusal();
        self.workloads.insert(id, refusal.map(Finding::Refused));
        Ok(())
    }

    /// Judges a pod as if it were created again.
    pub fn existing_pod(&mut self, mut pod: Value) {
        if matches!(owner_kind(&pod), Some("DaemonSet" | "Node")) {
            return;
        }
        let node = (pod["spec"].as_object_mut()).and_then(|spec| spec.remove("nodeName"));
        let (id, proposal) = existing("Pod", &pod);
        let Ok(admitted) = proposal.admit(&self.world, self.now) else {
            return;
        };
        if let Some(refusal) = admitted.decision.refusal() {
            if !is_made_from_a_template(&pod) {
                self.refused_pods
                    .push(Finding::RefusedIfRecreated(refusal).about(&id));
            }
            return;
        }
        let (is_affected, finding) = match node.as_ref().and_then(Value::as_str) {
            Some(node) => (
                self.changed_nodes.contains(node),
                Finding::StrandedOnRestart,
            ),
            None => (
                !self.changed_nodes.is_empty(),
                Finding::StrandedWhilePending,
            ),
        };
        if is_affected && self.stranded.includes(&self.world, &pod, &admitted) {
            self.plan.stranded.push(finding.about(&id));
        }
    }

    pub fn finish(self, visibility: &Visibility) -> Plan {
        let mut plan = self.plan;
        let workloads =
            (self.workloads.into_iter()).filter_map(|(id, finding)| Some(finding?.about(&id)));
        plan.refused.extend(workloads.chain(self.refused_pods));
        plan.missing_rights = visibility.clone();
        plan
    }
}

/// The object's id, and the object as if somebody without special rights applied it.
fn existing<'a>(kind: &'a str, object: &'a Value) -> (String, Proposal<'a>) {
    let proposal = Proposal {
        kind,
        object,
        by_admin: false,
    };
    (format!("{kind}/{}", proposal.key()), proposal)
}

fn owner_kind(object: &Value) -> Option<&str> {
    object["metadata"]["ownerReferences"][0]["kind"].as_str()
}

/// Whether its owner is a workload, which is judged in its place.
fn is_made_from_a_template(object: &Value) -> bool {
    owner_kind(object).is_some_and(has_pods)
}

//! The second stage of a plan: which workloads and pods would be refused, stranded or evicted.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{Finding, Item, Plan, agents, stranded::Stranded};
use crate::{
    model::{Invalid, Labels, Manifest, Mode, NAME, Name, Node, Pod, PodSpec, Settings},
    policy::{
        Step, World,
        admission::{Fault, Refusal},
        plan_pod,
    },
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
    /// By the hash of a pod's [`Likeness`]. Judging a pod is slow, and most are like many others.
    verdicts: HashMap<u64, Verdict>,
    /// Where an `Overflow` pod goes can be told only once every pod is in. By the same hash: one such pod, and all like it.
    deferred: BTreeMap<u64, (String, Vec<Item>)>,
    hasher: RandomState,
    /// The settings as they would be. Those in `world` have `Enforce`.
    settings: Settings,
    now: Timestamp,
}

/// All that admission and the model of the scheduler read of a pod, apart from its name and node.
#[derive(Debug)]
#[expect(
    dead_code,
    reason = "it is only hashed, through `Debug`, which covers whatever fields a spec gains"
)]
struct Likeness<'a> {
    namespace: &'a str,
    labels: &'a Labels,
    spec: &'a PodSpec,
}

#[derive(Clone)]
enum Verdict {
    Refused(Refusal),
    Deferred,
    /// Whether it would be stranded is worked out only if that matters.
    Admitted {
        is_stranded: Option<bool>,
    },
}

impl Survey {
    pub(super) fn new(
        mut world: World,
        nodes_before: Vec<Arc<Node>>,
        mut plan: Plan,
        now: Timestamp,
    ) -> Self {
        let settings = world.rules.settings.clone();
        // Under `Warn` nothing is refused yet, and an admin wants to know what will be.
        if settings.only_warns() {
            let id = format!("ConfigMap/{}/{NAME}", settings.operator_namespace);
            plan.warnings.push(Finding::WarnMode.about(&id));
            let mut enforcing = settings.clone();
            enforcing.admission.mode = Mode::Enforce;
            world.put(enforcing, now);
        }
        Self {
            world,
            changed_nodes: plan.nodes.iter().map(|node| node.name.clone()).collect(),
            plan,
            stranded: Stranded::new(nodes_before),
            workloads: BTreeMap::new(),
            refused_pods: Vec::new(),
            verdicts: HashMap::new(),
            deferred: BTreeMap::new(),
            hasher: RandomState::new(),
            settings,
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

    /// Takes a pod in, and judges it as if it were created again.
    pub fn existing_pod(&mut self, json: &str) -> Result<(), Invalid> {
        let (pod, Manifest { metadata, mut spec }): (Pod, _) =
            (serde_json::from_str(json)?, serde_json::from_str(json)?);
        let (key, node) = (pod.key.clone(), pod.node.clone());
        self.world.put(pod, self.now);
        let owner = metadata.owner_references.first().map(|owner| &*owner.kind);
        if matches!(owner, Some("DaemonSet" | "Node")) {
            return Ok(());
        }
        let (is_affected, finding) = match node {
            Some(node) => (
                self.changed_nodes.contains(&node),
                Finding::StrandedOnRestart,
            ),
            None => (
                !self.changed_nodes.is_empty(),
                Finding::StrandedWhilePending,
            ),
        };
        spec.node_name.clear();
        let likeness = Likeness {
            namespace: &key.namespace,
            labels: &metadata.labels,
            spec: &spec,
        };
        let hash = self.hasher.hash_one(format!("{likeness:?}"));
        let verdict = match self.verdicts.get(&hash) {
            Some(known)
                if !is_affected || !matches!(known, Verdict::Admitted { is_stranded: None }) =>
            {
                known.clone()
            }
            _ => self.judge(json, is_affected, false),
        };
        let id = || format!("Pod/{key}");
        match &verdict {
            Verdict::Refused(refusal) if !owner.is_some_and(has_pods) => {
                (self.refused_pods).push(Finding::RefusedIfRecreated(refusal.clone()).about(&id()));
            }
            Verdict::Admitted {
                is_stranded: Some(true),
            } if is_affected => self.plan.stranded.push(finding.about(&id())),
            Verdict::Deferred if is_affected => {
                let (_, alike) =
                    (self.deferred.entry(hash)).or_insert_with(|| (json.to_owned(), Vec::new()));
                alike.push(finding.about(&id()));
            }
            _ => {}
        }
        self.verdicts.insert(hash, verdict);
        Ok(())
    }

    fn judge(&mut self, json: &str, is_affected: bool, has_every_pod: bool) -> Verdict {
        let mut pod: Value = serde_json::from_str(json).unwrap_or_default();
        if let Some(spec) = pod["spec"].as_object_mut() {
            spec.remove("nodeName");
        }
        let Ok(admitted) = existing("Pod", &pod).1.admit(&self.world, self.now) else {
            return Verdict::Admitted {
                is_stranded: Some(false),
            };
        };
        match admitted.decision.refusal() {
            Some(refusal) => Verdict::Refused(refusal),
            None if admitted.pod.place.is_some() && !has_every_pod => Verdict::Deferred,
            None => Verdict::Admitted {
                is_stranded: is_affected
                    .then(|| self.stranded.includes(&self.world, &pod, &admitted)),
            },
        }
    }

    pub fn finish(mut self, visibility: &Visibility) -> Plan {
        for (json, alike) in std::mem::take(&mut self.deferred).into_values() {
            if matches!(
                self.judge(&json, true, true),
                Verdict::Admitted {
                    is_stranded: Some(true)
                }
            ) {
                self.plan.stranded.extend(alike);
            }
        }
        self.plan.stranded.sort_by(|a, b| a.object.cmp(&b.object));
        self.world.put(self.settings, self.now);
        let (world, mut plan) = (&self.world, self.plan);
        plan.kept_off = agents::find(world, self.now);
        let pods = world.nodes.keys().flat_map(|node| world.pods.on(node));
        for pod in pods.filter(|pod| pod.notice.is_none()) {
            let step = plan_pod(world, pod, world.daemon_set_of(pod), self.now).step;
            if let Some(Step::Announce(notice)) = step {
                plan.evicted
                    .push(Finding::Evicted(notice).about(&format!("Pod/{}", pod.key)));
            }
        }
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

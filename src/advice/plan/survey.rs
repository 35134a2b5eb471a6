//! The second stage of a plan: which workloads and pods would be refused, stranded or evicted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Finding, Item, Plan, agents, crowding,
    judge::{Judge, Verdict},
};
use crate::{
    advice::{
        preview::{Proposal, has_pods},
        writers::Writers,
    },
    model::{Holder, Invalid, Manifest, Mode, NAME, Name, Pod, PoolId, Settings, json::items},
    policy::{Step, World, admission::Fault, plan_pod},
    view::Visibility,
};

pub struct Survey {
    world: World,
    plan: Plan,
    changed_nodes: BTreeSet<Name>,
    /// Those whose pods may be steered otherwise, wherever they run now.
    changed_namespaces: BTreeSet<String>,
    judge: Judge,
    /// By id, so that a workload in a file replaces the one in the cluster.
    workloads: BTreeMap<String, Option<Finding>>,
    crowded: BTreeMap<String, Option<Finding>>,
    /// The workloads in the files, whose next pods may be unlike those that they have.
    written: BTreeSet<String>,
    /// The workload that made each other one, as a CronJob does its Jobs.
    makers: BTreeMap<String, String>,
    refused_pods: Vec<Item>,
    /// The settings as they would be. Those in `world` have `Enforce`.
    settings: Settings,
    now: Timestamp,
}

impl Survey {
    pub(super) fn new(
        mut world: World,
        before: World,
        mut changed_pools: BTreeSet<PoolId>,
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
        let changed_nodes: BTreeSet<_> = plan.nodes.iter().map(|node| node.name.clone()).collect();
        let holders =
            (changed_nodes.iter()).filter_map(|name| before.nodes.get(name)?.last_holder());
        for holder in holders.chain(plan.nodes.iter().filter_map(|node| node.pool.clone())) {
            if let Holder::Pool(id) = holder {
                changed_pools.insert(id);
            }
        }
        let mut changed_namespaces = BTreeSet::new();
        for rules in [&before.rules, &world.rules] {
            let pools = changed_pools
                .iter()
                .filter_map(|id| rules.pool(id.as_str()));
            let members = pools.flat_map(|pool| rules.members_of(pool).chain([&*pool.namespace]));
            changed_namespaces.extend(members.map(str::to_owned));
        }
        let [old, new] = [&before, &world].map(|when| &when.rules.namespaces);
        let relabelled = new
            .names()
            .filter(|name| old.labels(name) != new.labels(name));
        changed_namespaces.extend(relabelled.map(ToString::to_string));
        Self {
            changed_namespaces,
            changed_nodes,
            world,
            plan,
            judge: Judge::new(before, now),
            written: BTreeSet::new(),
            makers: BTreeMap::new(),
            workloads: BTreeMap::new(),
            crowded: BTreeMap::new(),
            refused_pods: Vec::new(),
            settings,
            now,
        }
    }

    pub fn existing_workload(&mut self, kind: &str, object: &Value) {
        let (id, proposal) = existing(kind, object);
        self.judge.learn_template(proposal);
        // If another workload made it, that one is judged in its place.
        let owner = &object["metadata"]["ownerReferences"][0];
        let [maker, name] = ["kind", "name"].map(|field| owner[field].as_str().unwrap_or_default());
        if kind != "DaemonSet" && has_pods(maker) {
            self.makers
                .insert(id, format!("{maker}/{}/{name}", proposal.key().namespace));
            return;
        }
        let Ok(mut admitted) = proposal.admit(&self.world, self.now) else {
            return;
        };
        // These are faults of the template alone, and its pods are admitted.
        let is_of_template =
            |fault: &Fault| matches!(fault, Fault::Unfenced(_) | Fault::Outranks { .. });
        admitted
            .decision
            .faults
            .retain(|fault| !is_of_template(fault));
        let mut faults = admitted.decision.faults.iter();
        if kind != "DaemonSet" {
            let refusal = admitted.decision.refusal().map(Finding::NewPodsRefused);
            self.note(id, proposal, &admitted.pod, refusal);
        } else if faults.any(|fault| matches!(fault, Fault::DaemonSetReach { .. })) {
            // A DaemonSet that exists is never judged again, and nothing says who applied it.
            self.plan.warnings.push(Finding::DaemonSetReach.about(&id));
        }
    }

    pub fn proposed(&mut self, id: String, proposal: Proposal<'_>) -> Result<(), Invalid> {
        let admitted = proposal.admit(&self.world, self.now)?;
        let refusal = admitted.decision.refusal().map(Finding::Refused);
        self.written.insert(id.clone());
        self.note(id, proposal, &admitted.pod, refusal);
        Ok(())
    }

    fn note(&mut self, id: String, workload: Proposal<'_>, pod: &Pod, refusal: Option<Finding>) {
        let is_affected =
            !self.changed_nodes.is_empty() || self.changed_namespaces.contains(&*pod.key.namespace);
        let mut crowded = None;
        if is_affected && refusal.is_none() && makes_more_pods(workload) {
            crowded = crowding::find([self.judge.before(), &self.world], workload, pod, self.now);
            self.judge.expect_pod(id.clone(), workload);
        }
        self.crowded.insert(id.clone(), crowded);
        self.workloads.insert(id, refusal);
    }

    /// Takes a pod in, and judges it as if it were created again.
    pub fn existing_pod(&mut self, json: &str) -> Result<(), Invalid> {
        let (pod, manifest): (Pod, Manifest) =
            (serde_json::from_str(json)?, serde_json::from_str(json)?);
        let (key, node) = (pod.key.clone(), pod.node.clone());
        if let Some((kind, name)) = pod.workload.as_deref().and_then(|id| id.split_once('/')) {
            let id = format!("{kind}/{}/{name}", key.namespace);
            let id = self.makers.get(&id).unwrap_or(&id);
            if !self.written.contains(id) {
                self.judge.see_pod_of(id);
            }
        }
        self.world.put(pod, self.now);
        let owner = (manifest.metadata.owner_references.first()).map(|owner| &*owner.kind);
        if matches!(owner, Some("DaemonSet" | "Node")) {
            return Ok(());
        }
        let has_template = owner.is_some_and(has_pods);
        let (is_near, finding) = match node {
            Some(node) => (
                self.changed_nodes.contains(&node),
                Finding::StrandedOnRestart,
            ),
            None => (
                !self.changed_nodes.is_empty(),
                Finding::StrandedWhilePending,
            ),
        };
        let (is_affected, id) = (
            is_near || self.changed_namespaces.contains(&*key.namespace),
            || format!("Pod/{key}"),
        );
        match self
            .judge
            .verdict(&self.world, &key.namespace, manifest, json, is_affected)
        {
            Verdict::Refused(refusal) if !has_template => {
                (self.refused_pods).push(Finding::RefusedIfRecreated(refusal).about(&id()));
            }
            Verdict::Admitted {
                is_stranded: Some(true),
            } if is_affected => self.plan.stranded.push(finding.about(&id())),
            Verdict::Deferred(hash) if is_affected => {
                self.judge.defer(hash, json, finding.about(&id()));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self, writers: &Writers, visibility: &Visibility) -> Plan {
        self.plan.stranded.extend(self.judge.finish(&self.world));
        let crowded =
            (self.crowded.into_iter()).filter_map(|(id, finding)| Some(finding?.about(&id)));
        self.plan.stranded.extend(crowded);
        self.plan.stranded.sort_by(|a, b| a.object.cmp(&b.object));
        self.world.put(self.settings, self.now);
        let (world, mut plan) = (&self.world, self.plan);
        plan.kept_off = agents::find(world, writers, self.now);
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

/// A DaemonSet is not placed like the others, and a Job that has ended makes no more.
fn makes_more_pods(workload: Proposal<'_>) -> bool {
    let mut conditions = items(&workload.object["status"]["conditions"]);
    let is_end = |condition: &Value| {
        condition["status"] == "True"
            && (condition["type"] == "Complete" || condition["type"] == "Failed")
    };
    workload.kind != "DaemonSet" && !conditions.any(is_end)
}

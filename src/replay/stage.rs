//! Stands in for the cluster: the history's machines under the recommended values, and its jobs as pods.

use std::sync::Arc;

use ahash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{History, Job, Policy, Shape};
use crate::{
    advice::{assume, preview::Proposal},
    api::keys::{AFFINITY_LABEL, GANG_LABEL, GANG_SIZE_LABEL, SPOT_LABEL, USER_ANNOTATION},
    index::Kind,
    model::{Invalid, Name, ObjectKey, Pod, Settings},
    policy::{World, after, plan_node},
};

pub const GPU: &str = "nvidia.com/gpu";
const OWNER_LABEL: &str = "owner";

/// The history's own names can be any text.
pub fn namespace(group: usize) -> String {
    format!("g{group}")
}

pub struct Stage<'a> {
    pub world: World,
    history: &'a History,
    policy: Policy,
    /// Each node's group and manifest.
    nodes: HashMap<Name, (usize, Value)>,
    /// What admission makes of a job, by its group, user and GPUs. `None` if it cannot run.
    admitted: HashMap<(usize, u32, u32), Option<(Shape, Pod)>>,
    pods_made: u64,
}

impl<'a> Stage<'a> {
    /// Every node is dedicated well before `start`.
    pub fn new(history: &'a History, policy: Policy, start: Timestamp) -> Result<Self, Invalid> {
        let now = after(start, SignedDuration::from_hours(-1));
        let mut stage = Self {
            world: World::default(),
            history,
            policy,
            nodes: HashMap::default(),
            admitted: HashMap::default(),
            pods_made: 0,
        };
        let mut settings = Settings::default();
        (settings.queue.enabled, settings.earned_spot.enabled) = (true, true);
        settings.owner_classes.enabled = true;
        stage.world.put(settings, now);
        assume::classes(&mut stage.world, now);
        for (index, group) in history.groups.iter().enumerate() {
            let name = namespace(index);
            let labels = json!({OWNER_LABEL: name});
            stage.put(Kind::NAMESPACE, &json!({"metadata": {"name": name}}), now)?;
            if group.is_owner() {
                let spec = json!({"nodeSelector": {"matchLabels": labels}, "namespaces": [name]});
                let grant = json!({"metadata": {"name": name}, "spec": spec});
                let pool = json!({"metadata": {"namespace": name, "name": "gpus"}, "spec": {}});
                stage.put(Kind::GRANT, &grant, now)?;
                stage.put(Kind::POOL, &pool, now)?;
            }
            for (number, gpus) in group.nodes.iter().enumerate() {
                let name = Name::from(format!("{name}-{number:04}"));
                let ready = json!({"type": "Ready", "status": "True"});
                let status =
                    json!({"allocatable": {GPU: gpus, "pods": gpus}, "conditions": [ready]});
                let node = json!({"metadata": {"name": name, "labels": labels}, "status": status});
                stage.put(Kind::NODE, &node, now)?;
                stage.nodes.insert(name.clone(), (index, node));
                stage.mark(&name, now)?;
            }
        }
        Ok(stage)
    }

    fn put(&mut self, kind: Kind, object: &Value, now: Timestamp) -> Result<(), Invalid> {
        self.world.apply(kind.decode(&object.to_string())?, now);
        Ok(())
    }

    /// Gives a node the taints and record that it should have.
    pub fn mark(&mut self, name: &Name, now: Timestamp) -> Result<(), Invalid> {
        let plan = plan_node(&self.world, name, &[], now);
        let patch = plan.and_then(|plan| plan.marks.patch(&plan.node));
        if let Some(((_, node), patch)) = self.nodes.get_mut(name).zip(patch) {
            json_patch::merge(node, &patch);
            self.world.apply(Kind::NODE.decode(&node.to_string())?, now);
        }
        Ok(())
    }

    pub fn owner_of(&self, node: &Name) -> usize {
        self.nodes[node].0
    }

    fn admit(&self, job: &Job, now: Timestamp) -> Option<(Shape, Pod)> {
        let shape = self.history.shape(job.group, job.gpus)?;
        let mut labels = match (self.history.groups[job.group].is_owner(), self.policy) {
            (false, Policy::Alone) => return None,
            (false, _) => json!({SPOT_LABEL: "true"}),
            (true, Policy::Borrow) => json!({AFFINITY_LABEL: "borrow"}),
            (true, _) => json!({}),
        };
        if shape.pods > 1 {
            labels[GANG_LABEL] = json!("gang");
            labels[GANG_SIZE_LABEL] = json!(shape.pods.to_string());
        }
        let (namespace, gpus) = (namespace(job.group), json!({GPU: shape.gpus_each}));
        let user = format!("{namespace}-{}", job.user);
        let container = json!({"name": "main", "resources": {"requests": gpus, "limits": gpus}});
        let object = json!({
            "metadata": {"namespace": namespace, "name": "job", "labels": labels, "annotations": {USER_ANNOTATION: user}},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
        });
        let proposal = Proposal {
            kind: "Pod",
            object: &object,
            by_admin: false,
        };
        let admitted = proposal.submit(&self.world, now).ok()?;
        (admitted.decision.faults.is_empty()).then_some((shape, admitted.pod))
    }

    /// Makes the pods of the job with this number, as they were at `created`. There are none if it cannot run.
    pub fn create(&mut self, number: usize, created: Timestamp) -> (Vec<ObjectKey>, u32) {
        let job = &self.history.jobs[number];
        let key = (job.group, job.user, job.gpus);
        if !self.admitted.contains_key(&key) {
            self.admitted.insert(key, self.admit(job, created));
        }
        let Some((shape, model)) = &self.admitted[&key] else {
            return (Vec::new(), 0);
        };
        let mut model = model.clone();
        let workload = Name::from(format!("{number:08}"));
        if job.time_limit.is_some() || shape.pods > 1 {
            let spec = Arc::make_mut(&mut model.spec);
            spec.time_limit = (job.time_limit).map(|limit| SignedDuration::from_secs(limit.into()));
            if let Some(gang) = &mut spec.gang {
                gang.id = workload.clone();
            }
        }
        let pods = (0..shape.pods).map(|index| {
            let mut pod = model.clone();
            self.pods_made += 1;
            pod.key.name = format!("{workload}-{index}").into();
            pod.uid = format!("00000001-0000-0000-0000-{:012x}", self.pods_made).into();
            (pod.created, pod.bound, pod.workload) = (created, created, Some(workload.clone()));
            let key = pod.key.clone();
            self.world.put(pod, created);
            key
        });
        (pods.collect(), shape.gpus_each)
    }

    /// Changes a pod, if it is there. Returns the nodes whose guests have to leave for that.
    pub fn edit(
        &mut self,
        key: &ObjectKey,
        now: Timestamp,
        edit: impl FnOnce(&mut Pod),
    ) -> Vec<Name> {
        let update = self
            .world
            .pods
            .get(key)
            .map(|pod| Pod::clone(pod))
            .and_then(|mut pod| {
                edit(&mut pod);
                self.world.put(pod, now)
            });
        update.map(|update| update.nodes).unwrap_or_default()
    }
}

/// The number of a pod's job.
pub fn job_of(pod: &ObjectKey) -> usize {
    let number = pod
        .name
        .split_once('-')
        .and_then(|(job, _)| job.parse().ok());
    number.unwrap_or_default()
}

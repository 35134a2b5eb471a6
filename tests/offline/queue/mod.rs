//! The queue's planner, under a stand-in for the controllers and the scheduler that does as it is told.

mod admission;
mod borrowing;
mod gangs;
mod guests;
mod maintenance;
mod order;
mod overflow;
mod properties;
mod room;

use std::ops::{Deref, DerefMut};

use kube_condo::{
    advice::assume,
    model::{Name, ObjectKey, Pod},
    policy::{
        Line,
        admission::{Mutation, Request, patch_for, review},
        queue::{Entry, Member, PastUse, QueueMemory, QueuePlan, QuotaStep, plan_queue},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

pub struct Site {
    fixture: Fixture,
    pub memory: QueueMemory,
    pub past: PastUse,
    /// The last round's.
    pub plan: QueuePlan,
    /// The names of the pods, in the order in which it happened to them.
    pub started: Vec<String>,
    pub evicted: Vec<String>,
}

impl Deref for Site {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Fixture {
        &mut self.fixture
    }
}

pub fn machine(name: &str, gpus: u32) -> Value {
    ready_node(name).with(gpu_node(name, gpus))
}

pub fn owner(name: &str, gpus: u32) -> Value {
    pod("lab", name).gpus(gpus)
}

pub fn borrower(name: &str, gpus: u32) -> Value {
    owner(name, gpus).label("kubecondo.io/affinity", "borrow")
}

pub fn guest(name: &str, gpus: u32) -> Value {
    pod("guest", name).gpus(gpus).spot()
}

fn forget_notice(pod: &mut Value) {
    let conditions = pod["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|one| one["type"] != "kubecondo.io/EvictionNotice");
}

impl Site {
    /// Pool `lab.gpus` has this spec and holds nodes `a`, `b` and so on, with so many GPUs each.
    pub fn new(gpus: &[u32], spec: Value) -> Self {
        let names: Vec<_> = ["a", "b", "c", "d"].into_iter().take(gpus.len()).collect();
        let mut fixture = Fixture::new(
            names
                .iter()
                .zip(gpus)
                .map(|(name, gpus)| machine(name, *gpus)),
        );
        fixture.put(settings(
            "{releaseDelaySeconds: 0, ownerClasses: {enabled: true}, queue: {enabled: true}}",
        ));
        assume::classes(&mut fixture.world, fixture.now);
        for name in ["lab", "guest", "student"] {
            fixture.put(namespace(name));
        }
        fixture.put(grant("g", &names, &["lab"]).spec(json!({"limits": {"maxPriority": "high"}})));
        fixture.put(
            pool("lab", "gpus")
                .spec(json!({"memberNamespaces": ["student"]}))
                .spec(spec),
        );
        for name in names {
            fixture.mark(name);
        }
        fixture.pass(10);
        Self {
            fixture,
            memory: QueueMemory::default(),
            past: PastUse::default(),
            plan: QueuePlan::default(),
            started: Vec::new(),
            evicted: Vec::new(),
        }
    }

    /// Gives another lab the pool `gpus`, with one node of the lab's name.
    pub fn add_lab(&mut self, name: &str, gpus: u32) {
        for object in [
            namespace(name),
            machine(name, gpus),
            grant(name, &[name], &[name]),
            pool(name, "gpus"),
        ] {
            self.put(object);
        }
        self.mark(name);
        self.pass(10);
    }

    /// Admits and stores a pod, a second after the last.
    #[track_caller]
    pub fn submit_as(&mut self, user: &str, pod: &Value) {
        self.pass(1);
        let request = Request::NewPod {
            pod: &manifest(pod),
            sender: Some(user),
        };
        let decision = review(&self.world, &key(pod).1.namespace, request, self.now);
        assert_eq!(decision.faults, []);
        let admitted = self.patched(pod, &decision);
        self.put(admitted);
    }

    #[track_caller]
    pub fn submit(&mut self, pod: &Value) {
        self.submit_as("ada", pod);
    }

    /// Submits a pod, and plays on until it runs.
    #[track_caller]
    pub fn run(&mut self, pod: &Value) {
        self.submit(pod);
        self.settle();
        assert!(self.pod(pod).node.is_some(), "{:?}", self.plan.lines);
    }

    pub fn named(&self, name: &str) -> &Pod {
        self.world
            .pods
            .all()
            .find(|pod| *pod.key.name == *name)
            .unwrap()
    }

    pub fn stored(&self, name: &str) -> &Value {
        &self.objects[&("Pod", self.named(name).key.clone())]
    }

    pub fn node_of(&self, name: &str) -> Option<&str> {
        self.named(name).node.as_deref()
    }

    pub fn end(&mut self, name: &str) {
        self.past.note_end(
            &self.fixture.world,
            &self.named(name).clone(),
            self.fixture.now,
        );
        let stored = self.stored(name).clone();
        self.remove(&stored);
    }

    pub fn entry(&self, name: &str) -> &Entry {
        let key = &self.named(name).key;
        self.plan
            .lines
            .values()
            .flatten()
            .find(|entry| entry.pods.contains(key))
            .unwrap()
    }

    pub fn reason(&self, name: &str) -> &'static str {
        self.entry(name).wait.reason()
    }

    pub fn line(&self) -> Vec<&str> {
        let entries = self
            .plan
            .lines
            .iter()
            .filter(|(line, _)| matches!(line, Line::Pool(_)))
            .flat_map(|(_, entries)| entries);
        entries.map(|entry| &*entry.pods[0].name).collect()
    }

    /// Plans one round, and takes none of its steps.
    pub fn think(&mut self) {
        self.plan = plan_queue(
            &self.fixture.world,
            &self.past,
            &mut self.memory,
            self.fixture.now,
        );
    }

    pub fn nominate(&mut self, member: &Member) {
        let stored = self.objects[&("Pod", member.pod.clone())].clone();
        self.put(stored.with(json!({"status": {"conditions": [member.release.condition()]}})));
    }

    pub fn ungate(&mut self, member: &Member) {
        let mut stored = self.objects.remove(&("Pod", member.pod.clone())).unwrap();
        let gets = member
            .gets
            .iter()
            .cloned()
            .chain([Mutation::Ungate, Mutation::Place(member.release.place)]);
        let patch: json_patch::Patch =
            serde_json::from_slice(&patch_for(&manifest(&stored), gets).to_json()).unwrap();
        json_patch::patch(&mut stored, &patch).unwrap();
        self.put(stored);
    }

    pub fn bind(&mut self, pod: &ObjectKey, node: &str) {
        let mut stored = self.objects[&("Pod", pod.clone())].clone().node_name(node);
        let bound =
            json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": self.now});
        stored["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .push(bound);
        self.put(stored);
    }

    /// Carries out the last round's steps, apart from its starts. Returns whether there were any.
    pub fn tidy(&mut self) -> bool {
        let (rooms, quotas) = (
            std::mem::take(&mut self.plan.rooms),
            std::mem::take(&mut self.plan.quotas),
        );
        let mut is_busy =
            !rooms.is_empty() || !quotas.is_empty() || !self.plan.uncounted.is_empty();
        for (node, (holder, rooms)) in rooms {
            self.world.set_rooms(&holder, node.clone(), rooms, true);
            self.mark(&node);
        }
        for step in quotas {
            let quota = |key: &ObjectKey| object("v1", "ResourceQuota", &key.namespace, &key.name);
            match step {
                QuotaStep::Keep(key, spec) => {
                    let used = &self.get(&object("v1", "ResourceQuota", &key.namespace, "gpus"))["status"]
                        ["used"];
                    let status = json!({"status": {"hard": spec.hard, "used": used}});
                    self.put(
                        quota(&key)
                            .label("app.kubernetes.io/managed-by", "condo")
                            .spec(json!(spec))
                            .with(status),
                    );
                }
                QuotaStep::Delete(key) => self.remove(&quota(&key)),
            }
        }
        self.memory
            .succeeded
            .extend(self.plan.uncounted.iter().map(|gang| (gang.clone(), 0)));
        for (pod, _) in std::mem::take(&mut self.plan.withdrawals) {
            let stored = self.objects[&("Pod", pod)].clone();
            self.objects.remove(&key(&stored));
            self.put(stored.with(json!({"status": null})));
        }
        let bound: Vec<Name> = self
            .world
            .pods
            .all()
            .filter(|pod| pod.node.is_some())
            .map(|pod| pod.key.name.clone())
            .collect();
        for name in bound {
            is_busy |= self.evict_if_due(&name);
        }
        is_busy
    }

    fn evict_if_due(&mut self, name: &str) -> bool {
        use kube_condo::policy::Step;
        let mut stored = self.stored(name).clone();
        match self.fixture.plan(&stored).step {
            Some(Step::Announce(notice)) => {
                forget_notice(&mut stored);
                stored["status"]["conditions"]
                    .as_array_mut()
                    .unwrap()
                    .push(notice.condition());
                self.put(stored.annotate("kubecondo.io/evict-at", &notice.deadline.to_string()));
            }
            Some(Step::Withdraw) => {
                forget_notice(&mut stored);
                stored["metadata"]["annotations"]
                    .as_object_mut()
                    .unwrap()
                    .remove("kubecondo.io/evict-at");
                self.objects.remove(&key(&stored));
                self.put(stored);
            }
            Some(Step::Remove(_)) => self.disrupt(name),
            _ => return false,
        }
        true
    }

    /// As an eviction or a preemption would.
    pub fn disrupt(&mut self, name: &str) {
        let mut stored = self.stored(name).clone();
        let marked = json!({"type": "DisruptionTarget", "status": "True"});
        stored["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .push(marked);
        self.put(stored);
        self.end(name);
        self.evicted.push(name.to_owned());
    }

    /// One round with all of its steps. Returns whether it had any.
    pub fn round(&mut self) -> bool {
        self.think();
        let starts = std::mem::take(&mut self.plan.starts);
        for member in starts.iter().flat_map(|start| &start.members) {
            self.nominate(member);
            self.ungate(member);
            if let Some(node) = member.node() {
                self.bind(&member.pod, node);
            }
            self.started.push(member.pod.name.to_string());
        }
        self.tidy() || !starts.is_empty()
    }

    /// Plays until nothing more happens. Returns the pods that have started since the last call.
    pub fn settle(&mut self) -> Vec<String> {
        assert!((0..100).any(|_| !self.round()), "it does not come to rest");
        std::mem::take(&mut self.started)
    }
}

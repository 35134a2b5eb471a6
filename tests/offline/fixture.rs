//! Feeds manifests to `policy`, and plays its plans back into them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube_condo::{
    model::{Key, Kind, Pod},
    policy::{Change, Claim, Marks, PodPlan, Step, World, cleared_taints, plan_bound_pod},
};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::objects::*;

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub struct Fixture {
    pub world: World,
    pub now: Timestamp,
    pub objects: BTreeMap<Key, Value>,
    serial: u32,
}

fn kind(object: &Value) -> Kind {
    match object["kind"].as_str().unwrap() {
        "Node" => Kind::Node,
        "Pod" => Kind::Pod,
        "NodeGrant" => Kind::Grant,
        "DedicatedNodePool" => Kind::Pool,
        "DaemonSet" => Kind::DaemonSet,
        "PriorityClass" => Kind::PriorityClass,
        _ => Kind::Settings,
    }
}

pub fn key(object: &Value) -> Key {
    let [namespace, name] =
        ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    kind(object).key(namespace, name)
}

impl Fixture {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let now = "2026-03-02T12:00:00Z".parse().unwrap();
        let mut fixture = Self {
            world: World::default(),
            now,
            objects: BTreeMap::new(),
            serial: 0,
        };
        for object in objects
            .into_iter()
            .chain([priority_class("spot-low-priority", -100)])
        {
            fixture.put(object);
        }
        fixture
    }

    /// Creates it, or merges it into the object of that name.
    pub fn put(&mut self, patch: Value) {
        self.serial += 1;
        let key = key(&patch);
        let created = Timestamp::from_second(self.now.as_second()).unwrap();
        let new = json!({"metadata": {"uid": self.serial.to_string(), "creationTimestamp": created, "generation": 1}});
        let object = self.objects.remove(&key).unwrap_or(new).with(patch);
        self.world.apply(
            Change::Put(kind(&object).decode(&object.to_string()).unwrap()),
            self.now,
        );
        self.objects.insert(key, object);
    }

    pub fn remove(&mut self, object: &Value) {
        self.objects.remove(&key(object));
        self.world.apply(Change::Remove(key(object)), self.now);
    }

    pub fn get(&self, object: &Value) -> &Value {
        &self.objects[&key(object)]
    }

    /// Forgets all that is not stored in the cluster.
    pub fn restart(&mut self) {
        self.world = World::default();
        for object in self.objects.values().rev() {
            self.world.apply(
                Change::Put(kind(object).decode(&object.to_string()).unwrap()),
                self.now,
            );
        }
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    pub fn node_patch(&self, name: &str) -> Option<Value> {
        if matches!(self.world.claim(name), Claim::Frozen(_)) {
            return None;
        }
        let node = &self.world.nodes[name];
        let pods: Vec<_> = self
            .world
            .pods
            .on(&node.name)
            .map(|pod| (&**pod, self.world.daemon_set_of(pod)))
            .collect();
        let tenure = self.world.tenure(name, self.now);
        tenure
            .map(|tenure| Marks::new(&tenure, &cleared_taints(&tenure, &pods)))
            .unwrap_or_default()
            .patch(node)
    }

    /// Writes one round of a node's marks. Returns whether there was anything to write.
    pub fn mark(&mut self, name: &str) -> bool {
        let Some(mut patch) = self.node_patch(name) else {
            return false;
        };
        (patch["kind"], patch["metadata"]["name"]) = ("Node".into(), name.into());
        self.put(patch);
        true
    }

    pub fn pod(&self, pod: &Value) -> &Pod {
        let Key::Pod(key) = key(pod) else {
            panic!("not a pod")
        };
        self.world.pods.get(&key).unwrap()
    }

    pub fn plan(&self, pod: &Value) -> PodPlan {
        let pod = self.pod(pod);
        let tenure = self.world.tenure(pod.node.as_ref().unwrap(), self.now);
        plan_bound_pod(tenure.as_ref(), pod, self.world.daemon_set_of(pod))
    }

    /// Carries out a pod's next step, and returns it.
    pub fn step(&mut self, pod: &Value) -> Option<Step> {
        let step = self.plan(pod).step?;
        let stored = self.get(pod).clone();
        let notice = |conditions: Value, shown: Value| {
            let mut patch = stored.clone();
            patch["status"]["conditions"] = conditions;
            patch["metadata"]["annotations"]["kubecondo.io/evict-at"] = shown;
            patch
        };
        match &step {
            Step::Tolerate(added) => self.put(
                added
                    .iter()
                    .fold(stored.clone(), |pod, own| pod.tolerating(json!(own))),
            ),
            Step::Announce(given) => {
                self.put(notice(json!([given.condition()]), json!(given.deadline)));
            }
            Step::Withdraw => self.put(notice(json!([]), Value::Null)),
            _ => self.remove(pod),
        }
        Some(step)
    }
}

/// A pod as the DaemonSet controller makes it.
pub fn daemon_pod(pod: Value, set: &Value, node: &str) -> Value {
    let owner = json!({"kind": "DaemonSet", "name": set["metadata"]["name"], "uid": set["metadata"]["uid"], "controller": true});
    let tied = json!([{"matchFields": [one_of("metadata.name", &[node])]}]);
    pod.node_name(node)
        .terms(tied)
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
}

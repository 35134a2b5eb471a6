//! Feeds manifests to `policy`, and plays its plans back into them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube_condo::{
    accounting::Logbook,
    advice::assume,
    index::{Change, Kind},
    model::{Manifest, ObjectKey, Pod, PoolId, RuleKey, Template, Workload},
    policy::{
        PodPlan, Step, World,
        admission::{Decision, Request, review},
        cleared_taints, plan_node, plan_pod,
    },
    publish::status::{pool_status, waiting_owners},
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
    /// It follows the world from its first tick on.
    pub logbook: Logbook,
    serial: u32,
}

/// An object's kind and name.
pub type Key = (&'static str, ObjectKey);

fn kind(object: &Value) -> Kind {
    Kind::named(object["kind"].as_str().unwrap()).unwrap()
}

pub fn key(object: &Value) -> Key {
    let [namespace, name] =
        ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    (kind(object).name, ObjectKey::new(namespace, name))
}

pub fn ready_node(name: &str) -> Value {
    node(name).with(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}))
}

pub fn settings(yaml: &str) -> Value {
    object("v1", "ConfigMap", "condo-system", "condo")
        .with(json!({"data": {"settings.yaml": yaml}}))
}

pub fn manifest(pod: &Value) -> Manifest {
    serde_json::from_value(pod.clone()).unwrap()
}

pub fn template(workload: &Value) -> Template {
    let whole: Workload = serde_json::from_value(workload.clone()).unwrap();
    whole
        .into_template(workload["kind"].as_str().unwrap())
        .unwrap()
}

impl Fixture {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let now = "2026-03-02T12:00:00Z".parse().unwrap();
        let mut fixture = Self {
            world: World::default(),
            now,
            objects: BTreeMap::new(),
            logbook: Logbook::default(),
            serial: 0,
        };
        for object in [settings("releaseDelaySeconds: 0")]
            .into_iter()
            .chain(objects)
            .chain([priority_class("spot-low-priority", -100)])
        {
            fixture.put(object);
        }
        fixture
    }

    /// Pool `lab.gpus`, with this spec, has just taken node `a`. `pods` are older than that.
    pub fn dedicated(spec: Value, pods: &[&Value]) -> Self {
        let mut fixture = Self::new([ready_node("a")]);
        for pod in pods {
            fixture.put((*pod).clone());
        }
        fixture.pass(100);
        fixture.put(grant("g", &["a"], &["lab", "other"]));
        fixture.put(pool("lab", "gpus").spec(spec));
        fixture.mark("a");
        fixture
    }

    /// Turns owner classes on, and makes them as the controller would.
    pub fn enable_classes(&mut self) {
        self.put(settings(
            "{releaseDelaySeconds: 0, ownerClasses: {enabled: true}}",
        ));
        assume::classes(&mut self.world, self.now);
    }

    /// Creates it, or merges it into the object of that name.
    pub fn put(&mut self, patch: Value) {
        self.serial += 1;
        let key = key(&patch);
        let created = Timestamp::from_second(self.now.as_second()).unwrap();
        let new = json!({"metadata": {"uid": self.serial.to_string(), "creationTimestamp": created, "generation": 1}});
        let object = self.objects.remove(&key).unwrap_or(new).with(patch);
        self.apply(kind(&object).decode(&object.to_string()).unwrap());
        self.objects.insert(key, object);
    }

    fn apply(&mut self, change: Change) {
        if let Some(update) = self.world.apply(change, self.now) {
            self.logbook.observe(&self.world, &update, true, self.now);
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn remove(&mut self, object: &Value) {
        self.objects.remove(&key(object));
        self.apply(kind(object).removal(key(object).1));
    }

    pub fn get(&self, object: &Value) -> &Value {
        &self.objects[&key(object)]
    }

    /// Forgets all that is not stored in the cluster.
    pub fn restart(&mut self) {
        (self.world, self.logbook) = Default::default();
        self.world.note_start(self.now);
        for object in self.objects.values().rev() {
            self.world
                .apply(kind(object).decode(&object.to_string()).unwrap(), self.now);
        }
        self.pass(0);
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.world.release_expired(self.now);
    }

    /// Lets time pass under a running operator.
    pub fn run_for(&mut self, seconds: i64) {
        self.logbook.tick(&self.world, true, self.now);
        for _ in 0..seconds {
            self.pass(1);
            self.logbook.tick(&self.world, true, self.now);
        }
    }

    pub fn node_patch(&self, name: &str) -> Option<Value> {
        let pods = self.world.pods.on(&name.into()).map(AsRef::as_ref);
        let cleared = cleared_taints(&self.world, name, pods, self.now);
        let plan = plan_node(&self.world, name, &cleared, self.now)?;
        plan.marks.patch(&plan.node)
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
        self.world.pods.get(&key(pod).1).unwrap()
    }

    pub fn plan(&self, pod: &Value) -> PodPlan {
        let pod = self.pod(pod);
        plan_pod(&self.world, pod, self.world.daemon_set_of(pod), self.now)
    }

    /// What admission makes of a new pod.
    pub fn review(&self, pod: &Value) -> Decision {
        let request = Request::NewPod {
            pod: &manifest(pod),
            sender: None,
        };
        review(&self.world, &key(pod).1.namespace, request, self.now)
    }

    /// The pod with what admission adds, and with its class's priority.
    #[track_caller]
    pub fn admit(&self, pod: &Value) -> Value {
        let decision = self.review(pod);
        assert_eq!(decision.faults, []);
        self.patched(pod, &decision)
    }

    pub fn patched(&self, pod: &Value, decision: &Decision) -> Value {
        let patch: json_patch::Patch =
            serde_json::from_slice(&decision.patch(&manifest(pod)).to_json()).unwrap();
        let mut pod = pod.clone();
        json_patch::patch(&mut pod, &patch).unwrap();
        let class = (self.world.rules.priorities).applying_to(
            pod["spec"]["priorityClassName"]
                .as_str()
                .unwrap_or_default(),
        );
        pod.spec(json!({"priority": class.map_or(0, |class| class.value)}))
    }

    /// The status of a pool, and when it changes by the clock alone.
    pub fn status(&self, namespace: &str, name: &str) -> (Value, Option<Timestamp>) {
        let id = PoolId::new(namespace, name);
        let waiting = waiting_owners(&self.world, &id, self.now);
        let (status, wake) = pool_status(
            &self.world,
            &self.world.rule_metas[&RuleKey::Pool(id)],
            &waiting,
            self.now,
        );
        (json!(status), wake)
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
            Step::Tolerate(added) => {
                self.put(added.iter().fold(stored.clone(), |pod, toleration| {
                    pod.tolerating(json!(toleration))
                }));
            }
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
    claiming(pod, set, node)
        .node_name(node)
        .label("pod-template-generation", "1")
}

/// The scheduler has found the pod no node.
pub fn unschedulable(pod: Value, since: Timestamp) -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since, "message": "0/1 nodes are available: 1 Insufficient cpu. preemption: none"});
    pod.with(json!({"status": {"conditions": [condition]}}))
}

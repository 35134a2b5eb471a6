//! Gives each test an empty cluster to itself. Sandboxes are emptied and used again, since
//! starting one takes longer than most tests.

use std::{
    cell::Cell,
    ops::Deref,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

pub use jiff::{SignedDuration, Timestamp};
use kube_condo::cluster::resource::DEPARTURE_REPORTS;
pub use kube_condo::{
    cluster::{
        Target,
        resource::{GRANTS, NODES, PODS, POOLS, PRIORITY_CLASSES},
    },
    sandbox::{Component, condition, text},
};
use parking_lot::Mutex;
pub use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use crate::support::{cluster::*, departures::*, objects::*, programs::*};

pub const NAMESPACES: [&str; 5] = ["lab-a", "lab-b", "guest", "friend", "openshift-dns"];
pub const NOTICE: &str = "kubecondo.io/EvictionNotice";
pub const EVICT_AT: &str = "kubecondo.io/evict-at";
pub const A_TAINT: &str = "kubecondo.io/pool=lab-a.gpus:NoSchedule";
pub const A_EVICTS: &str = "kubecondo.io/pool=lab-a.gpus:NoExecute";
pub const UNCLAIMED: &str = "kubecondo.io/pool=unclaimed:NoSchedule";

static IDLE: Mutex<Vec<Cluster>> = Mutex::new(Vec::new());
/// Each control plane takes half a gigabyte, and a machine may have a hundred test threads.
static TURNS: Semaphore = Semaphore::const_new(8);
static STARTED: AtomicUsize = AtomicUsize::new(0);

pub fn pool_a() -> Target<'static> {
    POOLS.at("lab-a", "gpus")
}

pub fn grant_a() -> Target<'static> {
    GRANTS.named("lab-a")
}

pub struct Lab {
    cluster: Option<Cluster>,
    _turn: SemaphorePermit<'static>,
    values_changed: Cell<bool>,
    labelled: Cell<bool>,
    spoilt: Cell<bool>,
}

impl Lab {
    /// No nodes. In each namespace the user of the same name may edit.
    pub fn empty() -> Self {
        let turn = block_on(TURNS.acquire()).unwrap();
        let idle = IDLE.lock().pop();
        let cluster = idle.unwrap_or_else(|| {
            let cluster = Cluster::start(
                &format!("lab-{}", STARTED.fetch_add(1, Ordering::Relaxed)),
                true,
            );
            for name in NAMESPACES {
                cluster.create(&object("v1", "Namespace", "", name));
                cluster.create(
                    &object("rbac.authorization.k8s.io/v1", "RoleBinding", name, "edit").with(
                        json!({
                            "roleRef": {"kind": "ClusterRole", "name": "edit"},
                            "subjects": [{"kind": "User", "name": name}],
                        }),
                    ),
                );
            }
            cluster
        });
        Self {
            cluster: Some(cluster),
            _turn: turn,
            values_changed: Cell::new(false),
            labelled: Cell::new(false),
            spoilt: Cell::new(false),
        }
    }

    /// Nodes `a`, `b` and `shared`, none of them granted.
    pub fn with_nodes() -> Self {
        let lab = Self::empty();
        for name in ["a", "b", "shared"] {
            lab.join(&node(name));
        }
        lab
    }

    /// Pool `lab-a.gpus` holds `a`, and `lab-b.gpus` holds `b`.
    pub fn new() -> Self {
        let lab = Self::with_nodes();
        lab.dedicate();
        lab
    }

    /// The same, with an operator that has no timers left from earlier tests.
    pub fn fresh() -> Self {
        let lab = Self::with_nodes();
        lab.signal(Component::Operator, rustix::process::Signal::TERM);
        until("it gives up the lease", || {
            let lease = lab.get(kube_condo::cluster::resource::LEASES.at("condo-system", "condo"));
            text(&lease["spec"]["holderIdentity"]).is_empty()
        });
        lab.stop(Component::Operator);
        lab.resume(Component::Operator);
        lab.dedicate();
        lab
    }

    pub fn dedicate(&self) {
        for (namespace, node) in [("lab-a", "a"), ("lab-b", "b")] {
            self.create(
                &grant(namespace, &[node], &[namespace])
                    .spec(json!({"limits": {"keys": ["gpu", "example.org/*"]}})),
            );
            self.create(&pool(namespace, "gpus"));
        }
        self.ready(pool_a());
        self.ready(POOLS.at("lab-b", "gpus"));
    }

    pub fn set(&self, value: &str) {
        self.values_changed.set(true);
        block_on(self.sandbox.set_values(&[value.to_owned()])).unwrap();
    }

    /// Sets the longest grace period, and waits until it applies.
    pub fn cap_grace(&self, seconds: u32) {
        self.set(&format!("maxGracePeriodSeconds={seconds}"));
        until("the cap applies", || {
            grace_cap(self) == Some(seconds.into())
        });
    }

    /// Turns owner classes on, for a lab that has the pool `lab-a.gpus`.
    pub fn enable_classes(&self) {
        self.set("ownerClasses.enabled=true");
        self.wait_owner_classes(pool_a());
    }

    /// Turns the queue on, and waits until it applies.
    pub fn enable_queue(&self) {
        self.set("queue.enabled=true");
        until("guests are queued", || {
            self.dry_run(&pod("guest", "probe").spot())
                .is_ok_and(|pod| is_queued(&pod))
        });
    }

    /// Labels one of the standing namespaces, until the lab is emptied.
    pub fn label_namespace(&self, name: &str, labels: Value) {
        self.labelled.set(true);
        self.patch(
            at(&namespace(name)),
            Value::from_iter([("metadata", Value::from_iter([("labels", labels)]))]),
        );
    }

    /// Sets the release delay, and waits until it applies. The grace cap comes in the same ConfigMap.
    pub fn delay_release(&self, seconds: u32) {
        let cap = if grace_cap(self) == Some(119) {
            120
        } else {
            119
        };
        self.set(&format!(
            "releaseDelaySeconds={seconds},maxGracePeriodSeconds={cap}"
        ));
        until("the delay applies", || grace_cap(self) == Some(cap));
    }

    /// Waits until the operator has seen every change to pools and grants so far.
    pub fn catch_up(&self) {
        let name = format!("marker-{}", Timestamp::now().as_nanosecond());
        for marker in [
            grant(&name, &["absent"], &["kube-public"]),
            pool("default", &name),
        ] {
            self.create(&marker);
            self.wait(at(&marker), "has a status", |stored| {
                stored["status"].is_object()
            });
            self.delete(at(&marker));
        }
    }

    /// Restarts a component with one more flag.
    pub fn restart_with(&self, component: Component, flag: &str) {
        self.spoil();
        self.sandbox.add_flag(component, flag.to_owned());
        self.stop(component);
        self.resume(component);
    }

    /// Waits until an owner runs, and prints how long it waited. The bound leaves a busy machine some slack.
    #[track_caller]
    pub fn served(&self, owner: &Value, grace: i64) -> Value {
        let owner = self.running(owner);
        let created: Timestamp = text(&owner["metadata"]["creationTimestamp"])
            .parse()
            .unwrap();
        let waited = bound_at(&owner).duration_since(created).as_secs();
        println!(
            "{}: bound after {waited} s, with {grace} s of grace",
            thread::current().name().unwrap()
        );
        assert!(waited <= 15 + grace + 10, "it waited {waited} s");
        owner
    }

    /// Keeps a cluster that emptying would not restore from being used again.
    pub fn spoil(&self) {
        self.spoilt.set(true);
    }

    #[track_caller]
    pub fn refusal(&self, object: &Value) -> String {
        self.dry_run(object).expect_err("it should be refused")
    }

    /// Waits for a pod's notice, and returns its deadline.
    #[track_caller]
    pub fn deadline(&self, pod: &Value, reason: &str) -> Timestamp {
        let has_notice = |stored: &Value| {
            condition(stored, NOTICE).is_some_and(|condition| condition["reason"] == reason)
        };
        let pod = self.wait(at(pod), &format!("has notice for {reason}"), has_notice);
        evict_at(&pod)
    }

    /// The same, once an Event has confirmed it. Until then, a slow write can still move it.
    #[track_caller]
    pub fn firm_deadline(&self, pod: &Value, reason: &str) -> Timestamp {
        until_some("an Event has the deadline", || {
            let deadline = self.deadline(pod, reason);
            let events = self.events(pod, "EvictionNotice").concat();
            events.contains(&deadline.to_string()).then_some(deadline)
        })
    }

    /// The history of an object's namespace from its creation on. What came before is an earlier
    /// test's, which the operator may save even after the lab has been emptied.
    pub fn departures_since(&self, object: &Value) -> Vec<Value> {
        let report = self.get(DEPARTURE_REPORTS.at(at(object).namespace, "condo"));
        let created = text(&object["metadata"]["creationTimestamp"]);
        let all = items(&report["spec"]["departures"]).iter();
        all.filter(|entry| text(&entry["time"]) >= created)
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn assert_undisturbed(&self, pod: &Value) {
        let now = self.get(at(pod));
        assert_eq!(
            now["metadata"]["uid"],
            pod["metadata"]["uid"],
            "{} has gone",
            at(pod)
        );
        assert!(
            now["metadata"]["deletionTimestamp"].is_null() && condition(&now, NOTICE).is_none(),
            "{now:#}"
        );
    }
}

fn grace_cap(cluster: &Cluster) -> Option<u64> {
    cluster
        .dry_run(&pod("guest", "probe").spot().grace(99_999))
        .ok()?["spec"]["terminationGracePeriodSeconds"]
        .as_u64()
}

/// Never early. Punctuality to the second is the benchmark's to measure: here the bound only has
/// to tell a kept deadline from a restarted timer, on a busy machine.
#[track_caller]
pub fn assert_on_time(departure: &Departure, deadline: Timestamp) {
    let late = departure.seen.duration_since(deadline).as_secs_f64();
    assert!(
        (0.0..5.0).contains(&late),
        "it left {late} s after its deadline"
    );
}

pub fn evict_at(pod: &Value) -> Timestamp {
    text(&pod["metadata"]["annotations"][EVICT_AT])
        .parse()
        .unwrap()
}

pub fn bound_at(pod: &Value) -> Timestamp {
    text(&condition(pod, "PodScheduled").unwrap()["lastTransitionTime"])
        .parse()
        .unwrap()
}

pub fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

impl Deref for Lab {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster.as_ref().unwrap()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let cluster = self.cluster.take().unwrap();
        if thread::panicking() {
            let log = cluster.operator_log();
            let lines: Vec<_> = log.lines().collect();
            println!(
                "The operator's log ends:\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        } else if !self.spoilt.get() {
            for name in NAMESPACES.iter().filter(|_| self.labelled.get()) {
                let labels = json!([{"op": "replace", "path": "/metadata/labels", "value": {}}]);
                block_on(cluster.client().edit(at(&namespace(name)), labels)).unwrap();
            }
            empty(&cluster, self.values_changed.get());
            IDLE.lock().push(cluster);
        }
    }
}

fn empty(cluster: &Cluster, values_changed: bool) {
    if cluster.sandbox.process_id(Component::Operator).is_none() {
        cluster.resume(Component::Operator);
    }
    if values_changed {
        let defaults = [
            "admission.mode=Enforce",
            "earnedSpot.enabled=false",
            "maxGracePeriodSeconds=120",
            "ownerClasses.enabled=false",
            "queue.enabled=false",
            "releaseDelaySeconds=0",
            "spotPriority=-100",
            "usage.intervalSeconds=300",
            "viewer.enabled=false",
        ];
        block_on(cluster.sandbox.set_values(&defaults.map(str::to_owned))).unwrap();
    }
    let kinds = "CronJob Job Deployment StatefulSet DaemonSet ReplicaSet ReplicationController PodDisruptionBudget LimitRange ResourceQuota \
                 Pod PersistentVolumeClaim PersistentVolume DedicatedNodePool NodeGrant Node PriorityClass Event";
    let has_devices = block_on(cluster.client().text("/apis/resource.k8s.io/v1")).is_ok();
    let device_kinds = if has_devices {
        "ResourceClaim ResourceClaimTemplate ResourceSlice DeviceClass"
    } else {
        ""
    };
    for kind in kinds
        .split_whitespace()
        .chain(device_kinds.split_whitespace())
        .map(resource)
    {
        until(&format!("no {} are left", kind.plural), || {
            let mut left = cluster.list(kind.all());
            left.retain(|stored| {
                let is_lasting = text(&stored["metadata"]["name"]).starts_with("system-")
                    || stored["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "condo";
                stored["metadata"]["namespace"] != "condo-system" && !is_lasting
            });
            for stored in &left {
                cluster.delete(kind.at(
                    text(&stored["metadata"]["namespace"]),
                    text(&stored["metadata"]["name"]),
                ));
            }
            left.is_empty() || kind.plural == "events"
        });
    }
    until("the operator has seen it all", || {
        !cluster.metrics().contains("pool=\"")
            && cluster.get(PRIORITY_CLASSES.named("spot-low-priority"))["value"] == -100
            && cluster.get(PRIORITY_CLASSES.named("condo-owner")).is_null()
            && grace_cap(cluster) == Some(120)
            && cluster
                .dry_run(&pod("guest", "probe").spot())
                .is_ok_and(|pod| !is_queued(&pod))
    });
}

//! What the queue adds to a Job's start, beside the same Jobs in an exempt namespace.

use std::{collections::HashMap, sync::Arc, time::Instant};

use futures::StreamExt;
use kube_condo::{
    cluster::resource::{NODES, PODS},
    sandbox::{IGNORE_SIGTERM, text},
};
use kube_runtime::watcher::Event;
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const EXEMPT: &str = "openshift-jobs";
const SINGLES: usize = 60;
const BURST: usize = 300;
const BURSTS: usize = 3;
const HANDOVERS: usize = 40;
const RETURNS: usize = 4;
const GRACE: u32 = 2;

/// When the pod of each `app` was first seen to have a node.
#[derive(Default)]
struct Bindings {
    times: Mutex<HashMap<String, Instant>>,
    changed: Condvar,
}

impl Bindings {
    fn watch(cluster: &Cluster) -> Arc<Self> {
        let (bindings, mut events) = (
            Arc::<Self>::default(),
            cluster
                .client()
                .watch(PODS.all().filtered("spec.nodeName!=")),
        );
        let shared = bindings.clone();
        RUNTIME.spawn(async move {
            while let Some(event) = events.next().await {
                if let Some(Event::Apply(raw) | Event::InitApply(raw)) = event {
                    let pod: Value = serde_json::from_str(raw.json()).unwrap();
                    let app = text(&pod["metadata"]["labels"]["app"]).to_owned();
                    shared.times.lock().entry(app).or_insert_with(Instant::now);
                    shared.changed.notify_all();
                }
            }
        });
        bindings
    }

    fn of(&self, app: &str) -> Instant {
        let mut times = self.times.lock();
        let waited = self.changed.wait_while_for(
            &mut times,
            |times| !times.contains_key(app),
            std::time::Duration::from_mins(2),
        );
        assert!(!waited.timed_out(), "{app} gets no node");
        times[app]
    }
}

/// The seconds from the first Job's creation until the last has its node. The Jobs are then deleted.
fn start_jobs(cluster: &Cluster, bindings: &Bindings, namespace: &str, names: &[String]) -> f64 {
    let jobs: Vec<_> = names
        .iter()
        .map(|name| pod(namespace, name).gpus(1).into_workload("Job"))
        .collect();
    let (user, began) = (
        &cluster.client_as("researcher", &["system:masters"]),
        Instant::now(),
    );
    in_parallel(
        &jobs,
        |job| async move { drop(post(user, job).await.unwrap()) },
    );
    let took = names.iter().map(|name| bindings.of(name)).max().unwrap() - began;
    for job in &jobs {
        cluster.delete(at(job));
    }
    until("the pods have gone", || {
        cluster.list(PODS.within(namespace)).is_empty()
    });
    took.as_secs_f64()
}

pub fn run() {
    let cluster = &Cluster::start("bench-queue", true);
    block_on(cluster.sandbox.set_values(&[
        "queue.enabled=true".to_owned(),
        "ownerClasses.enabled=true".to_owned(),
    ]))
    .unwrap();
    create_all(cluster, ["lab", EXEMPT].map(namespace));
    let [own, shared] = ["own", "shared"].map(|side| {
        (0..40)
            .map(|index| format!("{side}-{index}"))
            .collect::<Vec<_>>()
    });
    for name in own.iter().chain(&shared) {
        cluster.join(&gpu_node(name, 8));
    }
    cluster.create(&grant("lab", &[], &["lab"]).spec(json!({"nodeNames": own})));
    let pool = cluster.ready(at(&cluster.create(&pool("lab", "gpus"))));
    cluster.wait_owner_classes(at(&pool));
    assert!(is_queued(&cluster.dry_run(&pod("lab", "probe")).unwrap()));
    let bindings = &Bindings::watch(cluster);

    for (jobs, repeats, target) in [(1, SINGLES, 2.0), (BURST, BURSTS, 1.6)] {
        let mut times = [Vec::new(), Vec::new()];
        for repeat in 0..repeats {
            for side in [repeat % 2, 1 - repeat % 2] {
                let names: Vec<_> = (0..jobs)
                    .map(|index| format!("j{jobs}-{repeat}-{side}-{index}"))
                    .collect();
                times[side].push(start_jobs(cluster, bindings, [EXEMPT, "lab"][side], &names));
            }
        }
        let [plain, queued] = times.map(|times| median(&times));
        report(
            &format!("from creation to the last binding, {jobs} exempt Jobs"),
            plain * 1000.0,
            "ms",
        );
        at_most("  through the queue, to that", queued / plain, "x", target);
    }

    let on_one_node = |index: usize| {
        pod("lab", &format!("h{index}"))
            .label("app", &format!("h{index}"))
            .gpus(8)
            .on("own-0")
    };
    let (mut running, mut times) = (cluster.launch(&on_one_node(0)), Vec::new());
    for index in 1..=HANDOVERS {
        let (next, began) = (cluster.create(&on_one_node(index)), Instant::now());
        cluster.finish(&running);
        times.push((bindings.of(at(&next).name) - began).as_secs_f64());
        running = cluster.running(&next);
    }
    at_most(
        "from an owner's end to the next one's binding, in the median",
        median(&times),
        "s",
        0.3,
    );
    cluster.finish(&running);
    take_back(cluster, bindings);
}

/// Another lab's Job of 40 `borrow` pods, which ignore SIGTERM, spills onto the node that the owners want.
fn take_back(cluster: &Cluster, bindings: &Bindings) {
    cluster.create(&namespace("other"));
    cluster.create(&grant("other", &["shared-0"], &["other"]));
    cluster.ready(at(&cluster.create(&pool("other", "gpus"))));
    for name in ["shared-0", "own-0", "own-1"] {
        cluster.patch(NODES.named(name), json!({}).label("contested", "yes"));
    }
    let slow = pod("other", "sweep")
        .gpus(1)
        .label("kubecondo.io/affinity", "borrow")
        .grace(GRACE)
        .annotate(IGNORE_SIGTERM, "true");
    let slow = slow.spec(json!({"nodeSelector": {"contested": "yes"}}));
    cluster.create(
        &slow
            .into_workload("Job")
            .spec(json!({"parallelism": 40, "completions": 40, "completionMode": "Indexed", "backoffLimitPerIndex": 0})),
    );
    let wait = |index: usize| {
        until("the Job has every GPU", || {
            cluster
                .list(PODS.within("other").filtered("status.phase=Running"))
                .len()
                == 24
        });
        let (name, began) = (format!("back-{index}"), Instant::now());
        let owner = cluster.create(
            &pod("lab", &name)
                .label("app", &name)
                .gpus(8)
                .on(&format!("own-{}", index % 2)),
        );
        let waited = (bindings.of(&name) - began).as_secs_f64();
        cluster.finish(&cluster.running(&owner));
        waited
    };
    let waits: Vec<_> = (0..RETURNS).map(wait).collect();
    at_most(
        "an owner's longest wait for guests with 2 s of grace",
        percentile(&waits, 100),
        "s",
        f64::from(GRACE + 3),
    );
}

//! Reviews and the Lease while 10,000 pods of an Indexed Job with anti-affinity wait for a full pool.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube_condo::{
    cluster::resource::{LEASES, POOLS},
    sandbox::text,
};
use serde_json::json;

use crate::{
    measure::*,
    support::{cluster::*, direct, objects::*},
};

const PODS: usize = 10_000;
const NODES: usize = 10;
const SPELL: Duration = Duration::from_secs(2);

/// A pool that its owners have filled.
fn site(name: &str) -> Cluster {
    let cluster = Cluster::start(name, true);
    let nodes: Vec<_> = (0..NODES).map(|index| format!("n{index}")).collect();
    create_all(&cluster, ["lab", "guest"].map(namespace));
    for name in &nodes {
        cluster.join(&node(name));
    }
    cluster.create(&grant("lab", &[], &["lab"]).spec(json!({"nodeNames": nodes})));
    cluster.ready(at(&cluster.create(&pool("lab", "gpus"))));
    for name in &nodes {
        cluster.launch(&pod("lab", name).cpu("3500m").on(name));
    }
    cluster
}

/// Does `work` while `beside` is called again and again on another thread.
fn alongside<T>(mut beside: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let other = scope.spawn(|| {
            let began = Instant::now();
            while !is_done.load(Ordering::Relaxed) && began.elapsed() < Duration::from_mins(20) {
                beside();
            }
        });
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        other.join().unwrap();
        result
    })
}

/// The seconds of each review of a spot pod, while small pods come and go on the pool, so that
/// one round of planning follows another.
fn reviews(cluster: &Cluster) -> Vec<f64> {
    let (agent, url) = (
        direct::agent(cluster),
        format!("{}/pod-asks", cluster.sandbox.webhook_url()),
    );
    let review = direct::review(&typical_pod("guest", "p").spot()).to_string();
    let ask = || {
        let answer = agent
            .post(&url)
            .send(&review)
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap();
        assert!(answer.contains("JSONPatch"), "{answer}");
    };
    let churn = || {
        let small = cluster.create(&pod("guest", "small").spot().cpu("1m").node_name("n0"));
        cluster.delete(at(&small));
        thread::sleep(Duration::from_millis(100));
    };
    ask();
    alongside(churn, || {
        let (began, mut times) = (Instant::now(), Vec::new());
        while began.elapsed() < SPELL {
            times.push(timed(ask));
            thread::sleep(Duration::from_millis(2));
        }
        times
    })
}

pub fn run() {
    let (quiet, flooded) = (site("bench-quiet"), site("bench-flood"));
    quieten(&quiet);
    let mut renewals: Vec<Timestamp> = Vec::new();
    let follow_lease = || {
        let lease = flooded.get(LEASES.at("condo-system", "condo"));
        renewals.push(text(&lease["spec"]["renewTime"]).parse().unwrap());
        thread::sleep(Duration::from_millis(500));
    };
    let rounds = || sample(&flooded.metrics(), "condo_reconciles_total", &["rooms"]).unwrap();
    let (mut times, mut rounds_meanwhile) = ([Vec::new(), Vec::new()], 0.0);
    alongside(follow_lease, || {
        let began = Instant::now();
        flooded.create(&indexed_job_apart("lab", PODS, 50));
        let attempts = || {
            flooded
                .list(kube_condo::cluster::resource::PODS.within("lab"))
                .iter()
                .filter(|pod| is(pod, "PodScheduled", "False"))
                .count()
        };
        while flooded.get(POOLS.at("lab", "gpus"))["status"]["waiting"]["count"] != PODS
            || attempts() < PODS
        {
            assert!(
                began.elapsed() < Duration::from_mins(15),
                "the pods do not all wait"
            );
            thread::sleep(Duration::from_secs(5));
        }
        // The scheduler would try every waiting pod again after each delete, on the same two cores.
        quieten(&flooded);
        let before = rounds();
        for _ in 0..15 {
            for (cluster, times) in [&quiet, &flooded].into_iter().zip(&mut times) {
                times.extend(reviews(cluster));
            }
        }
        rounds_meanwhile = rounds() - before;
    });

    at_least(
        "rounds of planning during the reviews",
        rounds_meanwhile,
        "",
        100.0,
    );
    let [calm, busy] = times.map(|times| percentile(&times, 99) * 1000.0);
    report("a review's p99, with a quiet operator", calm, "ms");
    report("  and with 10,000 pods waiting", busy, "ms");
    at_most("  the one to the other", busy / calm, "x", 2.0);
    let gaps = renewals
        .windows(2)
        .map(|pair| pair[1].duration_since(pair[0]).as_secs_f64());
    at_most(
        "the longest time between renewals, which are 2 s apart",
        gaps.fold(0.0, f64::max),
        "s",
        2.5,
    );
    report("peak memory", peak_memory(&flooded), "MiB");
}

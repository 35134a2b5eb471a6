//! What the reports cost with 500 busy pools, and how soon a share gets past a hog.

use std::time::Instant;

use kube_condo::{
    cluster::resource::{PODS, USAGE_REPORTS},
    sandbox::IGNORE_SIGTERM,
};
use serde_json::json;

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const POOLS: usize = 500;
const HOG_PENDING: usize = 1000;
const GRACE: u32 = 2;

pub fn run() {
    hog();
    writes();
}

fn hog() {
    let cluster = &Cluster::start("bench-hog", true);
    let visitors = [
        "visitor-1",
        "visitor-2",
        "visitor-3",
        "visitor-4",
        "visitor-5",
    ];
    create_all(
        cluster,
        visitors
            .iter()
            .chain(&["hog", "lab"])
            .map(|name| namespace(name)),
    );
    cluster.join(&gpu_node("a", 8));
    cluster
        .create(&grant("a", &["a"], &["lab"]).spec(json!({"limits": {"minTolerationSeconds": 0}})));
    cluster.ready(at(&cluster.create(
        &pool("lab", "gpus").spec(json!({"eviction": {"tolerationSeconds": 0}})),
    )));
    block_on(
        cluster
            .sandbox
            .set_values(&["earnedSpot.enabled=true,earnedSpot.minRunSeconds=0".to_owned()]),
    )
    .unwrap();
    let guest = |namespace: &str, name: &str| {
        pod(namespace, name)
            .gpus(1)
            .spot()
            .grace(GRACE)
            .annotate(IGNORE_SIGTERM, "true")
    };
    until("guests are queued", || {
        cluster
            .dry_run(&guest("hog", "p"))
            .is_ok_and(|pod| is_queued(&pod))
    });
    create_all(
        cluster,
        (0..8 + HOG_PENDING).map(|index| guest("hog", &format!("p{index}"))),
    );
    until("the hog has every GPU", || {
        cluster
            .list(PODS.within("hog").filtered("status.phase=Running"))
            .len()
            == 8
    });
    let waits = visitors.map(|namespace| timed(|| drop(cluster.launch(&guest(namespace, "p")))));
    at_most(
        "slowest of 5 guests within their share, behind the hog",
        percentile(&waits, 100),
        "s",
        f64::from(5 + GRACE),
    );
}

/// Every pool is due all the time, which is the most that any setting can ask for.
fn writes() {
    let cluster = &Cluster::start("bench-reports", false);
    quieten(cluster);
    block_on(
        cluster
            .sandbox
            .set_values(&["usage.intervalSeconds=1".to_owned()]),
    )
    .unwrap();
    let labs: Vec<_> = (0..POOLS).map(|index| format!("lab-{index}")).collect();
    create_all(
        cluster,
        labs.iter()
            .flat_map(|lab| [namespace(lab), gpu_node(lab, 8)]),
    );
    create_all(
        cluster,
        labs.iter()
            .flat_map(|lab| [grant(lab, &[lab], &[lab]), pool(lab, "gpus")]),
    );
    create_all(
        cluster,
        labs.iter()
            .map(|lab| pod("default", lab).gpus(1).spot().node_name(lab)),
    );
    let written = || {
        let metrics = cluster.api_metrics();
        let count = |verb| {
            sample(&metrics, "apiserver_request_total", &["reports\"", verb]).unwrap_or_default()
        };
        count("\"POST\"") + count("\"PUT\"") + count("\"DELETE\"")
    };
    let (before, began, mut serial) = (written(), Instant::now(), 0);
    // Meanwhile guests are preempted in one namespace after another.
    while began.elapsed().as_secs() < 60 {
        let lab = &labs[serial % POOLS];
        let victim = cluster.create(
            &pod(lab, &format!("p{serial}"))
                .gpus(1)
                .spot()
                .node_name(&labs[(serial + 1) % POOLS]),
        );
        let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
        cluster.patch(
            at(&victim).subresource("status"),
            json!({"status": {"conditions": [condition]}}),
        );
        cluster.delete(at(&victim));
        serial += 1;
    }
    at_most(
        "writes of all reports",
        (written() - before) / began.elapsed().as_secs_f64(),
        "/s",
        5.0,
    );
    println!(
        "{serial} guests were preempted, and {} pools have a report so far",
        cluster.list(USAGE_REPORTS.all()).len()
    );
}

//! 20,000 pods that wait, on the largest site of `scale`.

use std::{thread, time::Duration};

use kube_condo::cluster::resource::{PODS, QUEUE_REPORTS};
use serde_json::json;

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const WAITING: u32 = 20_000;
const ROUNDS: u32 = 30;

/// Each node has 3 of its 8 GPUs free, and 2 more are lent.
pub fn run(cluster: &Cluster, labs: u32) {
    block_on(
        cluster
            .sandbox
            .set_values(&["queue.enabled=true".to_owned()]),
    )
    .unwrap();
    until("pods are queued", || {
        is_queued(&cluster.dry_run(&pod("lab-0", "probe")).unwrap())
    });
    // Each lab has four people, each with a sweep of ten. The last one's pods are guests.
    let users = ["ada", "bo", "cy", "di"].map(|name| cluster.client_as(name, &["system:masters"]));
    in_parallel(0..WAITING, |index| {
        let (lab, user) = (index % labs, (index / labs % 4) as usize);
        let sweep = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": format!("sweep-{user}"), "uid": format!("{lab}-{user}"), "controller": true}]);
        let pod = pod(&format!("lab-{lab}"), &format!("waiting-{index}"))
            .with(json!({"metadata": {"ownerReferences": sweep}}));
        let (client, pod) = (
            &users[user],
            if user == 3 {
                pod.spot().gpus(4)
            } else {
                pod.gpus(8)
            },
        );
        async move { drop(post(client, &pod).await.unwrap()) }
    });
    let writes = || {
        let metrics = cluster.api_metrics();
        let count = |labels: &[&str]| {
            sample(&metrics, "apiserver_request_total", labels).unwrap_or_default()
        };
        let of_verb = |verb| {
            let verb = format!("verb=\"{verb}\"");
            count(&[&verb])
                - count(&[&verb, "resource=\"leases\""])
                - count(&[&verb, "usagereports"])
        };
        ["PATCH", "POST", "PUT", "DELETE", "APPLY"]
            .map(of_verb)
            .iter()
            .sum::<f64>()
    };
    let writes_in = |seconds| {
        let before = writes();
        thread::sleep(Duration::from_secs(seconds));
        writes() - before
    };
    let settled = timed(|| {
        assert!(
            (0..60).any(|_| writes_in(10) == 0.0),
            "the writes do not end"
        );
    });
    report(
        "with 20,000 pods waiting: until all of that is published",
        settled,
        "s",
    );
    assert_eq!(cluster.list(QUEUE_REPORTS.all()).len(), labs as usize * 2);
    at_most(
        "  writes in 20 s, other than Leases and the ledger",
        writes_in(20),
        "",
        0.0,
    );

    let totals = || {
        let metrics = cluster.metrics();
        ["sum", "count"].map(|part| {
            sample(&metrics, &format!("condo_queue_round_seconds_{part}"), &[]).unwrap()
        })
    };
    let before = totals();
    for index in 0..ROUNDS {
        cluster.delete(PODS.at(&format!("lab-{index}"), &format!("waiting-{index}")));
        thread::sleep(Duration::from_millis(500));
    }
    let after = totals();
    at_most(
        "  a round, in the mean",
        (after[0] - before[0]) / (after[1] - before[1]) * 1000.0,
        "ms",
        100.0,
    );
    for command in ["queue -n lab-1", "queue -A"] {
        let arguments: Vec<_> = ["condo"].into_iter().chain(command.split(' ')).collect();
        let times = [(); 3].map(|()| timed(|| drop(cluster.kubectl(&arguments, "").success())));
        at_most(&format!("  {command}"), percentile(&times, 100), "s", 1.0);
    }
    at_most("  peak memory", peak_memory(cluster), "MiB", 128.0);
}

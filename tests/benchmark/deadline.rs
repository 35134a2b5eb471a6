//! 500 pods with one deadline, and a change of leader.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use kube_condo::{
    cluster::resource::{NODES, PODS, POOLS},
    sandbox::{Component, text},
};
use serde_json::json;

use crate::{
    measure::*,
    support::{cluster::*, departures::Departures, objects::*},
};

pub fn run() {
    let cluster = Cluster::start("bench-deadline", true);
    create_all(
        &cluster,
        ["lab-a", "guest"].map(|name| object("v1", "Namespace", "", name)),
    );
    let names: Vec<_> = (0..10).map(|index| format!("n{index}")).collect();
    create_all(&cluster, names.iter().map(|name| node(name)));
    cluster.create(&grant(
        "lab-a",
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        &["lab-a"],
    ));
    let lent =
        cluster.create(&pool("lab-a", "gpus").spec(json!({"eviction": {"tolerationSeconds": 5}})));
    cluster.ready(at(&lent));
    evict_together(&cluster, &names, "with one pool");
    at_most(
        "peak memory with 10 nodes and 500 pods",
        peak_memory(&cluster),
        "MiB",
        30.0,
    );

    // After a deadline, the operator reads every grant and pool again.
    for lab in (1..500).map(|index| format!("lab-{index}")) {
        cluster.create(&object("v1", "Namespace", "", &lab));
        cluster.create(&node(&lab).spec(json!({"unschedulable": true})));
        cluster.create(&grant(&lab, &[&lab], &[&lab]));
        cluster.create(&pool(&lab, "gpus"));
    }
    cluster.edit(at(&lent), json!({"reservations": null}));
    until("all are Ready", || {
        cluster
            .list(POOLS.all())
            .iter()
            .all(|pool| is(pool, "Ready", "True"))
    });
    evict_together(&cluster, &names, "with 500 pools and grants");

    let (_, url, _) = cluster.sandbox.start_rival().unwrap();
    until("the follower is ready", || {
        block_on(kube_condo::sandbox::fetch(url.replace("metrics", "readyz"))).is_ok()
    });
    cluster.stop(Component::Operator);
    let takeover = timed(|| {
        cluster.patch(NODES.named("n0"), json!({"spec": {"taints": null}}));
        cluster.wait(NODES.named("n0"), "is repaired", |node| {
            !taints(node).is_empty()
        });
    });
    at_most(
        "from a kill of the leader to the other replica's first write",
        takeover,
        "s",
        20.0,
    );
}

fn evict_together(cluster: &Cluster, names: &[String], setting: &str) {
    create_all(
        cluster,
        (0..500).map(|index| {
            typical_pod("guest", &format!("p{index}"))
                .spot()
                .node_name(&names[index % 10])
        }),
    );
    until("all run", || {
        cluster
            .list(PODS.all().filtered("status.phase=Pending"))
            .is_empty()
    });

    // A reservation gives every guest the same deadline: its start, less their 30 s of grace.
    let deadline = Timestamp::from_second(Timestamp::now().as_second() + 20).unwrap();
    let start = deadline + SignedDuration::from_secs(30);
    let departures = Departures::watch(cluster);
    let reservation =
        json!({"name": "r", "start": start, "end": start + SignedDuration::from_hours(1)});
    cluster.edit(
        POOLS.at("lab-a", "gpus"),
        json!({"reservations": [reservation]}),
    );
    until("all have left", || departures.by_uid.lock().len() == 500);
    let departures = departures.by_uid.lock().clone();
    let told: HashSet<_> = departures
        .values()
        .map(|departure| text(&departure.pod["metadata"]["annotations"]["kubecondo.io/evict-at"]))
        .collect();
    assert_eq!(told, [&*deadline.to_string()].into());
    let late: Vec<_> = departures
        .values()
        .map(|departure| departure.seen.duration_since(deadline).as_secs_f64())
        .collect();
    at_least(
        &format!("500 pods, one deadline, {setting}: the first delete after"),
        late.iter().copied().fold(f64::MAX, f64::min),
        "s",
        0.0,
    );
    at_most("  and the last after", percentile(&late, 100), "s", 5.0);
    until("all have gone", || {
        cluster.list(PODS.within("guest")).is_empty()
    });
}

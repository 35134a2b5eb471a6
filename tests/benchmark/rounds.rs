//! What one round of planning costs as the waiting pods and the nodes grow. It needs no cluster.

use jiff::{SignedDuration, Timestamp};
use kube_condo::{
    index::Kind,
    model::Holder,
    policy::{RoomMemory, World, plan_rooms},
};
use serde_json::{Value, json};

use crate::{measure::*, support::objects::*};

const GUESTS_PER_NODE: usize = 4;

/// One pool whose nodes are full of guests, and an Indexed Job that waits for it.
fn world(nodes: usize, waiting: usize, now: Timestamp) -> World {
    let (mut world, mut serial) = (World::default(), 0);
    let earlier = now - SignedDuration::from_mins(1);
    let mut put = |object: Value| {
        serial += 1;
        let object = object
            .with(json!({"metadata": {"uid": serial.to_string(), "creationTimestamp": earlier}}));
        let kind = Kind::named(object["kind"].as_str().unwrap()).unwrap();
        world.apply(kind.decode(&object.to_string()).unwrap(), now);
    };
    put(priority_class("spot-low-priority", -100));
    put(grant("lab", &[], &["lab"])
        .spec(json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"site": "lent"}}})));
    put(pool("lab", "gpus"));
    for index in 0..nodes {
        let name = format!("node-{index}");
        put(node(&name)
            .label("site", "lent")
            .with(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})));
        for slot in 0..GUESTS_PER_NODE {
            put(pod("guest", &format!("g-{index}-{slot}"))
                .spot_class()
                .cpu("1")
                .node_name(&name));
        }
    }
    let job = indexed_job_apart("lab", waiting, 50);
    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": earlier});
    for index in 0..waiting {
        let pod = indexed_pod(&job, index).tolerating(equal(CLOSED_TAINT, "lab.gpus"));
        put(pod.with(json!({"status": {"conditions": [refused]}})));
    }
    world
}

pub fn run() {
    let (now, holder) = (Timestamp::now(), Holder::from("lab.gpus".to_owned()));
    let sizes = [(500, 1000), (500, 10_000), (5000, 10_000)];
    let worlds = sizes.map(|(nodes, waiting)| world(nodes, waiting, now));
    let mut times = sizes.map(|_| Vec::new());
    for _ in 0..25 {
        for ((world, times), (nodes, _)) in worlds.iter().zip(&mut times).zip(sizes) {
            times.push(timed(|| {
                let plan = plan_rooms(&world.clone(), &holder, &RoomMemory::default(), now);
                assert_eq!(plan.news.len(), nodes, "each node gets a room");
            }));
        }
    }
    let times = times.map(|times| median(&times) * 1000.0);
    for ((nodes, waiting), time) in sizes.into_iter().zip(times) {
        report(
            &format!("a round for {nodes} nodes and {waiting} waiting pods"),
            time,
            "ms",
        );
    }
    at_most("ten times the waiting pods", times[1] / times[0], "x", 12.0);
    at_most("ten times the nodes", times[2] / times[1], "x", 12.0);
}

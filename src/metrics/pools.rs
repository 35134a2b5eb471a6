//! Gauges that are computed for each scrape, so that nothing that is gone leaves a series behind.

use std::collections::BTreeSet;

use jiff::Timestamp;
use prometheus::{core::Collector, proto::MetricFamily};

use super::{NO_LABELS, catalog};
use crate::{
    api::DedicatedNodePoolStatus,
    model::{Holder, Key, Node, Resources},
    policy::{World, is_overdue, spot_class_problem, status},
};

/// A kubelet can invent resource names, and each would be a label value.
const MAX_RESOURCES: usize = 32;

/// Every pool, with or without nodes, and `unclaimed` if it has any.
pub fn holders(world: &World) -> BTreeSet<Holder> {
    let pools = world.rules.pools().map(|pool| pool.holder());
    pools.chain(world.holders().cloned()).collect()
}

pub fn allocatable(world: &World, holder: &Holder) -> Vec<(String, f64)> {
    let mut sum = Resources::default();
    for node in world.held_by(holder) {
        sum.add(&node.allocatable);
    }
    let mut amounts: Vec<_> = sum
        .iter()
        .map(|(name, amount)| (name.to_owned(), amount.as_f64()))
        .collect();
    amounts.sort_by_key(|(name, _)| name.contains('/'));
    amounts.truncate(MAX_RESOURCES);
    amounts
}

fn state(node: &Node) -> &'static str {
    match (node.ready, node.cordoned) {
        (false, _) => "not_ready",
        (true, true) => "cordoned",
        (true, false) => "ready",
    }
}

pub fn collect(world: &World, now: Timestamp) -> Vec<MetricFamily> {
    use catalog::{
        ALLOCATABLE, BLOCKED, NODES, OVERDUE, READY, SPOT_CLASS_VALID, SPOT_OPEN, UNDER_NOTICE,
    };
    let gauges = [
        NODES,
        ALLOCATABLE,
        READY,
        SPOT_OPEN,
        UNDER_NOTICE,
        OVERDUE,
        BLOCKED,
        SPOT_CLASS_VALID,
    ]
    .map(catalog::Metric::gauge);
    let [
        nodes,
        room,
        ready,
        open,
        noticed,
        overdue,
        blocked,
        class_valid,
    ] = &gauges;
    class_valid
        .with_label_values(NO_LABELS)
        .set(spot_class_problem(&world.rules).is_none().into());
    for holder in holders(world) {
        let id = holder.as_str();
        for state in ["ready", "not_ready", "cordoned"] {
            nodes.with_label_values(&[id, state]);
        }
        for (resource, amount) in allocatable(world, &holder) {
            room.with_label_values(&[id, &resource]).set(amount);
        }
        let pool = world.rules.pool(id);
        let is_closed = pool.is_some_and(|pool| status::closure_of(world, pool, now).is_closed());
        open.with_label_values(&[id]).set((!is_closed).into());
        if let Some(submission) =
            pool.and_then(|pool| world.submissions.get(&Key::Pool(pool.id.clone())))
        {
            let reported: DedicatedNodePoolStatus =
                serde_json::from_str(&submission.status).unwrap_or_default();
            ready
                .with_label_values(&[id])
                .set(status::is_true(&reported.conditions, "Ready").into());
        }
        let [noticed, overdue, blocked] =
            [noticed, overdue, blocked].map(|gauge| gauge.with_label_values(&[id]));
        for node in world.held_by(&holder) {
            nodes.with_label_values(&[id, state(node)]).inc();
            let Some(tenure) = world.tenure(&node.name, now) else {
                continue;
            };
            blocked.add((!status::blockers(world, &tenure).is_empty()).into());
            for pod in world
                .pods
                .on(&node.name)
                .filter(|pod| pod.notice.is_some() && pod.termination.is_none())
            {
                noticed.inc();
                overdue.add(is_overdue(&tenure, pod).into());
            }
        }
    }
    gauges.iter().flat_map(Collector::collect).collect()
}

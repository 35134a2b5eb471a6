//! Gauges that are computed for each scrape, so that nothing that is gone leaves a series behind.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{catalog, family::Family};
use crate::{
    api::DedicatedNodePoolStatus,
    model::{Holder, Key, Node},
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
    let mut amounts: Vec<_> = world
        .allocatable(holder)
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

pub fn collect(world: &World, now: Timestamp) -> [Family; 8] {
    use catalog::{
        ALLOCATABLE, BLOCKED, NODES, OVERDUE, READY, SPOT_CLASS_VALID, SPOT_OPEN, UNDER_NOTICE,
    };
    let mut families = [
        NODES,
        ALLOCATABLE,
        READY,
        SPOT_OPEN,
        UNDER_NOTICE,
        OVERDUE,
        BLOCKED,
        SPOT_CLASS_VALID,
    ]
    .map(Family::new);
    let [
        nodes,
        room,
        ready,
        open,
        noticed,
        overdue,
        blocked,
        class_valid,
    ] = &mut families;
    class_valid.add(&[], spot_class_problem(&world.rules).is_none());
    for holder in holders(world) {
        let id = holder.as_str();
        for wanted in ["ready", "not_ready", "cordoned"] {
            nodes.add(
                &[id, wanted],
                count(world.held_by(&holder).filter(|node| state(node) == wanted)),
            );
        }
        for (resource, amount) in allocatable(world, &holder) {
            room.add(&[id, &resource], amount);
        }
        let pool = world.rules.pool(id);
        open.add(
            &[id],
            !pool.is_some_and(|pool| status::closure_of(world, pool, now).is_closed()),
        );
        if let Some(submission) =
            pool.and_then(|pool| world.submissions.get(&Key::Pool(pool.id.clone())))
        {
            let reported: DedicatedNodePoolStatus = submission.read_status();
            ready.add(&[id], status::is_true(&reported.conditions, "Ready"));
        }
        let tenures: Vec<_> = world
            .held_by(&holder)
            .filter_map(|node| world.tenure(&node.name, now))
            .collect();
        blocked.add(
            &[id],
            count(
                tenures
                    .iter()
                    .filter(|tenure| !status::blockers(world, tenure).is_empty()),
            ),
        );
        let pods = tenures.iter().flat_map(|tenure| {
            world
                .pods
                .on(&tenure.node.name)
                .map(move |pod| (tenure, pod))
        });
        let leaving: Vec<_> = pods
            .filter(|(_, pod)| pod.notice.is_some() && pod.termination.is_none())
            .collect();
        noticed.add(&[id], count(leaving.iter()));
        overdue.add(
            &[id],
            count(
                leaving
                    .iter()
                    .filter(|(tenure, pod)| is_overdue(tenure, pod)),
            ),
        );
    }
    families
}

fn count(items: impl Iterator) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}

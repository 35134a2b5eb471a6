//! Gauges that are computed for each scrape, so that nothing that is gone leaves a series behind.

use jiff::Timestamp;

use super::{catalog, count, exposition::Exposition};
use crate::{
    model::{Holder, NodeState, Quantity, Room, RuleKey},
    policy::{Class, ManagedNode, World, is_overdue, spot_class_problem},
    publish::status,
};

/// A kubelet can invent resource names, and each would be another series.
pub const MAX_RESOURCES: usize = 32;
const STATES: [(NodeState, &str); 3] = [
    (NodeState::Ready, "ready"),
    (NodeState::Offline, "not_ready"),
    (NodeState::Cordoned, "cordoned"),
];

pub fn collect(out: &mut Exposition, world: &World, now: Timestamp) {
    let is_class_valid = spot_class_problem(&world.rules).is_none();
    out.add(catalog::SPOT_CLASS_VALID, &[], is_class_valid);
    for grant in world.rules.grants() {
        let nodes = world.unconfirmed_nodes(&grant.name, now);
        out.add(catalog::UNCONFIRMED, &[&grant.name], count(0..nodes));
    }
    for holder in world.holders() {
        let id = holder.as_str();
        for (state, label) in STATES {
            let nodes = world.held_by(&holder).filter(|node| node.state() == state);
            out.add(catalog::NODES, &[id, label], count(nodes));
        }
        for (resource, amount) in metered_resources(world, &holder) {
            out.add(catalog::ALLOCATABLE, &[id, &resource], amount.as_f64());
        }
        let failed = world.held_by(&holder).flat_map(|node| node.failed_gpus());
        out.add(
            catalog::FAILED_GPUS,
            &[id],
            Quantity::whole(failed.map(|odd| odd.failed).fold(0, usize::saturating_add)).as_f64(),
        );
        let pool = world.rules.pool(id);
        let is_closed = pool.is_some_and(|pool| world.spot_availability(pool, now).is_closed());
        out.add(catalog::SPOT_OPEN, &[id], !is_closed);
        let key = pool.map(|pool| RuleKey::Pool(pool.id.clone()));
        if let Some(reported) = key.and_then(|key| Some(world.rule_metas.get(&key)?.pool_status()))
        {
            let is_ready = status::is_true(&reported.conditions, "Ready");
            out.add(catalog::READY, &[id], is_ready);
            let waiting = reported.waiting.map_or(0, |waiting| waiting.count);
            out.add(catalog::WAITING_OWNERS, &[id], count(0..waiting));
        }

        let nodes = world.managed_by(&holder, now);
        let blocked = (nodes.iter()).filter(|managed| !status::blockers(world, managed).is_empty());
        out.add(catalog::BLOCKED, &[id], count(blocked));
        let leaving: Vec<_> = (world.residents(&nodes))
            .filter(|(_, pod)| pod.notice.is_some() || pod.termination.is_some())
            .collect();
        let noticed = leaving.iter().filter(|(_, pod)| pod.termination.is_none());
        out.add(catalog::UNDER_NOTICE, &[id], count(noticed));
        let overdue = leaving.iter().filter(|(node, pod)| is_overdue(node, pod));
        out.add(catalog::OVERDUE, &[id], count(overdue));
        let waits = nodes.iter().map(|node| wait_behind_guests(world, node));
        out.add(catalog::BEHIND_GUESTS, &[id], waits.fold(0.0, f64::max));
    }
}

/// What a holder's nodes have. Kubernetes' own resources come first.
pub fn metered_resources(world: &World, holder: &Holder) -> Vec<(String, Quantity)> {
    let mut amounts: Vec<_> = (world.allocatable(holder).iter())
        .map(|(name, amount)| (name.to_owned(), amount))
        .collect();
    amounts.sort_by_key(|(name, _)| name.contains(['/', '.']));
    amounts.truncate(MAX_RESOURCES);
    amounts
}

fn wait_behind_guests(world: &World, managed: &ManagedNode<'_>) -> f64 {
    let has_guests = |room: &&Room| {
        world.pods.on(&managed.node.name).any(|pod| {
            (room.in_vain || room.leaving.contains(&pod.uid))
                && managed.class_of(pod) == Class::Spot
        })
    };
    let rooms = managed.rooms.iter().filter(has_guests);
    let waits = rooms.map(|room| managed.now.duration_since(room.since).as_secs_f64());
    waits.fold(0.0, f64::max)
}

//! Gauges that are computed for each scrape, so that nothing that is gone leaves a series behind.

use jiff::Timestamp;

use super::{catalog, family::Family};
use crate::{
    api::DedicatedNodePoolStatus,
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

pub fn collect(world: &World, now: Timestamp) -> [Family; 10] {
    use catalog::{
        ALLOCATABLE, BEHIND_GUESTS, BLOCKED, NODES, OVERDUE, READY, SPOT_CLASS_VALID, SPOT_OPEN,
        UNDER_NOTICE, WAITING_OWNERS,
    };
    let mut families = [
        NODES,
        ALLOCATABLE,
        READY,
        SPOT_OPEN,
        UNDER_NOTICE,
        OVERDUE,
        BLOCKED,
        BEHIND_GUESTS,
        SPOT_CLASS_VALID,
        WAITING_OWNERS,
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
        behind_guests,
        class_valid,
        waiting,
    ] = &mut families;
    class_valid.add(&[], spot_class_problem(&world.rules).is_none());
    for holder in world.holders() {
        let id = holder.as_str();
        for (state, label) in STATES {
            nodes.add(
                &[id, label],
                count(world.held_by(&holder).filter(|node| node.state() == state)),
            );
        }
        for (resource, amount) in metered_resources(world, &holder) {
            room.add(&[id, &resource], amount.as_f64());
        }
        let pool = world.rules.pool(id);
        open.add(
            &[id],
            !pool.is_some_and(|pool| world.spot_availability(pool, now).is_closed()),
        );
        if let Some(meta) =
            pool.and_then(|pool| world.rule_metas.get(&RuleKey::Pool(pool.id.clone())))
        {
            let reported: DedicatedNodePoolStatus = meta.read_status();
            ready.add(&[id], status::is_true(&reported.conditions, "Ready"));
            waiting.add(
                &[id],
                count(0..reported.waiting.map_or(0, |waiting| waiting.count)),
            );
        }
        let managed_nodes = world.managed_by(&holder, now);
        blocked.add(
            &[id],
            count(
                managed_nodes
                    .iter()
                    .filter(|managed| !status::blockers(world, managed).is_empty()),
            ),
        );
        let pods = managed_nodes.iter().flat_map(|managed| {
            world
                .pods
                .on(&managed.node.name)
                .map(move |pod| (managed, pod))
        });
        let leaving: Vec<_> = pods
            .filter(|(_, pod)| pod.notice.is_some() || pod.termination.is_some())
            .collect();
        noticed.add(
            &[id],
            count(leaving.iter().filter(|(_, pod)| pod.termination.is_none())),
        );
        overdue.add(
            &[id],
            count(
                leaving
                    .iter()
                    .filter(|(managed, pod)| is_overdue(managed, pod)),
            ),
        );
        let waits = managed_nodes
            .iter()
            .map(|managed| wait_behind_guests(world, managed));
        behind_guests.add(&[id], waits.fold(0.0, f64::max));
    }
    families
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
    let waits = managed
        .rooms
        .iter()
        .filter(has_guests)
        .map(|room| managed.now.duration_since(room.since).as_secs_f64());
    waits.fold(0.0, f64::max)
}

pub fn unconfirmed(world: &World, now: Timestamp) -> Family {
    let mut family = Family::new(catalog::UNCONFIRMED);
    for grant in world.rules.grants() {
        family.add(
            &[&grant.name],
            count(0..world.unconfirmed_nodes(&grant.name, now)),
        );
    }
    family
}

fn count(items: impl Iterator) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}

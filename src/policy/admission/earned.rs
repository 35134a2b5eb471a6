//! Earned priority: how much of a group's spot pods goes ahead of other guests.

use std::collections::HashSet;

use jiff::Timestamp;

use super::holds::Holds;
use crate::{
    api::Amounts,
    model::{Pod, Quantity, Resources},
    policy::{World, placement::least_needed},
};

/// Sums of fractions are not exact.
const TOLERANCE: f64 = 1e-6;
/// Each admission sums a group's earned pods, and those that request nothing fit in any share.
const MAX_PODS: usize = 2000;

/// For each resource in the base, that amount plus what the group has lent.
pub fn share_of(world: &World, lent: Option<&Amounts>) -> Amounts {
    let share = |(name, base): (&String, &Quantity)| {
        let lent = lent.and_then(|lent| lent.get(name)).copied();
        (name.clone(), base.as_f64() + lent.unwrap_or_default())
    };
    world
        .rules
        .settings
        .earned_spot
        .base
        .iter()
        .map(share)
        .collect()
}

/// What these pods request, with their devices. One that is being deleted has given its part up,
/// so that its successor can have it, unless it takes longer to go than a guest may.
pub fn earned_requests<'a>(
    world: &World,
    pods: impl Iterator<Item = &'a Pod>,
    now: Timestamp,
) -> Resources {
    let cap = world.rules.settings.max_grace();
    let is_leaving = |pod: &Pod| {
        (pod.termination.as_ref()).is_some_and(|end| now.duration_since(end.began) <= cap)
    };
    let (devices, mut sum, mut seen) = (&world.devices, Resources::default(), HashSet::new());
    for pod in pods.filter(|pod| !is_leaving(pod)) {
        sum.add(&least_needed(world, pod));
        sum.increase("pods", Quantity::ONE);
        let claims = (pod.node.iter().flat_map(|node| devices.claims_on(node))).filter(|claim| {
            !claim.serves_request && claim.pods.contains(&pod.uid) && seen.insert(&claim.key)
        });
        for device in claims.flat_map(|claim| &claim.devices) {
            sum.increase(devices.resource_of(&device.class), Quantity::ONE);
        }
    }
    sum
}

/// Whether the group's earned pods would be within its share with this new one.
pub fn is_within_share(world: &World, holds: &Holds, pod: &Pod, now: Timestamp) -> bool {
    let rules = &world.rules;
    let group = rules.group_of(&pod.key.namespace);
    let stored = (rules.namespaces_of(group)).flat_map(|namespace| world.pods.earned_in(namespace));
    let held = (holds.pods(now))
        .filter(|held| held.spec.earned_class && rules.group_of(&held.key.namespace) == group);
    let used = earned_requests(
        world,
        stored.chain(held).map(AsRef::as_ref).chain([pod]),
        now,
    );
    let share = share_of(world, world.earnings.by_group.get(group));
    used.get("pods") <= Quantity::whole(MAX_PODS)
        && (share.iter()).all(|(name, share)| used.get(name).as_f64() <= share + TOLERANCE)
}

//! The logbook's meters as series.

use std::collections::BTreeMap;

use super::{
    catalog::{EVICTIONS, PREEMPTIONS, REQUESTED, RESOURCE_SECONDS},
    family::Family,
    pools::metered_resources,
};
use crate::{
    accounting::{Losses, Reading},
    model::{Holder, Reason},
    policy::World,
};

pub fn collect(world: &World, read: impl Fn(&Holder) -> (Losses, Vec<Reading>)) -> [Family; 4] {
    let mut families = [PREEMPTIONS, EVICTIONS, RESOURCE_SECONDS, REQUESTED].map(Family::new);
    let [preemptions, evictions, resource_seconds, requested] = &mut families;
    for holder in world.holders() {
        let (id, (losses, readings)) = (holder.as_str(), read(&holder));
        let owner = world.rules.pool(id).map_or("", |pool| &pool.namespace);
        preemptions.add(&[id], losses.preemptions);
        for reason in Reason::ALL {
            let count = losses.evictions.get(&reason).copied().unwrap_or_default();
            evictions.add(&[id, &reason.to_string()], count);
        }
        let shown = metered_resources(world, &holder);
        let is_shown = |reading: &&Reading| {
            shown.len() < super::pools::MAX_RESOURCES
                || shown.iter().any(|(name, _)| **name == *reading.resource)
        };
        let mut sums: BTreeMap<_, f64> = BTreeMap::new();
        for reading in readings.iter().filter(is_shown) {
            let (class, resource) = (reading.class.as_str(), &*reading.resource);
            resource_seconds.add(
                &[id, owner, class, &reading.namespace, resource],
                reading.resource_seconds,
            );
            *sums.entry((resource, class)).or_default() += reading.requested;
        }
        for ((resource, class), sum) in sums {
            requested.add(&[id, resource, class], sum);
        }
    }
    families
}

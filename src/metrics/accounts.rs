//! The logbook's meters as series.

use std::collections::BTreeMap;

use super::{
    catalog::{EVICTIONS, PREEMPTIONS, REQUESTED, RESOURCE_SECONDS},
    exposition::Exposition,
    pools::metered_resources,
};
use crate::{
    accounting::{Losses, Reading},
    model::{Holder, Reason},
    policy::World,
};

pub type ReadMeters<'a> = &'a dyn Fn(&Holder) -> (Losses, Vec<Reading>);

pub fn collect(out: &mut Exposition, world: &World, read: ReadMeters<'_>) {
    for holder in world.holders() {
        let (id, (losses, readings)) = (holder.as_str(), read(&holder));
        let owner = world.rules.pool(id).map_or("", |pool| &pool.namespace);
        out.add(PREEMPTIONS, &[id], losses.preemptions);
        for reason in Reason::ALL {
            let count = losses.evictions.get(&reason).copied().unwrap_or_default();
            out.add(EVICTIONS, &[id, &reason.to_string()], count);
        }
        let shown = metered_resources(world, &holder);
        let is_shown = |reading: &&Reading| {
            shown.len() < super::pools::MAX_RESOURCES
                || shown.iter().any(|(name, _)| **name == *reading.resource)
        };
        let mut sums: BTreeMap<_, f64> = BTreeMap::new();
        for reading in readings.iter().filter(is_shown) {
            let (class, resource) = (reading.class.as_str(), &*reading.resource);
            let labels = [id, owner, class, &reading.namespace, resource];
            out.add(RESOURCE_SECONDS, &labels, reading.resource_seconds);
            *sums.entry((resource, class)).or_default() += reading.requested;
        }
        for ((resource, class), sum) in sums {
            out.add(REQUESTED, &[id, resource, class], sum);
        }
    }
}

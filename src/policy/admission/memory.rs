use std::sync::Arc;

use jiff::Timestamp;

use super::{holds::Holds, overflow::Tallies};
use crate::{
    model::{Pod, Pool, Ticket},
    policy::World,
};

/// What one replica keeps from one admission to the next, for one world.
#[derive(Debug, Default)]
pub struct AdmissionMemory {
    pub holds: Holds,
    tallies: Tallies,
}

impl AdmissionMemory {
    /// `pod` is as it would be if it were confined to `pools`.
    pub(super) fn has_room(
        &self,
        world: &World,
        pools: &[&Arc<Pool>],
        pod: &Pod,
        now: Timestamp,
    ) -> bool {
        self.tallies.has_room(world, &self.holds, pools, pod, now)
    }

    /// The pods that were just promised room on these pools, and that the scheduler may not have yet.
    pub(super) fn arriving(
        &self,
        world: &World,
        pools: &[&Arc<Pool>],
        now: Timestamp,
    ) -> Vec<Ticket> {
        let is_near = |pod: &&Arc<Pod>| {
            !pod.spec.spot_class
                && (pools.iter()).any(|pool| world.rules.is_member(pool, &pod.key.namespace))
        };
        (self.holds.arriving(now).filter(is_near))
            .filter_map(|pod| pod.ticket)
            .collect()
    }
}

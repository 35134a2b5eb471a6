//! Whether a new pod would fit on its pools, counting guests and lower tiers as gone, and earlier
//! pending owners as placed.

mod holds;
mod packing;
mod rank;
mod tally;

use std::{cell::RefCell, sync::Arc};

use jiff::Timestamp;

pub use self::holds::Holds;
use self::{rank::Rank, tally::Tally};
use super::World;
use crate::model::{Pod, Pool, Ticket};

/// A tally of a small pool is quickly made again.
const MAX_TALLIES: usize = 16;

/// What one replica keeps from one decision to the next, for one world.
#[derive(Debug, Default)]
pub struct OverflowMemory {
    pub holds: Holds,
    /// The latest last. Losing them costs only time.
    tallies: RefCell<Vec<Tally>>,
}

impl OverflowMemory {
    /// `pod` is as it would be if it were confined to `pools`.
    pub(super) fn has_room(
        &self,
        world: &World,
        pools: &[&Arc<Pool>],
        pod: &Pod,
        now: Timestamp,
    ) -> bool {
        let first = pools
            .iter()
            .find_map(|pool| world.held_by(&pool.holder()).next());
        if first.is_some_and(|node| node.is_assumed) {
            return true;
        }
        let (rank, mut tallies) = (Rank::of(world, pod), self.tallies.borrow_mut());
        let is_it = |tally: &mut Tally| {
            tally.rank == rank
                && tally
                    .pools
                    .iter()
                    .map(|pool| &pool.id)
                    .eq(pools.iter().map(|pool| &pool.id))
        };
        let known = tallies.extract_if(.., is_it).next();
        let mut tally = (known.and_then(|tally| tally.catch_up(world, now)))
            .unwrap_or_else(|| Tally::new(world, pools, rank, now));
        tally.follow_holds(world, &self.holds, now);
        let has_room = packing::has_place(world, &tally, pod);
        if tallies.len() == MAX_TALLIES {
            tallies.remove(0);
        }
        tallies.push(tally);
        has_room
    }

    /// The pods that were just promised room on these pools, and that the scheduler may not have yet.
    pub(super) fn arriving(
        &self,
        world: &World,
        pools: &[&Arc<Pool>],
        now: Timestamp,
    ) -> Vec<Ticket> {
        let is_near = |pod: &&Arc<Pod>| {
            pools
                .iter()
                .any(|pool| world.rules.is_member(pool, &pod.key.namespace))
        };
        self.holds
            .arriving(now)
            .filter(is_near)
            .filter_map(|pod| pod.ticket)
            .collect()
    }
}

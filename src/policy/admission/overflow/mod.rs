//! Whether a new pod would fit on its pools, counting guests and lower tiers as gone, and earlier
//! pending owners as placed.

mod packing;
mod rank;
mod tally;

use std::{cell::RefCell, sync::Arc};

use jiff::Timestamp;

use self::{rank::Rank, tally::Tally};
use super::holds::Holds;
use crate::{
    model::{Pod, Pool},
    policy::World,
};

/// A tally of a small pool is quickly made again.
const MAX_TALLIES: usize = 16;

/// The latest last. Losing them costs only time.
#[derive(Debug, Default)]
pub struct Tallies(RefCell<Vec<Tally>>);

impl Tallies {
    /// `pod` is as it would be if it were confined to `pools`.
    pub(super) fn has_room(
        &self,
        world: &World,
        holds: &Holds,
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
        let (rank, mut tallies) = (Rank::of(world, pod), self.0.borrow_mut());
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
        tally.follow_holds(world, holds, now);
        let has_room = packing::has_place(world, &tally, pod);
        if tallies.len() == MAX_TALLIES {
            tallies.remove(0);
        }
        tallies.push(tally);
        has_room
    }
}

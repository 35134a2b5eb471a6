//! Making room for an owner whom the scheduler's preemption has not served.
//!
//! Each round works out all of one pool's rooms afresh, from the rooms that stand and the pods as
//! they are now. A new leader can therefore take over at any step.

mod allotment;
mod host;
mod rivalry;
mod round;
mod stuck;
mod verdict;
mod waiting;

use std::collections::BTreeMap;

use ahash::HashMap;
use jiff::Timestamp;

pub(super) use self::{
    allotment::MAX_EFFORT,
    host::{Cost, Host, room_for},
    round::{LOOK_FOR_STUCK, MAX_ROOMS},
    stuck::StuckPods,
    waiting::{Size, can_be_judged},
};
use self::{
    host::cheapest,
    round::Round,
    waiting::{resizing_in, waiting_kinds},
};
use super::{Entitlement, World, placement::Simulation, world::waiting::may_have_room};
use crate::model::{Holder, Name, ObjectKey, Pod, Room, Uid};

#[derive(Debug, Default)]
pub struct RoomPlan {
    /// All the rooms of each node on which they change, apart from the queue's.
    pub changes: BTreeMap<Name, Vec<Room>>,
    /// The rooms that begin, and those that have just proved to be in vain.
    pub news: Vec<(Name, Room)>,
    /// Other pools that should make room for one of these owners instead.
    pub referrals: Vec<Holder>,
    pub memory: RoomMemory,
    pub wake: Option<Timestamp>,
}

/// What one round leaves for the pool's next. Losing it costs only time.
#[derive(Debug, Default)]
pub struct RoomMemory {
    /// Since when a waiting pod has seemed to fit as things are, by its UID.
    fits_since: HashMap<Uid, Timestamp>,
    /// How many kinds of pod had been tried when the last round ran out of effort.
    cursor: usize,
    stuck: StuckPods,
}

impl RoomMemory {
    pub fn is_empty(&self) -> bool {
        self.fits_since.is_empty() && self.cursor == 0 && self.stuck.is_empty()
    }
}

/// Whether a round could have anything to do. This is cheap enough to ask under the cache's lock.
pub fn may_need_rooms(world: &World, holder: &Holder) -> bool {
    world.rules.pool(holder.as_str()).is_some_and(|pool| {
        world
            .pending_in_namespaces_of(pool)
            .any(|pod| !pod.is_queued())
            || resizing_in(world, pool).next().is_some()
            || (world.held_by(holder))
                .any(|node| world.rooms_on(&node.name).iter().any(|room| !room.queued))
    })
}

pub fn plan_rooms(world: &World, holder: &Holder, memory: &RoomMemory, now: Timestamp) -> RoomPlan {
    let Some(pool) = world.rules.pool(holder.as_str()) else {
        return RoomPlan::default();
    };
    let (mut hosts, kinds) = (Host::all(world, holder, now), waiting_kinds(world, pool));
    let stuck = memory.stuck.updated(world, &hosts, now);
    for host in &mut hosts {
        host.stuck = Some(&stuck.known);
    }
    let mut round = Round::new(world, pool, &hosts, memory, now);
    round.carry_on(&kinds);
    round.follow_nominations(&kinds);
    let (unserved, refused) = round.sort_out(&kinds);
    round.begin_rooms(&unserved);
    round.clear_whole_nodes(&refused);
    let mut plan = round.finish();
    plan.memory.stuck = stuck;
    plan
}

/// Where Condo would make room for this pod if it had to wait, and who would leave.
pub fn preview_room(world: &World, pod: &Pod, now: Timestamp) -> Option<(Name, Vec<ObjectKey>)> {
    let pools = Entitlement::of_pod(&world.rules, pod).pools();
    let hosts: Vec<_> = pools
        .iter()
        .flat_map(|pool| Host::all(world, &pool.holder(), now))
        .collect();
    let simulation = Simulation::new(world, |other| {
        other.uid != pod.uid && other.spec.priority >= pod.spec.priority
    });
    let candidate = simulation.candidate(pod);
    let (host, _, placement) = cheapest(&hosts, |host| host.bid(&simulation, &candidate))
        .filter(|_| may_have_room(pod))?;
    Some((host.node().name.clone(), placement.victims()))
}

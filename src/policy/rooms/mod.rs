//! Making room for an owner whom the scheduler's preemption has not served.
//!
//! Each round works out all of one pool's rooms afresh, from the rooms that stand and the pods as
//! they are now. A new leader can therefore take over at any step.

mod choice;
mod waiting;

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

pub use self::waiting::is_being_cleared;
use self::{
    choice::{Board, Choice},
    waiting::{Likeness, waiting_owners},
};
use super::{
    Entitlement, ManagedNode, World,
    time::{after, seconds, whole_second},
};
use crate::model::{Holder, Name, ObjectKey, Pod, Room, Uid};

/// How long the scheduler has to itself, and a second for the rounding of its time.
const HEAD_START: SignedDuration = seconds(11);
/// How long free room is kept for an owner that does not come.
const PATIENCE: SignedDuration = seconds(30);
/// After this many rooms in vain, more would only cost more guests their work.
const MAX_FAILURES: usize = 3;
/// Bounds the size of a node's record.
const MAX_ROOMS: usize = 64;
/// How many times one round tries a pod on a node. It holds the cache's lock meanwhile.
const MAX_TRIES: usize = 20_000;
/// What one device selector adds to a try, and how many a pod may have and still get room.
const SELECTOR_TRIES: usize = 8;
const MAX_SELECTORS: usize = 32;
/// How soon a round follows one that left something undecided.
const AGAIN: SignedDuration = seconds(2);

#[derive(Debug, Default)]
pub struct RoomPlan {
    /// All the rooms of each node on which they change.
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
    /// How many waiting pods had been tried when the last round ran out of tries.
    cursor: usize,
}

impl RoomMemory {
    pub fn is_empty(&self) -> bool {
        self.fits_since.is_empty() && self.cursor == 0
    }
}

struct Round<'a> {
    world: &'a World,
    memory: &'a RoomMemory,
    board: Board<'a>,
    rooms: BTreeMap<Name, Vec<Room>>,
    plan: RoomPlan,
    now: Timestamp,
}

pub fn plan_rooms(world: &World, holder: &Holder, memory: &RoomMemory, now: Timestamp) -> RoomPlan {
    let Some(pool) = world.rules.pool(holder.as_str()) else {
        return RoomPlan::default();
    };
    let waiting = waiting_owners(world, pool);
    if waiting.is_empty()
        && world
            .held_by(holder)
            .all(|node| world.rooms_on(&node.name).is_empty())
    {
        return RoomPlan::default();
    }
    let nodes = world.managed_by(holder, now);
    let mut round = Round {
        world,
        memory,
        board: Board::new(world),
        rooms: BTreeMap::new(),
        plan: RoomPlan::default(),
        now,
    };
    for managed in &nodes {
        for room in world.rooms_on(&managed.node.name) {
            round.carry_on(managed, room);
        }
    }
    round.begin_rooms(&nodes, &waiting);
    round.spare_the_needless();
    let Round {
        mut rooms,
        mut plan,
        ..
    } = round;
    for name in nodes.iter().map(|managed| &managed.node.name) {
        let new = rooms.remove(name).unwrap_or_default();
        if new != world.rooms_on(name) {
            plan.changes.insert(name.clone(), new);
        }
    }
    plan
}

/// Where Condo would make room for this pod if it had to wait, and who would leave.
pub fn preview_room(world: &World, pod: &Pod, now: Timestamp) -> Option<(Name, Vec<ObjectKey>)> {
    let pools = Entitlement::of_pod(&world.rules, pod).pools();
    let nodes: Vec<_> = pools
        .iter()
        .flat_map(|pool| world.managed_by(&pool.holder(), now))
        .collect();
    let choice = Board::new(world)
        .best(pod, nodes.iter())
        .filter(|_| waiting::may_have_room(pod))?;
    Some((
        choice.managed.node.name.clone(),
        choice.leaving.iter().map(|pod| pod.key.clone()).collect(),
    ))
}

/// The owner of a room, if it still waits for it.
pub fn waiting_owner<'a>(
    managed: &ManagedNode<'_>,
    room: &Room,
    pod: Option<&'a Pod>,
) -> Option<&'a Pod> {
    pod.filter(|pod| {
        let is_here = pod
            .node
            .as_ref()
            .is_none_or(|node| *node == managed.node.name);
        pod.uid == room.uid
            && is_here
            && managed
                .pool()
                .is_some_and(|pool| waiting::waits_for(managed.rules, pool, pod))
    })
}

impl<'a> Round<'a> {
    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |other| other.min(time)));
    }

    fn put(&mut self, managed: &ManagedNode<'_>, room: Room) {
        self.rooms
            .entry(managed.node.name.clone())
            .or_default()
            .push(room);
    }

    /// A room ends when its owner is bound or gone, or could no longer fit there.
    fn carry_on(&mut self, managed: &'a ManagedNode<'a>, old: &Room) {
        let Some(owner) = waiting_owner(
            managed,
            old,
            self.world.pods.get(&old.owner).map(AsRef::as_ref),
        ) else {
            return;
        };
        if old.in_vain {
            return self.put(managed, old.clone());
        }
        let Some(choice) = self.board.best(owner, [managed].into_iter()) else {
            return;
        };
        let mut room = Room {
            leaving: uids(&choice.leaving),
            free_since: None,
            ..old.clone()
        };
        if room.leaving.is_empty() {
            let free_since = old
                .free_since
                .unwrap_or(whole_second(after(self.now, seconds(1))));
            let end = after(free_since, PATIENCE).max(self.world.scheduler_lags_until);
            (room.free_since, room.in_vain) = (Some(free_since), end <= self.now);
            if room.in_vain {
                self.plan
                    .news
                    .push((managed.node.name.clone(), room.clone()));
                return self.put(managed, room);
            }
            self.wake_at(end);
        }
        self.board.promise(owner, choice);
        self.put(managed, room);
    }

    fn begin_rooms(&mut self, nodes: &'a [ManagedNode<'a>], waiting: &[&'a Pod]) {
        let (mut hopeless, mut tries) = (HashSet::new(), 0);
        if self.memory.cursor > 0 {
            self.wake_at(after(self.now, AGAIN));
        }
        for (place, &pod) in waiting.iter().enumerate() {
            let selectors = waiting::count_selectors(self.world, pod);
            if self.board.has_promised(pod) || selectors > MAX_SELECTORS {
                continue;
            }
            if tries >= MAX_TRIES {
                self.plan.memory.cursor = place;
                return self.wake_at(after(self.now, AGAIN));
            }
            let due = pod
                .wait
                .as_ref()
                .map_or(self.now, |wait| after(wait.since, HEAD_START));
            if due > self.now {
                self.wake_at(due);
            }
            // The scheduler keeps the place of a pod that it has preempted for.
            if let Some(choice) = self.served_by_preemption(nodes, pod) {
                self.promise_without_room(pod, choice);
            } else if due <= self.now && place >= self.memory.cursor {
                let likeness = Likeness::of(self.world, pod);
                let failures = self
                    .rooms
                    .values()
                    .flatten()
                    .filter(|room| room.uid == pod.uid)
                    .count();
                if failures < MAX_FAILURES && !hopeless.contains(&likeness) {
                    tries += nodes.len() * (1 + selectors * SELECTOR_TRIES);
                    if self.begin_room(nodes, pod).is_none() && failures == 0 {
                        hopeless.insert(likeness);
                    }
                }
            }
        }
    }

    /// Keeps the place of a pod that the scheduler should bind unaided. If the pod seems to fit and
    /// is still not bound, the model is wrong about it, and others must not go on waiting behind it.
    fn promise_without_room(&mut self, pod: &'a Pod, choice: Choice<'a>) {
        if choice.leaving.is_empty() {
            let since = self
                .memory
                .fits_since
                .get(&pod.uid)
                .copied()
                .unwrap_or(self.now);
            self.plan.memory.fits_since.insert(pod.uid.clone(), since);
            if after(since, PATIENCE) <= self.now {
                return;
            }
            self.wake_at(after(since, PATIENCE));
        }
        self.board.promise(pod, choice);
    }

    /// A larger pod that leaves for a later owner can make room for an earlier one too.
    fn spare_the_needless(&mut self) {
        for (node, rooms) in &mut self.rooms {
            let needed = uids(self.board.leaving(node));
            for room in rooms
                .iter_mut()
                .filter(|room| room.leaving.iter().any(|uid| !needed.contains(uid)))
            {
                room.leaving.clone_from(&needed);
            }
        }
    }

    fn rooms_of(&self, managed: &ManagedNode<'_>) -> &[Room] {
        self.rooms
            .get(&managed.node.name)
            .map_or(&[], Vec::as_slice)
    }

    fn served_by_preemption(
        &self,
        nodes: &'a [ManagedNode<'a>],
        pod: &'a Pod,
    ) -> Option<Choice<'a>> {
        let nominated = pod.wait.as_ref()?.nominated.as_ref()?;
        let choice = self.board.best(
            pod,
            nodes
                .iter()
                .filter(|managed| managed.node.name == *nominated),
        )?;
        choice
            .leaving
            .iter()
            .all(|victim| victim.termination.is_some())
            .then_some(choice)
    }

    /// `None` if no node would do.
    fn begin_room(&mut self, nodes: &'a [ManagedNode<'a>], pod: &'a Pod) -> Option<()> {
        let is_open = |managed: &&ManagedNode<'_>| {
            let rooms = self.rooms_of(managed);
            rooms.len() < MAX_ROOMS && rooms.iter().all(|room| room.uid != pod.uid)
        };
        let choice = self.board.best(pod, nodes.iter().filter(is_open))?;
        // If it fits as things are, guests are not what it waits for.
        if choice.leaving.is_empty() {
            self.promise_without_room(pod, choice);
        } else if let Some(other) = waiting::better_pool(self.world, &choice, pod) {
            self.plan.referrals.push(other);
            self.wake_at(after(self.now, AGAIN));
        } else {
            let room = Room {
                owner: pod.key.clone(),
                uid: pod.uid.clone(),
                since: whole_second(self.now),
                leaving: uids(&choice.leaving),
                free_since: None,
                in_vain: false,
            };
            self.plan
                .news
                .push((choice.managed.node.name.clone(), room.clone()));
            self.put(choice.managed, room);
            self.board.promise(pod, choice);
        }
        Some(())
    }
}

fn uids(pods: &[&Pod]) -> Vec<Uid> {
    let mut uids: Vec<_> = pods.iter().map(|pod| pod.uid.clone()).collect();
    uids.sort();
    uids
}

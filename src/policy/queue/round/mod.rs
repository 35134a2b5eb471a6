//! One round: gives each unit its turn, and notes why those that are left wait.

mod areas;
mod guests;
mod holding;
mod place;
mod search;

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;

use self::areas::Areas;
use super::{
    Failure, Holding, Notes, PATIENCE, PastUse, QueueMemory, QueuePlan, SETTLING,
    floor::Floor,
    order::Order,
    pools::pools_of,
    quota::Budgets,
    step::Member,
    units::{Unit, Waiting},
    wait::{Entry, Wait},
};
use crate::{
    model::{Name, Node, Pod, PoolId, Release, Room, Uid},
    policy::{
        Line, World,
        rooms::MAX_EFFORT,
        time::{after, seconds},
    },
};

/// How many pods get a place in one line, and in all lines, before the round ends. Each costs two
/// writes, and the next round waits for those.
const LINE_STEPS: usize = 64;
const ROUND_STEPS: usize = 256;
/// Past its effort, a round tries only one in this many kinds of pod, and others each time.
const ROTATION: usize = 8;

pub struct Round<'a> {
    world: &'a World,
    waiting: &'a Waiting<'a>,
    memory: &'a QueueMemory,
    floor: Floor<'a>,
    budgets: Budgets<'a>,
    areas: Areas<'a>,
    /// By owner, the rooms that stood before this round.
    standing: HashMap<&'a Uid, (&'a Node, &'a Room)>,
    /// The same for guests that displace others.
    claims: HashMap<&'a Uid, (&'a Node, &'a Room)>,
    /// The `borrow` pods that have found no place at home.
    borrowers: Vec<Unit<'a>>,
    rooms: BTreeMap<&'a Name, Vec<Room>>,
    /// Why the first pod of each kind found no place.
    failed: HashMap<usize, Wait>,
    /// The pools that have a hold.
    held: HashSet<&'a PoolId>,
    /// The first pod of the unit that had the present line's hold in the last round, until its turn comes.
    incumbent: Option<(&'a Pod, &'a Holding)>,
    entries: HashMap<(bool, &'a Name, &'a Name, &'a Name), (Line, usize)>,
    /// Guests that are on their way keep their room from other guests, but not from owners.
    expected_guests: Vec<(&'a Pod, &'a Node)>,
    notes: Notes,
    steps: usize,
    /// How many units have had their turn.
    turns: usize,
    plan: QueuePlan,
    now: Timestamp,
}

impl<'a> Round<'a> {
    pub fn new(
        world: &'a World,
        waiting: &'a Waiting<'a>,
        memory: &'a QueueMemory,
        now: Timestamp,
    ) -> Self {
        let mut round = Self {
            world,
            waiting,
            memory,
            floor: Floor::new(world, &memory.survey, &memory.stuck, now),
            budgets: Budgets::new(world, &memory.survey, waiting),
            areas: Areas::new(world),
            standing: HashMap::default(),
            claims: HashMap::default(),
            borrowers: Vec::new(),
            rooms: BTreeMap::new(),
            failed: HashMap::default(),
            held: HashSet::default(),
            incumbent: None,

            entries: HashMap::default(),
            expected_guests: Vec::new(),
            notes: Notes {
                holders: HashMap::default(),
                offered: Vec::new(),
                misfits: memory.misfits.clone(),
            },
            turns: 0,
            steps: 0,
            plan: QueuePlan::default(),
            now,
        };
        for (node, rooms) in world.nodes_with_rooms() {
            for room in rooms.iter().filter(|room| !room.in_vain) {
                if room.for_guest {
                    round.claims.insert(&room.uid, (node, room));
                    round.floor.awaited.insert(&node.name);
                } else if room.queued {
                    round.standing.insert(&room.uid, (node, room));
                } else if let Some(owner) = world
                    .pods
                    .get(&room.owner)
                    .filter(|owner| owner.node.is_none())
                {
                    round.floor.reserve(owner, node);
                }
            }
        }
        for (pod, release) in &waiting.on_their_way {
            round.expect(pod, release);
        }
        round
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = self.plan.wake.into_iter().chain([time]).min();
    }

    /// Keeps the room of a pod that has been released, for a while.
    fn expect(&mut self, pod: &'a Pod, release: &Release) {
        let end = after(release.time, PATIENCE).max(
            self.world
                .scheduler_lags_until
                .min(after(release.time, PATIENCE * 5)),
        );
        // It is not coming if its volume is missing, or the scheduler has preempted for it elsewhere.
        let is_over = end <= self.now || pod.wait.iter().any(|wait| wait.lacks_volume);
        let Some(node) = release
            .node
            .as_ref()
            .and_then(|name| self.world.nodes.get(name))
        else {
            return;
        };
        let nominated = pod.nominated_node();
        // The scheduler leaves a nomination in place when it refuses a pod, and keeps that room from others.
        if is_over
            && nominated == Some(&node.name)
            && self
                .world
                .pods
                .on(&node.name)
                .all(|other| other.termination.is_none())
        {
            self.plan.lapses.push(Member::lapsed(pod, release));
        }
        if is_over || nominated.is_some_and(|other| *other != node.name) {
            return;
        }
        self.wake_at(end);
        if self.world.is_guest(pod, &node.name) {
            self.floor.awaited.insert(&node.name);
            return self.expected_guests.push((pod, node));
        }
        self.floor.reserve(pod, node);
        // The node stays closed until then, or a guest that was never queued would take the room.
        if let Some((_, room)) = self
            .standing
            .get(&pod.uid)
            .filter(|(of, _)| of.name == node.name)
        {
            self.rooms.entry(&node.name).or_default().push(Room {
                leaving: Vec::new(),
                rank: None,
                ..(*room).clone()
            });
        }
    }

    fn note_uncounted(&mut self, units: &[Unit<'a>]) {
        let gangs = units.iter().filter_map(|unit| unit.uncounted.clone());
        self.plan.uncounted.extend(gangs.dedup());
    }

    /// Goes through one group's line, whose units are the oldest first.
    pub fn walk(&mut self, mut units: Vec<Unit<'a>>, past: &'a PastUse) {
        self.note_uncounted(&units);
        let (world, first) = (self.world, units[0].first());
        let group = pools_of(world, first)
            .first()
            .map(|pool| world.rules.pools_in(&pool.namespace));
        let pools = group.unwrap_or_default().iter().collect_vec();
        // Those that room is being made for come first whatever else has changed, or others would
        // have lost their place for nothing. Then come the replacements in gangs that run.
        let has_room =
            |unit: &Unit<'a>| unit.pods().any(|pod| self.standing.contains_key(&pod.uid));
        let mut ahead = units
            .extract_if(.., |unit| unit.goes_first || has_room(unit))
            .collect_vec();
        ahead.sort_by_key(|unit| !has_room(unit));
        let holders = pools
            .iter()
            .filter_map(|pool| self.memory.holders.get(&pool.id));
        let find = |holding: &'a Holding| {
            Some((
                units
                    .iter()
                    .map(Unit::first)
                    .find(|pod| pod.uid == holding.first)?,
                holding,
            ))
        };
        self.incumbent = holders
            .filter_map(find)
            .min_by_key(|(_, holding)| holding.since);
        let mut order = Order::new(world, self.floor.survey, &pools, past, units, self.now);
        for (pod, release) in &self.waiting.on_their_way {
            let node = release.node.as_ref().and_then(|name| world.nodes.get(name));
            if let Some(node) = node.filter(|node| {
                !world.is_guest(pod, &node.name)
                    && pools
                        .iter()
                        .any(|pool| world.pool_of(&node.name).is_some_and(|of| of.id == pool.id))
            }) {
                order.count(world, pod, node);
            }
        }
        let limit = (self.steps + LINE_STEPS).min(ROUND_STEPS);
        let effort = self.floor.effort() + MAX_EFFORT;
        self.leave_room_for_refused(&pools, effort - MAX_EFFORT / 2);
        for unit in ahead {
            let has_room = unit.pods().any(|pod| self.standing.contains_key(&pod.uid));
            self.settle_at_home(
                unit,
                &mut order,
                usize::MAX,
                if has_room { usize::MAX } else { effort },
            );
        }
        while let Some(unit) = order.next() {
            match self.incumbent {
                Some((holder, _)) if holder.uid == unit.first().uid => {
                    self.settle_at_home(unit, &mut order, usize::MAX, usize::MAX);
                    self.incumbent = None;
                    order.resume();
                }
                // Those that were ahead of it when its hold began stay so, or one user's backlog would
                // get every hold in turn. Of those that have come since, only a higher tier passes it.
                Some((holder, Holding { since, .. }))
                    if unit.created() > *since
                        && unit.first().spec.rank() == holder.spec.rank() =>
                {
                    order.park(unit);
                }
                _ => self.settle_at_home(unit, &mut order, limit, effort),
            }
        }
    }

    fn settle_at_home(
        &mut self,
        unit: Unit<'a>,
        order: &mut Order<'a>,
        steps: usize,
        effort: usize,
    ) {
        if let Some(fits_at_home) = self.settle(&unit, order, steps, effort) {
            self.borrowers.push(Unit {
                fits_at_home,
                ..unit
            });
        }
    }

    /// `steps` and `effort` are where this line has to leave the rest to the next round.
    /// For `borrow` pods that go on to the guests' line, returns whether their pools could ever take them.
    fn settle(
        &mut self,
        unit: &Unit<'a>,
        order: &mut Order<'a>,
        steps: usize,
        effort: usize,
    ) -> Option<bool> {
        let known = unit
            .likeness
            .filter(|_| steps < usize::MAX)
            .and_then(|kind| self.failed.get(&kind));
        let rests = self
            .failure_of(unit.pods())
            .filter(|failure| failure.hope <= self.now);
        self.turns += 1;
        let is_its_turn =
            (unit.likeness.unwrap_or(self.turns) + self.memory.rounds).is_multiple_of(ROTATION);
        let mut is_tried = false;
        let outcome = if let Some(wait) = &unit.hindrance {
            Err(wait.clone())
        } else if let Some(wait) = known.cloned() {
            is_tried = true;
            Err(wait)
        } else if let Some(failure) = rests {
            self.wake_at(failure.until);
            Err(failure.wait.clone())
        } else if self.steps >= steps {
            self.wake_at(self.now);
            Err(Wait::NoRoom)
        } else if self.floor.effort() >= effort && !is_its_turn {
            self.wake_at(after(self.now, seconds(1)));
            Err(Wait::NoRoom)
        } else {
            is_tried = true;
            self.place(unit, order)
        };
        let wait = outcome.err()?;
        // Others have had notice for one that has a claim, so that does not lapse for want of a try.
        let goes_on = (is_tried || self.claims.contains_key(&unit.first().uid))
            && unit.first().spec.borrows()
            && !self.floor.is_guests_turn()
            && matches!(
                wait,
                Wait::NoRoom
                    | Wait::HeldForAnother
                    | Wait::Holding(_)
                    | Wait::NeverFits
                    | Wait::Maintenance(..)
            )
            && self.runs_away(unit) != Some(false);
        if goes_on && wait == Wait::NeverFits {
            return Some(false);
        }
        if is_tried {
            self.note_fit(unit, &wait);
        }
        if !goes_on && wait != Wait::Starting {
            let marked = unit.pods().filter(|pod| pod.scheduling().release.is_some());
            self.plan
                .withdrawals
                .extend(marked.map(|pod| (pod.key.clone(), pod.uid.clone())));
        }
        self.note_wait(unit, wait);
        goes_on.then_some(true)
    }

    /// The line in which a pod has its turn now.
    fn line_of(&self, pod: &Pod) -> Line {
        if self.floor.is_guests_turn() {
            Line::Guests
        } else {
            Line::of(pod)
        }
    }

    /// The failure that these pods have yet to sit out the longest.
    fn failure_of(&self, pods: impl Iterator<Item = &'a Pod>) -> Option<&'a Failure> {
        let failures = pods.filter_map(|pod| self.memory.failures.get(&pod.uid));
        failures
            .filter(|failure| failure.until > self.now)
            .max_by_key(|failure| failure.until)
    }

    fn note_fit(&mut self, unit: &Unit<'a>, wait: &Wait) {
        let (uid, misfits) = (&unit.first().uid, &mut self.notes.misfits);
        if *wait == Wait::FitsNowhere {
            misfits.entry(uid.clone()).or_insert(self.now);
        } else if !misfits.is_empty() {
            misfits.remove(uid);
        }
    }

    fn note_wait(&mut self, unit: &Unit<'a>, wait: Wait) {
        let first = unit.first();
        if matches!(wait, Wait::GangShort { .. }) && self.now < after(unit.since, SETTLING) {
            self.wake_at(after(unit.since, SETTLING));
        }
        let line = self.line_of(first);
        let gang = first
            .spec
            .gang
            .as_ref()
            .filter(|gang| gang.is_named)
            .map(|gang| &gang.id);
        let workload = (
            line == Line::Guests,
            &first.key.namespace,
            gang.or(first.workload.as_ref()).unwrap_or(&first.key.name),
            first.user(),
        );
        let (line, place) = self.entries.entry(workload).or_insert_with(|| {
            let entries = self.plan.lines.entry(line.clone()).or_default();
            entries.push(Entry {
                pods: Vec::new(),
                together: unit.pods().count(),
                since: unit.since,
                wait,
            });
            (line, entries.len() - 1)
        });
        if let Some(entries) = self.plan.lines.get_mut(line) {
            entries[*place]
                .pods
                .extend(unit.pods().map(|pod| pod.key.clone()));
        }
    }

    pub fn finish(mut self) -> (QueuePlan, Notes) {
        for (node, _) in self.standing.values().chain(self.claims.values()) {
            self.rooms.entry(&node.name).or_default();
        }
        for (name, mut rooms) in self.rooms {
            // A larger pod that leaves for a later owner can make room for an earlier one too.
            let needed = self.floor.simulation.leaving(&self.world.nodes[name]);
            for room in &mut rooms {
                room.leaving
                    .retain(|uid| needed.iter().any(|pod| pod.uid == *uid));
            }
            rooms.sort_by(|a, b| (a.since, &a.owner).cmp(&(b.since, &b.owner)));
            let holder = self.world.assignment(name).holder();
            if let Some(holder) = holder.filter(|_| {
                !self
                    .world
                    .rooms_on(name)
                    .iter()
                    .filter(|room| room.queued)
                    .eq(&rooms)
            }) {
                self.plan.rooms.insert(name.clone(), (holder, rooms));
            }
        }
        let away = self
            .plan
            .starts
            .iter()
            .filter(|start| start.line == Line::Guests);
        let away: HashSet<_> = away
            .flat_map(|start| &start.members)
            .map(|member| &member.pod)
            .collect();
        for entries in self.plan.lines.values_mut().filter(|_| !away.is_empty()) {
            entries.retain_mut(|entry| {
                entry.pods.retain(|pod| !away.contains(pod));
                !entry.pods.is_empty()
            });
        }
        self.plan.lines.retain(|_, entries| !entries.is_empty());
        self.plan.quotas = self.budgets.steps();
        self.plan.is_active = !self.waiting.gated.is_empty()
            || !self.waiting.on_their_way.is_empty()
            || self.budgets.is_anything_charged();
        (self.plan, self.notes)
    }
}

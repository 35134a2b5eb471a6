//! The steps of one round of planning for one pool.

use std::{cell::LazyCell, collections::BTreeMap};

use ahash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use jiff::{SignedDuration, Timestamp};

use super::{
    RoomMemory, RoomPlan,
    allotment::{MAX_EFFORT, allot},
    host::{Cost, Host, cheapest, room_for},
    rivalry::{OtherPools, Overtakers},
    verdict::eviction_might_cure,
    waiting::{Kind, due},
};
use crate::{
    model::{Name, Pod, Pool, Room, Uid},
    policy::{
        World,
        placement::{Candidate, Placement, Simulation},
        time::{after, seconds, whole_second},
        world::waiting::{owner_of, waits_for},
    },
};

/// How long free room is kept for an owner that does not come.
const PATIENCE: SignedDuration = seconds(30);
/// After this many rooms in vain, more would only cost more guests their work.
const MAX_FAILURES: usize = 3;
/// Bounds the size of a node's record.
pub const MAX_ROOMS: usize = 64;
/// How soon a round follows one that left something undecided.
const AGAIN: SignedDuration = seconds(2);

/// A pod that is stuck does not change, so nothing else starts the round that notices it.
pub const LOOK_FOR_STUCK: SignedDuration = seconds(5);

pub struct Round<'h, 'a> {
    world: &'a World,
    pool: &'a Pool,
    hosts: &'h [Host<'a>],
    memory: &'h RoomMemory,
    simulation: Simulation<'a>,
    /// The owners that have been promised a node.
    served: HashSet<&'a Uid>,
    /// By owner, the rooms that it did not take.
    failures: HashMap<&'a Uid, Vec<(&'a Name, Room)>>,
    /// The owners for which a whole node has been cleared.
    cleared_for: HashSet<&'a Uid>,
    overtakers: Overtakers<'a>,
    rooms: BTreeMap<&'a Name, Vec<Room>>,
    plan: RoomPlan,
    now: Timestamp,
}

fn uids(pods: &[&Pod]) -> Vec<Uid> {
    pods.iter().map(|pod| pod.uid.clone()).sorted().collect()
}

fn is_curable(pod: &Pod) -> bool {
    pod.scheduler_message().is_some_and(eviction_might_cure)
}

impl<'h, 'a> Round<'h, 'a> {
    pub fn new(
        world: &'a World,
        pool: &'a Pool,
        hosts: &'h [Host<'a>],
        memory: &'h RoomMemory,
        now: Timestamp,
    ) -> Self {
        // The round looks into the nominations of the pool's own owners, which may not be enough for them.
        let counts = |pod: &Pod| !world.comes_as_guest(pod) && !waits_for(&world.rules, pool, pod);
        let mut simulation = Simulation::new(world, counts);
        for host in hosts {
            let queued = host.rooms.iter().filter(|room| room.queued);
            let owners = queued.filter_map(|room| world.pods.get(&room.owner));
            for owner in owners.filter(|owner| owner.node.is_none() && counts(owner)) {
                simulation.reserve(owner, host.node());
            }
        }
        Self {
            world,
            pool,
            hosts,
            memory,
            simulation,
            served: HashSet::default(),
            failures: HashMap::default(),
            cleared_for: HashSet::default(),
            overtakers: Overtakers::default(),
            rooms: BTreeMap::new(),
            plan: RoomPlan::default(),
            now,
        }
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |other| other.min(time)));
    }

    /// When a pod that has had its room since then counts as not coming.
    fn patience_ends(&self, since: Timestamp) -> Timestamp {
        after(since, PATIENCE).max(self.world.scheduler_lags_until)
    }

    fn promise(&mut self, candidate: &mut Candidate<'a>, placement: &Placement<'a>) {
        self.simulation.promise(candidate, placement);
        self.served.insert(&placement.pod.uid);
    }

    /// Keeps the place of a pod that has fitted `since` then, with nobody in its way.
    fn expect(
        &mut self,
        candidate: &mut Candidate<'a>,
        placement: &Placement<'a>,
        since: Timestamp,
    ) {
        self.plan
            .memory
            .fits_since
            .insert(placement.pod.uid.clone(), since);
        self.wake_at(self.patience_ends(since));
        self.promise(candidate, placement);
    }

    /// A room ends when its owner is bound or gone, or could no longer fit there.
    pub fn carry_on(&mut self, kinds: &[Kind<'a>]) {
        let rooms =
            (self.hosts.iter()).flat_map(|host| host.rooms.iter().map(move |room| (host, room)));
        let standing = rooms
            .filter(|(_, room)| !room.queued)
            .into_group_map_by(|(_, room)| &room.uid);
        for kind in kinds.iter().filter(|_| !standing.is_empty()) {
            let mut candidate = None;
            for &pod in &kind.pods {
                for &(host, room) in standing.get(&pod.uid).into_iter().flatten() {
                    if owner_of(&host.managed, room, Some(pod)).is_none() {
                        continue;
                    }
                    self.cleared_for.extend(room.whole_node.then_some(&pod.uid));
                    if room.in_vain && room.free_since.is_none() {
                        self.remember_clearing(host, room);
                    } else if room.in_vain {
                        let failures = self.failures.entry(&pod.uid).or_default();
                        failures.push((&host.node().name, room.clone()));
                    } else if !self.served.contains(&pod.uid) {
                        let candidate =
                            candidate.get_or_insert_with(|| self.simulation.candidate(pod));
                        candidate.pod = pod;
                        self.keep_room(kind, candidate, host, room);
                    }
                }
            }
        }
    }

    /// A clearing that was cut short still counts as the pod's one. The node is not to blame for it.
    fn remember_clearing(&mut self, host: &Host<'a>, room: &Room) {
        let marker = Room {
            leaving: Vec::new(),
            free_since: None,
            in_vain: true,
            ..room.clone()
        };
        self.rooms
            .entry(&host.node().name)
            .or_default()
            .push(marker);
    }

    fn keep_room(
        &mut self,
        kind: &Kind<'a>,
        candidate: &mut Candidate<'a>,
        host: &Host<'a>,
        old: &Room,
    ) {
        let bid = if old.whole_node {
            Host::bid_without_guests
        } else {
            Host::bid
        };
        let Some((cost, placement)) = bid(host, &self.simulation, candidate) else {
            if old.whole_node {
                self.remember_clearing(host, old);
            }
            return;
        };
        if cost.stuck > 0 && self.has_way_round(candidate, cost) {
            if old.whole_node {
                self.remember_clearing(host, old);
            }
            return;
        }
        let (pod, name) = (placement.pod, &host.node().name);
        let mut room = Room {
            whole_node: old.whole_node,
            ..room_for(pod, &placement.leaving, old.since)
        };
        if room.leaving.is_empty() {
            let free_since = old
                .free_since
                .unwrap_or(whole_second(after(self.now, seconds(1))));
            let end = self.patience_ends(free_since);
            (room.free_since, room.in_vain) = (Some(free_since), end <= self.now);
            if room.in_vain {
                self.plan.news.push((name.clone(), room.clone()));
                let failures = self.failures.entry(&pod.uid).or_default();
                return failures.push((name, room));
            }
            self.wake_at(end);
        } else {
            self.wake_at(after(self.now, LOOK_FOR_STUCK));
        }
        // Nobody waits for a room that takes long: one with a bystander's notice, or a guest that is stuck.
        if cost.bystanders == 0
            && self.now < after(room.since, self.world.rules.settings.max_grace() + PATIENCE)
        {
            self.overtakers.add(pod, &kind.size, host.node());
        }
        self.promise(candidate, &placement);
        self.rooms.entry(name).or_default().push(room);
    }

    /// Whether some node would serve a pod for which `cost` counts on pods that are stuck.
    fn has_way_round(&self, candidate: &Candidate<'a>, cost: Cost) -> bool {
        let (pod, here) = (candidate.pod, self.pool.holder());
        (self
            .hosts
            .iter()
            .filter_map(|host| host.bid(&self.simulation, candidate)))
        .any(|(other, _)| other.stuck == 0)
            || OtherPools::new(self.world, pod, &here, self.now)
                .better(pod, cost)
                .is_some()
    }

    /// The scheduler keeps the place of a pod that it has preempted for.
    pub fn follow_nominations(&mut self, kinds: &[Kind<'a>]) {
        for kind in kinds {
            let mut candidate = None;
            for &pod in &kind.pods {
                let name = (pod.nominated_node()).filter(|_| !self.served.contains(&pod.uid));
                let find =
                    |name| (self.hosts).binary_search_by_key(&name, |host| &host.node().name);
                let Some(Ok(index)) = name.map(find) else {
                    continue;
                };
                let candidate = candidate.get_or_insert_with(|| self.simulation.candidate(pod));
                candidate.pod = pod;
                let Some((cost, placement)) = self.hosts[index].bid(&self.simulation, candidate)
                else {
                    continue;
                };
                // A pod whose victims have gone fits as things are, and is watched like any such pod.
                let since = self
                    .memory
                    .fits_since
                    .get(&pod.uid)
                    .copied()
                    .unwrap_or(self.now);
                if placement.leaving.is_empty() {
                    if self.now < self.patience_ends(since) {
                        self.expect(candidate, &placement, since);
                    }
                } else if cost.stuck == 0
                    && (placement.leaving.iter()).all(|victim| victim.termination.is_some())
                {
                    self.wake_at(after(self.now, LOOK_FOR_STUCK));
                    self.promise(candidate, &placement);
                }
            }
        }
    }

    /// Returns the pods that still need a node, and one pod of each kind that the model is wrong about.
    pub fn sort_out(&mut self, kinds: &[Kind<'a>]) -> (Vec<Kind<'a>>, Vec<&'a Pod>) {
        let (mut unserved, mut refused) = (Vec::new(), Vec::new());
        for kind in kinds {
            let mut pods = kind.pods.clone();
            pods.retain(|pod| !self.served.contains(&pod.uid));
            let is_first = !(kind.pods.iter()).any(|pod| self.cleared_for.contains(&pod.uid));
            let (world, here, now) = (self.world, self.pool.holder(), self.now);
            let others = LazyCell::new(|| OtherPools::new(world, kind.pods[0], &here, now));
            let may_clear = |pod: &Pod| is_first && is_curable(pod) && !others.has_tried(pod);
            if let Some(pod) = self.long_refused(&pods) {
                refused.extend(may_clear(pod).then_some(pod));
                continue;
            }
            let has_failed = |pod: &mut &Pod| self.failures.contains_key(&pod.uid);
            let mut failed: Vec<_> = pods.extract_if(.., has_failed).collect();
            let can_clear = |pod| {
                self.cheapest_clearing(&self.simulation.candidate(pod))
                    .is_some()
            };
            let first = failed.iter().position(|pod| may_clear(pod));
            refused.extend(
                first
                    .filter(|at| can_clear(failed[*at]))
                    .map(|at| failed.remove(at)),
            );
            failed.retain(|pod| self.failures[&pod.uid].len() < MAX_FAILURES);
            // A pod that has had a room in vain is not tried on that node again, and so is unlike the rest.
            let parts = failed.into_iter().map(|pod| vec![pod]).chain([pods]);
            unserved.extend(parts.filter(|pods| !pods.is_empty()).map(|pods| Kind {
                pods,
                size: kind.size.clone(),
                ..*kind
            }));
        }
        (unserved, refused)
    }

    /// One of these pods of one kind that has seemed to fit for too long. Nobody may go on waiting
    /// behind them, and room that is made by the same model would not help them.
    fn long_refused(&mut self, pods: &[&'a Pod]) -> Option<&'a Pod> {
        let known = pods
            .iter()
            .filter_map(|pod| Some((*self.memory.fits_since.get(&pod.uid)?, *pod)));
        let (since, pod) = known
            .min_by_key(|(since, _)| *since)
            .filter(|(since, _)| self.patience_ends(*since) <= self.now)?;
        // In a busy Job the same pod can seem to fit in each round, while its siblings get the room.
        let mut residents =
            (self.hosts.iter()).flat_map(|host| self.world.pods.on(&host.node().name));
        if residents.any(|other| {
            other.bound > since
                && other.key.namespace == pod.key.namespace
                && other.spec == pod.spec
        }) {
            return None;
        }
        let candidate = self.simulation.candidate(pod);
        let fits = |host: &Host<'a>| {
            host.bid(&self.simulation, &candidate)
                .is_some_and(|(_, way)| way.leaving.is_empty())
        };
        self.hosts.iter().any(fits).then(|| {
            self.plan.memory.fits_since.insert(pod.uid.clone(), since);
            pod
        })
    }

    fn has_space_on_record(&self, host: &Host<'a>) -> bool {
        let planned = self.rooms.get(&host.node().name).map_or(0, Vec::len);
        planned.max(host.rooms.len()) < MAX_ROOMS
    }

    pub fn begin_rooms(&mut self, kinds: &[Kind<'a>]) {
        let dues = || kinds.iter().flat_map(|kind| &kind.pods).map(|pod| due(pod));
        if let Some(next) = dues().filter(|due| *due > self.now).min() {
            self.wake_at(next);
        }
        if dues().all(|due| due > self.now) {
            return;
        }
        let skipped = self.memory.cursor.min(kinds.len());
        let bid = |simulation: &Simulation<'a>, candidate: &Candidate<'a>, host: &Host<'a>| {
            let mut failures = self.failures.get(&candidate.pod.uid).into_iter().flatten();
            let is_open = self.has_space_on_record(host)
                && failures.all(|(name, _)| **name != host.node().name);
            is_open.then(|| host.bid(simulation, candidate))?
        };
        let allotment = allot(self.simulation.clone(), self.hosts, &kinds[skipped..], bid);
        let tried = skipped..skipped + allotment.len();
        if tried.len() < kinds.len() {
            self.plan.memory.cursor = tried.end % kinds.len();
            self.wake_at(after(self.now, AGAIN));
            let others =
                chain(&kinds[..tried.start], &kinds[tried.end..]).flat_map(|kind| &kind.pods);
            let known = others
                .filter_map(|pod| Some((pod.uid.clone(), *self.memory.fits_since.get(&pod.uid)?)));
            self.plan.memory.fits_since.extend(known);
        }
        for (kind, allotted) in kinds[tried].iter().zip(allotment) {
            self.begin_rooms_of(kind, &allotted);
        }
    }

    fn begin_rooms_of(&mut self, kind: &Kind<'a>, allotted: &[(&'a Pod, &Host<'a>)]) {
        let Some(&(first, _)) = allotted.first() else {
            return;
        };
        let mut candidate = self.simulation.candidate(first);
        let others = OtherPools::new(self.world, first, &self.pool.holder(), self.now);
        for &(pod, host) in allotted {
            candidate.pod = pod;
            let Some((cost, placement)) = host.bid(&self.simulation, &candidate) else {
                continue;
            };
            let fits = placement.leaving.is_empty();
            if let Some(other) = others.better(pod, cost).filter(|_| !fits) {
                let referrals = &mut self.plan.referrals;
                referrals.extend((!referrals.contains(other)).then(|| other.clone()));
                self.wake_at(after(self.now, AGAIN));
                continue;
            }
            if cost.bystanders == 0 {
                self.overtakers.add(pod, &kind.size, host.node());
            }
            if due(pod) > self.now {
                continue;
            }
            if fits {
                let known = self.memory.fits_since.get(&pod.uid).copied();
                let since = known
                    .filter(|since| self.patience_ends(*since) > self.now)
                    .unwrap_or(self.now);
                self.expect(&mut candidate, &placement, since);
            } else if (self.overtakers).would_take(self.world, &kind.size, host.node(), due(pod)) {
                self.wake_at(after(self.now, AGAIN));
            } else if self.has_space_on_record(host) {
                self.begin_room(&mut candidate, &placement, false);
            }
        }
    }

    fn begin_room(
        &mut self,
        candidate: &mut Candidate<'a>,
        placement: &Placement<'a>,
        whole_node: bool,
    ) {
        let (pod, name) = (placement.pod, &placement.node.name);
        let room = Room {
            whole_node,
            ..room_for(pod, &placement.leaving, whole_second(self.now))
        };
        self.plan.news.push((name.clone(), room.clone()));
        self.rooms.entry(name).or_default().push(room);
        self.promise(candidate, placement);
    }

    fn cheapest_clearing(&self, candidate: &Candidate<'a>) -> Option<Placement<'a>> {
        let open = (self.hosts.iter()).filter(|host| self.has_space_on_record(host));
        let bid = |host: &Host<'a>| {
            (host.bid_without_guests(&self.simulation, candidate))
                .filter(|(cost, way)| cost.bystanders == 0 && !way.leaving.is_empty())
        };
        cheapest(open, bid).map(|(.., placement)| placement)
    }

    /// Bounds what it costs an owner when the model is wrong: a guest may hold something that the
    /// model cannot see, so all guests leave one node.
    pub fn clear_whole_nodes(&mut self, refused: &[&'a Pod]) {
        let limit = self.simulation.effort() + MAX_EFFORT;
        for &pod in refused {
            if self.simulation.effort() >= limit {
                return self.wake_at(after(self.now, AGAIN));
            }
            let mut candidate = self.simulation.candidate(pod);
            if let Some(placement) = self.cheapest_clearing(&candidate) {
                let failures = self.failures.entry(&pod.uid).or_default();
                failures.retain(|(name, _)| **name != placement.node.name);
                self.begin_room(&mut candidate, &placement, true);
            }
        }
    }

    pub fn finish(mut self) -> RoomPlan {
        for (name, room) in self.failures.into_values().flatten() {
            self.rooms.entry(name).or_default().push(room);
        }
        for host in self.hosts {
            let mut rooms = self.rooms.remove(&host.node().name).unwrap_or_default();
            // A larger pod that leaves for a later owner can make room for an earlier one too.
            let needed = uids(self.simulation.leaving(host.node()));
            for room in &mut rooms {
                if room.leaving.iter().any(|uid| !needed.contains(uid)) {
                    room.leaving.clone_from(&needed);
                }
            }
            rooms.sort_by(|a, b| (a.since, &a.owner).cmp(&(b.since, &b.owner)));
            if !rooms
                .iter()
                .eq(host.rooms.iter().filter(|room| !room.queued))
            {
                self.plan.changes.insert(host.node().name.clone(), rooms);
            }
        }
        self.plan
    }
}

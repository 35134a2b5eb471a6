//! One unit's turn: finds it a place, or the reason why it has none.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;

use super::{Round, areas::Area};
use crate::{
    api::Affinity,
    model::{Node, Place, Pod, Pool, Room},
    policy::{
        placement::{Placement, has_unread_claims},
        queue::{
            PATIENCE, SETTLING,
            floor::{Trial, Way},
            models::uses_gpus,
            order::Order,
            pools::pools_of,
            sites::{Nodes, could_ever_hold, could_ever_take},
            step::{Member, Start, start_anyhow},
            units::Unit,
            wait::Wait,
        },
        rooms::{LOOK_FOR_STUCK, MAX_ROOMS, can_be_judged, room_for},
        time::{after, seconds, whole_second},
        world::{queueing::needs_queue, waiting::waits_for},
    },
};

/// How long a pod keeps its place once no node could take it, as while a device plugin restarts.
/// One that has waited less keeps it for only as long again.
const MISFIT_GRACE: SignedDuration = seconds(600);
/// How long a gang keeps its other nodes closed for a pod that will not leave one of them.
const STUCK_GRACE: SignedDuration = seconds(600);

impl<'a> Round<'a> {
    /// The node of a pod that is bound or has been released.
    fn node_of(&self, pod: &'a Pod) -> Option<&'a Node> {
        let release = self
            .memory
            .released
            .get(&pod.uid)
            .or(pod.scheduling().release.as_ref());
        let name = pod.node.as_ref().or_else(|| release?.node.as_ref())?;
        self.world.nodes.get(name).map(AsRef::as_ref)
    }

    /// For a replacement: whether the rest of its gang are guests.
    pub(super) fn runs_away(&self, unit: &Unit<'a>) -> Option<bool> {
        let sibling = unit.runs_beside?;
        Some(self.world.is_guest(sibling, &self.node_of(sibling)?.name))
    }

    /// Where to try a unit, in order.
    fn attempts(&self, unit: &Unit<'a>, pools: &[&'a Arc<Pool>]) -> Vec<(Area, Way)> {
        use {
            Area::{Everywhere, Granted, Pools, Shared},
            Way::{Displace, Free, Preempt, Reclaim},
        };
        let (pod, intent) = (unit.first(), unit.first().intent());
        let mut attempts = match intent.affinity {
            _ if self.floor.is_guests_turn() && unit.is_gang() => {
                vec![(Shared, Free), (Granted, Free), (Granted, Displace)]
            }
            _ if self.floor.is_guests_turn() => vec![(Everywhere, Free), (Granted, Displace)],
            _ if pod.spec.borrows() && (pools.is_empty() || self.runs_away(unit) == Some(true)) => {
                Vec::new()
            }
            _ if pools.is_empty() => vec![(Shared, Free), (Shared, Preempt)],
            Affinity::Required => vec![(Pools, Free), (Pools, Reclaim)],
            Affinity::Overflow => vec![
                (Pools, Free),
                (Pools, Reclaim),
                (Shared, Free),
                (Shared, Preempt),
            ],
            Affinity::Preferred => vec![
                (Pools, Free),
                (Shared, Free),
                (Pools, Reclaim),
                (Shared, Preempt),
            ],
            Affinity::None => vec![
                (Shared, Free),
                (Pools, Free),
                (Pools, Reclaim),
                (Shared, Preempt),
            ],
        };
        // The scheduler does not preempt for DRA devices.
        let wants_devices = unit.pods().any(|pod| {
            pod.spec.claims_devices
                || pod
                    .spec
                    .requests
                    .iter()
                    .any(|(name, _)| self.world.devices.class_serving(name).is_some())
        });
        let is_polite = unit.pods().any(|pod| pod.spec.never_preempts);
        let has_claim = || {
            let pods = unit.pods().collect_vec();
            self.floor.loans.iter().any(|loans| loans.has_claim(&pods))
                && !pods.iter().any(|pod| self.world.may_lack_volume(pod))
        };
        attempts.retain(|(_, way)| match way {
            Free => true,
            _ if unit.uncounted.is_some() => false,
            Reclaim => !is_polite,
            Preempt => !is_polite && !wants_devices,
            Displace => has_claim(),
        });
        if let Some(node) = unit.runs_beside.and_then(|sibling| self.node_of(sibling)) {
            let is_shared = self.world.assignment(&node.name).holder().is_none();
            if attempts
                .iter()
                .any(|(area, _)| (*area == Shared) == is_shared)
            {
                attempts.retain(|(area, _)| (*area == Shared) == is_shared);
            }
        }
        attempts
    }

    pub(super) fn kinds_in(&self, area: Area, unit: &Unit<'a>) -> Vec<Vec<&'a Pod>> {
        let convert = |pod: &&'a Pod| {
            if area == Area::Pools {
                self.waiting.on_pool(self.world, pod)
            } else {
                *pod
            }
        };
        unit.kinds
            .iter()
            .map(|kind| kind.iter().map(convert).collect())
            .collect()
    }

    pub(super) fn sites_in(
        &self,
        area: Area,
        unit: &Unit<'a>,
        pools: &[&'a Arc<Pool>],
    ) -> Vec<Nodes<'a>> {
        if !unit.is_gang() {
            return vec![self.areas.nodes(area, pools)];
        }
        let has_place = unit.runs_beside.and_then(|sibling| self.node_of(sibling));
        if has_place.is_some() {
            self.floor
                .glance_at(self.areas.nodes(area, pools).len() * 10);
        }
        self.areas
            .sites(area, pools, unit.pods().any(uses_gpus), has_place)
    }

    fn try_in(
        &self,
        area: Area,
        way: Way,
        unit: &Unit<'a>,
        pools: &[&'a Arc<Pool>],
    ) -> Option<Trial<'a>> {
        let (kinds, mut sites) = (self.kinds_in(area, unit), self.sites_in(area, unit, pools));
        // A gang is spread over several pools only if none could hold it alone.
        let is_one_pool = |nodes: &Nodes<'a>| {
            nodes
                .iter()
                .map(|node| self.world.assignment(&node.name).holder())
                .all_equal()
        };
        if area == Area::Pools
            && sites.len() > 1
            && sites
                .iter()
                .any(|nodes| is_one_pool(nodes) && could_ever_hold(self.world, nodes, &kinds))
        {
            sites.retain(is_one_pool);
        }
        let mut trials = sites
            .iter()
            .filter_map(|nodes| self.floor.try_all(&kinds, nodes, way));
        if matches!(way, Way::Reclaim | Way::Displace) {
            trials
                .filter(|trial| self.fits_on_record(trial))
                .min_by_key(|trial| self.floor.cost(trial))
        } else {
            trials.next()
        }
    }

    fn fits_on_record(&self, trial: &Trial<'a>) -> bool {
        (trial.placements.iter()).all(|way| {
            self.rooms
                .get(&way.node.name)
                .is_none_or(|rooms| rooms.len() < MAX_ROOMS)
        })
    }

    /// Carries on with the rooms that stand for the unit, unless they are slow and others would not be.
    fn carry_on(&self, unit: &Unit<'a>, pools: &[&'a Arc<Pool>]) -> Option<Trial<'a>> {
        let room = |pod: &'a Pod| {
            Some((
                self.waiting.on_pool(self.world, pod),
                self.standing.get(&pod.uid)?.0,
            ))
        };
        let rooms: Vec<_> = unit
            .pods()
            .map(room)
            .collect::<Option<_>>()
            .filter(|_| !pools.is_empty())?;
        let is_own = |node: &Node| {
            pools
                .iter()
                .any(|pool| self.world.assignment(&node.name).holder() == Some(pool.holder()))
        };
        let trial = self
            .floor
            .try_rooms(&rooms)
            .filter(|_| rooms.iter().all(|(_, node)| is_own(node)))?;
        let cost = self.floor.cost(&trial);
        let way = if cost.stuck > 0 {
            Way::Reclaim
        } else {
            Way::Free
        };
        let other = (cost.stuck + cost.bystanders > 0)
            .then(|| self.try_in(Area::Pools, way, unit, pools))
            .flatten();
        other
            .filter(|other| self.floor.cost(other).stuck == 0)
            .or(Some(trial))
    }

    /// Pods that wait with the scheduler, as those from before the queue was turned on do, would
    /// never get room that the queue hands out at once. So each has the first call on it, for a while.
    pub(super) fn leave_room_for_refused(&mut self, pools: &[&'a Arc<Pool>], effort: usize) {
        let (rules, is_guest) = (&self.world.rules, self.floor.is_guests_turn());
        let is_rival = |pod: &Pod| {
            if is_guest {
                pod.spec.spot_class
            } else {
                pools.iter().any(|pool| waits_for(rules, pool, pod))
            }
        };

        let kinds = self
            .waiting
            .refused
            .iter()
            .filter(|kind| is_rival(kind[0]) && can_be_judged(self.world, kind[0]))
            .collect_vec();
        let nodes = self.areas.nodes(
            if is_guest {
                Area::Everywhere
            } else {
                Area::Pools
            },
            if kinds.is_empty() { &[] } else { pools },
        );
        for kind in kinds {
            for &pod in kind {
                let end = after(
                    self.memory
                        .offered
                        .get(&pod.uid)
                        .copied()
                        .unwrap_or(self.now),
                    PATIENCE,
                );
                if end <= self.now || self.floor.effort() >= effort || self.floor.has_reserved(pod)
                {
                    continue;
                }
                let Some(trial) = self.floor.try_all(&[vec![pod]], &nodes, Way::Free) else {
                    break;
                };
                self.floor.keep(trial);
                self.notes.offered.push(pod.uid.clone());
                self.wake_at(end);
            }
        }
    }

    pub(super) fn place(&mut self, unit: &Unit<'a>, order: &mut Order<'a>) -> Result<(), Wait> {
        let (world, first) = (self.world, unit.first());
        let pools = if self.floor.is_guests_turn() {
            Vec::new()
        } else {
            pools_of(world, first)
        };
        let has_to_wait = needs_queue(
            &world.rules,
            first.intent(),
            first.spec.spot_class,
            unit.is_gang(),
        ) && first.spec.daemon_set.is_none()
            && !world.rules.settings.is_system(&first.key.namespace);
        let is_judged = |pod: &Pod| can_be_judged(world, pod) && !pod.has_other_scheduler();
        let is_unread = |pod: &Pod| has_unread_claims(&world.devices, pod);
        let has_unread_gpus =
            unit.pods().any(is_unread) && unit.pods().all(|pod| is_unread(pod) || !uses_gpus(pod));
        if !has_to_wait
            || has_unread_gpus
            || unit.pods().all(Pod::has_other_scheduler)
            || (!unit.is_gang() && !is_judged(first))
        {
            return self.leave_to_scheduler(unit);
        } else if !unit.pods().all(is_judged) {
            return Err(Wait::GangUnjudged);
        }
        let (attempts, pods) = (self.attempts(unit, &pools), unit.pods().collect_vec());
        let full_quota = self
            .budgets
            .lacking(&pods)
            .filter(|_| attempts.iter().any(|(area, _)| *area == Area::Shared));
        if let Some((area, trial)) = self.find(unit, &pools, &attempts, full_quota.is_none()) {
            return self.take(unit, area, trial, order);
        }
        let could_hold = |area: Area| {
            let kinds = self.kinds_in(area, unit);
            self.sites_in(area, unit, &pools)
                .iter()
                .inspect(|nodes| {
                    self.floor
                        .glance_at(nodes.len() * usize::from(unit.is_gang()));
                })
                .any(|nodes| match &*kinds {
                    [only] if !unit.is_gang() => nodes
                        .iter()
                        .any(|node| could_ever_take(world, node, only[0])),
                    kinds => could_ever_hold(world, nodes, kinds),
                })
        };
        if !unit.fits_at_home
            && !attempts
                .iter()
                .map(|(area, _)| *area)
                .dedup()
                .any(could_hold)
        {
            let since = self
                .notes
                .misfits
                .get(&first.uid)
                .copied()
                .unwrap_or(self.now);
            let grace = since.duration_since(first.created).min(MISFIT_GRACE);
            let settled = after(since, grace).max(after(first.created, SETTLING));
            if unit.is_gang() || (first.spec.borrows() && !self.floor.is_guests_turn()) {
                self.failed
                    .extend(unit.likeness.map(|kind| (kind, Wait::NeverFits)));
                return Err(Wait::NeverFits);
            } else if settled <= self.now {
                return self.leave_to_scheduler(unit);
            }
            self.wake_at(settled);
            self.failed
                .extend(unit.likeness.map(|kind| (kind, Wait::FitsNowhere)));
            return Err(Wait::FitsNowhere);
        }
        let is_held = pools.iter().any(|pool| self.held.contains(&pool.id));
        let wait = match full_quota {
            Some(quota) => Wait::Quota(quota.clone()),
            None if is_held => Wait::HeldForAnother,
            None => Wait::NoRoom,
        };
        self.failed
            .extend(unit.likeness.map(|kind| (kind, wait.clone())));
        let holding = (!is_held).then(|| self.hold(unit, &pools)).flatten();

        Err(holding.unwrap_or(wait))
    }

    /// The first of its attempts that succeeds, unless a pod that will not leave is in its way there.
    fn find(
        &self,
        unit: &Unit<'a>,
        pools: &[&'a Arc<Pool>],
        attempts: &[(Area, Way)],
        has_quota: bool,
    ) -> Option<(Area, Trial<'a>)> {
        let fresh = (attempts
            .iter()
            .filter(|(area, _)| *area != Area::Shared || has_quota))
        .filter_map(|&(area, way)| Some((area, self.try_in(area, way, unit, pools)?)));
        let mut slow = None;
        for (area, trial) in (self
            .carry_on(unit, pools)
            .map(|trial| (Area::Pools, trial))
            .into_iter())
        .chain(fresh)
        {
            if area != Area::Pools || trial.is_clear() || self.floor.cost(&trial).stuck == 0 {
                return Some((area, trial));
            }
            slow.get_or_insert((area, trial));
        }
        let has_hope = |pod: &Pod| {
            self.standing
                .get(&pod.uid)
                .is_some_and(|(_, room)| after(room.since, STUCK_GRACE) > self.now)
        };
        slow.filter(|_| !unit.is_gang() || unit.pods().all(has_hope))
    }

    /// The queue delays only what it understands, and what could run.
    fn leave_to_scheduler(&mut self, unit: &Unit<'a>) -> Result<(), Wait> {
        let pods = unit.pods().collect_vec();
        let members = pods
            .iter()
            .map(|pod| start_anyhow(self.world, pod, self.now))
            .collect_vec();
        match self.budgets.lacking(&pods) {
            Some(quota) if members[0].release.place == Place::Shared => {
                Err(Wait::Quota(quota.clone()))
            }
            _ => self.start(members, &pods),
        }
    }

    fn start(&mut self, members: Vec<Member>, pods: &[&'a Pod]) -> Result<(), Wait> {
        self.steps += pods.len();
        if members[0].release.place == Place::Shared {
            self.budgets.charge(pods.iter().copied());
            if !self.budgets.are_in_force(pods[0]) {
                self.plan.awaits_quota = true;
                return Err(Wait::Starting);
            }
        }
        if let Some(failure) = self.failure_of(pods.iter().copied()) {
            self.wake_at(failure.until);
            return Err(Wait::Starting);
        }
        self.plan.starts.push(Start {
            line: self.line_of(pods[0]),
            members,
        });
        Ok(())
    }

    fn take(
        &mut self,
        unit: &Unit<'a>,
        area: Area,
        trial: Trial<'a>,
        order: &mut Order<'a>,
    ) -> Result<(), Wait> {
        let (world, is_clear) = (self.world, trial.is_clear());
        let placements = self.floor.keep(trial);
        // Only the scheduler can tell whether such a pod will get its volume, and so be worth anybody's place.
        let counts = area == Area::Pools || self.floor.is_guests_turn();
        let needs_room =
            counts && !is_clear && !placements.iter().any(|way| world.may_lack_volume(way.pod));
        for way in placements.iter().filter(|_| counts) {
            order.count(world, way.pod, way.node);
            if needs_room
                || (is_clear
                    && area == Area::Pools
                    && self
                        .standing
                        .get(&way.pod.uid)
                        .is_some_and(|(node, _)| node.name == way.node.name))
            {
                self.keep_room(way);
            }
        }
        if needs_room {
            self.wake_at(after(self.now, LOOK_FOR_STUCK));
            return Err(Wait::MakingRoom(
                placements
                    .iter()
                    .map(|way| way.node.name.clone())
                    .sorted()
                    .dedup()
                    .collect(),
            ));
        }
        if unit.uncounted.is_some() {
            return Err(Wait::Starting);
        }
        let place = match area {
            Area::Pools => Place::Pool,
            _ if world
                .assignment(&placements[0].node.name)
                .holder()
                .is_some() =>
            {
                Place::Borrowed
            }
            _ => Place::Shared,
        };
        // The placements may be of confined copies, which already have what the pods themselves lack.
        let pods = placements
            .iter()
            .map(|way| world.pods.get(&way.pod.key).map_or(way.pod, AsRef::as_ref))
            .collect_vec();
        let members = pods
            .iter()
            .zip(&placements)
            .map(|(pod, way)| Member::new(world, pod, place, Some(way.node), self.now));
        // The scheduler picks its own victims, and by their class those could be `borrow` pods at home.
        let members = members.map(|member| {
            if area == Area::Shared && !is_clear {
                member.fenced()
            } else {
                member
            }
        });
        self.start(members.collect(), &pods)
    }

    fn keep_room(&mut self, way: &Placement<'a>) {
        let for_guest = self.floor.is_guests_turn();
        let old = if for_guest {
            &self.claims
        } else {
            &self.standing
        }
        .get(&way.pod.uid)
        .filter(|(node, _)| node.name == way.node.name);
        let since = old.map_or(whole_second(self.now), |(_, room)| room.since);
        let room = Room {
            queued: true,
            for_guest,
            ..room_for(way.pod, &way.leaving, since)
        };
        if old.is_none() {
            self.steps += 1;
            self.plan
                .new_rooms
                .push((way.node.name.clone(), room.clone()));
        }
        self.rooms.entry(&way.node.name).or_default().push(room);
    }
}

//! One unit's turn: finds it a place, or the reason why it has none.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;

use super::{Round, areas::Area};
use crate::{
    model::{Place, Pod, Pool, Room},
    policy::{
        placement::{Placement, has_unread_claims},
        queue::{
            PATIENCE, SETTLING,
            floor::{Trial, Way},
            models::uses_gpus,
            order::Order,
            pools::pools_of,
            sites::{could_ever_hold, could_ever_take},
            step::{Member, Start, start_anyhow},
            units::Unit,
            wait::Wait,
        },
        rooms::{LOOK_FOR_STUCK, can_be_judged, room_for},
        time::{after, seconds, whole_second},
        world::{queueing::needs_queue, waiting::waits_for},
    },
};

/// How long a pod keeps its place once no node could take it, as while a device plugin restarts.
/// One that has waited less keeps it for only as long again.
const MISFIT_GRACE: SignedDuration = seconds(600);
impl<'a> Round<'a> {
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
            self.now,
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
        let (found, in_the_way) =
            (self.floor.upkeep).noting(|| self.find(unit, &pools, &attempts, full_quota.is_none()));
        if let Some((area, trial)) = found {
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
            None => in_the_way.map_or(Wait::NoRoom, |window| {
                Wait::Maintenance(window.name.to_owned(), window.end)
            }),
        };
        if let Some(window) = in_the_way {
            self.wake_at(window.end);
        }
        self.failed
            .extend(unit.likeness.map(|kind| (kind, wait.clone())));
        let holding = (!is_held).then(|| self.hold(unit, &pools)).flatten();

        Err(holding.unwrap_or(wait))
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
            // Guests that leave for another have minutes of notice, so a stuck one is not as urgent.
            let look = if self.floor.is_guests_turn() {
                seconds(60)
            } else {
                LOOK_FOR_STUCK
            };
            self.wake_at(after(self.now, look));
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

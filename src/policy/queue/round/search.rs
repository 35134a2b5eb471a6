//! Where and how a unit is tried, and in which order. Nothing here changes the round.

use std::{cmp::Reverse, sync::Arc};

use itertools::Itertools;
use jiff::SignedDuration;

use super::{Round, areas::Area};
use crate::{
    api::Affinity,
    model::{Node, Pod, Pool},
    policy::{
        queue::{
            floor::{Site, Trial, Way},
            models::uses_gpus,
            sites::{Nodes, could_ever_hold},
            units::Unit,
        },
        rooms::MAX_ROOMS,
        time::{after, seconds},
    },
};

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
    pub(super) fn attempts(&self, unit: &Unit<'a>, pools: &[&'a Arc<Pool>]) -> Vec<(Area, Way)> {
        use {
            Area::{Everywhere, Granted, Pools, Shared},
            Way::{Displace, Free, Oust, Preempt, Reclaim},
        };
        let (pod, intent) = (unit.first(), unit.first().intent());
        let mut attempts = match intent.affinity {
            _ if self.floor.is_guests_turn() && unit.is_gang() => {
                vec![
                    (Shared, Free),
                    (Granted, Free),
                    (Granted, Oust),
                    (Granted, Displace),
                ]
            }
            _ if self.floor.is_guests_turn() => {
                vec![(Everywhere, Free), (Granted, Oust), (Granted, Displace)]
            }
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
            Oust => self.floor.has_fillers,
            Reclaim => !is_polite && !self.world.is_filler(pod),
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
        let kinds = self.kinds_in(area, unit);
        if unit.is_gang() && !(self.floor).may_hold(&kinds, &self.areas.nodes(area, pools), way) {
            return None;
        }
        let carried_on = (way == Way::Displace)
            .then(|| self.claimed_by(unit))
            .flatten();
        if let Some(trial) = carried_on.and_then(|nodes| self.floor.try_all(&kinds, &nodes, way))
            && self.fits_on_record(&trial)
        {
            return Some(trial);
        }
        let mut sites = self.sites_in(area, unit, pools);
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
        // Where the most is idle, the owners are the least likely to want a gang's nodes back.
        if (area, way) == (Area::Granted, Way::Free) && unit.runs_beside.is_none() {
            sites.sort_by_cached_key(|nodes| {
                let idle = self.floor.idle(nodes, unit.first());
                (!is_one_pool(nodes), Reverse(idle))
            });
        }
        let mut trials = sites
            .iter()
            .filter_map(|nodes| self.floor.try_all(&kinds, nodes, way));
        if matches!(way, Way::Reclaim | Way::Displace | Way::Oust) {
            trials
                .filter(|trial| self.fits_on_record(trial))
                .min_by_key(|trial| self.floor.cost(trial))
        } else {
            trials.next()
        }
    }

    /// The nodes on which guests have had notice for the unit. Any others would cost more.
    fn claimed_by(&self, unit: &Unit<'a>) -> Option<Site<'a>> {
        let nodes = unit.pods().map(|pod| Some(self.claims.get(&pod.uid)?.0));
        let nodes: Vec<_> = nodes.collect::<Option<_>>()?;
        Some(nodes.into_iter().unique_by(|node| &node.name).collect())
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

    /// The first of its attempts that succeeds, unless a pod that will not leave is in its way there.
    pub(super) fn find(
        &self,
        unit: &Unit<'a>,
        pools: &[&'a Arc<Pool>],
        attempts: &[(Area, Way)],
        has_quota: bool,
    ) -> Option<(Area, Trial<'a>)> {
        let fresh = (attempts
            .iter()
            .filter(|(area, _)| *area != Area::Shared || has_quota))
        .filter_map(|&(area, way)| {
            let trial = (self.floor.upkeep).preferring(|| self.try_in(area, way, unit, pools));
            Some((area, trial?))
        });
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
}

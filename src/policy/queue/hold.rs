//! Holding nodes for a unit that has waited too long, so that smaller ones cannot pass it for ever.

use std::sync::Arc;

use ahash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::units::in_some_order;
use crate::{
    model::{Name, Node, Pod, Pool, Quantity},
    policy::{
        World,
        placement::{Candidate, Simulation, share_of_node},
        time::{after, seconds},
    },
};

#[derive(Default)]
pub struct Holds<'a>(HashMap<&'a Name, Hold<'a>>);

/// One node's part in a hold.
#[derive(Clone, Default)]
pub struct Hold<'a> {
    coming: Vec<&'a Pod>,
    /// The residents whose end they wait for.
    awaited: Vec<&'a Pod>,
    /// When the whole unit can start, if time limits tell.
    starts: Option<Timestamp>,
}

/// How long a pod may run on a pool. One that has its node has got the pool's limit already.
pub fn time_limit(pod: &Pod, pool: Option<&Arc<Pool>>) -> Option<SignedDuration> {
    let of_pool = pool
        .and_then(|pool| pool.queue.max_run_seconds)
        .filter(|_| pod.node.is_none());
    (pod.spec
        .time_limit
        .into_iter()
        .chain(of_pool.map(|limit| seconds(limit.into()))))
    .min()
}

/// When a pod that is on this node, or starts there now, will have gone at the latest.
pub fn latest_end(world: &World, pod: &Pod, node: &Node, now: Timestamp) -> Option<Timestamp> {
    if let Some(delete) = &pod.termination {
        return Some(after(delete.began, delete.grace));
    }
    let start = if pod.node.is_some() { pod.bound } else { now };
    // Only owners get a pool's limit.
    let pool = (world.pool_of(&node.name)).filter(|_| !world.is_guest(pod, &node.name));
    Some(after(after(start, time_limit(pod, pool)?), pod.spec.grace))
}

/// Whether a resident would be removed for this pod.
pub fn gives_way(world: &World, node: &Node, resident: &Pod, to: &Pod) -> bool {
    !to.spec.never_preempts
        && (world.is_guest(resident, &node.name) || resident.spec.rank() < to.spec.rank())
}

impl<'a> Holds<'a> {
    /// Of these nodes, those that will be free soonest for all of these pods, and when that is.
    pub fn find(
        world: &'a World,
        kinds: &[Vec<&'a Pod>],
        nodes: &[&'a Node],
        now: Timestamp,
    ) -> Option<(Timestamp, Self)> {
        in_some_order(kinds, |kinds| Self::find_in_order(world, kinds, nodes, now))
    }

    fn find_in_order(
        world: &'a World,
        kinds: &[Vec<&'a Pod>],
        nodes: &[&'a Node],
        now: Timestamp,
    ) -> Result<(Timestamp, Self), usize> {
        let bid = |simulation: &Simulation<'a>, candidate: &Candidate<'a>, node: &&'a Node| {
            let end = |resident: &Pod| match resident {
                _ if gives_way(world, node, resident, candidate.pod) => Some(Timestamp::MIN),
                _ if resident.spec.daemon_set.is_some() || resident.spec.mirror => None,
                _ => Some(latest_end(world, resident, node, now).unwrap_or(Timestamp::MAX)),
            };
            let placement = simulation.try_on(candidate, node, end)?;
            let awaited = || {
                placement
                    .leaving
                    .iter()
                    .filter(|resident| !gives_way(world, node, resident, candidate.pod))
            };
            let share: f64 = awaited()
                .map(|resident| share_of_node(world, resident, node))
                .sum();
            let free = awaited()
                .filter_map(|resident| end(resident))
                .max()
                .unwrap_or(now);
            Some((
                (free, Quantity::nearest(share), awaited().count()),
                placement,
            ))
        };
        // Pods that have only just been promised a node will end too, so they do not rule it out.
        let mut simulation = Simulation::new(world, |_| false);
        let (mut holds, mut latest) = (Self::default(), now);
        for (number, kind) in kinds.iter().enumerate() {
            let placed = simulation.place_alike(kind, nodes, bid);
            if placed.len() < kind.len() {
                return Err(number);
            }
            for (node, placement) in placed {
                let awaited = placement
                    .leaving
                    .iter()
                    .filter(|resident| !gives_way(world, node, resident, placement.pod));
                let ends = awaited.map(|resident| {
                    latest_end(world, resident, node, now).unwrap_or(Timestamp::MAX)
                });
                latest = ends.fold(latest, Timestamp::max);
                let hold = holds.0.entry(&node.name).or_default();
                hold.coming.push(placement.pod);
                hold.awaited = placement.leaving;
            }
        }
        for hold in holds.0.values_mut() {
            hold.starts = Some(latest).filter(|time| *time < Timestamp::MAX);
        }
        Ok((latest, holds))
    }

    pub fn nodes(&self) -> Vec<Name> {
        let mut names: Vec<_> = self.0.keys().copied().cloned().collect();
        names.sort();
        names
    }

    pub fn add(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Whether the pod may start on the node without delaying those that it is held for.
    pub fn allow(
        &self,
        world: &World,
        simulation: &Simulation<'a>,
        pod: &'a Pod,
        node: &'a Node,
        now: Timestamp,
    ) -> bool {
        let Some(hold) = self.0.get(&node.name) else {
            return true;
        };
        let first = hold.coming[0];
        let ends_in_time = |pod: &Pod| {
            latest_end(world, pod, node, now)
                .zip(hold.starts)
                .is_some_and(|(end, start)| end <= start)
        };
        let will_be_gone = |other: &Pod| {
            gives_way(world, node, other, first)
                || ends_in_time(other)
                || hold.awaited.iter().any(|awaited| awaited.uid == other.uid)
        };
        pod.spec.rank() > first.spec.rank()
            || will_be_gone(pod)
            || simulation.has_space(node, &[&hold.coming[..], &[pod]].concat(), will_be_gone)
    }
}

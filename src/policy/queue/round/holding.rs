//! Whom a pool's nodes are held for in this round.

use std::sync::Arc;

use itertools::Itertools;

use super::{Round, areas::Area};
use crate::{
    model::{Node, Pod, Pool},
    policy::{
        queue::{Holding, hold::Holds, units::Unit, wait::Wait},
        time::{after, seconds},
    },
};

impl<'a> Round<'a> {
    /// Holds nodes for a unit that has found no room, if it has waited long enough.
    pub(super) fn hold(&mut self, unit: &Unit<'a>, pools: &[&'a Arc<Pool>]) -> Option<Wait> {
        let pool = pools.first()?;
        let own = self
            .incumbent
            .filter(|(holder, _)| holder.uid == unit.first().uid)
            .map(|(_, holding)| holding);
        let is_taken = |(holder, _): (&Pod, _)| {
            own.is_none() && holder.spec.rank() >= unit.first().spec.rank()
        };
        if self.incumbent.is_some_and(is_taken) && !unit.goes_first {
            return None;
        }
        // A gang that has lost its place as a guest does not wait out that time again.
        let waits_since = if unit.is_gang() {
            unit.since
        } else {
            unit.created()
        };
        let due = after(waits_since, seconds(pool.queue.hold_after_seconds.into()));
        if due > self.now && !unit.goes_first {
            self.wake_at(due);
            return None;
        }
        let (world, kinds, all) = (
            self.world,
            self.kinds_in(Area::Pools, unit),
            self.areas.nodes(Area::Pools, pools),
        );
        let seen = (
            all.len(),
            all.iter()
                .map(|node| self.floor.survey.of(node).serial)
                .max()?,
        );
        let find = |nodes: &[&'a Node]| {
            let is_open = |node: &&Node| self.floor.upkeep.forbidding(unit.first(), node).is_none();
            Holds::find(
                world,
                &kinds,
                &nodes.iter().copied().filter(is_open).collect_vec(),
                self.now,
            )
        };
        // While no pod has come or gone, the same nodes are still the best.
        let same = own.filter(|own| own.seen == seen).and_then(|own| {
            find(
                &all.iter()
                    .copied()
                    .filter(|node| own.nodes.binary_search(&node.name).is_ok())
                    .collect_vec(),
            )
        });
        let best = || {
            self.sites_in(Area::Pools, unit, pools)
                .iter()
                .filter_map(|site| find(site))
                .min_by_key(|(starts, _)| *starts)
        };
        let (_, holds) = same.or_else(best)?;
        let (nodes, since) = (holds.nodes(), own.map_or(self.now, |own| own.since));
        let holding = Holding {
            first: unit.first().uid.clone(),
            since,
            nodes: nodes.clone(),
            seen,
        };
        self.notes.holders.insert(pool.id.clone(), holding);
        self.held.extend(pools.iter().map(|pool| &pool.id));
        self.floor.holds.add(holds);
        Some(Wait::Holding(nodes))
    }
}

//! The order of a line: the highest tier, then the user who has had the least, then the oldest.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
};

use ahash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::{PastUse, past::HOURS_AHEAD, survey::Survey, units::Unit};
use crate::{
    model::{Name, Node, Pod, Pool, Quantity},
    policy::{World, placement::share_of_node},
};

/// Hands out one line's units. Each one that starts changes the order of the rest.
#[derive(Default)]
pub struct Order<'a> {
    /// What each user has had, in node-hours.
    had: HashMap<&'a Name, f64>,
    is_by_user: bool,
    /// The lowest first.
    tiers: Vec<Vec<Unit<'a>>>,
    /// The units of the present tier, for each of its users.
    backlogs: Vec<VecDeque<Unit<'a>>>,
    turns: BinaryHeap<Reverse<(Quantity, Timestamp, usize)>>,
    /// The backlog that the last unit came from. It takes its next turn once that unit is settled.
    last: Option<usize>,
    parked: Vec<usize>,
}

impl<'a> Order<'a> {
    /// `units` are the oldest first. A line with no pools goes by tier and age alone.
    pub fn new(
        world: &'a World,
        survey: &'a Survey,
        pools: &[&Arc<Pool>],
        past: &'a PastUse,
        units: Vec<Unit<'a>>,
        now: Timestamp,
    ) -> Self {
        let is_by_user =
            !pools.is_empty() && !units.iter().map(|unit| unit.first().user()).all_equal();
        let tiers = units
            .into_iter()
            .into_group_map_by(|unit| unit.first().spec.rank());
        let mut order = Self {
            is_by_user,
            tiers: tiers
                .into_iter()
                .sorted_by_key(|(rank, _)| *rank)
                .map(|(_, tier)| tier)
                .collect(),
            ..Self::default()
        };
        for pool in pools.iter().filter(|_| is_by_user) {
            for (user, hours) in past.of(&pool.id, now) {
                *order.had.entry(user).or_default() += hours;
            }
            for (user, running) in world
                .held_by(&pool.holder())
                .flat_map(|node| &survey.of(node).uses)
            {
                *order.had.entry(user).or_default() += running.with_outlook(now);
            }
        }
        order
    }

    /// For one group's guests, which have no tiers. `had` has each of their users.
    pub fn of_guests(had: &HashMap<&'a Name, f64>, units: Vec<Unit<'a>>) -> Self {
        let users = units.iter().map(|unit| unit.first().user());
        Self {
            had: users.dedup().map(|user| (user, had[user])).collect(),
            is_by_user: true,
            tiers: vec![units],
            ..Self::default()
        }
    }

    /// Counts a pod that has, or is about to have, its place.
    pub fn count(&mut self, world: &World, pod: &'a Pod, node: &Node) {
        if self.is_by_user {
            *self.had.entry(pod.user()).or_default() +=
                share_of_node(world, pod, node) * HOURS_AHEAD;
        }
    }

    fn line_up(&mut self, backlog: usize) {
        if let Some(unit) = self.backlogs[backlog].front() {
            let had = self
                .had
                .get(unit.first().user())
                .copied()
                .unwrap_or_default();
            self.turns.push(Reverse((
                Quantity::nearest(had * 1000.0),
                unit.since,
                backlog,
            )));
        }
    }

    /// Takes the last unit back. Its user has no further turn until [`Self::resume`].
    pub fn park(&mut self, unit: Unit<'a>) {
        if let Some(backlog) = self.last.take() {
            self.backlogs[backlog].push_front(unit);
            self.parked.push(backlog);
        }
    }

    pub fn resume(&mut self) {
        while let Some(backlog) = self.parked.pop() {
            self.line_up(backlog);
        }
    }

    /// What the next unit's user has had, and since when it waits.
    pub fn front(&mut self) -> Option<(Quantity, Timestamp)> {
        if let Some(backlog) = self.last.take() {
            self.line_up(backlog);
        }
        if self.turns.is_empty() {
            let (tier, mut places) = (self.tiers.pop()?, HashMap::default());
            self.backlogs.clear();
            for unit in tier {
                let user = self.is_by_user.then(|| unit.first().user());
                let place = *places.entry(user).or_insert_with(|| {
                    self.backlogs.push(VecDeque::new());
                    self.backlogs.len() - 1
                });
                self.backlogs[place].push_back(unit);
            }
            (0..self.backlogs.len()).for_each(|backlog| self.line_up(backlog));
        }
        self.turns
            .peek()
            .map(|Reverse((had, since, _))| (*had, *since))
    }

    pub fn next(&mut self) -> Option<Unit<'a>> {
        self.front()?;
        let Reverse((.., backlog)) = self.turns.pop()?;
        self.last = Some(backlog);
        self.backlogs[backlog].pop_front()
    }
}

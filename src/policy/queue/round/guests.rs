//! The guests' line. The group that borrows least for its share goes first, and within it the user who has had the least.

use std::{cmp::Reverse, collections::BinaryHeap};

use ahash::HashMap;
use itertools::Itertools;

use super::{LINE_STEPS, Round};
use crate::{
    model::{Name, Quantity},
    policy::{
        queue::{PastUse, order::Order, units::Unit},
        rooms::MAX_EFFORT,
    },
};

impl<'a> Round<'a> {
    /// `units` are the plain guests. The `borrow` pods that found no place at home join them.
    pub fn walk_guests(&mut self, mut units: Vec<Unit<'a>>, past: &'a PastUse) {
        self.note_uncounted(&units);
        units.append(&mut self.borrowers);
        if units.is_empty() {
            return;
        }
        units.sort_by_key(|unit| unit.since);
        self.failed.clear();
        self.floor
            .turn_to_guests(std::mem::take(&mut self.expected_guests));
        // However long the pools' lines are, this one moves.
        let (steps, effort) = (self.steps + LINE_STEPS, self.floor.effort() + MAX_EFFORT);
        self.leave_room_for_refused(&[], effort - MAX_EFFORT / 2);
        // Others have had notice for these, so they have the first call on any room.
        let claimed = |unit: &Unit<'a>| {
            unit.pods()
                .find_map(|pod| Some(self.claims.get(&pod.uid)?.1.since))
        };
        let ahead = units.extract_if(.., |unit| unit.goes_first || claimed(unit).is_some());
        let ahead = ahead
            .map(|unit| (claimed(&unit), unit))
            .sorted_by_key(|(since, _)| (since.is_none(), *since));
        for (since, unit) in ahead {
            self.settle(
                &unit,
                &mut Order::default(),
                usize::MAX,
                since.map_or(effort, |_| usize::MAX),
            );
        }
        let had = self.had_as_guests(&units, past);
        let Some(loans) = &self.floor.loans else {
            return;
        };
        let mut keys = HashMap::default();
        let groups = units
            .into_iter()
            .into_group_map_by(|unit| match unit.likeness {
                Some(kind) => *keys.entry(kind).or_insert_with(|| loans.key(unit.first())),
                None => loans.key(unit.first()),
            });
        let mut groups = (groups.into_iter().sorted_by_key(|(key, _)| *key))
            .map(|(key, units)| (key, Order::of_guests(&had, units)))
            .collect_vec();
        let (mut turns, mut due) = (BinaryHeap::new(), (0..groups.len()).collect_vec());
        loop {
            for index in due.drain(..) {
                let (key, order) = &mut groups[index];
                let ratio = self
                    .floor
                    .loans
                    .as_ref()
                    .map(|loans| Quantity::nearest(loans.ratio(*key) * 1000.0));
                turns.extend(order.front().map(|front| Reverse((ratio, front, index))));
            }
            let Some(Reverse((.., index))) = turns.pop() else {
                break;
            };
            let order = &mut groups[index].1;
            if let Some(unit) = order.next() {
                self.settle(&unit, order, steps, effort);
            }
            due.push(index);
        }
        if let Some(time) = self.floor.ripens.get() {
            self.wake_at(time);
        }
    }

    /// What the users of these units have had of other people's nodes, in node-hours.
    fn had_as_guests(&self, units: &[Unit<'a>], past: &'a PastUse) -> HashMap<&'a Name, f64> {
        let mut had: HashMap<_, _> = units
            .iter()
            .map(|unit| (unit.first().user(), 0.0))
            .collect();
        if had.len() > 1 {
            let guests = self
                .world
                .nodes
                .values()
                .flat_map(|node| &self.floor.survey.of(node).guests);
            let running =
                guests.map(|guest| (guest.pod.user(), guest.running.with_outlook(self.now)));
            for (user, hours) in running.chain(past.of_guests(self.now)) {
                had.entry(user).and_modify(|sum| *sum += hours);
            }
        }
        had
    }
}

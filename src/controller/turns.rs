//! A queue in which groups take turns, so that a long line of one does not hold up the others.

use std::collections::{HashMap, VecDeque};

use crate::model::Holder;

/// Whose node the work is for, if anybody's.
pub type Group = Option<Holder>;

#[derive(educe::Educe)]
#[educe(Default)]
pub struct Turns<T> {
    order: VecDeque<Group>,
    lines: HashMap<Group, VecDeque<T>>,
    len: usize,
}

impl<T> Turns<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, group: Group, item: T) {
        let line = self.lines.entry(group.clone()).or_default();
        if line.is_empty() {
            self.order.push_back(group);
        }
        line.push_back(item);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let group = self.order.pop_front()?;
        let line = self.lines.get_mut(&group)?;
        let item = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&group);
        } else {
            self.order.push_back(group);
        }
        self.len -= 1;
        Some(item)
    }

    /// Takes the oldest item of the longest line, unless it is that line's only one.
    pub fn shed(&mut self) -> Option<T> {
        let line = self.lines.values_mut().max_by_key(|line| line.len())?;
        let item = if line.len() > 1 {
            line.pop_front()
        } else {
            None
        }?;
        self.len -= 1;
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_line_does_not_wait_for_a_long_one_nor_pay_for_it() {
        let mut turns = Turns::default();
        for item in 1..=4 {
            turns.push(None, item);
        }
        turns.push(Some(Holder::Unclaimed), 10);
        assert_eq!(turns.shed(), Some(1));
        assert_eq!(
            std::iter::from_fn(|| turns.pop()).collect::<Vec<_>>(),
            [2, 10, 3, 4]
        );
    }
}

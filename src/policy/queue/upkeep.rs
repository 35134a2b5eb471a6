//! Keeps pods from starting on a node so that they run into its maintenance.

use std::cell::Cell;

use jiff::Timestamp;

use super::hold::latest_end;
use crate::{
    model::{Node, Pod, Window},
    policy::World,
};

pub struct Upkeep<'a> {
    world: &'a World,
    now: Timestamp,
    /// Whether a pod with no time limit is to keep away from any maintenance to come, and whether one has.
    is_wary: Cell<bool>,
    has_shunned: Cell<bool>,
    /// Of the windows that have kept a pod off, the first to end.
    in_the_way: Cell<Option<Window<'a>>>,
}

/// The node's next window, and whether it rules a start at this time out.
fn next_window<'a>(
    world: &'a World,
    pod: &Pod,
    node: &Node,
    time: Timestamp,
) -> Option<(Window<'a>, bool)> {
    let window = world
        .assignment(&node.name)
        .effective()?
        .maintenance(&node.name, time)?;
    let reaches_it = latest_end(world, pod, node, time).is_some_and(|end| end > window.start);
    Some((window, window.start <= time || reaches_it))
}

/// The first time from `time` on at which maintenance lets the pod start on this node.
pub fn first_start(world: &World, pod: &Pod, node: &Node, mut time: Timestamp) -> Timestamp {
    while let Some((window, true)) = next_window(world, pod, node, time) {
        time = window.end;
    }
    time
}

impl<'a> Upkeep<'a> {
    pub fn new(world: &'a World, now: Timestamp) -> Self {
        Self {
            world,
            now,
            is_wary: Cell::new(false),
            has_shunned: Cell::new(false),
            in_the_way: Cell::new(None),
        }
    }

    /// The window that is on, or that the pod's time limit reaches into.
    pub fn forbidding(&self, pod: &Pod, node: &Node) -> Option<Window<'a>> {
        let (window, forbids) = next_window(self.world, pod, node, self.now)?;
        forbids.then_some(window)
    }

    pub fn allows(&self, pod: &Pod, node: &Node) -> bool {
        match next_window(self.world, pod, node, self.now) {
            Some((window, true)) => {
                let earlier = self.in_the_way.get().filter(|other| other.end < window.end);
                self.in_the_way.set(earlier.or(Some(window)));
                false
            }
            Some(_)
                if self.is_wary.get() && latest_end(self.world, pod, node, self.now).is_none() =>
            {
                self.has_shunned.set(true);
                false
            }
            _ => true,
        }
    }

    /// Has `find` look for a place with no maintenance ahead, and only then for any.
    pub fn preferring<T>(&self, find: impl Fn() -> Option<T>) -> Option<T> {
        self.is_wary.set(true);
        let found = find();
        self.is_wary.set(false);
        let looks_again = self.has_shunned.take();
        found.or_else(|| looks_again.then(find)?)
    }

    /// Also returns a window that was in the way of `find`.
    pub fn noting<T>(&self, find: impl FnOnce() -> T) -> (T, Option<Window<'a>>) {
        self.in_the_way.set(None);
        (find(), self.in_the_way.take())
    }
}

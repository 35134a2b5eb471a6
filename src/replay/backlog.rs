//! The jobs that wait, of which the planner is shown only as many as could matter.
//!
//! One user's like jobs have their turns the oldest first, and where one finds no place the later
//! ones find none. So a round needs only enough of them that one is left waiting, and a long line
//! costs no more than a short one.

use std::collections::VecDeque;

use ahash::HashMap;

use super::Job;

/// A group, a user, a number of GPUs, and the power of two that a time limit is in.
pub type Likeness = (usize, u32, u32, Option<u32>);

pub fn likeness(job: &Job) -> Likeness {
    let limit = job.time_limit.and_then(u32::checked_ilog2);
    (job.group, job.user, job.gpus, limit)
}

#[derive(Default)]
struct Line {
    shown: usize,
    hidden: VecDeque<usize>,
}

#[derive(Default)]
pub struct Backlog(HashMap<Likeness, Line>);

impl Backlog {
    pub fn push(&mut self, likeness: Likeness, job: usize) {
        self.0.entry(likeness).or_default().hidden.push_back(job);
    }

    /// The jobs to show, so that `count` are shown.
    pub fn reveal(&mut self, likeness: Likeness, count: usize) -> Vec<usize> {
        let Some(line) = self.0.get_mut(&likeness) else {
            return Vec::new();
        };
        let more = count.saturating_sub(line.shown).min(line.hidden.len());
        line.shown += more;
        line.hidden.drain(..more).collect()
    }

    /// Whether hidden jobs would have had a turn in a round that has served so many.
    pub fn ran_dry(&self, likeness: Likeness, served: usize) -> bool {
        (self.0.get(&likeness)).is_some_and(|line| served >= line.shown && !line.hidden.is_empty())
    }

    /// For a shown job that waits no more.
    pub fn leave(&mut self, likeness: Likeness) {
        if let Some(line) = self.0.get_mut(&likeness) {
            line.shown -= 1;
            if line.shown == 0 && line.hidden.is_empty() {
                self.0.remove(&likeness);
            }
        }
    }
}

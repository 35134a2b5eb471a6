//! Plays a site's history through the operator's own decisions, under a clock that jumps.
//!
//! Admission, the queue's planner and the eviction clock decide everything. The code here only
//! stands in for what surrounds them: the API server, the scheduler, the Job controller and the ledger.

mod backlog;
mod history;
mod offers;
mod outcome;
mod player;
mod stage;

use serde::Serialize;

pub use self::{
    history::{Group, History, Job, Shape},
    outcome::{Delays, Outcome},
    player::play,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Policy {
    /// Each lab has its own machines, in Condo's queue.
    Alone,
    /// Guests come, and owners stay at home.
    Lend,
    /// Owners borrow too.
    Borrow,
}

impl Policy {
    pub const ALL: [Self; 3] = [Self::Alone, Self::Lend, Self::Borrow];
}

#[derive(Clone, Copy, Debug, educe::Educe)]
#[educe(Default)]
pub struct Options {
    /// Whether a displaced job loses only its last five minutes.
    pub checkpoints: bool,
    /// How many of one user's like jobs the planner is shown at first. It changes only the speed.
    #[educe(Default = 2)]
    pub shown: usize,
}

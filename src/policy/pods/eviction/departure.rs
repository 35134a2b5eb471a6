//! Recognizes that a pod has lost its place.

use jiff::Timestamp;

use crate::model::{Disruption, Notice, Pod};

#[derive(Clone, Debug, PartialEq)]
pub enum Departure<'a> {
    Preempted,
    Evicted(&'a Notice),
}

impl<'a> Departure<'a> {
    /// For a pod that was deleted at this time.
    pub fn of(pod: &'a Pod, time: Timestamp) -> Option<Self> {
        match pod.disruption? {
            Disruption::Preemption => Some(Self::Preempted),
            Disruption::Other => (pod.notice.as_deref())
                .filter(|notice| notice.deadline <= time)
                .map(Self::Evicted),
        }
    }
}

/// Why a pod lost its place, if it did so between two versions of it. A pod starts to terminate
/// only once, so each is counted once, however often its delete was tried.
pub fn departure<'a>(old: &'a Pod, new: Option<&'a Pod>, now: Timestamp) -> Option<Departure<'a>> {
    let new = new.filter(|new| new.uid == old.uid);
    if old.termination.is_some() || new.is_some_and(|new| new.termination.is_none()) {
        return None;
    }
    Departure::of(new.unwrap_or(old), now)
}

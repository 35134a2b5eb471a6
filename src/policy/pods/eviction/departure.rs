//! Recognizes that a pod has lost its place.

use jiff::Timestamp;

use crate::model::{Disruption, Notice, Pod};

#[derive(Clone, Debug, PartialEq)]
pub enum Departure<'a> {
    Preempted,
    Evicted(&'a Notice),
}

/// Why a pod lost its place, if it did so between two versions of it. A pod starts to terminate
/// only once, so each is counted once, however often its delete was tried.
pub fn departure<'a>(old: &'a Pod, new: Option<&'a Pod>, now: Timestamp) -> Option<Departure<'a>> {
    let new = new.filter(|new| new.uid == old.uid);
    if old.termination.is_some() || new.is_some_and(|new| new.termination.is_none()) {
        return None;
    }
    let last = new.unwrap_or(old);
    match last.disruption? {
        Disruption::Preemption => Some(Departure::Preempted),
        Disruption::Other => (last.notice.as_deref())
            .filter(|notice| notice.deadline <= now)
            .map(Departure::Evicted),
    }
}

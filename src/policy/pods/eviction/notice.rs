//! Turns a pod's reasons to leave into one notice.

use jiff::{SignedDuration, Timestamp};

use super::{
    Resident,
    reasons::{Cause, Deadline, Timing, causes},
};
use crate::{
    model::Notice,
    policy::{
        Class,
        time::{after, seconds, whole_second},
    },
};

/// A deadline that is known in advance is announced this much early, so that rounding does not move it.
const HEAD_START: SignedDuration = seconds(2);
/// A notice starts to run at a whole second, and this leaves at least one for it to be written.
const DELIVERY: SignedDuration = SignedDuration::from_millis(1999);

/// The notice that a pod should be under.
pub struct Due {
    pub notice: Notice,
    /// When to remove the pod.
    pub at: Timestamp,
}

/// The notice, if any, and when the answer may change by the clock alone.
pub fn decide(
    resident: &Resident<'_>,
    landed: Option<Timestamp>,
) -> (Option<Due>, Option<Timestamp>) {
    let mut wake = (resident.managed.next_check()).filter(|_| resident.class == Class::Spot);
    let mut current = Vec::new();
    for cause in causes(resident) {
        match postponed_until(resident, cause.timing) {
            Some(time) => wake = wake.into_iter().chain([time]).min(),
            None => current.push(notice_for(resident, &cause, landed)),
        }
    }
    let first = (current.into_iter()).min_by_key(|due| (due.notice.deadline, due.notice.reason));
    (first, wake)
}

/// When to announce a deadline that is still too far off to be announced now.
fn postponed_until(resident: &Resident<'_>, timing: Timing) -> Option<Timestamp> {
    let (Deadline::NotBefore(target) | Deadline::Exactly(target)) = timing.deadline else {
        return None;
    };
    let managed = resident.managed;
    let announced = resident.pod.notice.as_ref().map(|notice| notice.deadline);
    let time = after(target, -(managed.effective.notice() + HEAD_START));
    (!timing.announce_now && Some(target) > announced && time > managed.now).then_some(time)
}

fn notice_for(resident: &Resident<'_>, cause: &Cause, landed: Option<Timestamp>) -> Due {
    let Resident { managed, pod, .. } = resident;
    let given = match &pod.notice {
        Some(notice) => landed.map_or(notice.given, |landed| landed.max(notice.given)),
        None => whole_second(after(managed.now, DELIVERY)),
    };
    let full_notice = after(given, managed.effective.notice());
    let promised =
        (pod.notice.as_ref()).map_or(full_notice, |notice| notice.deadline.max(full_notice));
    let deadline = match cause.timing.deadline {
        Deadline::AfterNotice => promised,
        Deadline::NotBefore(target) => promised.max(target),
        Deadline::Exactly(target) => target,
    };
    let (node, detail) = (&managed.node.name, &cause.detail);
    let explanation = match managed.pool() {
        Some(pool) => format!("node {node} belongs to pool {}, and {detail}", pool.id),
        None => format!("node {node} is set aside for spot pods, and {detail}"),
    };
    Due {
        notice: Notice {
            reason: cause.reason,
            given,
            deadline,
            explanation,
        },
        at: after(deadline, cause.timing.margin),
    }
}

//! The eviction clock: who has to leave a node, and when.

mod departure;
mod notice;
mod reasons;
mod removal;
mod resident;

use jiff::Timestamp;

pub use self::{
    departure::{Departure, departure},
    removal::is_overdue,
};
use self::{notice::Due, resident::Resident};
use super::tolerations;
use crate::{
    model::{DaemonSet, Pod, first_match},
    policy::{Class, ManagedNode, PodPlan, Step},
};

/// `managed` is `None` on a node that is not granted, and `set` is the DaemonSet that the pod names.
/// `notice_landed` is the earliest start of a notice whose write was slow.
pub fn plan_bound_pod(
    managed: Option<&ManagedNode<'_>>,
    pod: &Pod,
    set: Option<&DaemonSet>,
    notice_landed: Option<Timestamp>,
) -> PodPlan {
    let shows_notice = pod.notice.is_some() || pod.shown_deadline.is_some();
    let withdraw = (shows_notice && pod.termination.is_none()).then_some(Step::Withdraw);
    let Some(managed) = managed.filter(|managed| !pod.finished && !managed.never_evicts(pod, set))
    else {
        return PodPlan::now(withdraw);
    };
    let resident = Resident::new(managed, pod);
    let (due, wake) = notice::decide(&resident, notice_landed);
    // A stranger must not outlast its deadline by terminating slowly, so it gets notice too.
    let still_needs_notice = resident.has_overlong_termination() && pod.notice.is_none();
    if pod.termination.is_some() && !still_needs_notice {
        return removal::plan_terminating(&resident, due.as_ref().map(|due| &due.notice));
    }
    let Some(Due { notice, at }) = due else {
        let step = withdraw.or_else(|| missing_tolerations(&resident));
        return PodPlan { step, wake };
    };
    let has_notice = pod.notice.is_some();
    // A pod that goes before the deadline that it was told has to be told why first.
    let is_told = pod
        .notice
        .as_ref()
        .is_some_and(|told| told.deadline <= managed.now || **told == notice);
    if is_told && at <= managed.now {
        return removal::plan_due(&resident, at);
    }
    let is_shown = pod.notice.as_deref() == Some(&notice)
        && pod.shown_deadline.as_deref() == Some(&notice.deadline.to_string());
    let step = if !is_shown && (has_notice || managed.is_recorded()) {
        Some(Step::Announce(notice))
    } else {
        missing_tolerations(&resident)
    };
    let wake = wake.into_iter().chain(has_notice.then_some(at)).min();
    PodPlan { step, wake }
}

/// An owner that is older than its pool gets the tolerations before a NoExecute taint lands.
fn missing_tolerations(resident: &Resident<'_>) -> Option<Step> {
    let Resident { managed, pod, .. } = resident;
    let is_untolerated = |taint| first_match(&pod.spec.tolerations, taint).is_none();
    let pool = managed.pool()?;
    (resident.class == Class::Owner && managed.evicting_taints().any(is_untolerated))
        .then(|| Step::Tolerate(tolerations::missing(pod, tolerations::for_owner(pool))))
}

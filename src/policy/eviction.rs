//! The eviction clock: who has to leave a node, and when.

use jiff::{SignedDuration, Timestamp};

use super::{Class, Tenure, after, owner_tolerations, repair::missing, seconds, whole_second};
use crate::{
    api::Effect,
    model::{DaemonSet, Disruption, Notice, Pod, Reason, Termination, Toleration, first_match},
};

/// Notice of a known target is given this much early, so that rounding does not make it late.
const LEAD: SignedDuration = seconds(2);
/// Time for a notice to be written before it starts to run, with rounding up to a whole second.
const DELIVERY: SignedDuration = SignedDuration::from_millis(1249);
/// How long past the longest grace period a guest may hold a node.
const PATIENCE: SignedDuration = seconds(10);
/// How long the scheduler waits for volumes between choosing a node and binding the pod to it.
const PROVISIONING: SignedDuration = seconds(600);
/// Times that the API server stored were cut to seconds, so the event itself was up to this later.
const ROUNDING: SignedDuration = seconds(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodPlan {
    pub step: Option<Step>,
    /// When to look again even if nothing changes.
    pub wake: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Tolerate(Vec<Toleration>),
    /// It waits for pools that no longer exist.
    ReportStranded,
    Announce(Notice),
    Withdraw,
    /// Through the Eviction API, which a disruption budget can refuse.
    Evict {
        grace: SignedDuration,
    },
    Delete {
        grace: SignedDuration,
    },
    ForceDelete,
}

struct Cause {
    reason: Reason,
    /// `None` is as soon as notice allows.
    target: Option<Timestamp>,
    explanation: String,
}

/// `tenure` is `None` on a node that is not granted, and `set` is the DaemonSet that the pod names.
pub fn plan_bound_pod(tenure: Option<&Tenure<'_>>, pod: &Pod, set: Option<&DaemonSet>) -> PodPlan {
    let withdraw =
        (pod.notice.is_some() || pod.shown_deadline.is_some()) && pod.termination.is_none();
    let withdraw = withdraw.then_some(Step::Withdraw);
    let Some(tenure) = tenure.filter(|tenure| !pod.finished && !tenure.never_evicts(pod, set))
    else {
        return PodPlan {
            step: withdraw,
            wake: None,
        };
    };
    let class = tenure.class_of(pod);
    let (notice, wake) = notice_for(tenure, pod, class);
    // A long grace period must not outlast a deadline, so a stranger that has one gets notice too.
    let cap = tenure.rules.settings.max_grace();
    let lingers =
        |own: &Termination| class == Class::Regular && own.grace > cap && pod.notice.is_none();
    if pod.termination.as_deref().is_some_and(|own| !lingers(own)) {
        return plan_terminating(tenure, pod, class, notice.as_ref());
    }
    let untolerated = |taint| first_match(&pod.shape.tolerations, taint).is_none();
    let tolerate = (tenure.terms.pool.as_ref())
        .filter(|_| class == Class::Owner && tenure.evicting_taints().any(untolerated))
        .map(|pool| Step::Tolerate(missing(pod, owner_tolerations(pool))));
    let Some(notice) = notice else {
        return PodPlan {
            step: withdraw.or(tolerate),
            wake,
        };
    };
    let due = due_time(&notice);
    if pod.notice.is_some() && due <= tenure.now {
        return plan_removal(tenure, pod, class, due);
    }
    let is_shown = pod.notice.as_deref() == Some(&notice)
        && pod.shown_deadline.as_deref() == Some(&notice.deadline.to_string());
    let may_announce = pod.notice.is_some() || tenure.is_recorded();
    PodPlan {
        step: (!is_shown && may_announce)
            .then_some(Step::Announce(notice))
            .or(tolerate),
        wake: wake
            .into_iter()
            .chain(pod.notice.as_ref().map(|_| due))
            .min(),
    }
}

/// The notice that the pod should be under, and when that may change.
fn notice_for(tenure: &Tenure<'_>, pod: &Pod, class: Class) -> (Option<Notice>, Option<Timestamp>) {
    let (now, period) = (tenure.now, tenure.terms.notice());
    let announced = pod.notice.as_ref().map(|notice| notice.deadline);
    let given = (pod.notice.as_ref())
        .map_or_else(|| whole_second(after(now, DELIVERY)), |notice| notice.given);
    // A far deadline is not announced, since it would bind the owner until then.
    let announce_at = |cause: &Cause| {
        let is_closing =
            cause.reason == Reason::Reserved && tenure.closure.is_some_and(|own| own.is_reserved());
        let target = cause
            .target
            .filter(|target| !is_closing && Some(*target) > announced)?;
        Some(after(target, -(period + LEAD))).filter(|time| *time > now)
    };
    let (later, current): (Vec<_>, Vec<_>) = causes(tenure, pod, class)
        .into_iter()
        .partition(|cause| announce_at(cause).is_some());
    let notices = current.into_iter().map(
        |Cause {
             reason,
             target,
             explanation,
         }| {
            let promised = after(given, period);
            let deadline = match (reason, target) {
                // The pod set this time itself, and Kubernetes enforces it too.
                (Reason::TolerationExpired, Some(target)) => target,
                _ => target
                    .into_iter()
                    .chain(announced)
                    .fold(promised, Timestamp::max),
            };
            Notice {
                reason,
                given,
                deadline,
                explanation,
            }
        },
    );
    let closure = tenure.closure.filter(|_| class == Class::Spot);
    let wake = later
        .iter()
        .filter_map(announce_at)
        .chain(closure.and_then(|own| own.next_check()));
    (
        notices.min_by_key(|notice| (notice.deadline, notice.reason)),
        wake.min(),
    )
}

fn causes(tenure: &Tenure<'_>, pod: &Pod, class: Class) -> Vec<Cause> {
    let Tenure {
        node, terms, rules, ..
    } = tenure;
    let place = match &terms.pool {
        Some(pool) => format!("node {} belongs to pool {}", node.name, pool.id),
        None => format!("node {} is set aside for spot pods", node.name),
    };
    let mut causes = Vec::new();
    let mut add = |reason, target, detail: String| {
        let explanation = format!("{place}, and {detail}");
        causes.push(Cause {
            reason,
            target,
            explanation,
        });
    };
    let is_open = terms.effect() == Effect::PreferNoSchedule;
    let is_stranger = tenure.excludes(class);
    let is_unruly = class == Class::Spot && pod.shape.repels_strangers && !is_open;
    if (is_stranger || is_unruly) && came_after(pod, tenure.since) && !rules.settings.only_warns() {
        add(
            Reason::Trespass,
            None,
            "this pod came without a right to it".to_owned(),
        );
    }
    for taint in tenure.evicting_taints() {
        let toleration = first_match(&pod.shape.tolerations, taint);
        if is_stranger || (toleration.is_none() && class != Class::Owner) {
            add(
                Reason::Dedicated,
                None,
                format!("this pod may not stay under its taint {taint}"),
            );
        }
        if let Some(limit) = toleration.and_then(|own| own.toleration_seconds)
            && let Some(added) = tenure.standing_since(taint)
        {
            let target = after(added.max(pod.bound), seconds(limit.max(0)));
            let detail = format!("this pod tolerates its taint {taint} for only {limit} s");
            add(Reason::TolerationExpired, Some(target), detail);
        }
    }
    if let (Class::Spot, Some(pool), Some(closure)) = (class, &terms.pool, tenure.closure) {
        if closure.is_denied() {
            add(
                Reason::Closed,
                None,
                "the pool takes no spot pods".to_owned(),
            );
        }
        if let Some(window) = closure.window {
            let target = after(whole_second(window.start), -grace(tenure, pod, class));
            let detail = format!("its reservation {} starts at {}", window.name, window.start);
            add(Reason::Reserved, Some(target), detail);
        }
        if let Some(limit) = pool.max_run {
            let detail = format!("a spot pod may stay there for {} s", limit.as_secs());
            add(Reason::MaxRun, Some(after(pod.bound, limit)), detail);
        }
    }
    causes
}

/// Whether the scheduler chose the pod's node after `time`.
fn came_after(pod: &Pod, time: Timestamp) -> bool {
    let may_have_waited = pod.shape.has_claims && pod.created <= time;
    pod.bound
        > if may_have_waited {
            after(time, PROVISIONING)
        } else {
            time
        }
}

fn due_time(notice: &Notice) -> Timestamp {
    match notice.reason {
        Reason::MaxRun | Reason::TolerationExpired => after(notice.deadline, ROUNDING),
        _ => notice.deadline,
    }
}

/// A kubelet keeps to the grace period of the first delete, so that one carries the cap.
fn grace(tenure: &Tenure<'_>, pod: &Pod, class: Class) -> SignedDuration {
    match class {
        Class::Owner => pod.shape.grace,
        _ => pod.shape.grace.min(tenure.rules.settings.max_grace()),
    }
}

/// When no disruption budget can hold a pod any longer.
fn last_call(tenure: &Tenure<'_>, class: Class, due: Timestamp) -> Timestamp {
    match class {
        Class::Spot => due,
        _ => after(due, tenure.terms.budget_allowance()),
    }
}

fn plan_removal(tenure: &Tenure<'_>, pod: &Pod, class: Class, due: Timestamp) -> PodPlan {
    let (grace, last_call) = (grace(tenure, pod, class), last_call(tenure, class, due));
    if tenure.now < last_call {
        PodPlan {
            step: Some(Step::Evict { grace }),
            wake: Some(last_call),
        }
    } else {
        PodPlan {
            step: Some(Step::Delete { grace }),
            wake: None,
        }
    }
}

fn plan_terminating(
    tenure: &Tenure<'_>,
    pod: &Pod,
    class: Class,
    notice: Option<&Notice>,
) -> PodPlan {
    let cap = tenure.rules.settings.max_grace();
    // On a node that is not Ready the process may still run, and its replacement would be a twin.
    let termination =
        (pod.termination.as_ref()).filter(|own| tenure.node.ready && own.grace.is_positive());
    let from = termination.and_then(|termination| match (class, notice) {
        (Class::Spot, _) => Some(termination.began),
        (Class::Regular, Some(notice)) if termination.grace > cap => Some(
            termination
                .began
                .max(last_call(tenure, class, notice.deadline)),
        ),
        _ => None,
    });
    match from.map(|from| after(from, cap + PATIENCE + ROUNDING)) {
        Some(limit) if limit <= tenure.now => PodPlan {
            step: Some(Step::ForceDelete),
            wake: None,
        },
        wake => PodPlan { step: None, wake },
    }
}

/// Whether a pod should have been deleted a while ago.
pub fn is_overdue(tenure: &Tenure<'_>, pod: &Pod) -> bool {
    let limit = |notice: &Notice| {
        after(
            last_call(tenure, tenure.class_of(pod), notice.deadline),
            PATIENCE,
        )
    };
    pod.termination.is_none()
        && pod
            .notice
            .as_deref()
            .is_some_and(|notice| limit(notice) < tenure.now)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Departure<'a> {
    Preempted,
    Evicted(&'a Notice),
}

/// Why a pod lost its place, if it did so between two sightings. A pod starts to terminate only
/// once, so whoever counts these counts each once, however often a delete was tried.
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

//! How a pod is removed once its deadline has passed, or it takes too long to terminate.

use jiff::{SignedDuration, Timestamp};

use super::{Resident, reasons::ROUNDING};
use crate::{
    model::{Notice, Pod},
    policy::{
        Class, ManagedNode, PodPlan, Removal, Step,
        time::{after, seconds},
    },
};

/// How long after it should have gone a pod counts as stuck.
const STUCK_AFTER: SignedDuration = seconds(10);

/// How long past its deadline a disruption budget can hold the pod. None holds a guest.
fn allowance(resident: &Resident<'_>) -> SignedDuration {
    match resident.class {
        Class::Spot => SignedDuration::ZERO,
        _ => resident.managed.effective.budget_allowance(),
    }
}

pub fn plan_due(resident: &Resident<'_>, due: Timestamp) -> PodPlan {
    let (grace, allowance) = (resident.grace(), allowance(resident));
    let budget_ends = after(due, allowance);
    if resident.managed.now < budget_ends {
        PodPlan {
            step: Some(Step::Remove(Removal::Evict { grace, allowance })),
            wake: Some(budget_ends),
        }
    } else {
        PodPlan::now(Some(Step::Remove(Removal::Delete { grace })))
    }
}

/// `notice` is the one that the pod should be under.
pub fn plan_terminating(resident: &Resident<'_>, notice: Option<&Notice>) -> PodPlan {
    let Resident { managed, pod, .. } = resident;
    // On a node that is not Ready the process may still run, and its replacement would run beside it.
    let termination = (pod.termination.as_ref())
        .filter(|termination| managed.node.ready && termination.grace.is_positive());
    let counted_from = termination.and_then(|termination| match notice {
        _ if resident.class == Class::Spot => Some(termination.began),
        Some(notice) if resident.has_overlong_termination() => {
            Some((termination.began).max(after(notice.deadline, allowance(resident))))
        }
        _ => None,
    });
    match counted_from.map(|from| after(from, resident.grace_cap() + STUCK_AFTER + ROUNDING)) {
        Some(limit) if limit <= managed.now => PodPlan::now(Some(Step::Remove(Removal::Force))),
        wake => PodPlan { step: None, wake },
    }
}

/// Whether a pod should have been deleted a while ago.
pub fn is_overdue(managed: &ManagedNode<'_>, pod: &Pod) -> bool {
    let limit = |notice: &Notice| {
        let allowance = allowance(&Resident::new(managed, pod));
        after(notice.deadline, allowance + STUCK_AFTER)
    };
    pod.termination.is_none()
        && (pod.notice.as_deref()).is_some_and(|notice| limit(notice) < managed.now)
}

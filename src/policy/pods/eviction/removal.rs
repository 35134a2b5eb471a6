//! How a pod is removed once its deadline has passed, or it takes too long to terminate.

use jiff::{SignedDuration, Timestamp};

use super::{Resident, reasons::ROUNDING};
use crate::{
    model::{Notice, Pod, Reason},
    policy::{
        Class, ManagedNode, PodPlan, Removal, Step,
        time::{after, seconds},
        world::managed_node::Yielding,
    },
};

/// How long after it should have gone a pod counts as stuck.
const STUCK_AFTER: SignedDuration = seconds(10);

/// How long past its deadline a disruption budget can hold the pod. None holds a guest, or a pod
/// that is outranked.
fn allowance(resident: &Resident<'_>) -> SignedDuration {
    let is_reclaimed =
        (resident.pod.notice.iter()).any(|notice| notice.reason == Reason::Reclaimed);
    match resident.class {
        Class::Spot => SignedDuration::ZERO,
        _ if is_reclaimed
            && resident.managed.yielding(resident.pod, None) == Some(Yielding::ToHigherRank) =>
        {
            SignedDuration::ZERO
        }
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
    match force_at(resident, notice) {
        Some(limit) if limit <= resident.managed.now => {
            PodPlan::now(Some(Step::Remove(Removal::Force)))
        }
        wake => PodPlan { step: None, wake },
    }
}

fn force_at(resident: &Resident<'_>, notice: Option<&Notice>) -> Option<Timestamp> {
    let Resident { managed, pod, .. } = resident;
    // On a node that is not Ready the process may still run, and its replacement would run beside it.
    let termination = (pod.termination.as_ref()).filter(|termination| {
        managed.node.ready && (termination.grace.is_positive() || termination.has_finalizers)
    })?;
    let counted_from = match notice {
        _ if resident.class == Class::Spot => termination.began,
        Some(notice) if resident.has_overlong_termination() => {
            (termination.began).max(after(notice.deadline, allowance(resident)))
        }
        _ => return None,
    };
    Some(after(
        counted_from,
        resident.grace_cap() + STUCK_AFTER + ROUNDING,
    ))
}

/// Whether a pod should have been deleted a while ago, or forced out.
pub fn is_overdue(managed: &ManagedNode<'_>, pod: &Pod) -> bool {
    let (resident, notice) = (Resident::new(managed, pod), pod.notice.as_deref());
    let due = match pod.termination {
        Some(_) => force_at(&resident, notice),
        None => notice.map(|notice| after(notice.deadline, allowance(&resident))),
    };
    due.is_some_and(|due| after(due, STUCK_AFTER) < managed.now)
}

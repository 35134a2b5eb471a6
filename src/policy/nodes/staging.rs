//! When a NoExecute taint may land. Kubernetes deletes at once every pod that does not tolerate
//! one, so it is first written as NoSchedule, and becomes NoExecute only when that harms nobody.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::{
    api::Effect,
    model::{DaemonSet, Pod, Taint, first_match, tolerates_for_good},
    policy::{ManagedNode, World},
};

/// What a NoExecute taint would do to one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaintImpact {
    Harmless,
    /// Condo will give the pod the toleration, or evict it after notice.
    Pending,
    /// The pod must stay and the taint would evict it, so only a person can help.
    Blocking,
}

/// `set` is the DaemonSet that the pod names.
pub fn taint_impact(
    managed: &ManagedNode<'_>,
    pod: &Pod,
    set: Option<&DaemonSet>,
    taint: &Taint,
) -> TaintImpact {
    // An abridged pod is judged from its whole copy, which is read before any taint lands.
    if pod.termination.is_some() || pod.finished || pod.spec.abridged_from.is_some() {
        TaintImpact::Harmless
    } else if managed.never_evicts(pod, set) {
        // The DaemonSet controller goes by the template, and removes pods that it would not place.
        let is_safe = tolerates_for_good(&pod.spec.tolerations, taint)
            && set.is_none_or(|set| !set.is_repelled_by(taint));
        if is_safe {
            TaintImpact::Harmless
        } else {
            TaintImpact::Blocking
        }
    } else if first_match(&pod.spec.tolerations, taint).is_some() {
        TaintImpact::Harmless
    } else {
        TaintImpact::Pending
    }
}

/// The node's staged taints that stand as NoSchedule already, and are harmless to all of `pods`.
pub fn cleared_taints<'a>(
    world: &World,
    node: &str,
    pods: impl IntoIterator<Item = &'a Pod>,
    now: Timestamp,
) -> Vec<Taint> {
    let Some(managed) =
        (world.managed_node(node, now)).filter(|managed| managed.unconfirmed.is_none())
    else {
        return Vec::new();
    };
    let stands =
        |taint: &&Taint| (taint.with_effect(Effect::NoSchedule)).is_in(&managed.node.taints);
    let mut cleared: Vec<_> = managed.staged_taints().filter(stands).cloned().collect();
    for pod in pods {
        cleared.retain(|taint| {
            taint_impact(&managed, pod, world.daemon_set_of(pod), taint) == TaintImpact::Harmless
        });
    }
    cleared
}

/// Tells from readings of its Lease whether the controller manager has caught up.
///
/// The controller manager deletes a pod that its own cache shows without a toleration, and that
/// cache can lag for as long as the process is stalled. Two renewals of its Lease show that it has
/// been running since the pods were last patched.
#[derive(Debug, Default)]
pub struct ControllerManagerLease {
    /// When the last read began, and the `renewTime` that it found, if it could read the Lease.
    last: Option<(Instant, Option<String>)>,
    /// For each of the last two renewals, a time before it. The older is first.
    renewed_after: [Option<Instant>; 2],
}

impl ControllerManagerLease {
    /// The wait where the Lease cannot be read, as on some managed clusters.
    pub const FALLBACK_WAIT: Duration = Duration::from_mins(1);

    pub fn last_read(&self) -> Option<Instant> {
        self.last.as_ref().map(|(began, _)| *began)
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.last, Some((_, None)))
    }

    /// Notes a read that began at `began`.
    pub fn observe(&mut self, began: Instant, renew_time: Option<String>) {
        if let Some((read, Some(earlier))) = &self.last
            && renew_time.as_ref().is_some_and(|time| time != earlier)
        {
            self.renewed_after = [self.renewed_after[1], Some(*read)];
        }
        self.last = Some((began, renew_time));
    }

    /// Whether it can be trusted to have seen all that was written before `written`.
    pub fn has_seen(&self, written: Instant, now: Instant) -> bool {
        if self.is_unreadable() {
            now.duration_since(written) >= Self::FALLBACK_WAIT
        } else {
            self.renewed_after[0] >= Some(written)
        }
    }
}

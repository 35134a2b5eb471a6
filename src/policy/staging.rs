//! Tolerations come before taints: a NoExecute taint lands only once it would surprise nobody.

use super::Tenure;
use crate::{
    api::Effect,
    model::{DaemonSet, Pod, Taint, first_match, tolerates_for_good},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Clear,
    /// Condo will give the pod the toleration, or evict it after notice.
    Pending,
    /// Only a person can help: the pod must stay, and the taint would evict it.
    Blocks,
}

/// `set` is the DaemonSet that the pod names.
pub fn stance(tenure: &Tenure<'_>, pod: &Pod, set: Option<&DaemonSet>, taint: &Taint) -> Stance {
    if pod.termination.is_some() || pod.finished {
        Stance::Clear
    } else if tenure.never_evicts(pod, set) {
        // The DaemonSet controller goes by the template, and removes pods that it would not place.
        let safe = tolerates_for_good(&pod.shape.tolerations, taint)
            && set.is_none_or(|set| !set.is_repelled_by(taint));
        if safe { Stance::Clear } else { Stance::Blocks }
    } else if first_match(&pod.shape.tolerations, taint).is_some() {
        Stance::Clear
    } else {
        Stance::Pending
    }
}

/// The staged taints that stand as NoSchedule already, and that every one of `pods` is clear of.
pub fn cleared_taints(tenure: &Tenure<'_>, pods: &[(&Pod, Option<&DaemonSet>)]) -> Vec<Taint> {
    let is_cleared = |taint: &&Taint| {
        taint
            .with_effect(Effect::NoSchedule)
            .is_in(&tenure.node.taints)
            && pods
                .iter()
                .all(|(pod, set)| stance(tenure, pod, *set, taint) == Stance::Clear)
    };
    tenure.staged_taints().filter(is_cleared).cloned().collect()
}

//! Pending pods that the webhook did not see, or saw before their pool existed.

use super::{spot, tolerations};
use crate::{
    api::keys::UNCLAIMED,
    index::Rules,
    model::Pod,
    policy::{Class, Entitlement, PodPlan, Step},
};

pub fn plan_pending_pod(rules: &Rules, pod: &Pod) -> PodPlan {
    if pod.termination.is_some() || pod.spec.daemon_set.is_some() {
        return PodPlan::default();
    }
    let entitlement = Entitlement::of_pod(rules, pod);
    let missing = match entitlement.class() {
        Class::System => return PodPlan::default(),
        Class::Spot if would_admit_spot(rules, pod) => {
            tolerations::missing(pod, [tolerations::for_spot()])
        }
        Class::Owner => {
            let (pools, confining) = (
                entitlement.pools(),
                entitlement.confining_pools(&pod.node_constraint()),
            );
            let wanted = pools.iter().flat_map(|pool| tolerations::for_owner(pool));
            tolerations::missing(pod, wanted.chain(tolerations::for_confined(&confining)))
        }
        Class::Spot | Class::Regular => Vec::new(),
    };
    PodPlan::now(if missing.is_empty() {
        is_stranded(rules, pod).then_some(Step::ReportStranded)
    } else {
        Some(Step::Tolerate(missing))
    })
}

fn would_admit_spot(rules: &Rules, pod: &Pod) -> bool {
    let (namespace, spec) = (&pod.key.namespace, &pod.spec);
    let mut faults = spot::faults(rules, namespace, &spec.tolerations, &spec.anti_affinity);
    rules.settings.only_warns() || faults.next().is_none()
}

/// Whether every pool that it is confined to has gone.
fn is_stranded(rules: &Rules, pod: &Pod) -> bool {
    let pools = pod.pinned_pools();
    !pools.is_empty() && (pools.iter()).all(|id| id != UNCLAIMED && rules.pool(id).is_none())
}

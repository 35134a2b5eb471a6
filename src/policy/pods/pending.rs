//! Pending pods that the webhook did not see, or saw before their pool existed.

use std::sync::Arc;

use super::{spot, tolerations};
use crate::{
    api::keys::UNCLAIMED,
    index::Rules,
    model::{Pod, Pool},
    policy::{
        Class, Entitlement, PodPlan, Step, World,
        world::{ceiling::Ceiling, queueing::has_line},
    },
};

pub fn plan_pending_pod(world: &World, pod: &Pod) -> PodPlan {
    let (rules, mut barred) = (&world.rules, Vec::new());
    if pod.termination.is_some() || pod.spec.daemon_set.is_some() {
        return PodPlan::default();
    }
    let entitlement = Entitlement::of_pod(rules, pod);
    let missing = match entitlement.class() {
        Class::System => return PodPlan::default(),
        Class::Spot if pod.spec.borrows() && pod.is_queued() => tolerations::missing(
            pod,
            entitlement
                .pools()
                .into_iter()
                .flat_map(|pool| tolerations::for_owner(pool)),
        ),
        Class::Spot if would_admit_spot(rules, pod) => {
            tolerations::missing(pod, [tolerations::for_spot()])
        }
        Class::Owner => {
            let (mut pools, confining) = (
                entitlement.pools(),
                entitlement.confining_pools(&pod.node_constraint()),
            );
            // Its priority can no longer be lowered.
            let is_barred = |pool: &mut &Arc<Pool>| {
                !rules.settings.only_warns()
                    && !tolerations::missing(pod, tolerations::for_owner(pool).take(1)).is_empty()
                    && Ceiling::passed_by(pod.spec.priority, world, pool, &pod.key.namespace)
                        .is_some()
            };
            barred.extend(pools.extract_if(.., is_barred));
            // A label that is added later must not be a way round the line.
            pools.retain(|pool| {
                let namespace = &*pod.key.namespace;
                !has_line(rules, pool)
                    || pod.is_queued()
                    || *pool.namespace == *namespace
                    || rules
                        .group_pool(namespace)
                        .is_some_and(|group| group.id == pool.id)
                    || tolerations::missing(pod, tolerations::for_owner(pool).take(1)).is_empty()
            });
            let wanted = pools.iter().flat_map(|pool| tolerations::for_owner(pool));
            tolerations::missing(pod, wanted.chain(tolerations::for_confined(&confining)))
        }
        Class::Spot | Class::Regular => Vec::new(),
    };
    PodPlan::now(if missing.is_empty() {
        let barred = barred.first().filter(|_| pod.wait.is_some());
        (barred.map(|pool| Step::ReportOutranking(pool.id.clone())))
            .or(is_stranded(rules, pod).then_some(Step::ReportStranded))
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

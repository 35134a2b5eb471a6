//! The pools that a queued pod waits for, and what it would be like there.

use std::sync::Arc;

use crate::{
    api::{Effect, keys::POOL_TAINT},
    model::{Pod, Pool, Taint},
    policy::{Entitlement, World, admission::pool_term, pods::tolerations},
};

/// The pools that a pod waits for, and may still use. If they have all gone, as when one is renamed,
/// it waits for any other that it has been given the tolerations of.
pub fn pools_of<'a>(world: &'a World, pod: &'a Pod) -> Vec<&'a Arc<Pool>> {
    let (rules, wanted) = (&world.rules, &pod.intent().pools);
    let mut pools = if wanted.is_empty() {
        Vec::new()
    } else {
        Entitlement::of_pod(rules, pod).pools()
    };
    if pools.iter().any(|pool| wanted.contains(&pool.id)) {
        pools.retain(|pool| wanted.contains(&pool.id));
    } else {
        pools.retain(|pool| {
            !Taint::new(POOL_TAINT, pool.id.as_str(), Effect::NoSchedule)
                .repels(&pod.spec.tolerations)
        });
    }
    pools
}

/// A queued pod as it would be if it were released to these pools.
pub fn confined(pod: &Pod, pools: &[&Arc<Pool>]) -> Pod {
    let mut pod = pod.clone();
    let lacking = tolerations::missing(&pod, tolerations::for_confined(pools));
    if !lacking.is_empty() {
        Arc::make_mut(&mut pod.spec).tolerations.extend(lacking);
    }
    if let Some(scheduling) = pod.scheduling.as_mut().map(Arc::make_mut) {
        let ids: Vec<_> = pools.iter().map(|pool| pool.id.clone()).collect();
        let (bound, terms) = (pool_term(&ids), &mut scheduling.required_nodes);
        for term in terms.iter_mut().filter(|term| !term.is_empty()) {
            term.match_expressions
                .extend_from_slice(&bound.match_expressions);
        }
        terms.extend(terms.is_empty().then_some(bound));
    }
    pod
}

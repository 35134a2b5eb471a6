//! The tolerations that Condo gives to pods.

use std::sync::Arc;

use ahash::HashSet;

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{Pod, Pool, Toleration},
};

/// They name no effect and no seconds, so that a pool's effect can change under running pods.
pub fn for_owner(pool: &Pool) -> impl Iterator<Item = Toleration> {
    let standard = [POOL_TAINT, CLOSED_TAINT].map(|key| Toleration::equal(key, pool.id.as_str()));
    let extra = (pool.taints.iter()).map(|taint| Toleration::equal(&taint.key, &taint.value));
    standard.into_iter().chain(extra)
}

/// Only a pod that is confined gets these. On a shared node, the site's taints are there to keep it off.
pub fn for_confined(pools: &[&Arc<Pool>]) -> impl Iterator<Item = Toleration> {
    pools
        .iter()
        .flat_map(|pool| pool.site_tolerations.iter().cloned())
}

pub fn for_spot() -> Toleration {
    Toleration::exists(POOL_TAINT)
}

/// Of `wanted`, those that none of the pod's tolerations covers.
pub fn missing(pod: &Pod, wanted: impl IntoIterator<Item = Toleration>) -> Vec<Toleration> {
    let present = &pod.spec.tolerations;
    let covered_keys: HashSet<&str> = (present.iter())
        .filter(|toleration| toleration.operator == "Exists" && toleration.effect.is_empty())
        .map(|toleration| &*toleration.key)
        .collect();
    let is_uncovered = |toleration: &Toleration| {
        !covered_keys.contains("") && !covered_keys.contains(&*toleration.key)
    };
    let wanted: Vec<_> = wanted.into_iter().filter(is_uncovered).collect();
    Toleration::beyond(&wanted, present).cloned().collect()
}

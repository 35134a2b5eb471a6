//! Tolerations for pods that the webhook did not see, or saw before their pool existed.

use std::collections::HashSet;

use super::{Class, PodPlan, Step, spot_class_problem};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, POOL_TAINT, UNCLAIMED},
    },
    model::{Pod, Pool, Rules, Toleration},
};

/// They name no effect and no seconds, so that a pool's effect can change under running pods.
pub fn owner_tolerations(pool: &Pool) -> impl Iterator<Item = Toleration> {
    let own = [POOL_TAINT, CLOSED_TAINT].map(|key| Toleration::equal(key, pool.id.as_str()));
    let extra = pool
        .taints
        .iter()
        .map(|taint| Toleration::equal(&taint.key, &taint.value));
    own.into_iter().chain(extra)
}

/// Of `wanted`, those that none of the pod's own tolerations covers.
pub(super) fn missing(pod: &Pod, wanted: impl IntoIterator<Item = Toleration>) -> Vec<Toleration> {
    let own = &pod.shape.tolerations;
    let broad = own
        .iter()
        .filter(|own| own.operator == "Exists" && own.effect.is_empty());
    let broad: HashSet<&str> = broad.map(|own| &*own.key).collect();
    let is_open =
        |toleration: &Toleration| !broad.contains("") && !broad.contains(&*toleration.key);
    let wanted: Vec<_> = wanted.into_iter().filter(is_open).collect();
    Toleration::beyond(&wanted, own).cloned().collect()
}

/// Whether a spot pod with this toleration could land on a closed pool.
pub(super) fn defies_closure(toleration: &Toleration) -> bool {
    (toleration.key.is_empty() || toleration.key == CLOSED_TAINT)
        && toleration.covers_effect(Effect::NoSchedule)
}

pub fn plan_pending_pod(rules: &Rules, pod: &Pod) -> PodPlan {
    let shape = &pod.shape;
    let namespace = &*pod.key.namespace;
    if pod.termination.is_some() || shape.daemon_set.is_some() {
        return PodPlan::default();
    }
    let wanted: Vec<_> = match Class::of(pod, None, rules) {
        Class::System => return PodPlan::default(),
        Class::Spot => {
            let would_be_admitted = rules.settings.only_warns()
                || !(shape.repels_strangers
                    || shape.tolerations.iter().any(defies_closure)
                    || spot_class_problem(rules).is_some());
            would_be_admitted
                .then(|| Toleration::exists(POOL_TAINT))
                .into_iter()
                .collect()
        }
        Class::Owner | Class::Regular => {
            let asked = (shape.asks_for.as_ref())
                .and_then(|label| rules.resolve(namespace, label))
                .filter(|pool| pool.welcomes(namespace));
            let pools = rules.pools_in(namespace).iter().chain(asked);
            pools.flat_map(|pool| owner_tolerations(pool)).collect()
        }
    };
    let missing = missing(pod, wanted);
    let exists = |id: &String| id == UNCLAIMED || rules.pool(id).is_some();
    let step = if !missing.is_empty() {
        Some(Step::Tolerate(missing))
    } else if !shape.pinned_to.is_empty() && !shape.pinned_to.iter().any(exists) {
        Some(Step::ReportStranded)
    } else {
        None
    };
    PodPlan { step, wake: None }
}

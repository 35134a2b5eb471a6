//! What a spot pod may not have. Admission refuses these, and the controller watches for those
//! that got past it.

use crate::{
    api::{Effect, keys::CLOSED_TAINT},
    index::Rules,
    model::{PodAffinityTerm, Toleration},
    policy::{SpotClassProblem, spot_class_problem},
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SpotFault {
    #[error(
        "a spot pod may not have the toleration {0}, which reaches pools that are closed to spot pods; tolerate only the taints that you need, by key"
    )]
    ToleratesClosedPools(Toleration),
    #[error(
        "a spot pod may not have required anti-affinity to other namespaces over {topology_key}, because it would block owners on nodes where they cannot preempt it; use topologyKey kubernetes.io/hostname, or make it preferred"
    )]
    RepelsOtherGroups { topology_key: String },
    #[error("spot pods cannot be admitted: {0}")]
    ClassUnusable(SpotClassProblem),
}

pub fn faults(
    rules: &Rules,
    namespace: &str,
    tolerations: &[Toleration],
    anti_affinity: &[PodAffinityTerm],
) -> impl Iterator<Item = SpotFault> {
    (tolerations.iter().filter_map(toleration_fault))
        .chain(anti_affinity_fault(namespace, anti_affinity))
        .chain(spot_class_problem(rules).map(SpotFault::ClassUnusable))
}

pub fn toleration_fault(toleration: &Toleration) -> Option<SpotFault> {
    let names_it = toleration.key.is_empty() || toleration.key == CLOSED_TAINT;
    (names_it && toleration.covers_effect(Effect::NoSchedule))
        .then(|| SpotFault::ToleratesClosedPools(toleration.clone()))
}

pub fn anti_affinity_fault(namespace: &str, terms: &[PodAffinityTerm]) -> Option<SpotFault> {
    let term = (terms.iter()).find(|term| term.reaches_other_groups(namespace))?;
    let topology_key = term.topology_key.clone();
    Some(SpotFault::RepelsOtherGroups { topology_key })
}

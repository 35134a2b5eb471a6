//! Which pods are alike, so that an answer for one of them serves for all.

use std::{collections::BTreeSet, sync::Arc};

use ahash::HashMap;
use itertools::Itertools;

use super::claims_of;
use crate::{
    api::keys::POOL_LABEL,
    index::{Resolved, Snapshot},
    model::{Name, NodeConstraint, ObjectKey, Pod, Scheduling, SpecSummary, device::ClaimSpec},
};

/// All that a pod's fit depends on, apart from its labels.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness {
    namespace: Name,
    node: Option<Name>,
    spec: Arc<SpecSummary>,
    /// Without the names of claims, which differ between the pods of one workload.
    scheduling: Option<Scheduling>,
    volumes: Vec<NodeConstraint>,
    /// What each claim asks for, or its name if it has its devices already.
    claims: Vec<(Option<Arc<ClaimSpec>>, Option<ObjectKey>)>,
}

impl Likeness {
    pub fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        let claims = claims_of(&snapshot.devices, pod).map(|resolved| match resolved {
            Resolved::Claim(claim) if claim.is_allocated => (None, Some(claim.key.clone())),
            other => (other.spec().cloned(), None),
        });
        let volumes = (pod.scheduling().volume_claims.iter())
            .filter_map(|claim| snapshot.volume_of(&ObjectKey::new(&pod.key.namespace, claim)));
        Self {
            namespace: pod.key.namespace.clone(),
            node: pod.node.clone(),
            spec: pod.spec.clone(),
            scheduling: pod.scheduling.as_deref().map(|whole| Scheduling {
                volume_claims: Vec::new(),
                device_claims: Vec::new(),
                scheduler_message: None,
                ..whole.clone()
            }),
            volumes: volumes.map(|volume| volume.nodes.clone()).collect(),
            claims: claims.collect(),
        }
    }
}

/// The snapshot shares equal parts between pods, so their addresses tell most pods to be alike
/// without a look at the parts, which can be large.
fn addresses(pod: &Pod) -> (*const SpecSummary, *const Scheduling) {
    (Arc::as_ptr(&pod.spec), pod.scheduling())
}

/// Sorts pods into kinds. Each kind has its oldest pod first, and the kinds are in that order too.
///
/// A label makes a difference only if some rule looks at it, so the pods of an Indexed Job are of
/// one kind.
pub fn group_alike<'a>(snapshot: &'a Snapshot, mut pods: Vec<&'a Pod>) -> Vec<Vec<&'a Pod>> {
    if pods.is_empty() {
        return Vec::new();
    }
    pods.sort_by_key(|pod| pod.created);
    let mut parts = (pods.iter()).map(|pod| {
        (
            addresses(pod),
            Arc::as_ptr(&pod.labels),
            &pod.key.namespace,
            &pod.node,
        )
    });
    if parts.all_equal() {
        return vec![pods];
    }
    let repelling = snapshot.pods.repelling().map(AsRef::as_ref);
    let authors = (pods.iter().copied().chain(repelling)).unique_by(|pod| addresses(pod));
    let mut keys: BTreeSet<_> = authors.flat_map(Pod::selected_keys).collect();
    keys.insert(POOL_LABEL);
    let (mut by_address, mut by_likeness, mut by_labels) =
        (HashMap::default(), HashMap::default(), HashMap::default());
    let (mut known, mut kinds) = (HashMap::default(), Vec::<Vec<&Pod>>::new());
    for pod in pods {
        let (whole, labels) = (
            (&pod.key.namespace, &pod.node, addresses(pod)),
            Arc::as_ptr(&pod.labels),
        );
        let number = *known.entry((whole, labels)).or_insert_with(|| {
            let likeness = *by_address.entry(whole).or_insert_with(|| {
                let (likeness, next) = (Likeness::of(snapshot, pod), by_likeness.len());
                *by_likeness.entry(likeness).or_insert(next)
            });
            let labels = (pod.labels.iter()).filter(|(key, _)| keys.contains(key));
            *(by_labels.entry((likeness, labels.collect_vec()))).or_insert(kinds.len())
        });
        match kinds.get_mut(number) {
            Some(kind) => kind.push(pod),
            None => kinds.push(vec![pod]),
        }
    }
    kinds
}

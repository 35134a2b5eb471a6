//! Cuts the largest pods and DaemonSets down to what the cache can afford to keep.
//!
//! The cache only decides which pods to look at. Every write to a pod is decided again from a fresh,
//! whole copy of it and its DaemonSet. So each cut errs towards a needless look, and never towards
//! missing a pod that has to leave.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{
        DaemonSet, MAX_PART, NodeConstraint, Pod, PodAffinityTerm, Resources, Scheduling, Selector,
        Toleration, values::weight::weight,
    },
};

/// Each can take about 400 bytes.
const MAX_RESOURCES: usize = 32;

impl Pod {
    /// The pod as the cache keeps it.
    pub fn abridged(mut self) -> Self {
        if self.node.is_some() {
            self.scheduling = None;
        } else if weight(&self.scheduling) > MAX_PART {
            self.scheduling = Some(Arc::new(Scheduling {
                is_abridged: true,
                ..Scheduling::default()
            }));
        }
        if weight(&self.labels) > MAX_PART {
            self.labels = Arc::new(self.labels.only_ours());
        }
        if weight(&self.spec) > MAX_PART {
            let mut hasher = DefaultHasher::new();
            self.spec.hash(&mut hasher);
            let spec = Arc::make_mut(&mut self.spec);
            spec.abridged_from = Some(hasher.finish());
            abridge_tolerations(&mut spec.tolerations);
            abridge_requests(&mut spec.requests);
            abridge_anti_affinity(&mut spec.anti_affinity, &self.key.namespace);
        }
        self
    }
}

impl DaemonSet {
    /// The DaemonSet as the cache keeps it.
    pub fn abridged(mut self) -> Self {
        abridge_tolerations(&mut self.tolerations);
        if weight(&self.nodes) > MAX_PART {
            self.nodes = NodeConstraint::default();
        }
        self
    }
}

/// Those that can match Condo's own taints are kept first.
fn abridge_tolerations(tolerations: &mut Vec<Toleration>) {
    if weight(tolerations) > MAX_PART {
        tolerations
            .sort_by_key(|toleration| !["", POOL_TAINT, CLOSED_TAINT].contains(&&*toleration.key));
        let mut total = 0;
        tolerations.retain(|toleration| {
            total += weight(toleration);
            total <= MAX_PART
        });
        tolerations.shrink_to_fit();
    }
}

/// No node has more than a few kinds of resource, so a pod with so many never runs.
fn abridge_requests(requests: &mut Resources) {
    let mut kept = Resources::default();
    let mut amounts: Vec<_> = requests.iter().collect();
    amounts.sort_by_key(|(name, _)| name.contains('/'));
    for (name, amount) in amounts.into_iter().take(MAX_RESOURCES) {
        kept.set(name, amount);
    }
    *requests = kept;
}

/// Keeps only the fact that makes a trespasser of a spot pod, as a term that selects no pod.
fn abridge_anti_affinity(terms: &mut Vec<PodAffinityTerm>, namespace: &str) {
    if weight(terms) > MAX_PART {
        let reaching = terms
            .iter()
            .find(|term| term.reaches_other_groups(namespace));
        *terms = Vec::from_iter(reaching.map(|term| PodAffinityTerm {
            topology_key: term.topology_key.clone(),
            namespace_selector: Some(Selector::default()),
            ..PodAffinityTerm::default()
        }));
    }
}

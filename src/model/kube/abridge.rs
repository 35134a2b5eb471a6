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
        SpecSummary, Toleration, values::weight::weight,
    },
};

/// Each can take about 400 bytes.
const MAX_RESOURCES: usize = 32;
/// Ordinary parts just fit in this.
const LEAST_PART: usize = 2 << 10;

fn hash(spec: &SpecSummary) -> u64 {
    let mut hasher = DefaultHasher::new();
    spec.hash(&mut hasher);
    hasher.finish()
}

impl Pod {
    /// The pod as the cache keeps it.
    pub fn abridged(self) -> Self {
        self.abridged_to(MAX_PART)
    }

    /// The pod as the cache keeps it if its namespace has used up its memory.
    pub fn bare(mut self) -> Self {
        self.labels = Arc::new(self.labels.only_ours());
        self.abridged_to(LEAST_PART)
    }

    /// Whether the cache made this pod from one with the same spec as `whole`.
    pub fn has_spec_of(&self, whole: &Self) -> bool {
        self.spec == whole.spec || self.spec.abridged_from == Some(hash(&whole.spec))
    }

    fn abridged_to(mut self, most: usize) -> Self {
        if self.node.is_some() {
            self.scheduling = None;
        } else if weight(&self.scheduling) > most {
            let whole = self.scheduling();
            self.scheduling = Some(Arc::new(Scheduling {
                is_queued: whole.is_queued,
                has_other_gate: whole.has_other_gate,
                release: whole.release.clone(),
                is_abridged: true,
                ..Scheduling::default()
            }));
        }
        if weight(&self.labels) > most {
            self.labels = Arc::new(self.labels.only_ours());
        }
        if weight(&self.spec) > most {
            let spec = Arc::make_mut(&mut self.spec);
            spec.abridged_from = spec.abridged_from.or_else(|| Some(hash(spec)));
            abridge_tolerations(&mut spec.tolerations, most);
            abridge_requests(&mut spec.requests);
            abridge_requests(&mut spec.limits);
            abridge_anti_affinity(&mut spec.anti_affinity, &self.key.namespace, most);
        }
        self
    }
}

impl DaemonSet {
    /// The DaemonSet as the cache keeps it.
    pub fn abridged(mut self) -> Self {
        self.is_abridged = weight(&self.tolerations).max(weight(&self.nodes)) > MAX_PART;
        abridge_tolerations(&mut self.tolerations, MAX_PART);
        if weight(&self.nodes) > MAX_PART {
            self.nodes = NodeConstraint::default();
        }
        self
    }
}

/// Those that can match Condo's own taints are kept first.
fn abridge_tolerations(tolerations: &mut Vec<Toleration>, most: usize) {
    if weight(tolerations) > most {
        tolerations
            .sort_by_key(|toleration| !["", POOL_TAINT, CLOSED_TAINT].contains(&&*toleration.key));
        let mut total = 0;
        tolerations.retain(|toleration| {
            total += weight(toleration);
            total <= most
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

/// Keeps only how far the terms reach, as a term that selects no pod.
fn abridge_anti_affinity(terms: &mut Vec<PodAffinityTerm>, namespace: &str, most: usize) {
    if weight(terms) > most {
        let reaching = terms
            .iter()
            .find(|term| term.reaches_other_groups(namespace))
            .or_else(|| terms.iter().find(|term| term.looks_beyond(namespace)));
        *terms = Vec::from_iter(reaching.map(|term| PodAffinityTerm {
            topology_key: term.topology_key.clone(),
            namespace_selector: Some(Selector::default()),
            ..PodAffinityTerm::default()
        }));
    }
}

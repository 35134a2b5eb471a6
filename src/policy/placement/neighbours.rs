//! The required rules between pods, gathered once by topology domain so that each node is a look-up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::HashMap;

use super::{obstacle::Obstacle, spread::Skew};
use crate::{
    index::Snapshot,
    model::{NAMESPACE_LABEL, Node, Pod, PodAffinityTerm, Selector, SpecSummary},
};

/// Pods, by a topology label and its value on their nodes.
#[derive(Default)]
struct Domains<'a>(BTreeMap<&'a str, HashMap<&'a str, Vec<&'a Pod>>>);

impl<'a> Domains<'a> {
    fn add(&mut self, keys: impl IntoIterator<Item = &'a str>, pod: &'a Pod, node: &'a Node) {
        for key in keys {
            if let Some(domain) = node.label(key) {
                let domains = self.0.entry(key).or_default();
                domains.entry(domain).or_default().push(pod);
            }
        }
    }

    /// For each topology label, the pods that share its value with the node, if there are any.
    fn near<'b>(&'b self, node: &'b Node) -> impl Iterator<Item = (&'a str, &'b [&'a Pod])> {
        (self.0.iter()).filter_map(|(key, pods)| Some((*key, &**pods.get(node.label(key)?)?)))
    }
}

/// How other pods bear on where one pod, or any that is like it, can go.
///
/// As for the scheduler, a pod that is only promised its node can keep this one off a node, but
/// never lets it on: it may not come after all. The pods of a queued gang do come together.
pub struct Neighbours<'a> {
    snapshot: &'a Snapshot,
    pod: &'a Pod,
    /// The bound pods that meet its affinity, and then the promised ones.
    attracting: [Domains<'a>; 2],
    avoided: Domains<'a>,
    /// The pods whose own anti-affinity is about this one.
    objecting: Domains<'a>,
    /// The topology labels over which the pods of one namespace and spec object to this one.
    objections: HashMap<(&'a str, *const SpecSummary), BTreeSet<&'a str>>,
    skews: Vec<Skew<'a>>,
    /// How many times a rule has been held against a pod.
    pub comparisons: usize,
}

/// Whether a term of `author` is about `other`.
pub fn is_about(snapshot: &Snapshot, term: &PodAffinityTerm, author: &Pod, other: &Pod) -> bool {
    let namespace = &*other.key.namespace;
    let by_labels = |selector: &Selector| match snapshot.rules.namespaces.labels(namespace) {
        Some(labels) => selector.matches(labels),
        // Every namespace has this label, even one that the user may not read.
        None => selector.matches_by(|key| (key == NAMESPACE_LABEL).then_some(namespace)),
    };
    let in_scope = match (&*term.namespaces, &term.namespace_selector) {
        ([], None) => author.key.namespace == other.key.namespace,
        (names, selector) => {
            names.iter().any(|name| name == namespace) || selector.as_ref().is_some_and(by_labels)
        }
    };
    in_scope && other.is_selected_by(term.label_selector.as_ref())
}

pub fn share_a_port(one: &Pod, other: &Pod) -> bool {
    let mut pairs = itertools::iproduct!(&one.spec.host_ports, &other.spec.host_ports);
    pairs.any(|(port, taken)| port.collides_with(taken))
}

/// The other bound pods that the rules of `pod` could be about, each with its node.
pub fn within_reach<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
    let pods: Box<dyn Iterator<Item = _>> = if pod.looks_beyond_its_namespace() {
        Box::new(snapshot.pods.all())
    } else {
        Box::new(snapshot.pods.in_namespace(&pod.key.namespace))
    };
    with_nodes(snapshot, pod, pods)
}

fn with_nodes<'a>(
    snapshot: &'a Snapshot,
    but: &'a Pod,
    pods: impl Iterator<Item = &'a Arc<Pod>>,
) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
    pods.filter_map(|other| Some((&**other, &**snapshot.nodes.get(other.node.as_ref()?)?)))
        .filter(|(other, _)| other.uid != but.uid)
}

impl<'a> Neighbours<'a> {
    /// As if no other pod existed.
    pub fn none(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        Self {
            snapshot,
            pod,
            attracting: Default::default(),
            avoided: Domains::default(),
            objecting: Domains::default(),
            objections: HashMap::default(),
            skews: Vec::new(),
            comparisons: 0,
        }
    }

    /// With only the pod's required affinity.
    pub fn attracting(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let mut neighbours = Self::none(snapshot, pod);
        if !pod.required_affinity().is_empty() {
            for (other, node) in within_reach(snapshot, pod) {
                neighbours.note_attraction(other, node, false);
            }
        }
        neighbours
    }

    /// With all the rules that the scheduler enforces. A kubelet enforces none, so they do not
    /// hold for a pod that has its node.
    pub fn required(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        if pod.node.is_some() {
            return Self::none(snapshot, pod);
        }
        let mut neighbours = Self::attracting(snapshot, pod);
        if !pod.spec.anti_affinity.is_empty() {
            for (other, node) in within_reach(snapshot, pod) {
                neighbours.note_avoidance(other, node);
            }
        }
        for (other, node) in with_nodes(snapshot, pod, snapshot.pods.repelling()) {
            neighbours.note_objection(other, node);
        }
        neighbours.skews = Skew::all(snapshot, pod);
        neighbours.comparisons += neighbours.skews.len() * snapshot.nodes.len();
        neighbours
    }

    /// Counts in a pod that has been promised this node.
    pub fn expect(&mut self, other: &'a Pod, node: &'a Node) {
        if self.pod.node.is_none() && other.node.is_none() {
            let is_sibling = self.pod.is_queued() && self.pod.shares_gang_with(other);
            self.note_attraction(other, node, !is_sibling);
            self.note_avoidance(other, node);
            self.note_objection(other, node);
            self.skews
                .iter_mut()
                .for_each(|skew| skew.expect(other, node));
        }
    }

    /// The scheduler counts a pod towards affinity only if it matches every term.
    fn attracts(&self, other: &Pod) -> bool {
        (self.pod.required_affinity().iter())
            .all(|term| is_about(self.snapshot, term, self.pod, other))
    }

    fn note_attraction(&mut self, other: &'a Pod, node: &'a Node, is_promised: bool) {
        let terms = self.pod.required_affinity();
        self.comparisons += terms.len();
        if self.attracts(other) {
            let keys = terms.iter().map(|term| &*term.topology_key);
            self.attracting[usize::from(is_promised)].add(keys, other, node);
        }
    }

    fn topology_keys(snapshot: &Snapshot, author: &'a Pod, other: &Pod) -> BTreeSet<&'a str> {
        let mut keys = BTreeSet::new();
        for term in &author.spec.anti_affinity {
            if !keys.contains(&*term.topology_key) && is_about(snapshot, term, author, other) {
                keys.insert(&*term.topology_key);
            }
        }
        keys
    }

    fn note_avoidance(&mut self, other: &'a Pod, node: &'a Node) {
        self.comparisons += self.pod.spec.anti_affinity.len();
        let keys = Self::topology_keys(self.snapshot, self.pod, other);
        self.avoided.add(keys, other, node);
    }

    fn note_objection(&mut self, other: &'a Pod, node: &'a Node) {
        self.comparisons += 1;
        if !other.spec.anti_affinity.is_empty() {
            let alike = (&*other.key.namespace, Arc::as_ptr(&other.spec));
            let keys = self.objections.entry(alike).or_insert_with(|| {
                self.comparisons += other.spec.anti_affinity.len();
                Self::topology_keys(self.snapshot, other, self.pod)
            });
            self.objecting.add(keys.iter().copied(), other, node);
        }
    }

    /// The affinities and hard spread constraints that the pod would break on a node.
    pub fn unmet_affinity(&self, node: &Node) -> impl Iterator<Item = Obstacle> {
        let is_met = |key: &str| {
            let [bound, promised] = &self.attracting;
            let has_one = |domains: &Domains<'_>| domains.near(node).any(|(near, _)| near == key);
            // The first of a group of pods that attract each other may go anywhere.
            let is_first =
                bound.0.is_empty() && self.attracts(self.pod) && node.label(key).is_some();
            has_one(bound) || (is_first && (promised.0.is_empty() || has_one(promised)))
        };
        let terms = (self.pod.required_affinity().iter()).filter(|_| self.pod.node.is_none());
        let skewed = self.skews.iter().filter(move |skew| !skew.allows(node));
        (terms.filter(move |term| !is_met(&term.topology_key)))
            .map(|term| Obstacle::PodAffinity {
                topology_key: term.topology_key.clone(),
            })
            .chain(skewed.map(|skew| Obstacle::Spread {
                topology_key: skew.constraint.topology_key.clone(),
            }))
    }

    /// The anti-affinity rules that the pod would break on a node.
    pub fn conflicts<'b>(&'b self, node: &'b Node) -> impl Iterator<Item = Obstacle> {
        let own = (self.avoided.near(node)).map(|(key, _)| Obstacle::AntiAffinity {
            topology_key: key.to_owned(),
        });
        let others = (self.objecting.near(node)).map(|(key, _)| Obstacle::Repelled {
            topology_key: key.to_owned(),
        });
        own.chain(others)
    }

    /// The pods that it would break them with. One may come up several times.
    pub fn rivals<'b>(&'b self, node: &'b Node) -> impl Iterator<Item = &'a Pod> {
        (self.avoided.near(node).chain(self.objecting.near(node)))
            .flat_map(|(_, pods)| pods)
            .copied()
    }
}

//! A pod's hard spread constraints.

use std::collections::BTreeMap;

use ahash::HashMap;
use itertools::Itertools;

use crate::{
    index::Snapshot,
    model::{Node, NodeConstraint, Pod, SpreadConstraint},
};

/// How many pods one constraint counts in each of its domains.
pub struct Skew<'a> {
    pod: &'a Pod,
    pub constraint: &'a SpreadConstraint,
    /// The pod's node selector and affinity.
    allowed: NodeConstraint,
    bound: Counts<'a>,
    /// With the pods that have been promised a node.
    expected: Counts<'a>,
}

#[derive(Clone, Default)]
struct Counts<'a> {
    by_domain: HashMap<&'a str, usize>,
    /// How many domains have each count.
    domains: BTreeMap<usize, usize>,
}

impl<'a> Counts<'a> {
    fn add(&mut self, domain: &'a str, more: usize) {
        let old = self.by_domain.get(domain).copied();
        if let Some(old) = old
            && let Some(domains) = self.domains.remove(&old).filter(|domains| *domains > 1)
        {
            self.domains.insert(old, domains - 1);
        }
        let new = old.unwrap_or(0) + more;
        self.by_domain.insert(domain, new);
        *self.domains.entry(new).or_default() += 1;
    }

    /// How many more pods the domain has than the emptiest.
    fn skew(&self, domain: &str, min_domains: usize) -> usize {
        let least = (self.domains.keys().next()).filter(|_| self.by_domain.len() >= min_domains);
        (self.by_domain.get(domain).unwrap_or(&0)).saturating_sub(*least.unwrap_or(&0))
    }
}

impl<'a> Skew<'a> {
    pub fn all(snapshot: &'a Snapshot, pod: &'a Pod) -> Vec<Self> {
        let skew = |constraint: &'a SpreadConstraint| {
            let mut skew = Self {
                pod,
                constraint,
                allowed: pod.node_constraint(),
                bound: Counts::default(),
                expected: Counts::default(),
            };
            let near = snapshot.pods.in_namespace(&pod.key.namespace);
            let by_node = near
                .filter(|other| other.node.is_some() && other.uid != pod.uid && skew.counts(other))
                .counts_by(|other| other.node.as_ref());
            for node in snapshot.nodes.values() {
                if let Some(domain) = skew.counted_domain(node) {
                    skew.bound
                        .add(domain, *by_node.get(&Some(&node.name)).unwrap_or(&0));
                }
            }
            skew.expected = skew.bound.clone();
            skew
        };
        pod.hard_spread().map(skew).collect()
    }

    /// The node's domain, unless the constraint leaves the node out.
    fn counted_domain(&self, node: &'a Node) -> Option<&'a str> {
        let (pod, constraint) = (self.pod, self.constraint);
        let has_label = |one: &SpreadConstraint| node.label(&one.topology_key).is_some();
        let is_counted = pod.hard_spread().all(has_label)
            && (constraint.node_affinity_policy == "Ignore"
                || self.allowed.allows(&node.name, &node.labels))
            && (constraint.node_taints_policy != "Honor"
                || !(node.taints.iter()).any(|taint| taint.repels(&pod.spec.tolerations)));
        node.label(&constraint.topology_key).filter(|_| is_counted)
    }

    fn counts(&self, other: &Pod) -> bool {
        let agrees = |key: &String| {
            (self.pod.labels.get(key)).is_none_or(|value| other.labels.get(key) == Some(value))
        };
        other.key.namespace == self.pod.key.namespace
            && other.termination.is_none()
            && other.is_selected_by(self.constraint.label_selector.as_ref())
            && self.constraint.match_label_keys.iter().all(agrees)
    }

    pub fn expect(&mut self, other: &Pod, node: &'a Node) {
        if let Some(domain) = self.counted_domain(node).filter(|_| self.counts(other)) {
            self.expected.add(domain, 1);
        }
    }

    pub fn allows(&self, node: &Node) -> bool {
        let rule = self.constraint;
        node.label(&rule.topology_key).is_some_and(|domain| {
            let skews =
                [&self.bound, &self.expected].map(|counts| counts.skew(domain, rule.min_domains));
            skews[0].max(skews[1]) + usize::from(self.counts(self.pod)) <= rule.max_skew
        })
    }
}

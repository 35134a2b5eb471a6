//! A pod's hard spread constraints.

use std::collections::HashMap;

use crate::{
    index::Snapshot,
    model::{Node, NodeConstraint, Pod, Scheduling, SpreadConstraint},
};

/// How many pods one constraint counts in each of its domains.
pub struct Skew<'a> {
    pod: &'a Pod,
    pub constraint: &'a SpreadConstraint,
    counts: HashMap<&'a str, usize>,
    least: usize,
}

impl<'a> Skew<'a> {
    pub fn all(snapshot: &'a Snapshot, pod: &'a Pod, scheduling: &'a Scheduling) -> Vec<Self> {
        let hard: Vec<_> = (scheduling.spread.iter())
            .filter(|one| one.when_unsatisfiable == "DoNotSchedule")
            .collect();
        let skew = |constraint: &'a SpreadConstraint| {
            let allowed =
                NodeConstraint::new(&scheduling.node_selector, &scheduling.required_nodes);
            let is_counted = |node: &Node| {
                hard.iter()
                    .all(|one| node.label(&one.topology_key).is_some())
                    && (constraint.node_affinity_policy == "Ignore"
                        || allowed.allows(&node.name, &node.labels))
                    && (constraint.node_taints_policy != "Honor"
                        || !node
                            .taints
                            .iter()
                            .any(|taint| taint.repels(&pod.spec.tolerations)))
            };
            let mut skew = Self {
                pod,
                constraint,
                counts: HashMap::new(),
                least: 0,
            };
            for node in snapshot.nodes.values().filter(|node| is_counted(node)) {
                let count = snapshot
                    .pods
                    .on(&node.name)
                    .filter(|other| other.uid != pod.uid && skew.counts(other))
                    .count();
                *skew
                    .counts
                    .entry(node.label(&constraint.topology_key).unwrap_or_default())
                    .or_default() += count;
            }
            if skew.counts.len() >= constraint.min_domains {
                skew.least = skew.counts.values().copied().min().unwrap_or(0);
            }
            skew
        };
        hard.iter().copied().map(skew).collect()
    }

    pub fn counts(&self, other: &Pod) -> bool {
        let agrees = |key: &String| {
            self.pod
                .labels
                .get(key)
                .is_none_or(|value| other.labels.get(key) == Some(value))
        };
        other.key.namespace == self.pod.key.namespace
            && other.termination.is_none()
            && (self.constraint.label_selector.as_ref())
                .is_some_and(|selector| selector.matches_by(|key| other.labels.get(key)))
            && self.constraint.match_label_keys.iter().all(agrees)
    }

    pub fn allows(&self, node: &Node) -> bool {
        node.label(&self.constraint.topology_key)
            .is_some_and(|domain| {
                let count = self.counts.get(domain).copied().unwrap_or(0)
                    + usize::from(self.counts(self.pod));
                count <= self.least + self.constraint.max_skew
            })
    }
}

//! A pod's hard spread constraints.

use std::collections::HashMap;

use super::lasting_obstacles;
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

fn hard(scheduling: &Scheduling) -> impl Iterator<Item = &SpreadConstraint> {
    (scheduling.spread.iter()).filter(|one| one.when_unsatisfiable == "DoNotSchedule")
}

/// Whether a constraint counts the node's domain. `allowed` is the pod's node selector and affinity.
fn is_counted(
    node: &Node,
    pod: &Pod,
    scheduling: &Scheduling,
    allowed: &NodeConstraint,
    constraint: &SpreadConstraint,
) -> bool {
    hard(scheduling).all(|one| node.label(&one.topology_key).is_some())
        && (constraint.node_affinity_policy == "Ignore" || allowed.allows(&node.name, &node.labels))
        && (constraint.node_taints_policy != "Honor"
            || !node
                .taints
                .iter()
                .any(|taint| taint.repels(&pod.spec.tolerations)))
}

/// How many pods like this one could run, and the topology key that sets that limit.
/// A domain that is counted but cannot be used stays empty, so no other gets more than the skew.
pub fn most_replicas<'a>(snapshot: &Snapshot, pod: &'a Pod) -> Option<(usize, &'a str)> {
    let (scheduling, allowed) = (pod.scheduling.as_deref()?, pod.node_constraint());
    let counts_itself = |one: &&SpreadConstraint| {
        (one.label_selector.as_ref())
            .is_some_and(|selector| selector.matches_by(|key| pod.labels.get(key)))
    };
    let limits = hard(scheduling)
        .filter(counts_itself)
        .filter_map(|constraint| {
            let mut is_usable = HashMap::new();
            for node in (snapshot.nodes.values())
                .filter(|node| is_counted(node, pod, scheduling, &allowed, constraint))
            {
                *is_usable
                    .entry(node.label(&constraint.topology_key))
                    .or_insert(false) |= lasting_obstacles(snapshot, node, pod).is_empty();
            }
            let usable = is_usable.values().filter(|is_usable| **is_usable).count();
            (usable > 0 && usable < is_usable.len())
                .then_some((usable * constraint.max_skew, &*constraint.topology_key))
        });
    limits.min()
}

impl<'a> Skew<'a> {
    pub fn all(snapshot: &'a Snapshot, pod: &'a Pod, scheduling: &'a Scheduling) -> Vec<Self> {
        let allowed = pod.node_constraint();
        let skew = |constraint: &'a SpreadConstraint| {
            let is_counted = |node: &Node| is_counted(node, pod, scheduling, &allowed, constraint);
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
        hard(scheduling).map(skew).collect()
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

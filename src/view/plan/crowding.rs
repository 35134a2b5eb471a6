//! Workloads that keep their replicas apart, and would have too few nodes left for that.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::Finding;
use crate::{
    model::{Pod, PodAffinityTerm},
    policy::{
        World,
        fit::{could_run_on, most_replicas},
    },
    view::preview::Proposal,
};

/// `pod` is what the workload would make in `after`.
pub fn find(
    [before, after]: [&World; 2],
    workload: Proposal<'_>,
    pod: &Pod,
    now: Timestamp,
) -> Option<Finding> {
    let replicas = usize::deserialize(&workload.object["spec"]["replicas"]).ok()?;
    let (most, finding) = limit(after, pod, replicas)?;
    let earlier = limit(before, &workload.admit(before, now).ok()?.pod, replicas);
    earlier
        .is_none_or(|(earlier, _)| most < earlier)
        .then_some(finding)
}

/// How many of the replicas could run, if that is not all.
fn limit(world: &World, pod: &Pod, replicas: usize) -> Option<(usize, Finding)> {
    let spread = most_replicas(world, pod).map(|(most, key)| {
        let key = key.to_owned();
        (
            most,
            Finding::Crowded {
                most,
                replicas,
                key,
            },
        )
    });
    let apart = most_apart(world, pod, replicas)
        .map(|most| (most, Finding::TooFewNodes { most, replicas }));
    // A workload that has no node at all is reported as such.
    (spread.into_iter().chain(apart))
        .filter(|(most, _)| (1..replicas).contains(most))
        .min_by_key(|(most, _)| *most)
}

/// How many pods like this one could run, up to `enough`, if they cannot share a node or a zone.
fn most_apart(world: &World, pod: &Pod, enough: usize) -> Option<usize> {
    let usable = || (world.nodes.values()).filter(|node| could_run_on(world, node, pod));
    let repels_itself = |term: &&PodAffinityTerm| {
        (term.namespaces.is_empty()
            || term
                .namespaces
                .iter()
                .any(|name| **name == *pod.key.namespace))
            && (term.label_selector.as_ref())
                .is_some_and(|selector| selector.matches_by(|key| pod.labels.get(key)))
    };
    let by_domain = (pod.spec.anti_affinity.iter().filter(repels_itself)).filter_map(|term| {
        let mut domains = HashSet::new();
        for node in usable() {
            // The rule does not hold on a node that lacks the label.
            domains.insert(node.label(&term.topology_key)?);
            if domains.len() >= enough {
                break;
            }
        }
        Some(domains.len())
    });
    let by_port = (!pod.spec.host_ports.is_empty()).then(|| usable().take(enough).count());
    by_domain.chain(by_port).min()
}

//! Workloads that keep their replicas apart, and would have too few nodes left for that.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::Finding;
use crate::{
    advice::preview::Proposal,
    model::{Pod, PodAffinityTerm},
    policy::{
        World,
        placement::{could_run_on, is_about, most_replicas},
    },
};

/// `pod` is what the workload would make in `after`.
pub fn find(
    [before, after]: [&World; 2],
    workload: Proposal<'_>,
    pod: &Pod,
    now: Timestamp,
) -> Option<Finding> {
    let replicas = usize::deserialize(&workload.object["spec"]["replicas"]).ok()?;
    let terms = &workload.pod()["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    // Such a term is about pods that are unlike this one.
    if (terms.as_array().into_iter().flatten()).any(|term| term["mismatchLabelKeys"].is_array()) {
        return None;
    }
    // A workload that has no node at all is reported as such.
    let (most, finding) = limit(after, pod, replicas).filter(|(most, _)| *most > 0)?;
    let earlier = limit(before, &workload.admit(before, now).ok()?.pod, replicas);
    earlier
        .is_none_or(|(earlier, _)| most < earlier)
        .then_some(finding)
}

/// How many of the replicas could run, if that is not all.
fn limit(world: &World, pod: &Pod, replicas: usize) -> Option<(usize, Finding)> {
    // Under `Overflow`, the other replicas need not go where this one does.
    if pod.place.is_some() {
        return None;
    }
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
    (spread.into_iter().chain(apart))
        .filter(|(most, _)| *most < replicas)
        .min_by_key(|(most, _)| *most)
}

/// How many pods like this one could run, up to `enough`, if they cannot share a node or a zone.
fn most_apart(world: &World, pod: &Pod, enough: usize) -> Option<usize> {
    let usable = || (world.nodes.values()).filter(|node| could_run_on(world, node, pod));
    let repels_itself = |term: &&PodAffinityTerm| is_about(world, term, pod, pod);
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

//! Workloads that keep their replicas apart, and would have too few nodes left for that.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::Finding;
use crate::{
    advice::preview::Proposal,
    model::{Pod, PodAffinity, Resources, json::items},
    policy::{
        World,
        placement::{Obstacle, Simulation, could_run_on},
    },
};

/// No more of a workload's replicas are tried, whatever number it asks for.
const MAX_REPLICAS: usize = 5000;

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
    if items(terms).any(|term| term["mismatchLabelKeys"].is_array()) {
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
    let keeps_apart = !pod.spec.anti_affinity.is_empty()
        || !pod.spec.host_ports.is_empty()
        || pod.hard_spread().next().is_some();
    // Under `Overflow`, the other replicas need not go where this one does.
    if !keeps_apart || pod.place.is_some() {
        return None;
    }
    let nodes: Vec<_> = world
        .nodes
        .values()
        .filter(|node| could_run_on(world, node, pod))
        .collect();
    // A plan does not judge how full the nodes are, nor which other pods would be there.
    let mut replica = Pod {
        uid: "replica".into(),
        node: None,
        ..pod.clone()
    };
    Arc::make_mut(&mut replica.spec).requests = Resources::default();
    let scheduling = Arc::make_mut(replica.scheduling.as_mut()?);
    (scheduling.pod_affinity, scheduling.device_claims) = (PodAffinity::default(), Vec::new());

    let mut simulation = Simulation::new(world, |_| false);
    let wanted = vec![&replica; replicas.min(MAX_REPLICAS)];
    let placed = simulation.place_alike(&wanted, &nodes, |simulation, candidate, node| {
        Some(((), simulation.try_on(candidate, node, |_| Some(()))?))
    });
    let (most, next) = (placed.len(), simulation.candidate(&replica));
    if most == wanted.len() {
        return None;
    }
    let obstacles: Vec<_> = nodes
        .iter()
        .map(|node| simulation.obstacles(&next, node))
        .collect();
    let is_apart = |obstacle: &Obstacle| {
        matches!(obstacle, Obstacle::AntiAffinity { .. } | Obstacle::HostPort)
    };
    let others = obstacles
        .iter()
        .filter(|obstacles| !obstacles.iter().any(is_apart));
    let finding = match others.map(|obstacles| obstacles.first()).next() {
        None => Finding::TooFewNodes { most, replicas },
        Some(Some(Obstacle::Spread { topology_key })) => Finding::Crowded {
            most,
            replicas,
            key: topology_key.clone(),
        },
        Some(_) => return None,
    };
    Some((most, finding))
}

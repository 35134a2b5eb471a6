//! What keeps a pod off a node whoever else runs there.

use super::{Obstacle, claims_of, least_needed};
use crate::{
    api::Effect,
    index::{Resolved, Snapshot},
    model::{Node, NodeTerm, ObjectKey, Pod, Taint},
};

/// Whether the node would take the pod if it were empty.
pub fn could_run_on(snapshot: &Snapshot, node: &Node, pod: &Pod) -> bool {
    // Most nodes are other groups', and this rules them out much faster than the full check.
    let is_repelled =
        pod.node.is_none() && (node.taints.iter()).any(|taint| taint.repels(&pod.spec.tolerations));
    !is_repelled
        && least_needed(snapshot, pod).fits_in(&snapshot.devices.allocatable(node))
        && lasting_obstacles(snapshot, node, pod).is_empty()
}

/// All such obstacles but the node's size.
pub fn lasting_obstacles(snapshot: &Snapshot, node: &Node, pod: &Pod) -> Vec<Obstacle> {
    if let Some(tied) = pod.node.as_ref().filter(|tied| **tied != node.name) {
        return vec![Obstacle::TiedTo(tied.clone())];
    }
    let mut obstacles = Vec::new();
    let cordon = node
        .cordoned
        .then(|| Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule));
    // A kubelet checks only NoExecute taints.
    let repelling = (node.taints.iter().chain(&cordon)).filter(|taint| {
        taint.repels(&pod.spec.tolerations)
            && (pod.node.is_none() || taint.effect == Effect::NoExecute)
    });
    for obstacle in repelling.map(Obstacle::of_taint) {
        if !obstacles.contains(&obstacle) {
            obstacles.push(obstacle);
        }
    }
    let scheduling = pod.scheduling();
    let unmatched = (scheduling.node_selector.iter())
        .filter(|(key, value)| node.labels.get(*key) != Some(value));
    obstacles.extend(unmatched.map(|(key, value)| Obstacle::NodeSelector {
        key: key.to_string(),
        value: value.to_string(),
    }));
    let terms = &scheduling.required_nodes;
    let is_met = |term: &NodeTerm| term.matches(&node.name, &node.labels);
    if !terms.iter().any(is_met) {
        for (term, written) in (1..).zip(terms) {
            obstacles.push(
                match written.unmet(&node.name, &node.labels).next().cloned() {
                    Some(unmet) => Obstacle::NodeAffinity { term, unmet },
                    None => Obstacle::EmptyTerm { term },
                },
            );
        }
    }
    let unreachable = scheduling.volume_claims.iter().filter(|claim| {
        let volume = snapshot.volume_of(&ObjectKey::new(&pod.key.namespace, claim));
        volume.is_some_and(|volume| !volume.nodes.allows(&node.name, &node.labels))
    });
    obstacles.extend(unreachable.cloned().map(|claim| Obstacle::Volume { claim }));
    for resolved in claims_of(&snapshot.devices, pod) {
        match resolved {
            Resolved::Missing(name) => obstacles.push(Obstacle::ClaimMissing(name.to_owned())),
            Resolved::Claim(claim) if claim.node.iter().any(|other| *other != node.name) => {
                obstacles.push(Obstacle::ClaimElsewhere(claim.key.name.clone()));
            }
            _ => {}
        }
    }
    obstacles
}

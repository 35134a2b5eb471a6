//! What the stock scheduler would do with one pod, node by node.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Obstacle, Placement, Preference, Simulation, preferences::Preferences};
use crate::{
    index::Snapshot,
    model::{Name, Node, ObjectKey, Pod, text},
};

pub const NOT_MODELLED: [&str; 5] = [
    "what RuntimeClasses and other webhooks add",
    "unbound volumes",
    "gates",
    "disruption budgets",
    "built-in scoring",
];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Fit {
    pub name: Name,
    /// Whether it fits without preemption.
    pub fits: bool,
    #[serde(rename = "reasons", serialize_with = "text::each")]
    pub obstacles: Vec<Obstacle>,
    /// If no node fits: the pods whose preemption would make room here.
    #[serde(
        rename = "preempts",
        serialize_with = "text::each",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub victims: Vec<ObjectKey>,
    /// Whether guests that are known only by their sum would have to go too.
    #[serde(skip)]
    pub displaces_unseen: bool,
    #[serde(serialize_with = "text::each", skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Preference>,
}

impl Fit {
    pub fn refused(node: &Name) -> Self {
        Self {
            name: node.clone(),
            obstacles: vec![Obstacle::Refused],
            ..Self::default()
        }
    }
}

/// A pod that names its node is judged as that node's kubelet would, and any other as the scheduler would.
pub fn on_every_node(snapshot: &Snapshot, pod: &Pod) -> Vec<Fit> {
    let is_scheduled = pod.node.is_none();
    let simulation = Simulation::new(snapshot, |other| {
        is_scheduled && other.uid != pod.uid && other.spec.priority >= pod.spec.priority
    });
    let (candidate, preferences) = (
        simulation.candidate(pod),
        Preferences::new(snapshot, pod, &simulation),
    );
    // Whether another scheduler preempts is not known.
    let may_preempt = is_scheduled && !pod.spec.never_preempts && !pod.has_other_scheduler();
    let worth = |other: &Pod| {
        (other.spec.priority < pod.spec.priority)
            .then_some((other.spec.priority, Reverse(other.created)))
    };
    let nodes = snapshot.nodes.values().map(AsRef::as_ref);
    let judged: Vec<(&Node, _)> = nodes
        .map(|node| (node, simulation.obstacles(&candidate, node)))
        .collect();
    let preempts = may_preempt && judged.iter().all(|(_, obstacles)| !obstacles.is_empty());

    let fit = |(node, obstacles): (_, Vec<Obstacle>)| {
        let is_in_reach = is_scheduled && obstacles.iter().all(Obstacle::is_left_to_preemption);
        let way = (preempts && is_in_reach)
            .then(|| simulation.try_on(&candidate, node, worth))
            .flatten();
        Fit {
            name: node.name.clone(),
            fits: obstacles.is_empty(),
            obstacles,
            victims: way.as_ref().map(Placement::victims).unwrap_or_default(),
            displaces_unseen: way.is_some_and(|way| way.displaces_unseen),
            preferences: if is_in_reach {
                preferences.on(node)
            } else {
                Vec::new()
            },
        }
    };
    judged.into_iter().map(fit).collect()
}

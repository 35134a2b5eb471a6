//! A model of the stock scheduler: why a pod does or does not fit on each node. It needs nothing
//! but a snapshot, so it runs on the operator's cache as well as in the plugin.

mod devices;
mod inventory;
mod misfit;
mod neighbours;
mod obstacle;
mod space;
mod spread;

use std::{borrow::Cow, cmp::Reverse};

use serde::Serialize;

pub(super) use self::{
    devices::claims_of,
    neighbours::{Neighbours, repel_each_other},
    space::Space,
};
pub use self::{
    misfit::Misfit,
    neighbours::is_about,
    obstacle::{Obstacle, Preference, SoftRule},
    spread::most_replicas,
};
use crate::{
    api::Effect,
    index::{Resolved, Snapshot},
    model::{Name, Node, ObjectKey, Pod, Resources, Taint, first_match, text},
};

pub const NOT_MODELLED: [&str; 6] = [
    "what RuntimeClasses and other webhooks add",
    "unbound volumes",
    "partitionable devices",
    "gates and nominations",
    "disruption budgets",
    "built-in scoring",
];

#[derive(Clone, Debug, Serialize)]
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
    #[serde(serialize_with = "text::each", skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Preference>,
}

impl Fit {
    pub fn refused(node: &Name) -> Self {
        Self {
            name: node.clone(),
            fits: false,
            obstacles: vec![Obstacle::Refused],
            victims: Vec::new(),
            preferences: Vec::new(),
        }
    }
}

/// A pod that names its node is judged as that node's kubelet would, and any other as the scheduler would.
pub fn on_every_node(snapshot: &Snapshot, pod: &Pod) -> Vec<Fit> {
    let neighbours = Neighbours::new(snapshot, pod);
    let mut fits: Vec<_> = (snapshot.nodes.values())
        .map(|node| on_node(snapshot, node, &neighbours, pod))
        .collect();
    // Whether another scheduler preempts is not known.
    let never_preempts = pod.spec.never_preempts || pod.has_other_scheduler();
    if never_preempts || pod.node.is_some() || fits.iter().any(|fit| fit.fits) {
        for fit in &mut fits {
            fit.victims.clear();
        }
    }
    fits
}

fn on_node(snapshot: &Snapshot, node: &Node, neighbours: &Neighbours<'_>, pod: &Pod) -> Fit {
    let residents: Vec<&Pod> = (snapshot.pods.on(&node.name))
        .map(AsRef::as_ref)
        .filter(|other| other.uid != pod.uid)
        .collect();
    let is_scheduled = pod.node.is_none();
    let mut obstacles = lasting_obstacles(snapshot, node, pod);
    let (mut conflicts, mut rivals) = (Vec::new(), Vec::new());
    if is_scheduled {
        obstacles.extend(neighbours.unmet_affinity(node));
        (conflicts, rivals) = neighbours.conflicts(node);
    }
    let space = Space::new(snapshot, node, &[pod], &residents);
    // The scheduler does not preempt for DRA devices.
    let preemption_could_help = obstacles.is_empty() && space.has_devices();
    obstacles.extend(space.shortages());
    let port_holders: Vec<_> = residents
        .iter()
        .filter(|other| share_a_port(pod, other))
        .collect();
    obstacles.extend(port_holders.first().map(|_| Obstacle::HostPort));
    rivals.extend(port_holders);
    obstacles.extend(conflicts);
    let fits = obstacles.is_empty();
    Fit {
        name: node.name.clone(),
        fits,
        obstacles,
        victims: if preemption_could_help && !fits {
            victims(snapshot, node, &residents, &rivals, pod)
        } else {
            Vec::new()
        },
        preferences: if preemption_could_help && is_scheduled {
            preferences(node, neighbours, pod)
        } else {
            Vec::new()
        },
    }
}

pub(super) fn share_a_port(one: &Pod, other: &Pod) -> bool {
    (one.spec.host_ports.iter()).any(|port| {
        other
            .spec
            .host_ports
            .iter()
            .any(|taken| port.collides_with(taken))
    })
}

/// Whether the pod would fit on the node if that were empty.
pub fn is_large_enough(snapshot: &Snapshot, node: &Node, pod: &Pod) -> bool {
    least_needed(snapshot, pod).fits_in(&snapshot.devices.allocatable(node))
}

/// Whether the node would take the pod if it were empty.
pub fn could_run_on(snapshot: &Snapshot, node: &Node, pod: &Pod) -> bool {
    // Most nodes are other groups', and this rules them out much faster than the full check.
    let is_repelled =
        pod.node.is_none() && (node.taints.iter()).any(|taint| taint.repels(&pod.spec.tolerations));
    !is_repelled
        && is_large_enough(snapshot, node, pod)
        && lasting_obstacles(snapshot, node, pod).is_empty()
}

/// The pod's requests, with the devices that it claims.
pub fn least_needed<'a>(snapshot: &Snapshot, pod: &'a Pod) -> Cow<'a, Resources> {
    (snapshot.devices).least_needed(&pod.key.namespace, &pod.spec.requests, pod.device_claims())
}

/// What keeps a pod off a node whoever else runs there, apart from its size.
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
    let Some(scheduling) = &pod.scheduling else {
        return obstacles;
    };
    let unmatched = (scheduling.node_selector.iter())
        .filter(|(key, value)| node.labels.get(*key) != Some(value));
    obstacles.extend(unmatched.map(|(key, value)| Obstacle::NodeSelector {
        key: key.clone(),
        value: value.clone(),
    }));
    let terms = &scheduling.required_nodes;
    if !terms
        .iter()
        .any(|term| term.matches(&node.name, &node.labels))
    {
        obstacles.extend(
            (1..)
                .zip(terms)
                .map(|(number, term)| Obstacle::NodeAffinity {
                    term: number,
                    unmet: term.unmet(&node.name, &node.labels).next().cloned(),
                }),
        );
    }
    let unreachable = scheduling.volume_claims.iter().filter(|claim| {
        let volume = snapshot.volume_of(&ObjectKey::new(&pod.key.namespace, claim));
        volume.is_some_and(|volume| !volume.nodes.allows(&node.name, &node.labels))
    });
    obstacles.extend(unreachable.cloned().map(|claim| Obstacle::Volume { claim }));
    obstacles.extend(
        claims_of(&snapshot.devices, pod).filter_map(|resolved| match resolved {
            Resolved::Missing(name) => Some(Obstacle::ClaimMissing {
                claim: name.to_owned(),
            }),
            Resolved::Claim(claim)
                if claim.node.as_ref().is_some_and(|other| *other != node.name) =>
            {
                Some(Obstacle::ClaimElsewhere {
                    claim: claim.key.name.clone(),
                })
            }
            _ => None,
        }),
    );
    obstacles
}

/// The scheduler removes every pod of lower priority, and then takes back as many as it can, the
/// most important first. `rivals` are the pods, anywhere, that anti-affinity sets against this one.
/// There are no victims if even all of them would not make room.
fn victims(
    snapshot: &Snapshot,
    node: &Node,
    residents: &[&Pod],
    rivals: &[&Pod],
    pod: &Pod,
) -> Vec<ObjectKey> {
    let (mut lesser, staying): (Vec<&Pod>, Vec<&Pod>) =
        (residents.iter()).partition(|other| other.spec.priority < pod.spec.priority);
    let is_among = |pods: &[&Pod], pod: &Pod| pods.iter().any(|other| other.key == pod.key);
    let mut space = Space::new(snapshot, node, &[pod], &staying);
    if !space.is_enough() || !rivals.iter().all(|rival| is_among(&lesser, rival)) {
        return Vec::new();
    }
    lesser.sort_by_key(|other| (Reverse(other.spec.priority), other.created));
    lesser.retain(|other| is_among(rivals, other) || !space.try_to_keep(other));
    lesser.iter().map(|victim| victim.key.clone()).collect()
}

fn preferences(node: &Node, neighbours: &Neighbours<'_>, pod: &Pod) -> Vec<Preference> {
    let met = (pod.scheduling.iter())
        .flat_map(|scheduling| &scheduling.preferred_nodes)
        .filter(|preferred| preferred.preference.matches(&node.name, &node.labels))
        .map(|preferred| Preference::NodeAffinity {
            weight: preferred.weight,
            term: preferred.preference.clone(),
        });
    let discouraging = node.taints.iter().filter(|taint| {
        taint.effect == Effect::PreferNoSchedule
            && first_match(&pod.spec.tolerations, taint).is_none()
    });
    met.chain(discouraging.cloned().map(Preference::Taint))
        .chain(neighbours.preferences(node))
        .collect()
}

//! A model of the stock scheduler: why a pod does or does not fit on each node. It needs nothing
//! but a snapshot, so it runs on the operator's cache as well as in the plugin.

mod neighbours;
mod obstacle;

use std::cmp::Reverse;

use serde::Serialize;

use self::neighbours::Neighbours;
pub use self::obstacle::{Obstacle, Preference, SoftRule};
use crate::{
    api::Effect,
    index::Snapshot,
    model::{Name, Node, ObjectKey, Pod, Quantity, Resources, Taint, first_match, text},
};

pub const NOT_MODELLED: [&str; 8] = [
    "what LimitRanges, RuntimeClasses and other webhooks add",
    "hard spread constraints",
    "host ports",
    "unbound volumes",
    "resource claims",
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
    let never_preempts =
        (pod.scheduling.as_ref()).is_some_and(|scheduling| scheduling.never_preempts);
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
    let preemption_could_help = obstacles.is_empty();
    obstacles.extend(shortages(node, &residents, pod));
    obstacles.extend(conflicts);
    let fits = obstacles.is_empty();
    Fit {
        name: node.name.clone(),
        fits,
        obstacles,
        victims: if preemption_could_help && !fits {
            victims(node, &residents, &rivals, pod)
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

fn demand(pod: &Pod) -> Resources {
    let mut requests = pod.spec.requests.clone();
    requests.set("pods", Quantity::ONE);
    requests
}

fn room_beside(node: &Node, residents: &[&Pod]) -> Resources {
    let mut free = node.allocatable.clone();
    for resident in residents {
        free.subtract(&demand(resident));
    }
    free
}

fn shortages(node: &Node, residents: &[&Pod], pod: &Pod) -> Vec<Obstacle> {
    let (wanted, free) = (demand(pod), room_beside(node, residents));
    let short = wanted
        .iter()
        .filter(|(name, amount)| *amount > free.get(name));
    let obstacle = |(name, requested): (&str, Quantity)| {
        let (resource, allocatable) = (name.to_owned(), node.allocatable.get(name));
        if allocatable < requested {
            Obstacle::TooSmall {
                resource,
                requested,
                allocatable,
            }
        } else {
            Obstacle::Full {
                resource,
                requested,
            }
        }
    };
    short.map(obstacle).collect()
}

/// What keeps a pod off a node whoever else runs there, apart from its size.
pub fn lasting_obstacles(snapshot: &Snapshot, node: &Node, pod: &Pod) -> Vec<Obstacle> {
    if let Some(tied) = pod.node.as_ref().filter(|tied| **tied != node.name) {
        return vec![Obstacle::TiedTo(tied.clone())];
    }
    let mut obstacles = Vec::new();
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    // A kubelet checks only NoExecute taints.
    let repelling = (node.taints.iter().chain(node.cordoned.then_some(&cordon))).filter(|taint| {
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
    obstacles
}

/// The scheduler removes every pod of lower priority, and then takes back as many as it can, the
/// most important first. `rivals` are the pods, anywhere, that anti-affinity sets against this one.
/// There are no victims if even all of them would not make room.
fn victims(node: &Node, residents: &[&Pod], rivals: &[&Pod], pod: &Pod) -> Vec<ObjectKey> {
    let (mut lesser, staying): (Vec<&Pod>, Vec<&Pod>) =
        (residents.iter()).partition(|other| other.spec.priority < pod.spec.priority);
    let is_among = |pods: &[&Pod], pod: &Pod| pods.iter().any(|other| other.key == pod.key);
    let (wanted, mut free) = (demand(pod), room_beside(node, &staying));
    if !wanted.fits_in(&free) || !rivals.iter().all(|rival| is_among(&lesser, rival)) {
        return Vec::new();
    }
    lesser.sort_by_key(|other| (Reverse(other.spec.priority), other.created));
    lesser.retain(|other| {
        let mut rest = free.clone();
        rest.subtract(&demand(other));
        let is_spared = wanted.fits_in(&rest) && !is_among(rivals, other);
        if is_spared {
            free = rest;
        }
        !is_spared
    });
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

//! A model of the stock scheduler: why a pod does or does not fit on each node.

mod neighbours;

use std::{cmp::Reverse, collections::HashMap};

use jiff::Timestamp;
use serde::Serialize;

use self::neighbours::Neighbours;
use super::World;
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, POOL_TAINT},
    },
    model::{Labels, Manifest, Name, Node, ObjectKey, Quantity, Resources, Taint, first_match},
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

/// A pod, with all that the scheduler looks at.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub key: ObjectKey,
    pub manifest: Manifest,
    pub priority: i32,
    pub created: Timestamp,
}

/// What the snapshot leaves out because the operator has no use for it.
#[derive(Debug, Default)]
pub struct Surroundings {
    /// Pods that are bound.
    pub tenants: Vec<Tenant>,
    pub namespace_labels: HashMap<String, Labels>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fit {
    pub name: Name,
    /// Without preemption.
    pub fits: bool,
    /// Why it does not. They name no node, so that nodes can be grouped by them.
    pub reasons: Vec<String>,
    /// If no node fits: the pods whose preemption would make room here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preempts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<String>,
}

pub fn fit_everywhere(world: &World, around: &Surroundings, pod: &Tenant) -> Vec<Fit> {
    let mut by_node: HashMap<&str, Vec<&Tenant>> = HashMap::new();
    for tenant in around.tenants.iter().filter(|other| other.key != pod.key) {
        by_node
            .entry(&tenant.manifest.spec.node_name)
            .or_default()
            .push(tenant);
    }
    let neighbours = Neighbours::new(world, around, pod);
    let mut fits: Vec<_> = (world.nodes.values())
        .map(|node| {
            fit(
                world,
                node,
                by_node.get(&*node.name).map_or(&[], Vec::as_slice),
                &neighbours,
                pod,
            )
        })
        .collect();
    let spec = &pod.manifest.spec;
    let may_preempt =
        spec.preemption_policy.as_deref() != Some("Never") && spec.node_name.is_empty();
    if !may_preempt || fits.iter().any(|fit| fit.fits) {
        for fit in &mut fits {
            fit.preempts.clear();
        }
    }
    fits
}

fn fit(
    world: &World,
    node: &Node,
    residents: &[&Tenant],
    neighbours: &Neighbours<'_>,
    pod: &Tenant,
) -> Fit {
    let is_scheduled = pod.manifest.spec.node_name.is_empty();
    let mut reasons = obstacles(world, node, pod);
    let mut conflicts = Vec::new();
    if is_scheduled {
        reasons.extend(neighbours.unmet_affinity(node));
        conflicts = neighbours.conflicts(node);
    }
    let (wanted, free) = (demand(pod), room_beside(node, residents));
    let is_curable = reasons.is_empty();
    for (resource, amount) in wanted
        .iter()
        .filter(|(name, amount)| *amount > free.get(name))
    {
        reasons.push(match node.allocatable.get(resource) {
            total if total < amount => {
                format!("too small: the pod requests {amount} {resource}, and the node has {total}")
            }
            _ => format!("full: not enough free {resource} for the pod's {amount}"),
        });
    }
    let mut rules: Vec<_> = conflicts
        .iter()
        .map(|(_, rule)| (*rule).to_owned())
        .collect();
    rules.dedup();
    reasons.extend(rules);
    let rivals: Vec<_> = conflicts.iter().map(|(other, _)| *other).collect();
    let preempts =
        (is_curable && !reasons.is_empty()).then(|| victims(node, residents, &rivals, pod));
    Fit {
        name: node.name.clone(),
        fits: reasons.is_empty(),
        preempts: preempts.flatten().unwrap_or_default(),
        preferences: if is_curable && is_scheduled {
            preferences(node, neighbours, pod)
        } else {
            Vec::new()
        },
        reasons,
    }
}

fn demand(pod: &Tenant) -> Resources {
    let mut requests = pod.manifest.spec.requests();
    requests.set("pods", Quantity::ONE);
    requests
}

fn room_beside(node: &Node, residents: &[&Tenant]) -> Resources {
    let mut free = node.allocatable.clone();
    for resident in residents {
        free.subtract(&demand(resident));
    }
    free
}

/// What keeps a pod off a node whoever else runs there.
pub fn obstacles(world: &World, node: &Node, pod: &Tenant) -> Vec<String> {
    let spec = &pod.manifest.spec;
    let is_scheduled = spec.node_name.is_empty();
    if !is_scheduled && *spec.node_name != *node.name {
        return vec![format!("nodeName: the pod is tied to {}", spec.node_name)];
    }
    let mut reasons = Vec::new();
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    let repelling = (node.taints.iter().chain(node.cordoned.then_some(&cordon))).filter(|taint| {
        taint.repels(spec.tolerations()) && (is_scheduled || taint.effect == Effect::NoExecute)
    });
    for reason in repelling.map(describe) {
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    let unmatched = spec
        .node_selector
        .iter()
        .filter(|(key, value)| node.labels.get(*key) != Some(value));
    reasons.extend(
        unmatched
            .map(|(key, value)| format!("nodeSelector: the node lacks the label {key}={value}")),
    );
    let terms = spec.required_terms();
    if !terms
        .iter()
        .any(|term| term.matches(&node.name, &node.labels))
    {
        reasons.extend((1..).zip(terms).map(|(number, term)| {
            match term.unmet(&node.name, &node.labels).next() {
                Some(requirement) => format!("node affinity: term {number} requires {requirement}"),
                None => format!("node affinity: term {number} is empty, and so matches nothing"),
            }
        }));
    }
    let volumes = spec.claim_names().filter_map(|claim| {
        Some((
            claim,
            world.volume_of(&ObjectKey::new(&pod.key.namespace, claim))?,
        ))
    });
    let unreachable = volumes.filter(|(_, volume)| !volume.nodes.allows(&node.name, &node.labels));
    reasons.extend(unreachable.map(|(claim, _)| {
        format!("volume: the claim {claim} is bound to a volume that the node cannot reach")
    }));
    reasons
}

fn describe(taint: &Taint) -> String {
    match &*taint.key {
        "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable" => {
            "offline: the node is not Ready".to_owned()
        }
        "node.kubernetes.io/unschedulable" => {
            "cordoned: an admin has closed the node to new pods".to_owned()
        }
        POOL_TAINT => format!("taint {taint}: only owners and spot pods get on"),
        CLOSED_TAINT => format!("taint {taint}: the pool is closed to spot pods"),
        _ => format!("taint {taint}: the pod does not tolerate it"),
    }
}

/// The scheduler removes every pod of lower priority, and then takes back as many as it can, the
/// most important first. `rivals` are the pods, anywhere, that anti-affinity sets against this one.
fn victims(
    node: &Node,
    residents: &[&Tenant],
    rivals: &[&Tenant],
    pod: &Tenant,
) -> Option<Vec<String>> {
    let (mut lesser, staying): (Vec<&Tenant>, Vec<&Tenant>) = residents
        .iter()
        .partition(|other| other.priority < pod.priority);
    let is_among = |pods: &[&Tenant], pod: &Tenant| pods.iter().any(|other| other.key == pod.key);
    let (wanted, mut free) = (demand(pod), room_beside(node, &staying));
    if !wanted.fits_in(&free) || !rivals.iter().all(|rival| is_among(&lesser, rival)) {
        return None;
    }
    lesser.sort_by_key(|other| (Reverse(other.priority), other.created));
    lesser.retain(|other| {
        let mut rest = free.clone();
        rest.subtract(&demand(other));
        let is_spared = wanted.fits_in(&rest) && !is_among(rivals, other);
        if is_spared {
            free = rest;
        }
        !is_spared
    });
    Some(lesser.iter().map(|victim| victim.key.to_string()).collect())
}

fn preferences(node: &Node, neighbours: &Neighbours<'_>, pod: &Tenant) -> Vec<String> {
    let spec = &pod.manifest.spec;
    let preferred = spec
        .node_affinity()
        .into_iter()
        .flat_map(|own| own.preferred.iter().flatten());
    let met = preferred
        .filter(|own| own.preference.matches(&node.name, &node.labels))
        .map(|own| {
            let requirements = own
                .preference
                .match_expressions
                .iter()
                .chain(&own.preference.match_fields);
            format!(
                "up: node affinity of weight {} for {}",
                own.weight,
                super::list(requirements)
            )
        });
    let discouraging = (node.taints.iter())
        .filter(|taint| {
            taint.effect == Effect::PreferNoSchedule
                && first_match(spec.tolerations(), taint).is_none()
        })
        .map(|taint| format!("down: taint {taint}"));
    met.chain(discouraging)
        .chain(neighbours.preferences(node))
        .collect()
}

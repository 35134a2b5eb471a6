//! Node agents that our taints keep off, that hold a taint back, or that an owner could preempt.

use std::collections::BTreeSet;

use crate::{
    api::{Blocker, KeptOff, PreemptibleAgent, Tier},
    model::{Node, ObjectKey, Pod, Taint},
    policy::{
        Class, ManagedNode, TaintImpact, World,
        placement::{Obstacle, lasting_obstacles},
        taint_impact,
    },
};

/// DaemonSets that would run on the node but for our taints, and system pods there that could not
/// come back. A node agent is a DaemonSet in any namespace but another group's.
pub fn kept_off(world: &World, managed: &ManagedNode<'_>) -> BTreeSet<KeptOff> {
    let node = managed.node;
    let sets = world.daemon_sets.values().filter_map(|set| {
        let taint = managed
            .taints
            .iter()
            .find(|taint| set.is_repelled_by(taint))?;
        let would_run = set.nodes.allows(&node.name, &node.labels)
            && !node.foreign_taints().any(|taint| set.is_repelled_by(taint));
        (would_run && !is_other_groups(world, managed, &set.key.namespace))
            .then(|| entry("DaemonSet", &set.key, taint))
    });
    let pods = world.pods.on(&node.name).filter_map(|pod| {
        if pod.spec.daemon_set.is_some()
            || pod.spec.mirror
            || managed.class_of(pod) != Class::System
        {
            return None;
        }
        let taint = managed
            .taints
            .iter()
            .find(|taint| taint.repels(&pod.spec.tolerations))?;
        Some(entry("Pod", &pod.key, taint))
    });
    sets.chain(pods).collect()
}

/// Whether the namespace is of a group, but not of the one that holds the node.
pub fn is_other_groups(world: &World, managed: &ManagedNode<'_>, namespace: &str) -> bool {
    let rules = &world.rules;
    (!rules.pools_in(namespace).is_empty() || rules.group_pool(namespace).is_some())
        && !rules.settings.is_system(namespace)
        && !(managed.pool()).is_some_and(|pool| rules.is_member(pool, namespace))
}

fn entry(kind: &str, key: &ObjectKey, taint: &Taint) -> KeptOff {
    KeptOff {
        kind: kind.to_owned(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        taint: taint.to_string(),
    }
}

/// Pending system pods that only our taints keep from one of these nodes, and that no shared node
/// would take. Storage, backup and upgrade tools tie such helpers to one node.
pub(super) fn helpers_kept_off(world: &World, nodes: &[ManagedNode<'_>]) -> Vec<KeptOff> {
    let our_taint = |pod: &Pod, managed: &ManagedNode<'_>| {
        let is_ours = |obstacle: &Obstacle| matches!(obstacle, Obstacle::Taint(taint) if taint.is_in(&managed.taints));
        let taint = (managed.taints.iter()).find(|taint| taint.repels(&pod.spec.tolerations))?;
        (lasting_obstacles(world, managed.node, pod)
            .iter()
            .all(is_ours))
        .then(|| taint.clone())
    };
    let has_another_node = |pod: &Pod| {
        let takes = |node: &Node| lasting_obstacles(world, node, pod).is_empty();
        world.nodes.values().any(|node| takes(node))
    };
    let namespaces =
        (world.rules.namespaces.names()).filter(|name| world.rules.settings.is_system(name));
    (namespaces.flat_map(|name| world.pods.pending_in(name)))
        .filter(|pod| pod.wait.is_some() && pod.spec.daemon_set.is_none())
        .filter_map(|pod| {
            let taint = nodes.iter().find_map(|managed| our_taint(pod, managed))?;
            (!has_another_node(pod)).then(|| entry("Pod", &pod.key, &taint))
        })
        .collect()
}

/// The DaemonSets and system pods there that the tier `high` outranks, if the grant allows it.
pub(super) fn preemptible(world: &World, managed: &ManagedNode<'_>) -> Vec<PreemptibleAgent> {
    let rules = &world.rules;
    if !rules.settings.owner_classes.enabled
        || managed.effective.grant.limits.max_priority < Tier::High
    {
        return Vec::new();
    }
    let default = rules.priorities.default_value();
    let outranked = (world.pods.on(&managed.node.name))
        .filter(|pod| pod.spec.priority <= default && !pod.spec.mirror);
    outranked
        .filter_map(|pod| {
            let (kind, key) = match (world.daemon_set_of(pod), managed.class_of(pod)) {
                (_, Class::Spot) => return None,
                (Some(set), _) => ("DaemonSet", &set.key),
                (None, Class::System) => ("Pod", &pod.key),
                _ => return None,
            };
            Some(PreemptibleAgent {
                kind: kind.to_owned(),
                namespace: key.namespace.to_string(),
                name: key.name.to_string(),
            })
        })
        .collect()
}

pub fn blockers(world: &World, managed: &ManagedNode<'_>) -> Vec<Blocker> {
    let blocking = |taint| {
        let pods = world.pods.on(&managed.node.name);
        let pods = pods.filter(move |pod| {
            taint_impact(managed, pod, world.daemon_set_of(pod), taint) == TaintImpact::Blocking
        });
        pods.map(move |pod| Blocker {
            node: managed.node.name.to_string(),
            namespace: pod.key.namespace.to_string(),
            name: pod.key.name.to_string(),
            taint: Taint::to_string(taint),
        })
    };
    managed.staged_taints().flat_map(blocking).collect()
}

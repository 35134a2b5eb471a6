//! Node agents that our taints keep off, or that hold a taint back.

use std::collections::BTreeSet;

use crate::{
    api::{Blocker, KeptOff},
    model::{ObjectKey, Taint},
    policy::{Class, ManagedNode, TaintImpact, World, taint_impact},
};

/// DaemonSets that would run on the node but for our taints, and system pods there that could not
/// come back. A node agent is a DaemonSet in any namespace.
pub fn kept_off(world: &World, managed: &ManagedNode<'_>) -> BTreeSet<KeptOff> {
    let node = managed.node;
    let entry = |kind: &str, key: &ObjectKey, taint: &Taint| KeptOff {
        kind: kind.to_owned(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        taint: taint.to_string(),
    };
    let sets = world.daemon_sets.values().filter_map(|set| {
        let taint = managed
            .taints
            .iter()
            .find(|taint| set.is_repelled_by(taint))?;
        let would_run = set.nodes.allows(&node.name, &node.labels)
            && !node.foreign_taints().any(|taint| set.is_repelled_by(taint));
        would_run.then(|| entry("DaemonSet", &set.key, taint))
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

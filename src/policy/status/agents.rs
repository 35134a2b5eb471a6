//! Node agents that our taints keep off, or that hold a taint back.

use std::collections::BTreeSet;

use crate::{
    api::{Blocker, KeptOff},
    model::{ObjectKey, Taint},
    policy::{Class, Stance, Tenure, World, stance},
};

/// DaemonSets that would run on the node but for our taints, and system pods there that could not
/// come back. A node agent is a DaemonSet in any namespace.
pub fn kept_off(world: &World, tenure: &Tenure<'_>) -> BTreeSet<KeptOff> {
    let node = tenure.node;
    let entry = |kind: &str, key: &ObjectKey, taint: &Taint| KeptOff {
        kind: kind.to_owned(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        taint: taint.to_string(),
    };
    let sets = world.daemon_sets.values().filter_map(|set| {
        let taint = tenure
            .taints
            .iter()
            .find(|taint| set.is_repelled_by(taint))?;
        let would_run = set.nodes.allows(&node.name, &node.labels)
            && !node.foreign_taints().any(|taint| set.is_repelled_by(taint));
        would_run.then(|| entry("DaemonSet", &set.key, taint))
    });
    let pods = world.pods.on(&node.name).filter_map(|pod| {
        if pod.shape.daemon_set.is_some()
            || pod.shape.mirror
            || tenure.class_of(pod) != Class::System
        {
            return None;
        }
        let taint = tenure
            .taints
            .iter()
            .find(|taint| taint.repels(&pod.shape.tolerations))?;
        Some(entry("Pod", &pod.key, taint))
    });
    sets.chain(pods).collect()
}

pub fn blockers(world: &World, tenure: &Tenure<'_>) -> Vec<Blocker> {
    let blocking = |taint| {
        let pods = world.pods.on(&tenure.node.name);
        let pods = pods.filter(move |pod| {
            stance(tenure, pod, world.daemon_set_of(pod), taint) == Stance::Blocks
        });
        pods.map(move |pod| Blocker {
            node: tenure.node.name.to_string(),
            namespace: pod.key.namespace.to_string(),
            name: pod.key.name.to_string(),
            taint: Taint::to_string(taint),
        })
    };
    tenure.staged_taints().flat_map(blocking).collect()
}

//! Node agents that our taints keep off, that hold a taint back, or that an owner could preempt.

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;
use jiff::Timestamp;

use super::MAX_LISTED;
use crate::{
    api::{Blocker, KeptOff, PreemptibleAgent, Tier},
    model::{DaemonSet, Node, ObjectKey, Pod, Pool, PoolId, RuleKey, RuleMeta, Taint},
    policy::{
        Class, ManagedNode, TaintImpact, World, daemon_set_members,
        placement::{Obstacle, lasting_obstacles},
        taint_impact,
    },
};

/// DaemonSets that would run on the node but for our taints, and system pods there that could not
/// come back. A node agent is a DaemonSet in any namespace but another group's.
pub fn kept_off(world: &World, managed: &ManagedNode<'_>) -> BTreeSet<KeptOff> {
    let sets = (world.daemon_sets.values()).filter_map(|set| set_kept_off(world, managed, set));
    let pods = world.pods.on(&managed.node.name).filter_map(|pod| {
        if pod.spec.daemon_set.is_some()
            || pod.spec.mirror
            || managed.class_of(pod) != Class::System
        {
            return None;
        }
        let taint = (managed.taints.iter()).find(|taint| taint.repels(&pod.spec.tolerations))?;
        Some(entry("Pod", &pod.key, taint))
    });
    sets.chain(pods).collect()
}

fn set_kept_off(world: &World, managed: &ManagedNode<'_>, set: &DaemonSet) -> Option<KeptOff> {
    let node = managed.node;
    let taint = managed.taints.iter().find(|one| set.is_repelled_by(one))?;
    let would_run = set.nodes.allows(&node.name, &node.labels)
        && !node.foreign_taints().any(|taint| set.is_repelled_by(taint));
    (would_run && !is_other_groups(world, managed, &set.key.namespace))
        .then(|| entry("DaemonSet", &set.key, taint))
}

/// The pools whose stored status no longer says the right thing of these DaemonSets, some of which may have gone.
pub fn pools_that_misstate(
    world: &World,
    keys: &BTreeSet<ObjectKey>,
    now: Timestamp,
) -> BTreeSet<PoolId> {
    let sets = keys
        .iter()
        .filter_map(|key| world.daemon_sets.get(key))
        .collect_vec();
    let misstates = |pool: &&Arc<Pool>| {
        let meta = world.rule_metas.get(&RuleKey::Pool(pool.id.clone()));
        let mut stored = meta.map(RuleMeta::pool_status).unwrap_or_default();
        // A list that is cut short has no place for what comes after its last entry.
        let last = stored.kept_off.get(MAX_LISTED - 1).cloned();
        (stored.kept_off).retain(|agent| {
            agent.kind == "DaemonSet"
                && keys.contains(&ObjectKey::new(&agent.namespace, &agent.name))
        });
        let nodes = world.managed_by(&pool.holder(), now);
        let present: BTreeSet<_> = itertools::iproduct!(&nodes, &sets)
            .filter_map(|(managed, set)| set_kept_off(world, managed, set))
            .filter(|agent| last.as_ref().is_none_or(|last| agent <= last))
            .collect();
        !present.iter().eq(&stored.kept_off)
            || stored.daemon_set_members != daemon_set_members(world, pool)
    };
    let pools = (world.rules.pools()).filter(|pool| !keys.is_empty() && misstates(pool));
    pools.map(|pool| pool.id.clone()).collect()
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

fn waiting_helpers(world: &World) -> impl Iterator<Item = &Arc<Pod>> {
    let namespaces =
        (world.rules.namespaces.names()).filter(|name| world.rules.settings.is_system(name));
    (namespaces.flat_map(|name| world.pods.pending_in(name)))
        .filter(|pod| pod.wait.is_some() && pod.spec.daemon_set.is_none())
}

pub fn has_waiting_helpers(world: &World) -> bool {
    waiting_helpers(world).next().is_some()
}

/// Pending system pods that only our taints keep from one of these nodes, and that no shared node
/// would take. Storage, backup and upgrade tools tie such helpers to one node.
pub(super) fn helpers_kept_off(world: &World, nodes: &[ManagedNode<'_>]) -> Vec<KeptOff> {
    let our_taint = |pod: &Pod, managed: &ManagedNode<'_>| {
        let is_ours = |obstacle: &Obstacle| matches!(obstacle, Obstacle::Taint(taint) if taint.is_in(&managed.taints));
        let taint = (managed.taints.iter()).find(|taint| taint.repels(&pod.spec.tolerations))?;
        let obstacles = lasting_obstacles(world, managed.node, pod);
        obstacles.iter().all(is_ours).then(|| taint.clone())
    };
    let has_another_node = |pod: &Pod| {
        let takes = |node: &Node| lasting_obstacles(world, node, pod).is_empty();
        world.nodes.values().any(|node| takes(node))
    };
    waiting_helpers(world)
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

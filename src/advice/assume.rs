//! Fills in what a snapshot lacks, because the user may not read it or there is no cluster.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use crate::{
    index::{Kind, Watched},
    model::{
        Grant, Invalid, MANAGED_BY, Name, Node, NodeSet, ObjectKey, Operator, Pool, PoolId,
        PriorityClass, Rule, RuleMeta, Settings,
    },
    policy::{PriorityStep, World, plan_priority_classes},
};

/// A world with nothing in it but the default settings. `home` is the operator's namespace.
pub fn default_settings(home: &str, now: Timestamp) -> World {
    let mut world = World::default();
    let settings = Settings {
        operator_namespace: home.to_owned(),
        ..Settings::default()
    };
    world.put(settings, now);
    world
}

/// Adds Condo's PriorityClasses, which the operator would make or has made out of the user's sight.
pub fn classes(world: &mut World, now: Timestamp) {
    // One that is wrong is deleted in the first round, and made again in the second.
    for _ in 0..2 {
        for (managed, step) in plan_priority_classes(&world.rules) {
            let PriorityStep::Create { value } = step else {
                world.apply(
                    Kind::PRIORITY_CLASS.removal(ObjectKey::new("", managed.name())),
                    now,
                );
                continue;
            };
            let mut class = PriorityClass {
                value,
                preemption_policy: managed.preemption_policy().to_owned(),
                ..PriorityClass::default()
            };
            class.metadata.name = managed.name().into();
            class
                .metadata
                .labels
                .insert(MANAGED_BY.0.into(), MANAGED_BY.1.into());
            world.put(class, now);
        }
    }
}

/// A user who may not read the settings can tell from a pool's status that owner classes are on.
pub fn settings(world: &mut World, now: Timestamp) {
    let has_tiers = |meta: &RuleMeta| {
        (meta.pool_status().conditions.iter()).any(|condition| condition.type_ == "TiersAvailable")
    };
    let mut settings = world.rules.settings.clone();
    settings.owner_classes.enabled = world.rule_metas.values().any(has_tiers);
    world.put(settings, now);
}

/// A user who may not read grants can still tell from a pool's status which nodes it holds.
pub fn grants(world: &mut World, now: Timestamp) -> Result<(), Invalid> {
    for pool in world.rule_metas.values().cloned().collect::<Vec<_>>() {
        let status = pool.pool_status();
        let limits = json!({"keys": ["*"], "maxPriority": "high", "effects": ["NoSchedule", "NoExecute", "PreferNoSchedule"]});
        let spec =
            json!({"nodeNames": status.nodes, "namespaces": [pool.namespace], "limits": limits});
        let grant = json!({"metadata": {"name": status.id}, "spec": spec});
        world.put(Rule::<Grant>::decode(&grant.to_string())?, now);
    }
    Ok(())
}

/// Takes it on trust that a pool out of the user's sight exists, and has `member` as a member.
/// Returns its id if it had to be added.
pub fn pool(
    world: &mut World,
    id: &str,
    member: &str,
    now: Timestamp,
) -> Result<Option<PoolId>, Invalid> {
    let unseen = id
        .split_once('.')
        .filter(|(namespace, _)| *namespace != member && world.rules.pool(id).is_none());
    let Some((namespace, name)) = unseen else {
        return Ok(None);
    };
    let pool = json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"memberNamespaces": [member]}});
    world.put(Rule::<Pool>::decode(&pool.to_string())?, now);
    Ok(Some(PoolId::new(namespace, name)))
}

/// Where no node is known, makes up each node that a grant names and one that suits each selector,
/// so that pools hold something. Nothing is known of their size.
pub fn nodes(world: &mut World, now: Timestamp) {
    let mut nodes = Vec::new();
    for grant in world.rules.grants() {
        let pools = grant
            .namespaces
            .iter()
            .flat_map(|namespace| world.rules.pools_in(namespace));
        let mut taken = BTreeSet::new();
        let claimed: Vec<_> = pools
            .filter_map(|pool| node_for(grant, pool, &mut taken))
            .collect();
        nodes.extend(grant.nodes.names().map(Node::named).chain(claimed));
    }
    for mut node in nodes {
        node.is_assumed = true;
        world.put(node, now);
    }
}

fn node_for(grant: &Grant, pool: &Pool, taken: &mut BTreeSet<Name>) -> Option<Node> {
    let mut node = Node::default();
    for set in [&grant.nodes, &pool.nodes] {
        let NodeSet::Selected(selector) = set else {
            continue;
        };
        for one in &selector.0 {
            if matches!(one.operator, Operator::In | Operator::Exists) {
                let value = one.values.first().cloned().unwrap_or_default();
                node.labels.insert((&one.key).into(), value.into());
            }
        }
    }
    let invented = format!("node-of-{}", pool.id).into();
    let names = itertools::chain!(pool.nodes.names(), grant.nodes.names(), [&invented]);
    let mut candidates = names.map(|name| Node {
        name: name.clone(),
        ..node.clone()
    });
    candidates.find(|node| {
        grant.nodes.contains(node) && pool.nodes.contains(node) && taken.insert(node.name.clone())
    })
}

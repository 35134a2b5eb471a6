//! Pools and grants, as they are applied.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Decision, Fault, Warning,
    size::{MAX_POOLS, Oversize},
};
use crate::{
    model::{Grant, Node, Pool, Rule, RuleKey},
    policy::{Class, Entitlement, World, unprotected_labels, world::limits::pool_violations},
};

/// From this many pools on, a namespace is near enough to its limit to wait for an exact count.
const NEARLY_FULL: usize = MAX_POOLS * 9 / 10;

pub fn review_pool(world: &World, old: Option<&Rule<Pool>>, new: &Rule<Pool>) -> Decision {
    let mut decision = review(old, new, |pool| {
        if world.rules.has_room_for(pool) {
            pool_violations(world, pool)
                .into_iter()
                .map(Fault::OverLimit)
                .collect()
        } else {
            vec![Fault::Oversize(Oversize::PoolBudget)]
        }
    });
    let (namespace, key) = (&new.meta.namespace, RuleKey::Pool(new.meta.pool_id()));
    if old.is_none() {
        let others = (world.rule_metas.iter())
            .filter(|(other, meta)| meta.namespace == *namespace && **other != key);
        let count = others.count();
        decision
            .faults
            .extend((count >= MAX_POOLS).then_some(Fault::Oversize(Oversize::Pools)));
        decision.rests_on_latest_pools = count >= NEARLY_FULL;
    }
    if let Some(pool) = new.spec.as_ref().filter(|_| old.is_some()) {
        let strange: BTreeSet<_> = pool
            .schedule
            .nodes()
            .filter(|node| world.assignment(node).holder() != Some(pool.holder()))
            .cloned()
            .collect();
        decision.warnings.extend(
            (!strange.is_empty())
                .then(|| Warning::ReservedNodesNotHeld(strange.into_iter().collect())),
        );
    }
    if let Some(pool) = &new.spec {
        let old = old.and_then(|old| old.spec.as_ref());
        let added = (pool.listed_members.iter())
            .filter(|name| old.is_none_or(|old| !old.listed_members.contains(*name)));
        let absent = world.rules.namespaces.absent(added);
        decision
            .warnings
            .extend((!absent.is_empty()).then_some(Warning::NoSuchMembers(absent)));
    }
    if world.rules.settings.is_system(namespace) {
        (decision.warnings).push(Warning::PoolInSystemNamespace(namespace.clone()));
    }
    decision
}

pub fn review_grant(world: &World, old: Option<&Rule<Grant>>, new: &Rule<Grant>) -> Decision {
    let mut decision = review(old, new, |grant| {
        Vec::from_iter(
            grant
                .confirmed_nodes
                .clone()
                .err()
                .map(Fault::BadConfirmation),
        )
    });
    if let Some(grant) = &new.spec {
        let old = old.and_then(|old| old.spec.as_deref());
        let labels = unprotected_labels(grant).into_iter();
        decision
            .warnings
            .extend(labels.map(Warning::UnprotectedLabel));
        decision.warnings.extend(consequences(world, old, grant));
    }
    decision
}

/// What a grant would do to the cluster as it is now.
fn consequences(world: &World, old: Option<&Grant>, grant: &Grant) -> Vec<Warning> {
    let covered: Vec<&Arc<Node>> = (world.nodes.values())
        .filter(|node| !node.is_control_plane() && grant.nodes.contains(node))
        .collect();
    let taken: Vec<_> = (covered.iter())
        .filter(|node| old.is_none_or(|old| !old.nodes.contains(node)))
        .collect();
    let others = taken
        .iter()
        .flat_map(|node| world.pods.on(&node.name))
        .filter(|pod| {
            !grant.namespaces.contains(&*pod.key.namespace)
                && pod.spec.daemon_set.is_none()
                && Entitlement::of_pod(&world.rules, pod).class() != Class::System
        });
    let seizure = (!taken.is_empty()).then(|| Warning::Takes {
        nodes: taken.iter().map(|node| node.name.clone()).collect(),
        pods: others.map(|pod| pod.key.clone()).collect(),
    });
    let shared = taken.iter().filter(|node| node.is_shared()).count();
    let is_braked = world.brake.would_apply(&grant.name, shared) && !grant.confirms(covered.len());
    let brake =
        is_braked.then(|| Warning::Unconfirmed(grant.request_for_confirmation(covered.len())));
    let mut absent = world.rules.namespaces.absent(&grant.namespaces);
    absent.retain(|namespace| old.is_none_or(|old| !old.namespaces.contains(namespace)));
    let absent = (!absent.is_empty()).then_some(Warning::NoSuchNamespaces(absent));
    seizure.into_iter().chain(brake).chain(absent).collect()
}

fn review<Spec>(
    old: Option<&Rule<Spec>>,
    new: &Rule<Spec>,
    check: impl Fn(&Arc<Spec>) -> Vec<Fault>,
) -> Decision {
    let faults = |rule: &Rule<Spec>| match &rule.spec {
        Some(spec) => check(spec),
        None => rule
            .meta
            .error
            .iter()
            .cloned()
            .map(Fault::Invalid)
            .collect(),
    };
    let mut decision = Decision {
        faults: faults(new),
        ..Decision::default()
    };
    let inherited = decision.take_inherited(&old.map(faults).unwrap_or_default());
    decision.warnings = inherited.into_iter().map(Warning::Inherited).collect();
    decision
}

//! What is wrong with a well-formed pool or grant.

use std::{collections::BTreeSet, sync::Arc};

use super::{Terms, World, list};
use crate::{
    api::Effect,
    model::{Grant, Node, NodeSet, Pool, is_under},
};

impl Terms {
    /// How the pool breaks the grant's limits.
    pub fn violations(&self) -> Vec<String> {
        let Some(pool) = &self.pool else {
            return Vec::new();
        };
        let Grant { name, limits, .. } = &*self.grant;
        let mut found = Vec::new();
        let evicting = pool
            .taints
            .iter()
            .filter(|taint| taint.effect == Effect::NoExecute);
        let effects = evicting.map(|taint| ("spec.taints", taint.effect));
        for (field, effect) in effects.chain([("spec.effect", pool.effect)]) {
            if !self.allows_effect(effect) {
                found.push(format!(
                    "{field}: NodeGrant {name} does not allow {effect}; use {}, or ask an admin to add it to limits.effects",
                    list(&limits.effects)
                ));
            }
        }
        if pool.eviction.toleration_seconds < limits.min_toleration_seconds {
            found.push(format!(
                "spec.eviction.tolerationSeconds: {} is less notice than NodeGrant {name} allows; set at least {}",
                pool.eviction.toleration_seconds, limits.min_toleration_seconds
            ));
        }
        for (field, key) in pool.extra_keys().filter(|(_, key)| !self.allows_key(key)) {
            found.push(format!(
                "{field}: NodeGrant {name} does not allow the key {key}; remove it, or ask an admin to add it to limits.keys"
            ));
        }
        found
    }
}

/// How a pool breaks the limits of the grants that it claims through, or would once their nodes join.
pub fn pool_violations(world: &World, pool: &Arc<Pool>) -> BTreeSet<String> {
    let rules = &world.rules;
    let mut grants: Vec<_> = rules.grants_to(&pool.namespace).collect();
    grants.sort_by_key(|grant| (grant.created, &grant.name));
    let mut seen = BTreeSet::new();
    let violations = |grant: &Arc<Grant>| {
        let (pool, grant) = (Some(pool.clone()), grant.clone());
        Terms { pool, grant }.violations()
    };
    let mut found = BTreeSet::new();
    for grant in &grants {
        let present = world
            .covered_by(&grant.name)
            .filter(|node| pool.nodes.contains(node));
        let future = grant.nodes.names().filter(|name| {
            let node = Node {
                name: (*name).clone(),
                ..Node::default()
            };
            !world.nodes.contains_key(*name) && pool.nodes.contains(&node)
        });
        // A node that an older grant covers too is under that grant's limits.
        let before = seen.len();
        seen.extend(present.map(|node| &node.name).chain(future));
        if seen.len() > before {
            found.extend(violations(grant));
        }
    }
    // With no node to go by, a pool is at fault only if no grant would take it.
    if seen.is_empty() && grants.iter().all(|grant| !violations(grant).is_empty()) {
        found.extend(
            grants
                .first()
                .into_iter()
                .flat_map(|grant| violations(grant)),
        );
    }
    found
}

/// One warning for each selected label that a kubelet may set on its own node.
pub fn grant_warnings(grant: &Grant) -> Vec<String> {
    let NodeSet::Selected(selector) = &grant.nodes else {
        return Vec::new();
    };
    let keys: BTreeSet<_> = selector
        .0
        .iter()
        .map(|requirement| &requirement.key)
        .collect();
    let warn = |key| {
        format!(
            "spec.nodeSelector: a kubelet may set the label {key}, so whoever has root on a node can move it into or out of this grant; use nodeNames, or a label under node-restriction.kubernetes.io/"
        )
    };
    keys.into_iter()
        .filter(|key| kubelet_may_set(key))
        .map(warn)
        .collect()
}

/// The NodeRestriction admission plugin's rule.
fn kubelet_may_set(key: &str) -> bool {
    const ALLOWED: [&str; 10] = [
        "kubernetes.io/hostname",
        "kubernetes.io/arch",
        "kubernetes.io/os",
        "beta.kubernetes.io/arch",
        "beta.kubernetes.io/os",
        "beta.kubernetes.io/instance-type",
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    !(is_under(key, "kubernetes.io") || is_under(key, "k8s.io"))
        || is_under(key, "kubelet.kubernetes.io")
        || is_under(key, "node.kubernetes.io")
        || ALLOWED.contains(&key)
}

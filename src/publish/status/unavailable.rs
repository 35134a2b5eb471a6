//! The nodes that a pool wants and does not hold, and why.

use std::collections::BTreeSet;

use super::MAX_LISTED;
use crate::{
    api::{UnavailableNode, UnavailableReason},
    model::{Holder, Name, NodeSet, Pool},
    policy::World,
};

pub fn unavailable(world: &World, pool: &Pool) -> Vec<UnavailableNode> {
    let grants: Vec<_> = world.rules.grants_to(&pool.namespace).collect();
    let wanted: BTreeSet<&Name> = match &pool.nodes {
        NodeSet::Named(names) => names.iter().collect(),
        NodeSet::Selected(selector) => {
            let covered = grants
                .iter()
                .flat_map(|grant| world.covered_by(&grant.name));
            let named = grants.iter().flat_map(|grant| grant.nodes.names());
            let is_wanted = |name: &&Name| match world.nodes.get(*name) {
                Some(node) => pool.nodes.contains(node),
                None => selector.0.is_empty(),
            };
            covered
                .map(|node| &node.name)
                .chain(named)
                .filter(is_wanted)
                .collect()
        }
    };
    let explain = |name: &Name| {
        let holder = world.assignment(name).holder();
        let (reason, message) = match (world.nodes.get(name), holder) {
            (_, Some(holder)) if holder == pool.holder() => return None,
            (None, _) => (
                UnavailableReason::NotFound,
                "has not joined the cluster; check its name".to_owned(),
            ),
            (Some(node), _) if node.is_control_plane() => (
                UnavailableReason::ControlPlane,
                "is a control-plane node, which Condo never touches".to_owned(),
            ),
            (Some(node), Some(holder)) if grants.iter().any(|grant| grant.nodes.contains(node)) => {
                (
                    UnavailableReason::HeldByAnotherPool,
                    format!("is held by pool {holder}, which has to give it up"),
                )
            }
            (Some(_), holder) => {
                let held = holder.filter(|holder| *holder != Holder::Unclaimed);
                let held = held
                    .map(|holder| format!(", and is held by pool {holder}"))
                    .unwrap_or_default();
                let message = format!(
                    "is not granted to namespace {}{held}; ask an admin for a NodeGrant",
                    pool.namespace
                );
                (UnavailableReason::NotGranted, message)
            }
        };
        Some(UnavailableNode {
            name: name.to_string(),
            reason,
            message: format!("{name} {message}"),
        })
    };
    wanted
        .into_iter()
        .filter_map(explain)
        .take(MAX_LISTED)
        .collect()
}

pub fn no_nodes(
    world: &World,
    pool: &Pool,
    unavailable: &[UnavailableNode],
) -> (&'static str, String) {
    let namespace = &pool.namespace;
    if let Some(first) = unavailable.first() {
        ("NoNodes", format!("It holds no node: {}", first.message))
    } else if world.rules.grants_to(namespace).next().is_none() {
        (
            "NoGrant",
            format!("No NodeGrant names namespace {namespace}; ask an admin for one"),
        )
    } else {
        (
            "NoNodes",
            format!(
                "It holds no node: none that is granted to namespace {namespace} has joined and matches its nodeSelector"
            ),
        )
    }
}

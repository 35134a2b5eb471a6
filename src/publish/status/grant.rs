use jiff::Timestamp;

use super::{
    MAX_LISTED,
    conditions::{Conditions, State, holds, invalid, marking},
};
use crate::{
    api::{GrantedNode, NodeGrantStatus},
    model::{
        Grant, Holder, NodeSet, RuleKey, RuleMeta,
        text::{behind, list},
    },
    policy::{World, unprotected_labels},
};

pub fn grant_status(world: &World, meta: &RuleMeta, now: Timestamp) -> NodeGrantStatus {
    let old: NodeGrantStatus = meta.read_status();
    let mut conditions = Conditions::new(meta, old.conditions, now);
    let grant = world.rules.grant(&meta.name);
    let nodes: Vec<_> = (world.covered_by(&meta.name))
        .filter_map(|node| Some((node, world.assignment(&node.name).holder()?)))
        .collect();
    let managed_nodes: Vec<_> = (nodes.iter())
        .filter_map(|(node, _)| world.managed_node(&node.name, now))
        .collect();
    let skipped: Vec<_> = (grant.iter().flat_map(|grant| grant.nodes.names()))
        .filter_map(|name| match world.nodes.get(name) {
            None => Some(format!("{name} (not joined)")),
            Some(node) => node
                .is_control_plane()
                .then(|| format!("{name} (control plane)")),
        })
        .collect();
    let absent = grant
        .map(|grant| world.rules.namespaces.absent(&grant.namespaces))
        .unwrap_or_default();
    let ready = match &meta.error {
        Some(error) => {
            let key = RuleKey::Grant(meta.name.as_str().into());
            Err(invalid(error, !world.rules.unreadable.contains_key(&key)))
        }
        None if let Some(marking) = marking(&managed_nodes) => Err(marking),
        None => {
            let some = |names: Vec<String>| (!names.is_empty()).then(|| list(names));
            let nodes = behind(". Left out: ", some(skipped));
            let namespaces = behind(". No such namespace: ", some(absent));
            let message = format!("Every node that it covers is marked{nodes}{namespaces}");
            Ok(("Marked", message))
        }
    };
    conditions.set("Ready", ready);
    if let Some(grant) = grant {
        conditions.set("Confirmed", confirmation(world, grant, now));
    }
    if let Some(grant) = grant.filter(|grant| matches!(grant.nodes, NodeSet::Selected(_))) {
        let state = match unprotected_labels(grant).into_iter().next() {
            Some(label) => Err(("KubeletMaySetLabel", label.to_string())),
            None => holds(
                "Protected",
                "No kubelet may set the labels that it selects on",
            ),
        };
        conditions.set("SelectorProtected", state);
    }
    NodeGrantStatus {
        observed_generation: meta.generation,
        conditions: conditions.new,
        node_count: nodes.len(),
        claimed_node_count: nodes
            .iter()
            .filter(|(_, holder)| *holder != Holder::Unclaimed)
            .count(),
        nodes: (nodes.iter().take(MAX_LISTED))
            .map(|(node, holder)| GrantedNode {
                name: node.name.to_string(),
                pool: holder.to_string(),
            })
            .collect(),
    }
}

fn confirmation(world: &World, grant: &Grant, now: Timestamp) -> State {
    if world.unconfirmed_nodes(&grant.name, now) == 0 {
        return holds("Confirmed", "No node waits for an admin's confirmation");
    }
    let request = grant.request_for_confirmation(world.covered_by(&grant.name).count());
    let message = format!("It needs confirming: {request}");
    Err(("NeedsConfirmation", message))
}

use jiff::Timestamp;

use super::{Conditions, MAX_LISTED, invalid, marking};
use crate::{
    api::{GrantedNode, NodeGrantStatus},
    model::{Holder, NodeSet, Submission},
    policy::{World, grant_warnings, list},
};

pub fn grant_status(world: &World, submission: &Submission, now: Timestamp) -> NodeGrantStatus {
    let old: NodeGrantStatus = submission.read_status();
    let mut conditions = Conditions::new(submission, old.conditions, now);
    let grant = world.rules.grant(&submission.name);
    let nodes: Vec<_> = (world.covered_by(&submission.name))
        .filter_map(|node| Some((node, world.claim(&node.name).holder()?)))
        .collect();
    let tenures: Vec<_> = (nodes.iter())
        .filter_map(|(node, _)| world.tenure(&node.name, now))
        .collect();
    let skipped: Vec<_> = (grant.iter().flat_map(|grant| grant.nodes.names()))
        .filter_map(|name| match world.nodes.get(name) {
            None => Some(format!("{name} (not joined)")),
            Some(node) => node
                .is_control_plane()
                .then(|| format!("{name} (control plane)")),
        })
        .collect();
    let ready = match &submission.error {
        Some(error) => Err(invalid(error, grant.is_some())),
        None if let Some(marking) = marking(&tenures) => Err(marking),
        None if skipped.is_empty() => {
            Ok(("Marked", "Every node that it covers is marked".to_owned()))
        }
        None => Ok((
            "Marked",
            format!(
                "Every node that it covers is marked. Left out: {}",
                list(skipped)
            ),
        )),
    };
    conditions.set("Ready", ready);
    if let Some(grant) = grant.filter(|grant| matches!(grant.nodes, NodeSet::Selected(_))) {
        let state = match grant_warnings(grant).into_iter().next() {
            Some(warning) => Err(("KubeletMaySetLabel", warning)),
            None => Ok((
                "Protected",
                "No kubelet may set the labels that it selects on".to_owned(),
            )),
        };
        conditions.set("SelectorProtected", state);
    }
    NodeGrantStatus {
        observed_generation: submission.generation,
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

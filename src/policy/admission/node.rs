//! A node that is registering.

use jiff::Timestamp;

use super::{Decision, Mutation};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, NODE_GRANTED_LABEL, POOL_TAINT},
    },
    index::Rules,
    model::Node,
    policy::{ManagedNode, world::assignment::assign},
};

/// Taints a granted node before the scheduler can use it. NodeRestriction would reject the
/// protected labels, and without them there is no record, so extra marks wait for the controller.
pub fn review(rules: &Rules, node: &Node, now: Timestamp) -> Decision {
    let mut decision = Decision::default();
    // Its kubelet may have supplied a pool taint, which must not decide who holds the node.
    let untainted = Node {
        taints: Vec::new(),
        ..node.clone()
    };
    let assignment = assign(rules, &untainted);
    // The patch replaces all taints, and must not lose one that could not be read.
    let Some(effective) = assignment
        .effective()
        .filter(|_| node.unread_taints.is_none())
    else {
        return decision;
    };
    let wanted = ManagedNode::new(rules, node, effective, None, now).taints;
    let standard = wanted.into_iter().filter(|taint| {
        [POOL_TAINT, CLOSED_TAINT].contains(&&*taint.key) && taint.effect != Effect::NoExecute
    });
    let taints = node.foreign_taints().cloned().chain(standard).collect();
    let mut labels = node.labels.clone();
    labels.insert(NODE_GRANTED_LABEL.into(), "true".into());
    decision
        .mutations
        .push(Mutation::MarkNode { taints, labels });
    decision
}

//! The marks that one node should have now.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    index::Rules,
    model::{Node, Taint},
    policy::{Assignment, ManagedNode, Marks, World, world::assignment::assign},
};

#[derive(Clone, Debug)]
pub struct NodePlan {
    /// The node as the plan found it.
    pub node: Arc<Node>,
    pub marks: Marks,
    /// If writing the marks changes who may be on the node: the `since` that they record.
    pub begins: Option<Timestamp>,
    /// When the marks change by the clock alone.
    pub wake: Option<Timestamp>,
}

/// `cleared` are the NoExecute taints that may land now. There is no plan for a node that is
/// absent, or that is frozen before it has a record.
pub fn plan_node(world: &World, name: &str, cleared: &[Taint], now: Timestamp) -> Option<NodePlan> {
    let node = world.nodes.get(name)?.clone();
    let mut managed = world.managed_node(name, now);
    if let Some(managed) = &mut managed {
        managed.set_rooms(world.rooms_on(name).to_vec());
    }
    Some(match managed {
        Some(managed) => NodePlan {
            node,
            marks: Marks::new(&managed, cleared),
            begins: (managed.history.is_new).then_some(managed.history.present.since),
            wake: managed.next_check(),
        },
        None => NodePlan {
            marks: match world.assignment(name) {
                Assignment::Frozen(_) if node.record.is_none() => return None,
                Assignment::Frozen(_) => Marks::recorded(&node),
                _ => Marks::default(),
            },
            node,
            begins: None,
            wake: None,
        },
    })
}

/// Whether rules that were just read from the API server also open this node to everybody.
pub fn confirm_opening(rules: &Rules, node: &Node, now: Timestamp) -> bool {
    match assign(rules, node) {
        Assignment::Ungranted => true,
        Assignment::Frozen(_) => false,
        Assignment::Granted(effective) => {
            Marks::new(&ManagedNode::new(rules, node, &effective, None, now), &[]).opens(node)
        }
    }
}

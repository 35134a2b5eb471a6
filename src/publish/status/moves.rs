//! What to tell a pool about nodes that it has gained or lost since its last status.

use std::fmt;

use jiff::Timestamp;

use super::MAX_LISTED;
use crate::{
    api::DedicatedNodePoolStatus,
    model::{Holder, Name, RuleMeta, text::list},
    policy::{Class, World},
};

#[derive(Debug, PartialEq)]
pub enum Move {
    Added { nodes: Vec<Name>, bystanders: usize },
    Removed { nodes: Vec<String> },
}

impl Move {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Added { .. } => "NodesAdded",
            Self::Removed { .. } => "NodesRemoved",
        }
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added {
                nodes,
                bystanders: 0,
            } => write!(f, "The pool now holds {}", list(nodes)),
            Self::Added { nodes, bystanders } => write!(
                f,
                "The pool now holds {}. Pods of others that run there: {bystanders}. With eviction.bystanders: Yield, they leave when an owner needs the room",
                list(nodes)
            ),
            Self::Removed { nodes } => write!(
                f,
                "The pool no longer holds {}. Its pods there keep running, unless the next holder evicts them after notice",
                list(nodes)
            ),
        }
    }
}

pub fn moves(world: &World, meta: &RuleMeta, now: Timestamp) -> Vec<Move> {
    let (old, holder) = (
        meta.read_status::<DedicatedNodePoolStatus>(),
        Holder::Pool(meta.pool_id()),
    );
    // The list is sorted, and cut short in a large pool.
    let is_new = |name: &str| {
        (old.nodes.binary_search_by(|other| other.as_str().cmp(name)))
            .is_err_and(|place| place < MAX_LISTED)
    };
    let added: Vec<_> = world
        .held_by(&holder)
        .filter(|node| is_new(&node.name))
        .filter_map(|node| world.managed_node(&node.name, now))
        .collect();
    let bystanders = added
        .iter()
        .map(|managed| {
            let pods = world.pods.on(&managed.node.name);
            pods.filter(|pod| {
                managed.class_of(pod) == Class::Regular
                    && !managed.never_evicts(pod, world.daemon_set_of(pod))
            })
            .count()
        })
        .sum();
    let nodes: Vec<_> = added
        .iter()
        .map(|managed| managed.node.name.clone())
        .collect();
    // A pool's first nodes are no news, if they are empty.
    let added = (!nodes.is_empty() && (bystanders > 0 || old.node_count > 0))
        .then_some(Move::Added { nodes, bystanders });
    let mut nodes = old.nodes;
    nodes.retain(|name| world.assignment(name).holder().as_ref() != Some(&holder));
    added
        .into_iter()
        .chain((!nodes.is_empty()).then_some(Move::Removed { nodes }))
        .collect()
}

//! What to tell a pool about nodes that it has gained or lost since its last status.

use itertools::Itertools;
use jiff::Timestamp;

use super::MAX_LISTED;
use crate::{
    model::{Holder, Name, RuleMeta, text::list},
    policy::{Class, World},
};

#[derive(Debug, PartialEq, derive_more::Display)]
pub enum Move {
    #[display("The pool now holds {}{}", list(nodes), about_bystanders(*bystanders))]
    Added { nodes: Vec<Name>, bystanders: usize },
    #[display(
        "The pool no longer holds {}. Its pods there keep running, unless the next holder evicts them after notice",
        list(nodes)
    )]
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

fn about_bystanders(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!(
            ". Pods of others that run there: {count}. With eviction.bystanders: Yield, they leave when an owner needs the room"
        ),
    }
}

pub fn moves(world: &World, meta: &RuleMeta, now: Timestamp) -> Vec<Move> {
    let (old, holder) = (meta.pool_status(), Holder::Pool(meta.pool_id()));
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
    let bystanders = world.residents(&added).filter(|(managed, pod)| {
        managed.class_of(pod) == Class::Regular
            && !managed.never_evicts(pod, world.daemon_set_of(pod))
    });
    let bystanders = bystanders.count();
    let nodes = added
        .iter()
        .map(|managed| managed.node.name.clone())
        .collect_vec();
    // A pool's first nodes are no news, if they are empty.
    let added = (!nodes.is_empty() && (bystanders > 0 || old.node_count > 0))
        .then_some(Move::Added { nodes, bystanders });
    let mut nodes = old.nodes;
    nodes.retain(|name| world.assignment(name).holder().as_ref() != Some(&holder));
    let removed = (!nodes.is_empty()).then_some(Move::Removed { nodes });
    added.into_iter().chain(removed).collect()
}

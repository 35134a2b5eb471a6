//! The brake. One wrong word in a selector can take most of a cluster, so a grant that does that
//! evicts only spot pods until an admin confirms it.
//!
//! Each node that is taken this way names the grant in its record. The first such record puts the
//! brake on for the rest, so it holds even if the operator restarts halfway through them.

use std::collections::BTreeSet;

use ahash::HashSet;

use super::node_index::NodeIndex;
use crate::{
    index::Shared,
    model::{Name, Node},
};

const LEAST_NODES: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Brake {
    /// The workers that have no marks, whether or not a grant is about to take them.
    shared: Shared<HashSet<Name>>,
    /// By grant, those of them that it covers.
    taking: NodeIndex<Name>,
    /// By grant, the nodes whose records wait for its confirmation.
    waiting: NodeIndex<Name>,
}

impl Brake {
    /// `grants` are those that cover the node.
    pub fn add(&mut self, node: &Node, grants: &[Name]) {
        if node.is_shared() {
            self.shared.insert(node.name.clone());
            for grant in grants {
                self.taking.add(grant, &node.name);
            }
        }
        let waits_for = node
            .record
            .as_ref()
            .and_then(|record| record.unconfirmed.as_ref());
        if let Some(grant) = waits_for.filter(|grant| grants.contains(grant)) {
            self.waiting.add(grant, &node.name);
        }
    }

    pub fn remove(&mut self, node: &Name, grants: &[Name]) {
        self.shared.remove(node);
        for grant in grants {
            self.taking.remove(grant, node);
            self.waiting.remove(grant, node);
        }
    }

    /// Whether the shared nodes that this grant covers need its confirmation.
    pub fn applies_to(&self, grant: &str) -> bool {
        self.would_apply(grant, self.taking.get(grant).len())
    }

    /// Whether the grant would need its confirmation if it took this many shared nodes.
    pub fn would_apply(&self, grant: &str, taken: usize) -> bool {
        !self.waiting.get(grant).is_empty()
            || (taken >= LEAST_NODES && taken * 2 > self.shared.len())
    }

    pub fn waiting_for(&self, grant: &str) -> &BTreeSet<Name> {
        self.waiting.get(grant)
    }
}

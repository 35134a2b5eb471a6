//! Which pools and grants a change could show in, so that no others are looked at again.

use std::collections::BTreeSet;

use super::World;
use crate::model::{Holder, Name, Node, NodeSet, RuleKey};

#[derive(Clone, Debug, PartialEq)]
pub enum Touched {
    Rules(BTreeSet<RuleKey>),
    Everything,
}

impl Default for Touched {
    fn default() -> Self {
        Self::Rules(BTreeSet::new())
    }
}

impl Touched {
    pub fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Rules(keys), Self::Rules(more)) => keys.extend(more),
            (this, _) => *this = Self::Everything,
        }
    }
}

/// Who holds a node, and the grants that cover it.
#[derive(PartialEq)]
pub(super) struct Standing {
    pub holder: Option<Holder>,
    pub grants: Vec<Name>,
}

impl Standing {
    pub fn pool(&self) -> Option<RuleKey> {
        match self.holder.clone()? {
            Holder::Pool(id) => Some(RuleKey::Pool(id)),
            Holder::Unclaimed => None,
        }
    }
}

impl World {
    pub(super) fn standing(&self, node: &str) -> Standing {
        Standing {
            holder: self.assignment(node).holder(),
            grants: self.grants_over(node).to_vec(),
        }
    }

    /// For a node that was `old`, and stood as `before`.
    pub(super) fn touched_by_node(
        &self,
        name: &str,
        old: Option<&Node>,
        before: &Standing,
    ) -> Touched {
        let (versions, after) = (
            [old, self.nodes.get(name).map(AsRef::as_ref)],
            self.standing(name),
        );
        let grants: Vec<_> = versions
            .iter()
            .flatten()
            .flat_map(|node| self.rules.grants_over(node))
            .collect();
        let names = (before.grants.iter().chain(&after.grants))
            .chain(grants.iter().map(|grant| &grant.name));
        let mut keys: BTreeSet<_> = names
            .cloned()
            .map(RuleKey::Grant)
            .chain(before.pool())
            .chain(after.pool())
            .collect();

        // A pool's status says why it lacks each node that it wants.
        let roles = versions.map(|node| node.map(Node::is_control_plane));
        let has_moved = *before != after || roles[0] != roles[1];
        let labels = versions.map(|node| node.map(|node| &node.labels));
        let wanting = self
            .rules
            .pools()
            .filter(|_| has_moved || labels[0] != labels[1])
            .filter(|pool| {
                let [wanted, wants] =
                    versions.map(|node| node.is_some_and(|node| pool.nodes.contains(node)));
                (wanted != wants || (wants && has_moved))
                    && (matches!(pool.nodes, NodeSet::Named(_))
                        || grants
                            .iter()
                            .any(|grant| grant.namespaces.contains(&pool.namespace)))
            });
        keys.extend(wanting.map(|pool| RuleKey::Pool(pool.id.clone())));
        Touched::Rules(keys)
    }
}

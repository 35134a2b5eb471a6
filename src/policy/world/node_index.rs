use std::{borrow::Borrow, collections::BTreeSet, hash::Hash};

use ahash::HashMap;

use crate::{index::Shared, model::Name};

/// The names of nodes, filed under keys such as their holders. No key is kept without a node.
#[derive(Clone, Debug, educe::Educe)]
#[educe(Default)]
pub struct NodeIndex<K>(Shared<HashMap<K, Shared<BTreeSet<Name>>>>);

impl<K: Clone + Eq + Hash> NodeIndex<K> {
    pub fn add(&mut self, key: &K, node: &Name) {
        self.0.entry(key.clone()).or_default().insert(node.clone());
    }

    pub fn remove(&mut self, key: &K, node: &Name) {
        if let Some(nodes) = self.0.get_mut(key) {
            nodes.remove(node);
            if nodes.is_empty() {
                self.0.remove(key);
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> &BTreeSet<Name>
    where
        K: Borrow<Q>,
    {
        static NONE: BTreeSet<Name> = BTreeSet::new();
        self.0.get(key).map_or(&NONE, |nodes| nodes)
    }
}

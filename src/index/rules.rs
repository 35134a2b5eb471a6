use std::{collections::BTreeMap, sync::Arc};

use ahash::HashMap;
use jiff::Timestamp;

use super::{Shared, namespaces::Namespaces, remove_from};
use crate::model::{
    Grant, Name, Node, NodeSet, Pool, PoolId, Priorities, Record, RuleKey, Settings,
};

/// Everything that people have decided: settings, priorities, grants, pools and the labels of namespaces.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub settings: Settings,
    pub priorities: Priorities,
    /// Pools and grants that cannot be decoded and have no last good value.
    /// The value is the namespace.
    pub unreadable: BTreeMap<RuleKey, String>,
    pub deletions: Shared<Deletions>,
    pub namespaces: Namespaces,
    grants: Shared<BTreeMap<Name, Arc<Grant>>>,
    /// Grants by each node that they name; those with a selector are under `None`.
    grants_by_node: Shared<HashMap<Option<Name>, Vec<Arc<Grant>>>>,
    /// In order of their names.
    grants_by_namespace: Shared<HashMap<String, Vec<Arc<Grant>>>>,
    pub(super) pools: Shared<HashMap<PoolId, Arc<Pool>>>,
    /// In order of seniority.
    pools_by_namespace: Shared<HashMap<String, Vec<Arc<Pool>>>>,
}

/// What is within its release delay, and when it was seen to go.
#[derive(Clone, Debug, Default)]
pub struct Deletions {
    /// Their specs are still among the rules.
    pub rules: HashMap<RuleKey, Timestamp>,
    /// Granted nodes, as they last were.
    pub nodes: HashMap<Name, (Arc<Node>, Timestamp)>,
    /// When the operator started, while that is recent. Any pool or grant that a node's record names
    /// and that is absent may have been deleted just before.
    pub started: Option<Timestamp>,
}

impl Rules {
    /// The node that grants and pools are matched against. One that has just registered again goes
    /// by its former self, since it has lost the labels that admins gave it.
    pub fn stand_in<'a>(&'a self, node: &'a Node) -> &'a Node {
        let deleted = self.deletions.nodes.get(&node.name);
        deleted.map_or(node, |(former, _)| former)
    }

    /// A node's record, or that of its former self if it has just registered again.
    pub fn record_of<'a>(&'a self, node: &'a Node) -> Option<&'a Record> {
        node.record
            .as_ref()
            .or_else(|| self.stand_in(node).record.as_ref())
    }

    /// Whether this version of a pool fits in its namespace's share of memory.
    pub fn has_room_for(&self, pool: &Pool) -> bool {
        let all = self.pools_in(&pool.namespace);
        let others = all.iter().filter(|other| other.id != pool.id);
        others.clone().count() < Pool::MAX_CACHED
            && others.map(|other| other.weight).sum::<usize>() + pool.weight
                <= Pool::NAMESPACE_BUDGET
    }

    pub fn grant(&self, name: &str) -> Option<&Arc<Grant>> {
        self.grants.get(name)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Arc<Grant>> {
        self.grants.values()
    }

    pub fn grants_to<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Grant>> {
        self.grants_by_namespace
            .get(namespace)
            .into_iter()
            .flatten()
    }

    /// The grants that cover a node, the oldest first.
    pub fn grants_over(&self, node: &Node) -> Vec<&Arc<Grant>> {
        let candidates = [Some(node.name.clone()), None].map(|key| self.grants_by_node.get(&key));
        let candidates = candidates.into_iter().flatten().flatten();
        let mut grants: Vec<_> = candidates
            .filter(|grant| grant.nodes.contains(node))
            .collect();
        grants.sort_by_key(|grant| (grant.created, &grant.name));
        grants
    }

    pub fn pool(&self, id: &str) -> Option<&Arc<Pool>> {
        self.pools.get(id)
    }

    pub fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.pools.values()
    }

    pub fn pools_in(&self, namespace: &str) -> &[Arc<Pool>] {
        self.pools_by_namespace
            .get(namespace)
            .map_or(&[], Vec::as_slice)
    }

    /// The pool that a `kubecondo.io/pool` label means: an id, or a name in the pod's namespace.
    pub fn resolve(&self, namespace: &str, label: &str) -> Option<&Arc<Pool>> {
        let mut own = self.pools_in(namespace).iter();
        (self.pool(label)).or_else(|| own.find(|pool| pool.name == label))
    }

    /// Replaces or removes a grant.
    pub(super) fn set_grant(&mut self, name: &Name, grant: Option<Arc<Grant>>) {
        let old = self.grants.remove(name);
        for key in old.iter().flat_map(|old| index_keys(old)) {
            remove_from(&mut self.grants_by_node, &key, |other| other.name == *name);
        }
        for namespace in old.iter().flat_map(|old| &old.namespaces) {
            remove_from(&mut self.grants_by_namespace, namespace, |other| {
                other.name == *name
            });
        }
        if let Some(grant) = grant {
            for namespace in &grant.namespaces {
                let offers = (self.grants_by_namespace.entry(namespace.clone())).or_default();
                let place = offers.partition_point(|other| other.name < *name);
                offers.insert(place, grant.clone());
            }
            for key in index_keys(&grant) {
                self.grants_by_node
                    .entry(key)
                    .or_default()
                    .push(grant.clone());
            }
            self.grants.insert(name.clone(), grant);
        }
    }

    /// Replaces or removes a pool.
    pub(super) fn set_pool(&mut self, id: &PoolId, pool: Option<Arc<Pool>>) {
        self.namespaces.select(id, pool.as_deref());
        let old = self.pools.remove(id);
        if let Some(old) = &old {
            remove_from(&mut self.pools_by_namespace, &old.namespace, |other| {
                other.id == *id
            });
        }
        if let Some(pool) = pool {
            let siblings = self
                .pools_by_namespace
                .entry(pool.namespace.clone())
                .or_default();
            siblings.push(pool.clone());
            siblings.sort_by(|a, b| a.seniority().cmp(&b.seniority()));
            self.pools.insert(id.clone(), pool);
        }
    }
}

fn index_keys(grant: &Grant) -> Vec<Option<Name>> {
    match &grant.nodes {
        NodeSet::Named(names) => names.iter().cloned().map(Some).collect(),
        NodeSet::Selected(_) => vec![None],
    }
}

//! Which namespaces belong to which pools.

use std::sync::Arc;

use super::{Rules, namespaces::selects};
use crate::{
    api::keys::POOL_LABEL,
    model::{Labels, Name, Pool, PoolId},
};

impl Rules {
    /// Whether the pool takes pods of this namespace as owners: its own, and its members'.
    pub fn is_member(&self, pool: &Pool, namespace: &str) -> bool {
        pool.namespace == namespace
            || pool.listed_members.contains(namespace)
            || (self.selected_members(pool))
                .binary_search_by(|name| (**name).cmp(namespace))
                .is_ok()
    }

    pub fn selected_members(&self, pool: &Pool) -> &[Name] {
        self.namespaces
            .selected
            .get(&pool.id)
            .map_or(&[], Vec::as_slice)
    }

    /// Every namespace that the pool lists or selects, apart from its own.
    pub fn members_of<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a str> {
        let listed = pool
            .listed_members
            .iter()
            .filter(|name| **name != pool.namespace);
        (listed.map(String::as_str)).chain(self.selected_members(pool).iter().map(AsRef::as_ref))
    }

    /// The value of the label `kubecondo.io/pool` on a Namespace.
    pub fn pool_asked_by(&self, namespace: &str) -> Option<&str> {
        self.namespaces.label(namespace, POOL_LABEL)
    }

    /// The pool that a Namespace asks for on behalf of its pods, if that pool takes them.
    pub fn group_pool(&self, namespace: &str) -> Option<&Arc<Pool>> {
        let pool = self.resolve(namespace, self.pool_asked_by(namespace)?)?;
        self.is_member(pool, namespace).then_some(pool)
    }

    /// The namespace of the pool that a Namespace has joined, or else its own name.
    pub fn group_of<'a>(&'a self, namespace: &'a str) -> &'a str {
        self.group_pool(namespace)
            .map_or(namespace, |pool| &pool.namespace)
    }

    /// Whether a pool's `spot.namespaceSelector` keeps this namespace's spot pods off. One whose
    /// labels are not known yet gets the benefit of the doubt.
    pub fn refuses_borrower(&self, pool: &Pool, namespace: &str) -> bool {
        let labelled = pool
            .borrowers
            .as_ref()
            .zip(self.namespaces.labels(namespace));
        labelled.is_some_and(|(selector, labels)| !selector.matches(labels))
            && pool.namespace != namespace
            && pool.namespace != self.group_of(namespace)
    }

    /// Replaces or removes a namespace. Returns the pools to which that makes a difference.
    pub(super) fn set_namespace(&mut self, name: &Name, labels: Option<Labels>) -> Vec<PoolId> {
        if self.namespaces.labels(name) == labels.as_ref() {
            return Vec::new();
        }
        let standing = |rules: &Self| {
            let group = rules.group_pool(name).map(|pool| pool.id.clone());
            (rules.namespaces.labels(name).is_some(), group)
        };
        let (existed, old_group) = standing(self);
        let mut changed = Vec::new();
        for pool in self.pools.values() {
            let is_selected = (labels.as_ref()).is_some_and(|labels| selects(pool, name, labels));
            let selected = self.namespaces.selected.get_mut(&pool.id);
            match selected.map(|names| (names.binary_search(name), names)) {
                Some((Ok(place), names)) if !is_selected => drop(names.remove(place)),
                Some((Err(place), names)) if is_selected => names.insert(place, name.clone()),
                _ if existed != labels.is_some() && pool.listed_members.contains(&**name) => {}
                _ if pool.borrowers.as_ref().is_some_and(|selector| {
                    let [old, new] = [self.namespaces.labels.get(name), labels.as_ref()];
                    old.map(|old| selector.matches(old)) != new.map(|new| selector.matches(new))
                }) => {}
                _ => continue,
            }
            changed.push(pool.id.clone());
        }
        match labels {
            Some(labels) => self.namespaces.labels.insert(name.clone(), labels),
            None => self.namespaces.labels.remove(name),
        };
        let (_, new_group) = standing(self);
        if old_group != new_group {
            changed.extend(old_group.into_iter().chain(new_group));
        }
        changed
    }
}

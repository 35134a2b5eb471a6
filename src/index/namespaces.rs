use ahash::HashMap;

use super::Shared;
use crate::{
    api::keys::{AFFINITY_LABEL, SPOT_LABEL},
    model::{Labels, Name, Pool, PoolId},
};

#[derive(Clone, Debug, Default)]
pub struct Namespaces {
    pub(super) labels: Shared<HashMap<Name, Labels>>,
    /// For each pool with a member selector, the namespaces that only it makes members, in order.
    pub(super) selected: Shared<HashMap<PoolId, Vec<Name>>>,
}

impl Namespaces {
    pub fn labels(&self, name: &str) -> Option<&Labels> {
        self.labels.get(name)
    }

    pub fn label(&self, name: &str, key: &str) -> Option<&str> {
        self.labels(name)?.get(key).map(Name::as_str)
    }

    /// Whether it has a label that counts for all of its pods, other than the one that names a pool.
    pub fn has_pod_labels(&self, name: &str) -> bool {
        [SPOT_LABEL, AFFINITY_LABEL]
            .iter()
            .any(|key| self.label(name, key).is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.labels.keys()
    }

    /// Those of these names that no namespace has.
    pub fn absent<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let absent = names.into_iter().filter(|name| self.labels(name).is_none());
        absent.cloned().collect()
    }

    /// Follows a change to a pool.
    pub(super) fn select(&mut self, id: &PoolId, pool: Option<&Pool>) {
        self.selected.remove(id);
        if let Some(pool) = pool.filter(|pool| pool.member_selector.is_some()) {
            let selected =
                (self.labels.iter()).filter(|(name, labels)| selects(pool, name, labels));
            let mut names: Vec<_> = selected.map(|(name, _)| name.clone()).collect();
            names.sort();
            self.selected.insert(id.clone(), names);
        }
    }
}

pub(super) fn selects(pool: &Pool, name: &str, labels: &Labels) -> bool {
    (pool.member_selector.as_ref()).is_some_and(|selector| selector.matches(labels))
        && pool.namespace != name
        && !pool.listed_members.contains(name)
}

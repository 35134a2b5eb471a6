use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use super::{Name, ObjectKey, Pod, Shape};

/// Every unfinished pod, by key and by node.
#[derive(Debug, Default)]
pub struct Pods {
    by_key: HashMap<ObjectKey, Arc<Pod>>,
    /// Pending pods are under `None`.
    by_node: HashMap<Option<Name>, BTreeMap<ObjectKey, Arc<Pod>>>,
    names: Interner<str>,
    shapes: Interner<Shape>,
}

impl Pods {
    pub fn get(&self, key: &ObjectKey) -> Option<&Arc<Pod>> {
        self.by_key.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.by_key.values()
    }

    pub fn on(&self, node: &Name) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        let pods = self.by_node.get(&Some(node.clone()));
        pods.into_iter().flat_map(BTreeMap::values)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.by_node
            .get(&None)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// Adds a pod whose key is not present.
    pub fn insert(&mut self, mut pod: Pod) -> Arc<Pod> {
        self.shapes.share(&mut pod.shape);
        self.names.share(&mut pod.key.namespace);
        if let Some(node) = &mut pod.node {
            self.names.share(node);
        }
        let pod = Arc::new(pod);
        self.by_key.insert(pod.key.clone(), pod.clone());
        let neighbours = self.by_node.entry(pod.node.clone()).or_default();
        neighbours.insert(pod.key.clone(), pod.clone());
        pod
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<Pod>> {
        let pod = self.by_key.remove(key)?;
        let neighbours = self.by_node.get_mut(&pod.node)?;
        neighbours.remove(key);
        if neighbours.is_empty() {
            self.by_node.remove(&pod.node);
        }
        Some(pod)
    }
}

/// Makes equal values share one allocation.
#[derive(Debug)]
struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    fn share(&mut self, value: &mut Arc<T>) {
        if let Some(known) = self.values.get(value) {
            *value = known.clone();
            return;
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = self.values.len() * 2 + 64;
        }
        self.values.insert(value.clone());
    }
}

use std::{
    borrow::Borrow,
    cmp::Ordering,
    collections::{BTreeSet, HashMap, HashSet},
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::interner::Interner;
use crate::model::{Name, ObjectKey, Pod, PodLabels, Scheduling, SpecSummary};

/// Every unfinished pod, by key and by node. Each index holds only a pointer for a pod.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_key: HashSet<Keyed>,
    /// Pending pods are under `None`.
    by_node: HashMap<Option<Name>, BTreeSet<Keyed>>,
    /// The few bound pods that keep others away by anti-affinity.
    repelling: BTreeSet<Keyed>,
    earned: BTreeSet<Keyed>,
    names: Interner<str>,
    labels: Interner<PodLabels>,
    specs: Interner<SpecSummary>,
    schedulings: Interner<Scheduling>,
}

impl Pods {
    pub fn get(&self, key: &ObjectKey) -> Option<&Arc<Pod>> {
        self.by_key.get(key).map(|keyed| &keyed.0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.by_key.iter().map(|keyed| &keyed.0)
    }

    pub fn on(&self, node: &Name) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_node
            .get(&Some(node.clone()))
            .into_iter()
            .flatten()
            .map(|keyed| &keyed.0)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.by_node
            .get(&None)
            .into_iter()
            .flatten()
            .map(|keyed| &keyed.0)
    }

    pub fn pending_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        let first = ObjectKey::new(namespace, "");
        let from_there = self
            .by_node
            .get(&None)
            .map(|pods| pods.range::<ObjectKey, _>(first..));
        from_there
            .into_iter()
            .flatten()
            .map(|keyed| &keyed.0)
            .take_while(move |pod| *pod.key.namespace == *namespace)
    }

    /// The pods that have the earned class.
    pub fn earned(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.earned.iter().map(|keyed| &keyed.0)
    }

    pub fn earned_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        (self
            .earned
            .range::<ObjectKey, _>(ObjectKey::new(namespace, "")..))
        .map(|keyed| &keyed.0)
        .take_while(move |pod| *pod.key.namespace == *namespace)
    }

    /// The bound pods that have required anti-affinity.
    pub fn repelling(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.repelling.iter().map(|keyed| &keyed.0)
    }

    /// Adds a pod whose key is not present.
    pub(super) fn insert(&mut self, mut pod: Pod) -> Arc<Pod> {
        self.labels.share(&mut pod.labels);
        self.specs.share(&mut pod.spec);
        if let Some(scheduling) = &mut pod.scheduling {
            self.schedulings.share(scheduling);
        }
        self.names.share(&mut pod.key.namespace);
        for name in pod.node.iter_mut().chain(&mut pod.workload) {
            self.names.share(name);
        }
        let pod = Arc::new(pod);
        self.by_key.insert(Keyed(pod.clone()));
        self.earned
            .extend(pod.spec.earned_class.then(|| Keyed(pod.clone())));
        if pod.node.is_some() && !pod.spec.anti_affinity.is_empty() {
            self.repelling.insert(Keyed(pod.clone()));
        }
        self.by_node
            .entry(pod.node.clone())
            .or_default()
            .insert(Keyed(pod.clone()));
        pod
    }

    pub(super) fn remove(&mut self, key: &ObjectKey) -> Option<Arc<Pod>> {
        let Keyed(pod) = self.by_key.take(key)?;
        self.repelling.remove(key);
        self.earned.remove(key);
        let neighbours = self.by_node.get_mut(&pod.node)?;
        neighbours.remove(key);
        if neighbours.is_empty() {
            self.by_node.remove(&pod.node);
        }
        Some(pod)
    }
}

/// A pod that compares and hashes as its key does.
#[derive(Clone, Debug)]
struct Keyed(Arc<Pod>);

impl Borrow<ObjectKey> for Keyed {
    fn borrow(&self) -> &ObjectKey {
        &self.0.key
    }
}

impl Hash for Keyed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}

impl Ord for Keyed {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for Keyed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Keyed {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for Keyed {}

use std::sync::Arc;

use ahash::HashMap;

use super::{Shared, Stamp, interner::Interner};
use crate::model::{Name, ObjectKey, Pod, PodLabels, Scheduling, SpecSummary};

/// In the order of their keys. A tree would take three times the memory.
type Set = Shared<Vec<Arc<Pod>>>;

/// Every unfinished pod, by namespace and by node. Each index holds only a pointer for a pod.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_namespace: Shared<HashMap<Name, Set>>,
    by_node: Shared<HashMap<Name, Set>>,
    pending: Set,
    nominated: Set,
    resizing: Set,
    repelling: Set,
    names: Interner<Name>,
    labels: Interner<Arc<PodLabels>>,
    specs: Interner<Arc<SpecSummary>>,
    schedulings: Interner<Arc<Scheduling>>,
}

fn each<'a>(sets: impl IntoIterator<Item = &'a Set>) -> impl Iterator<Item = &'a Arc<Pod>> {
    sets.into_iter().flat_map(|set| set.iter())
}

fn find(set: &Set, key: &ObjectKey) -> Result<usize, usize> {
    set.binary_search_by(|pod| pod.key.cmp(key))
}

fn of_namespace<'a>(set: &'a Set, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
    let first = set.partition_point(|pod| *pod.key.namespace < *namespace);
    set[first..]
        .iter()
        .take_while(move |pod| *pod.key.namespace == *namespace)
}

impl Pods {
    pub fn get(&self, key: &ObjectKey) -> Option<&Arc<Pod>> {
        let set = self.by_namespace.get(&key.namespace)?;
        Some(&set[find(set, key).ok()?])
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Pod>> {
        each(self.by_namespace.values())
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        each(self.by_namespace.get(namespace))
    }

    pub fn on(&self, node: &Name) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        each(self.by_node.get(node))
    }

    /// It stays the same for as long as the node's pods do.
    pub fn stamp_of(&self, node: &Name) -> Stamp<Vec<Arc<Pod>>> {
        self.by_node
            .get(node)
            .map(Shared::stamp)
            .unwrap_or_default()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Arc<Pod>> {
        each([&self.pending])
    }

    pub fn pending_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        of_namespace(&self.pending, namespace)
    }

    /// The pending pods for which the scheduler keeps a place on some node.
    pub fn nominated(&self) -> impl Iterator<Item = &Arc<Pod>> {
        each([&self.nominated])
    }

    /// The bound pods whose resize waits for room.
    pub fn resizing(&self) -> impl Iterator<Item = &Arc<Pod>> {
        each([&self.resizing])
    }

    /// The bound pods that have required anti-affinity.
    pub fn repelling(&self) -> impl Iterator<Item = &Arc<Pod>> {
        each([&self.repelling])
    }

    /// Every set that this pod belongs in.
    fn sets_of(&mut self, pod: &Pod) -> impl Iterator<Item = &mut Set> {
        let is_bound = pod.node.is_some();
        let place = match &pod.node {
            Some(node) => self.by_node.entry(node.clone()).or_default(),
            None => &mut self.pending,
        };
        let sets = [
            (
                true,
                self.by_namespace
                    .entry(pod.key.namespace.clone())
                    .or_default(),
            ),
            (true, place),
            (pod.nominated_node().is_some(), &mut self.nominated),
            (is_bound && pod.wait.is_some(), &mut self.resizing),
            (
                is_bound && !pod.spec.anti_affinity.is_empty(),
                &mut self.repelling,
            ),
        ];
        sets.into_iter()
            .filter_map(|(belongs, set)| belongs.then_some(set))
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
        for set in self.sets_of(&pod) {
            let (Ok(place) | Err(place)) = find(set, &pod.key);
            set.insert(place, pod.clone());
        }
        pod
    }

    pub(super) fn remove(&mut self, key: &ObjectKey) -> Option<Arc<Pod>> {
        let pod = self.get(key)?.clone();
        for set in self.sets_of(&pod) {
            if let Ok(place) = find(set, key) {
                set.remove(place);
            }
        }
        let indexes = [
            (&mut self.by_namespace, Some(&key.namespace)),
            (&mut self.by_node, pod.node.as_ref()),
        ];
        for (index, name) in indexes {
            if let Some(name) = name.filter(|name| index[*name].is_empty()) {
                index.remove(name);
            }
        }
        Some(pod)
    }
}

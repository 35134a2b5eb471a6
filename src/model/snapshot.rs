use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{DaemonSet, Key, Kind, Name, Node, ObjectKey, Pods, Rules, Submission, Volume};

/// The cluster, as far as Condo cares.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub rules: Rules,
    /// One for each pool and grant.
    pub submissions: HashMap<Key, Submission>,
    pub nodes: BTreeMap<Name, Arc<Node>>,
    pub pods: Pods,
    pub daemon_sets: BTreeMap<ObjectKey, DaemonSet>,
    /// The namespaces whose pods reach the webhook for steering, and since when that is known.
    pub steered: HashMap<String, Timestamp>,
    /// Only volumes that are bound and tied to some nodes, by claim.
    volumes: HashMap<ObjectKey, Volume>,
    claims_by_volume: HashMap<Name, ObjectKey>,
}

impl Snapshot {
    pub fn volume_of(&self, claim: &ObjectKey) -> Option<&Volume> {
        self.volumes.get(claim)
    }

    pub fn set_volume(&mut self, name: &Name, volume: Option<Volume>) {
        if let Some(claim) = self.claims_by_volume.remove(name)
            && self
                .volumes
                .get(&claim)
                .is_some_and(|old| old.name == *name)
        {
            self.volumes.remove(&claim);
        }
        if let Some(volume) = volume.filter(|volume| !volume.nodes.allows_any())
            && let Some(claim) = volume.claim.clone()
        {
            self.claims_by_volume.insert(name.clone(), claim.clone());
            self.volumes.insert(claim, volume);
        }
    }

    /// The keys of one kind that pass a test.
    pub fn keys(&self, kind: Kind, wanted: impl Fn(&Key) -> bool) -> Vec<Key> {
        let submissions = self.submissions.keys().cloned();
        let all: Box<dyn Iterator<Item = Key>> = match kind {
            Kind::Settings => Box::new([Key::Settings].into_iter()),
            Kind::Webhooks => Box::new([Key::Webhooks].into_iter()),
            Kind::PriorityClass => Box::new(
                self.rules
                    .priorities
                    .0
                    .keys()
                    .cloned()
                    .map(Key::PriorityClass),
            ),
            Kind::Grant => Box::new(submissions.filter(|key| matches!(key, Key::Grant(_)))),
            Kind::Pool => Box::new(submissions.filter(|key| matches!(key, Key::Pool(_)))),
            Kind::Node => Box::new(self.nodes.keys().cloned().map(Key::Node)),
            Kind::DaemonSet => Box::new(self.daemon_sets.keys().cloned().map(Key::DaemonSet)),
            Kind::Volume => Box::new(self.claims_by_volume.keys().cloned().map(Key::Volume)),
            Kind::Pod => Box::new(self.pods.all().map(|pod| Key::Pod(pod.key.clone()))),
        };
        all.filter(wanted).collect()
    }
}

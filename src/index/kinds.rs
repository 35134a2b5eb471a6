//! Every kind that the operator watches, and how each is filed in a snapshot.

use std::{mem, sync::Arc};

use jiff::Timestamp;

use super::{Delta, Kind, Scope, Snapshot, Watched};
use crate::{
    api::{DedicatedNodePool, NodeGrant},
    model::{
        DaemonSet, Grant, Invalid, NAME, Namespace, Node, ObjectKey, Pod, Pool, PoolId,
        PriorityClass, Rule, RuleKey, Settings, SteeredNamespaces, Volume,
        resource::{
            CONFIG_MAPS, DAEMON_SETS, GRANTS, MUTATING_WEBHOOKS, NAMESPACES, NODES, PODS, POOLS,
            PRIORITY_CLASSES, Resource, VOLUMES,
        },
    },
};

impl Kind {
    pub const SETTINGS: Self = Self::of::<Settings>();
    pub const PRIORITY_CLASS: Self = Self::of::<PriorityClass>();
    pub const GRANT: Self = Self::of::<Rule<Grant>>();
    pub const POOL: Self = Self::of::<Rule<Pool>>();
    pub const NODE: Self = Self::of::<Node>();
    pub const NAMESPACE: Self = Self::of::<Namespace>();
    pub const DAEMON_SET: Self = Self::of::<DaemonSet>();
    pub const VOLUME: Self = Self::of::<Volume>();
    pub const POD: Self = Self::of::<Pod>();

    pub const ALL: &[Self] = &[
        Self::SETTINGS,
        Self::PRIORITY_CLASS,
        Self::GRANT,
        Self::POOL,
        Self::NODE,
        Self::NAMESPACE,
        Self::DAEMON_SET,
        Self::VOLUME,
        Self::POD,
        Self::of::<SteeredNamespaces>(),
    ];

    /// The kind that a manifest's `kind` field names, if it is watched.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name == name)
    }
}

impl Watched for Settings {
    const KIND: &'static str = "ConfigMap";
    const RESOURCE: Resource = CONFIG_MAPS;
    const SCOPE: Scope = Scope::OursAtHome;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Self::from_config_map(json)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = mem::replace(&mut snapshot.rules.settings, self);
        (old != snapshot.rules.settings).then_some(Delta::Settings)
    }

    /// `helm uninstall` deletes the ConfigMap while the operator still runs. The last settings
    /// stay, because the defaults would make bystanders of the admin's system pods.
    fn remove(_: &mut Snapshot, _: &ObjectKey) -> Option<Delta> {
        None
    }

    fn keys(_: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        std::iter::empty()
    }
}

impl Watched for PriorityClass {
    const KIND: &'static str = "PriorityClass";
    const RESOURCE: Resource = PRIORITY_CLASSES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let classes = &mut snapshot.rules.priorities.0;
        let old = classes.insert(self.metadata.name.clone(), self.clone());
        (old != Some(self)).then_some(Delta::Settings)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        let old = snapshot.rules.priorities.0.remove(&key.name);
        old.map(|_| Delta::Settings)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.rules.priorities.0.keys().map(ObjectKey::named)
    }
}

impl Watched for Rule<Grant> {
    const KIND: &'static str = "NodeGrant";
    const RESOURCE: Resource = GRANTS;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Self::from_json::<NodeGrant>(json)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let name = self.meta.name.as_str().into();
        Some(snapshot.set_grant(&name, Some(self)))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        Some(snapshot.set_grant(&key.name, None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.rule_metas.keys().filter_map(|key| match key {
            RuleKey::Grant(name) => Some(ObjectKey::named(name)),
            RuleKey::Pool(_) => None,
        })
    }
}

impl Watched for Rule<Pool> {
    const KIND: &'static str = "DedicatedNodePool";
    const RESOURCE: Resource = POOLS;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Self::from_json::<DedicatedNodePool>(json)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        Some(snapshot.set_pool(&self.meta.pool_id(), Some(self)))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        Some(snapshot.set_pool(&PoolId::new(&key.namespace, &key.name), None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        (snapshot.rule_metas.iter())
            .filter(|(key, _)| matches!(key, RuleKey::Pool(_)))
            .map(|(_, meta)| ObjectKey::new(&meta.namespace, &meta.name))
    }
}

impl Watched for Node {
    const KIND: &'static str = "Node";
    const RESOURCE: Resource = NODES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(mut self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        snapshot.restore_record(&mut self);
        let name = self.name.clone();
        // A heartbeat changes only the version, which the next write needs but no decision does.
        let is_changed = snapshot.nodes.get(&name).is_none_or(|old| {
            let version = mem::replace(&mut self.resource_version, old.resource_version.clone());
            let differs = **old != self;
            self.resource_version = version;
            differs
        });
        snapshot.nodes.insert(name.clone(), Arc::new(self));
        is_changed.then_some(Delta::Node(name))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        let old = snapshot.nodes.remove(&key.name)?;
        Some(Delta::Node(old.name.clone()))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.nodes.keys().map(ObjectKey::named)
    }
}

impl Watched for Namespace {
    const KIND: &'static str = "Namespace";
    const RESOURCE: Resource = NAMESPACES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        (snapshot.namespaces).insert(self.metadata.name, self.metadata.labels);
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        snapshot.namespaces.remove(&key.name);
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.namespaces.keys().map(ObjectKey::named)
    }
}

impl Watched for DaemonSet {
    const KIND: &'static str = "DaemonSet";
    const RESOURCE: Resource = DAEMON_SETS;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = snapshot.daemon_sets.insert(self.key.clone(), self.clone());
        (old != Some(self)).then_some(Delta::DaemonSet)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        snapshot.daemon_sets.remove(key).map(|_| Delta::DaemonSet)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.daemon_sets.keys().cloned()
    }
}

impl Watched for Volume {
    const KIND: &'static str = "PersistentVolume";
    const RESOURCE: Resource = VOLUMES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        snapshot.set_volume(&self.name.clone(), Some(self));
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        snapshot.set_volume(&key.name, None);
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.claims_by_volume.keys().map(ObjectKey::named)
    }
}

impl Watched for Pod {
    const KIND: &'static str = "Pod";
    const RESOURCE: Resource = PODS;
    const SCOPE: Scope = Scope::Filtered("status.phase!=Succeeded,status.phase!=Failed");

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(mut self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        if self.node.is_some() {
            self.scheduling = None;
        }
        let pods = &mut snapshot.pods;
        if pods.get(&self.key).is_some_and(|old| **old == self) {
            return None;
        }
        let old = pods.remove(&self.key);
        let new = (!self.finished).then(|| pods.insert(self));
        Some(Delta::Pod(old, new))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Delta> {
        let old = snapshot.pods.remove(key)?;
        Some(Delta::Pod(Some(old), None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.pods.all().map(|pod| pod.key.clone())
    }
}

impl Watched for SteeredNamespaces {
    const KIND: &'static str = "MutatingWebhookConfiguration";
    const RESOURCE: Resource = MUTATING_WEBHOOKS;
    const SCOPE: Scope = Scope::Ours;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        (snapshot.steered).retain(|namespace, _| self.0.contains(namespace));
        for namespace in self.0 {
            snapshot.steered.entry(namespace).or_insert(now);
        }
        Some(Delta::Steering)
    }

    fn remove(snapshot: &mut Snapshot, _: &ObjectKey) -> Option<Delta> {
        snapshot.steered.clear();
        Some(Delta::Steering)
    }

    fn keys(_: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        std::iter::once(ObjectKey::new("", NAME))
    }
}

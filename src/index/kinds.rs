//! Every kind that the operator watches, and how each is filed in a snapshot.

use std::{mem, sync::Arc};

use jiff::Timestamp;

use super::{
    Delta, Kind, Load,
    Scope::{Filtered, Ours, OursAtHome},
    Snapshot, Watched,
    footprints::Charge,
};
use crate::{
    api::keys::{AFFINITY_LABEL, POOL_LABEL, SPOT_LABEL},
    model::{
        DaemonSet, Earnings, Grant, Invalid, Labels, LimitRange, MAX_PART, NAME, NAMESPACE_LABEL,
        Name, Namespace, Node, ObjectKey, Pod, Pool, PoolId, PriorityClass, Quota, Rule, RuleKey,
        RuleMeta, Settings, SteeredNamespaces, Volume,
        device::{Claim, ClaimTemplate, DeviceClass, Slice, TaintRule},
        resource::{
            CAPACITY_REPORTS, CONFIG_MAPS, DAEMON_SETS, DEVICE_CLASSES, DEVICE_TAINT_RULES, GRANTS,
            LIMIT_RANGES, MUTATING_WEBHOOKS, NAMESPACES, NODES, PODS, POOLS, PRIORITY_CLASSES,
            QUOTAS, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_SLICES, UNFINISHED,
            VOLUMES,
        },
        weight,
    },
};

const LARGE_POD_BYTES: usize = 64 << 10;

impl Kind {
    pub const SETTINGS: Self = Self::of::<Settings>("ConfigMap", CONFIG_MAPS).only(OursAtHome);
    pub const PRIORITY_CLASS: Self = Self::of::<PriorityClass>("PriorityClass", PRIORITY_CLASSES);
    pub const GRANT: Self = Self::of::<Rule<Grant>>("NodeGrant", GRANTS);
    pub const POOL: Self = Self::of::<Rule<Pool>>("DedicatedNodePool", POOLS);
    pub const NODE: Self = Self::of::<Node>("Node", NODES);
    pub const NAMESPACE: Self = Self::of::<Namespace>("Namespace", NAMESPACES);
    pub const LIMIT_RANGE: Self = Self::of::<LimitRange>("LimitRange", LIMIT_RANGES);
    pub const QUOTA: Self = Self::of::<Quota>("ResourceQuota", QUOTAS);
    pub const EARNINGS: Self = Self::of::<Earnings>("CapacityReport", CAPACITY_REPORTS);
    pub const DAEMON_SET: Self = Self::of::<DaemonSet>("DaemonSet", DAEMON_SETS);
    pub const VOLUME: Self = Self::of::<Volume>("PersistentVolume", VOLUMES);
    pub const POD: Self = Self::of::<Pod>("Pod", PODS).only(Filtered(UNFINISHED));
    pub const DEVICE_CLASS: Self = Self::of::<DeviceClass>("DeviceClass", DEVICE_CLASSES);
    pub const SLICE: Self = Self::of::<Slice>("ResourceSlice", RESOURCE_SLICES);
    pub const TAINT_RULE: Self = Self::of::<TaintRule>("DeviceTaintRule", DEVICE_TAINT_RULES);
    pub const CLAIM: Self = Self::of::<Claim>("ResourceClaim", RESOURCE_CLAIMS);
    pub const CLAIM_TEMPLATE: Self =
        Self::of::<ClaimTemplate>("ResourceClaimTemplate", RESOURCE_CLAIM_TEMPLATES);

    pub const ALL: &[Self] = &[
        Self::SETTINGS,
        Self::PRIORITY_CLASS,
        Self::GRANT,
        Self::POOL,
        Self::NODE,
        Self::NAMESPACE,
        Self::LIMIT_RANGE,
        Self::QUOTA,
        Self::EARNINGS,
        Self::DAEMON_SET,
        Self::VOLUME,
        Self::POD,
        Self::of::<SteeredNamespaces>("MutatingWebhookConfiguration", MUTATING_WEBHOOKS).only(Ours),
        Self::DEVICE_CLASS,
        Self::SLICE,
        Self::TAINT_RULE,
        Self::CLAIM,
        Self::CLAIM_TEMPLATE,
    ];

    /// Whether a cluster may not serve it.
    pub fn is_optional(self) -> bool {
        self.resource.group == Self::SLICE.resource.group
    }

    /// The kind that a manifest's `kind` field names, if it is watched.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name == name)
    }
}

impl Snapshot {
    /// How many objects of a kind could be read only in part.
    pub fn count_flawed(&self, kind: Kind) -> usize {
        if kind == Kind::NODE {
            let unread = self.nodes.values().flat_map(|node| &node.unread_taints);
            return unread.count();
        }
        let is_flawed = |(key, meta): &(&RuleKey, &RuleMeta)| match key {
            RuleKey::Grant(_) => kind == Kind::GRANT && meta.error.is_some(),
            RuleKey::Pool(_) => kind == Kind::POOL && meta.error.is_some(),
        };
        self.rule_metas.iter().filter(is_flawed).count()
    }
}

/// `helm uninstall` deletes the ConfigMap while the operator still runs. The last settings
/// stay, because the defaults would make bystanders of the admin's system pods.
impl Watched for Settings {
    fn decode(json: &str) -> Result<Self, Invalid> {
        Self::from_config_map(json)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = mem::replace(&mut snapshot.rules.settings, self);
        (old != snapshot.rules.settings).then_some(Delta::Settings)
    }
}

impl Watched for PriorityClass {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let classes = &mut snapshot.rules.priorities.0;
        let old = classes.insert(self.metadata.name.clone(), self.clone());
        (old != Some(self)).then_some(Delta::Settings)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = snapshot.rules.priorities.0.remove(&key.name);
        old.map(|_| Delta::Settings)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.rules.priorities.0.keys().map(ObjectKey::named)
    }
}

impl Watched for Rule<Grant> {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let name = self.meta.name.as_str().into();
        Some(snapshot.set_grant(&name, Some(self)))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, now: Timestamp) -> Option<Delta> {
        snapshot.delete_rule(RuleKey::Grant(key.name.clone()), now)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.rule_metas.keys().filter_map(|key| match key {
            RuleKey::Grant(name) => Some(ObjectKey::named(name)),
            RuleKey::Pool(_) => None,
        })
    }
}

impl Watched for Rule<Pool> {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        Some(snapshot.set_pool(&self.meta.pool_id(), Some(self)))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, now: Timestamp) -> Option<Delta> {
        snapshot.delete_rule(RuleKey::Pool(PoolId::new(&key.namespace, &key.name)), now)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        (snapshot.rule_metas.iter())
            .filter(|(key, _)| matches!(key, RuleKey::Pool(_)))
            .map(|(_, meta)| ObjectKey::new(&meta.namespace, &meta.name))
    }
}

impl Watched for Node {
    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(Self::from_json(json)?)
    }

    fn put(mut self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        snapshot.restore_record(&mut self);
        let name = self.name.clone();
        // A heartbeat changes only the version, which the next write needs but no decision does.
        let is_changed = snapshot.nodes.get(&name).is_none_or(|old| {
            let version = mem::replace(&mut self.resource_version, old.resource_version.clone());
            let differs = **old != self;
            self.resource_version = version;
            differs
        });
        let uid = self.uid.clone();
        snapshot.share_parts(&mut self);
        // A clone lacks the spare capacity that decoding leaves, which is a fifth of a node.
        let old = snapshot.nodes.insert(name.clone(), Arc::new(self.clone()));
        // After a new list, this can be the only sign that the node was deleted and registered again.
        if let Some(old) = old.clone().filter(|old| old.uid != uid && !uid.is_empty()) {
            snapshot.remember_node(old, now);
        }
        is_changed.then_some(Delta::Node(name, old))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, now: Timestamp) -> Option<Delta> {
        let old = snapshot.nodes.remove(&key.name)?;
        snapshot.remember_node(old.clone(), now);
        Some(Delta::Node(key.name.clone(), Some(old)))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.nodes.keys().map(ObjectKey::named)
    }
}

impl Watched for Namespace {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let (name, mut labels) = (self.metadata.name, self.metadata.labels);
        if weight(&labels) > MAX_PART {
            labels
                .retain(|key, _| [POOL_LABEL, SPOT_LABEL, AFFINITY_LABEL].contains(&key.as_str()));
        }
        // The API server adds this one, so a Namespace in a file may lack it.
        labels.insert(NAMESPACE_LABEL.into(), name.clone());
        set_namespace(snapshot, &name, Some(labels))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        set_namespace(snapshot, &key.name, None)
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.rules.namespaces.names().map(ObjectKey::named)
    }
}

fn set_namespace(snapshot: &mut Snapshot, name: &Name, labels: Option<Labels>) -> Option<Delta> {
    let rules = &mut snapshot.rules;
    let comes_or_goes = rules.namespaces.labels(name).is_some() != labels.is_some();
    let had_pod_labels = rules.namespaces.has_pod_labels(name);
    let pools = rules.set_namespace(name, labels);
    (!pools.is_empty()
        || had_pod_labels != rules.namespaces.has_pod_labels(name)
        || (comes_or_goes && rules.grants_to(name).next().is_some()))
    .then_some(Delta::Namespace(pools))
}

impl Watched for LimitRange {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        snapshot.limit_ranges.insert(self.key.clone(), self);
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.limit_ranges.remove(key);
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.limit_ranges.keys().cloned()
    }
}

impl Watched for Quota {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let is_edit = (snapshot.quotas.get(&self.key)).is_none_or(|old| old.spec != self.spec);
        snapshot.quotas.insert(self.key.clone(), self.into());
        Some(Delta::Quota { is_edit })
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot
            .quotas
            .remove(key)
            .map(|_| Delta::Quota { is_edit: true })
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.quotas.keys().cloned()
    }
}

/// If the report is deleted, the leader writes it again, and no group should lose its share meanwhile.
impl Watched for Earnings {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        if *self.report == *Self::REPORT {
            snapshot.earnings = self.into();
        }
        None
    }
}

impl Watched for DaemonSet {
    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str::<Self>(json)?.abridged())
    }

    fn put(self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        let key = self.key.clone();
        if snapshot
            .daemon_sets
            .get(&key)
            .is_some_and(|old| **old == self)
        {
            return None;
        }
        let removed = Self::remove(snapshot, &key, now);
        if snapshot.leaves_out(Kind::DAEMON_SET.name, &key.namespace) {
            return removed;
        }
        snapshot.footprints.add(&Charge::daemon_set(&self));
        snapshot.daemon_sets.insert(key.clone(), self.into());
        Some(Delta::DaemonSet(key))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = snapshot.daemon_sets.remove(key)?;
        snapshot.footprints.remove(&Charge::daemon_set(&old));
        Some(Delta::DaemonSet(key.clone()))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.daemon_sets.keys().cloned()
    }
}

impl Watched for Volume {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        snapshot.set_volume(&self.name.clone(), Some(self));
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.set_volume(&key.name, None);
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.claims_by_volume.keys().map(ObjectKey::named)
    }
}

impl Watched for Pod {
    fn decode(json: &str) -> Result<Self, Invalid> {
        let is_large = json.len() > LARGE_POD_BYTES;
        Ok(Self {
            is_large,
            ..serde_json::from_str(json)?
        }
        .abridged())
    }

    fn put(mut self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        if let Some(old) = snapshot.pods.get(&self.key) {
            self.remember(old);
            if **old == self {
                return None;
            }
        }
        let old = take_pod(snapshot, &self.key);
        if self.node.is_none() && snapshot.leaves_out(Kind::POD.name, &self.key.namespace) {
            return old.map(|old| Delta::Pod(Some(old), None));
        }
        if snapshot.load(&self.key.namespace) == Load::Overfull {
            self = self.bare();
        }
        let is_trivial = old.iter().any(|old| self.differs_only_in_remarks(old));
        let new = (!self.finished).then(|| snapshot.pods.insert(self));
        if let Some(new) = &new {
            snapshot.footprints.add(&Charge::pod(new));
        }
        (!is_trivial).then_some(Delta::Pod(old, new))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        Some(Delta::Pod(Some(take_pod(snapshot, key)?), None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.pods.all().map(|pod| pod.key.clone())
    }
}

fn take_pod(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Arc<Pod>> {
    let old = snapshot.pods.remove(key)?;
    snapshot.footprints.remove(&Charge::pod(&old));
    Some(old)
}

impl Watched for SteeredNamespaces {
    fn put(self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        (snapshot.steered).retain(|namespace, _| self.0.contains(namespace));
        for namespace in self.0 {
            snapshot.steered.entry(namespace).or_insert(now);
        }
        Some(Delta::Steering)
    }

    fn remove(snapshot: &mut Snapshot, _: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.steered.clear();
        Some(Delta::Steering)
    }

    fn keys(_: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        std::iter::once(ObjectKey::new("", NAME))
    }
}

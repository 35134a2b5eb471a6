use std::{collections::BTreeMap, sync::Arc};

use ahash::HashMap;
use jiff::Timestamp;

use super::{Devices, Load, Rules, Shared, footprints::Footprints, interner::Interner, pods::Pods};
use crate::model::{
    DaemonSet, Earnings, Grant, Invalid, LimitRange, Name, Node, ObjectKey, Pod, PodSpec, Pool,
    PoolId, Quota, Rule, RuleKey, RuleMeta, Volume,
};

/// The cluster, as far as Condo cares. A clone is cheap; see [`Shared`].
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub rules: Rules,
    /// One for each pool and grant.
    pub rule_metas: Shared<HashMap<RuleKey, RuleMeta>>,
    pub nodes: Shared<BTreeMap<Name, Arc<Node>>>,
    pub(super) limit_ranges: Shared<BTreeMap<ObjectKey, LimitRange>>,
    pub pods: Pods,
    pub devices: Devices,
    pub footprints: Footprints,
    pub earnings: Shared<Earnings>,
    pub daemon_sets: Shared<BTreeMap<ObjectKey, Arc<DaemonSet>>>,
    pub quotas: Shared<BTreeMap<ObjectKey, Arc<Quota>>>,
    /// The namespaces whose pods reach the webhook for steering, and since when that is known.
    pub steered: Shared<HashMap<String, Timestamp>>,
    /// The volumes that are bound, by their PersistentVolumeClaim.
    volumes: Shared<HashMap<ObjectKey, Arc<Volume>>>,
    pub(super) claims_by_volume: Shared<HashMap<Name, ObjectKey>>,
    names: Interner<Name>,
    patterns: Interner<Arc<[String]>>,
}

/// What a change to a snapshot touched.
#[derive(Clone, Debug)]
pub enum Delta {
    /// A node, and what it was before.
    Node(Name, Option<Arc<Node>>),
    /// The pod before and after.
    Pod(Option<Arc<Pod>>, Option<Arc<Pod>>),
    /// A setting or a PriorityClass.
    Settings,
    /// The spec in force for a pool or grant, or whether it has one at all.
    Rule {
        key: RuleKey,
        readability_changed: bool,
        /// Whether it is a pool that is still there, with the same members.
        is_pool_edit: bool,
    },
    /// A pool or grant, in nothing that decisions depend on.
    RuleStatus(RuleKey),
    DaemonSet(ObjectKey),
    /// A namespace that matters to a grant, or to these pools.
    Namespace(Vec<PoolId>),
    Steering,
    /// A ResourceQuota, in its spec or else only in its status.
    Quota {
        is_edit: bool,
    },
    /// A ResourceSlice of this node, or else a DeviceClass or a slice that several nodes reach.
    Devices(Option<Name>),
    /// A ResourceClaim, and the node that it has or had devices on.
    Claim {
        namespace: Name,
        node: Option<Name>,
    },
    /// The release delay has passed since the operator started.
    Started,
}

impl Snapshot {
    /// System namespaces have no limit.
    pub fn load(&self, namespace: &str) -> Load {
        match self.footprints.load(namespace) {
            Load::Light => Load::Light,
            _ if self.rules.settings.is_system(namespace) => Load::Light,
            load => load,
        }
    }

    /// Whether a namespace has no room for one more object. If so, notes that it has to be listed again.
    pub(super) fn leaves_out(&mut self, kind: &'static str, namespace: &Name) -> bool {
        let is_overfull = self.load(namespace) == Load::Overfull;
        if is_overfull {
            self.footprints.set_left_out(namespace, kind, true);
        }
        is_overfull
    }

    /// Notes whether the objects of a kind that were left out of a namespace have still to be listed.
    pub fn set_left_out(&mut self, namespace: &Name, kind: &'static str, is_so: bool) {
        self.footprints.set_left_out(namespace, kind, is_so);
    }

    /// Most of a node's labels and of its record are the same as those of other nodes.
    pub(super) fn share_parts(&mut self, node: &mut Node) {
        let mut share = |mut name| {
            self.names.share(&mut name);
            name
        };
        let labels = std::mem::take(&mut node.labels).into_iter();
        node.labels = labels
            .map(|(key, value)| (share(key), share(value)))
            .collect();
        if let Some(record) = &mut node.record {
            self.patterns.share(&mut record.admits);
            if let Some(earlier) = &mut record.earlier {
                self.patterns.share(&mut earlier.admits);
            }
        }
    }

    /// A claim's volume, if only some nodes can reach it.
    pub fn volume_of(&self, claim: &ObjectKey) -> Option<&Volume> {
        (self.volumes.get(claim).map(AsRef::as_ref)).filter(|volume| !volume.nodes.allows_any())
    }

    /// Whether a pending pod has a claim that is missing, or has yet to get its volume.
    pub fn may_lack_volume(&self, pod: &Pod) -> bool {
        let names = &pod.scheduling().volume_claims;
        let is_bound = |name: &String| {
            self.volumes
                .contains_key(&ObjectKey::new(&pod.key.namespace, name))
        };
        pod.spec.has_claims && (names.is_empty() || !names.iter().all(is_bound))
    }

    /// The DaemonSet that a pod's owner reference names, if there is one of that name.
    pub fn daemon_set_of(&self, pod: &Pod) -> Option<&DaemonSet> {
        let (name, _) = pod.spec.daemon_set.as_ref()?;
        self.daemon_sets
            .get(&ObjectKey::new(&pod.key.namespace, name))
            .map(AsRef::as_ref)
    }

    pub fn limit_ranges_in<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a LimitRange> {
        let ranges = self.limit_ranges.range(ObjectKey::new(namespace, "")..);
        (ranges.take_while(move |(key, _)| *key.namespace == *namespace)).map(|(_, range)| range)
    }

    /// Gives a template the default requests and limits that its pods will get.
    pub fn apply_limit_ranges(&self, namespace: &str, spec: &mut PodSpec) {
        for range in self.limit_ranges_in(namespace) {
            range.apply_to(spec);
        }
    }

    /// If somebody has removed or damaged a node's record, gives it the one that it had before.
    pub fn restore_record(&self, node: &mut Node) {
        if node.record.is_none()
            && let Some(earlier) = self.nodes.get(&node.name)
            && let Some(record) = &earlier.record
        {
            let grant = RuleKey::Grant(record.grant.clone());
            let is_granted = !self.rules.grants_over(earlier).is_empty()
                || self.rules.unreadable.contains_key(&grant);
            node.inherit_record(earlier, is_granted && !earlier.is_control_plane());
        }
    }

    pub(super) fn set_volume(&mut self, name: &Name, volume: Option<Volume>) {
        if let Some(claim) = self.claims_by_volume.remove(name)
            && self
                .volumes
                .get(&claim)
                .is_some_and(|old| old.name == *name)
        {
            self.volumes.remove(&claim);
        }
        if let Some(volume) = volume
            && let Some(claim) = volume.claim.clone()
        {
            self.claims_by_volume.insert(name.clone(), claim.clone());
            self.volumes.insert(claim, volume.into());
        }
    }

    pub(super) fn set_grant(&mut self, name: &Name, new: Option<Rule<Grant>>) -> Delta {
        let old = self.rules.grant(name).cloned();
        let key = RuleKey::Grant(name.clone());
        self.set_rule(key, old.as_ref(), new, |rules, spec| {
            rules.set_grant(name, spec);
        })
    }

    pub(super) fn set_pool(&mut self, id: &PoolId, mut new: Option<Rule<Pool>>) -> Delta {
        let old = self.rules.pool(id.as_str()).cloned();
        let key = RuleKey::Pool(id.clone());
        if let Some(new) = &mut new {
            let excess = new.spec.take_if(|pool| !self.rules.has_room_for(pool));
            if excess.is_some() {
                new.meta.error = Some(Invalid::new("spec", Pool::OVER_BUDGET));
            }
            let unusable =
                (self.rules.unreadable.values()).filter(|other| **other == new.meta.namespace);
            if new.spec.is_none()
                && !self.rule_metas.contains_key(&key)
                && unusable.count() >= Pool::MAX_CACHED
            {
                return Delta::RuleStatus(key);
            }
            // A pool that was made again has no status yet, and must not forget its former members.
            if let Some((old, pool)) = old.as_ref().zip(new.spec.as_mut())
                && !old.daemon_set_members.is_empty()
                && new.meta.pool_status().id.is_empty()
            {
                (Arc::make_mut(pool).daemon_set_members).clone_from(&old.daemon_set_members);
            }
        }
        let mut delta = self.set_rule(key, old.as_ref(), new, |rules, spec| {
            rules.set_pool(id, spec);
        });
        if let Delta::Rule {
            readability_changed: false,
            is_pool_edit,
            ..
        } = &mut delta
        {
            *is_pool_edit = old
                .zip(self.rules.pool(id.as_str()))
                .is_some_and(|(old, new)| {
                    (&old.listed_members, &old.member_selector)
                        == (&new.listed_members, &new.member_selector)
                });
        }
        delta
    }

    /// Replaces or removes a pool or grant. One whose spec cannot be used keeps its last good spec,
    /// and is noted as unreadable if there is none.
    fn set_rule<Spec: PartialEq>(
        &mut self,
        key: RuleKey,
        old: Option<&Arc<Spec>>,
        new: Option<Rule<Spec>>,
        store: impl FnOnce(&mut Rules, Option<Arc<Spec>>),
    ) -> Delta {
        let old_meta = self.rule_metas.remove(&key);
        let was_unreadable = self.rules.unreadable.remove(&key).is_some();
        let was_deleted = self.rules.deletions.rules.remove(&key).is_some();
        let spec = new.and_then(|new| {
            let has_last_good =
                !was_unreadable && old_meta.is_some_and(|old| old.uid == new.meta.uid);
            let spec = new.spec.or_else(|| old.filter(|_| has_last_good).cloned());
            if spec.is_none() {
                (self.rules.unreadable).insert(key.clone(), new.meta.namespace.clone());
            }
            self.rule_metas.insert(key.clone(), new.meta);
            spec.or(new.fallback)
        });
        let readability_changed = was_unreadable != self.rules.unreadable.contains_key(&key);
        if !readability_changed && !was_deleted && spec.as_ref() == old {
            return Delta::RuleStatus(key);
        }
        store(&mut self.rules, spec);
        Delta::Rule {
            key,
            readability_changed,
            is_pool_edit: false,
        }
    }
}

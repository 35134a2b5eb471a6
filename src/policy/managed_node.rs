//! A granted node: what it should carry, and since when its present holder has had it.

use jiff::{SignedDuration, Timestamp};

use super::{
    Class, EffectivePool, Entitlement, SpotAvailability,
    time::{after, whole_second},
};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, NODE_GRANTED_LABEL, NODE_POOL_LABEL, POOL_TAINT},
    },
    index::Rules,
    model::{DaemonSet, Holder, Labels, Name, Node, NodeSet, Pod, Pool, Taint, pattern_matches},
};

/// The last span of time in which no replica of the operator was the leader.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// An extra taint or label of a pool, whose key somebody else has set to another value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Conflict {
    #[error("{node} has the taint {taint}")]
    Taint { node: Name, taint: Taint },
    #[error("{node} has the label {key}={value}")]
    Label {
        node: Name,
        key: String,
        value: String,
    },
}

#[derive(Clone, Debug)]
pub struct ManagedNode<'a> {
    pub rules: &'a Rules,
    pub node: &'a Node,
    pub effective: &'a EffectivePool,
    pub now: Timestamp,
    /// `None` on an unclaimed node, which always takes spot pods.
    pub spot: Option<SpotAvailability<'a>>,
    /// When the holder took the node, or last barred a namespace. Only pods bound later can be trespassers.
    pub since: Timestamp,
    /// Whether `since` lies ahead, because the next write to the node is what begins it.
    pub is_new: bool,
    /// Patterns of the namespaces, beside the holder's, whose pods may be bound here.
    pub admits: Vec<String>,
    /// Our taints once staging is over, without those that somebody else has set.
    pub taints: Vec<Taint>,
    /// Our extra labels, likewise.
    pub labels: Labels,
    pub conflicts: Vec<Conflict>,
}

impl<'a> ManagedNode<'a> {
    pub fn new(
        rules: &'a Rules,
        node: &'a Node,
        effective: &'a EffectivePool,
        outage: Option<Outage>,
        now: Timestamp,
    ) -> Self {
        let spot = effective.spot_availability(&rules.settings, now);
        let admits = admits(rules, effective);
        let began = began(node, effective, &admits, outage);
        let mut managed = Self {
            since: began.unwrap_or_else(|| since_for_write(now)),
            is_new: began.is_none(),
            admits,
            taints: standard_taints(effective, spot.is_some_and(|spot| spot.is_closed())),
            labels: Labels::new(),
            conflicts: Vec::new(),
            rules,
            node,
            effective,
            now,
            spot,
        };
        managed.add_extras();
        managed
    }

    fn add_extras(&mut self) {
        let node = self.node;
        for taint in self.effective.extra_taints() {
            let same_key = || node.foreign_taints().filter(|other| other.key == taint.key);
            if let Some(other) = same_key().find(|other| other.value != taint.value) {
                self.conflicts.push(Conflict::Taint {
                    node: node.name.clone(),
                    taint: other.clone(),
                });
            } else if !same_key().any(|other| other.is(&taint)) && !taint.is_in(&self.taints) {
                self.taints.push(taint);
            }
        }
        for (key, value) in self.effective.extra_labels() {
            match node.foreign_label(key) {
                None => drop(self.labels.insert(key.clone(), value.clone())),
                Some(other) if other == value => {}
                Some(other) => self.conflicts.push(Conflict::Label {
                    node: node.name.clone(),
                    key: key.clone(),
                    value: other.to_owned(),
                }),
            }
        }
    }

    pub fn holder(&self) -> Holder {
        self.effective.holder()
    }

    pub fn pool(&self) -> Option<&'a Pool> {
        self.effective.pool.as_deref()
    }

    /// Whether the node's record names this holder and `since`. Until it does, no new notice is given.
    pub fn is_recorded(&self) -> bool {
        let record = self.node.record.as_ref();
        record.is_some_and(|record| record.holder == self.holder() && record.since == self.since)
    }

    /// Our NoExecute taints, whether they stand yet or not.
    pub fn evicting_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints
            .iter()
            .filter(|taint| taint.effect == Effect::NoExecute)
    }

    /// Those that do not stand yet.
    pub fn staged_taints(&self) -> impl Iterator<Item = &Taint> {
        self.evicting_taints()
            .filter(|taint| !taint.is_in(&self.node.taints))
    }

    /// When one of our NoExecute taints was put on the node, if it stands.
    pub fn standing_since(&self, taint: &Taint) -> Option<Timestamp> {
        let standing = self.node.taints.iter().find(|other| other.is(taint))?;
        let mut recorded = self.node.record.iter().flat_map(|record| &record.taints);
        let time = recorded
            .find(|other| other.is(taint))
            .and_then(|recorded| recorded.time_added);
        Some(
            time.or(standing.time_added)
                .unwrap_or(whole_second(self.now)),
        )
    }

    pub fn class_of(&self, pod: &Pod) -> Class {
        Entitlement::of_pod(self.rules, pod).class_on(self.pool())
    }

    /// Whether pods of this class have no right to the node.
    pub fn excludes(&self, class: Class) -> bool {
        class == Class::Regular && self.effective.effect() != Effect::PreferNoSchedule
    }

    /// Whether Condo leaves a pod alone whatever it tolerates. `set` is the DaemonSet that it names.
    pub fn never_evicts(&self, pod: &Pod, set: Option<&DaemonSet>) -> bool {
        let claimed = pod.spec.daemon_set.as_ref().map(|(_, uid)| uid);
        match self.class_of(pod) {
            Class::System => true,
            Class::Spot => false,
            // Anybody can add an owner reference, so it undoes a notice only if the DaemonSet
            // itself was admitted to the node.
            _ => set.is_some_and(|set| {
                let belongs = || {
                    set.nodes.allows(&self.node.name, &self.node.labels)
                        && !self.taints.iter().any(|taint| set.is_repelled_by(taint))
                };
                Some(&set.uid) == claimed && !set.deleting && (pod.notice.is_none() || belongs())
            }),
        }
    }
}

fn standard_taints(effective: &EffectivePool, closed: bool) -> Vec<Taint> {
    let holder = effective.holder();
    let taint = |key, effect| Taint::new(key, holder.as_str(), effect);
    let mut taints = vec![taint(POOL_TAINT, effective.effect())];
    if effective.effect() == Effect::NoExecute {
        taints.insert(0, taint(POOL_TAINT, Effect::NoSchedule));
    }
    if closed {
        taints.push(taint(CLOSED_TAINT, Effect::NoSchedule));
    }
    taints
}

fn admits(rules: &Rules, effective: &EffectivePool) -> Vec<String> {
    if rules.settings.only_warns() || effective.effect() == Effect::PreferNoSchedule {
        return vec!["*".to_owned()];
    }
    let members = effective.pool.iter().flat_map(|pool| &pool.members);
    rules
        .settings
        .system_namespaces
        .iter()
        .chain(members)
        .cloned()
        .collect()
}

/// The node's `since`, unless the next write has to set a new one.
fn began(
    node: &Node,
    effective: &EffectivePool,
    admits: &[String],
    outage: Option<Outage>,
) -> Option<Timestamp> {
    let still_admitted = |old: &String| admits.iter().any(|new| pattern_matches(new, old));
    match &node.record {
        Some(record) => (record.holder == effective.holder()
            && record.admits.iter().all(still_admitted))
        .then_some(record.since),
        None => joined_under_grant(node, effective, outage).then_some(node.created),
    }
}

/// The `since` for a write that begins now. Binding times are cut to seconds, so rounding to the
/// nearest leaves the write at least half a second to land before a binding can count as later.
pub(super) fn since_for_write(now: Timestamp) -> Timestamp {
    whole_second(after(now, SignedDuration::from_millis(500)))
}

/// Whether an unrecorded node has been granted for all its life. A wrong yes would make
/// trespassers of pods that came by right, so it takes proof.
fn joined_under_grant(node: &Node, effective: &EffectivePool, outage: Option<Outage>) -> bool {
    if node.annotated || node.label(NODE_POOL_LABEL).is_some() {
        return false;
    }
    let is_late = |key: &str| node.late_labels.iter().any(|late| late == key);
    if node.label(NODE_GRANTED_LABEL).is_some()
        && !is_late(NODE_GRANTED_LABEL)
        && node.taints.iter().any(|taint| taint.key == POOL_TAINT)
    {
        return true;
    }
    let (Some(outage), Some(changed)) = (outage, effective.grant.changed) else {
        return false;
    };
    changed <= node.created
        && whole_second(outage.from) <= node.created
        && match &effective.grant.nodes {
            NodeSet::Named(_) => true,
            // While a leader watched, a node that had joined under the grant would have a record.
            NodeSet::Selected(selector) => {
                node.created <= outage.to
                    && !selector
                        .0
                        .iter()
                        .any(|requirement| is_late(&requirement.key))
            }
        }
}

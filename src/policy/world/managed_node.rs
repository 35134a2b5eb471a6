//! A granted node: what it should carry, and since when its present holder has had it.

use jiff::Timestamp;

use super::period::{History, Outage};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, POOL_TAINT},
    },
    index::Rules,
    model::{DaemonSet, Holder, Labels, Name, Node, Pod, Pool, Room, Taint, Window},
    policy::{
        Class, EffectivePool, Entitlement, SpotAvailability,
        time::{after, whole_second},
    },
};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yielding {
    AtOnce,
    AfterNotice,
    /// At once, as the scheduler would preempt it.
    ToHigherRank,
}

#[derive(Clone, Debug)]
pub struct ManagedNode<'a> {
    pub rules: &'a Rules,
    pub node: &'a Node,
    pub effective: &'a EffectivePool,
    pub now: Timestamp,
    /// `None` on an unclaimed node, which always takes spot pods.
    pub spot: Option<SpotAvailability<'a>>,
    /// The admin's maintenance that is on, or comes next.
    pub maintenance: Option<Window<'a>>,
    pub history: History,
    /// The grant that has to be confirmed before any but spot pods are evicted here.
    pub unconfirmed: Option<Name>,
    /// Those in its record, unless [`Self::set_rooms`] has replaced them.
    pub rooms: Vec<Room>,
    /// Our taints once staging is over, without those that somebody else has set.
    pub taints: Vec<Taint>,
    /// Our extra labels, without those that somebody else has set.
    pub labels: Labels,
    pub conflicts: Vec<Conflict>,
    /// The namespaces whose DaemonSets together take too much of the node to pass for its agents.
    pub crowding: Vec<Name>,
    /// Whether the pod that is being judged here is a guest whose gang has just lost a member.
    pub gang_is_broken: bool,
}

impl<'a> ManagedNode<'a> {
    pub fn new(
        rules: &'a Rules,
        node: &'a Node,
        effective: &'a EffectivePool,
        outage: Option<Outage>,
        now: Timestamp,
    ) -> Self {
        let spot = effective.spot_availability(&node.name, &rules.settings, now);
        let mut managed = Self {
            history: History::new(rules, node, effective, outage, now),
            unconfirmed: rules
                .record_of(node)
                .and_then(|record| record.unconfirmed.clone()),
            maintenance: effective.maintenance(&node.name, now),
            rooms: Vec::new(),
            taints: standard_taints(effective),
            labels: Labels::new(),
            conflicts: Vec::new(),
            crowding: Vec::new(),
            gang_is_broken: false,
            rules,
            node,
            effective,
            now,
            spot,
        };
        let record = node
            .record
            .as_ref()
            .filter(|record| record.holder == effective.holder());
        managed.add_extras();
        managed.set_rooms(
            record
                .map(|record| record.rooms.clone())
                .unwrap_or_default(),
        );
        managed
    }

    pub fn set_rooms(&mut self, rooms: Vec<Room>) {
        self.rooms = rooms;
        self.taints.retain(|taint| taint.key != CLOSED_TAINT);
        if self.is_closed() || self.rooms.iter().any(Room::closes_node) {
            let place = self
                .taints
                .iter()
                .take_while(|taint| taint.key == POOL_TAINT)
                .count();
            self.taints.insert(
                place,
                Taint::new(CLOSED_TAINT, self.holder().as_str(), Effect::NoSchedule),
            );
        }
    }

    /// As for a reservation, that is one notice and the longest grace period ahead.
    fn closing_for(&self, window: Window<'_>) -> Timestamp {
        after(
            window.start,
            -(self.effective.notice() + self.rules.settings.max_grace()),
        )
    }

    pub fn is_closed_for_maintenance(&self) -> bool {
        (self.maintenance).is_some_and(|window| self.closing_for(window) <= self.now)
    }

    /// Whether its pool's terms or a maintenance keep guests off now.
    pub fn is_closed(&self) -> bool {
        self.spot.is_some_and(|spot| spot.is_closed()) || self.is_closed_for_maintenance()
    }

    /// When a maintenance next closes the node, begins or ends.
    pub fn next_for_maintenance(&self) -> Option<Timestamp> {
        let window = self.maintenance?;
        let mut times = [self.closing_for(window), window.start, window.end].into_iter();
        times.find(|time| *time > self.now)
    }

    /// The next time at which it may open or close.
    pub fn next_check(&self) -> Option<Timestamp> {
        let of_pool = self.spot.and_then(|spot| spot.next_check());
        of_pool.into_iter().chain(self.next_for_maintenance()).min()
    }

    /// For which waiting owners a pod has to make way, if any. `set` is the DaemonSet that it names.
    pub fn yielding(&self, pod: &Pod, set: Option<&DaemonSet>) -> Option<Yielding> {
        match self.class_of(pod) {
            Class::Spot => Some(Yielding::AtOnce),
            Class::System => None,
            _ if self.unconfirmed.is_some() || self.never_evicts(pod, set) => None,
            Class::Regular if self.effective.bystanders_yield() => Some(Yielding::AfterNotice),
            // Its controller would make it again on the same node.
            _ if pod.spec.daemon_set.is_some() => None,
            Class::Regular | Class::Owner => Some(Yielding::ToHigherRank),
        }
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
                    key: key.to_string(),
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

    /// Whether the node's record names this holder, `since` and confirmation. Until it does, no new notice is given.
    pub fn is_recorded(&self) -> bool {
        let record = self.node.record.as_ref();
        record.is_some_and(|record| {
            record.holder == self.holder()
                && record.since == self.history.present.since
                && record.unconfirmed == self.unconfirmed
        })
    }

    /// Our NoExecute taints, whether they stand yet or not.
    pub fn evicting_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints
            .iter()
            .filter(|taint| taint.effect == Effect::NoExecute)
    }

    /// Our NoExecute taints that do not stand yet.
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
            .and_then(Taint::added);
        Some(time.or(standing.added()).unwrap_or(whole_second(self.now)))
    }

    pub fn class_of(&self, pod: &Pod) -> Class {
        Entitlement::of_pod(self.rules, pod).class_on(self.pool())
    }

    /// Whether it is a guest that an owner of the default priority cannot preempt.
    pub fn is_level_with_owners(&self, pod: &Pod) -> bool {
        pod.spec.priority >= self.rules.priorities.default_value()
            && self.class_of(pod) == Class::Spot
    }

    /// Whether pods of this class have no right to the node.
    pub fn excludes(&self, class: Class) -> bool {
        class == Class::Regular && self.effective.effect() != Effect::PreferNoSchedule
    }
}

fn standard_taints(effective: &EffectivePool) -> Vec<Taint> {
    let holder = effective.holder();
    let taint = |key, effect| Taint::new(key, holder.as_str(), effect);
    let mut taints = vec![taint(POOL_TAINT, effective.effect())];
    if effective.effect() == Effect::NoExecute {
        taints.insert(0, taint(POOL_TAINT, Effect::NoSchedule));
    }

    taints
}

//! What a granted node should carry, and since when its present entitlements hold.

use jiff::{SignedDuration, Timestamp};

use super::{Class, Closure, Terms, after, whole_second};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, NODE_GRANTED_LABEL, NODE_POOL_LABEL, POOL_TAINT},
    },
    model::{DaemonSet, Labels, Node, NodeSet, Pod, Rules, Taint, pattern_matches},
};

/// The last time for which nobody led.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Tenure<'a> {
    pub rules: &'a Rules,
    pub node: &'a Node,
    pub terms: &'a Terms,
    pub now: Timestamp,
    pub closure: Option<Closure<'a>>,
    pub since: Timestamp,
    /// Whether the entitlements begin only with the next write to the node.
    pub is_new: bool,
    pub admits: Vec<String>,
    /// Our taints once staging is over, without those that somebody else has set.
    pub taints: Vec<Taint>,
    /// Our extra labels, likewise.
    pub labels: Labels,
    /// Extra keys that somebody else has set to another value.
    pub conflicts: Vec<String>,
}

impl<'a> Tenure<'a> {
    pub fn new(
        rules: &'a Rules,
        node: &'a Node,
        terms: &'a Terms,
        outage: Option<Outage>,
        now: Timestamp,
    ) -> Self {
        let closure = (terms.pool.as_deref())
            .map(|pool| Closure::new(pool, terms.notice(), &rules.settings, now));
        let admits = admits(rules, terms);
        let began = began(node, terms, &admits, outage);
        let mut tenure = Self {
            since: began.unwrap_or_else(|| since_for_write(now)),
            is_new: began.is_none(),
            admits,
            taints: own_taints(terms, closure.is_some_and(|closure| closure.is_closed())),
            labels: Labels::new(),
            conflicts: Vec::new(),
            rules,
            node,
            terms,
            now,
            closure,
        };
        tenure.add_extras();
        tenure
    }

    fn add_extras(&mut self) {
        let node = self.node;
        for taint in self.terms.extra_taints() {
            let namesakes = || node.foreign_taints().filter(|other| other.key == taint.key);
            if let Some(other) = namesakes().find(|other| other.value != taint.value) {
                self.conflicts
                    .push(format!("{} has the taint {other}", node.name));
            } else if !namesakes().any(|other| other.is(&taint)) && !taint.is_in(&self.taints) {
                self.taints.push(taint);
            }
        }
        for (key, value) in self.terms.extra_labels() {
            match node.foreign_label(key) {
                None => drop(self.labels.insert(key.clone(), value.clone())),
                Some(other) if other == value => {}
                Some(other) => self
                    .conflicts
                    .push(format!("{} has the label {key}={other}", node.name)),
            }
        }
    }

    /// Whether the node's record says what this tenure does. Until then no new notice is given.
    pub fn is_recorded(&self) -> bool {
        let record = self.node.record.as_ref();
        record.is_some_and(|own| own.holder == self.terms.holder() && own.since == self.since)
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
            .and_then(|own| own.time_added);
        Some(
            time.or(standing.time_added)
                .unwrap_or(whole_second(self.now)),
        )
    }

    pub fn class_of(&self, pod: &Pod) -> Class {
        Class::of(pod, self.terms.pool.as_deref(), self.rules)
    }

    /// Whether pods of this class have no right to the node.
    pub fn excludes(&self, class: Class) -> bool {
        class == Class::Regular && self.terms.effect() != Effect::PreferNoSchedule
    }

    /// Whether Condo leaves a pod alone whatever it tolerates. `set` is the DaemonSet that it names.
    pub fn never_evicts(&self, pod: &Pod, set: Option<&DaemonSet>) -> bool {
        let claimed = pod.shape.daemon_set.as_ref().map(|(_, uid)| uid);
        match self.class_of(pod) {
            Class::System => true,
            Class::Spot => false,
            // Anybody can add an owner reference, so it undoes a notice only if the DaemonSet
            // itself was admitted to the node.
            _ => set.is_some_and(|set| {
                let belongs = || {
                    set.nodes.allows(&self.node.name, &self.node.labels)
                        && !self.taints.iter().any(|own| set.is_repelled_by(own))
                };
                Some(&set.uid) == claimed && !set.deleting && (pod.notice.is_none() || belongs())
            }),
        }
    }
}

fn own_taints(terms: &Terms, closed: bool) -> Vec<Taint> {
    let holder = terms.holder();
    let taint = |key, effect| Taint::new(key, holder.as_str(), effect);
    let mut taints = vec![taint(POOL_TAINT, terms.effect())];
    if terms.effect() == Effect::NoExecute {
        taints.insert(0, taint(POOL_TAINT, Effect::NoSchedule));
    }
    if closed {
        taints.push(taint(CLOSED_TAINT, Effect::NoSchedule));
    }
    taints
}

fn admits(rules: &Rules, terms: &Terms) -> Vec<String> {
    if rules.settings.only_warns() || terms.effect() == Effect::PreferNoSchedule {
        return vec!["*".to_owned()];
    }
    let members = terms.pool.iter().flat_map(|pool| &pool.members);
    rules
        .settings
        .system_namespaces
        .iter()
        .chain(members)
        .cloned()
        .collect()
}

/// When the node's entitlements began, unless they are about to.
fn began(
    node: &Node,
    terms: &Terms,
    admits: &[String],
    outage: Option<Outage>,
) -> Option<Timestamp> {
    let still_admitted = |old: &String| admits.iter().any(|new| pattern_matches(new, old));
    match &node.record {
        Some(record) => (record.holder == terms.holder()
            && record.admits.iter().all(still_admitted))
        .then_some(record.since),
        None => joined_under_grant(node, terms, outage).then_some(node.created),
    }
}

/// Binding times are cut to seconds. Rounding leaves a write at least half a second to reach the
/// scheduler before a binding can count as later.
pub(super) fn since_for_write(now: Timestamp) -> Timestamp {
    whole_second(after(now, SignedDuration::from_millis(500)))
}

/// Whether an unrecorded node has been granted for all its life. A wrong yes would make
/// trespassers of pods that came by right, so it takes proof.
fn joined_under_grant(node: &Node, terms: &Terms, outage: Option<Outage>) -> bool {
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
    let (Some(outage), Some(changed)) = (outage, terms.grant.changed) else {
        return false;
    };
    changed <= node.created
        && whole_second(outage.from) <= node.created
        && match &terms.grant.nodes {
            NodeSet::Named(_) => true,
            // While a leader watched, a node that had joined under the grant would have a record.
            NodeSet::Selected(selector) => {
                node.created <= outage.to && !selector.0.iter().any(|own| is_late(&own.key))
            }
        }
}

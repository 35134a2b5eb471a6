//! Since when a node has had its present holder and members. That is the line between a bystander,
//! which came by right, and a trespasser.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{
        Effect,
        keys::{NODE_GRANTED_LABEL, NODE_POOL_LABEL, POOL_TAINT},
    },
    index::Rules,
    model::{Holder, Node, NodeSet, Period, Record, digest, pattern_matches},
    policy::{
        EffectivePool,
        time::{after, whole_second},
    },
};

/// The earlier period is forgotten rather than let grow past this many namespaces.
const MAX_EARLIER_NAMESPACES: usize = 1300;
/// More selected members than this are recorded as one digest, after the prefix below. Any change to
/// them then begins a new period, which errs on the side of sparing pods.
const MAX_SELECTED_NAMESPACES: usize = 300;
const MANY_SELECTED: &str = "selected:";

/// The last span of time in which no replica of the operator was the leader.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Clone, Debug)]
pub struct History {
    pub present: Period,
    /// All the time before that, as one period which admits whoever was admitted in any part of it.
    pub earlier: Option<Period>,
    /// Whether the present period lies ahead, because the next write to the node is what begins it.
    pub is_new: bool,
}

impl History {
    pub fn new(
        rules: &Rules,
        node: &Node,
        effective: &EffectivePool,
        outage: Option<Outage>,
        now: Timestamp,
    ) -> Self {
        let admits: Arc<[_]> = admits(rules, effective).into();
        let still_admitted = |old: &String| admits.iter().any(|new| pattern_matches(new, old));
        let (began, earlier) = match rules.record_of(node) {
            Some(record)
                if record.holder == effective.holder()
                    && (record.admits == admits || record.admits.iter().all(still_admitted)) =>
            {
                (Some((record.since, record.joined)), record.earlier.clone())
            }
            Some(record) => (None, summarize(record)),
            None => (
                joined_under_grant(node, effective, outage).map(|is_sure| (node.created, is_sure)),
                None,
            ),
        };
        let (since, joined) = began.unwrap_or_else(|| (since_for_write(now), false));
        Self {
            present: Period {
                since,
                joined,
                admits,
            },
            earlier,
            is_new: began.is_none(),
        }
    }

    /// Moves the start of whichever periods a slow write began.
    pub fn postpone(&mut self, write: LateWrite) {
        for period in [&mut self.present].into_iter().chain(&mut self.earlier) {
            if period.since >= write.since {
                period.since = period.since.max(write.landed);
            }
        }
    }
}

/// A write of a node's marks that ended after the `since` in it.
#[derive(Clone, Copy, Debug)]
pub struct LateWrite {
    pub since: Timestamp,
    pub landed: Timestamp,
}

fn admits(rules: &Rules, effective: &EffectivePool) -> Vec<String> {
    if rules.settings.only_warns() || effective.effect() == Effect::PreferNoSchedule {
        return vec!["*".to_owned()];
    }
    let mut admits = rules.settings.system_namespaces.clone();
    if let Some(pool) = &effective.pool {
        admits.extend(pool.listed_members.iter().cloned());
        match rules.selected_members(pool) {
            many if many.len() > MAX_SELECTED_NAMESPACES => {
                admits.push(format!("{MANY_SELECTED}{}", digest(&many.join(","), 16)));
            }
            few => admits.extend(few.iter().map(ToString::to_string)),
        }
    }
    admits
}

/// All that a record covers as one period, unless everybody was admitted or too little is known.
fn summarize(record: &Record) -> Option<Period> {
    let mut period = record.earlier.clone().unwrap_or(Period {
        since: record.since,
        joined: record.joined,
        admits: Arc::default(),
    });
    let mut admits = [&*period.admits, &*record.admits].concat();
    if let Holder::Pool(id) = &record.holder {
        admits.push(id.namespace()?.to_owned());
    }
    admits.sort();
    admits.dedup();
    period.admits = admits.into();
    let admits_all = period
        .admits
        .iter()
        .any(|pattern| pattern == "*" || pattern.starts_with(MANY_SELECTED));
    (!admits_all && period.admits.len() <= MAX_EARLIER_NAMESPACES).then_some(period)
}

/// The `since` for a write that begins now. Binding times are cut to seconds, so rounding to the
/// nearest leaves the write at least half a second to land before a binding can count as later.
pub fn since_for_write(now: Timestamp) -> Timestamp {
    whole_second(after(now, SignedDuration::from_millis(500)))
}

/// `Some` if an unrecorded node has been granted for all its life. A wrong yes would make
/// trespassers of pods that came by right, so it takes proof. The value says whether the proof
/// covers the node's first second too.
fn joined_under_grant(
    node: &Node,
    effective: &EffectivePool,
    outage: Option<Outage>,
) -> Option<bool> {
    // If it registered for another pool, that pool's pods came by right.
    let was_another_pools = (node.tainted_for())
        .is_some_and(|former| former != Holder::Unclaimed && former != effective.holder());
    if node.annotated || node.label(NODE_POOL_LABEL).is_some() || was_another_pools {
        return None;
    }
    let is_late = |key: &str| node.late_labels.iter().any(|late| late == key);
    if node.label(NODE_GRANTED_LABEL).is_some()
        && !is_late(NODE_GRANTED_LABEL)
        && node.taints.iter().any(|taint| taint.key == POOL_TAINT)
    {
        return Some(true);
    }
    let (outage, changed) = (outage?, effective.grant.changed?);
    let was_covered = match &effective.grant.nodes {
        NodeSet::Named(_) => true,
        // While a leader watched, a node that had joined under the grant would have a record.
        NodeSet::Selected(selector) => {
            node.created <= outage.to
                && !selector
                    .0
                    .iter()
                    .any(|requirement| is_late(&requirement.key))
        }
    };
    (was_covered && changed <= node.created && whole_second(outage.from) <= node.created)
        .then_some(changed < node.created)
}

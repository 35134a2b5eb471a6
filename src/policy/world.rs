//! A snapshot, together with who holds each of its nodes.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    ops::Deref,
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    Assignment, EffectivePool, ManagedNode, Outage, SpotAvailability,
    assignment::assign,
    managed_node::since_for_write,
    time::{seconds, whole_second},
};
use crate::{
    index::{Change, Delta, Snapshot, Watched},
    model::{Holder, Name, Node, NodeSet, Pool, Resources, RuleKey},
};

/// Assignments are kept up to date change by change, so that no decision has to work them out.
#[derive(Debug, Default)]
pub struct World {
    snapshot: Snapshot,
    /// Granted nodes only: the assignment, and every grant that covers the node.
    assignments: HashMap<Name, (Assignment, Vec<Name>)>,
    held: HashMap<Holder, BTreeSet<Name>>,
    covered: HashMap<Name, BTreeSet<Name>>,
    /// The earliest `since` for nodes whose marks were slow to land.
    late_marks: HashMap<Name, Timestamp>,
    pub outage: Option<Outage>,
}

/// A change that means something to Condo.
#[derive(Clone, Debug)]
pub struct Update {
    pub delta: Delta,
    /// The nodes whose marks it may have changed.
    pub nodes: Vec<Name>,
}

impl Deref for World {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl World {
    pub fn put(&mut self, object: impl Watched, now: Timestamp) -> Option<Update> {
        self.apply(Change::put(object), now)
    }

    pub fn apply(&mut self, change: Change, now: Timestamp) -> Option<Update> {
        let delta = change.apply(&mut self.snapshot, now)?;
        let nodes = match &delta {
            Delta::Node(name) => self.reassign([name.clone()].into()),
            Delta::Rule {
                key,
                readability_changed,
            } => self.reassign(self.affected_by(key, *readability_changed)),
            Delta::Settings | Delta::DaemonSet => self.assignments.keys().cloned().collect(),
            _ => Vec::new(),
        };
        Some(Update { delta, nodes })
    }

    pub fn assignment(&self, node: &str) -> &Assignment {
        (self.assignments.get(node)).map_or(&Assignment::Ungranted, |(assignment, _)| assignment)
    }

    /// `None` for a node that is not granted, or is frozen.
    pub fn managed_node(&self, node: &str, now: Timestamp) -> Option<ManagedNode<'_>> {
        let effective = self.assignment(node).effective()?;
        let mut managed = ManagedNode::new(
            &self.rules,
            self.nodes.get(node)?,
            effective,
            self.outage,
            now,
        );
        if let Some(landed) = self.late_marks.get(node) {
            managed.since = managed.since.max(*landed);
        }
        Some(managed)
    }

    /// Notes the end of a write that recorded `since` on a node. If the write was slow, pods that
    /// were bound meanwhile came by right. `since` then moves to now, and the answer is true.
    pub fn postpone_if_late(&mut self, node: &Name, since: Timestamp, now: Timestamp) -> bool {
        let is_late = whole_second(now) > since;
        if is_late {
            self.late_marks.insert(node.clone(), since_for_write(now));
        }
        is_late
    }

    /// Every pool, with or without nodes, and whoever else holds a node.
    pub fn holders(&self) -> BTreeSet<Holder> {
        let pools = self.rules.pools().map(|pool| pool.holder());
        pools.chain(self.held.keys().cloned()).collect()
    }

    pub fn held_by(&self, holder: &Holder) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.lookup(self.held.get(holder))
    }

    /// The holder's nodes, apart from those that are frozen.
    pub fn managed_by(&self, holder: &Holder, now: Timestamp) -> Vec<ManagedNode<'_>> {
        (self.held_by(holder))
            .filter_map(|node| self.managed_node(&node.name, now))
            .collect()
    }

    pub fn covered_by(&self, grant: &str) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.lookup(self.covered.get(grant))
    }

    pub fn allocatable(&self, holder: &Holder) -> Resources {
        let mut sum = Resources::default();
        for node in self.held_by(holder) {
            sum.add(&node.allocatable);
        }
        sum
    }

    /// A grant can raise the notice on some of a pool's nodes, which then close earlier. The pool
    /// as a whole counts as closed once the first of them is.
    pub fn spot_availability<'a>(&self, pool: &'a Pool, now: Timestamp) -> SpotAvailability<'a> {
        let longest_notice = (self.held_by(&pool.holder()))
            .filter_map(|node| self.assignment(&node.name).effective())
            .map(EffectivePool::notice)
            .max();
        let notice = longest_notice.unwrap_or(seconds(pool.eviction.toleration_seconds.into()));
        SpotAvailability::new(pool, notice, &self.rules.settings, now)
    }

    fn lookup<'a>(
        &'a self,
        names: Option<&'a BTreeSet<Name>>,
    ) -> impl Iterator<Item = &'a Arc<Node>> {
        (names.into_iter().flatten()).filter_map(|name| self.nodes.get(name))
    }

    /// The nodes that a pool or grant had before a change, and those that it may have now.
    fn affected_by(&self, key: &RuleKey, readability_changed: bool) -> BTreeSet<Name> {
        if readability_changed {
            return self.nodes.keys().cloned().collect();
        }
        let name_of = |node: &Arc<Node>| node.name.clone();
        match key {
            RuleKey::Grant(name) => {
                let mut affected: BTreeSet<_> = self.covered_by(name).map(name_of).collect();
                match self.rules.grant(name).map(|grant| &grant.nodes) {
                    Some(NodeSet::Named(names)) => affected.extend(names.iter().cloned()),
                    Some(selected) => {
                        let nodes = self.nodes.values().filter(|node| selected.contains(node));
                        affected.extend(nodes.map(name_of));
                    }
                    None => {}
                }
                affected
            }
            RuleKey::Pool(id) => {
                let granted = (self.rules.pool(id.as_str()).into_iter())
                    .flat_map(|pool| self.rules.grants_to(&pool.namespace))
                    .flat_map(|grant| self.covered_by(&grant.name));
                let held = self.held_by(&Holder::Pool(id.clone()));
                held.chain(granted).map(name_of).collect()
            }
        }
    }

    fn reassign(&mut self, nodes: BTreeSet<Name>) -> Vec<Name> {
        for name in &nodes {
            self.unassign(name);
            self.assign(name);
        }
        nodes.into_iter().collect()
    }

    fn unassign(&mut self, name: &Name) {
        let Some((old, grants)) = self.assignments.remove(name) else {
            return;
        };
        if let Some(holder) = old.holder() {
            unlist(&mut self.held, &holder, name);
        }
        for grant in &grants {
            unlist(&mut self.covered, grant, name);
        }
    }

    fn assign(&mut self, name: &Name) {
        let Snapshot { rules, nodes, .. } = &self.snapshot;
        let Some(node) = nodes.get(name) else {
            self.late_marks.remove(name);
            return;
        };
        let assignment = assign(rules, node);
        let Some(holder) = assignment.holder() else {
            return;
        };
        let grants: Vec<_> = (rules.grants_over(node).iter())
            .map(|grant| grant.name.clone())
            .collect();
        self.held.entry(holder).or_default().insert(name.clone());
        for grant in &grants {
            (self.covered.entry(grant.clone()).or_default()).insert(name.clone());
        }
        self.assignments.insert(name.clone(), (assignment, grants));
    }
}

fn unlist<K: Eq + Hash>(index: &mut HashMap<K, BTreeSet<Name>>, key: &K, node: &Name) {
    if let Some(nodes) = index.get_mut(key) {
        nodes.remove(node);
        if nodes.is_empty() {
            index.remove(key);
        }
    }
}

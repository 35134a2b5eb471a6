//! A snapshot, together with who holds each of its nodes.

mod agents;
pub(super) mod assignment;
pub(super) mod availability;
mod brake;
pub(super) mod ceiling;
pub(super) mod entitlement;
pub(super) mod journal;

pub(super) mod limits;
pub(super) mod managed_node;
mod node_index;
pub(super) mod pacing;
pub(super) mod period;
pub(super) mod queueing;
mod slow_writes;
pub(super) mod touched;
pub(super) mod waiting;

use std::{collections::BTreeSet, sync::Arc};

use ahash::HashMap;
use jiff::Timestamp;

use self::{
    assignment::assign,
    brake::Brake,
    journal::Journal,
    node_index::NodeIndex,
    queueing::BrokenGangs,
    slow_writes::SlowWrites,
    touched::Touched::{self, Everything},
};
use super::{Assignment, EffectivePool, ManagedNode, Outage, SpotAvailability, time::seconds};
use crate::{
    api::Lending,
    index::{Change, Delta, Expiry, Shared, Snapshot, Watched},
    model::{Holder, Name, Node, Pod, Pool, Resources, Room, RuleKey},
};

/// Assignments are kept up to date change by change, so that no decision has to work them out.
/// A clone is cheap, like that of the snapshot.
#[derive(Clone, Debug, Default, derive_more::Deref)]
pub struct World {
    #[deref]
    snapshot: Snapshot,
    /// Granted nodes only: the assignment, and every grant that covers the node.
    assignments: Shared<HashMap<Name, (Assignment, Vec<Name>)>>,
    held: NodeIndex<Holder>,
    covered: NodeIndex<Name>,
    pub(super) brake: Brake,
    pub(super) broken_gangs: Shared<BrokenGangs>,
    version: u64,
    /// Rooms that have been planned, until the node's record has them.
    planned_rooms: Shared<HashMap<Name, (Holder, Vec<Room>)>>,
    /// Every node that has a room, and perhaps some more.
    with_rooms: Shared<BTreeSet<Name>>,
    pub(super) journal: Journal,
    pub slow_writes: Shared<SlowWrites>,
    pub outage: Option<Outage>,
    /// Until when the scheduler's watches may be down, as they are after the API server restarts.
    pub scheduler_lags_until: Timestamp,
}

/// A change that means something to Condo.
#[derive(Clone, Debug)]
pub struct Update {
    pub delta: Delta,
    /// The nodes whose marks it may have changed, or whose guests have to leave for it.
    pub nodes: Vec<Name>,
    /// Unless it is about a pod, a claim or a DaemonSet: the pools and grants that it could show in.
    pub touched: Touched,
}

impl World {
    pub fn put(&mut self, object: impl Watched, now: Timestamp) -> Option<Update> {
        self.apply(Change::put(object), now)
    }

    pub fn apply(&mut self, change: Change, now: Timestamp) -> Option<Update> {
        let delta = match change.apply(&mut self.snapshot, now)? {
            Delta::Rule { key, .. } if self.needs_no_delay(&key) => {
                self.snapshot.release(Expiry::Rule(key))
            }
            delta => delta,
        };
        Some(self.follow(delta))
    }

    /// See [`Snapshot::note_start`].
    pub fn note_start(&mut self, time: Timestamp) {
        self.snapshot.note_start(time);
    }

    /// See [`Snapshot::set_left_out`].
    pub fn set_left_out(&mut self, namespace: &Name, kind: &'static str, is_so: bool) {
        self.snapshot.set_left_out(namespace, kind, is_so);
    }

    /// Lets go of whatever has been deleted for longer than the release delay.
    pub fn release_expired(&mut self, now: Timestamp) -> Vec<Update> {
        let mut updates = Vec::new();
        for expiry in self.expired(now) {
            let delta = self.snapshot.release(expiry);
            updates.push(self.follow(delta));
        }
        updates
            .retain(|update| !(matches!(update.delta, Delta::Started) && update.nodes.is_empty()));
        updates
    }

    /// Whether a rule has been deleted, and has nothing to keep. Anybody can make and delete empty
    /// pools without end.
    fn needs_no_delay(&self, key: &RuleKey) -> bool {
        let deletions = &self.rules.deletions;
        let is_empty = |holder: Holder| {
            let mut away = (deletions.nodes.values()).filter_map(|(node, _)| node.last_holder());
            self.held.get(&holder).is_empty() && !away.any(|other| other == holder)
        };
        deletions.rules.contains_key(key)
            && (self.rules.settings.release_delay_seconds == 0
                || matches!(key, RuleKey::Pool(id) if is_empty(Holder::Pool(id.clone()))))
    }

    fn follow(&mut self, delta: Delta) -> Update {
        let is_remark = matches!(
            delta,
            Delta::Claim { node: None, .. }
                | Delta::RuleStatus(_)
                | Delta::DaemonSet(_)
                | Delta::Steering
                | Delta::Quota { .. }
        );
        self.version += u64::from(!is_remark);
        let (nodes, touched) = match &delta {
            Delta::Node(name, old) => {
                let (before, nodes) = (self.standing(name), self.follow_node(name));
                (nodes, self.touched_by_node(name, old.as_deref(), &before))
            }
            Delta::Pod(old, new) => {
                self.slow_writes.see_pod(old.as_deref(), new.as_deref());
                let nodes = old
                    .as_ref()
                    .map(|old| self.follow_gang(old, new.as_deref()));
                (nodes.unwrap_or_default(), Touched::default())
            }
            Delta::Rule {
                key,
                is_pool_edit: true,
                ..
            } => self.follow_pool_edit(key),
            Delta::Rule {
                key,
                readability_changed,
                ..
            } => (
                self.reassign(self.affected_by(key, *readability_changed)),
                Everything,
            ),
            Delta::Started => (self.reassign(self.frozen().collect()), Everything),
            Delta::Namespace(pools) => {
                let nodes = (pools.iter()).flat_map(|id| self.held.get(&Holder::Pool(id.clone())));
                (nodes.cloned().collect(), Everything)
            }
            Delta::Settings => (self.assignments.keys().cloned().collect(), Everything),
            Delta::Devices(Some(node)) => {
                let pool = self.standing(node).pool();
                (Vec::new(), Touched::Rules(pool.into_iter().collect()))
            }
            Delta::Devices(None) | Delta::Steering => (Vec::new(), Everything),
            Delta::RuleStatus(_)
            | Delta::DaemonSet(_)
            | Delta::Claim { .. }
            | Delta::Quota { .. } => Default::default(),
        };
        self.journal.note(&delta, &nodes);
        Update {
            delta,
            nodes,
            touched,
        }
    }

    /// Of the nodes that are granted to the pool's namespace, most may be other pools' and stay so.
    fn follow_pool_edit(&mut self, key: &RuleKey) -> (Vec<Name>, Touched) {
        let (mut nodes, mut touched) = (Vec::new(), Touched::Rules([key.clone()].into()));
        for name in self.affected_by(key, false) {
            let before = self.standing(&name);
            self.reassign([name.clone()].into());
            if before.pool().as_ref() == Some(key) || before != self.standing(&name) {
                let node = self.nodes.get(&name).map(AsRef::as_ref);
                touched.add(self.touched_by_node(&name, node, &before));
                nodes.push(name);
            }
        }
        (nodes, touched)
    }

    fn frozen(&self) -> impl Iterator<Item = Name> {
        let is_frozen = |name: &&Name| matches!(self.assignment(name), Assignment::Frozen(_));
        self.assignments.keys().filter(is_frozen).cloned()
    }

    fn follow_node(&mut self, name: &Name) -> Vec<Name> {
        let is_settled = |(holder, rooms): &(Holder, Vec<Room>)| {
            let record = self.nodes.get(name).and_then(|node| node.record.as_ref());
            record.is_none_or(|record| record.holder != *holder || record.rooms == *rooms)
        };
        if self.planned_rooms.get(name).is_some_and(is_settled) {
            self.planned_rooms.remove(name);
        }
        let record = self.nodes.get(name).and_then(|node| node.record.as_ref());
        if record.is_some_and(|record| !record.rooms.is_empty()) {
            self.with_rooms.insert(name.clone());
        } else if self.with_rooms.contains(name) && !self.planned_rooms.contains_key(name) {
            self.with_rooms.remove(name);
        }
        let before = self.grants_over(name).to_vec();
        let mut nodes = self.reassign([name.clone()].into());
        // A grant that covers one node fewer may now have all the confirmation that it needs.
        for grant in before
            .iter()
            .filter(|grant| !self.grants_over(name).contains(grant))
        {
            nodes.extend(self.brake.waiting_for(grant).iter().cloned());
        }
        nodes
    }

    pub fn assignment(&self, node: &str) -> &Assignment {
        (self.assignments.get(node)).map_or(&Assignment::Ungranted, |(assignment, _)| assignment)
    }

    /// Who holds the node that a pod is bound to.
    pub fn holder_of(&self, pod: &Pod) -> Option<Holder> {
        self.assignment(pod.node.as_ref()?).holder()
    }

    /// The pool that holds a node, even if the node is frozen.
    pub fn pool_of(&self, node: &str) -> Option<&Arc<Pool>> {
        match self.assignment(node) {
            Assignment::Granted(effective) => effective.pool.as_ref(),
            other => self.rules.pool(other.holder()?.as_str()),
        }
    }

    fn grants_over(&self, node: &str) -> &[Name] {
        self.assignments.get(node).map_or(&[], |(_, grants)| grants)
    }

    /// `None` for a node that is not granted, or is frozen.
    pub fn managed_node(&self, name: &str, now: Timestamp) -> Option<ManagedNode<'_>> {
        let (effective, node) = (self.assignment(name).effective()?, self.nodes.get(name)?);
        let mut managed = ManagedNode::new(&self.rules, node, effective, self.outage, now);
        if let Some(landed) = self.slow_writes.marks_landed(name) {
            managed.history.postpone(landed);
        }
        managed.unconfirmed = self.unconfirmed_grant(&managed).cloned();
        managed.crowding = self.crowding(node);
        Some(managed)
    }

    /// A node's rooms as they were last planned. They do not outlast its holder.
    pub fn rooms_on(&self, node: &str) -> &[Room] {
        let planned = (self.planned_rooms.get(node)).map(|(holder, rooms)| (holder, rooms));
        let recorded = || {
            let record = self.nodes.get(node)?.record.as_ref()?;
            Some((&record.holder, &record.rooms))
        };
        match planned.or_else(recorded) {
            Some((holder, rooms))
                if !rooms.is_empty() && self.assignment(node).holder().as_ref() == Some(holder) =>
            {
                rooms
            }
            _ => &[],
        }
    }

    /// Each node that has rooms, with those.
    pub fn nodes_with_rooms(&self) -> impl Iterator<Item = (&Node, &[Room])> {
        let nodes = self
            .with_rooms
            .iter()
            .filter_map(|name| self.nodes.get(name));
        (nodes.map(|node| (&**node, self.rooms_on(&node.name))))
            .filter(|(_, rooms)| !rooms.is_empty())
    }

    /// Replaces the rooms that the queue has planned on a node, or else the others.
    pub fn set_rooms(&mut self, holder: &Holder, node: Name, mut rooms: Vec<Room>, queued: bool) {
        rooms.extend(
            self.rooms_on(&node)
                .iter()
                .filter(|room| room.queued != queued)
                .cloned(),
        );
        rooms.sort_by(|a, b| (a.since, &a.owner).cmp(&(b.since, &b.owner)));
        self.with_rooms.insert(node.clone());
        self.planned_rooms.insert(node, (holder.clone(), rooms));
    }

    /// For a new leader, whose plans from an earlier term are out of date.
    pub fn forget_planned_rooms(&mut self) {
        self.planned_rooms.clear();
    }

    /// The grant whose confirmation the node waits for, if any.
    fn unconfirmed_grant<'a>(&'a self, managed: &ManagedNode<'a>) -> Option<&'a Name> {
        let grants = self.grants_over(&managed.node.name);
        let is_unconfirmed = |name: &&Name| {
            (self.rules.grant(name))
                .is_some_and(|grant| !grant.confirms(self.covered.get(*name).len()))
        };
        match &managed.unconfirmed {
            // Renaming the grant is no confirmation, so the one that takes its place inherits the brake.
            Some(recorded) => {
                let same = grants.iter().find(|grant| *grant == recorded);
                same.or(Some(&managed.effective.grant.name))
                    .filter(is_unconfirmed)
            }
            None if managed.node.is_shared() && managed.history.is_new => {
                (grants.iter().filter(is_unconfirmed)).find(|grant| self.brake.applies_to(grant))
            }
            None => None,
        }
    }

    /// How many nodes wait for this grant's confirmation.
    pub fn unconfirmed_nodes(&self, grant: &str, now: Timestamp) -> usize {
        let may_wait =
            |node: &&Arc<Node>| node.record.iter().all(|ours| ours.unconfirmed.is_some());
        (self.covered_by(grant).filter(may_wait))
            .filter_map(|node| self.managed_node(&node.name, now)?.unconfirmed)
            .filter(|waits_for| **waits_for == *grant)
            .count()
    }

    /// Every pool, with or without nodes, and whoever else holds a node.
    pub fn holders(&self) -> BTreeSet<Holder> {
        let pools = self.rules.pools().map(|pool| pool.holder());
        pools.chain(self.held.keys().cloned()).collect()
    }

    pub fn held_by(&self, holder: &Holder) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.held
            .get(holder)
            .iter()
            .filter_map(|name| self.nodes.get(name))
    }

    /// The holder's nodes, apart from those that are frozen.
    pub fn managed_by(&self, holder: &Holder, now: Timestamp) -> Vec<ManagedNode<'_>> {
        (self.held_by(holder))
            .filter_map(|node| self.managed_node(&node.name, now))
            .collect()
    }

    /// The pods on these nodes, each with its node.
    pub fn residents<'a, 'n>(
        &'a self,
        nodes: &'a [ManagedNode<'n>],
    ) -> impl Iterator<Item = (&'a ManagedNode<'n>, &'a Pod)> {
        (nodes.iter()).flat_map(|one| self.pods.on(&one.node.name).map(move |pod| (one, &**pod)))
    }

    /// The pending pods of a pool's namespace and of its members, whether or not they ask for it.
    pub fn pending_in_namespaces_of<'a>(
        &'a self,
        pool: &'a Pool,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        (self.rules.members_of(pool).chain([&*pool.namespace]))
            .flat_map(|namespace| self.pods.pending_in(namespace))
    }

    pub fn covered_by(&self, grant: &str) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.covered
            .get(grant)
            .iter()
            .filter_map(|name| self.nodes.get(name))
    }

    pub fn allocatable(&self, holder: &Holder) -> Resources {
        let mut sum = Resources::default();
        for node in self.held_by(holder) {
            sum.add(&self.devices.allocatable(node));
        }
        sum
    }

    /// A grant can raise the notice on some of a pool's nodes, which then close earlier. The pool
    /// as a whole counts as closed once the first of them is.
    pub fn spot_availability<'a>(&self, pool: &'a Pool, now: Timestamp) -> SpotAvailability<'a> {
        let longest_notice = self.terms_of(pool).map(EffectivePool::notice).max();
        let notice = longest_notice.unwrap_or(seconds(pool.eviction.toleration_seconds.into()));
        let (lending, settings) = (self.lending(pool), &self.rules.settings);
        SpotAvailability::new(pool, None, notice, lending, settings, now)
    }

    fn terms_of(&self, pool: &Pool) -> impl Iterator<Item = &EffectivePool> {
        (self.held_by(&pool.holder())).filter_map(|node| self.assignment(&node.name).effective())
    }

    /// The conditions that a pool's grants set, if all of them set some: those that allow the most reserved time.
    pub fn lending(&self, pool: &Pool) -> Option<Lending> {
        let all: Option<Vec<_>> = self
            .terms_of(pool)
            .map(|effective| effective.grant.limits.lending)
            .collect();
        (all?.into_iter())
            .max_by_key(|lending| lending.max_reserved_hours_per_week.unwrap_or(u32::MAX))
    }

    /// Whether any node of the pool does not lend to this namespace.
    pub fn refuses_borrower(&self, pool: &Pool, namespace: &str) -> bool {
        self.rules.refuses_borrower(pool, namespace)
            && self.terms_of(pool).any(EffectivePool::is_restricted)
    }

    /// A number that grows with each change to pods, nodes, devices or rules.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The nodes that a pool or grant had before a change, and those that it may have now.
    fn affected_by(&self, key: &RuleKey, readability_changed: bool) -> BTreeSet<Name> {
        if readability_changed {
            return self.nodes.keys().cloned().collect();
        }
        match key {
            RuleKey::Grant(name) => {
                let mut affected = self.covered.get(name).clone();
                if let Some(grant) = self.rules.grant(name) {
                    let nodes = self.nodes.values().filter(|one| grant.nodes.contains(one));
                    affected.extend(nodes.map(|node| node.name.clone()));
                }
                // Nodes that were frozen for want of this grant need not be under it any more.
                if self.rules.deletions.started.is_some() {
                    affected.extend(self.frozen());
                }
                affected
            }
            RuleKey::Pool(id) => {
                let granted = (self.rules.pool(id.as_str()).into_iter())
                    .flat_map(|pool| self.rules.grants_to(&pool.namespace))
                    .flat_map(|grant| self.covered.get(&grant.name));
                let held = self.held.get(&Holder::Pool(id.clone()));
                held.iter().chain(granted).cloned().collect()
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
        let known = self.assignments.remove(name);
        let (old, grants) = known.unwrap_or((Assignment::Ungranted, Vec::new()));
        if let Some(holder) = old.holder() {
            self.held.remove(&holder, name);
        }
        for grant in &grants {
            self.covered.remove(grant, name);
        }
        self.brake.remove(name, &grants);
    }

    fn assign(&mut self, name: &Name) {
        let Snapshot { rules, nodes, .. } = &self.snapshot;
        self.slow_writes
            .see_node(name, nodes.get(name).map(AsRef::as_ref));
        let Some(node) = nodes.get(name) else { return };
        let assignment = assign(rules, node);
        let Some(holder) = assignment.holder() else {
            return self.brake.add(node, &[]);
        };
        let grants: Vec<_> = (rules.grants_over(rules.stand_in(node)).iter())
            .map(|grant| grant.name.clone())
            .collect();
        self.held.add(&holder, name);
        for grant in &grants {
            self.covered.add(grant, name);
        }
        self.brake.add(node, &grants);
        self.assignments.insert(name.clone(), (assignment, grants));
    }
}

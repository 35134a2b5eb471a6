//! A snapshot, with the claims that follow from it kept up to date change by change.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    mem,
    ops::Deref,
    sync::Arc,
};

use jiff::Timestamp;

use super::{Claim, Outage, Tenure, claim, tenure::since_for_write, whole_second};
use crate::model::{
    DaemonSet, Grant, Holder, Key, Name, Node, NodeSet, Object, ObjectKey, Pod, Pool, PoolId,
    Resources, Rules, Snapshot, Submission,
};

#[derive(Debug, Default)]
pub struct World {
    snapshot: Snapshot,
    /// Granted nodes only: the claim, and every grant that covers the node.
    claims: HashMap<Name, (Claim, Vec<Name>)>,
    held: HashMap<Holder, BTreeSet<Name>>,
    covered: HashMap<Name, BTreeSet<Name>>,
    /// The earliest `since` for nodes whose marks were slow to land.
    late_marks: HashMap<Name, Timestamp>,
    pub outage: Option<Outage>,
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(Object),
    Remove(Key),
}

/// What a change meant. One that means nothing to Condo, such as a heartbeat, has no delta.
#[derive(Clone, Debug)]
pub enum Delta {
    Node(Name),
    Pod(Option<Arc<Pod>>, Option<Arc<Pod>>),
    /// A pool, grant, setting or priority changed, and may have affected these nodes.
    Rules(Vec<Name>),
    /// A pool or grant changed in nothing but its status or readability.
    Submission(Key),
    DaemonSet,
    Steering,
}

impl Deref for World {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl World {
    pub fn into_rules(self) -> Rules {
        self.snapshot.rules
    }

    pub fn claim(&self, node: &str) -> &Claim {
        self.claims
            .get(node)
            .map_or(&Claim::Ungranted, |(claim, _)| claim)
    }

    pub fn tenure(&self, node: &str, now: Timestamp) -> Option<Tenure<'_>> {
        let terms = self.claim(node).terms()?;
        let mut tenure = Tenure::new(&self.rules, self.nodes.get(node)?, terms, self.outage, now);
        if let Some(landed) = self.late_marks.get(node) {
            tenure.since = tenure.since.max(*landed);
        }
        Some(tenure)
    }

    /// Notes that the write which begins a tenure at `since` has ended. If it was slow, pods bound
    /// meanwhile came by right: the tenure then begins now, and the answer is true.
    pub fn postpone_if_late(&mut self, node: &Name, since: Timestamp, now: Timestamp) -> bool {
        let is_late = whole_second(now) > since;
        if is_late {
            self.late_marks.insert(node.clone(), since_for_write(now));
        }
        is_late
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.held.keys()
    }

    pub fn held_by(&self, holder: &Holder) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.lookup(self.held.get(holder))
    }

    pub fn allocatable(&self, holder: &Holder) -> Resources {
        let mut sum = Resources::default();
        for node in self.held_by(holder) {
            sum.add(&node.allocatable);
        }
        sum
    }

    pub fn covered_by(&self, grant: &str) -> impl Iterator<Item = &Arc<Node>> + use<'_> {
        self.lookup(self.covered.get(grant))
    }

    /// The DaemonSet that a pod's owner reference names, if there is one of that name.
    pub fn daemon_set_of(&self, pod: &Pod) -> Option<&DaemonSet> {
        let (name, _) = pod.shape.daemon_set.as_ref()?;
        self.daemon_sets
            .get(&ObjectKey::new(&pod.key.namespace, name))
    }

    fn lookup<'a>(
        &'a self,
        names: Option<&'a BTreeSet<Name>>,
    ) -> impl Iterator<Item = &'a Arc<Node>> {
        names
            .into_iter()
            .flatten()
            .filter_map(|name| self.nodes.get(name))
    }

    pub fn apply(&mut self, change: Change, now: Timestamp) -> Option<Delta> {
        match change {
            Change::Put(object) => self.put(object, now),
            Change::Remove(key) => self.remove(&key),
        }
    }

    fn put(&mut self, object: Object, now: Timestamp) -> Option<Delta> {
        let snapshot = &mut self.snapshot;
        match object {
            Object::Settings(settings) => {
                let old = mem::replace(&mut snapshot.rules.settings, settings);
                (old != snapshot.rules.settings).then(|| self.everywhere())
            }
            Object::PriorityClass(class) => {
                let classes = &mut snapshot.rules.priorities.0;
                let old = classes.insert(class.metadata.name.clone(), class.clone());
                (old != Some(class)).then(|| self.everywhere())
            }
            Object::Grant(submission, grant) => {
                let name = submission.name.as_str().into();
                Some(self.set_grant(&name, Some(submission), grant))
            }
            Object::Pool(submission, pool) => {
                let id = PoolId::new(&submission.namespace, &submission.name);
                Some(self.set_pool(&id, Some(submission), pool))
            }
            Object::Node(node) => self.put_node(*node),
            Object::DaemonSet(set) => {
                let old = snapshot.daemon_sets.insert(set.key.clone(), set.clone());
                (old != Some(set)).then_some(Delta::DaemonSet)
            }
            Object::Volume(volume) => {
                snapshot.set_volume(&volume.name.clone(), Some(volume));
                None
            }
            Object::Pod(pod) => {
                if snapshot.pods.get(&pod.key).is_some_and(|old| **old == *pod) {
                    return None;
                }
                let old = snapshot.pods.remove(&pod.key);
                let new = (!pod.finished).then(|| snapshot.pods.insert(*pod));
                Some(Delta::Pod(old, new))
            }
            Object::Webhooks(namespaces) => {
                snapshot
                    .steered
                    .retain(|namespace, _| namespaces.contains(namespace));
                for namespace in namespaces {
                    snapshot.steered.entry(namespace).or_insert(now);
                }
                Some(Delta::Steering)
            }
        }
    }

    fn remove(&mut self, key: &Key) -> Option<Delta> {
        let snapshot = &mut self.snapshot;
        match key {
            // `helm uninstall` deletes the ConfigMap while the operator still runs. Falling back
            // to defaults then would make bystanders of system pods.
            Key::Settings => None,
            Key::PriorityClass(name) => {
                snapshot.rules.priorities.0.remove(name)?;
                Some(self.everywhere())
            }
            Key::Grant(name) => Some(self.set_grant(name, None, None)),
            Key::Pool(id) => Some(self.set_pool(id, None, None)),
            Key::Node(name) => {
                snapshot.nodes.remove(name)?;
                self.late_marks.remove(name);
                self.reclaim(name);
                Some(Delta::Node(name.clone()))
            }
            Key::DaemonSet(key) => snapshot.daemon_sets.remove(key).map(|_| Delta::DaemonSet),
            Key::Volume(name) => {
                snapshot.set_volume(name, None);
                None
            }
            Key::Pod(key) => snapshot
                .pods
                .remove(key)
                .map(|old| Delta::Pod(Some(old), None)),
            Key::Webhooks => {
                snapshot.steered.clear();
                Some(Delta::Steering)
            }
        }
    }

    fn everywhere(&self) -> Delta {
        Delta::Rules(self.claims.keys().cloned().collect())
    }

    /// Completes a fresh sighting of a node with the record that is remembered for it.
    pub fn recall(&self, node: &mut Node) {
        if let Some(earlier) = self.nodes.get(&node.name) {
            node.remember(earlier, self.claims.contains_key(&node.name));
        }
    }

    fn put_node(&mut self, mut node: Node) -> Option<Delta> {
        self.recall(&mut node);
        let name = node.name.clone();
        let mut changed = true;
        if let Some(old) = self.nodes.get(&name) {
            let version = mem::replace(&mut node.resource_version, old.resource_version.clone());
            changed = **old != node;
            node.resource_version = version;
        }
        self.snapshot.nodes.insert(name.clone(), Arc::new(node));
        changed.then(|| {
            self.reclaim(&name);
            Delta::Node(name)
        })
    }

    fn set_grant(
        &mut self,
        name: &Name,
        submission: Option<Submission>,
        grant: Option<Arc<Grant>>,
    ) -> Delta {
        let key = Key::Grant(name.clone());
        let old = self.rules.grant(name).cloned();
        let Some((grant, flipped)) = self.submit(&key, submission, grant, old.as_ref()) else {
            return Delta::Submission(key);
        };
        self.snapshot.rules.set_grant(name, grant.clone());
        let mut affected = self.covered.get(name).cloned().unwrap_or_default();
        match grant.as_ref().map(|grant| &grant.nodes) {
            _ if flipped => affected.extend(self.nodes.keys().cloned()),
            Some(NodeSet::Named(names)) => affected.extend(names.iter().cloned()),
            Some(set) => {
                let nodes = self.nodes.values().filter(|node| set.contains(node));
                affected.extend(nodes.map(|node| node.name.clone()));
            }
            None => {}
        }
        self.reclaim_all(affected)
    }

    fn set_pool(
        &mut self,
        id: &PoolId,
        submission: Option<Submission>,
        pool: Option<Arc<Pool>>,
    ) -> Delta {
        let key = Key::Pool(id.clone());
        let old = self.rules.pool(id.as_str()).cloned();
        let Some((pool, flipped)) = self.submit(&key, submission, pool, old.as_ref()) else {
            return Delta::Submission(key);
        };
        self.snapshot.rules.set_pool(id, pool.clone());
        let mut affected = self
            .held
            .get(&Holder::Pool(id.clone()))
            .cloned()
            .unwrap_or_default();
        if flipped {
            affected.extend(self.claims.keys().cloned());
        }
        let grants = pool
            .iter()
            .flat_map(|pool| self.rules.grants_to(&pool.namespace));
        affected.extend(
            grants
                .flat_map(|grant| self.covered_by(&grant.name))
                .map(|node| node.name.clone()),
        );
        self.reclaim_all(affected)
    }

    /// Files a pool or grant. If that changes the rules, it returns the spec now in force, and
    /// whether the object became or ceased to be unreadable.
    fn submit<T: PartialEq>(
        &mut self,
        key: &Key,
        submission: Option<Submission>,
        decoded: Option<Arc<T>>,
        old: Option<&Arc<T>>,
    ) -> Option<(Option<Arc<T>>, bool)> {
        let Snapshot {
            submissions, rules, ..
        } = &mut self.snapshot;
        let earlier = submissions.remove(key);
        let same_object = earlier
            .zip(submission.as_ref())
            .is_some_and(|(a, b)| a.uid == b.uid);
        let spec = decoded.or_else(|| old.filter(|_| same_object).cloned());
        let flipped = match submission.as_ref().filter(|_| spec.is_none()) {
            Some(own) => rules
                .unreadable
                .insert(key.clone(), own.namespace.clone())
                .is_none(),
            None => rules.unreadable.remove(key).is_some(),
        };
        submissions.extend(submission.map(|submission| (key.clone(), submission)));
        (flipped || spec.as_ref() != old).then_some((spec, flipped))
    }

    fn reclaim_all(&mut self, nodes: BTreeSet<Name>) -> Delta {
        for name in &nodes {
            self.reclaim(name);
        }
        Delta::Rules(nodes.into_iter().collect())
    }

    fn reclaim(&mut self, name: &Name) {
        if let Some((old, grants)) = self.claims.remove(name) {
            if let Some(holder) = old.holder() {
                unlist(&mut self.held, &holder, name);
            }
            for grant in &grants {
                unlist(&mut self.covered, grant, name);
            }
        }
        let Snapshot { rules, nodes, .. } = &self.snapshot;
        let Some(node) = nodes.get(name) else { return };
        let claim = claim(rules, node);
        let Some(holder) = claim.holder() else { return };
        let grants: Vec<_> = rules
            .grants_over(node)
            .iter()
            .map(|grant| grant.name.clone())
            .collect();
        self.held.entry(holder).or_default().insert(name.clone());
        for grant in &grants {
            self.covered
                .entry(grant.clone())
                .or_default()
                .insert(name.clone());
        }
        self.claims.insert(name.clone(), (claim, grants));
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

//! Who has had what on each granted node, and from when until when.

use std::{
    collections::{HashMap, VecDeque},
    iter, mem,
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::amounts::{Amount, claimed, offered, requested, sum_of};
use crate::{
    model::{Holder, Name, Node, Pod},
    policy::{Class, Entitlement, World, after},
};

/// The API server cuts a binding's time to seconds, so it was at most this much later.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
/// About 12 MiB. The oldest go first, and a leader has saved those.
const MAX_ENDED: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Owner,
    Borrower,
    Other,
}

/// A stretch of time in which some amounts did not change.
#[derive(Clone, Debug)]
pub struct Span {
    pub since: Timestamp,
    pub until: Timestamp,
    pub amounts: Box<[Amount]>,
    pub what: Use,
}

#[derive(Clone, Debug)]
pub enum Use {
    Allocatable,
    Pod {
        role: Role,
        namespace: Name,
        group: Name,
    },
    /// A guest's whole run, which was cut short at `until`.
    Loss {
        gave_way: bool,
        namespace: Name,
        group: Name,
    },
}

#[derive(Debug, Default)]
pub struct Stays {
    nodes: HashMap<Name, Tenure>,
    ended: HashMap<Holder, Ended>,
    count: usize,
}

#[derive(Debug, Default)]
struct Ended {
    /// The holder's namespace, which has to outlast the pool.
    group: Name,
    spans: VecDeque<Span>,
}

/// One node under one holder, with one size.
#[derive(Debug)]
struct Tenure {
    holder: Holder,
    since: Timestamp,
    offered: Vec<Amount>,
    /// In the order of their keys.
    stays: Vec<Stay>,
}

#[derive(Debug)]
struct Stay {
    pod: Arc<Pod>,
    since: Timestamp,
    role: Role,
    devices: Box<[Amount]>,
}

/// A change happened between `sure` and `now`. Spans that it ends stop at `sure`, and those that it
/// begins start at `now`, so no time is counted in excess.
#[derive(Clone, Copy)]
pub struct Moment {
    pub sure: Timestamp,
    pub now: Timestamp,
}

impl Tenure {
    fn allocatable(&self, until: Timestamp) -> Span {
        Span {
            since: self.since,
            until,
            amounts: self.offered.clone().into(),
            what: Use::Allocatable,
        }
    }

    fn span(&self, world: &World, stay: &Stay, until: Timestamp) -> Span {
        let (mut amounts, namespace) = (
            requested(world, &self.offered, &stay.pod),
            &stay.pod.key.namespace,
        );
        amounts.extend_from_slice(&stay.devices);
        let group = match world.rules.group_of(namespace) {
            same if *same == **namespace => namespace.clone(),
            other => other.into(),
        };
        Span {
            since: stay.since.max(self.since),
            until,
            amounts: amounts.into(),
            what: Use::Pod {
                role: stay.role,
                namespace: namespace.clone(),
                group,
            },
        }
    }
}

fn role(world: &World, holder: &Holder, node: &Node, pod: &Pod) -> Role {
    // Only a kubelet ends a pod. Guests on a machine that was switched off would earn its hosts a share for good.
    if !node.ready && pod.termination.is_some() {
        return Role::Other;
    }
    let (rules, namespace) = (&world.rules, &*pod.key.namespace);
    let pool = rules.pool(holder.as_str()).map(AsRef::as_ref);
    let is_at_home = || {
        pool.is_some_and(|pool| [namespace, rules.group_of(namespace)].contains(&&*pool.namespace))
    };
    match Entitlement::of_pod(rules, pod).class_on(pool) {
        Class::Spot if !is_at_home() => Role::Borrower,
        Class::Spot | Class::Owner => Role::Owner,
        Class::System | Class::Regular => Role::Other,
    }
}

/// Adds to what a node has `lent`, unless that would be more than it has. A kubelet turns such a pod
/// away, but one that is down does not, and the pod would then earn its hosts any share they like.
fn lend(offered: &[Amount], lent: &mut Vec<Amount>, wanted: Vec<Amount>) -> bool {
    let fits = wanted.iter().all(|amount| {
        let room = sum_of(offered, &amount.resource) * (1.0 + 1e-9);
        sum_of(lent, &amount.resource) + amount.quantity <= room
    });
    lent.extend(wanted.into_iter().filter(|_| fits));
    fits
}

impl Stays {
    /// For a node that is there at the start. Its record says since when it has had its holder.
    pub fn resume(&mut self, world: &World, node: &Node, now: Timestamp) {
        self.follow_node(world, &node.name, Moment { sure: now, now });
        if let Some((tenure, record)) = self.nodes.get_mut(&node.name).zip(node.record.as_ref())
            && record.holder == tenure.holder
        {
            tenure.since = after(record.since, ROUNDING).min(now);
        }
    }

    /// Follows a change to a node's holder or size, or to the rules.
    pub fn follow_node(&mut self, world: &World, name: &Name, moment: Moment) {
        let present = (world.assignment(name).holder()).zip(world.nodes.get(name));
        let present = present.map(|(holder, node)| (holder, offered(world, node)));
        let known = self
            .nodes
            .get(name)
            .map(|tenure| (&tenure.holder, &tenure.offered));
        if known != present.as_ref().map(|(holder, offered)| (holder, offered)) {
            if let Some(old) = self.nodes.remove(name) {
                let spans = old
                    .stays
                    .iter()
                    .map(|stay| old.span(world, stay, moment.sure));
                self.end(&old.holder, spans.chain([old.allocatable(moment.sure)]));
            }
            if let Some((holder, offered)) = present {
                let ended = self.ended.entry(holder.clone()).or_default();
                if let Some(pool) = world.rules.pool(holder.as_str()) {
                    ended.group = pool.namespace.as_str().into();
                }
                let tenure = Tenure {
                    holder,
                    since: moment.now,
                    offered,
                    stays: Vec::new(),
                };
                self.nodes.insert(name.clone(), tenure);
            }
        }
        self.follow_pods(world, name, moment);
    }

    /// Follows a change to a node's pods or claims.
    pub fn follow_pods(&mut self, world: &World, name: &Name, moment: Moment) {
        let Some((tenure, node)) = self.nodes.get_mut(name).zip(world.nodes.get(name)) else {
            return;
        };
        let mut old = mem::take(&mut tenure.stays).into_iter().peekable();
        let (mut stays, mut over) = (Vec::with_capacity(old.len() + 1), Vec::new());
        let (offered, mut lent) = (&tenure.offered, Vec::new());
        for (pod, devices) in claimed(world, node, offered) {
            over.extend(iter::from_fn(|| old.next_if(|stay| stay.pod.key < pod.key)));
            let role = match role(world, &tenure.holder, node, pod) {
                Role::Borrower if !lend(offered, &mut lent, requested(world, offered, pod)) => {
                    Role::Other
                }
                role => role,
            };
            let since = match old.next_if(|stay| stay.pod.uid == pod.uid) {
                Some(stay)
                    if (stay.role, &*stay.devices) == (role, &devices)
                        && stay.pod.spec.requests == pod.spec.requests =>
                {
                    stay.since
                }
                Some(changed) => {
                    over.push(changed);
                    moment.now
                }
                None => after(pod.bound, ROUNDING).min(moment.now),
            };
            stays.push(Stay {
                pod: pod.clone(),
                since,
                role,
                devices: devices.into(),
            });
            // A pod of the same name may have taken an earlier one's place.
            over.extend(old.next_if(|stay| stay.pod.key == pod.key));
        }
        over.extend(old);
        tenure.stays = stays;
        let spans: Vec<_> = over
            .iter()
            .map(|stay| tenure.span(world, stay, moment.sure))
            .collect();
        let holder = tenure.holder.clone();
        self.end(&holder, spans);
    }

    /// Notes that a guest has lost its place. It is still on its node, as far as this knows.
    pub fn note_loss(&mut self, world: &World, pod: &Pod, gave_way: bool, moment: Moment) {
        let Some(tenure) = pod.node.as_ref().and_then(|node| self.nodes.get(node)) else {
            return;
        };
        let Some(stay) = tenure.stays.iter().find(|stay| stay.pod.uid == pod.uid) else {
            return;
        };
        // Another leader may have saved this loss while this replica was not watching, and a later
        // time would count it again. It is just after `sure`, up to which this one may have saved.
        let time = after(moment.sure, SignedDuration::from_micros(1)).min(moment.now);
        let mut span = tenure.span(world, stay, time);
        if let Use::Pod {
            namespace, group, ..
        } = span.what
        {
            span.since = span.since.min(after(pod.bound, ROUNDING)).min(moment.sure);
            span.what = Use::Loss {
                gave_way,
                namespace,
                group,
            };
            self.end(&tenure.holder.clone(), [span]);
        }
    }

    fn end(&mut self, holder: &Holder, spans: impl IntoIterator<Item = Span>) {
        for span in spans.into_iter().filter(|span| span.since < span.until) {
            self.ended
                .entry(holder.clone())
                .or_default()
                .spans
                .push_back(span);
            self.count += 1;
        }
        while self.count > MAX_ENDED
            && let Some(largest) = self
                .ended
                .values_mut()
                .max_by_key(|ended| ended.spans.len())
        {
            self.count -= largest.spans.drain(..=largest.spans.len() / 16).count();
        }
    }

    /// Forgets a holder's spans, or everybody's, that ended by this time.
    pub fn forget(&mut self, holder: Option<&Holder>, time: Timestamp) {
        for (_, ended) in (self.ended.iter_mut())
            .filter(|(other, _)| holder.is_none_or(|holder| holder == *other))
        {
            self.count -= ended.spans.len();
            ended.spans.retain(|span| span.until > time);
            self.count += ended.spans.len();
        }
    }

    /// Forgets holders that have nothing left to count.
    pub fn sweep(&mut self, world: &World) {
        (self.ended).retain(|holder, ended| {
            !ended.spans.is_empty() || world.held_by(holder).next().is_some()
        });
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.ended.keys()
    }

    /// The holder's namespace. Empty for unclaimed nodes.
    pub fn group_of(&self, holder: &Holder) -> Name {
        let known = self.ended.get(holder).map(|ended| ended.group.clone());
        let by_id = || match holder {
            Holder::Pool(id) => id.namespace().map(Name::from),
            Holder::Unclaimed => None,
        };
        known
            .filter(|group| !group.is_empty())
            .or_else(by_id)
            .unwrap_or_default()
    }

    fn tenures<'a>(
        &'a self,
        world: &'a World,
        holder: &Holder,
    ) -> impl Iterator<Item = &'a Tenure> + use<'a> {
        world
            .held_by(holder)
            .filter_map(|node| self.nodes.get(&node.name))
    }

    /// Whether it has owners or guests, or something has ended that is not saved yet.
    pub fn is_busy(&self, world: &World, holder: &Holder) -> bool {
        self.ended
            .get(holder)
            .is_some_and(|ended| !ended.spans.is_empty())
            || (self.tenures(world, holder).flat_map(|tenure| &tenure.stays))
                .any(|stay| stay.role != Role::Other)
    }

    /// All that is known of a holder. What still goes on is cut off at `until`.
    pub fn spans(&self, world: &World, holder: &Holder, until: Timestamp) -> Vec<Span> {
        let open = self.tenures(world, holder).flat_map(|tenure| {
            let pods = tenure
                .stays
                .iter()
                .map(move |stay| tenure.span(world, stay, until));
            [tenure.allocatable(until)].into_iter().chain(pods)
        });
        let ended = self
            .ended
            .get(holder)
            .into_iter()
            .flat_map(|ended| &ended.spans);
        open.chain(ended.cloned()).collect()
    }
}

//! Who has what on each granted node, and since when.

use std::{collections::HashMap, iter, mem, sync::Arc};

use itertools::chain;
use jiff::{SignedDuration, Timestamp};

use super::{
    amounts::{Amount, Holding, is_reported, metered, sum_of, taken_with_cards},
    meters::Meters,
    spans::{Book, Ended, Span, Tenant, Use, tenants_of},
};
use crate::{
    api::keys::CLOSED_TAINT,
    index::Interner,
    model::{Holder, Name, Node, NodeState, Pod, Quantity, Resources},
    policy::{Class, Entitlement, World, after},
};

/// The API server cuts a binding's time to seconds, so it was at most this much later.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

/// With less than this, no guest could use a node's idle GPUs.
const LEAST_SPARE: [(&str, f64); 2] = [("cpu", 1.0), ("memory", 1e9)];

#[derive(Debug, Default)]
pub struct Stays {
    nodes: HashMap<Name, Tenure>,
    pub ended: Ended,
    pub meters: Meters,
    sizes: Interner<Arc<[Amount]>>,
    holdings: Interner<Arc<Holding>>,
}

/// One node under one holder, with one size.
#[derive(Debug)]
struct Tenure {
    holder: Holder,
    since: Timestamp,
    offered: Arc<[Amount]>,
    /// What any guest could have of it, and since when. `None` until its pods have been looked at.
    spare: Option<(Timestamp, Arc<[Amount]>)>,
    /// In the order of their pods' keys.
    stays: Box<[Stay]>,
}

#[derive(Debug)]
struct Stay {
    pod: Arc<Pod>,
    since: Timestamp,
    holding: Arc<Holding>,
}

/// A change happened between `sure` and `now`. Spans that it ends stop at `sure`, and those that it
/// begins start at `now`, so no time is counted in excess.
#[derive(Clone, Copy)]
pub struct Moment {
    pub sure: Timestamp,
    pub now: Timestamp,
}

impl Moment {
    /// The time for what is counted once. Another leader may have saved it while this replica was not
    /// watching, and a later time would count it again. This one may have saved up to `sure`.
    pub fn just_after_sure(self) -> Timestamp {
        after(self.sure, SignedDuration::from_micros(1)).min(self.now)
    }
}

impl Tenure {
    fn span(&self, until: Timestamp) -> Span {
        Span {
            since: self.since,
            until,
            what: Use::Allocatable(self.offered.clone()),
        }
    }

    fn spare_span(&self, until: Timestamp) -> Option<Span> {
        let (since, amounts) = self
            .spare
            .as_ref()
            .filter(|(_, amounts)| !amounts.is_empty())?;
        Some(Span {
            since: *since,
            until,
            what: Use::Offered(amounts.clone()),
        })
    }

    fn find_spare(&self, world: &World, node: &Node) -> Vec<Amount> {
        let effective = world.assignment(&node.name).effective();
        let is_open = node.state() == NodeState::Ready
            && node.taints.iter().all(|taint| taint.key != CLOSED_TAINT)
            && effective.is_some_and(|pool| !pool.is_restricted());
        let owners = self
            .stays
            .iter()
            .filter(|stay| stay.holding.class == Class::Owner);
        let spare = |amount: &Amount| {
            let held = owners.clone().flat_map(|stay| &stay.holding.amounts);
            let held = held.filter(|one| one.is_like(amount));
            let quantity = amount.quantity.minus(held.map(|one| one.quantity).sum());
            (quantity > Quantity::ZERO).then(|| Amount {
                quantity,
                ..amount.clone()
            })
        };
        let reported = self
            .offered
            .iter()
            .filter(|amount| is_open && is_reported(&amount.resource));
        let spare: Vec<_> = reported.filter_map(spare).collect();
        let is_usable = LEAST_SPARE.iter().all(|(name, least)| {
            sum_of(&spare, name).as_f64() >= least.min(sum_of(&self.offered, name).as_f64())
        });
        if is_usable { spare } else { Vec::new() }
    }
}

impl Stay {
    fn span(&self, world: &World, until: Timestamp) -> Span {
        Span {
            since: self.since,
            until,
            what: Use::Pod(Tenant::new(world, &self.holding)),
        }
    }
}

/// A group's spot pods on its own pool borrow nothing, and count as owners.
fn counted_as(world: &World, holder: &Holder, node: &Node, pod: &Pod) -> Class {
    let (rules, namespace) = (&world.rules, &*pod.key.namespace);
    let pool = rules.pool(holder.as_str()).map(AsRef::as_ref);
    let is_at_home = || {
        pool.is_some_and(|pool| [namespace, rules.group_of(namespace)].contains(&&*pool.namespace))
    };
    match Entitlement::of_pod(rules, pod).class_on(pool) {
        // Only a kubelet ends a pod. Guests on a machine that was switched off would count as lent for good.
        Class::Spot | Class::Owner if !node.ready && pod.termination.is_some() => Class::Regular,
        Class::Spot if is_at_home() => Class::Owner,
        class => class,
    }
}

/// Adds to what a node has `lent`, unless that would be more than it has. A kubelet turns such a pod
/// away, but one that is down does not, and the pod would then count for any amount. DRA devices are
/// the scheduler's to hand out, and several pods can have one.
fn lend(node: &Node, lent: &mut Resources, wanted: &[Amount]) -> bool {
    let wanted =
        (wanted.iter()).filter(|one| !one.in_cards && node.allocatable.has_any(&one.resource));
    let fits = (wanted.clone()).all(|one| {
        lent.get(&one.resource).plus(one.quantity) <= node.allocatable.get(&one.resource)
    });
    for amount in wanted.filter(|_| fits) {
        lent.increase(&amount.resource, amount.quantity);
    }
    fits
}

impl Stays {
    /// For a node that is there at the start. Its record says since when it has had its holder.
    pub fn resume(&mut self, world: &World, node: &Node, now: Timestamp) {
        let holder = world.assignment(&node.name).holder();
        let record = (node.record.as_ref()).filter(|ours| Some(&ours.holder) == holder.as_ref());
        let since = record.map_or(now, |record| after(record.since, ROUNDING).min(now));
        self.follow_tenure(world, &node.name, now, since);
        self.follow_pods(world, &node.name, Moment { sure: now, now });
    }

    /// Follows a change to a node's holder or size, or to the rules.
    pub fn follow_node(&mut self, world: &World, name: &Name, moment: Moment) {
        self.follow_tenure(world, name, moment.sure, moment.now);
        self.follow_pods(world, name, moment);
    }

    /// If the node's tenure is not what it was, the old one lasts `until` and the new one begins at `since`.
    fn follow_tenure(&mut self, world: &World, name: &Name, until: Timestamp, since: Timestamp) {
        let present = (world.assignment(name).holder()).zip(world.nodes.get(name));
        let present = present.map(|(holder, node)| (holder, metered(world, node)));
        let known = (self.nodes.get(name)).map(|tenure| (&tenure.holder, &*tenure.offered));
        if known == present.as_ref().map(|(holder, size)| (holder, &**size)) {
            return;
        }
        if let Some(old) = self.nodes.remove(name) {
            for stay in &old.stays {
                self.end(world, &old.holder, stay, until);
            }
            for span in old.spare_span(until).into_iter().chain([old.span(until)]) {
                self.ended.push(&old.holder, &span);
            }
        }
        if let Some((holder, offered)) = present {
            let mut offered = offered.into();
            self.sizes.share(&mut offered);
            self.ended.open(world, &holder);
            let tenure = Tenure {
                holder,
                since,
                offered,
                spare: None,
                stays: Box::default(),
            };
            self.nodes.insert(name.clone(), tenure);
        }
    }

    /// Follows a change to a node's pods or claims.
    pub fn follow_pods(&mut self, world: &World, name: &Name, moment: Moment) {
        let present = world.nodes.get(name);
        let known = present.and_then(|_| self.nodes.remove_entry(name));
        let Some((node, (name, mut tenure))) = present.zip(known) else {
            return;
        };
        let mut old = mem::take(&mut tenure.stays).into_iter().peekable();
        let (mut stays, mut lent) = (
            Vec::with_capacity(world.pods.on(&name).count()),
            Resources::default(),
        );
        for pod in world.pods.on(&name) {
            // A pod of the same name may have taken an earlier one's place.
            let is_over = |stay: &Stay| stay.pod.key <= pod.key && stay.pod.uid != pod.uid;
            for stay in iter::from_fn(|| old.next_if(is_over)) {
                self.end(world, &tenure.holder, &stay, moment.sure);
            }
            let amounts = taken_with_cards(world, node, &tenure.offered, pod);
            let class = match counted_as(world, &tenure.holder, node, pod) {
                Class::Spot if !lend(node, &mut lent, &amounts) => Class::Regular,
                class => class,
            };
            let since = match old.next_if(|stay| stay.pod.uid == pod.uid) {
                Some(stay) if (stay.holding.class, &*stay.holding.amounts) == (class, &amounts) => {
                    stays.push(Stay {
                        pod: pod.clone(),
                        ..stay
                    });
                    continue;
                }
                Some(changed) => {
                    self.end(world, &tenure.holder, &changed, moment.sure);
                    moment.now
                }
                None => after(pod.bound, ROUNDING).min(moment.now).max(tenure.since),
            };
            let mut holding = Arc::new(Holding {
                class,
                namespace: pod.key.namespace.clone(),
                user: pod.user().clone(),
                amounts: amounts.into(),
            });
            self.holdings.share(&mut holding);
            self.meters.step(&tenure.holder, &holding, 1, since);
            self.ended.open_for(Tenant::new(world, &holding));
            stays.push(Stay {
                pod: pod.clone(),
                since,
                holding,
            });
        }
        for stay in old {
            self.end(world, &tenure.holder, &stay, moment.sure);
        }
        tenure.stays = stays.into();
        let spare = tenure.find_spare(world, node);
        if tenure
            .spare
            .as_ref()
            .is_none_or(|(_, known)| **known != *spare)
        {
            if let Some(span) = tenure.spare_span(moment.sure) {
                self.ended.push(&tenure.holder, &span);
            }
            let mut spare = spare.into();
            self.sizes.share(&mut spare);
            tenure.spare = Some((
                if tenure.spare.is_some() {
                    moment.now
                } else {
                    tenure.since
                },
                spare,
            ));
        }
        self.nodes.insert(name, tenure);
    }

    fn end(&mut self, world: &World, holder: &Holder, stay: &Stay, until: Timestamp) {
        self.meters
            .step(holder, &stay.holding, -1, until.max(stay.since));
        self.ended.push(holder, &stay.span(world, until));
    }

    /// Notes that a guest lost its place at this time.
    pub fn note_loss(&mut self, world: &World, pod: &Pod, gave_way: bool, until: Timestamp) {
        let Some((tenure, node)) =
            (pod.node.as_ref()).and_then(|node| self.nodes.get(node).zip(world.nodes.get(node)))
        else {
            return;
        };
        let stay = tenure.stays.iter().find(|stay| stay.pod.uid == pod.uid);
        let holding = match stay {
            Some(stay) => stay.holding.clone(),
            None => Arc::new(Holding {
                class: Class::Spot,
                namespace: pod.key.namespace.clone(),
                user: pod.user().clone(),
                amounts: taken_with_cards(world, node, &tenure.offered, pod).into(),
            }),
        };
        // An empty span would be dropped, and the loss with it.
        let since = after(pod.bound, ROUNDING)
            .min(stay.map_or(Timestamp::MAX, |stay| stay.since))
            .min(after(until, SignedDuration::from_micros(-1)));
        let what = Use::Loss {
            tenant: Tenant::new(world, &holding),
            gave_way,
        };
        self.ended
            .push(&tenure.holder, &Span { since, until, what });
        if gave_way && until >= self.meters.started {
            self.meters.losses(&tenure.holder).preemptions += 1;
        }
    }

    fn stay_of(&self, pod: &Pod) -> Option<(&Tenure, &Stay)> {
        let tenure = self.nodes.get(pod.node.as_ref()?)?;
        Some((
            tenure,
            tenure.stays.iter().find(|stay| stay.pod.uid == pod.uid)?,
        ))
    }

    /// Notes that a pod has waited until this time.
    pub fn note_start(&mut self, world: &World, pod: &Pod, until: Timestamp) {
        let Some((tenure, stay)) = self.stay_of(pod) else {
            return;
        };
        let (holder, tenant) = (tenure.holder.clone(), Tenant::new(world, &stay.holding));
        if tenant.is_personal() {
            let (since, what) = (
                after(until, pod.created.duration_since(pod.bound)),
                Use::Wait(tenant),
            );
            self.ended.push(&holder, &Span { since, until, what });
        }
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
    pub fn is_busy(&self, world: &World, book: &Book) -> bool {
        let Book::Nodes(holder) = book else {
            return true;
        };
        self.ended.of(book).next().is_some()
            || (self.tenures(world, holder).flat_map(|tenure| &tenure.stays))
                .any(|stay| matches!(stay.holding.class, Class::Owner | Class::Spot))
    }

    /// All that is known for a book. What still goes on is cut off at `until`.
    pub fn spans(&self, world: &World, book: &Book, until: Timestamp) -> Vec<Span> {
        let mut spans: Vec<_> = match book {
            Book::Nodes(holder) => (self.tenures(world, holder))
                .flat_map(|tenure| {
                    let pods = tenure.stays.iter().map(move |stay| stay.span(world, until));
                    chain!([tenure.span(until)], tenure.spare_span(until), pods)
                })
                .collect(),
            Book::Users(group) => (tenants_of(world, group))
                .filter_map(|pod| Some(self.stay_of(pod)?.1.span(world, until)))
                .filter(|span| span.what.tenant().is_some_and(Tenant::is_personal))
                .collect(),
        };
        spans.extend(self.ended.of(book).cloned());
        spans
    }
}

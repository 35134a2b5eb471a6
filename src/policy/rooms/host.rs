//! A node on which room can be made, and what it costs to evict each pod there.

use std::cell::OnceCell;

use ahash::HashMap;
use derive_more::{Add, Sum};

use crate::{
    api::{Effect, keys::CLOSED_TAINT},
    model::{Holder, Node, Pod, Reason, Room, Taint, Uid},
    policy::{
        ManagedNode, World,
        placement::{Candidate, Placement, Simulation, share_of_node},
        world::managed_node::Yielding,
    },
};

/// What it costs to evict some pods. The fields are in order of importance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Add, Sum)]
pub struct Cost {
    /// Pods that should have left before, and have not.
    pub stuck: usize,
    pub bystanders: usize,
    /// Pods that are outranked: those of the default rank or above, and then those below it.
    outranked: usize,
    low: usize,

    /// Seconds of running, weighted by millionths of the node.
    work: u128,
    evictions: usize,
    /// With those that are on their way out already.
    pods: usize,
}

impl Cost {
    /// For a pod that is on its way out, whoever else comes.
    fn sunk(self) -> Self {
        Self {
            stuck: self.stuck,
            bystanders: self.bystanders,
            pods: self.pods,
            ..Self::default()
        }
    }
}

pub struct Host<'a> {
    world: &'a World,
    pub managed: ManagedNode<'a>,
    /// Those that were planned before this round.
    pub rooms: &'a [Room],
    /// The pods that cannot be removed, if that is known.
    pub stuck: Option<&'a HashMap<Uid, jiff::Timestamp>>,
    closed: Taint,
    /// Each resident that may be evicted.
    prices: OnceCell<Vec<(&'a Pod, Yielding, Cost)>>,
}

pub type Bid<'a> = Option<(Cost, Placement<'a>)>;

impl<'a> Host<'a> {
    /// `None` for a node that is not granted, or is frozen.
    pub fn new(world: &'a World, node: &Node, now: jiff::Timestamp) -> Option<Self> {
        let managed = world.managed_node(&node.name, now)?;
        Some(Self {
            world,
            rooms: world.rooms_on(&node.name),
            closed: Taint::new(CLOSED_TAINT, managed.holder().as_str(), Effect::NoSchedule),
            stuck: None,
            prices: OnceCell::new(),
            managed,
        })
    }

    /// The holder's nodes in the order of their names, apart from those that are frozen.
    pub fn all(world: &'a World, holder: &Holder, now: jiff::Timestamp) -> Vec<Self> {
        world
            .held_by(holder)
            .filter_map(|node| Self::new(world, node, now))
            .collect()
    }

    pub fn node(&self) -> &'a Node {
        self.managed.node
    }

    fn prices(&self) -> &[(&'a Pod, Yielding, Cost)] {
        self.prices.get_or_init(|| {
            let residents = self.world.pods.on(&self.node().name).map(AsRef::as_ref);
            let price = |pod: &'a Pod| {
                let yielding = self.managed.yielding(pod, self.world.daemon_set_of(pod))?;
                Some((pod, yielding, self.work_out_price(pod, yielding)))
            };
            residents.filter_map(price).collect()
        })
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates, and only the order matters"
    )]
    fn work_out_price(&self, victim: &Pod, yielding: Yielding) -> Cost {
        // The rest of a guest's gang would have to leave too.
        let gang = victim
            .spec
            .gang
            .as_ref()
            .filter(|_| yielding == Yielding::AtOnce);
        let losers = gang.and_then(|gang| gang.size).unwrap_or(1);
        let is_outranked = yielding == Yielding::ToHigherRank;
        let is_low = victim.spec.rank() < self.world.rules.priorities.default_value();
        let run = self.managed.now.duration_since(victim.bound);
        let seconds = run.as_secs_f64().max(1.0);
        let mut cost = Cost {
            stuck: self
                .stuck
                .is_some_and(|stuck| stuck.contains_key(&victim.uid))
                .into(),
            bystanders: (yielding == Yielding::AfterNotice).into(),
            outranked: (is_outranked && !is_low).into(),
            low: (is_outranked && is_low).into(),

            work: (share_of_node(self.world, victim, self.node()) * seconds * 1e6) as u128
                * losers as u128,
            evictions: losers,
            pods: 1,
        };
        if is_outranked && self.world.yields_to_guests(&self.managed, victim) {
            // A guest that went in its place would come back and take the filler's room.
            (cost.outranked, cost.low, cost.work) = (0, 0, 0);
        }
        if victim.termination.is_some()
            || victim
                .notice
                .iter()
                .any(|notice| notice.reason == Reason::OverShare)
        {
            cost.sunk()
        } else {
            cost
        }
    }

    fn price(&self, resident: &Pod) -> Option<(Yielding, Cost)> {
        let mut prices = self.prices().iter();
        let (_, yielding, cost) = prices.find(|(pod, ..)| std::ptr::eq(*pod, resident))?;
        Some((*yielding, *cost))
    }

    /// What it adds to the simulation's promises if these pods leave.
    pub fn cost(&self, simulation: &Simulation<'a>, leaving: &[&Pod]) -> Cost {
        let costs = leaving.iter().filter_map(|victim| {
            let (_, cost) = self.price(victim)?;
            Some(if simulation.is_leaving(self.node(), victim) {
                cost.sunk()
            } else {
                cost
            })
        });
        costs.sum()
    }

    /// The way onto this node that loses the least.
    pub fn bid(&self, simulation: &Simulation<'a>, candidate: &Candidate<'a>) -> Bid<'a> {
        let pod = candidate.pod;
        if !self.node().ready || (pod.node.is_none() && self.closed.repels(&pod.spec.tolerations)) {
            return None;
        }
        let worth = |resident: &Pod| {
            // A choice that was made before is kept if it still serves, so that no more pods go than need to.
            let was_chosen = (self.rooms.iter()).any(|room| room.leaving.contains(&resident.uid));
            let is_running = resident.termination.is_none();
            let (yielding, price) = self.price(resident)?;
            // The scheduler needs no help to wait for an owner that is ending, but the queue has to keep its room.
            let ends_soon = || {
                resident
                    .termination
                    .iter()
                    .any(|delete| delete.grace <= self.world.rules.settings.max_grace())
            };
            (yielding != Yielding::ToHigherRank
                || resident.spec.rank() < pod.spec.rank()
                || (pod.is_queued() && ends_soon()))
            .then_some((price.stuck, is_running, !was_chosen, price))
        };
        let placement = simulation.try_on(candidate, self.node(), worth)?;
        Some((self.cost(simulation, &placement.leaving), placement))
    }

    /// The guests here, with what it costs to evict each.
    pub fn guests(&self) -> impl Iterator<Item = (&'a Pod, Cost)> {
        (self
            .prices()
            .iter()
            .filter(|(_, yielding, _)| *yielding == Yielding::AtOnce))
        .map(|(pod, _, cost)| (*pod, *cost))
    }

    /// The way onto this node if every guest leaves.
    pub fn bid_without_guests(
        &self,
        simulation: &Simulation<'a>,
        candidate: &Candidate<'a>,
    ) -> Bid<'a> {
        let (_, mut placement) = self.bid(simulation, candidate)?;
        for (guest, _) in self.guests().filter(|(_, cost)| cost.stuck == 0) {
            placement.also_evict(guest);
        }
        Some((self.cost(simulation, &placement.leaving), placement))
    }
}

/// Of equal bids, the first.
pub fn cheapest<'h, 'a: 'h>(
    hosts: impl IntoIterator<Item = &'h Host<'a>>,
    bid: impl Fn(&'h Host<'a>) -> Bid<'a>,
) -> Option<(&'h Host<'a>, Cost, Placement<'a>)> {
    let bids = hosts
        .into_iter()
        .filter_map(|host| bid(host).map(|(cost, placement)| (host, cost, placement)));
    bids.min_by_key(|(_, cost, _)| *cost)
}

/// The record of these pods leaving for an owner.
pub fn room_for(owner: &Pod, leaving: &[&Pod], since: jiff::Timestamp) -> Room {
    let mut uids: Vec<_> = leaving.iter().map(|pod| pod.uid.clone()).collect();
    uids.sort();
    Room {
        owner: owner.key.clone(),
        uid: owner.uid.clone(),
        since,
        leaving: uids,
        free_since: None,
        in_vain: false,
        whole_node: false,
        queued: false,
        for_guest: false,
        rank: (leaving
            .iter()
            .any(|pod| !pod.spec.spot_class || pod.spec.borrows()))
        .then(|| owner.spec.rank()),
    }
}

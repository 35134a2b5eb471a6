//! A node on which room can be made, and what it costs to evict each pod there.

use std::{cell::OnceCell, collections::HashMap};

use derive_more::{Add, Sum};

use crate::{
    api::{Effect, keys::CLOSED_TAINT},
    model::{Holder, Node, Pod, Room, Taint, Uid},
    policy::{
        Class, ManagedNode, World,
        placement::{Candidate, Placement, Simulation, held_by},
    },
};

/// What it costs to evict some pods. The fields are in order of importance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Add, Sum)]
pub struct Cost {
    /// Pods that should have left before, and have not.
    pub stuck: usize,
    pub bystanders: usize,
    /// Guests with the earned class, which are the last to lose their place.
    earned: usize,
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
    prices: OnceCell<Vec<(&'a Pod, Cost)>>,
}

pub type Bid<'a> = Option<(Cost, Placement<'a>)>;

impl<'a> Host<'a> {
    /// The holder's nodes in the order of their names, apart from those that are frozen.
    pub fn all(world: &'a World, holder: &Holder, now: jiff::Timestamp) -> Vec<Self> {
        let host = |managed: ManagedNode<'a>| Self {
            world,
            rooms: world.rooms_on(&managed.node.name),
            closed: Taint::new(CLOSED_TAINT, holder.as_str(), Effect::NoSchedule),
            stuck: None,
            prices: OnceCell::new(),
            managed,
        };
        let nodes = world.managed_by(holder, now);
        nodes.into_iter().map(host).collect()
    }

    pub fn node(&self) -> &'a Node {
        self.managed.node
    }

    fn prices(&self) -> &[(&'a Pod, Cost)] {
        self.prices.get_or_init(|| {
            let residents = self.world.pods.on(&self.node().name).map(AsRef::as_ref);
            let movable = residents.filter(|pod| {
                self.managed
                    .may_reclaim_from(pod, self.world.daemon_set_of(pod))
            });
            movable.map(|pod| (pod, self.work_out_price(pod))).collect()
        })
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates, and only the order matters"
    )]
    fn work_out_price(&self, victim: &Pod) -> Cost {
        let held = held_by(self.world, victim);
        let allocatable = self.world.devices.allocatable(self.node());
        let shares = (held.iter())
            .map(|(name, amount)| (amount.as_f64() / allocatable.get(name).as_f64()).min(1.0));
        let run = self.managed.now.duration_since(victim.bound);
        let seconds = run.as_secs_f64().max(1.0);
        let cost = Cost {
            stuck: self
                .stuck
                .is_some_and(|stuck| stuck.contains_key(&victim.uid))
                .into(),
            bystanders: (self.managed.class_of(victim) != Class::Spot).into(),
            earned: victim.spec.earned_class.into(),
            work: (shares.fold(0.0, f64::max) * seconds * 1e6) as u128,
            evictions: 1,
            pods: 1,
        };
        if victim.termination.is_some() {
            cost.sunk()
        } else {
            cost
        }
    }

    fn price(&self, resident: &Pod) -> Option<Cost> {
        let mut prices = self.prices().iter();
        Some(prices.find(|(pod, _)| std::ptr::eq(*pod, resident))?.1)
    }

    /// What it adds to the simulation's promises if these pods leave.
    pub fn cost(&self, simulation: &Simulation<'a>, leaving: &[&Pod]) -> Cost {
        let costs = leaving.iter().filter_map(|victim| {
            let cost = self.price(victim)?;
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
            let price = self.price(resident)?;
            Some((price.stuck, is_running, !was_chosen, price))
        };
        let placement = simulation.try_on(candidate, self.node(), worth)?;
        Some((self.cost(simulation, &placement.leaving), placement))
    }

    /// The way onto this node if every guest leaves.
    pub fn bid_without_guests(
        &self,
        simulation: &Simulation<'a>,
        candidate: &Candidate<'a>,
    ) -> Bid<'a> {
        let (_, mut placement) = self.bid(simulation, candidate)?;
        let prices = self.prices().iter();
        for (guest, _) in prices.filter(|(_, cost)| cost.bystanders + cost.stuck == 0) {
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

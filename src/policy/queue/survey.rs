//! An outline of each node. It is kept for as long as the node's pods stay the same, so that a round
//! looks at the pods of only a few nodes.

use std::sync::Arc;

use ahash::HashMap;
use jiff::Timestamp;

use super::{loans::Loan, past::Use};
use crate::{
    index::Stamp,
    model::{Name, Node, OddGpus, Pod, Resources},
    policy::{
        World,
        placement::{held_by, share_of_node},
        world::journal::Position,
    },
};

#[derive(Debug, Default)]
pub struct Survey {
    outlines: HashMap<Name, Outline>,
    made: u64,
    seen: Position,
}

#[derive(Debug)]
pub struct Outline {
    pub free: Resources,
    /// What would be free without the guests, and the pods that are ending.
    pub within_reach: Resources,
    pub lowest_priority: i32,
    /// Of the pods that are neither guests nor node agents.
    pub lowest_rank: Option<i32>,
    /// What each user's pods have had of the node.
    pub uses: Box<[(Name, Use)]>,
    /// The namespaces of the pods that have an owner class.
    pub owners: Box<[Name]>,
    pub guests: Box<[Guest]>,
    /// One `borrow` pod of each namespace and home, and whether it was a guest. The rules can change that.
    borrowers: Box<[(Arc<Pod>, bool)]>,
    /// A later outline has a higher one.
    pub serial: u64,
    residents: Stamp<Vec<Arc<Pod>>>,
    allocatable: Resources,
    odd_gpus: Box<[OddGpus]>,
}

#[derive(Debug)]
pub struct Guest {
    pub pod: Arc<Pod>,
    pub loan: Loan,
    pub running: Use,
}

impl Survey {
    pub fn of_only(world: &World, nodes: &[&Node], now: Timestamp) -> Self {
        let outlines = nodes
            .iter()
            .map(|node| (node.name.clone(), Outline::new(world, node, 0, now)));
        Self {
            outlines: outlines.collect(),
            ..Self::default()
        }
    }

    pub fn refresh(&mut self, world: &World, now: Timestamp) {
        if let Some(changed) = world.journal.since(&self.seen) {
            for name in changed {
                match world.nodes.get(name) {
                    Some(node) => self.refresh_node(world, node, now),
                    None => drop(self.outlines.remove(name)),
                }
            }
        } else {
            for node in world.nodes.values() {
                self.refresh_node(world, node, now);
            }
            (self.outlines).retain(|name, _| world.nodes.contains_key(name));
        }
        self.seen = world.journal.position();
    }

    fn refresh_node(&mut self, world: &World, node: &Node, now: Timestamp) {
        let is_current = |known: &&Outline| {
            known.residents == world.pods.stamp_of(&node.name)
                && (&known.allocatable, &known.odd_gpus) == (&node.allocatable, &node.odd_gpus)
                && (known.borrowers.iter())
                    .all(|(pod, was)| world.is_guest(pod, &node.name) == *was)
        };
        let serial = (self.outlines.get(&node.name).filter(is_current)).map(|known| known.serial);
        // Claims come and go without their pods.
        if serial.is_none() || world.devices.slices_on(Some(&node.name)).next().is_some() {
            self.made += 1;
            let outline = Outline::new(world, node, serial.unwrap_or(self.made), now);
            self.outlines.insert(node.name.clone(), outline);
        }
    }

    /// For a node of the world that it was last refreshed from.
    pub fn of(&self, node: &Node) -> &Outline {
        &self.outlines[&node.name]
    }
}

impl Outline {
    fn new(world: &World, node: &Node, serial: u64, now: Timestamp) -> Self {
        let mut within_reach = world.devices.allocatable(node).into_owned();
        let (mut passing, mut uses, mut owners) =
            (Resources::default(), Vec::<(Name, Use)>::new(), Vec::new());
        let (mut lowest_priority, mut lowest_rank) = (i32::MAX, None::<i32>);
        let (mut guests, mut borrowers) = (Vec::new(), Vec::<(Arc<Pod>, bool)>::new());
        for pod in world.pods.on(&node.name) {
            let is_guest = world.is_guest(pod, &node.name);
            let is_alike = |(other, _): &(Arc<Pod>, bool)| {
                (&other.key.namespace, other.spec.home()) == (&pod.key.namespace, pod.spec.home())
            };
            if pod.spec.borrows() && !borrowers.iter().any(is_alike) {
                borrowers.push((pod.clone(), is_guest));
            }
            let (spec, held) = (&pod.spec, held_by(world, pod));
            if is_guest || pod.termination.is_some() {
                passing.add(&held);
            } else {
                within_reach.subtract(&held);
            }
            lowest_priority = lowest_priority.min(spec.priority);
            let running = || Use::since(pod.bound, share_of_node(world, pod, node), now);
            guests.extend(is_guest.then(|| Guest {
                pod: pod.clone(),
                loan: Loan::of(world, node, pod),
                running: running(),
            }));
            if is_guest || spec.daemon_set.is_some() || spec.mirror {
                continue;
            }
            lowest_rank = lowest_rank.into_iter().chain([spec.rank()]).min();
            if spec.owner_class && !owners.contains(&pod.key.namespace) {
                owners.push(pod.key.namespace.clone());
            }
            let more = running();
            match uses.iter_mut().find(|(user, _)| user == pod.user()) {
                Some((_, sum)) => sum.add(more),
                None => uses.push((pod.user().clone(), more)),
            }
        }
        let mut free = within_reach.clone();
        free.subtract(&passing);
        Self {
            free,
            within_reach,
            lowest_priority,
            lowest_rank,
            uses: uses.into(),
            owners: owners.into(),
            guests: guests.into(),
            borrowers: borrowers.into(),
            serial,
            residents: world.pods.stamp_of(&node.name),
            allocatable: node.allocatable.clone(),
            odd_gpus: node.odd_gpus.clone(),
        }
    }
}

//! Who else could take the room that is made for a pod: a smaller owner, or another of its pools.

use std::collections::BTreeSet;

use ahash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    host::{Cost, Host, cheapest},
    waiting::Size,
};
use crate::{
    model::{Holder, Name, Node, Pod, Uid},
    policy::{
        Entitlement, World,
        placement::{Simulation, could_run_on},
    },
};

/// The owners that have been promised a node and are not bound yet.
///
/// Guests leave one by one, and nothing keeps a freed DRA device for the pod that it was freed for.
/// A small owner would take the first, and the large one would need further evictions. So room for
/// the large one is made once the small ones have theirs.
#[derive(Default)]
pub struct Overtakers<'a>(Vec<Overtaker<'a>>);

struct Overtaker<'a> {
    /// The first of its kind.
    pod: &'a Pod,
    size: Size,
    nodes: BTreeSet<&'a Name>,
}

impl<'a> Overtakers<'a> {
    /// The pods of one kind have to be added in a row, the oldest first.
    pub fn add(&mut self, pod: &'a Pod, size: &Size, node: &'a Node) {
        match self.0.last_mut() {
            Some(last)
                if last.size == *size
                    && last.pod.spec == pod.spec
                    && last.pod.scheduling == pod.scheduling =>
            {
                last.nodes.insert(&node.name);
            }
            _ => self.0.push(Overtaker {
                pod,
                size: size.clone(),
                nodes: [&node.name].into(),
            }),
        }
    }

    /// Whether one of them would take a part of the room for a pod of this size. Only those that
    /// were waiting by `due` count, so that a stream of small pods cannot put a large one off for ever.
    pub fn would_take(&self, world: &World, size: &Size, node: &Node, due: Timestamp) -> bool {
        self.0.iter().any(|other| {
            other.size.resource == size.resource
                && other.size.amount < size.amount
                && other.nodes.iter().any(|name| **name != node.name)
                && other.pod.wait.iter().any(|wait| wait.since <= due)
                && could_run_on(world, node, other.pod)
        })
    }
}

/// What the other pools of one kind of pod could do for it.
pub struct OtherPools<'a> {
    /// By the UID of each pod that one of them is making room for.
    begun: HashMap<&'a Uid, Holder>,
    /// The pods for which one of them has cleared a whole node.
    cleared_for: HashSet<&'a Uid>,
    best: Option<(Cost, Holder)>,
}

impl<'a> OtherPools<'a> {
    pub fn new(world: &'a World, pod: &'a Pod, here: &Holder, now: Timestamp) -> Self {
        let pools = Entitlement::of_pod(&world.rules, pod).pools().into_iter();
        let others = pools.map(|pool| pool.holder()).filter(|one| one != here);
        let hosts = others
            .flat_map(|holder| Host::all(world, &holder, now))
            .collect_vec();
        let begun = hosts.iter().flat_map(|host| {
            (host.rooms.iter().filter(|room| room.closes_node()))
                .map(|room| (&room.uid, host.managed.holder()))
        });
        let best = (!hosts.is_empty()).then(|| {
            let simulation = Simulation::new(world, |other| {
                other.uid != pod.uid && !world.comes_as_guest(other)
            });
            let candidate = simulation.candidate(pod);
            let idle = hosts.iter().filter(|host| host.rooms.is_empty());
            cheapest(idle, |host| host.bid(&simulation, &candidate))
                .map(|(host, cost, _)| (cost, host.managed.holder()))
        });
        let whole = (hosts.iter().flat_map(|host| host.rooms)).filter(|room| room.whole_node);
        Self {
            begun: begun.collect(),
            cleared_for: whole.map(|room| &room.uid).collect(),
            best: best.flatten(),
        }
    }

    /// Whether one is making room for the pod, or has cleared a whole node for it.
    pub fn has_tried(&self, pod: &Pod) -> bool {
        self.begun.contains_key(&pod.uid) || self.cleared_for.contains(&pod.uid)
    }

    /// One that is making room for the pod, or could at less than this cost.
    pub fn better(&self, pod: &Pod, cost: Cost) -> Option<&Holder> {
        let cheaper = self.best.as_ref().filter(|(other, _)| *other < cost);
        self.begun
            .get(&pod.uid)
            .or(cheaper.map(|(_, holder)| holder))
    }
}

//! Tries pods on nodes, and keeps track of who has been promised what.

use std::{
    cell::Cell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use ahash::HashMap;
use itertools::Itertools;

use super::{Neighbours, Obstacle, Space, claims_of, held_by, lasting_obstacles, share_a_port};
use crate::{
    index::{Resolved, Shared, Snapshot},
    model::{Node, ObjectKey, Pod, Resources},
};

/// Trying a pod on a node takes about as long as holding a rule against this many pods.
const COMPARISONS_PER_TRY: usize = 100;
/// Each device selector of a pod takes about as long as this many tries.
const TRIES_PER_SELECTOR: usize = 8;

/// A snapshot, with the pods that have been promised a node and those that leave for them.
///
/// It changes nothing in the snapshot, and knows no clock: who may be made to leave, and at what
/// price, is for its caller to say. To try a set of pods, clone it, and keep or drop the clone.
/// That copies a pointer for each node that has promises.
#[derive(Clone)]
pub struct Simulation<'a> {
    snapshot: &'a Snapshot,
    promises: BTreeMap<&'a str, Shared<Promises<'a>>>,
    /// The pods that share a ResourceClaim have to share a node.
    claim_nodes: Shared<HashMap<&'a ObjectKey, &'a str>>,
    /// In comparisons. Clones count together.
    effort: Rc<Cell<usize>>,
}

/// What one node has been promised to.
#[derive(Clone, Default)]
struct Promises<'a> {
    /// The pods whose place the scheduler keeps. They take room like residents that stay.
    nominated: Vec<&'a Pod>,
    placed: Vec<&'a Pod>,
    leaving: Vec<&'a Pod>,
    /// Those of `leaving` that no amount of room would let stay.
    rivals: Vec<&'a Pod>,
}

/// A pod that is ready to be tried on many nodes. It knows the promises that were made before it
/// was, and through it.
pub struct Candidate<'a> {
    /// Any pod of the same kind can take this one's place.
    pub pod: &'a Pod,
    neighbours: Neighbours<'a>,
    /// What one try adds to the effort.
    weight: usize,
}

/// A way for a pod onto a node.
pub struct Placement<'a> {
    pub pod: &'a Pod,
    pub node: &'a Node,
    /// Everybody who is in the way of the pod, and of those that were promised the node before it.
    pub leaving: Vec<&'a Pod>,
    /// Whether guests that are known only by their sum are in the way too.
    pub displaces_unseen: bool,
    rivals: Vec<&'a Pod>,
}

fn is_among(pods: &[&Pod], pod: &Pod) -> bool {
    pods.iter().any(|other| std::ptr::eq(*other, pod))
}

impl<'a> Placement<'a> {
    pub fn victims(&self) -> Vec<ObjectKey> {
        self.leaving.iter().map(|pod| pod.key.clone()).collect()
    }

    /// Has this resident leave too, whether or not it is in the way.
    pub fn also_evict(&mut self, resident: &'a Pod) {
        for pods in [&mut self.leaving, &mut self.rivals] {
            pods.extend((!is_among(pods, resident)).then_some(resident));
        }
    }
}

impl<'a> Simulation<'a> {
    /// `counts` says which of the scheduler's nominations keep their room.
    pub fn new(snapshot: &'a Snapshot, counts: impl Fn(&Pod) -> bool) -> Self {
        let mut simulation = Self {
            snapshot,
            promises: BTreeMap::new(),
            claim_nodes: Shared::default(),
            effort: Rc::default(),
        };
        for pod in snapshot.pods.nominated().filter(|pod| counts(pod)) {
            if let Some(node) = pod.nominated_node() {
                let promises = simulation.promises.entry(node).or_default();
                promises.nominated.push(pod);
            }
        }
        simulation
    }

    fn on(&self, node: &Node, part: for<'b> fn(&'b Promises<'a>) -> &'b [&'a Pod]) -> &[&'a Pod] {
        self.promises
            .get(&*node.name)
            .map_or(&[], |promises| part(promises))
    }

    /// The residents that have to go for the promises to be kept.
    pub fn leaving(&self, node: &Node) -> &[&'a Pod] {
        self.on(node, |promises| &promises.leaving)
    }

    pub fn is_leaving(&self, node: &Node, resident: &Pod) -> bool {
        is_among(self.leaving(node), resident)
    }

    /// The pods that have been promised this node.
    pub fn promised_on(&self, node: &Node) -> &[&'a Pod] {
        self.on(node, |promises| &promises.placed)
    }

    /// Every pod that has been promised a node, with that node.
    pub(super) fn promised(&self) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
        self.promises.iter().flat_map(|(name, promises)| {
            (promises.placed.iter().copied())
                .cartesian_product(self.snapshot.nodes.get(*name).map(AsRef::as_ref))
        })
    }

    /// Whether the node would have enough for these pods together, without those that `will_be_gone`.
    pub fn has_space(
        &self,
        node: &'a Node,
        pods: &[&'a Pod],
        will_be_gone: impl Fn(&Pod) -> bool,
    ) -> bool {
        let staying = self
            .occupants(node, None)
            .into_iter()
            .filter(|other| !will_be_gone(other));
        let (bound, coming): (Vec<_>, Vec<_>) = staying.partition(|other| other.node.is_some());
        Space::new(self.snapshot, node, &[pods, &coming].concat(), &bound).is_enough()
    }

    /// The work so far, in tries of a plain pod on a node, so that a caller can bound it.
    pub fn effort(&self) -> usize {
        self.effort.get() / COMPARISONS_PER_TRY
    }

    /// The pods that are bound to the node, apart from these, which may be so already.
    fn residents(&self, node: &Node, newcomers: &[&Pod]) -> Vec<&'a Pod> {
        let bound = self.snapshot.pods.on(&node.name).map(AsRef::as_ref);
        bound
            .filter(|other| newcomers.iter().all(|new| new.uid != other.uid))
            .collect()
    }

    /// The pods that would be on the node once the promises are kept, apart from `pod`.
    fn occupants(&self, node: &Node, pod: Option<&Pod>) -> Vec<&'a Pod> {
        let placed = self.on(node, |promises| &promises.placed);
        let mut pods = self.residents(node, &[placed, pod.as_slice()].concat());
        pods.retain(|resident| !self.is_leaving(node, resident));
        [&pods, placed, self.on(node, |promises| &promises.nominated)].concat()
    }

    /// What nobody holds on the node, or has been promised. Devices count under their classes.
    pub fn free(&self, node: &Node) -> Resources {
        let mut free = self.snapshot.devices.allocatable(node).into_owned();
        for pod in self.occupants(node, None) {
            free.subtract(&held_by(self.snapshot, pod));
        }
        free
    }

    pub fn candidate(&self, pod: &'a Pod) -> Candidate<'a> {
        let mut neighbours = Neighbours::required(self.snapshot, pod);
        for (name, promises) in &self.promises {
            let expected = promises.nominated.iter().chain(&promises.placed);
            for (other, node) in expected.cartesian_product(self.snapshot.nodes.get(*name)) {
                neighbours.expect(other, node);
            }
        }
        self.effort.update(|effort| effort + neighbours.comparisons);
        let selectors =
            (self.snapshot.devices).count_selectors(&pod.key.namespace, pod.device_claims());
        Candidate {
            pod,
            neighbours,
            weight: COMPARISONS_PER_TRY * (1 + selectors * TRIES_PER_SELECTOR),
        }
    }

    /// All that keeps the pod off the node if nobody leaves for it.
    pub fn obstacles(&self, candidate: &Candidate<'a>, node: &'a Node) -> Vec<Obstacle> {
        let (pod, neighbours) = (candidate.pod, &candidate.neighbours);
        let occupants = self.occupants(node, Some(pod));
        let mut space = Space::new(self.snapshot, node, &[pod], &occupants);
        if let Some(unseen) = &node.unseen {
            space.keep_sum(&unseen.guests);
        }
        let port = occupants.iter().any(|other| share_a_port(pod, other));
        let mut obstacles = lasting_obstacles(self.snapshot, node, pod);
        obstacles.extend(neighbours.unmet_affinity(node).chain(space.shortages()));
        obstacles.extend(port.then_some(Obstacle::HostPort));
        obstacles.extend(neighbours.conflicts(node));
        obstacles
    }

    /// Who would have to leave the node for the pod, or `None` if nothing would make room.
    ///
    /// `worth` is `None` for a resident that stays. All others are taken out, and then as many as
    /// fit are let back, the worthiest first, and last those that are leaving anyway.
    pub fn try_on<W: Ord>(
        &self,
        candidate: &Candidate<'a>,
        node: &'a Node,
        worth: impl Fn(&'a Pod) -> Option<W>,
    ) -> Option<Placement<'a>> {
        let (pod, neighbours) = (candidate.pod, &candidate.neighbours);
        self.effort.update(|effort| effort + candidate.weight);
        let is_allowed = match &pod.node {
            Some(bound_to) => *bound_to == node.name,
            None => lasting_obstacles(self.snapshot, node, pod).is_empty(),
        };
        let is_tied_elsewhere = self.tied_to(pod).any(|other| *other != *node.name);
        if !is_allowed || is_tied_elsewhere || neighbours.unmet_affinity(node).next().is_some() {
            return None;
        }
        let placed = self.on(node, |promises| &promises.placed);
        let newcomers = [placed, &[pod]].concat();
        let mut staying = self.on(node, |promises| &promises.nominated).to_vec();
        let mut movable = Vec::new();
        for one in self.residents(node, &newcomers) {
            match worth(one) {
                Some(worth) => movable.push((self.is_leaving(node, one), Reverse(worth), one)),
                None => staying.push(one),
            }
        }
        movable.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let mut leaving: Vec<_> = movable.into_iter().map(|(.., resident)| resident).collect();

        let port_holders = (leaving.iter().chain(&staying).chain(placed).copied())
            .filter(|other| pod.node.is_none() && share_a_port(pod, other));
        let mut rivals = self.on(node, |promises| &promises.rivals).to_vec();
        for rival in neighbours.rivals(node).chain(port_holders) {
            is_among(&leaving, rival).then(|| rivals.push(rival))?;
        }
        let space_beside = |staying| Space::new(self.snapshot, node, &newcomers, staying);
        let mut space = Some(space_beside(&staying)).filter(Space::is_enough)?;
        let displaces_unseen = node.unseen.iter().any(|pods| !space.keep_sum(&pods.guests));
        if displaces_unseen {
            space = space_beside(&staying);
        }
        leaving.retain(|resident| is_among(&rivals, resident) || !space.try_to_keep(resident));
        Some(Placement {
            pod,
            node,
            leaving,
            displaces_unseen,
            rivals,
        })
    }

    fn claims(&self, pod: &'a Pod) -> impl Iterator<Item = &'a ObjectKey> + use<'a> {
        claims_of(&self.snapshot.devices, pod).filter_map(|resolved| match resolved {
            Resolved::Claim(claim) => Some(&claim.key),
            _ => None,
        })
    }

    /// The nodes of the promised pods with which this one shares a claim.
    fn tied_to(&self, pod: &'a Pod) -> impl Iterator<Item = &'a str> {
        self.claims(pod)
            .filter_map(|claim| self.claim_nodes.get(claim).copied())
    }

    /// Promises the node to a pod that is on its way there, whether or not it fits.
    pub fn reserve(&mut self, pod: &'a Pod, node: &'a Node) {
        for claim in self.claims(pod) {
            self.claim_nodes.insert(claim, &node.name);
        }
        let promises = self.promises.entry(&node.name).or_default();
        promises
            .nominated
            .retain(|other| !std::ptr::eq(*other, pod));
        promises.placed.push(pod);
    }

    /// Keeps a placement that was just found for this candidate.
    pub fn promise(&mut self, candidate: &mut Candidate<'a>, placement: &Placement<'a>) {
        let Placement { pod, node, .. } = *placement;
        candidate.neighbours.expect(pod, node);
        self.reserve(pod, node);
        let promises = self.promises.entry(&node.name).or_default();
        promises.leaving.clone_from(&placement.leaving);
        promises.rivals.clone_from(&placement.rivals);
    }

    /// Promises as many of these pods of one kind a node as it can, each the cheapest that is left.
    /// `bid` tries a candidate on one of `hosts`, and says what that would cost.
    ///
    /// Each host is tried once, and after that only when it is the cheapest, so the work grows with
    /// the hosts plus the pods that get a place.
    pub fn place_alike<'h, H, C: Ord>(
        &mut self,
        pods: &[&'a Pod],
        hosts: &'h [H],
        bid: impl Fn(&Self, &Candidate<'a>, &'h H) -> Option<(C, Placement<'a>)>,
    ) -> Vec<(&'h H, Placement<'a>)> {
        let Some(&first) = pods.first() else {
            return Vec::new();
        };
        let (mut candidate, mut placed) = (self.candidate(first), Vec::new());
        let (mut ranked, mut unranked) = (BTreeSet::new(), (0..hosts.len()).collect_vec());
        let mut may_rank = true;
        for &pod in pods {
            candidate.pod = pod;
            let is_tied = self.tied_to(pod).next().is_some();
            let found = loop {
                if is_tied {
                    break hosts
                        .iter()
                        .find_map(|host| Some((host, bid(self, &candidate, host)?.1)));
                }
                let Some((cost, index)) = ranked.pop_first() else {
                    if !std::mem::take(&mut may_rank) {
                        return placed;
                    }
                    unranked.retain(|&index| {
                        bid(self, &candidate, &hosts[index])
                            .is_none_or(|(cost, _)| !ranked.insert((cost, index)))
                    });
                    continue;
                };
                // The promises since it was ranked may have made the host dearer, or ruled it out.
                match bid(self, &candidate, &hosts[index]) {
                    Some((now, placement)) if now <= cost => {
                        ranked.insert((now, index));
                        break Some((&hosts[index], placement));
                    }
                    Some((now, _)) => drop(ranked.insert((now, index))),
                    None => unranked.push(index),
                }
            };
            if let Some((host, placement)) = found {
                self.promise(&mut candidate, &placement);
                placed.push((host, placement));
                // Only under a spread constraint does one pod's place open others.
                may_rank = pod.hard_spread().next().is_some();
            }
        }
        placed
    }
}

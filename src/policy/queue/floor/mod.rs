//! The nodes, with all that one round has promised of them, and the ways onto them.

mod guests;

use std::{
    cell::{Cell, OnceCell, RefCell},
    cmp::Reverse,
    rc::Rc,
};

use ahash::{HashMap, HashSet};
use jiff::Timestamp;

use super::{
    hold::Holds,
    loans::Loans,
    survey::{Outline, Survey},
    units::in_some_order,
    upkeep::Upkeep,
};
use crate::{
    api::{Bystanders, Strategy},
    model::{Name, Node, Pod, Quantity, Resources, Uid},
    policy::{
        World,
        placement::{Candidate, Placement, Preferences, Simulation},
        rooms::{Cost, Host, StuckPods},
    },
};

/// How many more nodes than pods are tried first. The rest are tried only if those are not enough.
const SHORTLIST: usize = 8;
/// Trying a pod on a node takes about as long as a glance at this many outlines.
const GLANCES_PER_TRY: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Nobody has to leave.
    Free,
    /// Condo removes whoever is in the way, and then releases the pod.
    Reclaim,
    /// The scheduler preempts them once the pod is released.
    Preempt,
    /// Guests that are over their share get notice, for one that is within its own.
    Displace,
    /// Fillers leave at once for a guest.
    Oust,
}

/// Some nodes, among which a unit looks for its place.
#[derive(derive_more::Deref)]
pub struct Site<'a> {
    #[deref]
    nodes: Vec<&'a Node>,
    outlines: OnceCell<Vec<&'a Outline>>,
    /// The most of each resource that is free on any of them. On a full cluster this turns most pods away.
    most_free: OnceCell<Resources>,
}

impl<'a> FromIterator<&'a Node> for Site<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Node>>(nodes: I) -> Self {
        Self {
            nodes: Vec::from_iter(nodes),
            outlines: OnceCell::new(),
            most_free: OnceCell::new(),
        }
    }
}

fn is_device((name, _): &(&str, Quantity)) -> bool {
    name.contains(['/', '.'])
}

/// A place for each of a unit's pods, which can be kept or dropped.
pub struct Trial<'a> {
    simulation: Simulation<'a>,
    pub placements: Vec<Placement<'a>>,
}

impl Trial<'_> {
    pub fn is_clear(&self) -> bool {
        self.placements
            .iter()
            .all(|placement| placement.leaving.is_empty())
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Price {
    Nothing,
    Reclaimed(Cost),
    /// The highest priority among the victims, and their number. The scheduler chooses by the same.
    Preempted(Option<i32>, usize),
}

pub struct Floor<'a> {
    world: &'a World,
    pub survey: &'a Survey,
    pub simulation: Simulation<'a>,
    pub holds: Holds<'a>,
    /// `None` until the guests' turn.
    pub loans: Option<Loans<'a>>,
    /// From the guests' turn on, whether any node has a filler.
    pub has_fillers: bool,
    /// The nodes that guests are about to have, which no filler may take back.
    pub awaited: HashSet<&'a Name>,
    pub upkeep: Upkeep<'a>,
    /// When the next guest that was too young to be displaced will not be.
    pub ripens: Cell<Option<Timestamp>>,
    /// What is left free on the nodes that have been promised to some pod.
    left: HashMap<&'a str, Resources>,
    hosts: RefCell<HashMap<&'a str, Option<Rc<Host<'a>>>>>,
    reserved: HashSet<&'a Uid>,
    glances: Cell<usize>,
    stuck: &'a StuckPods,
    now: Timestamp,
}

impl<'a> Floor<'a> {
    pub fn new(world: &'a World, survey: &'a Survey, stuck: &'a StuckPods, now: Timestamp) -> Self {
        Self {
            world,
            survey,
            simulation: Simulation::new(world, |pod| !pod.spec.spot_class),
            holds: Holds::default(),
            loans: None,
            has_fillers: false,
            awaited: HashSet::default(),
            upkeep: Upkeep::new(world, now),
            ripens: Cell::new(None),
            left: HashMap::default(),
            hosts: RefCell::default(),
            reserved: HashSet::default(),
            glances: Cell::new(0),
            stuck,
            now,
        }
    }

    /// The work so far, in tries of a plain pod on a node.
    pub fn effort(&self) -> usize {
        self.simulation.effort() + self.glances.get() / GLANCES_PER_TRY
    }

    /// Counts in a look at so many nodes.
    pub fn glance_at(&self, nodes: usize) {
        self.glances.update(|glances| glances + nodes);
    }

    /// Keeps the room of a pod that is on its way to a node.
    pub fn reserve(&mut self, pod: &'a Pod, node: &'a Node) {
        self.reserved.insert(&pod.uid);
        self.simulation.reserve(pod, node);
        self.left.insert(&node.name, self.simulation.free(node));
    }

    pub fn has_reserved(&self, pod: &Pod) -> bool {
        self.reserved.contains(&pod.uid)
    }

    pub fn keep(&mut self, trial: Trial<'a>) -> Vec<Placement<'a>> {
        self.count_loans(&trial);
        self.simulation = trial.simulation;
        for Placement { node, .. } in &trial.placements {
            self.left.insert(&node.name, self.simulation.free(node));
        }
        trial.placements
    }

    fn free(&self, node: &Node) -> &Resources {
        self.left
            .get(&*node.name)
            .unwrap_or_else(|| &self.survey.of(node).free)
    }

    fn host(&self, node: &'a Node) -> Option<Rc<Host<'a>>> {
        let work_out = || {
            let mut host = Host::new(self.world, node, self.now)?;
            host.stuck = Some(&self.stuck.known);
            Some(Rc::new(host))
        };
        self.hosts
            .borrow_mut()
            .entry(&node.name)
            .or_insert_with(work_out)
            .clone()
    }

    /// The nodes that are worth a try, unless they could not be enough for this kind of pod. Claims are
    /// left to the try, since devices can be shared.
    fn promising(&self, site: &Site<'a>, kind: &[&'a Pod], way: Way) -> Option<Vec<&'a Node>> {
        let (pod, needed) = (kind[0], self.world.devices.counted(&kind[0].spec.requests));
        let needed = self.world.devices.countable(needed);
        let outlines =
            (site.outlines).get_or_init(|| site.iter().map(|node| self.survey.of(node)).collect());
        let most_free = || {
            let mut most = Resources::default();
            for outline in outlines {
                most.raise_to(&outline.free);
            }
            most
        };
        self.glance_at(1);
        if way == Way::Free && !needed.fits_in(site.most_free.get_or_init(most_free)) {
            return None;
        }
        self.glance_at(site.len());
        let places = |node: &Node, outline: &'a Outline| {
            let yields = || {
                (self.world.pool_of(&node.name))
                    .is_some_and(|pool| pool.eviction.bystanders == Bystanders::Yield)
            };
            let times_in = |room: &Resources| {
                if needed.fits_in(room) {
                    needed.times_in(room)
                } else {
                    0
                }
            };
            match way {
                Way::Free if !needed.fits_in(&outline.free) => 0,
                Way::Free => times_in(self.free(node)),
                Way::Displace
                    if needed.fits_in(&outline.within_reach)
                        && self.has_guest_to_spare(node, outline, pod) =>
                {
                    times_in(&outline.within_reach)
                }
                Way::Preempt | Way::Oust if outline.lowest_priority < pod.spec.priority => {
                    usize::MAX
                }
                Way::Displace | Way::Preempt | Way::Oust => times_in(&outline.free),
                Way::Reclaim
                    if (outline.lowest_rank)
                        .is_some_and(|rank| rank < pod.spec.rank() || yields()) =>
                {
                    usize::MAX
                }
                Way::Reclaim => times_in(&outline.within_reach),
            }
        };
        let (mut nodes, mut lacking) = (Vec::new(), kind.len());
        for (node, outline) in site.iter().zip(outlines) {
            let places = places(node, outline);
            // At home a `borrow` pod would be an owner, so it gets there only through its pool's line.
            if places > 0
                && (!self.is_guests_turn() || self.world.is_guest(pod, &node.name))
                && !(self.awaited.contains(&node.name) && self.world.is_filler(pod))
                && self.upkeep.allows(pod, node)
            {
                nodes.push(*node);
                lacking = lacking.saturating_sub(places);
            }
        }
        (lacking == 0).then_some(nodes)
    }

    /// If not, no part of the site could take these pods either.
    pub fn may_hold(&self, kinds: &[Vec<&'a Pod>], site: &Site<'a>, way: Way) -> bool {
        (kinds.iter()).all(|kind| self.promising(site, kind, way).is_some())
    }

    fn spreads(&self, node: &Node) -> bool {
        !self.is_guests_turn()
            && (self.world.pool_of(&node.name))
                .is_some_and(|pool| pool.strategy == Strategy::Spread)
    }

    /// Whether it is a node of a pool that its owners are filling.
    fn has_owners(&self, node: &Node) -> bool {
        let is_promised = || {
            self.simulation
                .promised_on(node)
                .iter()
                .any(|pod| !self.world.is_guest(pod, &node.name))
        };
        (self.survey.of(node).lowest_rank.is_some() || is_promised())
            && self.world.pool_of(&node.name).is_some()
    }

    /// Sorts nodes by the pod's own preferences, and then the fullest first. Guests keep away from owners.
    fn sort(
        &self,
        simulation: &Simulation<'a>,
        pod: &'a Pod,
        needed: &Resources,
        nodes: &mut [&'a Node],
    ) {
        let preferences = Preferences::new(self.world, pod, simulation);
        let nominated = pod
            .scheduling()
            .release
            .as_ref()
            .and_then(|release| release.node.as_ref());

        let scarcest = needed.iter().find(is_device).map(|(name, _)| name);
        self.glance_at(nodes.len() * 4);
        nodes.sort_by_cached_key(|node| {
            let free = self.free(node);
            // A pod that needs no device goes where it is in the way of the fewest.
            let devices: Quantity = scarcest.map_or_else(
                || free.iter().filter(is_device).map(|(_, free)| free).sum(),
                |name| free.get(name),
            );
            // Guests will leave, so an owner goes first by how full its labmates have made the node.
            let outline = self.survey.of(node);
            let lent = (scarcest.filter(|_| !self.is_guests_turn() && !self.spreads(node)))
                .map(|name| outline.within_reach.get(name).minus(outline.free.get(name)));
            let spare = (
                devices.plus(lent.unwrap_or_default()),
                devices,
                free.get("cpu"),
            );
            (
                nominated != Some(&node.name),
                Reverse(preferences.score(node)),
                self.is_guests_turn() && self.has_owners(node),
                self.spreads(node).then_some(Reverse(spare)),
                spare,
            )
        });
    }

    /// Tries all of these pods on one site. `kinds` are the pods, sorted into those that are alike.
    pub fn try_all(&self, kinds: &[Vec<&'a Pod>], site: &Site<'a>, way: Way) -> Option<Trial<'a>> {
        in_some_order(kinds, |kinds| self.try_in_order(kinds, site, way))
            .filter(|trial| way != Way::Displace || self.keeps_shares(trial))
    }

    fn try_in_order(
        &self,
        kinds: &[Vec<&'a Pod>],
        site: &Site<'a>,
        way: Way,
    ) -> Result<Trial<'a>, usize> {
        let mut trial: Option<Trial<'a>> = None;
        for (number, kind) in kinds.iter().enumerate() {
            let (pod, mut rest) = (kind[0], &kind[..]);
            let needed = self.world.devices.counted(&pod.spec.requests);
            let mut nodes = self.promising(site, kind, way).ok_or(number)?;
            let Trial {
                simulation,
                placements,
            } = trial.get_or_insert_with(|| Trial {
                simulation: self.simulation.clone(),
                placements: Vec::new(),
            });
            self.sort(simulation, pod, &needed, &mut nodes);
            let shortlist = if way == Way::Free {
                (kind.len() + SHORTLIST).min(nodes.len())
            } else {
                nodes.len()
            };
            // No later node is cheaper than a first one that is free, unless pods are spread there.
            let first = usize::from(way == Way::Free && kind.len() == 1 && !self.spreads(nodes[0]));
            for part in [0..first, first..shortlist, shortlist..nodes.len()] {
                let part = &nodes[part];
                if part.is_empty() {
                    continue;
                }
                let placed = simulation.place_alike(rest, part, |simulation, candidate, node| {
                    let (cost, placement) = self.bid(simulation, candidate, node, way)?;
                    let siblings = if self.spreads(node) {
                        simulation.promised_on(node).len()
                    } else {
                        0
                    };
                    Some(((cost, siblings), placement))
                });
                // Only a pod whose shared claim ties it to a full node is passed over.
                if placed
                    .iter()
                    .zip(rest)
                    .any(|((_, placement), pod)| placement.pod.uid != pod.uid)
                {
                    return Err(number);
                }
                rest = &rest[placed.len()..];
                placements.extend(placed.into_iter().map(|(_, placement)| placement));
            }
            if !rest.is_empty() {
                return Err(number);
            }
        }
        trial.ok_or(0)
    }

    /// Tries each pod on the node of its room.
    pub fn try_rooms(&self, rooms: &[(&'a Pod, &'a Node)]) -> Option<Trial<'a>> {
        let (mut simulation, mut placements) = (self.simulation.clone(), Vec::new());
        for (pod, node) in rooms {
            self.upkeep.forbidding(pod, node).is_none().then_some(())?;
            let mut candidate = simulation.candidate(pod);
            let (_, placement) = self.host(node)?.bid(&simulation, &candidate)?;
            simulation.promise(&mut candidate, &placement);
            placements.push(placement);
        }
        Some(Trial {
            simulation,
            placements,
        })
    }

    /// What it would cost to remove those who are in a trial's way.
    pub fn cost(&self, trial: &Trial<'a>) -> Cost {
        let costs = trial
            .placements
            .iter()
            .filter_map(|way| Some(self.host(way.node)?.cost(&self.simulation, &way.leaving)));
        costs.sum()
    }

    fn bid(
        &self,
        simulation: &Simulation<'a>,
        candidate: &Candidate<'a>,
        node: &'a Node,
        way: Way,
    ) -> Option<(Price, Placement<'a>)> {
        let pod = candidate.pod;
        let (price, placement) = match way {
            Way::Free => (
                Price::Nothing,
                simulation.try_on(candidate, node, |_| None::<()>)?,
            ),
            Way::Reclaim => self
                .host(node)?
                .bid(simulation, candidate)
                .map(|(cost, way)| (Price::Reclaimed(cost), way))?,
            Way::Displace => (self.displace(simulation, candidate, node))
                .map(|(cost, way)| (Price::Reclaimed(cost), way))?,
            Way::Oust => (self.oust(simulation, candidate, node))
                .map(|(cost, way)| (Price::Reclaimed(cost), way))?,
            Way::Preempt => {
                let worth = |other: &Pod| {
                    (other.spec.priority < pod.spec.priority)
                        .then_some((other.spec.priority, Reverse(other.bound)))
                };
                let placement = simulation.try_on(candidate, node, worth)?;
                let highest = placement
                    .leaving
                    .iter()
                    .map(|victim| victim.spec.priority)
                    .max();
                (
                    Price::Preempted(highest, placement.leaving.len()),
                    placement,
                )
            }
        };
        // The node is about to be closed to guests, if it is not yet.
        let is_closed =
            self.is_guests_turn() && !simulation.leaving(node).is_empty() && way == Way::Free;
        (!is_closed
            && self
                .holds
                .allow(self.world, simulation, pod, node, self.now))
        .then_some((price, placement))
    }
}

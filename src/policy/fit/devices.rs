//! Whether one node's DRA devices can serve some pods.

use std::collections::{BTreeSet, HashSet};

use crate::{
    index::{Devices, Resolved, Snapshot},
    model::{
        Node, Pod, Quantity,
        device::{Claim, ClaimSpec, Count, DeviceRequest, DeviceSelector, Slice, TraitValue},
    },
};

/// Alternatives and constraints multiply. Ways past this many are not tried.
const MAX_WAYS: usize = 256;

/// So many devices out of these, by their place in `Inventory::devices`.
#[derive(Clone)]
struct Need {
    candidates: Vec<usize>,
    count: usize,
}

/// Needs that, all met together, would serve every claim.
type Way = Vec<Need>;

struct Inventory<'a> {
    index: &'a Devices,
    slices: Vec<&'a Slice>,
    /// Each device, as a slice and its place in that.
    devices: Vec<(&'a Slice, usize)>,
}

impl<'a> Inventory<'a> {
    fn new(index: &'a Devices, node: &Node) -> Self {
        let slices: Vec<_> = index.slices_on(Some(&node.name)).collect();
        let devices = slices
            .iter()
            .flat_map(|slice| (0..slice.devices.len()).map(|place| (*slice, place)));
        Self {
            index,
            devices: devices.collect(),
            slices,
        }
    }

    fn candidates(
        &self,
        class: &str,
        selectors: &[DeviceSelector],
        takes_tainted: bool,
    ) -> Vec<usize> {
        let Some(class) = self.index.classes.get(class) else {
            return Vec::new();
        };
        let is_candidate = self.slices.iter().flat_map(|slice| {
            let set = match slice.select(&class.selectors) {
                0 => 0,
                set => set & slice.select(selectors),
            };
            (slice.devices.iter().enumerate()).map(move |(place, device)| {
                set >> place & 1 == 1 && (takes_tainted || !device.is_tainted)
            })
        });
        is_candidate
            .enumerate()
            .filter_map(|(number, is)| is.then_some(number))
            .collect()
    }

    fn need(&self, request: &DeviceRequest) -> Need {
        let candidates =
            self.candidates(&request.class, &request.selectors, request.has_tolerations);
        let is_shareable =
            |number: &usize| self.devices[*number].0.devices[self.devices[*number].1].is_shareable;
        let uses_none_up =
            !candidates.is_empty() && (request.only_watches || candidates.iter().all(is_shareable));
        let count = match request.count {
            _ if uses_none_up || self.index.is_reachable_from_afar(&request.class) => 0,
            Count::Exactly(count) => count,
            Count::All => candidates.len().max(1),
        };
        Need { candidates, count }
    }

    fn attribute(&self, number: usize, qualified: &str) -> Option<&'a TraitValue> {
        let (slice, place) = self.devices[number];
        let mut traits = slice.devices[place].traits.iter();
        traits
            .find(|one| qualified.split_once('/') == Some((&one.domain, &one.name)))
            .map(|one| &one.value)
    }

    fn ways(&self, spec: &ClaimSpec) -> Vec<Way> {
        let mut ways: Vec<Vec<(&DeviceRequest, Need)>> = vec![Vec::new()];
        for alternatives in &spec.requests {
            let choices = alternatives
                .iter()
                .map(|request| vec![(request, self.need(request))]);
            ways = combine(
                &ways,
                &choices
                    .filter(|choice| choice[0].1.is_possible())
                    .collect::<Vec<_>>(),
            );
        }
        for constraint in &spec.constraints {
            let Some(name) = &constraint.match_attribute else {
                continue;
            };
            let mut seen = HashSet::new();
            let values: Vec<_> = (0..self.devices.len())
                .filter_map(|number| self.attribute(number, name))
                .filter(|value| seen.insert(*value))
                .collect();
            let narrowed = ways.iter().flat_map(|way| {
                values.iter().map(|value| {
                    let mut way = way.clone();
                    for (_, need) in way
                        .iter_mut()
                        .filter(|(request, _)| constraint.covers(request))
                    {
                        need.candidates
                            .retain(|number| self.attribute(*number, name) == Some(value));
                    }
                    way
                })
            });
            ways = narrowed
                .filter(|way| way.iter().all(|(_, need)| need.is_possible()))
                .take(MAX_WAYS)
                .collect();
        }
        ways.into_iter()
            .map(|way| way.into_iter().map(|(_, need)| need).collect())
            .collect()
    }

    fn held_by(&self, claim: &Claim) -> Vec<usize> {
        let is_held = |(slice, place): &(&Slice, usize)| {
            let name = (&slice.devices[*place].name, &slice.pool, &slice.driver);
            claim
                .devices
                .iter()
                .any(|held| (&held.device, &held.pool, &held.driver) == name)
        };
        self.devices
            .iter()
            .enumerate()
            .filter_map(|(number, device)| is_held(device).then_some(number))
            .collect()
    }
}

impl Need {
    fn is_possible(&self) -> bool {
        self.count <= self.candidates.len()
    }
}

/// Each of `ways` with each of `choices`.
fn combine<T: Clone>(ways: &[Vec<T>], choices: &[Vec<T>]) -> Vec<Vec<T>> {
    let pairs = ways.iter().flat_map(|way| {
        choices
            .iter()
            .map(move |choice| [&way[..], choice].concat())
    });
    pairs.take(MAX_WAYS).collect()
}

/// What some pods want of one node's devices, and which of those are taken.
#[derive(Clone, Default)]
pub struct DeviceDemand<'a> {
    /// The names under which the wanted devices are counted. Empty if the pods want none.
    pub resources: BTreeSet<&'a str>,
    ways: std::rc::Rc<[Way]>,
    /// The node's claims, each with its devices.
    claims: std::rc::Rc<[(&'a Claim, Vec<usize>)]>,
    taken: Vec<bool>,
}

impl<'a> DeviceDemand<'a> {
    /// At first no device is taken, but for those that stay so whichever pods leave the node.
    pub fn new(snapshot: &'a Snapshot, node: &Node, pods: &[&'a Pod]) -> Self {
        let index = &snapshot.devices;
        if index.classes.is_empty()
            && pods
                .iter()
                .all(|pod| claims_of(index, pod).next().is_none())
        {
            return Self::default();
        }
        let inventory = Inventory::new(index, node);
        let (mut demand, mut ways) = (Self::default(), vec![Way::new()]);
        let (mut seen, mut in_use) = (HashSet::new(), HashSet::new());
        for pod in pods.iter().filter(|pod| pod.node.is_none()) {
            for resolved in claims_of(index, pod) {
                match resolved {
                    Resolved::Claim(claim) if claim.is_allocated => drop(in_use.insert(&claim.key)),
                    Resolved::Claim(claim) if !seen.insert(&claim.key) => {}
                    _ => {
                        for spec in resolved.spec().into_iter() {
                            demand.resources.extend(
                                spec.requests
                                    .iter()
                                    .flatten()
                                    .map(|request| index.resource_of(&request.class)),
                            );
                            ways = combine(&ways, &inventory.ways(spec));
                        }
                    }
                }
            }
            for (name, amount) in pod.spec.requests.iter() {
                if let Some(class) = index
                    .class_serving(name)
                    .filter(|_| is_served_by_devices(index, node, name))
                {
                    demand.resources.insert(class.resource());
                    let need = Need {
                        candidates: inventory.candidates(&class.name, &[], false),
                        count: amount.as_count(),
                    };
                    ways = combine(&ways, &[vec![need]]);
                }
            }
        }
        if demand.resources.is_empty() {
            return demand;
        }
        demand.ways = ways.into();
        demand.taken = vec![false; inventory.devices.len()];
        demand.claims = index
            .claims_on(&node.name)
            .iter()
            .map(|claim| (&**claim, inventory.held_by(claim)))
            .collect();
        demand.take(|claim| {
            claim.has_other_users
                || in_use.contains(&claim.key)
                || is_being_bound(snapshot, claim, pods)
        });
        demand
    }

    /// Takes the devices of a pod that stays. Returns whether it has any.
    pub fn keep(&mut self, resident: &Pod) -> bool {
        self.take(|claim| claim.pods.contains(&resident.uid))
    }

    fn take(&mut self, stays: impl Fn(&Claim) -> bool) -> bool {
        let mut any = false;
        for number in self
            .claims
            .iter()
            .filter(|(claim, _)| stays(claim))
            .flat_map(|(_, devices)| devices)
        {
            (self.taken[*number], any) = (true, true);
        }
        any
    }

    pub fn is_met(&self) -> bool {
        self.resources.is_empty() || self.ways.iter().any(|way| can_assign(way, &self.taken))
    }

    pub fn could_ever_be_met(&self) -> bool {
        let none = vec![false; self.taken.len()];
        self.resources.is_empty() || self.ways.iter().any(|way| can_assign(way, &none))
    }
}

pub fn claims_of<'a>(index: &'a Devices, pod: &'a Pod) -> impl Iterator<Item = Resolved<'a>> {
    let entries = pod
        .scheduling
        .iter()
        .flat_map(|scheduling| &scheduling.device_claims);
    entries
        .take(Devices::MAX_CLAIMS)
        .filter_map(|entry| index.resolve(&pod.key.namespace, entry))
}

/// Whether a container's request for this resource gets DRA devices on this node.
pub fn is_served_by_devices(index: &Devices, node: &Node, resource: &str) -> bool {
    node.allocatable.get(resource) == Quantity::ZERO && index.class_serving(resource).is_some()
}

/// The scheduler reserves a claim before it binds the pod. A claim of pods that have gone is about to be freed.
fn is_being_bound(snapshot: &Snapshot, claim: &Claim, newcomers: &[&Pod]) -> bool {
    let mut pending = snapshot.pods.pending_in(&claim.key.namespace);
    let has_resident = claim
        .node
        .iter()
        .flat_map(|node| snapshot.pods.on(node))
        .any(|pod| claim.pods.contains(&pod.uid));
    !has_resident
        && pending.any(|pod| {
            claim.pods.contains(&pod.uid) && newcomers.iter().all(|new| new.uid != pod.uid)
        })
}

/// Whether each need can have devices of its own: a bipartite matching, by augmenting paths.
fn can_assign(way: &Way, taken: &[bool]) -> bool {
    fn assign(way: &Way, need: usize, holders: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        way[need].candidates.iter().any(|&device| {
            let is_won = !std::mem::replace(&mut tried[device], true)
                && holders[device]
                    .is_none_or(|other| other != need && assign(way, other, holders, tried));
            if is_won {
                holders[device] = Some(need);
            }
            is_won
        })
    }
    let mut holders = vec![None; taken.len()];
    (way.iter().enumerate()).all(|(number, need)| {
        (0..need.count).all(|_| assign(way, number, &mut holders, &mut taken.to_vec()))
    })
}

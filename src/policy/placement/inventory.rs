//! One node's DRA devices, and the ways in which they could serve a claim.

use itertools::Itertools;

use crate::{
    index::Devices,
    model::{
        Node,
        device::{Claim, ClaimSpec, Count, DeviceRequest, DeviceSelector, Slice, TraitValue},
    },
};

/// Alternatives and constraints multiply. Ways past this many are not tried.
const MAX_WAYS: usize = 256;

/// So many devices out of these, by their place in `Inventory::devices`.
#[derive(Clone)]
pub struct Need {
    pub candidates: Vec<usize>,
    pub count: usize,
}

/// Needs that, all met together, would serve every claim.
pub type Way = Vec<Need>;

pub struct Inventory<'a> {
    index: &'a Devices,
    slices: Vec<&'a Slice>,
    /// Each device, as a slice and its place in that.
    pub devices: Vec<(&'a Slice, usize)>,
}

impl<'a> Inventory<'a> {
    pub fn new(index: &'a Devices, node: &Node) -> Self {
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

    pub fn candidates(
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
        is_candidate.positions(|is| is).collect()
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

    pub fn ways(&self, spec: &ClaimSpec) -> Vec<Way> {
        let mut ways: Vec<Vec<(&DeviceRequest, Need)>> = vec![Vec::new()];
        for alternatives in &spec.requests {
            let choices = alternatives.iter().map(|one| vec![(one, self.need(one))]);
            let possible = choices.filter(|choice| choice[0].1.is_possible());
            let pairs = ways.iter().cartesian_product(possible.collect_vec());
            ways = pairs
                .map(|(way, choice)| [&way[..], &choice].concat())
                .take(MAX_WAYS)
                .collect();
        }
        for constraint in &spec.constraints {
            let Some(name) = &constraint.match_attribute else {
                continue;
            };
            let values = (0..self.devices.len()).filter_map(|number| self.attribute(number, name));
            let pairs = ways.iter().cartesian_product(values.unique().collect_vec());
            let narrowed = pairs.map(|(way, value)| {
                let mut way = way.clone();
                for (_, need) in way.iter_mut().filter(|(one, _)| constraint.covers(one)) {
                    need.candidates
                        .retain(|number| self.attribute(*number, name) == Some(value));
                }
                way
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

    pub fn held_by(&self, claim: &Claim) -> Vec<usize> {
        let is_held = |(slice, place): &(&Slice, usize)| {
            let name = (&slice.devices[*place].name, &slice.pool, &slice.driver);
            (claim.devices.iter()).any(|held| (&held.device, &held.pool, &held.driver) == name)
        };
        self.devices.iter().positions(is_held).collect()
    }
}

impl Need {
    fn is_possible(&self) -> bool {
        self.count <= self.candidates.len()
    }
}

/// Whether each claim has a way that can be met along with the others'. The search gives up after
/// `MAX_WAYS` dead ends.
pub fn can_serve(claims: &[Vec<Way>], taken: &[bool]) -> bool {
    fn search(claims: &[Vec<Way>], chosen: &Way, taken: &[bool], dead_ends: &mut usize) -> bool {
        let Some((ways, rest)) = claims.split_first() else {
            return true;
        };
        ways.iter().any(|way| {
            *dead_ends < MAX_WAYS && {
                let chosen = [&chosen[..], way].concat();
                let is_met = can_assign(&chosen, taken) && search(rest, &chosen, taken, dead_ends);
                *dead_ends += usize::from(!is_met);
                is_met
            }
        })
    }
    search(claims, &Way::new(), taken, &mut 0)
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

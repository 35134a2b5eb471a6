//! One node's DRA devices, and the ways in which they could serve a claim.

use ahash::HashMap;
use itertools::Itertools;

use super::stock::{Costs, Grab, MAX_WAYS, Need, Stock, Way};
use crate::{
    index::Devices,
    model::{
        Name, Node, Quantity,
        device::{Claim, ClaimSpec, Count, Device, DeviceRequest, Slice, TraitValue},
    },
};

#[derive(PartialEq, Eq, Hash)]
enum Counter<'a> {
    /// The slice that declares it, its set, and its name.
    Shared(&'a Name, &'a Name, &'a str),
    /// A shareable device, and one of its capacities.
    Capacity(usize, &'a str),
    /// A value of an attribute that only one device may have, under one of the constraints so far.
    Distinct(usize, &'a TraitValue),
}

pub struct Inventory<'a> {
    index: &'a Devices,
    slices: Vec<&'a Slice>,
    devices: Vec<(&'a Slice, &'a Device)>,
    counters: HashMap<Counter<'a>, usize>,
    totals: Vec<Quantity>,
    constraints: usize,
}

impl<'a> Inventory<'a> {
    pub fn new(index: &'a Devices, node: &Node) -> Self {
        let slices: Vec<_> = index.slices_on(Some(&node.name)).collect();
        let devices =
            (slices.iter()).flat_map(|slice| slice.devices.iter().map(|device| (*slice, device)));
        Self {
            index,
            devices: devices.collect(),
            slices,
            counters: HashMap::default(),
            totals: Vec::new(),
            constraints: 0,
        }
    }

    fn counter(&mut self, counter: Counter<'a>, total: Quantity) -> usize {
        *self.counters.entry(counter).or_insert_with(|| {
            self.totals.push(total);
            self.totals.len() - 1
        })
    }

    /// With nothing taken. It comes last, since it has to know every counter that is in use.
    pub fn into_stock(mut self) -> Stock {
        let mut partitions = vec![Costs::new(); self.devices.len()];
        for (costs, (slice, device)) in partitions.iter_mut().zip(self.devices.clone()) {
            for (set, amounts) in device.partition() {
                let (home, totals) = self.index.counter_set(slice, set).unzip();
                for (name, amount) in amounts.iter() {
                    let counter = Counter::Shared(&home.unwrap_or(slice).name, set, name);
                    let total = totals.map_or(Quantity::ZERO, |totals| totals.get(name));
                    costs.push((self.counter(counter, total), amount));
                }
            }
        }
        Stock::new(partitions, self.totals)
    }

    /// `consumed` says what the share takes of each of the device's capacities, by their names.
    fn grab(
        &mut self,
        number: usize,
        consumed: impl IntoIterator<Item = (&'a str, Quantity)>,
    ) -> Grab {
        let (_, device) = self.devices[number];
        let capacities = device.shareable();
        let costs = consumed.into_iter().filter_map(|(name, amount)| {
            let total = capacities?.get(name)?.value;
            Some((self.counter(Counter::Capacity(number, name), total), amount))
        });
        Grab {
            device: number,
            is_share: capacities.is_some(),
            costs: costs.collect(),
        }
    }

    pub fn candidates(&mut self, request: &DeviceRequest) -> Vec<Grab> {
        let index = self.index;
        let is_candidate = self.slices.iter().flat_map(|slice| {
            let set = index.serving(slice, request);
            (0..slice.devices.len()).map(move |place| set >> place & 1 == 1)
        });
        let numbers = is_candidate.positions(|is| is).collect_vec();
        (numbers.into_iter())
            .filter_map(|number| {
                let (slice, device) = self.devices[number];
                Some(self.grab(number, device.share_for(&slice.driver, &request.capacity)?))
            })
            .collect()
    }

    pub fn need(&mut self, request: &DeviceRequest) -> Need {
        let candidates = self.candidates(request);
        let count = match request.count {
            _ if request.only_watches && !candidates.is_empty() => 0,
            _ if self.index.is_reachable_from_afar(&request.class) => 0,
            Count::Exactly(count) => count,
            Count::All => candidates.len().max(1),
        };
        Need { candidates, count }
    }

    fn attribute(&self, number: usize, qualified: &str) -> Option<&'a TraitValue> {
        let mut traits = self.devices[number].1.traits.iter();
        traits
            .find(|one| qualified.split_once('/') == Some((&one.domain, &one.name)))
            .map(|one| &one.value)
    }

    pub fn ways(&mut self, spec: &ClaimSpec) -> Vec<Way> {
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
            if let Some(name) = &constraint.distinct_attribute {
                self.constraints += 1;
                for (_, need) in
                    (ways.iter_mut().flatten()).filter(|(one, _)| constraint.covers(one))
                {
                    need.candidates
                        .retain_mut(|grab| self.keep_distinct(grab, name).is_some());
                }
            }
            let Some(name) = &constraint.match_attribute else {
                continue;
            };
            let values = (0..self.devices.len()).filter_map(|number| self.attribute(number, name));
            let pairs = ways.iter().cartesian_product(values.unique().collect_vec());
            let narrowed = pairs.map(|(way, value)| {
                let mut way = way.clone();
                for (_, need) in way.iter_mut().filter(|(one, _)| constraint.covers(one)) {
                    (need.candidates)
                        .retain(|grab| self.attribute(grab.device, name) == Some(value));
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

    /// `None` if the device lacks the attribute.
    fn keep_distinct(&mut self, grab: &mut Grab, attribute: &str) -> Option<()> {
        let counter = Counter::Distinct(self.constraints, self.attribute(grab.device, attribute)?);
        grab.costs
            .push((self.counter(counter, Quantity::ONE), Quantity::ONE));
        Some(())
    }

    pub fn held_by(&mut self, claim: &'a Claim) -> Vec<Grab> {
        let grabs = claim.devices.iter().filter_map(|held| {
            let number =
                (self.devices.iter()).position(|(slice, device)| held.is(slice, device))?;
            Some(self.grab(
                number,
                held.consumed.iter().flat_map(|consumed| consumed.iter()),
            ))
        });
        grabs.collect()
    }
}

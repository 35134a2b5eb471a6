//! One device of a ResourceSlice.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;

use super::{
    capacity::Capacity,
    taint::WireTaint,
    traits::{Trait, TraitValue},
};
use crate::model::{Name, Quantity, Resources, Taint, gpu};

#[derive(Debug, PartialEq)]
pub struct Device {
    pub name: Name,
    pub traits: Vec<Arc<Trait>>,
    /// Most of 40,000 devices have none.
    extras: Option<Box<Extras>>,
}

#[derive(Debug, Default, PartialEq)]
struct Extras {
    taints: Vec<Taint>,
    shareable: Option<BTreeMap<String, Capacity>>,
    partition: Vec<(Name, Resources)>,
}

impl Device {
    /// An attribute that is text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.traits.iter().find_map(|one| match &one.value {
            TraitValue::Text(text) if one.name == name => Some(&**text),
            _ => None,
        })
    }

    pub fn model(&self) -> Option<&str> {
        gpu::MODEL_ATTRIBUTES
            .iter()
            .find_map(|name| self.text(name))
    }

    pub fn taints(&self) -> &[Taint] {
        self.extras.as_ref().map_or(&[], |extras| &extras.taints)
    }

    /// Its capacities, if several claims can have it at once.
    pub fn shareable(&self) -> Option<&BTreeMap<String, Capacity>> {
        self.extras.as_ref()?.shareable.as_ref()
    }

    /// What it takes of each set of counters that it shares with other devices.
    pub fn partition(&self) -> &[(Name, Resources)] {
        self.extras.as_ref().map_or(&[], |extras| &extras.partition)
    }

    /// What a request for this capacity takes of each of its own, if it is shareable. `None` if it is too small.
    pub fn share_for(
        &self,
        driver: &Name,
        requested: &BTreeMap<String, Quantity>,
    ) -> Option<Vec<(&str, Quantity)>> {
        let has = |(name, amount): (&String, &Quantity)| {
            let wanted = Trait::new(driver, name, TraitValue::Capacity(*amount));
            let mut same = (self.traits.iter())
                .filter(|one| (&one.domain, &one.name) == (&wanted.domain, &wanted.name));
            same.any(|one| matches!(one.value, TraitValue::Capacity(whole) if *amount <= whole))
        };
        let shares = self
            .shareable()
            .into_iter()
            .flatten()
            .map(|(name, capacity)| {
                Some((&**name, capacity.consumed(requested.get(name).copied())?))
            });
        requested.iter().all(has).then(|| shares.collect())?
    }

    /// How much of it a share with these amounts is.
    pub fn part_taken<'a>(&self, consumed: impl IntoIterator<Item = (&'a str, Quantity)>) -> f64 {
        let Some(capacities) = self.shareable() else {
            return 1.0;
        };
        let decisive = gpu::SHARE_CAPACITIES
            .into_iter()
            .find(|name| capacities.contains_key(*name));
        let parts = (consumed
            .into_iter()
            .filter(|(name, _)| decisive.is_none_or(|only| only == *name)))
        .filter_map(|(name, amount)| Some(amount.as_f64() / capacities.get(name)?.value.as_f64()));
        // A share with no bound may use all of it.
        (parts.filter(|part| *part > 0.0).reduce(f64::max)).map_or(1.0, |part| part.min(1.0))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct WireDevice {
    name: Name,
    attributes: BTreeMap<String, WireAttribute>,
    capacity: BTreeMap<String, Capacity>,
    taints: Vec<WireTaint>,
    allow_multiple_allocations: bool,
    consumes_counters: Vec<WireConsumption>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireAttribute {
    bool: Option<bool>,
    int: Option<i64>,
    string: Option<String>,
    version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireConsumption {
    counter_set: Name,
    counters: WireCounters,
}

#[derive(Default, Deserialize)]
pub(super) struct WireCounters(BTreeMap<Name, Capacity>);

impl From<WireCounters> for Resources {
    fn from(WireCounters(counters): WireCounters) -> Self {
        let amounts = counters
            .into_iter()
            .map(|(name, counter)| (name, counter.value));
        amounts.collect::<BTreeMap<_, _>>().into()
    }
}

impl WireDevice {
    pub fn into_device(self, driver: &Name) -> Device {
        let attributes = self.attributes.into_iter().filter_map(|(name, wire)| {
            let value = (wire.bool.map(TraitValue::Bool))
                .or(wire.int.map(TraitValue::Int))
                .or(wire.string.map(TraitValue::Text))
                .or(wire.version.map(TraitValue::Version));
            Some((name, value?))
        });
        let capacity = (self.capacity.iter())
            .map(|(name, wire)| (name.clone(), TraitValue::Capacity(wire.value)));
        let mut traits: Vec<_> = (attributes.chain(capacity))
            .map(|(name, value)| Arc::new(Trait::new(driver, &name, value)))
            .collect();
        traits.shrink_to_fit();
        let extras = Extras {
            taints: self
                .taints
                .into_iter()
                .filter_map(WireTaint::into_taint)
                .collect(),
            shareable: self.allow_multiple_allocations.then_some(self.capacity),
            partition: (self.consumes_counters.into_iter())
                .map(|one| (one.counter_set, one.counters.into()))
                .collect(),
        };
        Device {
            name: self.name,
            traits,
            extras: (extras != Extras::default()).then(|| extras.into()),
        }
    }
}

use itertools::Itertools;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    selector::DeviceSelector,
    unit::{Device, WireCounters, WireDevice},
};
use crate::model::{Name, Resources, values::wire::Object};

/// Kubernetes allows no more in one slice.
const MAX_DEVICES: usize = DeviceSet::BITS as usize;
const MAX_VERDICTS: usize = 64;

/// Some of a slice's devices, with one bit for each.
pub type DeviceSet = u128;

/// A ResourceSlice.
#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct Slice {
    pub name: Name,
    /// `None` for devices that several nodes can reach.
    pub node: Option<Name>,
    pub driver: Name,
    /// The driver's name for a group of slices. Only those of its highest generation count.
    pub pool: Name,
    pub generation: i64,
    pub devices: Vec<Device>,
    /// What partitions of one card take from, by the name of the set.
    pub counters: Box<[(Name, Resources)]>,
    /// What each selector has picked, by its id.
    verdicts: Mutex<Vec<(u64, DeviceSet)>>,
}

impl Slice {
    /// The devices that match every selector.
    pub fn select(&self, selectors: &[DeviceSelector]) -> DeviceSet {
        let mut selected = self.devices_where(|_| true);
        for selector in selectors {
            if selected != 0 {
                selected &= self.verdict(selector);
            }
        }
        selected
    }

    fn verdict(&self, selector: &DeviceSelector) -> DeviceSet {
        let mut verdicts = self.verdicts.lock();
        if let Some((_, known)) = verdicts.iter().find(|(id, _)| *id == selector.id) {
            return *known;
        }
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.remove(0);
        }
        let verdict = self.devices_where(|device| selector.matches(&self.driver, &device.traits));
        verdicts.push((selector.id, verdict));
        verdict
    }

    pub fn devices_where(&self, test: impl Fn(&Device) -> bool) -> DeviceSet {
        let places = self.devices.iter().positions(test);
        places.fold(0, |set, place| set | 1 << place)
    }
}

type Wire = Object<WireSpec>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePool {
    name: Name,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSpec {
    driver: Name,
    pool: WirePool,
    node_name: Option<Name>,
    devices: Vec<WireDevice>,
    shared_counters: Vec<WireCounterSet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCounterSet {
    name: Name,
    counters: WireCounters,
}

impl From<Wire> for Slice {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        let devices = spec.devices.into_iter().take(MAX_DEVICES);
        let mut devices: Vec<_> = devices
            .map(|device| device.into_device(&spec.driver))
            .collect();
        devices.shrink_to_fit();
        Self {
            name: metadata.name,
            node: spec.node_name,
            devices,
            driver: spec.driver,
            pool: spec.pool.name,
            generation: spec.pool.generation,
            counters: (spec.shared_counters.into_iter())
                .map(|set| (set.name, set.counters.into()))
                .collect(),
            verdicts: Mutex::default(),
        }
    }
}

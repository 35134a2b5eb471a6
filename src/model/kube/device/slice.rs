use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    selector::DeviceSelector,
    traits::{Trait, TraitValue},
};
use crate::model::{Name, Quantity, values::wire::Object};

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
    /// What each selector has picked, by its id.
    verdicts: Mutex<Vec<(u64, DeviceSet)>>,
}

#[derive(Debug, PartialEq)]
pub struct Device {
    pub name: Name,
    pub traits: Vec<Arc<Trait>>,
    pub is_tainted: bool,
    /// Whether several claims can have it at once.
    pub is_shareable: bool,
}

impl Device {
    /// As NVIDIA's, AMD's and Intel's drivers publish it.
    pub fn model(&self) -> Option<&str> {
        self.traits.iter().find_map(|one| match &one.value {
            TraitValue::Text(text) if ["productName", "model"].contains(&&*one.name) => {
                Some(&**text)
            }
            _ => None,
        })
    }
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

    fn devices_where(&self, test: impl Fn(&Device) -> bool) -> DeviceSet {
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
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireDevice {
    name: Name,
    attributes: BTreeMap<String, WireAttribute>,
    capacity: BTreeMap<String, WireCapacity>,
    taints: Vec<WireTaint>,
    allow_multiple_allocations: bool,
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
#[serde(default)]
struct WireCapacity {
    value: Quantity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireTaint {
    effect: String,
}

impl WireDevice {
    fn into_device(self, driver: &Name) -> Device {
        let attributes = self.attributes.into_iter().filter_map(|(name, wire)| {
            let value = (wire.bool.map(TraitValue::Bool))
                .or(wire.int.map(TraitValue::Int))
                .or(wire.string.map(TraitValue::Text))
                .or(wire.version.map(TraitValue::Version));
            Some((name, value?))
        });
        let capacity = (self.capacity.into_iter())
            .map(|(name, wire)| (name, TraitValue::Capacity(wire.value)));
        let mut traits: Vec<_> = (attributes.chain(capacity))
            .map(|(name, value)| Arc::new(Trait::new(driver, &name, value)))
            .collect();
        traits.shrink_to_fit();
        Device {
            name: self.name,
            traits,
            is_tainted: (self.taints.iter())
                .any(|taint| ["NoSchedule", "NoExecute"].contains(&&*taint.effect)),
            is_shareable: self.allow_multiple_allocations,
        }
    }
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
            verdicts: Mutex::default(),
        }
    }
}

//! How much of the operator's memory each namespace takes, with the objects that its users can make
//! any number of: pods, DaemonSets, and DRA claims and their templates.

use std::{collections::BTreeSet, sync::Arc};

use ahash::HashMap;

use super::Shared;
use crate::model::{
    DaemonSet, Name, ObjectKey, Pod, Scheduling, SpecSummary,
    device::{Claim, ClaimSpec, DeviceSelector},
    weight,
};

/// What an object takes apart from its name and its parts, with its entries in indexes and work queues.
const POD_BYTES: usize = 640;
const OTHER_BYTES: usize = 384;

/// The order is that of growing size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Light,
    /// From 36 MiB, all of its new pods are sent to the webhook, so that it is ready to refuse them.
    Heavy,
    /// From 48 MiB, its new objects are refused.
    Full,
    /// From 64 MiB, which takes an outage or edits to reach, the cache keeps only the pods that
    /// have a node, and little of each.
    Overfull,
}

#[derive(Clone, Debug, Default)]
pub struct Footprints {
    by_namespace: Shared<HashMap<Name, Footprint>>,
    /// The namespaces of which the cache lacks objects, each with the name of their kind.
    left_out: Shared<BTreeSet<(Name, &'static str)>>,
}

#[derive(Clone, Debug, Default)]
struct Footprint {
    bytes: usize,
    /// By address, how many objects share a part and what it takes. The pods of a sweep pay for theirs once.
    parts: Shared<HashMap<usize, (usize, usize)>>,
}

trait Part {
    fn bytes(&self) -> usize;
}

impl Part for SpecSummary {
    fn bytes(&self) -> usize {
        weight(self)
    }
}

impl Part for Scheduling {
    fn bytes(&self) -> usize {
        weight(self)
    }
}

impl Part for ClaimSpec {
    fn bytes(&self) -> usize {
        let selectors = self
            .requests
            .iter()
            .flatten()
            .flat_map(|one| &one.selectors);
        weight(self) + selectors.map(DeviceSelector::parsed_bytes).sum::<usize>()
    }
}

/// What one object in a snapshot takes.
pub(super) struct Charge<'a> {
    key: &'a ObjectKey,
    own: usize,
    parts: [Option<&'a dyn Part>; 2],
}

impl<'a> Charge<'a> {
    pub fn pod(pod: &'a Pod) -> Self {
        let texts = (&pod.labels, &pod.workload, &pod.shown_deadline);
        Self {
            key: &pod.key,
            own: POD_BYTES + weight(&texts),
            parts: [
                Some(&*pod.spec),
                pod.scheduling.as_deref().map(|part| part as _),
            ],
        }
    }

    pub fn daemon_set(set: &'a DaemonSet) -> Self {
        Self {
            key: &set.key,
            own: OTHER_BYTES + weight(&(&set.tolerations, &set.nodes)),
            parts: [None, None],
        }
    }

    pub fn claim(claim: &'a Claim) -> Self {
        Self::template(&claim.key, &claim.spec)
    }

    pub fn template(key: &'a ObjectKey, spec: &'a Arc<ClaimSpec>) -> Self {
        Self {
            key,
            own: OTHER_BYTES,
            parts: [Some(&**spec), None],
        }
    }
}

fn address(part: &dyn Part) -> usize {
    std::ptr::from_ref(part).addr()
}

impl Footprints {
    pub fn load(&self, namespace: &str) -> Load {
        match self
            .by_namespace
            .get(namespace)
            .map_or(0, |one| one.bytes >> 20)
        {
            0..36 => Load::Light,
            36..48 => Load::Heavy,
            48..64 => Load::Full,
            _ => Load::Overfull,
        }
    }

    /// The namespaces that are not light, each with its bytes.
    pub fn heavy(&self) -> impl Iterator<Item = (&Name, usize)> {
        (self.by_namespace.iter())
            .filter(|(name, _)| self.load(name) > Load::Light)
            .map(|(name, footprint)| (name, footprint.bytes))
    }

    /// The namespaces that have room again for the objects of a kind that were left out.
    pub fn to_refill(&self) -> impl Iterator<Item = &(Name, &'static str)> {
        (self.left_out.iter()).filter(|(name, _)| self.load(name) == Load::Light)
    }

    pub(super) fn set_left_out(&mut self, namespace: &Name, kind: &'static str, is_so: bool) {
        let entry = (namespace.clone(), kind);
        if is_so {
            self.left_out.insert(entry);
        } else {
            self.left_out.remove(&entry);
        }
    }

    pub(super) fn add(&mut self, charge: &Charge<'_>) {
        let footprint = self
            .by_namespace
            .entry(charge.key.namespace.clone())
            .or_default();
        footprint.bytes += charge.own + charge.key.name.len();
        for part in charge.parts.into_iter().flatten() {
            let (users, _) = footprint.parts.entry(address(part)).or_insert_with(|| {
                let bytes = part.bytes();
                footprint.bytes += bytes;
                (0, bytes)
            });
            *users += 1;
        }
    }

    pub(super) fn remove(&mut self, charge: &Charge<'_>) {
        let Some(footprint) = self.by_namespace.get_mut(&charge.key.namespace) else {
            return;
        };
        footprint.bytes -= charge.own + charge.key.name.len();
        for part in charge.parts.into_iter().flatten().map(address) {
            match footprint.parts.get_mut(&part) {
                Some(&mut (1, bytes)) => {
                    footprint.bytes -= bytes;
                    footprint.parts.remove(&part);
                }
                Some((users, _)) => *users -= 1,
                None => {}
            }
        }
        if footprint.bytes == 0 {
            self.by_namespace.remove(&charge.key.namespace);
        }
    }
}

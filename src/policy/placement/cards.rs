//! GPUs as cards. Shares, the ledger and sums count these, and placement keeps the scheduler's units.

use std::borrow::Cow;

use ahash::HashMap;
use itertools::chain;

use super::{claims_of, devices::is_served_by_devices, holding::claims_held};
use crate::{
    index::Snapshot,
    model::{
        Node, Pod, Quantity,
        device::{Count, Device, DeviceRequest, Slice},
        gpu,
    },
};

#[derive(Clone, Debug, PartialEq)]
pub struct Cards<'a> {
    /// The node's name for whole cards of this vendor, or else the usual one.
    pub resource: Cow<'a, str>,
    pub model: Cow<'a, str>,
    pub count: f64,
}

/// The label that names the model of a node's GPUs, and its value.
pub fn model_label<'a>(snapshot: &'a Snapshot, node: &'a Node) -> Option<(&'a str, &'a str)> {
    let keys = snapshot.rules.settings.usage.model_labels.iter();
    chain(keys.map(String::as_str), [gpu::INTEL_MODEL_LABEL])
        .find_map(|key| Some((key, node.label(key).filter(|model| !model.is_empty())?)))
}

/// So many cards that are known by `resource`, or by a DRA driver of that name.
fn cards<'a>(
    snapshot: &'a Snapshot,
    node: &'a Node,
    resource: &'a str,
    device: Option<&'a Device>,
    count: f64,
) -> Cards<'a> {
    let own = node.allocatable.iter().map(|(name, _)| name);
    let of_driver = [snapshot.devices.resource_of(resource), resource];
    let is_whole = |name: &&str| gpu::is_whole(name) && gpu::vendor(name) == gpu::vendor(resource);
    let labelled = || Some(model_label(snapshot, node)?.1);
    Cards {
        resource: (chain(own, of_driver).find(is_whole))
            .map_or_else(|| gpu::card_name(resource).into(), Cow::from),
        model: gpu::model_name(
            device
                .and_then(Device::model)
                .or_else(labelled)
                .unwrap_or(gpu::UNKNOWN_MODEL),
        ),
        count,
    }
}

fn gpu_slices<'a>(
    snapshot: &'a Snapshot,
    node: &Node,
) -> impl Iterator<Item = &'a Slice> + use<'a> {
    (snapshot.devices.slices_on(Some(&node.name))).filter(|slice| gpu::is_whole(&slice.driver))
}

/// How much of a card a whole device is. Where its attributes do not say, its counters may.
fn fraction(snapshot: &Snapshot, slice: &Slice, device: &Device) -> f64 {
    let by_counters = || {
        let parts = device.partition().iter().flat_map(|(set, amounts)| {
            let totals = snapshot
                .devices
                .counter_set(slice, set)
                .map(|(_, totals)| totals);
            // A counter of 1 is a lock on a place or a mode, and says nothing of size.
            amounts.iter().filter_map(move |(name, amount)| {
                Some(
                    amount.as_f64()
                        / Some(totals?.get(name))
                            .filter(|total| *total > Quantity::ONE)?
                            .as_f64(),
                )
            })
        });
        parts.reduce(f64::max)
    };
    (gpu::device_fraction(|name| device.text(name)).or_else(by_counters))
        .map_or(1.0, |part| part.min(1.0))
}

/// What a node has. Partitions that overlap count as their one card.
pub fn cards_on<'a>(snapshot: &'a Snapshot, node: &'a Node) -> Vec<Cards<'a>> {
    let plugins = node
        .allocatable
        .iter()
        .filter(|(name, _)| gpu::is_any(name));
    let mut all: Vec<_> = plugins
        .map(|(name, amount)| {
            cards(
                snapshot,
                node,
                name,
                None,
                amount.as_f64() * node.card_fraction(name),
            )
        })
        .collect();
    let (by_plugins, mut counted) = (all.len(), HashMap::default());
    for slice in gpu_slices(snapshot, node) {
        if (all[..by_plugins].iter())
            .any(|known| gpu::vendor(&known.resource) == gpu::vendor(&slice.driver))
        {
            continue;
        }
        for device in &slice.devices {
            let mut count = fraction(snapshot, slice, device);
            if let Some((set, _)) = device.partition().first() {
                let home = snapshot
                    .devices
                    .counter_set(slice, set)
                    .map(|(home, _)| &home.name);
                let so_far = counted.entry((home, set)).or_insert(0.0);
                count = count.min(1.0 - *so_far);
                *so_far += count;
            }
            all.push(cards(snapshot, node, &slice.driver, Some(device), count));
        }
    }
    all
}

/// What a bound pod holds of its node.
pub fn cards_held<'a>(
    snapshot: &'a Snapshot,
    node: &'a Node,
    pod: &'a Pod,
) -> impl Iterator<Item = Cards<'a>> {
    let requested = (pod.spec.requests.iter())
        .filter(|(name, _)| {
            gpu::is_any(name) && !is_served_by_devices(&snapshot.devices, node, name)
        })
        .map(|(name, amount)| {
            let units = amount.min(node.allocatable.get(name)).as_f64();
            cards(snapshot, node, name, None, units * node.card_fraction(name))
        });
    let claimed =
        (claims_held(snapshot, pod).flat_map(|claim| &claim.devices)).filter_map(|held| {
            let mut devices = gpu_slices(snapshot, node)
                .flat_map(|slice| slice.devices.iter().map(move |device| (slice, device)));
            let (slice, device) = devices.find(|(slice, device)| held.is(slice, device))?;
            let share =
                device.part_taken(held.consumed.iter().flat_map(|consumed| consumed.iter()));
            Some(cards(
                snapshot,
                node,
                &slice.driver,
                Some(device),
                fraction(snapshot, slice, device) * share,
            ))
        });
    requested.chain(claimed)
}

/// The most that the pod holds on this node, or could come to.
pub fn count_cards(snapshot: &Snapshot, node: &Node, pod: &Pod) -> f64 {
    let index = &snapshot.devices;
    if pod.node.is_some() && !index.classes.is_empty() {
        return cards_held(snapshot, node, pod)
            .map(|cards| cards.count)
            .sum();
    }
    let of_request = |request: &DeviceRequest| {
        let sizes = gpu_slices(snapshot, node).flat_map(|slice| {
            let set = index.serving(slice, request);
            let devices =
                (slice.devices.iter().enumerate()).filter(move |(place, _)| set >> place & 1 == 1);
            devices.filter_map(|(_, device)| {
                let share = device.share_for(&slice.driver, &request.capacity)?;
                Some(fraction(snapshot, slice, device) * device.part_taken(share))
            })
        });
        match request.count {
            _ if request.only_watches => 0.0,
            Count::Exactly(count) => sizes.fold(0.0, f64::max) * Quantity::whole(count).as_f64(),
            Count::All => sizes.sum(),
        }
    };
    let requested =
        pod.spec
            .requests
            .iter()
            .map(|(name, amount)| match index.class_serving(name) {
                Some(class) if !node.allocatable.has_any(name) => {
                    of_request(&DeviceRequest::plain(&class.name, amount.as_count()))
                }
                _ if gpu::is_any(name) && node.allocatable.has_any(name) => {
                    amount.as_f64() * node.card_fraction(name)
                }
                _ => 0.0,
            });
    let specs = claims_of(index, pod).filter_map(crate::index::Resolved::spec);
    let claimed = (specs.flat_map(|spec| &spec.requests))
        .map(|alternatives| alternatives.iter().map(of_request).fold(0.0, f64::max));
    requested.chain(claimed).sum()
}

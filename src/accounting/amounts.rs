//! What a node has and what its pods take, with the model of each GPU.

use crate::{
    model::{Name, Node, Pod, Quantity, gpu},
    policy::{Class, World, placement::devices_of},
};

/// A kubelet can invent resource names, and each would make every report larger.
pub const MAX_RESOURCES: usize = 12;
const MAX_NAME: usize = 100;
/// Only the metrics have these.
const NOT_REPORTED: [&str; 4] = [
    "pods",
    "ephemeral-storage",
    "hugepages-",
    "attachable-volumes-",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Amount {
    pub resource: Name,
    /// Only a GPU, or a part of one, has a model.
    pub model: Option<Name>,
    pub quantity: Quantity,
}

/// What a pod has on its node, and as whom. Many pods share one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Holding {
    /// `Spot` stands for what is lent. It is not always the pod's own class; see `counted_as`.
    pub class: Class,
    pub namespace: Name,
    pub amounts: Box<[Amount]>,
}

pub fn is_reported(resource: &str) -> bool {
    let is_dull = |prefix: &&str| resource.starts_with(prefix) && !resource.contains('/');
    resource.len() <= MAX_NAME && !NOT_REPORTED.iter().any(is_dull)
}

/// What a node has, as far as reports and status show it. CPU, memory and GPUs come first.
pub fn offered(world: &World, node: &Node) -> Vec<Amount> {
    let mut labels = world.rules.settings.usage.model_labels.iter();
    let labelled = labels.find_map(|key| node.label(key).filter(|model| !model.is_empty()));
    let mut amounts: Vec<Amount> = Vec::new();
    let mut add = |resource: &str, model: Option<&str>, quantity: Quantity| {
        let model = gpu::is_any(resource).then(|| model.or(labelled).unwrap_or(gpu::UNKNOWN_MODEL));
        let is_same =
            |other: &&mut Amount| *other.resource == *resource && other.model.as_deref() == model;
        match amounts.iter_mut().find(is_same) {
            Some(other) => other.quantity = other.quantity.plus(quantity),
            None => amounts.push(Amount {
                resource: resource.into(),
                model: model.map(Name::from),
                quantity,
            }),
        }
    };
    let reported = (node.allocatable.iter()).filter(|(name, _)| is_reported(name));
    for (name, amount) in reported.take(MAX_RESOURCES * 4) {
        add(name, None, amount);
    }
    let devices = &world.devices;
    for slice in devices.slices_on(Some(&node.name)) {
        for (resource, set) in devices.resources_in(slice) {
            if !is_reported(resource) || node.allocatable.get(resource) != Quantity::ZERO {
                continue;
            }
            let selected =
                (slice.devices.iter().enumerate()).filter(|(index, _)| set & 1 << index != 0);
            for (_, device) in selected {
                add(resource, device.model(), Quantity::ONE);
            }
        }
    }
    amounts.sort_by_key(|amount| (amount.resource.contains(['/', '.']), amount.model.is_none()));
    amounts.truncate(MAX_RESOURCES);
    amounts
}

/// What a node has, with the resources that only the metrics have.
pub(super) fn metered(world: &World, node: &Node) -> Vec<Amount> {
    let others =
        (node.allocatable.iter()).filter(|(name, _)| !is_reported(name) && name.len() <= MAX_NAME);
    let others = others.take(MAX_RESOURCES).map(|(name, quantity)| Amount {
        resource: name.into(),
        model: None,
        quantity,
    });
    offered(world, node).into_iter().chain(others).collect()
}

/// How much of one resource these are, whatever their models.
pub(super) fn sum_of(amounts: &[Amount], resource: &str) -> Quantity {
    let alike = amounts.iter().filter(|like| *like.resource == *resource);
    alike.map(|like| like.quantity).sum()
}

/// What a bound pod takes of what its node has `offered`. With `nodeName` it can request any
/// amount, so none counts for more than the node has.
pub fn taken(world: &World, offered: &[Amount], pod: &Pod) -> Vec<Amount> {
    let requests = world.devices.counted(&pod.spec.requests);
    let requested = requests.iter().filter_map(|(name, amount)| {
        let like = offered.iter().find(|like| *like.resource == *name)?;
        Some(Amount {
            quantity: amount.min(sum_of(offered, name)),
            ..like.clone()
        })
    });
    let claimed = devices_of(world, pod).filter_map(|held| {
        let slices = world.devices.slices_on(pod.node.as_ref());
        let mut devices = (slices
            .filter(|slice| (&slice.driver, &slice.pool) == (&held.driver, &held.pool)))
        .flat_map(|slice| &slice.devices);
        let model = devices
            .find(|device| device.name == held.device)
            .and_then(|device| device.model());
        let resource = world.devices.resource_of(&held.class);
        let alike = (offered.iter()).filter(|like| *like.resource == *resource);
        let like = alike.max_by_key(|like| like.model.as_deref() == model)?;
        Some(Amount {
            quantity: Quantity::ONE,
            ..like.clone()
        })
    });
    requested.chain(claimed).collect()
}

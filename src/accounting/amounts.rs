//! What a node has and what its pods take, with the model of each GPU.

use std::sync::Arc;

use crate::{
    model::{Name, Node, Pod, Quantity, device::Claim, gpu},
    policy::World,
};

/// A kubelet can invent resource names, and each would make every report larger.
pub const MAX_RESOURCES: usize = 12;
const MAX_NAME: usize = 100;
const NOT_COUNTED: [&str; 4] = [
    "pods",
    "ephemeral-storage",
    "hugepages-",
    "attachable-volumes-",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Amount {
    pub resource: Name,
    /// Only a GPU, or a part of one, has a model.
    pub model: Option<Name>,
    /// In cores, bytes or devices.
    pub quantity: f64,
}

pub fn is_counted(resource: &str) -> bool {
    let is_dull = |prefix: &&str| resource.starts_with(prefix) && !resource.contains('/');
    resource.len() <= MAX_NAME && !NOT_COUNTED.iter().any(is_dull)
}

/// What a node has. CPU, memory and GPUs come first.
pub fn offered(world: &World, node: &Node) -> Vec<Amount> {
    let mut labels = world.rules.settings.usage.model_labels.iter();
    let labelled = labels.find_map(|key| node.label(key).filter(|model| !model.is_empty()));
    let mut amounts: Vec<Amount> = Vec::new();
    let mut add = |resource: &str, model: Option<&str>, quantity: f64| {
        let model = gpu::is_any(resource).then(|| model.or(labelled).unwrap_or(gpu::UNKNOWN_MODEL));
        let is_same =
            |other: &&mut Amount| *other.resource == *resource && other.model.as_deref() == model;
        match amounts.iter_mut().find(is_same) {
            Some(other) => other.quantity += quantity,
            None => amounts.push(Amount {
                resource: resource.into(),
                model: model.map(Name::from),
                quantity,
            }),
        }
    };
    for (name, amount) in node
        .allocatable
        .iter()
        .filter(|(name, _)| is_counted(name))
        .take(MAX_RESOURCES * 4)
    {
        add(name, None, amount.as_f64());
    }
    let devices = &world.devices;
    for slice in devices.slices_on(Some(&node.name)) {
        for (resource, set) in devices.resources_in(slice) {
            if !is_counted(resource) || node.allocatable.get(resource) != Quantity::ZERO {
                continue;
            }
            let selected =
                (slice.devices.iter().enumerate()).filter(|(index, _)| set & 1 << index != 0);
            for (_, device) in selected {
                add(resource, device.model(), 1.0);
            }
        }
    }
    amounts.sort_by_key(|amount| (amount.resource.contains(['/', '.']), amount.model.is_none()));
    amounts.truncate(MAX_RESOURCES);
    amounts.shrink_to_fit();
    amounts
}

/// How much of one resource these are, whatever their models.
pub fn sum_of(amounts: &[Amount], resource: &str) -> f64 {
    let alike = amounts.iter().filter(|like| *like.resource == *resource);
    alike.fold(0.0, |sum, like| sum + like.quantity)
}

/// What a pod requests of what its node has `offered`. With `nodeName`, it can ask for any amount.
pub(super) fn requested(world: &World, offered: &[Amount], pod: &Pod) -> Vec<Amount> {
    let requests = world.devices.counted(&pod.spec.requests);
    let amounts = requests.iter().filter_map(|(name, amount)| {
        let like = offered.iter().find(|like| *like.resource == *name)?;
        Some(Amount {
            quantity: amount.as_f64().min(sum_of(offered, name)),
            ..like.clone()
        })
    });
    amounts.collect()
}

/// The pods on a node, each with the DRA devices that it has claimed. A claim that several pods
/// share counts for the first of them.
pub(super) fn claimed<'a>(
    world: &'a World,
    node: &Node,
    offered: &[Amount],
) -> impl Iterator<Item = (&'a Arc<Pod>, Vec<Amount>)> {
    let claims = world.devices.claims_on(&node.name).iter();
    let mut claims: Vec<_> = claims.filter(|claim| !claim.serves_request).collect();
    world.pods.on(&node.name).map(move |pod| {
        let held = claims.extract_if(.., |claim| claim.pods.contains(&pod.uid));
        (
            pod,
            held.flat_map(|claim| devices_of(world, node, offered, claim))
                .collect(),
        )
    })
}

fn devices_of<'a>(
    world: &'a World,
    node: &'a Node,
    offered: &'a [Amount],
    claim: &'a Claim,
) -> impl Iterator<Item = Amount> {
    claim.devices.iter().filter_map(move |held| {
        let slices = world.devices.slices_on(Some(&node.name));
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
            quantity: 1.0,
            ..like.clone()
        })
    })
}

/// Each pod on a node, with all that it takes of what the node has `offered`.
pub fn taken_by_pod<'a>(
    world: &'a World,
    node: &Node,
    offered: &[Amount],
) -> impl Iterator<Item = (&'a Arc<Pod>, Vec<Amount>)> {
    claimed(world, node, offered).map(|(pod, mut amounts)| {
        amounts.extend(requested(world, offered, pod));
        (pod, amounts)
    })
}

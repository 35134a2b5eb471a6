//! Which GPUs a gang has to keep to.

use crate::{
    model::{Node, Pod, gpu},
    policy::{World, placement::model_label},
};

/// The model of a node's GPUs, with the label that names it if one does.
pub fn model_of<'a>(world: &'a World, node: &'a Node) -> Option<(Option<&'a str>, &'a str)> {
    let labelled = model_label(world, node).map(|(key, model)| (Some(key), model));
    labelled.or_else(|| {
        let mut devices = world
            .devices
            .slices_on(Some(&node.name))
            .flat_map(|slice| &slice.devices);
        Some((None, devices.find_map(|device| device.model())?))
    })
}

pub fn uses_gpus(pod: &Pod) -> bool {
    pod.spec.claims_devices || pod.spec.requests.iter().any(|(name, _)| gpu::is_any(name))
}

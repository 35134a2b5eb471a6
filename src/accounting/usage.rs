use std::collections::BTreeMap;

use crate::{
    model::{Holder, Name, Node, Quantity, Resources},
    policy::{Class, Entitlement, World},
};

/// A kubelet can invent resource names, and each would be another series.
const MAX_RESOURCES: usize = 32;

/// What the pods on some nodes request, by class and namespace. Terminating pods count, as they do
/// for the scheduler.
#[derive(Clone, Debug, Default)]
pub struct Usage(pub BTreeMap<(Class, Name), Resources>);

impl Usage {
    pub fn of<'a>(world: &World, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut usage = Self::default();
        for node in nodes {
            let pool = world.pool_of(&node.name);
            let devices = &world.devices;
            let mut claims: Vec<_> = devices
                .claims_on(&node.name)
                .iter()
                .filter(|claim| !claim.serves_request)
                .collect();
            for pod in world.pods.on(&node.name) {
                let class =
                    Entitlement::of_pod(&world.rules, pod).class_on(pool.map(AsRef::as_ref));
                let key = (class, pod.key.namespace.clone());
                let requested = usage.0.entry(key).or_default();
                requested.add(&devices.counted(&pod.spec.requests));
                // A claim that several pods share counts for the first of them.
                for claim in claims.extract_if(.., |claim| claim.pods.contains(&pod.uid)) {
                    for device in &claim.devices {
                        requested.increase(devices.resource_of(&device.class), Quantity::ONE);
                    }
                }
            }
        }
        usage
    }

    /// What the pods of one class request of one resource.
    pub fn requested(&self, class: Class, resource: &str) -> Quantity {
        (self.0.iter())
            .filter(|((other, _), _)| *other == class)
            .map(|(_, requests)| requests.get(resource))
            .fold(Quantity::ZERO, Quantity::plus)
    }
}

/// The allocatable resources of a holder's nodes that are counted. Kubernetes' own come first.
pub fn metered_resources(world: &World, holder: &Holder) -> Vec<(String, Quantity)> {
    let mut amounts: Vec<_> = (world.allocatable(holder).iter())
        .map(|(name, amount)| (name.to_owned(), amount))
        .collect();
    amounts.sort_by_key(|(name, _)| name.contains(['/', '.']));
    amounts.truncate(MAX_RESOURCES);
    amounts
}

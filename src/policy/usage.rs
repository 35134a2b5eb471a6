use std::collections::BTreeMap;

use super::{Class, World};
use crate::model::{Holder, Name, Resources};

/// Requested resources by class and namespace.
pub type Usage = BTreeMap<(Class, Name), Resources>;

/// What the pods on a holder's nodes request. Terminating pods count, as they do for the scheduler.
pub fn usage_of(world: &World, holder: &Holder) -> Usage {
    let pool = world.rules.pool(holder.as_str()).map(AsRef::as_ref);
    let mut usage = Usage::new();
    for pod in world
        .held_by(holder)
        .flat_map(|node| world.pods.on(&node.name))
    {
        let key = (
            Class::of(pod, pool, &world.rules),
            pod.key.namespace.clone(),
        );
        usage.entry(key).or_default().add(&pod.shape.requests);
    }
    usage
}

//! Tells owners that the node they run on has a maintenance ahead.

use super::Context;
use crate::{
    model::Pod,
    policy::{Class, ManagedNode, World, queue::latest_end},
};

/// Kubernetes keeps an Event for only an hour, so it is told again as the node closes, and as the maintenance begins.
pub fn tell(cx: &Context, world: &World, managed: &ManagedNode<'_>, pod: &Pod) {
    let Some(window) = managed.maintenance else {
        return;
    };
    let ends_before =
        latest_end(world, pod, managed.node, managed.now).is_some_and(|end| end <= window.start);
    if managed.class_of(pod) == Class::Owner && !ends_before {
        let stage = match () {
            () if window.start <= managed.now => "is in",
            () if managed.is_closed_for_maintenance() => "is about to have",
            () => "will have",
        };
        let message = format!(
            "Node {} {stage} the maintenance {}, from {} to {}. Condo does not evict this pod, but the work on the machine may stop it",
            managed.node.name, window.name, window.start, window.end
        );
        cx.events.warn(pod, "Maintenance", message);
    }
}

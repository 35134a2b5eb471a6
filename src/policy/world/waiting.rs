//! Which pods wait for room on a pool.

use crate::{
    index::Rules,
    model::{Pod, Pool, Room},
    policy::{Class, Entitlement, ManagedNode, World},
};

/// Whether it may preempt, and the model knows enough of it.
pub fn may_have_room(pod: &Pod) -> bool {
    !pod.is_abridged()
        && !pod.spec.never_preempts
        && !pod.wait.as_ref().is_some_and(|wait| wait.lacks_volume)
}

pub fn is_waiting(pod: &Pod) -> bool {
    pod.wait.is_some() && pod.termination.is_none() && !pod.finished && may_have_room(pod)
}

pub fn waits_for(rules: &Rules, pool: &Pool, pod: &Pod) -> bool {
    let entitlement = Entitlement::of_pod(rules, pod);
    is_waiting(pod)
        && match pod.node {
            Some(_) => entitlement.class_on(Some(pool)) == Class::Owner,
            None => entitlement.pools().iter().any(|other| other.id == pool.id),
        }
}

/// The owner of a room, if it still waits for it.
pub fn owner_of<'a>(
    managed: &ManagedNode<'_>,
    room: &Room,
    pod: Option<&'a Pod>,
) -> Option<&'a Pod> {
    if room.for_guest {
        return pod
            .filter(|pod| pod.uid == room.uid && pod.is_queued() && pod.termination.is_none());
    }
    let (pod, pool) = pod.zip(managed.pool())?;
    let is_here = pod.node.iter().all(|node| *node == managed.node.name);
    let waits = if room.queued {
        let mut pools = Entitlement::of_pod(managed.rules, pod).pools().into_iter();
        pod.is_queued() && pod.termination.is_none() && pools.any(|other| other.id == pool.id)
    } else {
        waits_for(managed.rules, pool, pod)
    };
    (pod.uid == room.uid && is_here && waits).then_some(pod)
}

/// Whether Condo or the scheduler is making room on this node. A guest that came past the scheduler
/// now could reach the kubelet just before the owner, which would then fail for want of room.
pub fn is_being_cleared(world: &World, pool: &Pool, node: &str) -> bool {
    let is_coming = |pod: &Pod| {
        pod.nominated_node().is_some_and(|name| **name == *node)
            && waits_for(&world.rules, pool, pod)
    };
    world.rooms_on(node).iter().any(|room| !room.in_vain)
        || world.pods.nominated().any(|pod| is_coming(pod))
}

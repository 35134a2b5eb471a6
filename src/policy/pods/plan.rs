//! The next step for one pod.

use jiff::Timestamp;

use super::{eviction::plan_bound_pod, pending::plan_pending_pod};
use crate::{
    index::Rules,
    model::{DaemonSet, Holder, Name, Node, Pod, Reason, Room},
    policy::{
        Assignment, ManagedNode, PodPlan, Removal, Step, World, world::assignment::assign,
        world::waiting::owner_of,
    },
};

/// `daemon_set` is the one that the pod names as its owner. It and the pod may be newer than `world`.
pub fn plan_pod(
    world: &World,
    pod: &Pod,
    daemon_set: Option<&DaemonSet>,
    now: Timestamp,
) -> PodPlan {
    match &pod.node {
        None => plan_pending_pod(world, pod),
        Some(node) if matches!(world.assignment(node), Assignment::Frozen(_)) => PodPlan::default(),
        // The node may be about to register again.
        Some(node)
            if !world.nodes.contains_key(node)
                && world.rules.deletions.nodes.contains_key(node) =>
        {
            PodPlan::default()
        }
        Some(node) => {
            let (mut managed, landed) = (
                world.managed_node(node, now),
                world.slow_writes.notice_landed(pod),
            );
            // A pod makes way only once that is on record, and for as long as it is still the plan.
            if let Some(managed) = &mut managed
                && !world
                    .rooms_on(node)
                    .iter()
                    .any(|room| room.leaving.contains(&pod.uid))
            {
                managed.rooms.clear();
            }
            if let Some(managed) = &mut managed {
                managed.gang_is_broken = world.broken_gangs.include(pod);
            }
            plan_bound_pod(managed.as_ref(), pod, daemon_set, landed)
        }
    }
}

/// Decides again on a removal, from objects that were just read from the API server. If the pod
/// still has to go, the answer is how, and who holds its node. `owner` is one that it makes way for.
/// Only the node's [`ManagedNode::crowding`] comes from the cache.
pub fn confirm_removal(
    rules: &Rules,
    (node, crowding): (&Node, Vec<Name>),
    pod: &Pod,
    daemon_set: Option<&DaemonSet>,
    owner: Option<&Pod>,
    now: Timestamp,
) -> Option<(Removal, Holder)> {
    let assignment = assign(rules, node);
    let mut managed = ManagedNode::new(rules, node, assignment.effective()?, None, now);
    managed.crowding = crowding;
    managed.gang_is_broken = pod
        .notice
        .iter()
        .any(|notice| notice.reason == Reason::GangBroken);
    let is_wanted = |room: &&Room| owner_of(&managed, room, owner).is_some();
    managed.rooms = managed.rooms.iter().filter(is_wanted).cloned().collect();
    match plan_bound_pod(Some(&managed), pod, daemon_set, None).step? {
        Step::Remove(removal) => Some((removal, managed.holder())),
        _ => None,
    }
}

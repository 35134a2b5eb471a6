//! Plans rooms for waiting owners. The node controller then records them and closes the node, and
//! the pod controller removes whoever the record says is in the way.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use tracing::info;

use super::{Context, Outcome, in_millis, work_queue::Lane};
use crate::{
    index::Kind,
    model::{Holder, Name, Pod, Room},
    policy::{Entitlement, World, may_need_rooms, plan_rooms},
};

/// Changes within this time share one round.
const BATCH_MILLIS: u64 = 100;
const RETRY_MILLIS: u64 = 1000;

pub fn push(cx: &Context, holder: Holder) {
    cx.rooms.push_at(holder, in_millis(BATCH_MILLIS));
}

/// Queues the pools that a pending pod may wait for.
pub fn push_for(cx: &Context, world: &World, pod: &Pod) {
    if pod.wait.is_some() && pod.node.is_none() {
        for pool in Entitlement::of_pod(&world.rules, pod).pools() {
            push(cx, pool.holder());
        }
    }
}

pub async fn reconcile(cx: Arc<Context>, holder: Holder) -> Outcome {
    if !may_need_rooms(&cx.cache.read(), &holder) {
        cx.room_memory.lock().remove(&holder);
        return Ok(None);
    }
    let pool = holder.clone();
    let (changes, wake) = cx.on_copy(move |cx, world| plan(cx, world, &pool)).await;
    for (node, rooms) in changes {
        set(&cx, &holder, node, rooms, false);
    }
    Ok(wake)
}

/// See [`World::set_rooms`].
pub fn set(cx: &Context, holder: &Holder, node: Name, rooms: Vec<Room>, queued: bool) {
    cx.cache.set_rooms(holder, node.clone(), rooms, queued);
    cx.nodes
        .assign(&node, Some(holder.clone()))
        .push(node, Lane::Urgent);
}

fn plan(
    cx: &Context,
    world: &World,
    holder: &Holder,
) -> (BTreeMap<Name, Vec<Room>>, Option<Timestamp>) {
    let is_current = [Kind::POD, Kind::NODE, Kind::CLAIM, Kind::SLICE]
        .into_iter()
        .all(|kind| cx.cache.is_synced(kind));
    let memory = cx.room_memory.lock().remove(holder).unwrap_or_default();
    let plan = plan_rooms(world, holder, &memory, Timestamp::now());
    if !plan.memory.is_empty() {
        cx.room_memory.lock().insert(holder.clone(), plan.memory);
    }
    for other in plan.referrals {
        cx.rooms.push_at(other, in_millis(RETRY_MILLIS));
    }
    if !is_current && !plan.changes.is_empty() {
        return (BTreeMap::new(), Some(in_millis(RETRY_MILLIS)));
    }
    for (node, room) in &plan.news {
        tell(cx, world, holder, node, room);
    }
    (plan.changes, plan.wake)
}

/// For a room that begins, or has proved to be in vain.
pub fn tell(cx: &Context, world: &World, holder: &Holder, node: &Name, room: &Room) {
    if room.for_guest {
        return info!(pod = %room.owner, %node, leaving = room.leaving.len(), "displacing guests");
    }
    cx.metrics.actions.lock().note_room(holder, room);
    let Some(owner) = world.pods.get(&room.owner).map(AsRef::as_ref) else {
        return;
    };
    if room.in_vain {
        info!(pod = %owner.key, %node, "made room in vain");

        let message = format!(
            "Condo made room on node {node}, but this pod did not take it. The scheduler says: {}",
            owner.scheduler_message().unwrap_or("nothing")
        );
        cx.events.warn(owner, "RoomMadeInVain", message);
    } else {
        info!(pod = %owner.key, %node, leaving = room.leaving.len(), "making room");
        let why = if room.whole_node {
            "This pod seems to fit, but the scheduler refuses it, so all spot pods leave one node. "
        } else {
            ""
        };
        let message = format!(
            "{why}Node {node} is closed to spot pods until this pod has its room. Pods that have to leave: {}",
            room.leaving.len()
        );
        cx.events.note(owner, "MakingRoom", message);
    }
}

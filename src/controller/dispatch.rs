//! Turns changes in the cache into work, and tells of what happened to pods.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::info;

use super::{Context, Outcome, in_millis, pods, queue, review, rooms, work_queue::Lane};
use crate::{
    api::Tier,
    index::Delta,
    metrics::NO_LABELS,
    model::{Holder, ObjectKey, Pod, RuleKey},
    policy::{Class, Departure, Entitlement, ManagedNode, Touched, Update, World, departure},
    publish::status::waits_from,
};

/// Status and usage are worked out afresh each time, so changes within this time share one round.
const BATCH_MILLIS: u64 = 200;
/// Changes to pending pods are many, so those within this longer time share one round.
const WAITING_MILLIS: u64 = 1000;
/// A pod that has just got `DisruptionTarget` is about to be deleted. Looking at it before the cache
/// shows the delete would cost a needless read, so the look waits this long.
const DELETE_MILLIS: u64 = 1000;

pub async fn run(cx: Arc<Context>, mut updates: UnboundedReceiver<Update>) {
    // A new leader looks at everything once. Rooms come first, since those on record may be out of date.
    let holders = cx.cache.read().holders();
    for holder in holders {
        if let Ok(Some(wake)) = rooms::reconcile(cx.clone(), holder.clone()).await {
            cx.rooms.push_at(holder, wake);
        }
        tokio::task::coop::consume_budget().await;
    }
    let nodes = cx.cache.read().nodes.keys().cloned().collect();
    let (delta, touched) = (Delta::Settings, Touched::Everything);
    dispatch(
        &cx,
        Update {
            delta,
            nodes,
            touched,
        },
    );
    for pod in cx.cache.copy().pods.pending() {
        await_answer(&cx, pod);
    }
    while let Some(update) = updates.recv().await {
        dispatch(&cx, update);
    }
}

fn await_answer(cx: &Context, pod: &Pod) {
    if pod.node.is_none() && waits_from(pod) > Timestamp::now() {
        cx.unanswered.push_at(pod.key.clone(), waits_from(pod));
    }
}

pub async fn still_unanswered(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let world = cx.cache.read();
    if let Some(pod) = world.pods.get(&key) {
        pending_pod_changed(&cx, &world, pod);
    }
    Ok(None)
}

fn dispatch(cx: &Context, update: Update) {
    let mut lane = Lane::Normal;
    if !matches!(update.delta, Delta::Pod(..)) {
        queue::world_changed(cx, &cx.cache.read(), &update);
    }
    match update.delta {
        Delta::Pod(old, new) => {
            let world = cx.cache.read();
            for pod in update.nodes.iter().flat_map(|node| world.pods.on(node)) {
                pods::push_if_due(cx, &world, pod);
            }
            queue::pod_changed(cx, &world, old.as_deref(), new.as_deref());
            return pod_changed(cx, &world, old.as_ref(), new.as_ref());
        }
        Delta::Quota { .. } => return,
        Delta::Claim { namespace, node } => {
            return claim_changed(cx, &cx.cache.read(), &namespace, node.as_deref());
        }
        Delta::RuleStatus(key) => {
            if let RuleKey::Pool(id) = &key {
                cx.usages.push_at(id.clone(), in_millis(BATCH_MILLIS));
            }
            return cx.statuses.push_at(key, in_millis(BATCH_MILLIS));
        }
        Delta::DaemonSet(key) => return review::push_daemon_set(cx, key),
        // Somebody may have removed a taint, and its repair must not wait behind a mass change.
        Delta::Node(..) => lane = Lane::Urgent,
        Delta::Settings | Delta::Rule { .. } => cx.priority.push((), Lane::Normal),
        _ => {}
    }
    let world = cx.cache.read();
    for node in update.nodes {
        let holder = world.assignment(&node).holder();
        cx.nodes.assign(&node, holder).push(node, lane);
    }
    review::push(cx, update.touched);
}

/// For a change to the pods or claims on one of the holder's nodes.
fn occupancy_changed(cx: &Context, holder: Holder) {
    if let Holder::Pool(id) = &holder {
        // Timers share one lane, so these writes go one at a time.
        cx.usages.push_at(id.clone(), in_millis(BATCH_MILLIS));
        rooms::push(cx, holder);
    }
}

fn claim_changed(cx: &Context, world: &World, namespace: &str, node: Option<&str>) {
    if let Some(holder) = node.and_then(|node| world.assignment(node).holder()) {
        occupancy_changed(cx, holder);
    } else {
        // A waiting pod may have lacked this claim.
        let pools = (world.rules.pools()).filter(|pool| world.rules.is_member(pool, namespace));
        pools.for_each(|pool| rooms::push(cx, pool.holder()));
    }
}

fn pod_changed(cx: &Context, world: &World, old: Option<&Arc<Pod>>, new: Option<&Arc<Pod>>) {
    let now = Timestamp::now();
    for pod in old.into_iter().chain(new) {
        rooms::push_for(cx, world, pod);
        pending_pod_changed(cx, world, pod);
    }
    if let (Some(gone), None) = (old, new) {
        cx.needless_steps.lock().remove(&gone.key);
    }
    if let Some(pod) = new {
        await_answer(cx, pod);
        let is_marked = pod.disruption.is_some() && old.is_some_and(|old| old.disruption.is_none());
        if is_marked && pod.notice.is_some() {
            cx.pods.retry_in(pod.key.clone(), DELETE_MILLIS);
        } else {
            pods::push_if_due(cx, world, pod);
        }
    }
    // After a re-list, `old` may be an earlier pod of the same name, on another node.
    let old_node = old.and_then(|pod| pod.node.as_ref());
    let new_node = new
        .and_then(|pod| pod.node.as_ref())
        .filter(|node| Some(*node) != old_node);
    for (node, pod) in old_node.zip(old).into_iter().chain(new_node.zip(new)) {
        let Some(managed) = world.managed_node(node, now) else {
            continue;
        };
        let holder = managed.holder();
        if managed.staged_taints().next().is_some() {
            if old.zip(new).is_some_and(|(old, new)| old.spec != new.spec) {
                cx.staging.reset(node);
            }
            cx.nodes.push(node.clone(), Lane::Normal);
        }
        if let Holder::Pool(id) = &holder
            && (managed.evicting_taints().next().is_some()
                || managed.is_closed()
                || managed.class_of(pod) == Class::System
                || (pod.spec.daemon_set.is_some()
                    && managed.effective.grant.limits.max_priority == Tier::High)
                || managed.is_level_with_owners(pod))
        {
            cx.statuses
                .push_at(RuleKey::Pool(id.clone()), in_millis(BATCH_MILLIS));
        }
        if Some(node) == old_node {
            tell_of_departure(cx, &managed, pod, new.map(AsRef::as_ref));
        } else if old.is_some() && managed.class_of(pod) == Class::Owner {
            let wait = pod.bound.duration_since(pod.created);
            cx.metrics.actions.lock().note_wait(&holder, wait);
            super::maintenance::tell(cx, world, &managed, pod);
        }
        occupancy_changed(cx, holder);
    }
}

/// Most pods are bound at once, and change no status.
fn pending_pod_changed(cx: &Context, world: &World, pod: &Pod) {
    if pod.node.is_some() || waits_from(pod) > Timestamp::now() {
        return;
    }
    let entitlement = Entitlement::of_pod(&world.rules, pod);
    if entitlement.class() == Class::System && pod.wait.is_some() && pod.spec.daemon_set.is_none() {
        review::push_helper(cx);
    }
    for pool in entitlement.pools() {
        cx.waits.push_at(pool.id.clone(), in_millis(WAITING_MILLIS));
    }
}

#[tracing::instrument(name = "dispatch", skip_all, fields(object = %old.key))]
fn tell_of_departure(cx: &Context, managed: &ManagedNode<'_>, old: &Pod, new: Option<&Pod>) {
    let Some(departure) = departure(old, new, managed.now) else {
        return;
    };
    let (holder, node) = (managed.holder(), &managed.node.name);

    match departure {
        Departure::Preempted => {
            info!(pod = %old.key, %node, pool = %holder, "preempted");
            let message = format!(
                "A pod of higher priority needs node {node} ({holder}). Preemption gives no notice but SIGTERM and the grace period"
            );
            cx.events.warn(old, "PreemptedFromPool", message);
        }
        Departure::Evicted(notice) => {
            let late = managed.now.duration_since(notice.deadline).as_secs_f64();
            (cx.metrics.lateness.with_label_values(NO_LABELS)).observe(late);
            info!(pod = %old.key, %node, pool = %holder, reason = %notice.reason, "evicted");
            let message = format!("{}: {}", notice.reason, notice.explanation);
            cx.events.warn(old, "Evicted", message);
        }
    }
}

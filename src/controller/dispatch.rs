//! Turns changes in the cache into work, and counts what happened to pods.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::info;

use super::{Context, events::Subject, in_millis, pods, queue::Lane};
use crate::{
    metrics::NO_LABELS,
    model::{Holder, Key, Name, Pod},
    policy::{Class, Delta, Departure, Tenure, World, departure},
};

/// Statuses and usage are sums, so changes that come together are taken together.
const BATCH_MILLIS: u64 = 200;
/// A delete follows its `DisruptionTarget`. To look before the cache has both would cost a read for each pod.
const DELETE_MILLIS: u64 = 1000;

pub async fn run(cx: Arc<Context>, mut deltas: UnboundedReceiver<Delta>) {
    let nodes = cx.cache.read().nodes.keys().cloned().collect();
    dispatch(&cx, Delta::Rules(nodes));
    while let Some(delta) = deltas.recv().await {
        dispatch(&cx, delta);
    }
}

fn dispatch(cx: &Context, delta: Delta) {
    let world = cx.cache.read();
    match delta {
        Delta::Pod(old, new) => return pod_changed(cx, &world, old.as_ref(), new.as_ref()),
        Delta::Submission(key) => return cx.statuses.push_at(Some(key), in_millis(BATCH_MILLIS)),
        Delta::Node(name) => cx.nodes.push(name, Lane::Urgent),
        Delta::Rules(nodes) => {
            cx.priority.push((), Lane::Normal);
            push_nodes(cx, nodes);
        }
        Delta::DaemonSet => {
            let granted = world.holders().flat_map(|holder| world.held_by(holder));
            push_nodes(cx, granted.map(|node| node.name.clone()));
        }
        Delta::Steering => {}
    }
    cx.statuses.push_at(None, in_millis(BATCH_MILLIS));
}

fn push_nodes(cx: &Context, names: impl IntoIterator<Item = Name>) {
    for name in names {
        cx.nodes.push(name, Lane::Normal);
    }
}

fn pod_changed(cx: &Context, world: &World, old: Option<&Arc<Pod>>, new: Option<&Arc<Pod>>) {
    let now = Timestamp::now();
    if let Some(pod) = new {
        let is_marked = pod.disruption.is_some() && old.is_some_and(|old| old.disruption.is_none());
        if is_marked && pod.notice.is_some() {
            cx.pods.retry_in(pod.key.clone(), DELETE_MILLIS);
        } else {
            pods::push_if_due(cx, world, pod);
        }
    }
    // After a re-list, `old` may be a namesake on another node.
    let old_node = old.and_then(|pod| pod.node.as_ref());
    let new_node = new
        .and_then(|pod| pod.node.as_ref())
        .filter(|node| Some(*node) != old_node);
    for (node, pod) in old_node.zip(old).into_iter().chain(new_node.zip(new)) {
        let Some(tenure) = world.tenure(node, now) else {
            continue;
        };
        let holder = tenure.terms.holder();
        if tenure.staged_taints().next().is_some() {
            if old
                .zip(new)
                .is_some_and(|(old, new)| old.shape.tolerations != new.shape.tolerations)
            {
                cx.gates.reset(node);
            }
            cx.nodes.push(node.clone(), Lane::Normal);
        }
        if let Holder::Pool(id) = &holder
            && (tenure.evicting_taints().next().is_some()
                || tenure.closure.is_some_and(|closure| closure.is_closed())
                || tenure.class_of(pod) == Class::System)
        {
            cx.statuses
                .push_at(Some(Key::Pool(id.clone())), in_millis(BATCH_MILLIS));
        }
        if Some(node) == old_node {
            count_departure(cx, &tenure, pod, new.map(AsRef::as_ref));
        } else if old.is_some() && tenure.class_of(pod) == Class::Owner {
            cx.metrics
                .ledger
                .lock()
                .record_wait(&holder, pod.bound.duration_since(pod.created));
        }
        cx.usage.push_at(holder, in_millis(BATCH_MILLIS));
    }
}

fn count_departure(cx: &Context, tenure: &Tenure<'_>, old: &Pod, new: Option<&Pod>) {
    let Some(departure) = departure(old, new, tenure.now) else {
        return;
    };
    let (holder, node) = (tenure.terms.holder(), &tenure.node.name);
    let mut ledger = cx.metrics.ledger.lock();
    let account = ledger.account(&holder);
    match departure {
        Departure::Preempted => {
            account.preemptions += 1;
            info!(pod = %old.key, %node, pool = %holder, "preempted");
            let message = format!(
                "A pod of higher priority needs node {node} ({holder}). Preemption gives no notice but SIGTERM and the grace period"
            );
            cx.events
                .warn(Subject::pod(old), "PreemptedFromPool", message);
        }
        Departure::Evicted(notice) => {
            *account.evictions.entry(notice.reason).or_default() += 1;
            let late = tenure.now.duration_since(notice.deadline).as_secs_f64();
            cx.metrics
                .lateness
                .with_label_values(NO_LABELS)
                .observe(late);
            info!(pod = %old.key, %node, pool = %holder, reason = %notice.reason, "evicted");
            cx.events.warn(
                Subject::pod(old),
                "Evicted",
                format!("{}: {}", notice.reason, notice.explanation),
            );
        }
    }
}

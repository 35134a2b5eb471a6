//! The only code that removes pods.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, Patch};
use serde_json::json;
use tracing::info;

use super::{
    Context, Outcome, conditions::set_condition, in_millis, reread::READING_AGE, unless_gone,
};
use crate::{
    cluster::{Error, Result, by_uid, resource::PODS},
    model::{DaemonSet, Node, Pod, Reason},
    policy::{Removal, confirm_removal},
};

const BUDGET_RETRY_MILLIS: u64 = 2000;
const CACHE_LAG_MILLIS: u64 = 500;

/// Decides again from fresh reads, and removes the pod only if they agree with the cache.
/// `pod` and `set` have just been read.
pub async fn remove(cx: &Context, pod: &Pod, set: Option<&DaemonSet>) -> Outcome {
    let name = pod.node.as_deref().unwrap_or_default();
    let since = earliest_reading(pod);
    let (rules, node) = tokio::try_join!(cx.fresh_rules(since), cx.fresh_node(name, since))?;
    let Some(node) = node else { return Ok(None) };
    let owner = fresh_owner(cx, &node, pod).await?;
    let crowding = cx.cache.read().crowding(&node);
    let Some((removal, holder)) = confirm_removal(
        &rules,
        (&node, crowding),
        pod,
        set,
        owner.as_ref(),
        Timestamp::now(),
    ) else {
        return Ok(Some(in_millis(CACHE_LAG_MILLIS)));
    };
    unless_gone(match removal {
        Removal::Evict { grace, allowance } => {
            match even_if_padded(cx, pod, || evict(cx, pod, grace)).await {
                Err(error) if error.is_held_by_budget() => {
                    let seconds = allowance.as_secs();
                    let message = format!(
                        "A disruption budget holds this pod, for at most {seconds} s past its deadline"
                    );
                    cx.events.warn(pod, "EvictionDelayed", message);
                    cx.pods.retry_in(pod.key.clone(), BUDGET_RETRY_MILLIS);
                    Ok(())
                }
                other => other,
            }
        }
        Removal::Delete { grace } => disrupt(cx, pod, grace).await,
        Removal::Force => force(cx, pod).await.inspect(|()| {
            cx.metrics.actions.lock().note_forced_delete(&holder);
            info!(pod = %pod.key, node = name, "deleted by force");
            let message = format!(
                "It held node {name} past the longest grace period; its processes may linger there"
            );
            cx.events.warn(pod, "ForceDeleted", message);
        }),
    })?;
    Ok(None)
}

/// An owner that the pod makes way for, and that still waits. One is enough.
async fn fresh_owner(cx: &Context, node: &Node, pod: &Pod) -> Result<Option<Pod>> {
    let rooms = node.record.iter().flat_map(|record| &record.rooms);
    for room in rooms.filter(|room| room.leaving.contains(&pod.uid)) {
        let target = PODS.at(&room.owner.namespace, &room.owner.name);
        let owner = cx.client.get::<Pod>(target).await?;
        if let Some(owner) = owner
            .filter(|owner| owner.uid == room.uid && (owner.wait.is_some() || owner.is_queued()))
        {
            return Ok(Some(owner));
        }
    }
    Ok(None)
}

/// The earliest that a shared reading may have begun. One that began after the pod's deadline has
/// seen every change that came in time to save the pod.
fn earliest_reading(pod: &Pod) -> Instant {
    // The deadline of a `Reclaimed` notice is rounded down, to before the decision.
    let notice = (pod.notice.as_ref()).filter(|notice| notice.reason != Reason::Reclaimed);
    let overdue = notice.map(|notice| Timestamp::now().duration_since(notice.deadline));
    let age = Duration::try_from(overdue.unwrap_or_default()).unwrap_or_default();
    let now = Instant::now();
    now.checked_sub(age.min(READING_AGE)).unwrap_or(now)
}

fn options(pod: &Pod, grace: SignedDuration) -> DeleteParams {
    by_uid(&pod.uid.to_string()).grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX))
}

/// The Eviction API sets `DisruptionTarget` itself.
async fn evict(cx: &Context, pod: &Pod, grace: SignedDuration) -> Result<()> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.key.name},
        "deleteOptions": options(pod, grace),
    });
    let target = pod.target().subresource("eviction");
    cx.client.add(target, &eviction).await
}

/// Kubernetes clears a `DisruptionTarget` that is old or has no time, so it is set just before.
async fn disrupt(cx: &Context, pod: &Pod, grace: SignedDuration) -> Result<()> {
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "EvictionByCondo",
        "message": pod.notice.as_ref().map(|notice| &notice.explanation),
        "lastTransitionTime": Timestamp::now(),
    });
    let mark = || set_condition(&cx.client, pod, condition.clone(), json!({}));
    match even_if_padded(cx, pod, mark).await {
        // A pod that is padded to the store's size limit must not stay for want of a condition.
        Err(error) if !error.is_too_large() => Err(error),
        _ => delete(cx, pod, grace).await,
    }
}

/// Finalizers would keep the pod, and its room, through any delete. Marking it as failed is no
/// way out, because a kubelet that still runs it sets the phase back.
async fn force(cx: &Context, pod: &Pod) -> Result<()> {
    if pod.termination.iter().any(|delete| delete.has_finalizers) {
        let release = Patch::Merge(json!({"metadata": {"uid": pod.uid, "finalizers": null}}));
        cx.client.change(pod.target(), release).await?;
    }
    // If its author has asked for no grace, it has gone already.
    unless_gone(delete(cx, pod, SignedDuration::ZERO).await)
}

async fn delete(cx: &Context, pod: &Pod, grace: SignedDuration) -> Result<()> {
    let options = options(pod, grace);
    even_if_padded(cx, pod, || cx.client.delete(pod.target(), &options)).await
}

/// A delete is a write too, and fails for a pod that its author has padded to the store's limit.
/// The pod has to go, so it loses what can be taken away, the parts that matter least first.
async fn even_if_padded<F: Future<Output = Result<()>>>(
    cx: &Context,
    pod: &Pod,
    write: impl Fn() -> F,
) -> Result<()> {
    let mut cuts = [
                ("", json!({"metadata": {"annotations": null, "managedFields": [{}]}})),
        ("status", json!({"metadata": {"labels": null}, "status": {"containerStatuses": null, "initContainerStatuses": null}})),
        ("", json!({"metadata": {"finalizers": null, "ownerReferences": null}})),
        ("status", json!({"status": {"conditions": null}})),
    ]
    .into_iter();
    loop {
        let outcome = write().await;
        let is_padded = outcome.as_ref().is_err_and(Error::is_too_large);
        let Some((part, mut cut)) = cuts.next().filter(|_| is_padded) else {
            return outcome;
        };
        cut["metadata"]["uid"] = json!(pod.uid);
        match cx
            .client
            .change(pod.target().subresource(part), Patch::Merge(cut))
            .await
        {
            Err(error) if !error.is_too_large() => return Err(error),
            _ => info!(pod = %pod.key, "cut down a pod that is too large to remove"),
        }
    }
}

//! The only code that removes pods.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use kube::api::DeleteParams;
use serde::de::IgnoredAny;
use serde_json::json;
use tracing::info;

use super::{
    Context, Outcome, events::Subject, in_millis, pods::set_condition, reread::READING_AGE,
    unless_gone,
};
use crate::{
    cluster::{Result, by_uid, resource::PODS},
    model::{DaemonSet, Notice, Pod},
    policy::{Step, Tenure, claim, plan_bound_pod},
};

const BUDGET_RETRY_MILLIS: u64 = 2000;
const CACHE_LAG_MILLIS: u64 = 500;

/// Decides again, from the API server's own word, and acts only if that agrees with the cache.
/// `pod` and `set` have just been read.
pub async fn remove(cx: &Context, pod: &Pod, set: Option<&DaemonSet>) -> Outcome {
    let name = pod.node.as_deref().unwrap_or_default();
    let since = earliest_reading(pod);
    let (rules, node) = tokio::try_join!(cx.fresh_rules(since), cx.fresh_node(name, since))?;
    let Some(node) = node else { return Ok(None) };
    let claim = claim(&rules, &node);
    let Some(terms) = claim.terms() else {
        return Ok(Some(in_millis(CACHE_LAG_MILLIS)));
    };
    let tenure = Tenure::new(&rules, &node, terms, None, Timestamp::now());
    unless_gone(match plan_bound_pod(Some(&tenure), pod, set).step {
        Some(Step::Evict { grace }) => match evict(cx, pod, grace).await {
            Err(error) if error.code() == Some(429) => {
                let seconds = terms.budget_allowance().as_secs();
                let message = format!(
                    "A disruption budget holds this pod, for at most {seconds} s past its deadline"
                );
                cx.events
                    .warn(Subject::pod(pod), "EvictionDelayed", message);
                cx.pods.retry_in(pod.key.clone(), BUDGET_RETRY_MILLIS);
                Ok(())
            }
            other => other,
        },
        Some(Step::Delete { grace }) => disrupt(cx, pod, grace).await,
        Some(Step::ForceDelete) => delete(cx, pod, SignedDuration::ZERO).await.inspect(|()| {
            cx.metrics
                .ledger
                .lock()
                .account(&terms.holder())
                .forced_deletes += 1;
            info!(pod = %pod.key, node = name, "deleted by force");
            let message = format!(
                "It held node {name} past the longest grace period; its processes may linger there"
            );
            cx.events.warn(Subject::pod(pod), "ForceDeleted", message);
        }),
        _ => return Ok(Some(in_millis(CACHE_LAG_MILLIS))),
    })?;
    Ok(None)
}

/// A reading that began after the deadline has seen every change that came in time to save the pod.
fn earliest_reading(pod: &Pod) -> Instant {
    let overdue = |notice: &Notice| {
        Timestamp::now()
            .duration_since(notice.deadline)
            .try_into()
            .ok()
    };
    let age = pod
        .notice
        .as_deref()
        .and_then(overdue)
        .unwrap_or(Duration::ZERO);
    let now = Instant::now();
    now.checked_sub(age.min(READING_AGE)).unwrap_or(now)
}

fn options(pod: &Pod, grace: SignedDuration) -> DeleteParams {
    by_uid(&pod.uid).grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX))
}

/// The Eviction API sets `DisruptionTarget` itself.
async fn evict(cx: &Context, pod: &Pod, grace: SignedDuration) -> Result<()> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.key.name},
        "deleteOptions": options(pod, grace),
    });
    let target = PODS
        .at(&pod.key.namespace, &pod.key.name)
        .subresource("eviction");
    cx.client
        .create::<IgnoredAny>(target, &eviction)
        .await
        .map(drop)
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
    match set_condition(cx, pod, condition, json!({})).await {
        // A pod that is padded to the store's size limit must not stay for want of a condition.
        Err(error) if !error.reason().contains("too large") => Err(error),
        _ => delete(cx, pod, grace).await,
    }
}

async fn delete(cx: &Context, pod: &Pod, grace: SignedDuration) -> Result<()> {
    cx.client
        .delete(
            PODS.at(&pod.key.namespace, &pod.key.name),
            &options(pod, grace),
        )
        .await
}

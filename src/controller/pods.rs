//! Gives pods their tolerations and their notice.

use jiff::Timestamp;
use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tracing::info;

use super::{Context, Outcome, events::Subject, queue::Lane, removal, unless_gone};
use crate::{
    api::keys::{EVICT_AT_ANNOTATION, NOTICE_CONDITION},
    cluster::{Result, resource::PODS},
    model::{DaemonSet, Notice, ObjectKey, Pod, Toleration},
    policy::{Claim, PodPlan, Step, World, list, plan_bound_pod, plan_pending_pod},
};

fn plan(world: &World, pod: &Pod, set: Option<&DaemonSet>) -> PodPlan {
    match &pod.node {
        None => plan_pending_pod(&world.rules, pod),
        Some(node) if matches!(world.claim(node), Claim::Frozen(_)) => PodPlan::default(),
        Some(node) => plan_bound_pod(world.tenure(node, Timestamp::now()).as_ref(), pod, set),
    }
}

/// Most pods need nothing, now or later, and never enter the queue.
pub fn push_if_due(cx: &Context, world: &World, pod: &Pod) {
    match plan(world, pod, world.daemon_set_of(pod)) {
        PodPlan { step: Some(_), .. } => cx.pods.push(pod.key.clone(), Lane::Normal),
        PodPlan {
            wake: Some(time), ..
        } => cx.pods.push_at(pod.key.clone(), time),
        _ => {}
    }
}

pub async fn reconcile(cx: &Context, key: ObjectKey) -> Outcome {
    let cached = {
        let world = cx.cache.read();
        let pod = world.pods.get(&key);
        pod.map(|pod| plan(&world, pod, world.daemon_set_of(pod)))
            .unwrap_or_default()
    };
    if cached.step.is_none() {
        return Ok(cached.wake);
    }
    // Writes carry the pod's UID but not its version, or an author who edits without pause could
    // put them off for ever. So each starts from a fresh read.
    let Some(pod) = cx
        .client
        .get::<Pod>(PODS.at(&key.namespace, &key.name))
        .await?
    else {
        return Ok(None);
    };
    let set = cx.fresh_daemon_set(&pod).await?;
    let PodPlan { step, wake } = plan(&cx.cache.read(), &pod, set.as_ref());
    if let Some(time) = wake {
        // It must hold even if the step below fails.
        cx.pods.push_at(key, time);
    }
    unless_gone(match step {
        None => Ok(()),
        Some(Step::Tolerate(tolerations)) => tolerate(cx, &pod, &tolerations).await,
        Some(Step::ReportStranded) => {
            let pools = list(&pod.shape.pinned_to);
            let message = format!(
                "This pod can run only in pool {pools}, which no longer exists; create the pool again, or delete the pod"
            );
            cx.events.warn(Subject::pod(&pod), "PoolGone", message);
            Ok(())
        }
        Some(Step::Announce(notice)) => announce(cx, &pod, &notice).await,
        Some(Step::Withdraw) => withdraw(cx, &pod).await,
        Some(Step::Evict { .. } | Step::Delete { .. } | Step::ForceDelete) => {
            return removal::remove(cx, &pod, set.as_ref()).await;
        }
    })?;
    Ok(None)
}

async fn tolerate(cx: &Context, pod: &Pod, tolerations: &[Toleration]) -> Result<()> {
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
    if pod.shape.tolerations.is_empty() {
        operations.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
    }
    operations.extend(
        tolerations
            .iter()
            .map(|own| json!({"op": "add", "path": "/spec/tolerations/-", "value": own})),
    );
    cx.client
        .edit(
            PODS.at(&pod.key.namespace, &pod.key.name),
            operations.into(),
        )
        .await?;
    info!(pod = %pod.key, "added tolerations");
    Ok(())
}

async fn announce(cx: &Context, pod: &Pod, notice: &Notice) -> Result<()> {
    let shown = json!({EVICT_AT_ANNOTATION: notice.deadline});
    match set_condition(cx, pod, notice.condition(), shown).await {
        // Annotations have a total size limit, and filling it must not escape the notice.
        Err(error) if error.code() == Some(422) => {
            set_condition(cx, pod, notice.condition(), json!({})).await?;
        }
        other => other?,
    }
    info!(pod = %pod.key, reason = %notice.reason, deadline = %notice.deadline, "gave notice");
    cx.events.warn(
        Subject::pod(pod),
        "EvictionNotice",
        format!("{}. {}", notice.reason, notice.message()),
    );
    Ok(())
}

async fn withdraw(cx: &Context, pod: &Pod) -> Result<()> {
    let condition = json!({"type": NOTICE_CONDITION, "$patch": "delete"});
    set_condition(cx, pod, condition, json!({EVICT_AT_ANNOTATION: null})).await?;
    if let Some(notice) = &pod.notice {
        info!(pod = %pod.key, "withdrew notice");
        let message = format!("The pod no longer has to leave at {}", notice.deadline);
        cx.events
            .note(Subject::pod(pod), "NoticeWithdrawn", message);
    }
    Ok(())
}

/// The status subresource takes annotations too, so both change in one write.
pub async fn set_condition(
    cx: &Context,
    pod: &Pod,
    condition: Value,
    annotations: Value,
) -> Result<()> {
    let patch = json!({
        "metadata": {"uid": pod.uid, "annotations": annotations},
        "status": {"conditions": [condition]},
    });
    let target = PODS
        .at(&pod.key.namespace, &pod.key.name)
        .subresource("status");
    cx.client
        .patch::<IgnoredAny>(target, &Patch::Strategic(patch))
        .await
        .map(drop)
}

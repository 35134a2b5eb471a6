//! Gives pods their tolerations and their notice.

use http::StatusCode;
use jiff::Timestamp;
use serde_json::json;
use tracing::info;

use super::{
    Context, Outcome, conditions::set_condition, events::Subject, queue::Lane, removal, unless_gone,
};
use crate::{
    api::keys::{EVICT_AT_ANNOTATION, NOTICE_CONDITION},
    cluster::{Result, resource::PODS},
    model::{Notice, ObjectKey, Pod, Toleration, text::list},
    policy::{PodPlan, Step, World, plan_pod},
};

fn plan_from_cache(world: &World, pod: &Pod) -> PodPlan {
    plan_pod(world, pod, world.daemon_set_of(pod), Timestamp::now())
}

/// Most pods need nothing, now or later, and never enter the queue.
pub fn push_if_due(cx: &Context, world: &World, pod: &Pod) {
    match plan_from_cache(world, pod) {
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
        pod.map(|pod| plan_from_cache(&world, pod))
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
    let PodPlan { step, wake } = plan_pod(&cx.cache.read(), &pod, set.as_ref(), Timestamp::now());
    if let Some(time) = wake {
        // The timer is set first, so that it holds even if the step below fails.
        cx.pods.push_at(key, time);
    }
    unless_gone(match step {
        None => Ok(()),
        Some(Step::Tolerate(tolerations)) => tolerate(cx, &pod, &tolerations).await,
        Some(Step::ReportStranded) => {
            let pools = list(pod.pinned_pools());
            let message = format!(
                "This pod can run only in pool {pools}, which no longer exists; create the pool again, or delete the pod"
            );
            cx.events.warn(Subject::pod(&pod), "PoolGone", message);
            Ok(())
        }
        Some(Step::Announce(notice)) => announce(cx, &pod, &notice).await,
        Some(Step::Withdraw) => withdraw(cx, &pod).await,
        Some(Step::Remove(_)) => {
            return removal::remove(cx, &pod, set.as_ref()).await;
        }
    })?;
    Ok(None)
}

async fn tolerate(cx: &Context, pod: &Pod, tolerations: &[Toleration]) -> Result<()> {
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
    if pod.spec.tolerations.is_empty() {
        operations.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
    }
    operations.extend(tolerations.iter().map(
        |toleration| json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration}),
    ));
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
    match set_condition(&cx.client, pod, notice.condition(), shown).await {
        // Annotations have a total size limit. A pod whose author has used it all up still gets the condition.
        Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) => {
            set_condition(&cx.client, pod, notice.condition(), json!({})).await?;
        }
        other => other?,
    }
    info!(pod = %pod.key, reason = %notice.reason, deadline = %notice.deadline, "gave notice");
    cx.events
        .warn(Subject::pod(pod), "EvictionNotice", notice.to_string());
    Ok(())
}

async fn withdraw(cx: &Context, pod: &Pod) -> Result<()> {
    let condition = json!({"type": NOTICE_CONDITION, "$patch": "delete"});
    set_condition(
        &cx.client,
        pod,
        condition,
        json!({EVICT_AT_ANNOTATION: null}),
    )
    .await?;
    if let Some(notice) = &pod.notice {
        info!(pod = %pod.key, "withdrew notice");
        let message = format!("The pod no longer has to leave at {}", notice.deadline);
        cx.events
            .note(Subject::pod(pod), "NoticeWithdrawn", message);
    }
    Ok(())
}

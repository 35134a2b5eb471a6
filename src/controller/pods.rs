//! Gives pods their tolerations and their notice.

use std::sync::Arc;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::json;
use tracing::info;

use super::{Context, Outcome, conditions::set_condition, removal, unless_gone, work_queue::Lane};
use crate::{
    api::keys::{EVICT_AT_ANNOTATION, NOTICE_CONDITION},
    cluster::{Error, Result},
    model::{Notice, ObjectKey, Pod, PoolId, Toleration, text::list},
    policy::{PodPlan, Step, World, plan_pod},
};

fn plan_from_cache(world: &World, pod: &Pod) -> PodPlan {
    plan_pod(world, pod, world.daemon_set_of(pod), Timestamp::now())
}

/// Most pods need nothing, now or later, and never enter the queue.
pub fn push_if_due(cx: &Context, world: &World, pod: &Pod) {
    let queue = || cx.pods.assign(&pod.key, world.holder_of(pod));
    let PodPlan { step, wake } = plan_from_cache(world, pod);
    match (step.filter(|step| !is_needless(cx, pod, step)), wake) {
        (Some(Step::ReportStranded), _) => report_stranded(cx, pod),
        (Some(Step::ReportOutranking(pool)), _) => report_outranking(cx, pod, &pool),
        (Some(_), _) => queue().push(pod.key.clone(), Lane::Normal),
        (None, Some(time)) => queue().push_at(pod.key.clone(), time),
        (None, None) => {}
    }
}

fn is_needless(cx: &Context, pod: &Pod, step: &Step) -> bool {
    pod.spec.abridged_from.is_some_and(|hash| {
        let needless = cx.needless_steps.lock();
        needless
            .get(&pod.key)
            .is_some_and(|known| (known.0, &known.1) == (hash, step))
    })
}

pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let cx = &cx;
    let (cached, expected) = {
        let world = cx.cache.read();
        let Some(pod) = world.pods.get(&key) else {
            return Ok(None);
        };
        let PodPlan { step, wake } = plan_from_cache(&world, pod);
        let Some(step) = step else { return Ok(wake) };
        (pod.clone(), step)
    };
    let _turn = if cached.is_large {
        cx.large_pods.acquire().await.ok()
    } else {
        None
    };
    // Writes carry the pod's UID but not its version, or an author who edits without pause could
    // put them off for ever. So each starts from a fresh read.
    let Some(mut pod) = cx.client.get::<Pod>(cached.target()).await? else {
        return Ok(None);
    };
    pod.remember(&cached);
    let set = cx.fresh_daemon_set(&pod).await?;
    let PodPlan { step, wake } = plan_pod(&cx.cache.read(), &pod, set.as_ref(), Timestamp::now());
    if let (None, Step::Tolerate(_), Some(hash)) = (&step, &expected, cached.spec.abridged_from) {
        cx.needless_steps
            .lock()
            .insert(key.clone(), (hash, expected));
    }
    if let Some(time) = wake {
        // The timer is set first, so that it holds even if the step below fails.
        cx.pods.push_at(key, time);
    }
    unless_gone(match step {
        None => Ok(()),
        Some(Step::Tolerate(tolerations)) => tolerate(cx, &pod, &tolerations).await,
        Some(Step::ReportStranded) => {
            report_stranded(cx, &pod);
            Ok(())
        }
        Some(Step::ReportOutranking(pool)) => {
            report_outranking(cx, &pod, &pool);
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

fn report_stranded(cx: &Context, pod: &Pod) {
    let pools = list(pod.pinned_pools());
    let message = format!(
        "This pod can run only in pool {pools}, which no longer exists; create the pool again, or delete the pod"
    );
    cx.events.warn(pod, "PoolGone", message);
}

fn report_outranking(cx: &Context, pod: &Pod, pool: &PoolId) {
    let message = format!(
        "This pod is kept off pool {pool}, since its priority is above its limit there and cannot be changed; delete the pod, and its successor gets one that is allowed"
    );
    cx.events.warn(pod, "PriorityTooHigh", message);
}

async fn tolerate(cx: &Context, pod: &Pod, tolerations: &[Toleration]) -> Result<()> {
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
    if pod.spec.tolerations.is_empty() {
        operations.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
    }
    operations.extend(tolerations.iter().map(
        |toleration| json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration}),
    ));
    cx.client.edit(pod.target(), operations.into()).await?;
    info!(pod = %pod.key, "added tolerations");
    Ok(())
}

async fn announce(cx: &Context, pod: &Pod, notice: &Notice) -> Result<()> {
    let shown = json!({EVICT_AT_ANNOTATION: notice.deadline});
    let written = match set_condition(&cx.client, pod, notice.condition(), shown).await {
        // Annotations have a total size limit. A pod whose author has used it all up still gets the condition.
        Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) => {
            set_condition(&cx.client, pod, notice.condition(), json!({})).await
        }
        other => other,
    };
    let written = match written {
        // Its author has padded it to the store's limit, and hears of the notice by the Event alone.
        _ if pod.is_notice_unwritten || written.as_ref().is_err_and(Error::is_too_large) => {
            cx.cache.keep_notice(pod, Some(notice));
            Ok(())
        }
        other => other,
    };
    // Even a write that timed out may have landed.
    if pod.notice.is_none() && cx.cache.note_notice(pod, notice) {
        cx.pods.push(pod.key.clone(), Lane::Urgent);
        return written;
    }
    written?;
    info!(pod = %pod.key, reason = %notice.reason, deadline = %notice.deadline, "gave notice");
    cx.events.warn(pod, "EvictionNotice", notice.to_string());
    Ok(())
}

async fn withdraw(cx: &Context, pod: &Pod) -> Result<()> {
    let condition = json!({"type": NOTICE_CONDITION, "$patch": "delete"});
    let shown = json!({EVICT_AT_ANNOTATION: null});
    if pod.is_notice_unwritten {
        cx.cache.keep_notice(pod, None);
    }
    set_condition(&cx.client, pod, condition, shown).await?;
    if let Some(notice) = &pod.notice {
        info!(pod = %pod.key, "withdrew notice");
        let message = format!("The pod no longer has to leave at {}", notice.deadline);
        cx.events.note(pod, "NoticeWithdrawn", message);
    }
    Ok(())
}

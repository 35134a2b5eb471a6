//! Keeps each node's taints, labels and record as planned.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::api::Patch;
use tracing::info;

use super::{Context, Outcome, in_millis, maintenance, pods, staging::POLL_MILLIS};
use crate::{
    cluster::{
        Result,
        resource::{NODES, PODS},
    },
    model::{Name, Node, Pod, Taint},
    policy::{self, Marks, cleared_taints, plan_node},
};

/// How old a reading of the rules may be when it confirms that a recorded node is to be opened.
/// With no allowance, releasing thousands of nodes would list every pool for each few. If a reading
/// is slow, the allowance is three times its duration; otherwise it would expire before it arrived.
const CONFIRMATION_AGE: Duration = Duration::from_millis(500);

pub async fn reconcile(cx: Arc<Context>, name: Name) -> Outcome {
    let cx = &cx;
    let candidates = {
        let world = cx.cache.read();
        let managed = world.managed_node(&name, Timestamp::now());
        for pod in world.pods.on(&name) {
            pods::push_if_due(cx, &world, pod);
            if let Some(managed) = &managed {
                maintenance::tell(cx, &world, managed, pod);
            }
        }
        let pods = world.pods.on(&name).map(AsRef::as_ref);
        cleared_taints(&world, &name, pods, Timestamp::now())
    };
    // A failure here must not keep the node from its other marks.
    let confirmed = confirm_cleared(cx, &name, &candidates).await;
    let cleared = confirmed.as_deref().unwrap_or_default();
    let Some(plan) = plan_node(&cx.cache.read(), &name, cleared, Timestamp::now()) else {
        return Ok(None);
    };
    let settled = write(cx, &plan.node, &plan.marks).await;
    // Even a write that timed out may have landed.
    let is_late = (plan.begins).is_some_and(|since| cx.cache.note_marks(&name, since));
    if !settled? || is_late || confirmed?.len() < candidates.len() {
        cx.nodes.retry_in(name, POLL_MILLIS);
    }
    Ok(plan.wake)
}

/// Of the NoExecute taints that the cache shows to be safe, those that may land now.
async fn confirm_cleared(cx: &Context, node: &Name, candidates: &[Taint]) -> Result<Vec<Taint>> {
    if candidates.is_empty() {
        cx.staging.reset(node);
    }
    if candidates.is_empty()
        || cx.cache.others_may_lag()
        || !cx.staging.may_land(&cx.client, node, candidates).await?
    {
        return Ok(Vec::new());
    }
    let selector = format!("spec.nodeName={node}");
    let mut cleared = candidates.to_vec();
    let check = |pod: Pod| {
        let world = cx.cache.read();
        let harmless = cleared_taints(&world, node, [&pod], Timestamp::now());
        // The wait for the controller manager covered only the pods that the cache had shown.

        let known = world.pods.get(&pod.key);
        let is_known = pod.finished || known.is_some_and(|known| known.has_spec_of(&pod));
        cleared.retain(|taint| is_known && taint.is_in(&harmless));
    };
    let residents = PODS.all().filtered(&selector);
    cx.client.for_each(residents, check).await?;
    // The rules may have changed meanwhile.
    let still_wanted = cleared_taints(&cx.cache.read(), node, [], Timestamp::now());
    cleared.retain(|taint| taint.is_in(&still_wanted));
    Ok(cleared)
}

/// Returns false if the plan was out of date, or has to wait.
async fn write(cx: &Context, node: &Node, marks: &Marks) -> Result<bool> {
    let Some(patch) = marks.patch(node) else {
        return Ok(true);
    };
    // A controller manager that still saw the NoExecute taint would delete the pods that come next.
    if marks.lifts_no_execute(node) && cx.cache.others_may_lag() {
        return Ok(false);
    }
    if marks.opens(node) && !confirm_opening(cx, node).await? {
        return Ok(false);
    }
    let target = NODES.named(&node.name);
    match cx.client.patch(target, &Patch::Merge(patch)).await {
        Ok(written) => {
            let holder = marks.0.as_ref().map_or("none", |ours| ours.holder.as_str());
            let repair = Marks::has_drifted(node);
            if repair {
                cx.metrics.note_repair("node");
            }
            info!(node = %node.name, pool = holder, repair, "marked");
            cx.cache.offer(written);
            Ok(true)
        }
        // Somebody else wrote first. If that was only a heartbeat, the cache queues no work for it,
        // so the node is read and queued here.
        Err(error) if error.is_outdated() => {
            if let Some(fresh) = cx.client.get(target).await? {
                cx.cache.offer(fresh);
                cx.nodes.push_at(node.name.clone(), in_millis(10));
            }
            Ok(true)
        }
        Err(error) => Err(error),
    }
}

/// Watches are not ordered among themselves: the cache can show a node before the grant that covers it.
async fn confirm_opening(cx: &Context, node: &Node) -> Result<bool> {
    let now = Instant::now();
    let age = CONFIRMATION_AGE.max(*cx.reread.took.lock() * 3);
    let allowance = node.record.as_ref().and(now.checked_sub(age));
    let rules = cx.fresh_rules(allowance.unwrap_or(now)).await?;
    Ok(policy::confirm_opening(&rules, node, Timestamp::now()))
}

//! Keeps each node's taints, labels and record as planned.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::Patch;
use tracing::info;

use super::{Context, Outcome, gate::POLL_MILLIS, in_millis, pods};
use crate::{
    cluster::{
        Result,
        resource::{NODES, PODS},
    },
    model::{Name, Node, Pod, Taint},
    policy::{Claim, Marks, Tenure, World, claim, cleared_taints},
};

/// How old a reading of the rules may be when it confirms that a recorded node is to be opened.
/// With no allowance, releasing thousands of nodes would list every pool for each few.
const CONFIRMATION_AGE: Duration = Duration::from_millis(500);

pub async fn reconcile(cx: &Context, name: Name) -> Outcome {
    let candidates = {
        let world = cx.cache.read();
        for pod in world.pods.on(&name) {
            pods::push_if_due(cx, &world, pod);
        }
        cleared_of(&world, &name, world.pods.on(&name).map(AsRef::as_ref))
    };
    // A failure here must not keep the node from its other marks.
    let confirmed = confirm_cleared(cx, &name, &candidates).await;
    let cleared = confirmed.as_deref().unwrap_or_default();
    let (node, marks, begins, wake) = {
        let world = cx.cache.read();
        let Some(node) = world
            .nodes
            .get(&name)
            .filter(|_| !matches!(world.claim(&name), Claim::Frozen(_)))
        else {
            return Ok(None);
        };
        let tenure = world.tenure(&name, Timestamp::now());
        let marks = tenure
            .as_ref()
            .map(|tenure| Marks::new(tenure, cleared))
            .unwrap_or_default();
        (
            node.clone(),
            marks,
            tenure
                .as_ref()
                .filter(|own| own.is_new)
                .map(|own| own.since),
            tenure.and_then(|tenure| tenure.closure?.next_check()),
        )
    };
    let settled = write(cx, &node, &marks).await;
    // Even a write that timed out may have landed.
    let is_late = begins.is_some_and(|since| cx.cache.postpone_if_late(&name, since));
    if !settled? || is_late || confirmed?.len() < candidates.len() {
        cx.nodes.retry_in(name, POLL_MILLIS);
    }
    Ok(wake)
}

/// Of the NoExecute taints that the cache shows to be safe, those that may land now.
async fn confirm_cleared(cx: &Context, node: &Name, candidates: &[Taint]) -> Result<Vec<Taint>> {
    if candidates.is_empty() {
        cx.gates.reset(node);
    }
    if candidates.is_empty() || !cx.gates.is_open(&cx.client, node, candidates).await? {
        return Ok(Vec::new());
    }
    let selector = format!("spec.nodeName={node}");
    let pods: Vec<Pod> = cx.client.list(PODS.all().filtered(&selector)).await?;
    let world = cx.cache.read();
    // A pod that the cache has not shown yet has not been waited for either.
    let is_known = |pod: &Pod| {
        pod.finished
            || world
                .pods
                .get(&pod.key)
                .is_some_and(|known| known.shape == pod.shape)
    };
    let mut cleared = cleared_of(&world, node, pods.iter());
    cleared.retain(|taint| taint.is_in(candidates) && pods.iter().all(is_known));
    Ok(cleared)
}

fn cleared_of<'a>(
    world: &'a World,
    node: &Name,
    pods: impl Iterator<Item = &'a Pod>,
) -> Vec<Taint> {
    let tenure = world.tenure(node, Timestamp::now());
    let Some(tenure) = tenure.filter(|tenure| tenure.staged_taints().next().is_some()) else {
        return Vec::new();
    };
    let pods: Vec<_> = pods.map(|pod| (pod, world.daemon_set_of(pod))).collect();
    cleared_taints(&tenure, &pods)
}

/// Returns false if the plan was out of date.
async fn write(cx: &Context, node: &Node, marks: &Marks) -> Result<bool> {
    let Some(patch) = marks.patch(node) else {
        return Ok(true);
    };
    if marks.opens(node) && !confirm_opening(cx, node).await? {
        return Ok(false);
    }
    match cx
        .client
        .patch(NODES.named(&node.name), &Patch::Merge(patch))
        .await
    {
        Ok(written) => {
            let holder = marks
                .0
                .as_ref()
                .map_or("none", |record| record.holder.as_str());
            let repair = Marks::has_drifted(node);
            if repair {
                cx.metrics.drift_repairs.with_label_values(&["node"]).inc();
            }
            info!(node = %node.name, pool = holder, repair, "marked");
            cx.cache.offer(written);
            Ok(true)
        }
        // Somebody else wrote first. Even a heartbeat does that, and brings no event of its own.
        Err(error) if matches!(error.code(), Some(404 | 409)) => {
            if let Some(fresh) = cx.client.get(NODES.named(&node.name)).await? {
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
    let allowance = node
        .record
        .as_ref()
        .and_then(|_| now.checked_sub(CONFIRMATION_AGE));
    let rules = cx.fresh_rules(allowance.unwrap_or(now)).await?;
    Ok(match claim(&rules, node) {
        Claim::Ungranted => true,
        Claim::Frozen(_) => false,
        Claim::Granted(terms) => Marks::new(
            &Tenure::new(&rules, node, &terms, None, Timestamp::now()),
            &[],
        )
        .opens(node),
    })
}

//! Writes the status of pools and grants.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Context, Outcome, events::Subject, in_millis, pods, queue::Lane, unless_gone};
use crate::{
    cluster::resource::{GRANTS, POOLS},
    model::{Holder, Key},
    policy::status::{grant_status, pool_status},
};

/// While more nodes than this wait to be marked, a status would be out of date as it is written.
const BUSY: usize = 64;

/// The reasons of false conditions that somebody has to act on.
const ALARMING: [&str; 5] = [
    "InvalidSpec",
    "PriorityClassUnusable",
    "Clamped",
    "Conflict",
    "Blocked",
];

pub async fn reconcile(cx: &Context, key: Option<Key>) -> Outcome {
    let Some(key) = key else {
        return Ok(review_everything(cx));
    };
    let (resource, submission, status, wake) = {
        let (world, now) = (cx.cache.read(), Timestamp::now());
        let Some(submission) = world.submissions.get(&key).cloned() else {
            return Ok(None);
        };
        if matches!(key, Key::Grant(_)) {
            let status = grant_status(&world, &submission, now);
            (GRANTS, submission, json!(status), None)
        } else {
            let (status, wake) = pool_status(&world, &submission, now);
            for condition in status
                .conditions
                .iter()
                .filter(|own| ALARMING.contains(&&*own.reason))
            {
                cx.events.warn(
                    Subject::pool(&submission),
                    &condition.reason,
                    condition.message.clone(),
                );
            }
            (POOLS, submission, json!(status), wake)
        }
    };
    if serde_json::from_str::<Value>(&submission.status).is_ok_and(|old| old == status) {
        return Ok(wake);
    }
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": submission.uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let target = resource
        .at(&submission.namespace, &submission.name)
        .subresource("status");
    unless_gone(cx.client.edit(target, operations).await)?;
    Ok(wake)
}

/// After a change to nodes or rules, which can show in any status, any usage and any pending pod.
fn review_everything(cx: &Context) -> Option<Timestamp> {
    if cx.nodes.backlog() > BUSY {
        return Some(in_millis(200));
    }
    let world = cx.cache.read();
    for key in world.submissions.keys() {
        cx.statuses.push(Some(key.clone()), Lane::Normal);
    }
    for holder in world
        .rules
        .pools()
        .map(|pool| pool.holder())
        .chain([Holder::Unclaimed])
    {
        cx.usage.push(holder, Lane::Normal);
    }
    for pod in world.pods.pending() {
        pods::push_if_due(cx, &world, pod);
    }
    cx.metrics.ledger.lock().prune(&world, Timestamp::now());
    None
}

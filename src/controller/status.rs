//! Writes the status of pools and grants.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

use super::{
    Context, Outcome, events::Subject, in_millis, pods, unless_gone, usage, work_queue::Lane,
};
use crate::{
    cluster::resource::{GRANTS, POOLS},
    model::{Holder, PoolId, RuleKey},
    publish::status::{grant_status, moves, needs_attention, pool_status, waiting_owners},
};

/// While more nodes than this wait to be marked, a status would be out of date as it is written.
const BUSY: usize = 64;
/// All Events share one outbox, and a Job can have thousands of pods that never fit.
const MAX_MISFIT_EVENTS: usize = 100;
/// The pause after each refresh that a pending pod causes, which limits them to ten a second over all pools.
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

pub async fn refresh(cx: &Context, pool: PoolId) -> Outcome {
    cx.statuses.push(Some(RuleKey::Pool(pool)), Lane::Normal);
    tokio::time::sleep(REFRESH_INTERVAL).await;
    Ok(None)
}

pub async fn reconcile(cx: &Context, key: Option<RuleKey>) -> Outcome {
    let Some(key) = key else {
        return Ok(review_everything(cx));
    };
    let (resource, meta, mut status, wake) = {
        let (world, now) = (cx.cache.read(), Timestamp::now());
        let Some(meta) = world.rule_metas.get(&key).cloned() else {
            return Ok(None);
        };
        let warn = |conditions: &[Condition]| {
            for condition in conditions
                .iter()
                .filter(|condition| needs_attention(condition))
            {
                cx.events.warn(
                    Subject::rule(&meta),
                    &condition.reason,
                    condition.message.clone(),
                );
            }
        };
        if matches!(key, RuleKey::Grant(_)) {
            let status = grant_status(&world, &meta, now);
            warn(&status.conditions);
            (GRANTS, meta, json!(status), None)
        } else {
            let waiting = waiting_owners(&world, &meta.pool_id(), now);
            for (pod, misfit) in waiting.misfits().take(MAX_MISFIT_EVENTS) {
                cx.events
                    .warn(Subject::pod(pod), "NeverFits", misfit.to_owned());
            }
            let (status, wake) = pool_status(&world, &meta, &waiting, now);
            warn(&status.conditions);
            for change in moves(&world, &meta, now) {
                cx.events
                    .note_anew(Subject::rule(&meta), change.reason(), change.to_string());
            }
            (POOLS, meta, json!(status), wake)
        }
    };
    let old: Value = meta.read_status();
    // The figures go along with a change of nodes, so that the two agree from the start.
    if let RuleKey::Pool(id) = &key
        && ["id", "nodes", "readyNodeCount"]
            .iter()
            .any(|field| old[field] != status[field])
    {
        status["usage"] = json!(usage::if_changed(
            &cx.cache.read(),
            id,
            None,
            Timestamp::now()
        ));
    }
    if old == status {
        return Ok(wake);
    }
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": meta.uid})];
    let keeps_usage = meta.usage.is_some() && status.get("usage").is_none();
    operations.extend(
        keeps_usage.then(|| json!({"op": "move", "from": "/status/usage", "path": "/usage"})),
    );
    operations.push(json!({"op": "add", "path": "/status", "value": status}));
    operations.extend(
        keeps_usage.then(|| json!({"op": "move", "from": "/usage", "path": "/status/usage"})),
    );
    let target = resource
        .at(&meta.namespace, &meta.name)
        .subresource("status");
    unless_gone(cx.client.edit(target, operations.into()).await)?;
    Ok(wake)
}

/// Queues every status, every pool's usage and every pending pod, since a change to nodes or rules
/// can show in any of them.
fn review_everything(cx: &Context) -> Option<Timestamp> {
    if cx.nodes.backlog() > BUSY {
        return Some(in_millis(200));
    }
    let world = cx.cache.read();
    for key in world.rule_metas.keys() {
        cx.statuses.push(Some(key.clone()), Lane::Normal);
    }
    for holder in world
        .rules
        .pools()
        .map(|pool| pool.holder())
        .chain([Holder::Unclaimed])
    {
        cx.rooms.push(holder.clone(), Lane::Normal);
        cx.meters.push(holder, Lane::Normal);
    }
    for pod in world.pods.pending() {
        pods::push_if_due(cx, &world, pod);
    }
    cx.ledger.lock().prune(&world, Timestamp::now());
    cx.metrics.owner_waits.lock().set_pools(world.holders());
    None
}

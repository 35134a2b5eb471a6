//! Writes the status of pools and grants.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

use super::{Context, Outcome, unless_gone, usage, work_queue::Lane};
use crate::{
    cluster::resource::{GRANTS, POOLS},
    model::{PoolId, RuleKey, RuleMeta},
    policy::World,
    publish::status::{grant_status, moves, needs_attention, pool_status, waiting_owners},
};

/// All Events share one outbox, and a Job can have thousands of pods that never fit.
const MAX_MISFIT_EVENTS: usize = 100;
/// The pause after each refresh that a pending pod causes, which limits them to ten a second over all pools.
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

pub async fn refresh(cx: Arc<Context>, pool: PoolId) -> Outcome {
    cx.statuses.push(RuleKey::Pool(pool), Lane::Normal);
    tokio::time::sleep(REFRESH_INTERVAL).await;
    Ok(None)
}

/// Sends the Events that go with the status. Also returns when it changes by the clock alone.
fn work_out(
    cx: &Context,
    world: &World,
    key: &RuleKey,
    meta: &RuleMeta,
) -> (Value, Option<Timestamp>) {
    let now = Timestamp::now();
    let warn = |conditions: &[Condition]| {
        for one in conditions.iter().filter(|one| needs_attention(one)) {
            cx.events.warn(meta, &one.reason, one.message.clone());
        }
    };
    let RuleKey::Pool(id) = key else {
        let status = grant_status(world, meta, now);
        warn(&status.conditions);
        return (json!(status), None);
    };
    let waiting = waiting_owners(world, id, now);
    for (pod, misfit) in waiting.misfits().take(MAX_MISFIT_EVENTS) {
        cx.events.warn(pod, "NeverFits", misfit.to_owned());
    }
    let (status, wake) = pool_status(world, meta, &waiting, now);
    warn(&status.conditions);
    for change in moves(world, meta, now) {
        cx.events
            .note_anew(meta, change.reason(), change.to_string());
    }
    let (old, mut status): (Value, _) = (meta.read_status(), json!(status));
    // The figures go along with a change of nodes, so that the two agree from the start.
    let fields = ["id", "nodes", "readyNodeCount"];
    if fields.iter().any(|field| old[field] != status[field]) {
        status["usage"] = json!(usage::if_changed(world, id, None, now));
    }
    (status, wake)
}

pub async fn reconcile(cx: Arc<Context>, key: RuleKey) -> Outcome {
    let is_grant = matches!(key, RuleKey::Grant(_));
    let resource = if is_grant { GRANTS } else { POOLS };
    let work = cx.on_copy(move |cx, world| {
        let meta = world.rule_metas.get(&key)?;
        Some((meta.clone(), work_out(cx, world, &key, meta)))
    });
    let Some((meta, (status, wake))) = work.await else {
        return Ok(None);
    };
    if meta.read_status::<Value>() == status {
        return Ok(wake);
    }
    let keeps_usage = meta.usage.is_some() && status.get("usage").is_none();
    let shift = |from, to| keeps_usage.then(|| json!({"op": "move", "from": from, "path": to}));
    let operations = itertools::chain!(
        [json!({"op": "test", "path": "/metadata/uid", "value": meta.uid})],
        shift("/status/usage", "/usage"),
        [json!({"op": "add", "path": "/status", "value": status})],
        shift("/usage", "/status/usage"),
    );
    let target = resource.at(&meta.namespace, &meta.name);
    let edit = (cx.client).edit(target.subresource("status"), operations.collect());
    unless_gone(edit.await)?;
    Ok(wake)
}

//! Keeps each pool's `status.usage`, at a pace that leaves the API server to more urgent writes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use super::{Context, Outcome, in_millis, unless_gone};
use crate::{
    api::{DedicatedNodePoolStatus, PoolUsage},
    cluster::resource::POOLS,
    model::{Holder, PoolId, RuleKey},
    policy::{World, after, whole_second},
    publish::usage::{Bounds, pool_usage},
};

const INTERVAL: SignedDuration = SignedDuration::from_secs(5);
/// The pause after each write. Together with the CapacityReport, it keeps these writes under ten a second.
const PAUSE: Duration = Duration::from_millis(105);
/// How long a write gives way to others, on a cluster that is never idle.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Pace {
    written: Timestamp,
    /// Since when the stored figures are known to be out of date.
    owed: Option<Timestamp>,
}

/// The figures to write, unless they are the `stored` ones.
pub fn if_changed(
    world: &World,
    pool: &PoolId,
    stored: Option<PoolUsage>,
    now: Timestamp,
) -> Option<PoolUsage> {
    let usage = pool_usage(world, &Holder::Pool(pool.clone()), Bounds::STATUS);
    let stored = stored.map(|stored| PoolUsage {
        changed: None,
        ..stored
    });
    (stored.as_ref() != Some(&usage)).then(|| PoolUsage {
        changed: Some(Time(whole_second(now))),
        ..usage
    })
}

pub async fn reconcile(cx: &Context, pool: PoolId) -> Outcome {
    let now = Timestamp::now();
    let pace = cx
        .usage_paces
        .lock()
        .get(&pool)
        .copied()
        .unwrap_or_default();
    let is_busy = cx.nodes.backlog() + cx.pods.backlog() + cx.statuses.backlog() > 0;
    let wait = |owed: Timestamp| match after(pace.written, INTERVAL) {
        due if due > now => Some(due),
        _ => (is_busy && now.duration_since(owed) < PATIENCE).then(|| in_millis(500)),
    };
    if let Some(due) = pace.owed.and_then(wait) {
        return Ok(Some(due));
    }
    let work = {
        let world = cx.cache.read();
        let Some(meta) = world.rule_metas.get(&RuleKey::Pool(pool.clone())) else {
            cx.usage_paces.lock().remove(&pool);
            return Ok(None);
        };
        // A pool's first status brings its first figures along.
        let status: DedicatedNodePoolStatus = meta.read_status();
        let usage =
            if_changed(&world, &pool, meta.read_usage(), now).filter(|_| !status.id.is_empty());
        usage.map(|usage| (meta.clone(), usage))
    };
    let owed = work.as_ref().map(|_| pace.owed.unwrap_or(now));
    cx.usage_paces
        .lock()
        .insert(pool.clone(), Pace { owed, ..pace });
    let due = owed.and_then(wait);
    let Some((meta, usage)) = work.filter(|_| due.is_none()) else {
        return Ok(due);
    };
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": meta.uid},
        {"op": "add", "path": "/status/usage", "value": usage},
    ]);
    let target = POOLS.at(&meta.namespace, &meta.name).subresource("status");
    let written = unless_gone(cx.client.edit(target, operations).await);
    cx.usage_paces.lock().insert(
        pool,
        Pace {
            written: Timestamp::now(),
            owed: None,
        },
    );
    tokio::time::sleep(PAUSE).await;
    written.map(|()| None)
}

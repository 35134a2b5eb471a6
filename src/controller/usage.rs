//! Keeps each pool's `status.usage`, at a pace that leaves the API server to more urgent writes.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use super::{Context, Outcome, in_millis, unless_gone};
use crate::{
    api::PoolUsage,
    cluster::resource::POOLS,
    model::{Holder, PoolId, RuleKey},
    policy::{World, after, whole_second},
    publish::usage::{Bounds, pool_usage},
};

const INTERVAL: SignedDuration = SignedDuration::from_secs(5);
/// The pause after each write. Together with the CapacityReport, it keeps these writes under ten a second.
const PAUSE: Duration = Duration::from_millis(105);
/// How long these writes give way to others, on a cluster that is never idle.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

/// It knows a pool only for one interval after its last write, so a deleted pool leaves nothing.
#[derive(Default)]
pub struct Pace {
    writes: Vec<(PoolId, Timestamp)>,
    busy_since: Option<Timestamp>,
}

impl Pace {
    /// When to ask again, unless the pool may be written now. `is_busy` is whether other writes wait.
    fn wait(&mut self, pool: &PoolId, is_busy: bool, now: Timestamp) -> Option<Timestamp> {
        self.writes.retain(|(_, time)| now < after(*time, INTERVAL));
        self.busy_since = is_busy.then(|| self.busy_since.unwrap_or(now));
        let gives_way = (self.busy_since).is_some_and(|since| now < after(since, PATIENCE));
        let written = self.writes.iter().find(|(other, _)| other == pool);
        (written.map(|(_, time)| after(*time, INTERVAL))).or(gives_way.then(|| in_millis(500)))
    }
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

pub async fn reconcile(cx: Arc<Context>, pool: PoolId) -> Outcome {
    let is_busy = cx.nodes.backlog() + cx.pods.backlog() + cx.statuses.backlog() > 0;
    if let Some(due) = cx.usage_pace.lock().wait(&pool, is_busy, Timestamp::now()) {
        return Ok(Some(due));
    }
    let id = pool.clone();
    let work = cx.on_copy(move |_, world| {
        let meta = world.rule_metas.get(&RuleKey::Pool(id.clone()))?;
        // A pool's first status brings its first figures along.
        let has_status = !meta.pool_status().id.is_empty();
        let usage =
            if_changed(world, &id, meta.read_usage(), Timestamp::now()).filter(|_| has_status)?;
        Some((meta.clone(), usage))
    });
    let Some((meta, usage)) = work.await else {
        return Ok(None);
    };
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": meta.uid},
        {"op": "add", "path": "/status/usage", "value": usage},
    ]);
    let target = POOLS.at(&meta.namespace, &meta.name).subresource("status");
    let written = unless_gone(cx.client.edit(target, operations).await);
    cx.usage_pace.lock().writes.push((pool, Timestamp::now()));
    tokio::time::sleep(PAUSE).await;
    written.map(|()| None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_waits_out_its_interval_and_is_then_forgotten_even_if_it_never_asks_again() {
        let ([gone, other], now) = (
            ["gone", "other"].map(|name| PoolId::new("lab", name)),
            Timestamp::now(),
        );
        let mut pace = Pace {
            writes: [(gone.clone(), now)].into(),
            busy_since: None,
        };
        assert_eq!(pace.wait(&gone, false, now), Some(now + INTERVAL));
        assert_eq!(pace.wait(&other, false, now + INTERVAL), None);
        assert!(pace.writes.is_empty());
    }
}

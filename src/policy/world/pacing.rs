//! Spaces out the edits of one pool, so that they cannot use up the operator's writes.
//!
//! An edit can cost a write for each of the pool's nodes and guests. A few in a row act at once.
//! After that the pool has to wait, and of the edits that come meanwhile only the last one acts.

use ahash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{Holder, Pool, PoolId, Rule, RuleKey, RuleMeta},
    policy::{
        World,
        time::{after, seconds},
    },
};

/// One pool gets ten writes a second in the long run.
const TIME_PER_WRITE: SignedDuration = SignedDuration::from_millis(100);
/// How far ahead of that rate a pool may get, and the longest that an edit waits.
const HEADROOM: SignedDuration = seconds(30);

#[derive(Debug, Default)]
pub struct EditPacer(HashMap<PoolId, Pace>);

#[derive(Debug, Default)]
struct Pace {
    /// When the edits so far would have been through, at the steady rate.
    busy_until: Timestamp,
    next_turn: Timestamp,
    waiting: Option<Rule<Pool>>,
}

impl EditPacer {
    /// Takes a new version of a pool, and returns the version that may act now, if any.
    pub fn submit(
        &mut self,
        world: &World,
        pool: Rule<Pool>,
        now: Timestamp,
    ) -> Option<Rule<Pool>> {
        let id = pool.meta.pool_id();
        let (stored, in_force) = (stored(world, &pool), world.rules.pool(id.as_str()));
        if stored.map_or(in_force.is_none(), |old| {
            old.generation == pool.meta.generation
        }) {
            return Some(pool);
        }
        let pace = self.0.entry(id.clone()).or_default();
        if now < pace.next_turn {
            // Deleting a pool and making it again is an edit too. It is back at once, with its old spec.
            let stopgap = stored.is_none().then(|| Rule {
                meta: RuleMeta {
                    generation: 0,
                    ..pool.meta.clone()
                },
                spec: in_force.cloned(),
                fallback: None,
            });
            pace.waiting = Some(pool);
            return stopgap;
        }
        let cost = cost(world, id);
        pace.waiting = None;
        pace.busy_until = after(pace.busy_until.max(now), cost);
        pace.next_turn = after(pace.busy_until, -HEADROOM.max(cost * 2));
        Some(pool)
    }

    /// The edits that have waited, and may act now.
    pub fn due(&mut self, world: &World, now: Timestamp) -> Vec<Rule<Pool>> {
        self.0
            .retain(|_, pace| pace.busy_until > now || pace.waiting.is_some());
        let mut ready: Vec<_> = (self.0.values_mut())
            .filter(|pace| pace.next_turn <= now)
            .filter_map(|pace| pace.waiting.take())
            .collect();
        // A pool that was deleted meanwhile must not come back.
        ready.retain(|pool| stored(world, pool).is_some());
        (ready.into_iter())
            .filter_map(|pool| self.submit(world, pool, now))
            .collect()
    }
}

/// The version of this very object that is in force.
fn stored<'a>(world: &'a World, pool: &Rule<Pool>) -> Option<&'a RuleMeta> {
    let meta = world.rule_metas.get(&RuleKey::Pool(pool.meta.pool_id()))?;
    (meta.uid == pool.meta.uid).then_some(meta)
}

fn cost(world: &World, pool: PoolId) -> SignedDuration {
    let writes: usize = (world.held_by(&Holder::Pool(pool)))
        .map(|node| {
            1 + world
                .pods
                .on(&node.name)
                .filter(|pod| pod.spec.spot_class)
                .count()
        })
        .sum();
    (TIME_PER_WRITE.saturating_mul(writes.try_into().unwrap_or(i32::MAX))).min(HEADROOM)
}

//! What each user has had of each pool, in node-hours that fade by half in a week.

use std::f64::consts::LN_2;

use ahash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::seniority::Seniority;
use crate::{
    api::RecentUse,
    index::Shared,
    model::{Name, Pod, PoolId},
    policy::{World, placement::share_of_node, time::whole_second},
};

const HALF_LIFE_HOURS: f64 = 168.0;
/// A pod that runs, or has just been released, counts as if it had run this many hours more.
/// Otherwise whoever was lowest would get every GPU that comes free at one time.
pub const HOURS_AHEAD: f64 = 1.0;
/// A service account can name any number of users.
const MAX_USERS: usize = 2000;
/// Less than this is forgotten. It is about a second of one GPU.
const LEAST_HOURS: f64 = 3e-5;

/// The use of the pods that have ended. That of the others is worked out from their age.
#[derive(Clone, Debug, Default)]
pub struct PastUse {
    pools: HashMap<PoolId, Shared<OfPool>>,
    /// Of all nodes, as guests. No namespace may see that whole, so it is not stored.
    guests: Shared<OfPool>,
    pub(super) seniority: Seniority,
}

#[derive(Clone, Debug, Default)]
struct OfPool {
    /// When the figures were true.
    time: Timestamp,
    users: HashMap<Name, f64>,
}

impl OfPool {
    fn add(&mut self, more: impl IntoIterator<Item = (Name, f64)>, now: Timestamp) {
        let (left, users) = (faded(self.time, now), &mut self.users);
        for hours in users.values_mut() {
            *hours *= left;
        }
        for (user, hours) in more {
            *users.entry(user).or_default() += hours;
        }
        let cut = (users.len() > MAX_USERS).then(|| {
            users
                .values()
                .copied()
                .sorted_by(|a, b| b.total_cmp(a))
                .nth(MAX_USERS)
        });
        users.retain(|_, hours| *hours > cut.flatten().unwrap_or(LEAST_HOURS));
        self.time = now;
    }

    fn at(&self, now: Timestamp) -> impl Iterator<Item = (&Name, f64)> {
        let left = faded(self.time, now);
        self.users
            .iter()
            .map(move |(user, hours)| (user, hours * left))
    }
}

/// What is left at `now` of an hour that was used at `then`.
fn faded(then: Timestamp, now: Timestamp) -> f64 {
    let hours = now.duration_since(then).as_secs_f64().max(0.0) / 3600.0;
    (-hours / HALF_LIFE_HOURS).exp2()
}

/// What some pods that run have had of their node.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The part of the node that they hold.
    pub share: f64,
    hours: f64,
    time: Timestamp,
}

impl Use {
    pub fn since(start: Timestamp, share: f64, now: Timestamp) -> Self {
        Self {
            share,
            hours: Self {
                share,
                hours: 0.0,
                time: start,
            }
            .hours_at(now),
            time: now,
        }
    }

    /// Both are of one time.
    pub fn add(&mut self, other: Self) {
        self.share += other.share;
        self.hours += other.hours;
    }

    /// What it counts for in a line.
    pub fn with_outlook(self, now: Timestamp) -> f64 {
        self.hours_at(now) + self.share * HOURS_AHEAD
    }

    fn hours_at(self, now: Timestamp) -> f64 {
        let left = faded(self.time, now);
        self.hours * left + self.share * HALF_LIFE_HOURS / LN_2 * (1.0 - left)
    }
}

impl PastUse {
    /// For a pod that has left its node. Returns the pool whose figures have changed.
    pub fn note_end(&mut self, world: &World, pod: &Pod, now: Timestamp) -> Option<PoolId> {
        let node = world.nodes.get(pod.node.as_ref()?)?;
        let had = [(
            pod.user().clone(),
            Use::since(pod.bound, share_of_node(world, pod, node), now).hours,
        )];
        if world.is_guest(pod, &node.name) {
            if pod.disruption.is_some() {
                self.seniority.note_loss(pod, now);
            }
            self.guests.add(had, now);
            return None;
        }
        let pool = world
            .pool_of(&node.name)
            .filter(|_| !pod.intent().pools.is_empty())?;
        self.pools.entry(pool.id.clone()).or_default().add(had, now);
        Some(pool.id.clone())
    }

    /// Counts in what an earlier leader has stored.
    pub fn restore(&mut self, pool: &PoolId, stored: &RecentUse, now: Timestamp) {
        let left = faded(stored.time.0, now);
        self.pools.entry(pool.clone()).or_default().add(
            stored
                .users
                .iter()
                .map(|(user, hours)| (user.into(), hours * left)),
            now,
        );
    }

    pub fn of(
        &self,
        pool: &PoolId,
        now: Timestamp,
    ) -> impl Iterator<Item = (&Name, f64)> + use<'_> {
        self.pools
            .get(pool)
            .into_iter()
            .flat_map(move |of_pool| of_pool.at(now))
    }

    pub fn of_guests(&self, now: Timestamp) -> impl Iterator<Item = (&Name, f64)> {
        self.guests.at(now)
    }

    /// It changes only when a pod ends.
    pub fn to_store(&self, pool: &PoolId) -> Option<RecentUse> {
        let of_pool = self
            .pools
            .get(pool)
            .filter(|of_pool| !of_pool.users.is_empty())?;
        let users = of_pool
            .users
            .iter()
            .map(|(user, hours)| (user.to_string(), (hours * 1e6).round() / 1e6));
        Some(RecentUse {
            time: Time(whole_second(of_pool.time)),
            users: users.collect(),
        })
    }

    pub fn forget_deleted_pools(&mut self, world: &World) {
        self.pools
            .retain(|pool, _| world.rules.pool(pool.as_str()).is_some());
    }
}

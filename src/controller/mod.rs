//! Carries out what `policy` decides. It runs only in the replica that holds the Lease.

mod conditions;
mod dispatch;
mod events;
mod nodes;
mod pods;
mod priority;
mod removal;
mod reports;
mod reread;
mod review;
mod rooms;
mod staging;
mod status;
mod turns;
mod unanswered;
mod usage;
mod work_queue;

use std::{collections::HashMap, fmt::Debug, hash::Hash, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::JoinSet};

pub use self::reports::hand_over;
use self::{events::Events, reread::Reread, staging::Staging, work_queue::WorkQueue};
use crate::{
    cluster::{Cache, Client},
    metrics::{Metrics, PoolActions},
    model::{Holder, Name, ObjectKey, PoolId, RuleKey},
    policy::{RoomMemory, Step, World},
};

/// When to look at an object again if nothing changes before.
type Outcome = crate::cluster::Result<Option<Timestamp>>;

struct Context {
    client: Client,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,

    events: Events,
    staging: Staging,
    reread: Reread,
    /// Bounds how many large pods are in memory at once.
    large_pods: Semaphore,
    /// Steps that the cache's abridged copy of a pod asks for, and that the whole pod turned out not
    /// to need. The number is the hash of the whole spec.
    needless_steps: Mutex<HashMap<ObjectKey, (u64, Step)>>,
    nodes: WorkQueue<Name>,
    pods: WorkQueue<ObjectKey>,
    reviews: WorkQueue<()>,
    stale: Mutex<review::Stale>,
    statuses: WorkQueue<RuleKey>,
    /// Pools whose pending owners have changed.
    waits: WorkQueue<PoolId>,
    rooms: WorkQueue<Holder>,
    room_memory: Mutex<HashMap<Holder, RoomMemory>>,

    usages: WorkQueue<PoolId>,
    usage_pace: Mutex<usage::Pace>,
    priority: WorkQueue<()>,
}

impl Context {
    /// See [`Cache::on_copy`].
    async fn on_copy<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &World) -> T + Send + 'static,
    ) -> T {
        let cx = self.clone();
        self.cache.on_copy(move |world| work(&cx, world)).await
    }
}

/// Runs until it is dropped, and returns only if one of its tasks has died.
pub async fn run(client: Client, cache: Arc<Cache>, metrics: Arc<Metrics>) -> anyhow::Error {
    cache.with_logbook(|_, logbook, _| logbook.stays.meters.restart(Timestamp::now()));
    *metrics.actions.lock() = PoolActions::default();
    cache.forget_planned_rooms();
    let updates = cache.subscribe();
    let (events, outbox) = Events::new();
    let context = Arc::new(Context {
        client,
        cache,
        metrics,
        events,
        staging: Staging::default(),
        reread: Reread::default(),
        large_pods: Semaphore::new(2),
        needless_steps: Mutex::default(),
        nodes: WorkQueue::new("nodes", 8),
        pods: WorkQueue::new("pods", 32),
        statuses: WorkQueue::new("status", 2),
        waits: WorkQueue::new("waiting", 1),
        rooms: WorkQueue::new("rooms", 1),
        room_memory: Mutex::default(),
        reviews: WorkQueue::new("review", 1),
        stale: Mutex::default(),
        usages: WorkQueue::new("status_usage", 1),
        usage_pace: Mutex::default(),
        priority: WorkQueue::new("priority_class", 1),
    });
    let cx = || context.clone();
    let mut tasks = JoinSet::new();
    tasks.spawn(dispatch::run(cx(), updates));
    tasks.spawn(events::send(cx(), outbox));
    tasks.spawn(reports::run(cx()));
    tasks.spawn(work(
        cx(),
        |cx| &cx.nodes,
        |cx, name| nodes::reconcile(cx, name).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.pods,
        |cx, key| pods::reconcile(cx, key).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.statuses,
        |cx, key| status::reconcile(cx, key).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.reviews,
        |cx, ()| review::reconcile(cx).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.priority,
        |cx, ()| priority::reconcile(cx).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.rooms,
        |cx, holder| rooms::reconcile(cx, holder).map(Ok).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.waits,
        |cx, id| status::refresh(cx, id).boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.usages,
        |cx, id| usage::reconcile(cx, id).boxed(),
    ));
    anyhow::anyhow!("a controller has stopped: {:?}", tasks.join_next().await)
}

async fn work<K: Clone + Debug + Ord + Hash>(
    cx: Arc<Context>,
    queue: fn(&Context) -> &WorkQueue<K>,
    reconcile: fn(&Arc<Context>, K) -> BoxFuture<'_, Outcome>,
) {
    queue(&cx).run(&cx.metrics, |key| reconcile(&cx, key)).await;
}

fn in_millis(millis: u64) -> Timestamp {
    Timestamp::now() + std::time::Duration::from_millis(millis)
}

/// An object that has gone meanwhile needs nothing more.
fn unless_gone(result: crate::cluster::Result<()>) -> crate::cluster::Result<()> {
    match result {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(()),
        other => other,
    }
}

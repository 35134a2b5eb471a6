//! Carries out what `policy` decides. It runs only in the replica that holds the Lease.

mod conditions;
mod dispatch;
mod events;
mod maintenance;
mod nodes;
mod pods;
mod priority;
mod queue;
mod removal;
mod reports;
mod reread;
mod review;
mod rooms;
mod staging;
mod status;
mod turns;

mod usage;
mod work_queue;

use std::{collections::HashMap, fmt::Debug, hash::Hash, sync::Arc};

use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::JoinSet};

pub use self::reports::hand_over;
use self::{events::Events, reread::Reread, staging::Staging, work_queue::WorkQueue};
use crate::{
    cluster::{Cache, Client, unless},
    metrics::{Metrics, PoolActions, QueueFigures},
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
    /// New pods, until they count as waiting because no scheduler has answered.
    unanswered: WorkQueue<ObjectKey>,
    /// Pools whose pending owners have changed.
    waits: WorkQueue<PoolId>,
    rooms: WorkQueue<Holder>,
    room_memory: Mutex<HashMap<Holder, RoomMemory>>,

    usages: WorkQueue<PoolId>,
    usage_pace: Mutex<usage::Pace>,
    priority: WorkQueue<()>,
    rounds: WorkQueue<()>,
    lines: WorkQueue<()>,
    queue: queue::State,
}

impl Context {
    /// Whether so many nodes and pods wait that other writes would hold them up.
    fn is_swamped(&self) -> bool {
        self.nodes.backlog() + self.pods.backlog() > 16
    }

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
    *metrics.queues.lock() = QueueFigures::default();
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
        nodes: WorkQueue::new("nodes", 24),
        pods: WorkQueue::new("pods", 32),
        statuses: WorkQueue::new("status", 2),
        unanswered: WorkQueue::new("unanswered", 1),
        waits: WorkQueue::new("waiting", 1),
        rooms: WorkQueue::new("rooms", 1),
        room_memory: Mutex::default(),
        reviews: WorkQueue::new("review", 1),
        stale: Mutex::default(),
        usages: WorkQueue::new("status_usage", 1),
        usage_pace: Mutex::default(),
        priority: WorkQueue::new("priority_class", 1),
        rounds: WorkQueue::new("queue", 1),
        lines: WorkQueue::new("queue_reports", 1),
        queue: queue::State::default(),
    });
    let cx = || context.clone();
    let mut tasks = JoinSet::new();
    tasks.spawn(dispatch::run(cx(), updates));
    tasks.spawn(events::send(cx(), outbox));
    tasks.spawn(reports::run(cx()));
    tasks.spawn(work(cx(), |cx| &cx.nodes, nodes::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.pods, pods::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.statuses, status::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.reviews, review::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.priority, priority::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.rounds, queue::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.lines, queue::lines::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.rooms, rooms::reconcile));
    tasks.spawn(work(cx(), |cx| &cx.unanswered, dispatch::still_unanswered));
    tasks.spawn(work(cx(), |cx| &cx.waits, status::refresh));
    tasks.spawn(work(cx(), |cx| &cx.usages, usage::reconcile));
    anyhow::anyhow!("a controller has stopped: {:?}", tasks.join_next().await)
}

async fn work<K: Clone + Debug + Ord + Hash, F: Future<Output = Outcome>>(
    cx: Arc<Context>,
    queue: fn(&Context) -> &WorkQueue<K>,
    reconcile: fn(Arc<Context>, K) -> F,
) {
    let reconcile = |key| reconcile(cx.clone(), key);
    queue(&cx).run(&cx.metrics, reconcile).await;
}

fn in_millis(millis: u64) -> Timestamp {
    Timestamp::now() + std::time::Duration::from_millis(millis)
}

/// An object that has gone meanwhile needs nothing more.
fn unless_gone(result: crate::cluster::Result<()>) -> crate::cluster::Result<()> {
    unless(StatusCode::NOT_FOUND, result).map(drop)
}

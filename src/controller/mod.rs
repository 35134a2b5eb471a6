//! Carries out what `policy` decides. It runs only in the replica that holds the Lease.

mod dispatch;
mod events;
mod gate;
mod nodes;
mod pods;
mod priority;
mod queue;
mod removal;
mod reread;
mod status;

use std::{hash::Hash, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use tokio::task::JoinSet;

use self::{events::Events, gate::Gates, queue::Queue, reread::Reread};
use crate::{
    cluster::{Cache, Client},
    metrics::{Ledger, Metrics},
    model::{Holder, Key, Name, ObjectKey},
    policy::usage_of,
};

/// When to look at an object again if nothing changes before.
type Outcome = crate::cluster::Result<Option<Timestamp>>;

struct Context {
    client: Client,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
    events: Events,
    gates: Gates,
    reread: Reread,
    nodes: Queue<Name>,
    pods: Queue<ObjectKey>,
    /// `None` stands for every pool and grant.
    statuses: Queue<Option<Key>>,
    usage: Queue<Holder>,
    priority: Queue<()>,
}

/// Runs until it is dropped, and returns only if one of its tasks has died.
pub async fn run(client: Client, cache: Arc<Cache>, metrics: Arc<Metrics>) -> anyhow::Error {
    *metrics.ledger.lock() = Ledger::default();
    let deltas = cache.subscribe();
    let (events, outbox) = Events::new();
    let context = Arc::new(Context {
        client,
        cache,
        metrics,
        events,
        gates: Gates::default(),
        reread: Reread::default(),
        nodes: Queue::new("nodes", 8),
        pods: Queue::new("pods", 32),
        statuses: Queue::new("status", 2),
        usage: Queue::new("usage", 1),
        priority: Queue::new("priority_class", 1),
    });
    let cx = || context.clone();
    let mut tasks = JoinSet::new();
    tasks.spawn(dispatch::run(cx(), deltas));
    tasks.spawn(events::send(cx(), outbox));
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
        |cx| &cx.usage,
        |cx, holder| async move { Ok(meter(cx, &holder)) }.boxed(),
    ));
    tasks.spawn(work(
        cx(),
        |cx| &cx.priority,
        |cx, ()| priority::reconcile(cx).boxed(),
    ));
    anyhow::anyhow!("a controller has stopped: {:?}", tasks.join_next().await)
}

async fn work<K: Clone + Ord + Hash>(
    cx: Arc<Context>,
    queue: fn(&Context) -> &Queue<K>,
    reconcile: fn(&Context, K) -> BoxFuture<'_, Outcome>,
) {
    queue(&cx).run(&cx.metrics, |key| reconcile(&cx, key)).await;
}

fn meter(cx: &Context, holder: &Holder) -> Option<Timestamp> {
    let world = cx.cache.read();
    let usage = usage_of(&world, holder);
    cx.metrics
        .ledger
        .lock()
        .record_usage(&world, holder, &usage, Timestamp::now());
    None
}

fn in_millis(millis: u64) -> Timestamp {
    Timestamp::now() + std::time::Duration::from_millis(millis)
}

/// An object that has gone meanwhile needs nothing more.
fn unless_gone(result: crate::cluster::Result<()>) -> crate::cluster::Result<()> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(()),
        other => other,
    }
}

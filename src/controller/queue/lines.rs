//! Publishes who waits and why: as QueueReports, and as Events on the pods at the head of each workload.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures::future::try_join_all;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, Patch};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    api::{API_VERSION, QueueReport, QueueReportSpec},
    cluster::{Result, resource::QUEUE_REPORTS},
    controller::{Context, Outcome, in_millis, unless_gone},
    model::{ObjectKey, PoolId, Uid},
    policy::{Line, World, after, queue::Entry},
    publish::queue::{LISTED, queue_reports},
};

/// Changes within this time share one write. Most pods wait for less.
const BATCH_MILLIS: u64 = 1000;
/// The same for a change only to what users have had.
const USE_MILLIS: u64 = 10_000;
/// So many reports are written in a second, and so many Events.
const REPORTS: usize = 20;
const EVENTS: usize = 50;
const PODS_TOLD: usize = 10;
/// A pod that has waited this long is told why.
const WORTH_TELLING: SignedDuration = SignedDuration::from_secs(2);
/// Kubernetes drops an Event after an hour, so a line that has moved since is told again.
const EVENT_SECONDS: i64 = 1800;

type Lines = BTreeMap<Line, Vec<Entry>>;

#[derive(Default)]
pub struct State {
    restored: OnceCell<()>,
    latest: Mutex<Arc<Lines>>,
    /// The reports that exist, each with a hash of its spec and when it was written.
    written: Mutex<HashMap<ObjectKey, (u64, Timestamp)>>,
    told: Mutex<HashSet<(Uid, &'static str, i64)>>,
    hasher: RandomState,
}

impl State {
    fn hash(&self, spec: &QueueReportSpec) -> u64 {
        self.hasher.hash_one(json!(spec).to_string())
    }
}

/// Reads what the last leader has left, once.
pub async fn restore(cx: &Context) -> Result<()> {
    let state = &cx.queue.lines;
    let read = async || {
        let mut uses = Vec::new();
        let see = |QueueReport { metadata, spec }| {
            let [namespace, name] =
                [metadata.namespace, metadata.name].map(Option::unwrap_or_default);
            state.written.lock().insert(
                ObjectKey::new(&namespace, &name),
                (state.hash(&spec), Timestamp::MIN),
            );
            uses.extend(
                spec.recent_use
                    .map(|stored| (PoolId::from_value(&spec.pool), stored)),
            );
        };
        unless_gone(cx.client.for_each(QUEUE_REPORTS.all(), see).await)?;
        for (pool, stored) in uses {
            cx.queue
                .past
                .lock()
                .restore(&pool, &stored, Timestamp::now());
        }
        cx.lines.push_at((), in_millis(BATCH_MILLIS));
        Ok(())
    };
    state.restored.get_or_try_init(read).await.copied()
}

pub fn push(cx: &Context, lines: Lines) {
    let mut latest = cx.queue.lines.latest.lock();
    if !(latest.is_empty() && lines.is_empty()) {
        *latest = lines.into();
        cx.lines.push_at((), in_millis(BATCH_MILLIS));
    }
}

/// For a change to what users have had, or to which pools there are.
pub fn push_use(cx: &Context) {
    cx.lines.push_at((), in_millis(USE_MILLIS));
}

pub fn has_reports(cx: &Context) -> bool {
    !cx.queue.lines.written.lock().is_empty()
}

pub async fn reconcile(cx: Arc<Context>, (): ()) -> Outcome {
    restore(&cx).await?;
    let began = tokio::time::Instant::now();
    let (changes, is_complete) = cx.on_copy(work_out).await;
    for few in changes.chunks(REPORTS / 5) {
        try_join_all(few.iter().map(|(key, spec)| write(&cx, key, spec.as_ref()))).await?;
    }
    // Working the reports out takes at most a fifth of one core.
    tokio::time::sleep((began.elapsed() * 4).min(Duration::from_secs(2))).await;
    Ok((!is_complete).then(|| in_millis(BATCH_MILLIS / 2)))
}

/// The reports to write or delete next, those first that were written longest ago, and whether that is all.
fn work_out(cx: &Context, world: &World) -> (Vec<(ObjectKey, Option<QueueReportSpec>)>, bool) {
    let (state, now) = (&cx.queue.lines, Timestamp::now());
    cx.queue.past.lock().forget_deleted_pools(world);
    let (lines, past) = (state.latest.lock().clone(), cx.queue.past.lock().clone());
    let (mut left, mut changes, mut count) = (
        state.written.lock().clone(),
        Vec::<(Timestamp, _, _)>::new(),
        0,
    );
    let mut note = |time: Timestamp, key, spec| {
        count += 1;
        let place = changes.partition_point(|(other, ..)| *other <= time);
        changes.insert(place, (time, key, spec));
        changes.truncate(REPORTS);
    };
    for (key, spec) in queue_reports(world, &lines, &past, now) {
        match left.remove(&key) {
            Some((hash, _)) if hash == state.hash(&spec) => {}
            known => note(
                known.map_or(Timestamp::MIN, |(_, time)| time),
                key,
                Some(spec),
            ),
        }
    }
    for (key, (_, time)) in left {
        note(time, key, None);
    }
    let are_all_told = tell(cx, world, &lines, now);
    (
        changes
            .into_iter()
            .map(|(_, key, spec)| (key, spec))
            .collect(),
        count <= REPORTS && are_all_told,
    )
}

async fn write(cx: &Context, key: &ObjectKey, spec: Option<&QueueReportSpec>) -> Result<()> {
    let (state, target) = (&cx.queue.lines, QUEUE_REPORTS.at(&key.namespace, &key.name));
    cx.metrics
        .report_writes
        .with_label_values(&[QUEUE_REPORTS.plural])
        .inc();
    let Some(spec) = spec else {
        unless_gone(cx.client.delete(target, &DeleteParams::default()).await)?;
        state.written.lock().remove(key);
        return Ok(());
    };
    let report = json!({"apiVersion": API_VERSION, "kind": "QueueReport", "metadata": {"name": key.name}, "spec": spec});
    let outcome = cx
        .client
        .change(target, Patch::Apply(report))
        .await
        .or_else(|error| {
            if error.is_namespace_gone() {
                Ok(())
            } else {
                Err(error)
            }
        });
    // One that keeps failing goes to the back each time.
    let hash = if outcome.is_ok() { state.hash(spec) } else { 0 };
    state
        .written
        .lock()
        .insert(key.clone(), (hash, Timestamp::now()));
    outcome
}

/// Returns whether every pod that is to be told has been.
fn tell(cx: &Context, world: &World, lines: &Lines, now: Timestamp) -> bool {
    let (earlier, period) = (
        std::mem::take(&mut *cx.queue.lines.told.lock()),
        now.as_second() / EVENT_SECONDS,
    );
    let (mut told, mut left, mut is_complete) = (HashSet::new(), EVENTS, true);
    let entries = lines
        .iter()
        .flat_map(|(line, entries)| entries.iter().take(LISTED).map(move |entry| (line, entry)));
    for (line, entry) in entries.sorted_by_key(|(_, entry)| std::cmp::Reverse(entry.since)) {
        for pod in entry
            .pods
            .iter()
            .take(PODS_TOLD)
            .filter_map(|key| world.pods.get(key))
        {
            let news = (pod.uid.clone(), entry.wait.reason(), period);
            if earlier.contains(&news) {
                told.insert(news);
            } else if left == 0 || now < after(pod.created, WORTH_TELLING) {
                is_complete = false;
            } else {
                let message = format!(
                    "It waits in the line {line}. {}. See: kubectl condo queue",
                    entry.wait
                );
                cx.events.note_in_period(pod, "Queued", message, period);
                told.insert(news);
                left -= 1;
            }
        }
    }
    *cx.queue.lines.told.lock() = told;
    is_complete
}

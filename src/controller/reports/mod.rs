//! Writes the ledger, the history and the CapacityReport. They take turns, so that together they never cost more than
//! four writes a second.

mod capacity;
mod departures;
mod expiry;
mod recovery;
mod store;
mod usage;

use std::{collections::HashMap, mem, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use itertools::{Either, Itertools};
use jiff::{SignedDuration, Timestamp};
use tracing::warn;

use self::{capacity::Capacity, store::Store};
use super::Context;
use crate::{
    accounting::Book,
    cluster::{Cache, Client},
    metrics::NO_LABELS,
    model::{Holder, Name},
    policy::after,
};

const TURN: Duration = Duration::from_millis(250);
/// How long a report gives way to a mass of other writes. It costs the API server as much as dozens of those.
const PATIENCE: SignedDuration = SignedDuration::from_secs(15);
const RETRY: SignedDuration = SignedDuration::from_secs(3);
const EXPIRY_INTERVAL: SignedDuration = SignedDuration::from_hours(24);
/// A leader that is shutting down may write for about this long without renewing its Lease.
const HANDOVER: Duration = Duration::from_secs(7);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Job {
    Usage(Holder),
    Users(Name),
    Departures(Name),
    Capacity,
    Expiry,
}

/// The kinds of job take turns. A new leader has every pool to save, and a preemption must not wait for all of those.
#[derive(Default)]
struct Rotation {
    /// The kinds that have had a turn, the latest last.
    served: Vec<mem::Discriminant<Job>>,
}

impl Rotation {
    /// Of the kind that has waited longest, the job that has been due longest.
    fn next(&mut self, due: impl Iterator<Item = (Timestamp, Job)>) -> Option<Job> {
        let place =
            |job: &Job| (self.served.iter()).position(|kind| *kind == mem::discriminant(job));
        let (_, job) = due.min_by_key(|(due, job)| (place(job), *due))?;
        self.served.retain(|kind| *kind != mem::discriminant(&job));
        self.served.push(mem::discriminant(&job));
        Some(job)
    }
}

struct Writer<'a> {
    store: Store<'a>,
    began: Timestamp,
    /// When each job last succeeded, as far as that matters.
    done: HashMap<Job, Timestamp>,
    /// When each job that has never succeeded first came up.
    first_seen: HashMap<Job, Timestamp>,
    failed: HashMap<Job, Timestamp>,
    capacity: Capacity,
}

pub async fn run(cx: Arc<Context>) {
    tokio::join!(recovery::run(&cx.client, &cx.cache), write_in_turns(&cx));
}

async fn write_in_turns(cx: &Context) {
    let store = Store {
        client: &cx.client,
        cache: &cx.cache,
        pace: Some((&cx.metrics, TURN)),
    };
    let mut writer = Writer {
        store,
        began: Timestamp::now(),
        done: HashMap::new(),
        first_seen: HashMap::new(),
        failed: HashMap::new(),
        capacity: Capacity::default(),
    };
    let errors = cx.metrics.reconcile_errors.with_label_values(&["reports"]);
    let lateness = cx.metrics.usage_overdue.with_label_values(NO_LABELS);
    let (mut rotation, mut busy_since) = (Rotation::default(), None);
    loop {
        let (jobs, now) = (writer.jobs(), Timestamp::now());
        let usage = jobs.iter().filter(|(job, _)| matches!(job, Job::Usage(_)));
        let overdue = usage.map(|(_, due)| now.duration_since(*due).as_secs_f64());
        lateness.set(overdue.fold(0.0, f64::max));
        // One that keeps failing goes to the back each time.
        let turns = jobs.into_iter().map(|(job, due)| {
            let retry = writer.failed.get(&job).map(|time| after(*time, RETRY));
            (retry.unwrap_or(due), job)
        });
        busy_since = cx.is_swamped().then(|| busy_since.unwrap_or(now));
        let gives_way = busy_since.is_some_and(|since| now < after(since, PATIENCE));
        let Some(job) = rotation.next(turns.filter(|(due, _)| *due <= now && !gives_way)) else {
            tokio::time::sleep(TURN).await;
            continue;
        };
        if let Err(error) = writer.work(&job).await {
            errors.inc();
            let error = format!("{error:#}");
            warn!(controller = "reports", ?job, error, "trying again");
            writer.failed.insert(job, Timestamp::now());
        } else {
            writer.failed.remove(&job);
        }
        tokio::task::coop::consume_budget().await;
    }
}

impl Writer<'_> {
    /// Every job, and when it is due.
    fn jobs(&mut self) -> Vec<(Job, Timestamp)> {
        let mut every = |job: Job, interval| {
            let due = match self.done.get(&job) {
                Some(time) => after(*time, interval),
                None => *(self.first_seen.entry(job.clone())).or_insert_with(Timestamp::now),
            };
            (job, due)
        };
        let mut jobs = vec![
            every(Job::Capacity, capacity::INTERVAL),
            every(Job::Expiry, EXPIRY_INTERVAL),
        ];
        self.store.cache.with_logbook(|world, logbook, _| {
            let interval = world.rules.settings.usage.interval();
            // The ledger cannot go back for a loss that is recovered after its time has been counted.
            let books =
                (logbook.stays.ended.books()).filter(|_| logbook.departures.replay_from.is_none());
            // There may be more groups than pools, and no share depends on their users' figures.
            jobs.extend(books.map(|book| match book {
                Book::Nodes(holder) => every(Job::Usage(holder.clone()), interval),
                Book::Users(group) => every(Job::Users(group.clone()), interval * 2),
            }));
            let waiting = logbook.departures.waiting();
            jobs.extend(waiting.map(|(namespace, first)| {
                let due = after(first, departures::DELAY).max(self.began);
                (Job::Departures(namespace.clone()), due)
            }));
        });
        if self.done.len() + self.first_seen.len() + self.failed.len() > jobs.len() * 2 {
            for times in [&mut self.done, &mut self.first_seen, &mut self.failed] {
                times.retain(|job, _| jobs.iter().any(|(other, _)| other == job));
            }
        }
        jobs
    }

    async fn work(&mut self, job: &Job) -> anyhow::Result<()> {
        let now = Timestamp::now();
        match job {
            Job::Usage(holder) => {
                for report in usage::save(&self.store, &Book::Nodes(holder.clone())).await? {
                    self.capacity.note(&report);
                }
            }
            Job::Users(group) => drop(usage::save(&self.store, &Book::Users(group.clone())).await?),
            Job::Departures(namespace) => {
                return departures::save(&self.store, namespace, after(now, -departures::DELAY))
                    .await;
            }
            Job::Capacity => self.capacity.save(&self.store).await?,
            Job::Expiry => {
                expiry::sweep(&self.store).await?;
                self.capacity.forget_history();
            }
        }
        self.first_seen.remove(job);
        self.done.insert(job.clone(), now);
        Ok(())
    }
}

/// Saves all that is unsaved, as fast as it can. With one replica, nobody else knows of it.
pub async fn hand_over(client: &Client, cache: &Cache) {
    let store = &Store {
        client,
        cache,
        pace: None,
    };
    let jobs: Vec<_> = cache.with_logbook(|world, logbook, _| {
        let (stays, waiting) = (&logbook.stays, logbook.departures.waiting());
        let busy = (stays.ended.books()).filter(|book| stays.is_busy(world, book));
        let (pools, users): (Vec<_>, Vec<_>) = busy.partition_map(|book| match book {
            Book::Nodes(holder) => Either::Left(Job::Usage(holder.clone())),
            Book::Users(group) => Either::Right(Job::Users(group.clone())),
        });
        let namespaces = waiting.map(|(namespace, _)| Job::Departures(namespace.clone()));
        pools.into_iter().chain(namespaces).chain(users).collect()
    });
    let saves = stream::iter(jobs).for_each_concurrent(8, |job| async move {
        let saved = match &job {
            Job::Usage(holder) => usage::save(store, &Book::Nodes(holder.clone()))
                .await
                .map(drop),
            Job::Users(group) => usage::save(store, &Book::Users(group.clone()))
                .await
                .map(drop),
            Job::Departures(namespace) => {
                departures::save(store, namespace, Timestamp::now()).await
            }
            Job::Capacity | Job::Expiry => Ok(()),
        };
        if let Err(error) = saved {
            let error = format!("{error:#}");
            warn!(?job, error, "cannot save before handing over");
        }
    });
    if tokio::time::timeout(HANDOVER, saves).await.is_err() {
        warn!("out of time to save before handing over");
    }
}

#[cfg(test)]
mod tests {
    use super::{Holder, Job, Rotation, Timestamp};

    #[test]
    fn a_backlog_of_one_kind_holds_no_other_kind_back() {
        let usage = |pool: &str| Job::Usage(Holder::from(pool.to_owned()));
        let departures = |namespace: &str| Job::Departures(namespace.into());
        let jobs = [
            usage("a.x"),
            usage("b.x"),
            usage("c.x"),
            departures("a"),
            departures("b"),
        ];
        let times = (0..).map(|second| Timestamp::from_second(second).unwrap());
        let (mut due, mut rotation) = (times.zip(jobs).collect::<Vec<_>>(), Rotation::default());
        let order = std::iter::from_fn(|| {
            let job = rotation.next(due.iter().cloned())?;
            due.retain(|(_, other)| *other != job);
            Some(job)
        });
        assert_eq!(
            order.collect::<Vec<_>>(),
            [
                usage("a.x"),
                departures("a"),
                usage("b.x"),
                departures("b"),
                usage("c.x")
            ]
        );
    }
}

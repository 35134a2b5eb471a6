//! A work queue with timers, backoff, an urgent lane, and turns for each pool. kube-runtime's has
//! one line, and repairs and deadlines must not wait behind a change to thousands of nodes.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Debug,
    hash::Hash,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::{Instrument, info_span, warn};

use super::{
    Outcome, in_millis,
    turns::{Group, Turns},
};
use crate::metrics::Metrics;

/// Timers go by the wall clock, which may be stepped while the queue sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Normal,
    Urgent,
}

pub struct WorkQueue<K> {
    name: &'static str,
    /// How many keys of each lane are worked on at once, so that neither can starve the other.
    width: usize,
    state: Mutex<State<K>>,
    changed: Notify,
}

#[derive(educe::Educe)]
#[educe(Default)]
struct State<K> {
    /// A key that became urgent is still in the normal lane too. `waiting` says which entry counts.
    lanes: [Turns<K>; 2],
    groups: HashMap<K, Group>,
    waiting: HashMap<K, Lane>,
    /// The keys being worked on, and the lane of a request that has come meanwhile.
    running: HashMap<K, Option<Lane>>,
    timers: BTreeSet<(Timestamp, K)>,
    timer_of: HashMap<K, (Timestamp, Lane)>,
    failures: HashMap<K, u32>,
}

impl<K: Clone + Debug + Ord + Hash> WorkQueue<K> {
    pub fn new(name: &'static str, width: usize) -> Self {
        Self {
            name,
            width,
            state: Mutex::default(),
            changed: Notify::new(),
        }
    }

    /// Says whose turn a key takes, for as long as it has work ahead. Call it just before pushing the key.
    pub fn assign(&self, key: &K, group: Group) -> &Self {
        self.state.lock().groups.insert(key.clone(), group);
        self
    }

    pub fn push(&self, key: K, lane: Lane) {
        self.state.lock().push(key, lane);
        self.changed.notify_one();
    }

    /// Of several times for one key, the earliest holds.
    pub fn push_at(&self, key: K, time: Timestamp) {
        self.state.lock().push_at(key, time, Lane::Urgent);
        self.changed.notify_one();
    }

    /// For polling, which must not get in the way of what is urgent.
    pub fn retry_in(&self, key: K, millis: u64) {
        (self.state.lock()).push_at(key, in_millis(millis), Lane::Normal);
        self.changed.notify_one();
    }

    pub fn backlog(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// Works for ever. One key is never worked on twice at once.
    pub async fn run<F: Future<Output = Outcome>>(&self, metrics: &Metrics, work: impl Fn(K) -> F) {
        let [done, failed] = [&metrics.reconciles, &metrics.reconcile_errors]
            .map(|counter| counter.with_label_values(&[self.name]));
        let (mut running, mut busy) = (FuturesUnordered::new(), [0, 0]);
        loop {
            let sleep = {
                let mut state = self.state.lock();
                let next_timer = state.fire_timers();
                for lane in [Lane::Urgent, Lane::Normal] {
                    while busy[lane as usize] < self.width
                        && let Some(key) = state.start(lane)
                    {
                        let work = &work;
                        busy[lane as usize] += 1;
                        let span = info_span!("reconcile", controller = self.name, object = ?key);
                        let run = async move {
                            let outcome = work(key.clone()).await;
                            if let Err(error) = &outcome {
                                warn!(controller = self.name, %error, "trying again");
                            }
                            (outcome, key, lane)
                        };
                        running.push(run.instrument(span));
                    }
                }
                next_timer.map_or(Duration::from_hours(1), |wait| wait.min(LONGEST_SLEEP))
            };
            tokio::select! {
                Some((outcome, key, lane)) = running.next() => {
                    busy[lane as usize] -= 1;
                    done.inc();
                    if outcome.is_err() {
                        failed.inc();
                    }
                    self.state.lock().finish(key, &outcome);
                    // Most work never waits, and would keep the sockets from being read meanwhile.
                    tokio::task::yield_now().await;
                }
                () = self.changed.notified() => {}
                () = tokio::time::sleep(sleep) => {}
            }
        }
    }
}

impl<K: Clone + Ord + Hash> State<K> {
    fn push(&mut self, key: K, lane: Lane) {
        if let Some(again) = self.running.get_mut(&key) {
            *again = (*again).max(Some(lane));
        } else if self.waiting.get(&key) < Some(&lane) {
            self.waiting.insert(key.clone(), lane);
            let group = self.groups.get(&key).cloned().flatten();
            self.lanes[lane as usize].push(group, key);
        }
    }

    fn push_at(&mut self, key: K, time: Timestamp, lane: Lane) {
        if self.timer_of.get(&key).is_none_or(|(set, _)| time < *set) {
            self.cancel_timer(&key);
            self.timer_of.insert(key.clone(), (time, lane));
            self.timers.insert((time, key));
        }
    }

    fn cancel_timer(&mut self, key: &K) -> Option<Lane> {
        let (time, lane) = self.timer_of.remove(key)?;
        self.timers.remove(&(time, key.clone()));
        Some(lane)
    }

    /// Returns how long it is until the next one.
    fn fire_timers(&mut self) -> Option<Duration> {
        let now = Timestamp::now();
        loop {
            let (time, key) = self.timers.first()?.clone();
            if time > now {
                return Some(time.duration_since(now).unsigned_abs());
            }
            let lane = self.cancel_timer(&key)?;
            self.push(key, lane);
        }
    }

    fn start(&mut self, lane: Lane) -> Option<K> {
        loop {
            let key = self.lanes[lane as usize].pop()?;
            if self.waiting.get(&key) == Some(&lane) {
                self.waiting.remove(&key);
                self.cancel_timer(&key);
                self.running.insert(key.clone(), None);
                return Some(key);
            }
        }
    }

    fn finish(&mut self, key: K, outcome: &Outcome) {
        let again = self.running.remove(&key).flatten();
        match outcome {
            Ok(wake) => {
                self.failures.remove(&key);
                if let Some(time) = wake {
                    self.push_at(key.clone(), *time, Lane::Urgent);
                }
            }
            Err(error) => {
                let failures = self.failures.entry(key.clone()).or_default();
                *failures = failures.saturating_add(1);
                // An error from the API server is likely to come again, so it backs off further. With
                // no answer at all the server is down, and work will be overdue when it returns.
                let longest = if error.status().is_some() {
                    10_000
                } else {
                    1_000
                };
                let delay = (50_u64 << (*failures).min(16)).min(longest);
                self.push_at(key.clone(), in_millis(delay), Lane::Normal);
            }
        }
        if let Some(lane) = again {
            self.push(key, lane);
        } else if !self.timer_of.contains_key(&key) {
            self.groups.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_urgent_key_overtakes_and_runs_once() {
        let queue = WorkQueue::new("test", 1);
        for key in [1, 2, 1] {
            queue.push(key, Lane::Normal);
        }
        queue.push(2, Lane::Urgent);
        let mut state = queue.state.lock();
        let order = [Lane::Urgent, Lane::Normal, Lane::Normal].map(|lane| state.start(lane));
        assert_eq!(order, [Some(2), Some(1), None]);
    }

    #[test]
    fn a_key_that_is_pushed_while_it_runs_runs_again_afterwards() {
        let queue = WorkQueue::new("test", 1);
        let mut state = queue.state.lock();
        state.push(1, Lane::Normal);
        state.start(Lane::Normal);
        state.push(1, Lane::Normal);
        assert_eq!(state.start(Lane::Normal), None);
        state.finish(1, &Ok(None));
        assert_eq!(state.start(Lane::Normal), Some(1));
    }
}

//! The queue's lines, as the last round has left them.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use prometheus::{HistogramVec, core::Collector, proto::MetricFamily};

use super::{NO_LABELS, catalog, count, exposition::Exposition};
use crate::policy::{Line, World, queue::Entry};

/// A line's series begin when a pod first waits in it, and go with its pool.
pub struct QueueFigures {
    /// How many pods wait, and since when the oldest does.
    lines: BTreeMap<Line, (usize, Option<Timestamp>)>,
    waits: HistogramVec,
    rounds: HistogramVec,
    /// Since when there has been work that no round has finished.
    behind_since: Option<Timestamp>,
}

impl Default for QueueFigures {
    fn default() -> Self {
        Self {
            lines: BTreeMap::new(),
            waits: catalog::QUEUE_WAIT.histogram(),
            rounds: catalog::QUEUE_ROUND.histogram(),
            behind_since: None,
        }
    }
}

impl QueueFigures {
    pub fn note_work(&mut self, now: Timestamp) {
        self.behind_since.get_or_insert(now);
    }

    /// For a round that has done all that it had to.
    pub fn note_progress(&mut self) {
        self.behind_since = None;
    }

    pub fn note_round(&mut self, lines: &BTreeMap<Line, Vec<Entry>>, took: Duration) {
        self.rounds
            .with_label_values(NO_LABELS)
            .observe(took.as_secs_f64());
        self.lines
            .values_mut()
            .for_each(|figures| *figures = (0, None));
        for (line, entries) in lines {
            let pods = entries.iter().map(|entry| entry.pods.len()).sum();
            self.lines.insert(
                line.clone(),
                (pods, entries.iter().map(|entry| entry.since).min()),
            );
        }
    }

    pub fn note_wait(&mut self, line: &Line, wait: SignedDuration) {
        self.lines.entry(line.clone()).or_default();
        self.waits
            .with_label_values(&[line.to_string()])
            .observe(wait.as_secs_f64().max(0.0));
    }

    pub(super) fn collect(
        &mut self,
        out: &mut Exposition,
        world: &World,
        now: Timestamp,
    ) -> Vec<MetricFamily> {
        let age = |since: Option<Timestamp>| {
            since.map_or(0.0, |since| {
                now.duration_since(since).as_secs_f64().max(0.0)
            })
        };
        self.lines.retain(|line, (pods, oldest)| {
            let label = line.to_string();
            let is_gone = *pods == 0
                && matches!(line, Line::Pool(id) if world.rules.pool(id.as_str()).is_none());
            if is_gone {
                // This fails only if there is no such series.
                let _ = self.waits.remove_label_values(&[&label]);
            } else {
                out.add(catalog::QUEUE_LENGTH, &[&label], count(0..*pods));
                out.add(catalog::QUEUE_OLDEST, &[&label], age(*oldest));
            }
            !is_gone
        });
        out.add(catalog::QUEUE_STALLED, &[], age(self.behind_since));
        [self.waits.collect(), self.rounds.collect()].concat()
    }
}

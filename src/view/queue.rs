//! The queue's lines, put together from the reports that a reader may see.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use crate::{
    api::{Amounts, Maintenance, QueueEntry, QueueLength, QueueReportSpec},
    model::{
        gpu,
        text::{self, count, list},
    },
    policy::Line,
};

#[derive(Default, Serialize)]
pub struct Queue {
    pub pool: String,
    /// With those that the reader may not see.
    pub pods: usize,
    pub entries: Vec<QueueEntry>,
    /// How many pods each group has, if not all of the entries are here.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance: Vec<Maintenance>,
}

impl Queue {
    fn unseen(&self) -> usize {
        (self.pods).saturating_sub(self.entries.iter().map(|entry| entry.pods).sum())
    }

    /// A sentence on the pods that are in no entry.
    pub fn rest(&self) -> Option<String> {
        let groups = (self.groups.iter())
            .sorted_by_key(|(_, pods)| std::cmp::Reverse(**pods))
            .map(|(group, pods)| format!("{group} {pods}"));
        let by_group = text::behind(
            " In all, by group: ",
            Some(list(groups) + ".").filter(|_| !self.groups.is_empty()),
        );
        (self.unseen() > 0)
            .then(|| format!("Not shown: {}.{by_group}", count(self.unseen(), "pod")))
    }
}

#[derive(Default)]
pub struct Lines(BTreeMap<String, Queue>, HashSet<[String; 4]>);

impl Lines {
    /// Each member of a pool has a copy of the head of its line.
    pub fn add(&mut self, report: &QueueReportSpec) {
        let queue = self.0.entry(report.pool.clone()).or_default();
        queue.pool.clone_from(&report.pool);
        queue.pods = queue.pods.max(report.pods);
        queue.maintenance.clone_from(&report.maintenance);
        let is_new = |entry: &&QueueEntry| {
            (self.1).insert(
                [&report.pool, &entry.namespace, &entry.workload, &entry.user].map(String::clone),
            )
        };
        queue
            .entries
            .extend(report.entries.iter().filter(is_new).cloned());
    }

    pub fn is_whole(&self) -> bool {
        self.0.values().all(|queue| queue.unseen() == 0)
    }

    /// Adds what anybody may know. With `are_others_wanted` that includes the lines of which there is no report.
    pub fn add_lengths(&mut self, lengths: &[QueueLength], are_others_wanted: bool) {
        for length in lengths {
            if are_others_wanted {
                self.0.entry(length.pool.clone()).or_insert_with(|| Queue {
                    pool: length.pool.clone(),
                    pods: length.groups.values().sum(),
                    ..Queue::default()
                });
            }
            if let Some(queue) = (self.0.get_mut(&length.pool)).filter(|queue| queue.unseen() > 0) {
                queue.groups.clone_from(&length.groups);
            }
        }
    }

    /// The lines in which anybody waits, with the guests' last.
    pub fn finish(mut self) -> Vec<Queue> {
        for queue in self.0.values_mut() {
            queue.entries.sort_by_key(|entry| entry.position);
        }
        let waiting = self.0.into_values().filter(|queue| queue.pods > 0);
        (waiting.sorted_by_key(|queue| queue.pool == Line::Guests.to_string())).collect()
    }
}

/// The GPUs if there are any, since those are what a pod waits for.
pub fn requests(amounts: &Amounts) -> String {
    let has_gpus = amounts.keys().any(|name| gpu::is_any(name));
    let shown = amounts
        .iter()
        .filter(|(name, _)| gpu::is_any(name) == has_gpus);
    let words = shown.map(|(name, amount)| match name.rsplit('/').next() {
        Some("memory") => format!("{}Gi", text::amount(name, *amount)),
        short => format!("{amount} {}", short.unwrap_or(name)),
    });
    Some(list(words))
        .filter(|words| !words.is_empty())
        .unwrap_or("-".to_owned())
}

use std::collections::BTreeSet;

use jiff::SignedDuration;
use prometheus::{CounterVec, HistogramVec, core::Collector, proto::MetricFamily};

use super::catalog;
use crate::model::{Holder, Room};

/// What the leader has done and seen on each pool. A pool's series come and go with the pool.
pub struct PoolActions {
    owner_waits: HistogramVec,
    rooms_made: CounterVec,
    rooms_in_vain: CounterVec,
    forced_deletes: CounterVec,
    pools: BTreeSet<Holder>,
}

impl Default for PoolActions {
    fn default() -> Self {
        Self {
            owner_waits: catalog::OWNER_WAIT.histogram(),
            rooms_made: catalog::ROOMS_MADE.counter(),
            rooms_in_vain: catalog::ROOMS_IN_VAIN.counter(),
            forced_deletes: catalog::FORCED_DELETES.counter(),
            pools: BTreeSet::new(),
        }
    }
}

impl PoolActions {
    fn counters(&self) -> [&CounterVec; 3] {
        [&self.rooms_made, &self.rooms_in_vain, &self.forced_deletes]
    }

    /// Starts each of the pool's series at zero, and returns their labels.
    fn open<'a>(&mut self, pool: &'a Holder) -> [&'a str; 1] {
        let labels = [pool.as_str()];
        if self.pools.insert(pool.clone()) {
            self.owner_waits.with_label_values(&labels);
            for counter in self.counters() {
                counter.with_label_values(&labels);
            }
        }
        labels
    }

    pub fn note_wait(&mut self, pool: &Holder, wait: SignedDuration) {
        let labels = self.open(pool);
        self.owner_waits
            .with_label_values(&labels)
            .observe(wait.as_secs_f64().max(0.0));
    }

    /// Counts a room as it begins, and again if it proves to be in vain.
    pub fn note_room(&mut self, pool: &Holder, room: &Room) {
        let labels = self.open(pool);
        let counter = if room.in_vain {
            &self.rooms_in_vain
        } else {
            &self.rooms_made
        };
        counter.with_label_values(&labels).inc();
    }

    pub fn note_forced_delete(&mut self, pool: &Holder) {
        let labels = self.open(pool);
        self.forced_deletes.with_label_values(&labels).inc();
    }

    pub fn set_pools(&mut self, pools: &BTreeSet<Holder>) {
        for gone in self.pools.difference(pools) {
            // These fail only if there is no such series.
            let _ = self.owner_waits.remove_label_values(&[gone.as_str()]);
            for counter in self.counters() {
                let _ = counter.remove_label_values(&[gone.as_str()]);
            }
        }
        self.pools.retain(|pool| pools.contains(pool));
        for pool in pools {
            self.open(pool);
        }
    }

    pub(super) fn collect(&self) -> impl Iterator<Item = MetricFamily> {
        self.counters()
            .into_iter()
            .flat_map(Collector::collect)
            .chain(self.owner_waits.collect())
    }
}

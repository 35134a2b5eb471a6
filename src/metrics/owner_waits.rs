use std::collections::BTreeSet;

use jiff::SignedDuration;
use prometheus::HistogramVec;

use super::catalog;
use crate::model::Holder;

/// How long owners waited for their nodes. A pool's series comes and goes with the pool.
pub struct OwnerWaits {
    pub(super) histogram: HistogramVec,
    pools: BTreeSet<Holder>,
}

impl Default for OwnerWaits {
    fn default() -> Self {
        Self {
            histogram: catalog::OWNER_WAIT.histogram(),
            pools: BTreeSet::new(),
        }
    }
}

impl OwnerWaits {
    pub fn observe(&mut self, pool: &Holder, wait: SignedDuration) {
        self.pools.insert(pool.clone());
        (self.histogram.with_label_values(&[pool.as_str()])).observe(wait.as_secs_f64().max(0.0));
    }

    pub fn set_pools(&mut self, pools: BTreeSet<Holder>) {
        for gone in self.pools.difference(&pools) {
            // It fails only if there is no such series.
            let _ = self.histogram.remove_label_values(&[gone.as_str()]);
        }
        for new in pools.difference(&self.pools) {
            self.histogram.with_label_values(&[new.as_str()]);
        }
        self.pools = pools;
    }
}

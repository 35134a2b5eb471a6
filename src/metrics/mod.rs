//! Prometheus metrics. Only the leader exports series with a `pool` label, so replicas never
//! double a sum.

mod accounts;
mod actions;
pub mod catalog;
mod earned;
mod exposition;

mod pools;
mod queues;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{CounterVec, GaugeVec, HistogramVec, TextEncoder, core::Collector};

use self::{accounts::ReadMeters, exposition::Exposition};
pub use self::{actions::PoolActions, queues::QueueFigures};
use crate::policy::World;

pub struct Metrics {
    pub admissions: CounterVec,
    pub admission_duration: HistogramVec,
    pub lateness: HistogramVec,
    pub drift_repairs: CounterVec,
    pub reconciles: CounterVec,
    pub reconcile_errors: CounterVec,
    pub report_writes: CounterVec,
    pub usage_overdue: GaugeVec,
    pub leader: GaugeVec,
    pub cache_synced: GaugeVec,
    pub unreadable: GaugeVec,
    pub namespace_bytes: GaugeVec,
    pub certificate_expiry: GaugeVec,
    pub actions: Mutex<PoolActions>,
    pub queues: Mutex<QueueFigures>,
}

/// The labels of a series that has none.
pub const NO_LABELS: &[&str] = &[];

pub fn count(items: impl Iterator) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            admissions: catalog::ADMISSIONS.counter(),
            admission_duration: catalog::ADMISSION_DURATION.histogram(),
            lateness: catalog::LATENESS.histogram(),
            drift_repairs: catalog::DRIFT_REPAIRS.counter(),
            reconciles: catalog::RECONCILES.counter(),
            reconcile_errors: catalog::RECONCILE_ERRORS.counter(),
            report_writes: catalog::REPORT_WRITES.counter(),
            usage_overdue: catalog::USAGE_OVERDUE.gauge(),
            leader: catalog::LEADER.gauge(),
            cache_synced: catalog::CACHE_SYNCED.gauge(),
            unreadable: catalog::UNREADABLE.gauge(),
            namespace_bytes: catalog::NAMESPACE_BYTES.gauge(),
            certificate_expiry: catalog::CERTIFICATE_EXPIRY.gauge(),
            actions: Mutex::default(),
            queues: Mutex::default(),
        };
        // `increase()` misses the first event of a series that does not start at zero.
        for kind in ["node", "priority_class", "webhook"] {
            metrics.drift_repairs.with_label_values(&[kind]);
        }
        metrics.lateness.with_label_values(NO_LABELS);
        metrics
    }
}

impl Metrics {
    /// Counts a repair of what somebody else has changed.
    pub fn note_repair(&self, kind: &str) {
        self.drift_repairs.with_label_values(&[kind]).inc();
    }

    /// The text for a scrape. `world` is `None` unless this replica leads.
    pub fn render(
        &self,
        world: Option<&World>,
        meters: ReadMeters<'_>,
    ) -> prometheus::Result<String> {
        (self.leader.with_label_values(NO_LABELS)).set(world.is_some().into());
        let lasting: [&dyn Collector; 12] = [
            &self.report_writes,
            &self.admissions,
            &self.admission_duration,
            &self.lateness,
            &self.drift_repairs,
            &self.reconciles,
            &self.reconcile_errors,
            &self.leader,
            &self.cache_synced,
            &self.unreadable,
            &self.namespace_bytes,
            &self.certificate_expiry,
        ];
        let mut families: Vec<_> = lasting.iter().flat_map(|metric| metric.collect()).collect();
        let mut out = Exposition::default();
        if let Some(world) = world {
            let (now, mut actions) = (Timestamp::now(), self.actions.lock());
            actions.set_pools(&world.holders());
            families.extend(actions.collect());
            drop(actions);
            families.extend(self.usage_overdue.collect());
            families.extend(self.queues.lock().collect(&mut out, world, now));
            pools::collect(&mut out, world, now);
            earned::collect(&mut out, world);
            accounts::collect(&mut out, world, meters);
        }
        let mut text = out.into_text();
        families.retain(|family| !family.get_metric().is_empty());
        TextEncoder::new().encode_utf8(&families, &mut text)?;
        Ok(text)
    }
}

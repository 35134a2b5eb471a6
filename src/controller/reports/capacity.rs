//! Keeps the CapacityReport.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::store::{Store, Stored};
use crate::{
    accounting::LendingHistory,
    api::{CapacityReportSpec, REPORT_VERSION, UsageReportSpec, keys::MONTH_LABEL},
    cluster::resource::USAGE_REPORTS,
    model::{Earnings, Holder},
    policy::{World, whole_second},
    publish::{
        capacity::{borrowing, offers, shares, shorten, site_settings},
        queue::queue_lengths,
        usage::{Bounds, pool_usage, shared_nodes},
    },
};

pub const INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// Shares fade, and somebody may have edited the report, with no change to the world.
const REFRESH: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Capacity {
    history: Option<LendingHistory>,
    /// The version of the world that the report is about, and when it was worked out.
    current: Option<(u64, Timestamp)>,
}

impl Capacity {
    pub fn note(&mut self, report: &UsageReportSpec) {
        if let Some(history) = &mut self.history {
            history.note(report);
            self.current = None;
        }
    }

    /// Makes the next save read the UsageReports again.
    pub fn forget_history(&mut self) {
        (self.history, self.current) = (None, None);
    }

    pub async fn save(&mut self, store: &Store<'_>) -> anyhow::Result<()> {
        let (version, now) = (store.cache.read().version(), Timestamp::now());
        if (self.current)
            .is_some_and(|(known, time)| known == version && now.duration_since(time) < REFRESH)
        {
            return Ok(());
        }
        let settings = store.cache.read().rules.settings.earned_spot.clone();
        let history = match self.history.take().filter(|old| old.settings == settings) {
            Some(history) => history,
            None => read_history(store, LendingHistory::new(settings)).await?,
        };
        let work = move |world: &World| (work_out(world, &history, now), history);
        let (spec, history) = store.cache.on_copy(work).await;
        self.history = Some(history);
        let target = Earnings::TARGET;
        let mut stored = store.read::<CapacityReportSpec>(target).await?;
        stored.spec.changed = None;
        if stored.spec != spec {
            stored.spec = spec;
            stored.spec.changed = Some(Time(whole_second(now)));
            // It holds nothing that is not worked out afresh, so a later format may be replaced.
            (store.write("CapacityReport", target, &stored, REPORT_VERSION)).await?;
        }
        self.current = Some((version, now));
        Ok(())
    }
}

async fn read_history(
    store: &Store<'_>,
    mut history: LendingHistory,
) -> anyhow::Result<LendingHistory> {
    let months = history.months(Timestamp::now()).iter().join(",");
    let selector = format!("{MONTH_LABEL} in ({months})");
    let note = |report: Stored<UsageReportSpec>| history.note(&report.spec);
    let reports = USAGE_REPORTS.all().labelled(&selector);
    store.client.for_each(reports, note).await?;
    Ok(history)
}

fn work_out(world: &World, history: &LendingHistory, now: Timestamp) -> CapacityReportSpec {
    let mut all = offers(world, now);
    let preemptions = history.preemptions_this_week(now);
    for offer in &mut all {
        offer.preemptions_this_week = preemptions.get(&*offer.pool).copied().unwrap_or_default();
    }
    shorten(&mut all);
    CapacityReportSpec {
        version: REPORT_VERSION,
        changed: None,
        offers: all,
        shares: shares(world, history.offered(now)),
        borrowing: borrowing(world),
        settings: site_settings(world),
        unclaimed: Some(pool_usage(world, &Holder::Unclaimed, Bounds::UNCLAIMED))
            .filter(|usage| usage.node_count > 0),
        shared_nodes: shared_nodes(world),
        queues: queue_lengths(world),
    }
}

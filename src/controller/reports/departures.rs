//! Saves one namespace's departures.

use jiff::{SignedDuration, Timestamp};

use super::store::Store;
use crate::{
    accounting::merge_departures,
    api::DepartureReportSpec,
    cluster::{Error, NAME, resource::DEPARTURE_REPORTS},
};

/// How long a departure waits to be saved, so that several share a write and the preemptor is known.
pub const DELAY: SignedDuration = SignedDuration::from_secs(2);

/// Saves those that were seen by `until`.
pub async fn save(store: &Store<'_>, namespace: &str, until: Timestamp) -> anyhow::Result<()> {
    let target = DEPARTURE_REPORTS.at(namespace, NAME);
    let mut report = store.read::<DepartureReportSpec>(target).await?;
    let new = store.logbook(|logbook| logbook.departures.of(namespace, until));
    let merged = merge_departures(&report.spec.departures, new, Timestamp::now());
    if merged != report.spec.departures {
        report.spec.departures = merged;
        let written = store.write("DepartureReport", target, &report, report.spec.version);
        match written.await {
            Err(error) if error.downcast_ref().is_some_and(Error::is_namespace_gone) => {}
            written => written?,
        }
    }
    store.logbook(|logbook| logbook.departures.forget(Some(namespace), until));
    Ok(())
}

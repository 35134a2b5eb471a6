//! Deletes what has been kept long enough.

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::store::{Store, Stored};
use crate::{
    accounting::merge_departures,
    api::{DepartureReportSpec, keys::MONTH_LABEL},
    cluster::resource::{DEPARTURE_REPORTS, USAGE_REPORTS, USER_REPORTS},
    model::Month,
};

fn text<'a>(metadata: &'a Value, field: &str) -> &'a str {
    metadata[field].as_str().unwrap_or_default()
}

pub async fn sweep(store: &Store<'_>) -> anyhow::Result<()> {
    let now = Timestamp::now();
    // A selector cannot compare, so it lists the months past the limit.
    let mut expired = (Month::KEPT..Month::KEPT * 5).map(|age| Month::of(now).plus(-age));
    let selector = format!("{MONTH_LABEL} in ({})", expired.join(","));
    for kind in [USAGE_REPORTS, USER_REPORTS] {
        for Stored::<IgnoredAny> { metadata, .. } in
            store.client.list(kind.all().labelled(&selector)).await?
        {
            let target = kind.at(text(&metadata, "namespace"), text(&metadata, "name"));
            store.delete(target, &metadata).await?;
        }
    }
    let mut stale = Vec::new();
    let check = |Stored { metadata, spec }: Stored<DepartureReportSpec>| {
        let kept = merge_departures(&spec.departures, Vec::new(), now);
        stale.extend(kept.is_empty().then_some(metadata));
    };
    (store.client.for_each(DEPARTURE_REPORTS.all(), check)).await?;
    for metadata in stale {
        let target = DEPARTURE_REPORTS.at(text(&metadata, "namespace"), text(&metadata, "name"));
        store.delete(target, &metadata).await?;
    }
    Ok(())
}

//! Saves one holder's usage.

use jiff::Timestamp;
use serde_json::json;

use super::store::Store;
use crate::{
    accounting::count_month,
    api::{UsageReportSpec, keys::MONTH_LABEL},
    cluster::resource::USAGE_REPORTS,
    model::{Holder, Month},
    policy::after,
};

/// Object names may not contain the underscore of a shortened pool id, so it becomes `0.0.0`.
/// Ordinary ids have only one dot, so the names cannot collide.
fn name(holder: &Holder, month: Month) -> String {
    format!("{}.{month}", holder.as_str().replace('_', "0.0.0"))
}

/// Returns the reports that it wrote.
pub async fn save(store: &Store<'_>, holder: &Holder) -> anyhow::Result<Vec<UsageReportSpec>> {
    let now = Timestamp::now();
    let (this, last) = (Month::of(now), Month::of(now).plus(-1));
    let read = async |month| {
        let name = name(holder, month);
        (store.read::<UsageReportSpec>(USAGE_REPORTS.named(&name))).await
    };
    let current = read(this).await?;
    // Last month is closed before this one's report is made.
    let previous = match current.spec.counted_until {
        Some(_) => None,
        None => Some(read(last).await?),
    };

    let Some((spans, group, began, until)) = store.cache.with_logbook(|world, logbook, sure| {
        let stays = &logbook.stays;
        // With no report to carry on from, a longer past would have running pods but none that ended.
        let began = after(logbook.began?, -world.rules.settings.usage.interval());
        let spans = stays.spans(world, holder, sure);
        Some((spans, stays.ended.group_of(holder), began, sure))
    }) else {
        return Ok(Vec::new());
    };
    let carries_on = previous.iter().any(|old| old.spec.counted_until.is_some());
    let earliest = if carries_on { this.start() } else { began };
    let mut written = Vec::new();
    let reports = (previous.map(|previous| (last, previous, began)).into_iter())
        .chain([(this, current, earliest)]);
    for (month, mut report, earliest) in reports {
        let spec = &mut report.spec;
        let (before, version) = (spec.counted_until.clone(), spec.version);
        count_month(spec, month, &spans, earliest, until);
        if spec.counted_until == before || spec.days.is_empty() {
            continue;
        }
        (spec.pool, spec.month) = (holder.to_string(), month.to_string());
        if spec.group.is_empty() {
            spec.group = group.to_string();
        }
        report.metadata["labels"][MONTH_LABEL] = json!(spec.month);
        let name = name(holder, month);
        (store.write("UsageReport", USAGE_REPORTS.named(&name), &report, version)).await?;
        written.push(report.spec);
    }
    // Whatever lies in the next month waits for the next save.
    store.cache.with_logbook(|world, logbook, _| {
        (logbook.stays.ended).forget(world, Some(holder), until.min(this.end()));
    });
    Ok(written)
}

//! Saves the usage of one holder's nodes, or of one group's users.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::store::Store;
use crate::{
    accounting::{Book, Span, count_month, count_users},
    api::{UsageReportSpec, UserReportSpec, keys::MONTH_LABEL},
    cluster::{
        Error,
        resource::{Resource, USAGE_REPORTS, USER_REPORTS},
    },
    model::{Holder, Month},
    policy::after,
};

/// Object names may not contain the underscore of a shortened pool id, so it becomes `0.0.0`.
/// Ordinary ids have only one dot, so the names cannot collide.
fn name(holder: &Holder, month: Month) -> String {
    format!("{}.{month}", holder.as_str().replace('_', "0.0.0"))
}

trait Monthly: Default + Serialize + DeserializeOwned {
    const KIND: (&str, Resource);

    /// Its format, and up to when it has been counted.
    fn state(&self) -> (u32, Option<Timestamp>);
}

impl Monthly for UsageReportSpec {
    const KIND: (&str, Resource) = ("UsageReport", USAGE_REPORTS);

    fn state(&self) -> (u32, Option<Timestamp>) {
        (self.version, self.counted_until.as_ref().map(|time| time.0))
    }
}

impl Monthly for UserReportSpec {
    const KIND: (&str, Resource) = ("UserReport", USER_REPORTS);

    fn state(&self) -> (u32, Option<Timestamp>) {
        (self.version, self.counted_until.as_ref().map(|time| time.0))
    }
}

/// Returns the UsageReports that it wrote.
pub async fn save(store: &Store<'_>, book: &Book) -> anyhow::Result<Vec<UsageReportSpec>> {
    match book {
        Book::Nodes(holder) => {
            let group = store.logbook(|logbook| logbook.stays.ended.group_of(holder));
            let count =
                |spec: &mut UsageReportSpec, month: Month, spans: &[Span], earliest, until| {
                    count_month(spec, month, spans, earliest, until);
                    (spec.pool, spec.month) = (holder.to_string(), month.to_string());
                    if spec.group.is_empty() {
                        spec.group = group.to_string();
                    }
                    !spec.days.is_empty()
                };
            save_months(store, book, ("", |month| name(holder, month)), count).await
        }
        Book::Users(group) => {
            let count = |spec: &mut UserReportSpec, month, spans: &[Span], earliest, until| {
                count_users(spec, month, spans, earliest, until);
                !spec.users.is_empty()
            };
            save_months(
                store,
                book,
                (group, |month: Month| month.to_string()),
                count,
            )
            .await?;
            Ok(Vec::new())
        }
    }
}

/// `count` adds spans to a month's report, and returns whether that then has anything in it.
async fn save_months<Spec: Monthly>(
    store: &Store<'_>,
    book: &Book,
    (namespace, name): (&str, impl Fn(Month) -> String),
    count: impl Fn(&mut Spec, Month, &[Span], Timestamp, Timestamp) -> bool,
) -> anyhow::Result<Vec<Spec>> {
    let (this, (kind, resource)) = (Month::of(Timestamp::now()), Spec::KIND);
    let last = this.plus(-1);
    let [this_name, last_name] = [this, last].map(&name);
    let current = store
        .read::<Spec>(resource.at(namespace, &this_name))
        .await?;
    // Last month is closed before this one's report is made.
    let previous = match current.spec.state() {
        (_, Some(_)) => None,
        (_, None) => Some(
            store
                .read::<Spec>(resource.at(namespace, &last_name))
                .await?,
        ),
    };
    let Some((spans, began, until)) = store.cache.with_logbook(|world, logbook, sure| {
        // With no report to carry on from, a longer past would have running pods but none that ended.
        let began = after(logbook.began?, -world.rules.settings.usage.interval());
        Some((logbook.stays.spans(world, book, sure), began, sure))
    }) else {
        return Ok(Vec::new());
    };
    let carries_on = previous.iter().any(|old| old.spec.state().1.is_some());
    let earliest = if carries_on { this.start() } else { began };
    let mut written = Vec::new();
    for (month, name, report, earliest) in [
        (last, &last_name, previous, began),
        (this, &this_name, Some(current), earliest),
    ] {
        let Some(mut report) = report else { continue };
        let (version, before) = report.spec.state();
        if !count(&mut report.spec, month, &spans, earliest, until)
            || report.spec.state().1 == before
        {
            continue;
        }
        report.metadata["labels"][MONTH_LABEL] = json!(month.to_string());
        match store
            .write(kind, resource.at(namespace, name), &report, version)
            .await
        {
            Err(error) if error.downcast_ref().is_some_and(Error::is_namespace_gone) => {}
            outcome => outcome?,
        }
        written.push(report.spec);
    }
    // Whatever lies in the next month waits for the next save.
    store.cache.with_logbook(|world, logbook, _| {
        (logbook.stays.ended).forget(world, Some(book), until.min(this.end()));
    });
    Ok(written)
}

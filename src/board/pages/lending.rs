//! What each group gained in a month, and what its machines did.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    Page, Query,
    days::days,
    query::link,
    words::{self, amount, more, number, time},
};
use crate::{
    api::CapacityReportSpec,
    model::{Month, text::behind},
    view::{
        free::group_share,
        ledger::{Day, MonthDigest, Unit},
        report::{NO_GROUP, Row},
    },
};

const ROWS_SHOWN: usize = 500;

/// A row in one unit.
#[derive(Clone, Copy, Default, derive_more::Add, derive_more::Sum)]
struct Hours {
    borrowed: f64,
    waited: f64,
    offered: f64,
    lent: f64,
    owned: f64,
}

impl Hours {
    fn new(row: &Row, unit: Unit) -> Self {
        let pick = |gpu, core| if unit == Unit::Gpu { gpu } else { core };
        Self {
            borrowed: pick(row.gpu_hours_borrowed, row.cpu_hours_borrowed),
            waited: row.hours_waited,
            offered: pick(row.gpu_hours_offered, row.cpu_hours_offered),
            lent: pick(row.gpu_hours_lent, row.cpu_hours_lent),
            owned: pick(row.gpu_hours_owned, row.cpu_hours_owned),
        }
    }
}

pub struct LendingPage<'a> {
    pub month: Month,
    pub digest: &'a MonthDigest,
    pub counted_until: Option<Timestamp>,
    pub capacity: &'a CapacityReportSpec,
    /// The reader's, if the board knows its reader.
    pub own_group: Option<&'a str>,
}

impl LendingPage<'_> {
    pub fn page(&self, query: &Query, now: Timestamp) -> Page {
        let Self {
            month,
            digest,
            capacity,
            ..
        } = *self;
        let all = digest.summary.rows(&[]);
        let group = Some(query.get("group")).filter(|group| !group.is_empty());
        let has_gpus = (all
            .iter()
            .filter(|row| group.is_none_or(|group| group == row.name)))
        .any(|row| row.gpu_hours_owned + row.gpu_hours_borrowed > 0.0);
        let lender = group.map(|group| if group == NO_GROUP { "" } else { group });
        let has_only_cores = digest.days(lender, Unit::Gpu).is_empty()
            && !digest.days(lender, Unit::Core).is_empty();
        let (unit, name) = match query.get("unit") {
            "gpu" => (Unit::Gpu, "GPU-hours"),
            asked if asked == "cpu" || !has_gpus || has_only_cores => (Unit::Core, "core-hours"),
            _ => (Unit::Gpu, "GPU-hours"),
        };
        let mut rows = all
            .iter()
            .map(|row| (&*row.name, Hours::new(row, unit)))
            .collect_vec();
        // Every node is unclaimed for a moment before its pool takes it.
        rows.retain(|(name, hours)| *name != NO_GROUP || hours.owned >= 1.0);
        rows.sort_by(|(_, a), (_, b)| (b.lent + b.borrowed).total_cmp(&(a.lent + a.borrowed)));
        let first = group.or(self
            .own_group
            .filter(|own| rows.iter().any(|(name, _)| name == own)));
        rows.sort_by_key(|(name, _)| (Some(*name) != group, Some(*name) != self.own_group));

        let by_day = digest.days(lender, unit);
        let (same_group, same_unit) = (query.get("group"), query.get("unit"));
        let address = |month: Month, group: &str, unit: &str| {
            link(
                "lending",
                &[
                    ("month", &month.to_string()),
                    ("group", group),
                    ("unit", unit),
                ],
            )
        };
        let most = if query.get("all").is_empty() {
            ROWS_SHOWN
        } else {
            usize::MAX
        };
        let title = |month: Month| month.start().strftime("%B %Y").to_string();
        let body = html! {
            nav.row aria-label="Months" {
                a href=(address(month.plus(-1), same_group, same_unit)) { "← " (title(month.plus(-1))) }
                @if month < Month::of(now) { a href=(address(month.plus(1), same_group, same_unit)) { (title(month.plus(1))) " →" } }
            }
            div #gains data-live {
                @if digest.has_sample_data { p.alert { strong { "Sample data. " } "Some of this month's history was made up, to show what the page looks like." } }
                @if !rows.is_empty() { h2 { "What " (first.unwrap_or("all groups")) " gained" } (gains(&all, first, same_unit == "cpu")) }
            }
            div #chart data-live {
                h2 { (group.map_or("All granted machines".to_owned(), |group| format!("The machines of {group}"))) }
                @if by_day.is_empty() {
                    p.card { "The ledger has no machines" @if unit == Unit::Gpu { " with GPUs" } @if group.is_some() { " of this group" } " in this month." }
                } @else {
                    (days(month, &by_day, name))
                }
                p.legend {
                    @if group.is_some() { a href=(address(month, "", same_unit)) { "Show all machines" } }
                    @if unit == Unit::Gpu { a href=(address(month, same_group, "cpu")) { "Show cores" } }
                    @else if has_gpus { a href=(address(month, same_group, "gpu")) { "Show GPUs" } }
                }
            }
            div #groups data-live { @if !rows.is_empty() {
                div.row {
                    h2 { "Each group's " (name) }
                    a href=(link("lending.csv", &[("month", &month.to_string())])) { "Download as CSV" }
                }
                (table(&rows[..rows.len().min(most)], &digest.by_group(unit), unit, capacity, |group| address(month, group, same_unit)))
                (more(rows.len().saturating_sub(most), "group", &(address(month, same_group, same_unit) + "&all=1")))
                p.soft.small {
                    "Used is what owners ran on the group's machines. The balance is what it lent, less what it borrowed. Waits are in pod-hours. "
                    @if capacity.settings.earned_spot {
                        "Its share is how much it may run now ahead of other guests: the base, plus what it offered on average in the last " (capacity.settings.days) " days. "
                    }
                    @if let Some(until) = self.counted_until.filter(|until| *until < month.end()) { "Counted until " (time(until)) "." }
                }
            } }
        };
        Page {
            title: format!("Lending, {}{}", title(month), behind(", ", group)),
            ..Page::new("Lending", self.counted_until, body)
        }
    }
}

/// Of one group, or of all. It is in cores if they have had nothing to do with GPUs.
fn gains(rows: &[Row], group: Option<&str>, wants_cores: bool) -> Markup {
    let sum = |unit| {
        let own = rows
            .iter()
            .filter(|row| group.is_none_or(|group| group == row.name));
        own.map(|row| Hours::new(row, unit)).sum::<Hours>()
    };
    let (hours, unit) = match sum(Unit::Gpu) {
        hours if hours.owned + hours.borrowed > 0.0 && !wants_cores => (hours, "GPU-hours"),
        _ => (sum(Unit::Core), "core-hours"),
    };
    html! {
        ul.cards.narrow {
            li.card { div.figure.free { (number(hours.borrowed)) } span.soft { (unit) " run on other machines" } }
            li.card { div.figure { (number(hours.waited)) } span.soft { "pod-hours waited" } }
            li.card { div.figure { (number(hours.offered)) } span.soft { (unit) " offered" } }
            li.card { div.figure { (number(hours.lent)) } span.soft { (unit) " lent" } }
        }
    }
}

fn table(
    rows: &[(&str, Hours)],
    machines: &BTreeMap<&str, Day>,
    unit: Unit,
    capacity: &CapacityReportSpec,
    address: impl Fn(&str) -> String,
) -> Markup {
    const COLUMNS: [&str; 6] = ["Borrowed", "Waited", "Offered", "Lent", "Used", "Owned"];
    let settings = &capacity.settings;
    let shares = (settings
        .base
        .keys()
        .filter(|name| settings.earned_spot && unit.counts(name)))
    .map(|name| (name, format!("Share now, in {}", words::unit(name))))
    .collect_vec();
    html! {
        div.scroll { table.stack {
            thead { tr {
                th { "Group" } @for name in COLUMNS { th.number { (name) } } th.number { "Balance" }
                @for (_, heading) in &shares { th.number { (heading) } }
            } }
            tbody { @for &(group, hours) in rows {
                @let used = machines.get(if group == NO_GROUP { "" } else { group }).map_or(0.0, |month| month.owner);
                @let figures = [hours.borrowed, hours.waited, hours.offered, hours.lent, used, hours.owned];
                @let balance = hours.lent - hours.borrowed;
                @let share = group_share(capacity, group).filter(|_| !group.starts_with('('));
                tr {
                    th scope="row" { a href=(address(group)) { (group) } }
                    @for (name, figure) in COLUMNS.iter().zip(figures) { td.number data-label=(name) { (number(figure)) } }
                    td.number data-label="Balance" { strong { @if balance >= 0.05 { "+" } (number(balance)) } }
                    @for (name, heading) in &shares {
                        td.number data-label=(heading) { @if let Some(share) = share.as_ref().and_then(|share| share.amounts.share.get(*name)) { (amount(name, *share)) } }
                    }
                }
            } }
        } }
    }
}

//! What each group owned, lent and borrowed in a month.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    Page, Query,
    query::link,
    shapes::{self, KINDS, percent},
    words::{self, amount, number, time},
};
use crate::{
    api::CapacityReportSpec,
    model::{Month, day_of},
    view::{
        free::group_share,
        ledger::{Day, MonthDigest, Unit},
        report::{NO_GROUP, Row},
    },
};

const HEIGHT: f64 = 200.0;
/// The CSV has them all.
const ROWS_SHOWN: usize = 500;

/// Owned, used, lent and borrowed.
fn hours(row: &Row, unit: Unit) -> [f64; 4] {
    match unit {
        Unit::Gpu => [
            row.gpu_hours_owned,
            row.gpu_hours_used,
            row.gpu_hours_lent,
            row.gpu_hours_borrowed,
        ],
        Unit::Core => [
            row.cpu_hours_owned,
            row.cpu_hours_used,
            row.cpu_hours_lent,
            row.cpu_hours_borrowed,
        ],
    }
}

pub fn lending(
    month: Month,
    digest: &MonthDigest,
    counted_until: Option<Timestamp>,
    capacity: &CapacityReportSpec,
    query: &Query,
    now: Timestamp,
) -> Page {
    let mut rows = digest.summary.rows(&[]);
    let has_gpus = rows.iter().any(|row| row.gpu_hours_owned > 0.0);
    let (unit, name) = if has_gpus && query.get("unit") != "cpu" {
        (Unit::Gpu, "GPU-hours")
    } else {
        (Unit::Core, "core-hours")
    };
    // Every node is unclaimed for a moment before its pool takes it.
    rows.retain(|row| row.name != NO_GROUP || hours(row, unit)[0] >= 1.0);
    let rank = |row: &Row| hours(row, unit)[2] + hours(row, unit)[3];
    rows.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let group = Some(query.get("group")).filter(|group| !group.is_empty());
    let lender = group.map(|group| if group == NO_GROUP { "" } else { group });
    let days = digest.days(lender, unit);
    let address = |month: Month, group: &str, unit: &str| {
        let month = ("month", &*month.to_string());
        link("lending", &[month, ("group", group), ("unit", unit)])
    };
    let (same_group, same_unit) = (query.get("group"), query.get("unit"));
    let title = |month: Month| month.start().strftime("%B %Y").to_string();
    let body = html! {
        p.soft { "What each group's machines did, and what the group got back." }
        nav.row aria-label="Months" {
            a href=(address(month.plus(-1), same_group, same_unit)) { "← " (title(month.plus(-1))) }
            @if month < Month::of(now) { a href=(address(month.plus(1), same_group, same_unit)) { (title(month.plus(1))) " →" } }
        }
        div #chart data-live {
            @if digest.has_sample_data { p.alert { strong { "Sample data. " } "Some of this month's history was made up, to show what the page looks like." } }
            h2 { (title(month)) ", " (group.map_or("all granted machines".to_owned(), |group| format!("the machines of {group}"))) }
            @if days.is_empty() {
                p.card { "The ledger has no machines" @if group.is_some() { " of this group" } " in this month." }
            } @else {
                (totals(&days, name))
                (shapes::legend(["Used by owners", "Lent", "Other", "Idle"]))
                (chart(month, &days, name))
            }
            p.legend {
                @if group.is_some() { a href=(address(month, "", same_unit)) { "Show all machines" } }
                @if unit == Unit::Gpu { a href=(address(month, same_group, "cpu")) { "Show cores" } }
                @else if has_gpus { a href=(address(month, same_group, "")) { "Show GPUs" } }
            }
        }
        div #groups data-live { @if !rows.is_empty() {
            div.row {
                h2 { "Each group's " (name) }
                a href=(link("lending.csv", &[("month", &month.to_string())])) { "Download as CSV" }
            }
            (table(&rows, unit, capacity, |group| address(month, group, same_unit)))
            p.soft.small {
                "The balance is what a group lent, less what it borrowed. "
                @if capacity.settings.earned_spot {
                    "Its share is how much it may run now ahead of other guests: the base, plus what it offered on average in the last " (capacity.settings.days) " days. "
                }
                @if let Some(until) = counted_until.filter(|until| *until < month.end()) { "Counted until " (time(until)) "." }
            }
        } }
    };
    Page::new("Lending", counted_until, body)
}

fn parts(day: Day) -> [f64; 4] {
    [day.owner, day.lent, day.other, day.idle()]
}

fn totals(days: &BTreeMap<i8, Day>, unit: &str) -> Markup {
    let sum = |index: usize| days.values().map(|day| parts(*day)[index]).sum::<f64>();
    let whole: f64 = (0..4).map(sum).sum();
    html! {
        ul.cards.narrow {
            li.card { div.figure { (number(whole)) } span.soft { (unit) " owned" } }
            @for (index, what) in [(0, "used by owners"), (1, "lent to guests"), (3, "idle")] {
                li.card { div.figure { (format!("{:.0}%", sum(index) / whole * 100.0)) } span.soft { (what) } }
            }
        }
    }
}

/// The least round number that is at least this.
fn ceiling(most: f64) -> f64 {
    let power = 10_f64.powf(most.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0].map(|step| step * power);
    steps.into_iter().find(|step| *step >= most).unwrap_or(most)
}

fn chart(month: Month, days: &BTreeMap<i8, Day>, unit: &str) -> Markup {
    let length = day_of(month.start()).days_in_month();
    let totals = days.values().map(|day| parts(*day).iter().sum());
    let top = ceiling(totals.fold(0.0, f64::max));
    let across = |day: i8, within: f64| percent((f64::from(day - 1) + within) / f64::from(length));
    let y = |hours: f64| format!("{:.1}", HEIGHT - hours / top * HEIGHT);
    html! {
        div.card.plot {
            svg.chart height=(HEIGHT + 24.0) role="img" aria-label={ (unit) " by day. The same figures follow as a table." } {
                @for level in [0.0, top / 2.0, top] {
                    line x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {}
                    text x="-6" y=(y(level)) dy="4" text-anchor="end" { (if level >= 1e4 { format!("{}k", number(level / 1e3)) } else { number(level) }) }
                }
                @for day in [1, 5, 10, 15, 20, 25, length] { text x=(across(day, 0.5)) y=(HEIGHT + 18.0) text-anchor="middle" { (day) } }
                @for (number_of_day, day) in days {
                    @let parts = parts(*day);
                    g {
                        title { "Day " (number_of_day) ": " (number(day.owner)) " used, " (number(day.lent)) " lent, " (number(day.idle())) " idle" }
                        @for (index, kind) in KINDS.iter().enumerate().filter(|(index, _)| parts[*index] > 0.0) {
                            rect class=(kind) x=(across(*number_of_day, 0.15)) y=(y(parts[..=index].iter().sum())) width=(across(1, 0.7)) height=(format!("{:.1}", parts[index] / top * HEIGHT)) {}
                        }
                    }
                }
            }
        }
        details {
            summary { "The " (unit) " of each day, as a table" }
            div.scroll { table {
                thead { tr { th { "Day" } @for name in ["Used", "Lent", "Other", "Idle"] { th.number { (name) } } } }
                tbody { @for (day, hours) in days { tr { th scope="row" { (day) } @for part in parts(*hours) { td.number { (number(part)) } } } } }
            } }
        }
    }
}

fn table(
    rows: &[Row],
    unit: Unit,
    capacity: &CapacityReportSpec,
    address: impl Fn(&str) -> String,
) -> Markup {
    const COLUMNS: [&str; 4] = ["Owned", "Used", "Lent", "Borrowed"];
    let is_unit = |name: &&String| unit.counts(name);
    let resource =
        (capacity.settings.base.keys().find(is_unit)).filter(|_| capacity.settings.earned_spot);
    let heading = resource.map(|name| format!("Share now, in {}", words::unit(name)));
    html! {
        div.scroll { table.stack {
            thead { tr {
                th { "Group" } @for name in COLUMNS { th.number { (name) } } th.number { "Balance" }
                @if let Some(heading) = &heading { th.number { (heading) } }
            } }
            tbody { @for row in rows.iter().take(ROWS_SHOWN) {
                @let hours = hours(row, unit);
                @let balance = hours[2] - hours[3];
                tr {
                    th scope="row" { @if hours[0] > 0.0 { a href=(address(&row.name)) { (row.name) } } @else { (row.name) } }
                    @for (name, hours) in COLUMNS.iter().zip(hours) { td.number data-label=(name) { (number(hours)) } }
                    td.number data-label="Balance" { strong { @if balance >= 0.05 { "+" } (number(balance)) } }
                    @if let Some(name) = resource {
                        @let share = group_share(capacity, &row.name).filter(|_| !row.name.starts_with('('));
                        td.number data-label="Share now" { @if let Some(share) = share.as_ref().and_then(|share| share.amounts.share.get(name)) { (amount(name, *share)) } }
                    }
                }
            } }
        } }
        @if rows.len() > ROWS_SHOWN { p.soft { "The CSV has " (rows.len() - ROWS_SHOWN) " more groups." } }
    }
}

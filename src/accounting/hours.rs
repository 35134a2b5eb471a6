//! Adds spans to a month's report, and keeps that within its size.

use std::{collections::BTreeMap, iter::successors, ops::Range};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{
    amounts::{Amount, MAX_RESOURCES},
    spans::{Span, Tenant, Use},
};
use crate::{
    api::{Amounts, Hours, UsageReportSpec, UserReportSpec},
    model::{Labels, Month, Resources, day_of, gpu, start_of},
    policy::Class,
};

/// Where the smallest of too many are summed. No namespace can have this name.
pub const OTHER: &str = "(other)";
const RESERVED_RESOURCES: usize = 4;
const MAX_MODELS: usize = 16;
/// For each of the lists of groups and namespaces, which is about 1,000 of them.
const MAX_LIST_BYTES: usize = 128 << 10;

type Column = fn(&mut Hours) -> &mut Amounts;

/// Counts what these spans have of the report's month, from where the report stopped up to `until`.
/// Counting the same spans again adds nothing. A new report starts at `earliest`.
pub fn count_month(
    report: &mut UsageReportSpec,
    month: Month,
    spans: &[Span],
    earliest: Timestamp,
    until: Timestamp,
) {
    let Some(time) = uncounted(report.counted_until.as_ref(), month, earliest, until) else {
        return;
    };
    carry_over(report);
    report.offered_from.get_or_insert(MicroTime(time.start));
    for (span, day, length) in pieces(spans, time.clone()) {
        add(report, span, day, length);
    }
    shorten(&mut report.groups);
    shorten(&mut report.namespaces);
    report.counted_until = Some(MicroTime(time.end));
}

/// The same for the users of a group.
pub fn count_users(
    report: &mut UserReportSpec,
    month: Month,
    spans: &[Span],
    earliest: Timestamp,
    until: Timestamp,
) {
    let Some(time) = uncounted(report.counted_until.as_ref(), month, earliest, until) else {
        return;
    };
    for (span, _, length) in pieces(spans, time.clone()) {
        let Some(tenant) = span.what.tenant() else {
            continue;
        };
        let hours = entry(&mut report.users, &tenant.holding.user);
        count_event(hours, &span.what, length);
        for (column, amount, quantity) in amounts(&span.what) {
            if column(hours).len() < MAX_RESOURCES + RESERVED_RESOURCES
                || column(hours).contains_key(&*amount.resource)
            {
                *entry(column(hours), &amount.resource) += quantity * length;
            }
        }
    }
    shorten(&mut report.users);
    report.counted_until = Some(MicroTime(time.end));
}

fn uncounted(
    counted: Option<&MicroTime>,
    month: Month,
    earliest: Timestamp,
    until: Timestamp,
) -> Option<Range<Timestamp>> {
    let from = counted.map_or(earliest, |time| time.0).max(month.start());
    // The stored time has no more digits than this.
    let until =
        (Timestamp::from_microsecond(until.as_microsecond()).unwrap_or(until)).min(month.end());
    (from < until).then_some(from..until)
}

/// What the spans have of this time: each with an instant of a day, and its hours that count for that day.
fn pieces(spans: &[Span], time: Range<Timestamp>) -> impl Iterator<Item = (&Span, Timestamp, f64)> {
    spans.iter().flat_map(move |span| {
        let is_event = matches!(span.what, Use::Loss { .. } | Use::Wait(_));
        let event = (is_event && time.start < span.until && span.until <= time.end)
            .then(|| (span, span.until, hours(span.since, span.until)));
        let end = span.until.min(time.end);
        let stop = move |start| day_of(start).tomorrow().map_or(end, start_of).min(end);
        let first = (!is_event).then(|| span.since.max(time.start));
        let starts = successors(first, move |start| Some(stop(*start)))
            .take_while(move |start| *start < end);
        starts
            .map(move |start| (span, start, hours(start, stop(start))))
            .chain(event)
    })
}

/// Adds the cards that slices came to, where an earlier format has only the slices. Their names tell their size.
fn add_cards(amounts: &mut Amounts) {
    let (labels, capacity) = (Labels::new(), Resources::default());
    let mut cards = Amounts::new();
    for (name, hours) in amounts.iter().filter(|(name, _)| gpu::is_any(name)) {
        if gpu::is_whole(name) {
            return;
        }
        let part = gpu::fraction(name, &labels, &capacity);
        if part < 1.0 {
            *cards.entry(gpu::card_name(name)).or_default() += hours * part;
        }
    }
    amounts.extend(cards);
}

/// Brings a report of an earlier format up to date. Before the ledger had `offered`, what was lent takes its place.
pub fn carry_over(report: &mut UsageReportSpec) {
    let tables = [
        &mut report.days,
        &mut report.models,
        &mut report.groups,
        &mut report.namespaces,
    ];
    for hours in (tables.into_iter().flat_map(BTreeMap::values_mut)).chain([&mut report.total]) {
        let Hours {
            allocatable,
            owner,
            lent,
            offered,
            other,
            cut_short,
            ..
        } = hours;
        [allocatable, owner, lent, offered, other, cut_short]
            .into_iter()
            .for_each(add_cards);
    }
    if report.offered_from.is_none() {
        for hours in report
            .days
            .values_mut()
            .chain(report.models.values_mut())
            .chain([&mut report.total])
        {
            hours.offered = hours.lent.clone();
        }
        report.offered_by_model = report.lent_by_model.clone();
    }
}

fn hours(since: Timestamp, until: Timestamp) -> f64 {
    until.duration_since(since).as_secs_f64() / 3600.0
}

/// Each amount that the ledger has, with its column and its figure there.
fn amounts(what: &Use) -> impl Iterator<Item = (Column, &Amount, f64)> {
    let (column, amounts): (Column, &[Amount]) = match what {
        Use::Pod(Tenant { holding, .. }) => match holding.class {
            Class::Owner => (|hours| &mut hours.owner, &holding.amounts),
            Class::Spot => (|hours| &mut hours.lent, &holding.amounts),
            Class::System | Class::Regular => (|hours| &mut hours.other, &holding.amounts),
        },
        Use::Loss { tenant, .. } => (|hours| &mut hours.cut_short, &tenant.holding.amounts),
        Use::Allocatable(amounts) => (|hours| &mut hours.allocatable, amounts),
        Use::Offered(amounts) => (|hours| &mut hours.offered, amounts),
        Use::Wait(_) => (|hours| &mut hours.other, &[]),
    };
    (amounts.iter()).filter_map(move |amount| Some((column, amount, amount.in_ledger()?)))
}

fn count_event(hours: &mut Hours, what: &Use, length: f64) {
    match what {
        Use::Loss { gave_way, .. } => hours.preemptions += u32::from(*gave_way),
        Use::Wait(_) => hours.waited += length,
        _ => {}
    }
}

fn entry<'a, V: Default>(map: &'a mut BTreeMap<String, V>, key: &str) -> &'a mut V {
    map.entry(key.to_owned()).or_default()
}

/// The parts of a report that a span counts in, apart from its models.
fn parts<'a>(report: &'a mut UsageReportSpec, span: &Span, time: Timestamp) -> Vec<&'a mut Hours> {
    let mut parts = vec![
        &mut report.total,
        entry(&mut report.days, &day_of(time).to_string()),
    ];
    if let Some(tenant) = span.what.tenant() {
        parts.extend([
            entry(&mut report.groups, &tenant.group),
            entry(&mut report.namespaces, &tenant.holding.namespace),
        ]);
    }
    parts
}

fn add(report: &mut UsageReportSpec, span: &Span, time: Timestamp, length: f64) {
    if matches!(span.what, Use::Loss { .. } | Use::Wait(_)) {
        for hours in parts(report, span, time) {
            count_event(hours, &span.what, length);
        }
    }
    for (column, amount, quantity) in amounts(&span.what) {
        let resource = &amount.resource;
        let known = &mut report.total.allocatable;
        // However many kinds of slice and device a pool has, there is room for what shares are made of.
        let is_main = ["cpu", "memory"].contains(&&**resource) || gpu::is_whole(resource);
        let most = MAX_RESOURCES + if is_main { RESERVED_RESOURCES } else { 0 };
        if !known.contains_key(&**resource) && known.len() >= most {
            continue;
        }
        entry(known, resource);
        if let Some(model) = &amount.model.as_deref().map(gpu::model_name) {
            let has_room = report.models.contains_key(&**model) || report.models.len() < MAX_MODELS;
            let model = if has_room { model } else { OTHER };
            *entry(column(entry(&mut report.models, model)), resource) += quantity * length;
            let by_model = match &span.what {
                Use::Pod(tenant) if tenant.holding.class == Class::Spot => {
                    Some(&mut report.lent_by_model)
                }
                Use::Offered(_) => Some(&mut report.offered_by_model),
                _ => None,
            };
            if let Some(by_model) = by_model {
                let day = entry(by_model, &day_of(time).to_string());
                *entry(entry(day, model), resource) += quantity * length;
            }
        }
        for hours in parts(report, span, time) {
            *entry(column(hours), resource) += quantity * length;
        }
    }
}

/// The sum of the amounts whose resources count.
pub fn sum_where(amounts: &Amounts, counts: impl Fn(&str) -> bool) -> f64 {
    let counted = amounts.iter().filter(|(name, _)| counts(name));
    counted.fold(0.0, |sum, (_, amount)| sum + amount)
}

pub fn add_hours(sum: &mut Hours, more: &Hours) {
    let columns = [
        (&mut sum.allocatable, &more.allocatable),
        (&mut sum.owner, &more.owner),
        (&mut sum.lent, &more.lent),
        (&mut sum.offered, &more.offered),
        (&mut sum.other, &more.other),
        (&mut sum.cut_short, &more.cut_short),
    ];
    for (sum, more) in columns {
        for (resource, hours) in more {
            *entry(sum, resource) += hours;
        }
    }
    sum.preemptions += more.preemptions;
    sum.waited += more.waited;
}

/// Keeps those with the most GPU hours, and then the most CPU hours, and sums the rest.
fn shorten(list: &mut BTreeMap<String, Hours>) {
    let size = |name: &str, hours: &Hours| {
        name.len() + serde_json::to_vec(hours).map_or(0, |json| json.len())
    };
    let importance = |hours: &Hours| {
        let sum = |counts: fn(&str) -> bool| {
            sum_where(&hours.owner, counts) + sum_where(&hours.lent, counts)
        };
        (sum(gpu::is_whole), sum(|name| name == "cpu"))
    };
    let mut ranked: Vec<_> = (list.iter().filter(|(name, _)| *name != OTHER))
        .map(|(name, hours)| (importance(hours), size(name, hours), name.clone()))
        .collect();
    ranked.sort_by(|(a, ..), (b, ..)| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut total = 0;
    for (_, size, name) in ranked {
        total += size;
        if total > MAX_LIST_BYTES
            && let Some(hours) = list.remove(&name)
        {
            add_hours(entry(list, OTHER), &hours);
        }
    }
}

//! Adds spans to a month's report, and keeps that within its size.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{
    amounts::{MAX_RESOURCES, is_reported},
    spans::{Span, Use},
};
use crate::{
    api::{Amounts, Hours, UsageReportSpec},
    model::{Month, day_of, gpu, start_of},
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
    let from = (report.counted_until.as_ref())
        .map_or(earliest, |time| time.0)
        .max(month.start());
    // The stored time has no more digits than this.
    let until = Timestamp::from_microsecond(until.as_microsecond())
        .unwrap_or(until)
        .min(month.end());
    if until <= from {
        return;
    }
    carry_over(report);
    report.offered_from.get_or_insert(MicroTime(from));
    for span in spans {
        match &span.what {
            Use::Loss { gave_way, .. } if from < span.until && span.until <= until => {
                add(report, span, span.until, hours(span.since, span.until));
                for hours in parts(report, span, span.until) {
                    hours.preemptions += u32::from(*gave_way);
                }
            }
            Use::Loss { .. } => {}
            _ => {
                let (mut start, end) = (span.since.max(from), span.until.min(until));
                while start < end {
                    let stop = day_of(start).tomorrow().map_or(end, start_of).min(end);
                    add(report, span, start, hours(start, stop));
                    start = stop;
                }
            }
        }
    }
    shorten(&mut report.groups);
    shorten(&mut report.namespaces);
    report.counted_until = Some(MicroTime(until));
}

/// Gives a report from before the ledger had `offered` what was lent in its place.
pub fn carry_over(report: &mut UsageReportSpec) {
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

fn column(what: &Use) -> Column {
    match what {
        Use::Pod(tenant) => match tenant.holding.class {
            Class::Owner => |hours| &mut hours.owner,
            Class::Spot => |hours| &mut hours.lent,
            Class::System | Class::Regular => |hours| &mut hours.other,
        },
        Use::Loss { .. } => |hours| &mut hours.cut_short,
        Use::Allocatable(_) => |hours| &mut hours.allocatable,
        Use::Offered(_) => |hours| &mut hours.offered,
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
    if let Use::Pod(tenant) | Use::Loss { tenant, .. } = &span.what {
        parts.extend([
            entry(&mut report.groups, &tenant.group),
            entry(&mut report.namespaces, &tenant.holding.namespace),
        ]);
    }
    parts
}

fn add(report: &mut UsageReportSpec, span: &Span, time: Timestamp, length: f64) {
    let column = column(&span.what);
    let amounts = match &span.what {
        Use::Allocatable(amounts) | Use::Offered(amounts) => &**amounts,
        Use::Pod(tenant) | Use::Loss { tenant, .. } => &tenant.holding.amounts,
    };
    for amount in amounts.iter().filter(|one| is_reported(&one.resource)) {
        let (resource, quantity) = (&amount.resource, amount.quantity.as_f64());
        let known = &mut report.total.allocatable;
        // However many kinds of slice and device a pool has, there is room for what shares are made of.
        let is_main = ["cpu", "memory"].contains(&&**resource) || gpu::is_whole(resource);
        let most = MAX_RESOURCES + if is_main { RESERVED_RESOURCES } else { 0 };
        if !known.contains_key(&**resource) && known.len() >= most {
            continue;
        }
        entry(known, resource);
        if let Some(model) = &amount.model {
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
        (sum(gpu::is_any), sum(|name| name == "cpu"))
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

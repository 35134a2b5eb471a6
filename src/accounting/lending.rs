//! What each group has offered lately, which is what its share grows by.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp, civil::Date};

use super::hours::carry_over;
use crate::{
    api::{Amounts, UsageReportSpec},
    model::{EarnedSpot, Month, day_of, gpu, start_of},
    policy::after,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const WEEK_DAYS: u16 = 7;

/// The little that is needed of the recent UsageReports, under one version of the settings.
#[derive(Debug)]
pub struct LendingHistory {
    pub settings: EarnedSpot,
    /// By pool and month.
    reports: HashMap<(String, String), MonthOfLending>,
}

#[derive(Debug)]
struct MonthOfLending {
    group: String,
    days: Vec<Day>,
}

#[derive(Debug)]
struct Day {
    date: Date,
    /// The weighted hours of cores, and of each vendor's cards.
    offered: Box<[(Box<str>, f64)]>,
    preemptions: u32,
}

impl LendingHistory {
    pub fn new(settings: EarnedSpot) -> Self {
        Self {
            settings,
            reports: HashMap::new(),
        }
    }

    /// The months whose reports matter now.
    pub fn months(&self, now: Timestamp) -> Vec<Month> {
        let first = Month::of(after(now, -DAY * self.settings.days.max(WEEK_DAYS).into()));
        let months = std::iter::successors(Some(first), |month| Some(month.plus(1)));
        months
            .take_while(|month| *month <= Month::of(now))
            .collect()
    }

    pub fn note(&mut self, report: &UsageReportSpec) {
        let (settings, mut report) = (&self.settings, report.clone());
        carry_over(&mut report);
        let days = report.days.iter().filter_map(|(date, hours)| {
            let weighted = |(resource, hours): (&String, &f64)| {
                let by_model = report.offered_by_model.get(date).into_iter().flatten();
                let extra = by_model.filter_map(|(model, offered)| {
                    Some((settings.weight_of(model) - 1.0) * offered.get(resource)?)
                });
                (
                    settings.name_of(resource).into(),
                    hours + extra.sum::<f64>(),
                )
            };
            let counted = hours
                .offered
                .iter()
                .filter(|(name, _)| *name == "cpu" || gpu::is_whole(name));
            Some(Day {
                date: date.parse().ok()?,
                offered: counted
                    .map(weighted)
                    .filter(|(_, hours)| *hours > 0.0)
                    .collect(),
                preemptions: hours.preemptions,
            })
        });
        let lending = MonthOfLending {
            group: report.group.clone(),
            days: days.collect(),
        };
        self.reports
            .insert((report.pool.clone(), report.month.clone()), lending);
    }

    /// By group, the average over the last so many days. Of the day in which those begin, only a part counts.
    pub fn offered(&self, now: Timestamp) -> BTreeMap<String, Amounts> {
        let window = DAY * self.settings.days.max(1).into();
        let mut sums: BTreeMap<String, Amounts> = BTreeMap::new();
        for MonthOfLending { group, days } in self.reports.values() {
            for day in days
                .iter()
                .filter(|day| !group.is_empty() && !day.offered.is_empty())
            {
                let inside = after(start_of(day.date), DAY).duration_since(after(now, -window));
                let part = inside.div_duration_f64(DAY).min(1.0);
                if part <= 0.0 {
                    continue;
                }
                let of_group = sums.entry(group.clone()).or_default();
                for (resource, hours) in &day.offered {
                    let sum = of_group.entry(resource.to_string()).or_default();
                    *sum += hours * part * 3600.0 / window.as_secs_f64();
                }
            }
        }
        for amount in sums.values_mut().flat_map(BTreeMap::values_mut) {
            *amount = rounded(*amount);
        }
        sums
    }

    /// By pool, today and in the six days before.
    pub fn preemptions_this_week(&self, now: Timestamp) -> HashMap<&str, u32> {
        let first = day_of(after(now, -DAY * (WEEK_DAYS - 1).into()));
        let mut counts = HashMap::new();
        for ((pool, _), lending) in &self.reports {
            let recent = lending.days.iter().filter(|day| day.date >= first);
            *counts.entry(&**pool).or_default() += recent.map(|day| day.preemptions).sum::<u32>();
        }
        counts
    }
}

/// To a thousandth, or to four digits if that is coarser, so that a share does not change every second.
fn rounded(amount: f64) -> f64 {
    let scale = 10_f64.powf((3.0 - amount.log10().floor()).min(3.0));
    (amount * scale).round() / scale
}

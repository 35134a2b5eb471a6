//! One month of the ledger, in as little as a page needs of it.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};

use super::report::Summary;
use crate::{
    accounting::{carry_over, sum_where},
    api::{CapacityReportSpec, UsageReport, UsageReportSpec, keys::SAMPLE_LABEL},
    model::{Holder, gpu},
};

/// The GPU-hours of one day, or its core-hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::AddAssign)]
pub struct Day {
    pub allocatable: f64,
    pub owner: f64,
    pub lent: f64,
    pub other: f64,
}

impl Day {
    pub fn idle(self) -> f64 {
        (self.allocatable - self.owner - self.lent - self.other).max(0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Gpu,
    Core,
}

impl Unit {
    pub fn counts(self, resource: &str) -> bool {
        match self {
            Self::Gpu => gpu::is_whole(resource),
            Self::Core => resource == "cpu",
        }
    }
}

#[derive(Default)]
pub struct MonthDigest {
    pub summary: Summary,
    /// By the group whose machines they are, and the day of the month.
    days: BTreeMap<(String, Unit, i8), Day>,
    pub progress: Progress,
    pub has_sample_data: bool,
}

/// How far each pool's reports have been counted.
#[derive(Default)]
pub struct Progress(BTreeMap<String, Timestamp>);

impl Progress {
    pub fn add(&mut self, report: &UsageReportSpec) {
        if let Some(time) = &report.counted_until {
            let known = self.0.entry(report.pool.clone()).or_insert(time.0);
            *known = time.0.max(*known);
        }
    }

    /// The time up to which every figure is whole. `holding` are the pools that have nodes now.
    /// The report of any other has ended, and lacks nothing however old it is.
    pub fn until(
        &self,
        holding: impl Iterator<Item = Holder>,
        capacity: &CapacityReportSpec,
    ) -> Option<Timestamp> {
        let holders = holding.chain(capacity.unclaimed.as_ref().map(|_| Holder::Unclaimed));
        let earliest = holders
            .filter_map(|holder| self.0.get(holder.as_str()))
            .min();
        earliest.or(self.0.values().max()).copied()
    }
}

pub fn is_sample(report: &UsageReport) -> bool {
    (report.metadata.labels.as_ref()).is_some_and(|labels| labels.contains_key(SAMPLE_LABEL))
}

impl MonthDigest {
    pub fn add(&mut self, report: &UsageReport) {
        let mut spec = report.spec.clone();
        carry_over(&mut spec);
        let spec = &spec;
        self.summary.add(spec);
        self.has_sample_data |= is_sample(report);
        self.progress.add(spec);
        for (date, hours) in &spec.days {
            let Ok(date) = date.parse::<Date>() else {
                continue;
            };
            for unit in [Unit::Gpu, Unit::Core] {
                let sum = |amounts| sum_where(amounts, |name| unit.counts(name));
                let key = (spec.group.clone(), unit, date.day());
                *self.days.entry(key).or_default() += Day {
                    allocatable: sum(&hours.allocatable),
                    owner: sum(&hours.owner),
                    lent: sum(&hours.lent),
                    other: sum(&hours.other),
                };
            }
        }
    }

    /// The whole month of each group's machines.
    pub fn by_group(&self, unit: Unit) -> BTreeMap<&str, Day> {
        let mut groups = BTreeMap::<_, Day>::new();
        for ((group, ..), day) in self.days.iter().filter(|((_, of, _), _)| *of == unit) {
            *groups.entry(&**group).or_default() += *day;
        }
        groups
    }

    /// By the day of the month, for one group's machines or for all granted ones.
    pub fn days(&self, group: Option<&str>, unit: Unit) -> BTreeMap<i8, Day> {
        let mut days = BTreeMap::<_, Day>::new();
        for ((owner, of, number), day) in &self.days {
            if *of == unit && day.allocatable > 0.0 && group.is_none_or(|group| group == owner) {
                *days.entry(*number).or_default() += *day;
            }
        }
        days
    }
}

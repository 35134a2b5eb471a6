//! Stands in for the ledger: what each group has offered, day by day.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{History, stage};
use crate::{
    accounting::LendingHistory,
    api::{Hours, UsageReportSpec},
    model::{EarnedSpot, Earnings, day_of},
    policy::after,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

pub struct Offers {
    settings: EarnedSpot,
    /// By group, the GPUs that its own pods do not hold.
    spare: Vec<u32>,
    /// When each recent day began, and each group's GPU-hours in it. The last is today.
    days: VecDeque<(Timestamp, Vec<f64>)>,
    counted_until: Timestamp,
}

impl Offers {
    /// `midnight` is when the history begins.
    pub fn new(history: &History, settings: EarnedSpot, midnight: Timestamp) -> Self {
        let spare: Vec<_> = history.groups.iter().map(super::Group::gpus).collect();
        Self {
            settings,
            days: [(midnight, vec![0.0; spare.len()])].into(),
            spare,
            counted_until: midnight,
        }
    }

    pub fn take(&mut self, group: usize, gpus: u32) {
        self.spare[group] -= gpus;
    }

    pub fn give_back(&mut self, group: usize, gpus: u32) {
        self.spare[group] += gpus;
    }

    /// Counts the time up to `now`. Returns what the groups have earned, if a day has ended.
    pub fn advance(&mut self, now: Timestamp) -> Option<Earnings> {
        let mut midnight = None;
        while self.counted_until < now {
            let (began, sums) = self.days.back_mut()?;
            let tomorrow = after(*began, DAY);
            let until = now.min(tomorrow);
            let hours = until.duration_since(self.counted_until).as_secs_f64() / 3600.0;
            for (sum, spare) in sums.iter_mut().zip(&self.spare) {
                *sum += f64::from(*spare) * hours;
            }
            self.counted_until = until;
            if until == tomorrow {
                midnight = Some(tomorrow);
                self.days.push_back((tomorrow, vec![0.0; self.spare.len()]));
            }
            if self.days.len() > usize::from(self.settings.days) + 1 {
                self.days.pop_front();
            }
        }
        midnight.map(|midnight| self.earnings(midnight))
    }

    fn earnings(&self, midnight: Timestamp) -> Earnings {
        let mut lending = LendingHistory::new(self.settings.clone());
        for group in 0..self.spare.len() {
            let ended = self.days.iter().filter(|(began, _)| *began < midnight);
            let days = ended.map(|(began, sums)| {
                let hours = Hours {
                    offered: [(stage::GPU.to_owned(), sums[group])].into(),
                    ..Hours::default()
                };
                (day_of(*began).to_string(), hours)
            });
            lending.note(&UsageReportSpec {
                pool: stage::namespace(group),
                group: stage::namespace(group),
                offered_from: Some(MicroTime(Timestamp::MIN)),
                days: days.collect(),
                ..UsageReportSpec::default()
            });
        }
        Earnings {
            report: Earnings::REPORT.into(),
            by_group: lending.offered(midnight).into_iter().collect(),
        }
    }
}

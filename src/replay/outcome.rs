//! What one policy made of a history.

use std::{collections::BTreeMap, ops::Range};

use serde::Serialize;

use super::{History, Job, Policy};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: Policy,
    /// Of the site's GPU time, from the first submission until the last job would end with no delay.
    pub gpus_busy: f64,
    /// Of the GPU time that was borrowed.
    pub work_lost: f64,
    pub owners: Delays,
    /// Those of the owners' jobs that could run alone too.
    #[serde(skip)]
    pub comparable: Delays,
    /// The groups that only borrow.
    pub guests: Delays,
    pub groups: Vec<OfGroup>,
    /// Of the owners' jobs, so that every policy has the same ones.
    pub sizes: Vec<OfSize>,
}

/// A job's delay is the time from its submission to its end, less its duration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Delays {
    pub jobs: usize,
    /// Those that had no machines that could hold them. The delays are of the rest.
    pub unfinished: usize,
    pub mean_delay_hours: Option<f64>,
    pub p99_delay_hours: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OfGroup {
    pub group: String,
    #[serde(flatten)]
    pub delays: Delays,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OfSize {
    pub gpus: u32,
    #[serde(flatten)]
    pub delays: Delays,
}

pub(super) struct Tally<'a> {
    history: &'a History,
    /// For each job that has ended, in seconds.
    delays: Vec<Option<i64>>,
    end: i64,
    /// In GPU-seconds.
    busy: i64,
    borrowed: i64,
    lost: i64,
}

#[expect(clippy::cast_precision_loss, reason = "for display")]
fn ratio(part: i64, whole: i64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Delays {
    fn of(all: &[Option<i64>]) -> Self {
        let mut ended: Vec<_> = all.iter().copied().flatten().collect();
        ended.sort_unstable();
        let rank = (ended.len() * 99).div_ceil(100).checked_sub(1);
        let (sum, hours) =
            (ended.iter()).fold((0, 0), |(sum, hours), one| (sum + one, hours + 3600));
        Self {
            jobs: all.len(),
            unfinished: all.len() - ended.len(),
            mean_delay_hours: rank.map(|_| ratio(sum, hours)),
            p99_delay_hours: rank.map(|rank| ratio(ended[rank], 3600)),
        }
    }
}

impl<'a> Tally<'a> {
    pub fn new(history: &'a History) -> Self {
        Self {
            history,
            delays: vec![None; history.jobs.len()],
            end: history.end(),
            busy: 0,
            borrowed: 0,
            lost: 0,
        }
    }

    pub fn note_run(&mut self, job: &Job, time: Range<i64>, is_guest: bool) {
        let gpus = i64::from(job.gpus);
        self.busy += gpus * (time.end.min(self.end) - time.start).max(0);
        self.borrowed += gpus * (time.end - time.start) * i64::from(is_guest);
    }

    pub fn note_loss(&mut self, job: &Job, seconds: i64) {
        self.lost += i64::from(job.gpus) * seconds;
    }

    pub fn note_end(&mut self, number: usize, time: i64) {
        let job = &self.history.jobs[number];
        self.delays[number] = Some(time - job.submit - i64::from(job.duration));
    }

    pub fn finish(self, policy: Policy) -> Outcome {
        let groups = &self.history.groups;
        let (mut owners, mut comparable, mut guests) = (Vec::new(), Vec::new(), Vec::new());
        let mut fits = BTreeMap::new();
        let (mut by_group, mut by_size) =
            (vec![Vec::new(); groups.len()], BTreeMap::<_, Vec<_>>::new());
        for (job, delay) in self.history.jobs.iter().zip(self.delays) {
            by_group[job.group].push(delay);
            if groups[job.group].is_owner() {
                owners.push(delay);
                let fits_at_home = || self.history.fits_at_home(job.group, job.gpus);
                comparable.extend(
                    fits.entry((job.group, job.gpus))
                        .or_insert_with(fits_at_home)
                        .then_some(delay),
                );
                by_size.entry(job.gpus).or_default().push(delay);
            } else {
                guests.push(delay);
            }
        }
        let groups = groups.iter().zip(by_group).map(|(group, delays)| OfGroup {
            group: group.name.clone(),
            delays: Delays::of(&delays),
        });
        let sizes = by_size.into_iter().map(|(gpus, delays)| OfSize {
            gpus,
            delays: Delays::of(&delays),
        });
        Outcome {
            name: policy,
            gpus_busy: ratio(self.busy, self.end * i64::from(self.history.gpus())),
            work_lost: ratio(self.lost, self.borrowed),
            owners: Delays::of(&owners),
            comparable: Delays::of(&comparable),
            guests: Delays::of(&guests),
            groups: groups.collect(),
            sizes: sizes.collect(),
        }
    }
}

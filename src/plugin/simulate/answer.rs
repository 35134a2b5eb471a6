//! The three outcomes side by side, in the words that the text and the page share.

use jiff::SignedDuration;
use serde::Serialize;

use crate::{
    model::text::{count, duration, grouped},
    replay::{Delays, History, Outcome},
};

#[derive(Serialize)]
pub struct Answer<'a> {
    #[serde(skip)]
    pub history: &'a History,
    /// Alone, lending, and borrowing.
    pub policies: [Outcome; 3],
    pub checkpoints: bool,
    pub notes: Vec<String>,
}

/// Some jobs' delays under each policy.
pub struct Comparison {
    pub name: String,
    pub delays: [Delays; 3],
}

pub const MEANINGS: [(&str, &str); 3] = [
    ("Alone", "Each lab has only its own machines."),
    (
        "Lend",
        "Groups with no machines borrow idle GPUs, and the labs stay at home.",
    ),
    ("Borrow", "The labs borrow each other's idle GPUs too."),
];
pub const DELAY: &str =
    "A job's delay is the time from its submission to its end, less its duration.";

/// To two digits at least, so that a short delay does not read as none.
pub fn hours(hours: Option<f64>) -> String {
    match hours {
        None => "-".to_owned(),
        Some(hours @ 0.005..0.995) => format!("{hours:.2}"),
        Some(hours @ 0.995..99.95) => format!("{hours:.1}"),
        Some(hours) => grouped(hours),
    }
}

pub fn percent(part: f64) -> String {
    format!("{}%", grouped(part * 100.0))
}

impl Answer<'_> {
    fn compare(&self, name: String, part: impl Fn(&Outcome) -> Delays) -> Comparison {
        Comparison {
            name,
            delays: self.policies.each_ref().map(part),
        }
    }

    pub fn headline(&self) -> String {
        let [alone, _, borrow] =
            (self.policies.each_ref()).map(|outcome| outcome.comparable.mean_delay_hours);
        match (hours(alone), hours(borrow)) {
            _ if alone.is_none() => {
                "No lab has a job that its own machines could run, so there is nothing to compare."
                    .to_owned()
            }
            (alone, borrow) if alone == borrow => {
                format!(
                    "With Condo, the labs' jobs would have been delayed by {borrow} hours on average, as they would alone."
                )
            }
            (alone, borrow) => {
                format!(
                    "With Condo, the labs' jobs would have been delayed by {borrow} hours on average, instead of {alone} alone."
                )
            }
        }
    }

    /// What else the reader should know before the tables.
    pub fn remarks(&self) -> Vec<String> {
        let [alone, _, borrow] = &self.policies;
        let guests = (borrow.guests.mean_delay_hours).map(|mean| {
            format!(
                "Those who only borrow would have been delayed by {} hours.",
                hours(Some(mean))
            )
        });
        let opened = alone
            .owners
            .unfinished
            .saturating_sub(borrow.owners.unfinished);
        let opened = (opened > 0).then(|| {
            format!(
                "Borrowing would also have run {} too large for the lab's own machines, which that average leaves out.",
                count(opened, "job")
            )
        });
        let saving = if self.checkpoints {
            "A job that loses its place is taken to lose five minutes."
        } else {
            "A job that loses its place is taken to start again from its beginning."
        };
        opened
            .into_iter()
            .chain(guests)
            .chain([saving.to_owned()])
            .collect()
    }

    pub fn extent(&self) -> String {
        let history = self.history;
        format!(
            "{} of {} over {}, on {}",
            count(history.jobs.len(), "job"),
            count(history.groups.len(), "group"),
            duration(SignedDuration::from_secs(history.end())),
            count(history.gpus() as usize, "GPU"),
        )
    }

    /// Each with its GPUs.
    pub fn groups(&self) -> impl Iterator<Item = (Comparison, u32)> {
        self.history
            .groups
            .iter()
            .enumerate()
            .map(|(index, group)| {
                let delays = |outcome: &Outcome| outcome.groups[index].delays;
                (self.compare(group.name.clone(), delays), group.gpus())
            })
    }

    pub fn sizes(&self) -> impl Iterator<Item = Comparison> {
        self.policies[0]
            .sizes
            .iter()
            .enumerate()
            .map(|(index, size)| {
                self.compare(count(size.gpus as usize, "GPU"), |outcome| {
                    outcome.sizes[index].delays
                })
            })
    }
}

//! What pools and grants say about themselves.

mod agents;
mod grant;
mod pool;
mod unavailable;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

pub use self::{
    agents::{blockers, kept_off},
    grant::grant_status,
    pool::{closure_of, pool_status},
};
use super::{Marks, Tenure, list, whole_second};
use crate::model::Submission;

/// Status lists are cut to this length, so that a large pool stays a small object.
const MAX_LISTED: usize = 100;

/// Builds conditions that keep their transition time for as long as their status holds.
struct Conditions {
    old: Vec<Condition>,
    new: Vec<Condition>,
    generation: i64,
    now: Timestamp,
}

impl Conditions {
    fn new(submission: &Submission, old: Vec<Condition>, now: Timestamp) -> Self {
        Self {
            old,
            new: Vec::new(),
            generation: submission.generation,
            now: whole_second(now),
        }
    }

    /// `Ok` is true and `Err` is false, each with a reason and a message.
    fn set(&mut self, kind: &str, state: Result<(&str, String), (&str, String)>) {
        let status = if state.is_ok() { "True" } else { "False" };
        let (Ok((reason, message)) | Err((reason, message))) = state;
        let unchanged = self
            .old
            .iter()
            .find(|old| old.type_ == kind && old.status == status);
        self.new.push(Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message,
            observed_generation: Some(self.generation),
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        });
    }
}

/// Why a pool or grant is not Ready, if any of its nodes lacks a mark.
fn marking(tenures: &[Tenure<'_>]) -> Option<(&'static str, String)> {
    let unmarked: Vec<_> = (tenures.iter())
        .filter(|tenure| Marks::new(tenure, &[]).patch(tenure.node).is_some())
        .map(|tenure| &tenure.node.name)
        .collect();
    (!unmarked.is_empty()).then(|| ("Marking", format!("Still to be marked: {}", list(unmarked))))
}

fn invalid(error: &str, has_last_good: bool) -> (&'static str, String) {
    let effect = if has_last_good {
        "its last good spec still applies"
    } else {
        "its nodes stay as they are"
    };
    (
        "InvalidSpec",
        format!("The spec cannot be used, and {effect}: {error}"),
    )
}

pub fn is_true(conditions: &[Condition], kind: &str) -> bool {
    conditions
        .iter()
        .any(|own| own.type_ == kind && own.status == "True")
}

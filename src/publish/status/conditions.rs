//! The conditions that pools and grants have in common, and how any condition is written.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::{
    model::{Invalid, RuleMeta, text::list},
    policy::{ManagedNode, Marks, whole_second},
};

/// `Ok` is true and `Err` is false, each with a reason and a message.
pub type State = Result<(&'static str, String), (&'static str, String)>;

#[expect(clippy::unnecessary_wraps, reason = "it pairs with `fails`")]
pub fn holds(reason: &'static str, message: &str) -> State {
    Ok((reason, message.to_owned()))
}

pub fn fails(reason: &'static str, message: &str) -> State {
    Err((reason, message.to_owned()))
}

/// Builds conditions that keep their transition time for as long as their status holds.
pub struct Conditions {
    old: Vec<Condition>,
    pub new: Vec<Condition>,
    generation: i64,
    now: Timestamp,
}

impl Conditions {
    pub fn new(meta: &RuleMeta, old: Vec<Condition>, now: Timestamp) -> Self {
        Self {
            old,
            new: Vec::new(),
            generation: meta.generation,
            now: whole_second(now),
        }
    }

    pub fn set(&mut self, kind: &str, state: State) {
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
pub fn marking(managed_nodes: &[ManagedNode<'_>]) -> Option<(&'static str, String)> {
    let unmarked: Vec<_> = (managed_nodes.iter())
        .filter(|managed| Marks::new(managed, &[]).patch(managed.node).is_some())
        .map(|managed| &managed.node.name)
        .collect();
    (!unmarked.is_empty()).then(|| ("Marking", format!("Still to be marked: {}", list(unmarked))))
}

pub fn invalid(error: &Invalid, has_last_good: bool) -> (&'static str, String) {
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
        .any(|condition| condition.type_ == kind && condition.status == "True")
}

/// Whether somebody has to act on a condition, so that it deserves an Event.
pub fn needs_attention(condition: &Condition) -> bool {
    [
        "InvalidSpec",
        "PriorityClassUnusable",
        "Clamped",
        "Conflict",
        "Blocked",
        "Occupied",
        "PriorityNotBelowDefault",
        "NeedsConfirmation",
    ]
    .contains(&&*condition.reason)
}

//! The PriorityClass of spot pods.

use crate::{api::keys::SPOT_PRIORITY_CLASS, index::Rules};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PriorityStep {
    Create {
        value: i32,
    },
    /// A class's value cannot change, so a wrong one is deleted and then created.
    Delete {
        uid: String,
    },
}

pub fn plan_priority_class(rules: &Rules) -> Option<PriorityStep> {
    let below_default = rules.priorities.default_value().saturating_sub(1);
    let value = rules.settings.spot_priority.min(below_default);
    let Some(class) = rules.priorities.spot() else {
        return Some(PriorityStep::Create { value });
    };
    let is_right =
        class.value == value && class.preemption_policy == "Never" && !class.global_default;
    (class.is_ours() && !is_right).then(|| PriorityStep::Delete {
        uid: class.metadata.uid.clone(),
    })
}

/// Why owners could not preempt a spot pod that was created now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpotClassProblem {
    #[error("the PriorityClass {SPOT_PRIORITY_CLASS} is being created; try again in a moment")]
    Missing,
    #[error(
        "the PriorityClass {SPOT_PRIORITY_CLASS} has the value {value}, which is not below the default priority {default}, so owners could not preempt spot pods; an admin has to delete that class, and Condo then creates its own"
    )]
    NotBelowDefault { value: i32, default: i32 },
}

pub fn spot_class_problem(rules: &Rules) -> Option<SpotClassProblem> {
    let default = rules.priorities.default_value();
    match rules.priorities.spot().map(|class| class.value) {
        None => Some(SpotClassProblem::Missing),
        Some(value) if value >= default => {
            Some(SpotClassProblem::NotBelowDefault { value, default })
        }
        Some(_) => None,
    }
}

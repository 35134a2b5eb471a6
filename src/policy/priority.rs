//! The PriorityClass of spot pods.

use crate::{api::keys::SPOT_PRIORITY_CLASS, model::Rules};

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
pub fn spot_class_problem(rules: &Rules) -> Option<String> {
    let default = rules.priorities.default_value();
    match rules.priorities.spot() {
        None => Some(format!(
            "the PriorityClass {SPOT_PRIORITY_CLASS} is being created; try again in a moment"
        )),
        Some(class) if class.value >= default => Some(format!(
            "the PriorityClass {SPOT_PRIORITY_CLASS} has the value {}, which is not below the default priority {default}, so owners could not preempt spot pods; an admin has to delete that class, and Condo then creates its own",
            class.value
        )),
        Some(_) => None,
    }
}

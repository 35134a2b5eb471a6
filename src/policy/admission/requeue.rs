//! A Job whose pods can lose their place should carry on when they do.

use super::{Mutation, Warning, review::Review};
use crate::{api::Tier, model::Retries};

/// A Job's delay doubles with each pod that it loses, from 10 s. After this many it is over a minute.
const MANY_PODS: i64 = 4;

impl Review<'_> {
    fn can_be_displaced(&self) -> bool {
        let is_low = |mutation: &Mutation| match mutation {
            Mutation::SetPriorityClass(name) => name == Tier::Low.class_name(),
            Mutation::Intend(intent) => intent.tier == Some(Tier::Low),
            _ => false,
        };
        self.entitlement.is_spot()
            || self.named_tier() == Some(Tier::Low)
            || self.mutations.iter().any(is_low)
    }

    /// A Job's policy cannot change once it exists, so `is_new` says whether it can still get one.
    pub(super) fn requeue(&mut self, retries: Retries, is_new: bool) {
        if !self.can_be_displaced() {
            return;
        }
        if is_new && retries.takes_policy && self.spec.restart_policy == "Never" {
            self.mutate(Mutation::Requeue);
        } else if !retries.has_rule_for_disruption {
            self.warnings.push(Warning::NoPodFailurePolicy);
        }
        if retries.parallelism >= MANY_PODS && !retries.backs_off_per_index {
            self.warnings.push(Warning::SharedBackoff);
        }
    }
}

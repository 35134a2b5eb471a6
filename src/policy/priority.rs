//! The PriorityClasses that Condo keeps.

use crate::{
    api::{
        Tier,
        keys::{EARNED_PRIORITY_CLASS, SPOT_PRIORITY_CLASS},
    },
    index::Rules,
    model::PriorityClass,
};

/// The highest value that Kubernetes allows to a class that is not its own.
const MAX_VALUE: i32 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagedClass {
    Spot,
    /// Nothing gets this class any more, so it is deleted. Pods that have it stay guests.
    Earned,
    Owner(Tier),
}

impl ManagedClass {
    pub const ALL: [Self; 5] = [
        Self::Spot,
        Self::Earned,
        Self::Owner(Tier::Low),
        Self::Owner(Tier::Normal),
        Self::Owner(Tier::High),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Spot => SPOT_PRIORITY_CLASS,
            Self::Earned => EARNED_PRIORITY_CLASS,
            Self::Owner(tier) => tier.class_name(),
        }
    }

    pub fn preemption_policy(self) -> &'static str {
        match self {
            Self::Spot | Self::Earned => "Never",
            Self::Owner(_) => "PreemptLowerPriority",
        }
    }

    /// `None` if the class should not exist.
    fn value(self, rules: &Rules) -> Option<i32> {
        let default = rules.priorities.default_value();
        match self {
            Self::Spot => Some(rules.settings.spot_priority.min(default.saturating_sub(1))),
            Self::Earned => None,
            Self::Owner(_) if !rules.settings.owner_classes.enabled => None,
            Self::Owner(tier) => {
                let value = default.saturating_add(tier.offset());
                (spot_value(rules) < value && value <= MAX_VALUE).then_some(value)
            }
        }
    }

    fn stored(self, rules: &Rules) -> Option<&PriorityClass> {
        rules.priorities.0.get(self.name())
    }

    fn is_right(self, rules: &Rules, class: &PriorityClass) -> bool {
        let never_preempts = |policy: &str| policy == "Never";
        Some(class.value) == self.value(rules)
            && never_preempts(&class.preemption_policy) == never_preempts(self.preemption_policy())
            && !class.global_default
    }
}

/// The priority that spot pods get, or will once Condo has mended its class.
pub fn spot_value(rules: &Rules) -> i32 {
    let foreign = rules.priorities.spot().filter(|class| !class.is_ours());
    let value = foreign.map(|class| class.value);
    value
        .or(ManagedClass::Spot.value(rules))
        .unwrap_or(i32::MIN)
}

/// A spot class of somebody else's making may be above ordinary pods, which are no fillers for that.
pub fn is_below_guests(rules: &Rules, priority: i32) -> bool {
    priority < spot_value(rules).min(rules.priorities.default_value())
}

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

/// A class of one of these names that somebody else made is left alone.
pub fn plan_priority_classes(rules: &Rules) -> Vec<(ManagedClass, PriorityStep)> {
    let step = |class: ManagedClass| match class.stored(rules) {
        None => class
            .value(rules)
            .map(|value| PriorityStep::Create { value }),
        Some(stored) => {
            (stored.is_ours() && !class.is_right(rules, stored)).then(|| PriorityStep::Delete {
                uid: stored.metadata.uid.clone(),
            })
        }
    };
    (ManagedClass::ALL.into_iter())
        .filter_map(|class| Some((class, step(class)?)))
        .collect()
}

/// Why no pod can be given a tier's class now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TierProblem {
    #[error("the PriorityClass {} is being created; try again in a moment", .0.class_name())]
    Missing(Tier),
    #[error(
        "there is no room for the tier {tier} between the spot pods' priority {spot} and Kubernetes' highest, given the default priority {default}; an admin has to lower spotPriority or change the default"
    )]
    NoRoom { tier: Tier, spot: i32, default: i32 },
    #[error(
        "the PriorityClass {class} is not Condo's, and does not suit the tier {0}; an admin has to delete it, and Condo then creates its own",
        class = .0.class_name()
    )]
    Foreign(Tier),
}

/// For a site that has owner classes on.
pub fn tier_problem(rules: &Rules, tier: Tier) -> Option<TierProblem> {
    let class = ManagedClass::Owner(tier);
    match class.stored(rules) {
        _ if class.value(rules).is_none() => Some(TierProblem::NoRoom {
            tier,
            spot: spot_value(rules),
            default: rules.priorities.default_value(),
        }),
        Some(stored) if class.is_right(rules, stored) => None,
        Some(stored) if !stored.is_ours() => Some(TierProblem::Foreign(tier)),
        _ => Some(TierProblem::Missing(tier)),
    }
}

/// The tier that a pod asks for by naming this class. A site that has owner classes off may have
/// its own class of that name, and no pod chooses the global default.
pub fn tier_named(rules: &Rules, name: &str) -> Option<Tier> {
    let tier = Tier::of_class(name)?;
    let stored = ManagedClass::Owner(tier).stored(rules);
    let is_in_use =
        rules.settings.owner_classes.enabled || stored.is_some_and(PriorityClass::is_ours);
    (is_in_use && !stored.is_some_and(|class| class.global_default)).then_some(tier)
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

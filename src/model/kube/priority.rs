use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    api::keys::{EARNED_PRIORITY_CLASS, SPOT_PRIORITY_CLASS},
    model::{Labels, Name},
};

/// The label by which the operator knows the PriorityClass that it made.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "condo");

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PriorityClass {
    pub metadata: Metadata,
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: Name,
    pub uid: String,
    pub labels: Labels,
}

impl PriorityClass {
    pub fn is_ours(&self) -> bool {
        (self.metadata.labels.get(MANAGED_BY.0)).is_some_and(|value| value == MANAGED_BY.1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Priorities(pub BTreeMap<Name, PriorityClass>);

impl Priorities {
    /// Only Kubernetes' own classes are this high.
    pub const SYSTEM: i32 = 2_000_000_000;

    /// Every cluster has the `system-` classes, even one that is known only from files.
    pub fn value_of(&self, name: &str) -> Option<i32> {
        let stored = self.0.get(name).map(|class| class.value);
        stored.or(name.starts_with("system-").then_some(Self::SYSTEM))
    }

    pub fn spot(&self) -> Option<&PriorityClass> {
        self.0.get(SPOT_PRIORITY_CLASS)
    }

    /// The class of pods that name none. Kubernetes takes the lowest if there are several.
    pub fn global_default(&self) -> Option<&PriorityClass> {
        let defaults = self.0.values().filter(|class| class.global_default);
        defaults.min_by_key(|class| class.value)
    }

    /// The class that decides the priority of a pod which names this one, or none.
    pub fn applying_to(&self, name: &str) -> Option<&PriorityClass> {
        self.0.get(name).or_else(|| self.global_default())
    }

    pub fn default_value(&self) -> i32 {
        self.global_default().map_or(0, |class| class.value)
    }

    /// Whether having a spot class is a pod's choice. If somebody makes it the global default,
    /// every pod gets it, and they must not all be refused or evicted as guests.
    pub fn spot_is_opt_in(&self) -> bool {
        let is_default = |name| self.0.get(name).is_some_and(|class| class.global_default);
        !is_default(SPOT_PRIORITY_CLASS) && !is_default(EARNED_PRIORITY_CLASS)
    }
}

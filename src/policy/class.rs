use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Effect, keys::POOL_TAINT},
    model::{Pod, Pool, Rules, Taint},
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    System,
    Spot,
    Owner,
    Regular,
}

impl Class {
    /// An existing pod's class towards one pool. Labels play no part, because they can be edited.
    pub fn of(pod: &Pod, pool: Option<&Pool>, rules: &Rules) -> Self {
        let namespace = &*pod.key.namespace;
        let owns = |pool: &Pool| {
            let taint = || Taint::new(POOL_TAINT, pool.id.as_str(), Effect::NoSchedule);
            pool.namespace == namespace
                || (pool.members.contains(namespace) && !taint().repels(&pod.shape.tolerations))
        };
        if pod.shape.mirror || rules.settings.is_system(namespace) {
            Self::System
        } else if pod.shape.spot_class && rules.priorities.spot_is_opt_in() {
            Self::Spot
        } else if pool.is_some_and(owns) {
            Self::Owner
        } else {
            Self::Regular
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Spot => "spot",
            Self::Owner => "owner",
            Self::Regular => "regular",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

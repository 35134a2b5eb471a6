use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The effect of a taint.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[non_exhaustive]
pub enum Effect {
    #[default]
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

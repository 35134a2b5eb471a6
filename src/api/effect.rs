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
    derive_more::Display,
)]
#[non_exhaustive]
pub enum Effect {
    #[default]
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

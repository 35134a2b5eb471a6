use serde::Deserialize;

use crate::model::{Labels, Name};

#[derive(Clone, Debug, Deserialize)]
pub struct Namespace {
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: Name,
    pub labels: Labels,
}

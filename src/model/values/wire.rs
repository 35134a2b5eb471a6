//! The outline of any object, for the kinds of which Condo reads no labels or annotations.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use crate::model::{Name, ObjectKey, lenient_time};

#[derive(Deserialize)]
pub struct Object<Spec: Default, Status: Default = IgnoredAny> {
    #[serde(default)]
    pub metadata: Identity,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Identity {
    namespace: Name,
    pub name: Name,
    pub uid: String,
    #[serde(deserialize_with = "lenient_time")]
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<IgnoredAny>,
}

impl Identity {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }
}

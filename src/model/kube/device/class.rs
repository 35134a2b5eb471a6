use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::selector::DeviceSelector;
use crate::model::{Name, values::wire::Object};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct DeviceClass {
    pub name: Name,
    pub created: Timestamp,
    /// The plain resource, such as `nvidia.com/gpu`, whose requests it serves.
    pub extended_name: Option<String>,
    pub selectors: Arc<[DeviceSelector]>,
}

impl DeviceClass {
    /// A container can also request any class by its name behind this.
    pub const RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

    /// The name that its devices are counted under.
    pub fn resource(&self) -> &str {
        self.extended_name.as_deref().unwrap_or(&self.name)
    }
}

type Wire = Object<WireSpec>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSpec {
    selectors: Vec<DeviceSelector>,
    extended_resource_name: Option<String>,
}

impl From<Wire> for DeviceClass {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        Self {
            name: metadata.name,
            created: metadata.creation_timestamp.unwrap_or_default(),
            extended_name: spec.extended_resource_name,
            selectors: spec.selectors.into(),
        }
    }
}

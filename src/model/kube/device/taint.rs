use std::sync::Arc;

use serde::Deserialize;

use super::selector::DeviceSelector;
use crate::model::{Name, Taint, Toleration, values::wire::Object};

/// A device's taint, unless its effect keeps no claim off.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireTaint {
    key: String,
    value: String,
    effect: String,
}

impl WireTaint {
    pub fn into_taint(self) -> Option<Taint> {
        let is_repelling = ["NoSchedule", "NoExecute"].contains(&&*self.effect);
        let effect = serde_json::from_value(self.effect.into()).ok()?;
        is_repelling.then(|| Taint::new(&self.key, &self.value, effect))
    }
}

/// A DeviceTaintRule.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct TaintRule {
    pub name: Name,
    /// With none it taints no device.
    pub devices: Option<RuleSelector>,
    taint: Option<Taint>,
}

/// The last two fields exist only up to Kubernetes 1.34.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RuleSelector {
    pub driver: Option<Name>,
    pub pool: Option<Name>,
    pub device: Option<Name>,
    pub device_class_name: Option<Name>,
    pub selectors: Arc<[DeviceSelector]>,
}

impl TaintRule {
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        (self.taint.as_ref()).is_some_and(|taint| taint.repels(tolerations))
    }
}

type Wire = Object<WireSpec>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSpec {
    device_selector: Option<RuleSelector>,
    taint: WireTaint,
}

impl From<Wire> for TaintRule {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        Self {
            name: metadata.name,
            devices: spec.device_selector,
            taint: spec.taint.into_taint(),
        }
    }
}

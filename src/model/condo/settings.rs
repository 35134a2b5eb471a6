use std::collections::BTreeMap;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;

use crate::model::{Invalid, Quantity, gpu};

/// The chart's settings, from the ConfigMap `condo`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub system_namespaces: Vec<String>,
    pub admission: Admission,
    pub spot_priority: i32,
    pub max_grace_period_seconds: u32,
    pub release_delay_seconds: u32,
    pub owner_classes: Switch,
    pub queue: Switch,
    pub earned_spot: EarnedSpot,
    pub usage: Usage,
    /// Where the ConfigMap is, which is where the operator runs.
    #[serde(skip)]
    pub operator_namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct EarnedSpot {
    pub enabled: bool,
    /// An amount may be zero, so that only lenders get that resource.
    pub base: BTreeMap<String, Quantity>,
    pub days: u16,
    pub min_run_seconds: u32,
    pub weights: BTreeMap<String, f64>,
}

impl EarnedSpot {
    /// The one name under which shares have a resource. All of a vendor's GPUs count as its cards.
    pub fn name_of(&self, resource: &str) -> String {
        let is_alike =
            |name: &&String| gpu::is_whole(name) && gpu::vendor(name) == gpu::vendor(resource);
        match self.base.keys().find(is_alike) {
            _ if !gpu::is_any(resource) => resource.to_owned(),
            Some(name) => name.clone(),
            None => gpu::card_name(resource),
        }
    }

    pub fn weight_of(&self, model: &str) -> f64 {
        let mut weights = self.weights.iter();
        (weights.find(|(name, _)| gpu::is_same_model(name, model)))
            .map_or(1.0, |(_, weight)| *weight)
    }
}

impl Default for EarnedSpot {
    fn default() -> Self {
        let base = [("nvidia.com/gpu", 1), ("cpu", 8)];
        Self {
            enabled: false,
            base: (base.map(|(name, count)| (name.to_owned(), Quantity::whole(count)))).into(),
            days: 30,
            min_run_seconds: 600,
            weights: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    interval_seconds: u32,
    pub model_labels: Vec<String>,
}

impl Usage {
    pub fn interval(&self) -> SignedDuration {
        SignedDuration::from_secs(self.interval_seconds.into())
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            interval_seconds: 300,
            model_labels: gpu::MODEL_LABELS.map(str::to_owned).into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system_namespaces: vec!["openshift-*".to_owned()],
            admission: Admission::default(),
            spot_priority: -100,
            max_grace_period_seconds: 120,
            release_delay_seconds: 60,
            owner_classes: Switch::default(),
            queue: Switch::default(),
            earned_spot: EarnedSpot::default(),
            usage: Usage::default(),
            operator_namespace: "condo-system".to_owned(),
        }
    }
}

impl Settings {
    /// The key in the ConfigMap.
    pub const FILE: &str = "settings.yaml";

    pub fn from_config_map(json: &str) -> Result<Self, Invalid> {
        let ConfigMap { metadata, data, .. } = serde_json::from_str(json)?;
        let text = (data.as_ref().and_then(|data| data.get(Self::FILE)))
            .ok_or_else(|| Invalid::new("", format!("it has no key {}", Self::FILE)))?;
        let settings =
            serde_saphyr::from_str(text).map_err(|error| Invalid::new(Self::FILE, error))?;
        Ok(Self {
            operator_namespace: metadata.namespace.unwrap_or_default(),
            ..settings
        })
    }

    pub fn is_system(&self, namespace: &str) -> bool {
        namespace == "kube-system"
            || namespace == self.operator_namespace
            || (self.system_namespaces.iter()).any(|pattern| pattern_matches(pattern, namespace))
    }

    pub fn only_warns(&self) -> bool {
        self.admission.mode == Mode::Warn
    }

    pub fn release_delay(&self) -> SignedDuration {
        SignedDuration::from_secs(self.release_delay_seconds.into())
    }

    pub fn max_grace(&self) -> SignedDuration {
        SignedDuration::from_secs(self.max_grace_period_seconds.into())
    }
}

/// Matches a name, or a prefix if the pattern ends in `*`.
pub fn pattern_matches(pattern: &str, text: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => text.starts_with(prefix),
        None => text == pattern,
    }
}

use serde::Deserialize;

use super::{ObjectKey, PodSpec, Resources, manifest::Requirements};

/// The defaults that a LimitRange gives to containers. Pods get them, but templates do not.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct LimitRange {
    pub key: ObjectKey,
    defaults: Requirements,
}

impl LimitRange {
    pub fn apply_to(&self, spec: &mut PodSpec) {
        for container in spec.containers_mut() {
            let resources = &mut container.resources;
            // A container's own limit stands in for its request before any default does.
            resources.requests = resources.effective_requests();
            resources.requests.fill_from(&self.defaults.requests);
            resources.limits.fill_from(&self.defaults.limits);
        }
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMetadata,
    #[serde(default)]
    spec: WireSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMetadata {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    limits: Option<Vec<WireItem>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireItem {
    r#type: String,
    default: Resources,
    default_request: Resources,
    max: Resources,
    min: Resources,
}

impl From<Wire> for LimitRange {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let mut defaults = Requirements::default();
        for item in (spec.limits.iter().flatten()).filter(|item| item.r#type == "Container") {
            // The API server fills a stored range in like this, but one in a file is as it was written.
            for limits in [&item.default, &item.max] {
                defaults.limits.fill_from(limits);
            }
            for requests in [&item.default_request, &item.default, &item.max, &item.min] {
                defaults.requests.fill_from(requests);
            }
        }
        Self {
            key: ObjectKey::new(&metadata.namespace, &metadata.name),
            defaults,
        }
    }
}

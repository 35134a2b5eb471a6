use serde::Deserialize;

use super::manifest::Requirements;
use crate::model::{Name, ObjectKey, PodSpec, Quantity, Resources};

/// The defaults that a LimitRange gives to containers, and its bounds. Pods get the defaults, but templates do not.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct LimitRange {
    pub key: ObjectKey,
    defaults: Requirements,
    /// The least requests and the greatest limits, for each container and for the pod.
    bounds: [Requirements; 2],
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("LimitRange {range} needs {subject} to have a {resource} {} {bound}", if *.is_most { "limit of at most" } else { "request of at least" })]
pub struct Breach {
    range: Name,
    subject: String,
    resource: String,
    bound: Quantity,
    is_most: bool,
}

impl LimitRange {
    /// `spec` has its defaults already.
    pub fn breach(&self, spec: &PodSpec) -> Option<Breach> {
        let containers = spec.containers.iter().chain(&spec.init_containers);
        let containers = containers.map(|container| {
            let subject = format!("container {}", container.name);
            (subject, container.resources.clone(), &self.bounds[0])
        });
        let whole = Requirements {
            requests: spec.requests(),
            limits: spec.limits(),
        };
        containers
            .chain([("the pod".to_owned(), whole, &self.bounds[1])])
            .find_map(|(subject, given, bounds)| {
                let requests = given.effective_requests();
                let low =
                    (bounds.requests.iter()).find(|(name, least)| requests.get(name) < *least);
                let high = (bounds.limits.iter()).find(|(name, most)| {
                    !given.limits.has(name)
                        || given.limits.get(name).max(requests.get(name)) > *most
                });
                let (resource, bound) = low.or(high)?;
                Some(Breach {
                    range: self.key.name.clone(),
                    subject,
                    resource: resource.to_owned(),
                    bound,
                    is_most: low.is_none(),
                })
            })
    }

    pub fn apply_to(&self, spec: &mut PodSpec) {
        for container in spec.containers_mut() {
            let resources = &mut container.resources;
            // A container's own limit stands in for its request before any default does.
            resources.requests = resources.effective_requests().into_owned();
            resources.requests.fill_from(&self.defaults.requests);
            resources.limits.fill_from(&self.defaults.limits);
        }
    }
}

type Wire = crate::model::values::wire::Object<WireSpec>;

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
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        let of_kind = |kind| (spec.limits.iter().flatten()).filter(move |item| item.r#type == kind);
        let mut defaults = Requirements::default();
        for item in of_kind("Container") {
            // The API server fills a stored range in like this, but one in a file is as it was written.
            for limits in [&item.default, &item.max] {
                defaults.limits.fill_from(limits);
            }
            for requests in [&item.default_request, &item.default, &item.max, &item.min] {
                defaults.requests.fill_from(requests);
            }
        }
        let bounds = ["Container", "Pod"].map(|kind| {
            let mut bounds = Requirements::default();
            for item in of_kind(kind) {
                bounds.requests.raise_to(&item.min);
                bounds.limits.fill_from(&item.max);
            }
            bounds
        });
        Self {
            bounds,
            key: metadata.key(),
            defaults,
        }
    }
}

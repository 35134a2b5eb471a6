//! What Kubernetes' own admission would refuse a new pod for: a ResourceQuota or a LimitRange.

use k8s_openapi::api::core::v1::ResourceQuota;

use super::preview::Admitted;
use crate::{
    model::{Container, PodSpec, Quantity, Resources, covers_class, covers_pod},
    policy::{World, admission::Fault},
};

pub fn faults(world: &World, quotas: &[ResourceQuota], admitted: &Admitted) -> Vec<Fault> {
    let (namespace, spec) = (&*admitted.pod.key.namespace, &admitted.spec);
    let breaches = world
        .limit_ranges_in(namespace)
        .filter_map(|range| range.breach(spec));
    let near = (quotas.iter()).filter(|quota| {
        quota.metadata.namespace.as_deref() == Some(namespace) && is_in_scope(quota, admitted)
    });
    (breaches.map(Fault::LimitRange))
        .chain(near.filter_map(|quota| excess(quota, spec)))
        .collect()
}

fn is_in_scope(quota: &ResourceQuota, Admitted { spec, pod, .. }: &Admitted) -> bool {
    let class = Some(&*spec.priority_class_name).filter(|class| !class.is_empty());
    quota
        .spec
        .iter()
        .any(|rules| covers_class(rules, class) && covers_pod(rules, pod))
}

fn excess(quota: &ResourceQuota, spec: &PodSpec) -> Option<Fault> {
    let name = || quota.metadata.name.clone().unwrap_or_default();
    let (requests, limits) = (spec.requests(), spec.limits());
    for (key, hard) in quota.spec.as_ref()?.hard.as_ref()? {
        let (is_limit, resource) = match key.strip_prefix("limits.") {
            Some(resource) => (true, resource),
            None => (false, key.strip_prefix("requests.").unwrap_or(key)),
        };
        // Of an extended resource, only the requests can have a quota.
        if resource.contains('/') && !key.starts_with("requests.") && key != "count/pods" {
            continue;
        }
        let is_unsaid = |container: &&Container| {
            let given = &container.resources;
            !given.limits.has(resource) && (is_limit || !given.requests.has(resource))
        };
        let is_said_for_all = spec.resources.requests != Resources::default()
            || spec.resources.limits != Resources::default();
        if let Some(container) = spec
            .containers
            .iter()
            .chain(&spec.init_containers)
            .find(is_unsaid)
            && ["cpu", "memory"].contains(&resource)
            && !is_said_for_all
        {
            return Some(Fault::QuotaNeedsAmount {
                quota: name(),
                key: key.clone(),
                container: container.name.clone(),
            });
        }
        let wanted = match resource {
            "pods" | "count/pods" => Quantity::ONE,
            _ if is_limit => limits.get(resource),
            _ => requests.get(resource),
        };
        let used = (quota.status.as_ref())
            .and_then(|status| status.used.as_ref()?.get(key)?.0.parse().ok());
        let left = hard
            .0
            .parse::<Quantity>()
            .ok()?
            .minus(used.unwrap_or_default());
        if wanted > left {
            return Some(Fault::OverQuota {
                quota: name(),
                key: key.clone(),
                wanted,
                left,
            });
        }
    }
    None
}

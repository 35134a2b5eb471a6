//! A ResourceQuota, and which pods it counts.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    ResourceQuota, ResourceQuotaSpec, ScopedResourceSelectorRequirement,
};
use serde::Deserialize;

use crate::model::{MANAGED_BY, ObjectKey, Pod, Quantity, digest};

pub const CLASS_SCOPE: &str = "PriorityClass";

/// By a quota's own keys, such as `requests.cpu`. Zero is a limit too.
pub type QuotaAmounts = BTreeMap<String, Quantity>;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "ResourceQuota")]
pub struct Quota {
    pub key: ObjectKey,
    /// Whether it is one that Condo keeps at the remainder of another.
    pub is_remainder: bool,
    pub spec: ResourceQuotaSpec,
    pub hard: QuotaAmounts,
    /// The API server goes by this copy of `hard`, which the quota controller makes a moment later.
    pub enforced: QuotaAmounts,
    pub used: QuotaAmounts,
}

impl From<ResourceQuota> for Quota {
    fn from(quota: ResourceQuota) -> Self {
        let read = |amounts: &Option<
            BTreeMap<String, k8s_openapi::apimachinery::pkg::api::resource::Quantity>,
        >| {
            let amounts = amounts.iter().flatten();
            amounts
                .filter_map(|(key, amount)| Some((key.clone(), amount.0.parse().ok()?)))
                .collect()
        };
        let [namespace, name] = [&quota.metadata.namespace, &quota.metadata.name]
            .map(|part| part.as_deref().unwrap_or_default());
        let (key, is_remainder) = (ObjectKey::new(namespace, name), is_remainder(&quota));
        let (spec, status) = (
            quota.spec.unwrap_or_default(),
            quota.status.unwrap_or_default(),
        );
        Self {
            key,
            is_remainder,
            hard: read(&spec.hard),
            enforced: read(&status.hard),
            used: read(&status.used),
            spec,
        }
    }
}

pub fn is_remainder(quota: &ResourceQuota) -> bool {
    (quota.metadata.labels.iter()).any(|labels| {
        labels
            .get(MANAGED_BY.0)
            .is_some_and(|value| value == MANAGED_BY.1)
    })
}

fn terms(spec: &ResourceQuotaSpec) -> impl Iterator<Item = &ScopedResourceSelectorRequirement> {
    (spec.scope_selector.iter()).flat_map(|selector| selector.match_expressions.iter().flatten())
}

/// Whether a quota's scopes let it apply to a pod of this class, or with `None` to one of no class.
pub fn covers_class(spec: &ResourceQuotaSpec, class: Option<&str>) -> bool {
    let accepts = |term: &ScopedResourceSelectorRequirement| {
        let is_listed = (term.values.iter().flatten()).any(|value| Some(&**value) == class);
        match &*term.operator {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => class.is_some(),
            _ => class.is_none(),
        }
    };
    terms(spec)
        .filter(|term| term.scope_name == CLASS_SCOPE)
        .all(accepts)
}

/// Whether its other scopes let it apply to this pod.
pub fn covers_pod(spec: &ResourceQuotaSpec, pod: &Pod) -> bool {
    let is_best_effort = ["cpu", "memory"]
        .iter()
        .all(|name| !pod.spec.requests.has(name));
    let mut scopes = (spec.scopes.iter().flatten()).chain(terms(spec).map(|term| &term.scope_name));
    scopes.all(|scope| match &**scope {
        "Terminating" => pod.spec.time_limit.is_some(),
        "NotTerminating" => pod.spec.time_limit.is_none(),
        "BestEffort" => is_best_effort,
        "NotBestEffort" => !is_best_effort,
        "CrossNamespacePodAffinity" => pod.looks_beyond_its_namespace(),
        other => other == CLASS_SCOPE,
    })
}

impl Quota {
    /// Where its remainder is.
    pub fn remainder_key(&self) -> ObjectKey {
        let name = match &*self.key.name {
            name if name.len() <= 200 => name.to_owned(),
            name => digest(name, 32),
        };
        ObjectKey::new(&self.key.namespace, &format!("condo-remainder-{name}"))
    }

    /// What it would count for a pod that has an owner class, if it counted such pods.
    pub fn demand(&self, pod: &Pod) -> impl Iterator<Item = (&str, Quantity)> {
        let keys = self.hard.keys().filter(|_| covers_pod(&self.spec, pod));
        let amount = |key: &str| match key.strip_prefix("limits.") {
            Some(resource) => pod.spec.limits.get(resource),
            None if key == "pods" => Quantity::ONE,
            None => pod
                .spec
                .requests
                .get(key.strip_prefix("requests.").unwrap_or(key)),
        };
        keys.map(move |key| (&**key, amount(key)))
            .filter(|(_, amount)| *amount > Quantity::ZERO)
    }
}

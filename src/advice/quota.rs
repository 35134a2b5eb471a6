//! How a ResourceQuota has to change so that it leaves out the pods of some PriorityClasses.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        ResourceQuota, ResourceQuotaSpec, ScopeSelector, ScopedResourceSelectorRequirement,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use crate::{
    index::Devices,
    model::{CLASS_SCOPE as SCOPE, covers_class, device::DeviceClass},
};

/// Every pod takes room in the control plane, wherever it runs, so this limit has to count them all.
const COUNT: &str = "pods";
/// It follows the name of a DeviceClass.
pub const CLAIM_LIMIT: &str = ".deviceclass.resource.k8s.io/devices";
const MAX_NAME: usize = 253;

#[derive(Debug, PartialEq)]
pub struct Rescoping {
    /// The quota's new spec.
    pub spec: ResourceQuotaSpec,
    /// A new quota for the limits that cannot take the scope.
    pub rest: Option<ResourceQuota>,
}

/// Leaves `classes` out, and takes `counted` back in. `None` if that is so already, or the quota is
/// meant for certain classes.
pub fn rescope(
    quota: &ResourceQuota,
    classes: &[&str],
    counted: &[&str],
    devices: &Devices,
) -> Option<Rescoping> {
    let old = quota.spec.as_ref()?;
    let (hard, rest): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (old.hard.clone()?.into_iter()).partition(|(name, _)| takes_scope(name, devices));
    let mut selector = old.scope_selector.clone().unwrap_or_default();
    let terms = selector.match_expressions.get_or_insert_default();
    let about_classes = || terms.iter().filter(|term| term.scope_name == SCOPE);
    let is_left_out = |class: &&str| {
        about_classes().any(|term| {
            term.operator == "NotIn" && term.values.iter().flatten().any(|value| value == class)
        })
    };
    let missing: Vec<_> = classes
        .iter()
        .filter(|class| !is_left_out(class))
        .map(ToString::to_string)
        .collect();
    let names_its_classes =
        about_classes().any(|term| ["In", "DoesNotExist"].contains(&&*term.operator));
    let has_devices = rest.keys().any(|name| counts_claims_too(name, devices));
    let spares_count =
        (rest.contains_key(COUNT) || has_devices) && classes.iter().chain(counted).any(is_left_out);
    let is_right = hard.is_empty() || (missing.is_empty() && !counted.iter().any(is_left_out));
    if (is_right && !spares_count) || names_its_classes {
        return None;
    }
    let unscoped = ResourceQuotaSpec {
        hard: Some(rest),
        scope_selector: counting(
            old.scope_selector.clone().unwrap_or_default(),
            &[classes, counted].concat(),
        ),
        scopes: old.scopes.clone(),
    };
    if hard.is_empty() {
        return Some(Rescoping {
            spec: unscoped,
            rest: None,
        });
    }
    match (terms.iter_mut()).find(|term| term.scope_name == SCOPE && term.operator == "NotIn") {
        Some(term) => term.values.get_or_insert_default().extend(missing),
        None => terms.push(ScopedResourceSelectorRequirement {
            scope_name: SCOPE.to_owned(),
            operator: "NotIn".to_owned(),
            values: Some(missing),
        }),
    }
    // A quota that was split before has a part of the usual name already.
    let suffix = match (spares_count, has_devices) {
        (true, true) => "-devices",
        (true, false) => "-pods",
        (false, _) => "-unscoped",
    };
    let name = quota.metadata.name.as_deref().unwrap_or_default();
    let stem = name[..name.len().min(MAX_NAME - suffix.len())].trim_end_matches(['.', '-']);
    let rest = (unscoped.hard.iter().any(|rest| !rest.is_empty())).then(|| ResourceQuota {
        metadata: ObjectMeta {
            name: Some(format!("{stem}{suffix}")),
            namespace: quota.metadata.namespace.clone(),
            ..ObjectMeta::default()
        },
        spec: Some(unscoped),
        status: None,
    });
    let spec = ResourceQuotaSpec {
        hard: Some(hard),
        scope_selector: counting(selector, counted),
        scopes: old.scopes.clone(),
    };
    Some(Rescoping { spec, rest })
}

/// The selector, without leaving these classes out. `None` if it then selects every pod.
fn counting(mut selector: ScopeSelector, classes: &[&str]) -> Option<ScopeSelector> {
    let terms = selector.match_expressions.as_mut()?;
    for values in
        (terms.iter_mut().filter(|term| term.scope_name == SCOPE)).flat_map(|term| &mut term.values)
    {
        values.retain(|value| !classes.contains(&&**value));
    }
    terms.retain(|term| term.operator != "NotIn" || term.values.iter().flatten().next().is_some());
    (!terms.is_empty()).then_some(selector)
}

/// Whether a quota's limits on pods apply to one of this class, or with `None` to one of no class.
pub fn counts(quota: &ResourceQuota, class: Option<&str>, devices: &Devices) -> bool {
    let mut limits = quota
        .spec
        .iter()
        .flat_map(|spec| spec.hard.iter().flatten());
    let covers = |class| quota.spec.iter().any(|spec| covers_class(spec, class));
    // A limit on the count is meant for everybody, unless its quota is for certain classes.
    limits.any(|(name, _)| takes_scope(name, devices) || (name == COUNT && !covers(None)))
        && covers(class)
}

/// The API server refuses the scope with any other resource of its own, such as storage. With a
/// count of objects it accepts the scope, and then counts nothing.
fn takes_scope(resource: &str, devices: &Devices) -> bool {
    let bare = ["requests.", "limits."]
        .iter()
        .find_map(|prefix| resource.strip_prefix(prefix));
    ["cpu", "memory"].contains(&bare.unwrap_or(resource))
        || (bare.is_some_and(|name| name.contains('/'))
            && !resource.contains(".storageclass.storage.k8s.io/")
            && !counts_claimed_devices(resource, devices))
}

/// Whether it is a limit on a resource that a DeviceClass serves. Claims of that class are charged
/// to it, but only while its quota has no scope.
pub fn counts_claims_too(resource: &str, devices: &Devices) -> bool {
    (resource.strip_prefix("requests.")).is_some_and(|name| {
        name.starts_with(DeviceClass::RESOURCE_PREFIX) || devices.class_serving(name).is_some()
    })
}

/// Such a limit is charged to ResourceClaims, which have no PriorityClass.
pub fn counts_claimed_devices(resource: &str, devices: &Devices) -> bool {
    resource.ends_with(CLAIM_LIMIT) || counts_claims_too(resource, devices)
}

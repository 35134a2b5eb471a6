//! Quotas that count what they should not, or miss what they should count.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceQuota;

use super::{Finding, rules::is_owners};
use crate::{
    advice::quota::{CLAIM_LIMIT, counts},
    api::{Tier, keys::SPOT_PRIORITY_CLASS},
    model::{Name, ObjectKey, device::DeviceClass, gpu, is_remainder},
    policy::{ManagedClass, World},
};

pub fn check(world: &World, quotas: &[ResourceQuota]) -> Vec<Finding> {
    let settings = &world.rules.settings;
    let has_classes = settings.owner_classes.enabled;
    let (mut owners, mut guests, mut escaped) =
        (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for quota in quotas {
        let [namespace, name] = [&quota.metadata.namespace, &quota.metadata.name]
            .map(|part| part.as_deref().unwrap_or_default());
        if settings.is_system(namespace) || is_remainder(quota) {
            continue;
        }
        let key = || ObjectKey::new(namespace, name);
        let counts = |quota, class| counts(quota, class, &world.devices);
        if let Some(class) = escaping_class(world, quota, quotas) {
            escaped.entry(class).or_default().push(key());
        }
        // A quota that is not meant for certain classes counts pods of none, or of one that it does not name.
        if counts(quota, None) || counts(quota, Some("unnamed")) {
            let mut classes = Tier::ALL
                .into_iter()
                .map(|tier| ManagedClass::Owner(tier).name());
            let counts_owners = !has_classes || classes.any(|class| counts(quota, Some(class)));
            owners.extend((counts_owners && is_owners(world, namespace)).then(key));
            guests.extend(counts(quota, Some(SPOT_PRIORITY_CLASS)).then(key));
        }
    }
    let some = |quotas: Vec<ObjectKey>| Some(quotas).filter(|quotas| !quotas.is_empty());
    let findings = [
        some(owners).map(|quotas| Finding::QuotasCountOwners {
            quotas,
            has_classes,
        }),
        some(guests).map(Finding::QuotasCountGuests),
    ];
    let of_claims = (escaped.into_iter()).map(|(class, quotas)| Finding::ClaimsEscape {
        class: class.clone(),
        quotas,
    });
    findings.into_iter().flatten().chain(of_claims).collect()
}

fn limits(quota: &ResourceQuota) -> impl Iterator<Item = &String> {
    (quota.spec.iter()).flat_map(|spec| spec.hard.iter().flat_map(BTreeMap::keys))
}

/// A class whose claims get the GPUs that this quota limits, and that no quota of its namespace counts.
fn escaping_class<'a>(
    world: &'a World,
    quota: &ResourceQuota,
    all: &[ResourceQuota],
) -> Option<&'a Name> {
    let is_limited = |class: &DeviceClass| {
        let mut requests = limits(quota).filter_map(|limit| limit.strip_prefix("requests."));
        requests.any(|name| {
            name == class.resource()
                || (gpu::is_any(name)
                    && gpu::is_any(&class.name)
                    && gpu::vendor(name) == gpu::vendor(&class.name))
        })
    };
    let is_counted = |class: &DeviceClass| {
        let keys = [
            format!("{}{CLAIM_LIMIT}", class.name),
            format!("requests.{}", class.resource()),
            format!("requests.{}{}", DeviceClass::RESOURCE_PREFIX, class.name),
        ];
        // Claims never match a quota that has a scope.
        let has_no_scope = |other: &&ResourceQuota| {
            (other.spec.iter())
                .all(|spec| spec.scope_selector.is_none() && spec.scopes.iter().all(Vec::is_empty))
        };
        let neighbours =
            (all.iter()).filter(|other| other.metadata.namespace == quota.metadata.namespace);
        neighbours
            .filter(has_no_scope)
            .flat_map(limits)
            .any(|limit| keys.contains(limit))
    };
    let mut classes = world.devices.classes.values();
    classes
        .find(|class| is_limited(class) && !is_counted(class))
        .map(|class| &class.name)
}

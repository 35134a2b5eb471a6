//! Quotas that count what they should not.

use k8s_openapi::api::core::v1::ResourceQuota;

use super::{Finding, rules::is_owners};
use crate::{
    advice::quota::counts,
    api::{Tier, keys::SPOT_PRIORITY_CLASS},
    model::{ObjectKey, is_remainder},
    policy::{ManagedClass, World},
};

pub fn check(world: &World, quotas: &[ResourceQuota]) -> Vec<Finding> {
    let settings = &world.rules.settings;
    let has_classes = settings.owner_classes.enabled;
    let (mut owners, mut guests) = (Vec::new(), Vec::new());
    for quota in quotas {
        let [namespace, name] = [&quota.metadata.namespace, &quota.metadata.name]
            .map(|part| part.as_deref().unwrap_or_default());
        if settings.is_system(namespace) || is_remainder(quota) {
            continue;
        }
        let key = || ObjectKey::new(namespace, name);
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
    findings.into_iter().flatten().collect()
}

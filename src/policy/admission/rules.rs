//! Pools and grants, as they are applied.

use super::{Decision, Fault, Warning};
use crate::{
    model::{Grant, Pool, Rule},
    policy::{World, limits::pool_violations, unprotected_labels},
};

pub fn review_pool(world: &World, old: Option<&Rule<Pool>>, new: &Rule<Pool>) -> Decision {
    let mut decision = review(old, new, |pool| {
        let violations = pool_violations(world, pool).into_iter();
        violations.map(Fault::OverLimit).collect()
    });
    let namespace = &new.meta.namespace;
    if world.rules.settings.is_system(namespace) {
        (decision.warnings).push(Warning::PoolInSystemNamespace(namespace.clone()));
    }
    decision
}

pub fn review_grant(old: Option<&Rule<Grant>>, new: &Rule<Grant>) -> Decision {
    let mut decision = review(old, new, |_| Vec::new());
    let labels = new.spec.iter().flat_map(|grant| unprotected_labels(grant));
    decision
        .warnings
        .extend(labels.map(Warning::UnprotectedLabel));
    decision
}

fn review<Spec>(
    old: Option<&Rule<Spec>>,
    new: &Rule<Spec>,
    check: impl Fn(&std::sync::Arc<Spec>) -> Vec<Fault>,
) -> Decision {
    let faults = |rule: &Rule<Spec>| match &rule.spec {
        Some(spec) => check(spec),
        None => rule
            .meta
            .error
            .iter()
            .cloned()
            .map(Fault::Invalid)
            .collect(),
    };
    let mut decision = Decision {
        faults: faults(new),
        ..Decision::default()
    };
    let inherited = decision.take_inherited(&old.map(faults).unwrap_or_default());
    decision.warnings = inherited.into_iter().map(Warning::Inherited).collect();
    decision
}

//! Pools and grants, as they are applied.

use crate::{
    model::Object,
    policy::{World, grant_warnings, pool_violations},
};

/// The faults and the warnings. An update is refused only for faults that it adds, so that a pool
/// whose limits have shrunk can still be edited.
pub fn review_submission(
    world: &World,
    new: &Object,
    old: Option<&Object>,
) -> (Vec<String>, Vec<String>) {
    let inherited = old.map(|old| faults(world, old)).unwrap_or_default();
    let (mut warnings, added): (Vec<_>, _) = faults(world, new)
        .into_iter()
        .partition(|fault| inherited.contains(fault));
    match new {
        Object::Grant(_, Some(grant)) => warnings.extend(grant_warnings(grant)),
        Object::Pool(pool, _) if world.rules.settings.is_system(&pool.namespace) => {
            warnings.push(format!(
                "{} is a system namespace, so its pods get no tolerations and are not steered",
                pool.namespace
            ));
        }
        _ => {}
    }
    (added, warnings)
}

fn faults(world: &World, object: &Object) -> Vec<String> {
    match object {
        Object::Pool(_, Some(pool)) => pool_violations(world, pool).into_iter().collect(),
        Object::Pool(submission, None) | Object::Grant(submission, None) => {
            submission.error.iter().cloned().collect()
        }
        _ => Vec::new(),
    }
}

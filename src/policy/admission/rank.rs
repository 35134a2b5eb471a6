//! A PriorityClass that is not Condo's. Anybody may name one, so it must not lift a pod above the
//! limits of a pool that the pod can reach.

use std::sync::Arc;

use super::{Fault, Mutation, Warning, access::ids, options::PodOptions, review::Review};
use crate::{
    api::{
        Affinity, Effect,
        keys::{NODE_POOL_LABEL, POOL_TAINT},
    },
    model::{PodSpec, Pool, PoolId, Taint, Toleration},
    policy::{World, world::ceiling::Ceiling},
};

/// For a toleration that an update adds. The pod's class can no longer be taken away.
pub fn update_fault(
    world: &World,
    namespace: &str,
    spec: &PodSpec,
    added: &Toleration,
) -> Option<Fault> {
    let is_coming = added.key == POOL_TAINT && spec.node_name.is_empty();
    let (priority, id) = (spec.priority.filter(|_| is_coming)?, &added.value);
    let ceiling = match world.rules.pool(id) {
        Some(pool) => Ceiling::passed_by(priority, world, pool, namespace)?,
        None if priority > world.rules.priorities.default_value() => {
            Ceiling::NoGrant(PoolId::from_value(id))
        }
        None => return None,
    };
    let class = Some(&*spec.priority_class_name).filter(|name| !name.is_empty());
    Some(Fault::Outranks {
        class: class.unwrap_or("that is the default").to_owned(),
        ceiling,
    })
}

impl<'a> Review<'a> {
    /// The name and value of the class, unless it is one of Condo's or the default.
    fn site_class(&self) -> Option<(&'a str, i32)> {
        let name = self
            .written_class()
            .filter(|_| self.named_tier().is_none())?;
        let value = (self.spec.priority).or(self.world.rules.priorities.value_of(name))?;
        Some((name, value))
    }

    /// The limit that this priority would pass on one of these pools, or on one that the pod names
    /// and that its namespace has yet to make.
    fn limit_passed(
        &self,
        priority: i32,
        pools: &[&Arc<Pool>],
        named: &[String],
    ) -> Option<Ceiling> {
        let (world, namespace) = (self.world, self.namespace);
        let tolerated = (self.spec.tolerations().iter())
            .filter(|toleration| toleration.key == POOL_TAINT)
            .map(|toleration| &toleration.value);
        let future = (tolerated.chain(named))
            .find(|id| PoolId::belongs_to(id, namespace) && world.rules.pool(id).is_none())
            .filter(|_| priority > world.rules.priorities.default_value());
        (pools.iter())
            .find_map(|pool| Ceiling::passed_by(priority, world, pool, namespace))
            .or(future.map(|id| Ceiling::NoGrant(PoolId::from_value(id))))
    }

    /// For a pod that owns these pools. It loses a class that is too high and is not refused, since
    /// that would stop a workload which has always had the class.
    pub(super) fn limit_class(&mut self, pools: &[&Arc<Pool>], options: &PodOptions<'_>) {
        let Some((name, priority)) = self.site_class() else {
            return;
        };
        let class = name.to_owned();
        let Some(ceiling) = self.limit_passed(priority, pools, &[]) else {
            return self.warn_if_it_never_preempts(class, pools);
        };
        let is_bare = !(self.manifest.metadata.owner_references.iter()).any(|one| one.controller);
        let stays_away = options.affinity == Some(Affinity::None)
            && self.spec.node_name.is_empty()
            && self
                .spec
                .node_constraint()
                .pinned_values(NODE_POOL_LABEL)
                .is_empty();
        if self.world.rules.settings.only_warns() {
            self.faults.push(Fault::Outranks { class, ceiling });
        } else if stays_away {
            self.mutate(Mutation::Fence(Vec::new()));
            self.warnings
                .push(Warning::KeptOffForClass { class, ceiling });
        } else if self.spec.is_in_pod_group() || (ceiling == Ceiling::System && is_bare) {
            self.faults.push(Fault::Outranks { class, ceiling });
        } else {
            self.loses_class = true;
            self.warnings.push(Warning::ClassDropped { class, ceiling });
        }
    }

    /// For a template whose pods can get in unchanged, as a DaemonSet's do. It is refused.
    pub(super) fn limit_unchanged_class(&mut self) {
        if self
            .faults
            .iter()
            .any(|fault| matches!(fault, Fault::Outranks { .. }))
        {
            return;
        }
        let Some((name, priority)) = self.site_class() else {
            return;
        };
        let mut pools = self.entitlement.pools();
        pools.retain(|pool| {
            !Taint::new(POOL_TAINT, pool.id.as_str(), Effect::NoSchedule)
                .repels(self.spec.tolerations())
        });
        let pinned = self.spec.node_constraint().pinned_values(NODE_POOL_LABEL);
        if let Some(ceiling) = self.limit_passed(priority, &pools, &pinned) {
            let class = name.to_owned();
            self.faults.push(Fault::Outranks { class, ceiling });
        }
    }

    fn warn_if_it_never_preempts(&mut self, class: String, pools: &[&Arc<Pool>]) {
        let stored = self.world.rules.priorities.0.get(&*class);
        if !pools.is_empty() && stored.is_some_and(|stored| stored.preemption_policy == "Never") {
            let pools = ids(pools);
            self.warnings.push(Warning::NeverPreempts { class, pools });
        }
    }
}

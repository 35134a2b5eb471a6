//! Pods that are sent again: restored from a backup, or applied a second time.

use super::{Fault, Mutation, Reach, Warning, review::Review};
use crate::{
    api::{
        Effect,
        keys::{NODE_POOL_LABEL, UNCLAIMED},
    },
    model::PoolId,
    policy::pods::tolerations,
};

impl Review<'_> {
    /// A pod that was restored into another namespace still has what Condo added for its old pool.
    /// Removing only the tolerations would leave it pending, so the rest is named too.
    pub(super) fn check_leftovers(&mut self) {
        let mut pinned = self.spec.node_constraint().pinned_values(NODE_POOL_LABEL);
        // With no pool of its own, its namespace may be in the middle of a restore.
        let is_gone = |id: &String| {
            PoolId::belongs_to(id, self.namespace) && self.world.rules.pool(id).is_none()
        };
        if !pinned.is_empty() && pinned.iter().all(is_gone) && !self.entitlement.pools().is_empty()
        {
            pinned.dedup();
            return self.faults.push(Fault::PinnedToNoPool(pinned));
        }
        let is_open = |id: &str| {
            (self.world.rules.pool(id)).is_some_and(|pool| pool.effect == Effect::PreferNoSchedule)
        };
        pinned.retain(|id| id != UNCLAIMED && !self.entitlement.may_tolerate(id) && !is_open(id));
        let is_foreign = |fault: &Fault| matches!(fault, Fault::ForeignToleration { reach: Reach::Pool(id), .. } if pinned.iter().any(|other| other == id.as_str()));
        let is_refused = self.faults.iter().any(is_foreign);
        pinned.sort();
        pinned.dedup();
        let pools: Vec<_> = pinned.iter().map(|id| PoolId::from_value(id)).collect();
        if is_refused {
            let known: Vec<_> = pinned
                .iter()
                .filter_map(|id| self.world.rules.pool(id))
                .collect();
            let site_tolerations = tolerations::for_confined(&known)
                .filter(|toleration| self.spec.tolerations().contains(toleration))
                .collect();
            self.faults.insert(
                0,
                Fault::Leftovers {
                    pools,
                    site_tolerations,
                    tier: self.named_tier(),
                },
            );
        } else if !pools.is_empty() {
            self.warnings.push(Warning::PinnedToForeignPool(pools));
        }
    }

    /// A second apply sends the author's own value of each field again, and a pod's spec cannot be
    /// changed back. Lists such as tolerations and affinity terms are sent whole.
    pub(super) fn warn_of_second_apply(&mut self) {
        let metadata = &self.manifest.metadata;
        if !metadata.is_applied()
            || metadata
                .owner_references
                .iter()
                .any(|owner| owner.controller)
        {
            return;
        }
        let mut fields: Vec<_> = (self.mutations.iter())
            .filter_map(|mutation| self.field_rewritten_by(mutation))
            .collect();
        fields.sort_unstable();
        fields.dedup();
        self.warnings
            .extend((!fields.is_empty()).then_some(Warning::SecondApply(fields)));
    }

    fn field_rewritten_by(&self, mutation: &Mutation) -> Option<&'static str> {
        let spec = self.spec;
        // The API server has added its own two by now, and adds them again at an update.
        let has_tolerations = || {
            (spec.tolerations().iter()).any(|toleration| {
                !(toleration.key.starts_with("node.kubernetes.io/")
                    && toleration.toleration_seconds == Some(300))
            })
        };
        let (field, is_written) = match mutation {
            Mutation::SetPriorityClass(_) | Mutation::ClearPriorityClass => {
                ("priorityClassName", self.written_class().is_some())
            }
            Mutation::Tolerate(_) => ("tolerations", has_tolerations()),
            Mutation::RequirePools(_) | Mutation::Fence(_) | Mutation::AvoidPools(_) => {
                ("affinity", !spec.required_terms().is_empty())
            }
            Mutation::Intend(intent) if intent.confines() => {
                ("affinity", !spec.required_terms().is_empty())
            }
            Mutation::LimitRun(_) => (
                "activeDeadlineSeconds",
                spec.active_deadline_seconds.is_some(),
            ),
            Mutation::SpareGroups { .. } => ("affinity", true),
            Mutation::PreferPools(_) => (
                "affinity",
                spec.node_affinity()
                    .is_some_and(|nodes| nodes.preferred.is_some()),
            ),
            Mutation::BalanceZones => (
                "affinity",
                spec.pod_anti_affinity()
                    .is_some_and(|pods| pods.preferred.is_some()),
            ),
            Mutation::FillOneNode => (
                "affinity",
                spec.pod_affinity()
                    .is_some_and(|pods| pods.preferred.is_some()),
            ),
            Mutation::CapGrace { .. } => ("grace period", true),
            _ => return None,
        };
        is_written.then_some(field)
    }
}

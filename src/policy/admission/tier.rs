//! Owner classes. A site leaves them out of its quotas, so no pod may have one on a shared node unless the queue charges it.

use std::sync::Arc;

use super::{
    Fault, Mutation, Warning, access::ids, options::PodOptions, review::Review, warning::NoTier,
};
use crate::{
    api::{Affinity, Tier, keys::NODE_POOL_LABEL},
    model::Pool,
    policy::{
        priority::{tier_named, tier_problem},
        world::ceiling::Ceiling,
    },
};

impl<'a> Review<'a> {
    pub(super) fn named_tier(&self) -> Option<Tier> {
        tier_named(&self.world.rules, &self.spec.priority_class_name)
    }

    /// The tier that the pod gets if it is confined to these pools. What it asks for is refused if
    /// it cannot have it, but a pool's default gives way, since that would stop all of its pods.
    pub(super) fn choose_tier(
        &mut self,
        pools: &[&Arc<Pool>],
        labelled: Option<Tier>,
    ) -> Option<Tier> {
        let (world, named) = (self.world, self.named_tier());
        let obstacle = match self.chosen_class() {
            _ if !world.rules.settings.owner_classes.enabled => return None,
            Some(class) if named.is_none() => Some(NoTier::OtherClass(class.to_owned())),
            // Its priority has to stay that of its PodGroup.
            None if self.spec.is_in_pod_group() => Some(NoTier::PodGroup),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            self.warnings
                .extend(labelled.map(|_| Warning::TierIgnored(obstacle)));
            return None;
        }
        let asked = if self.spec.is_in_pod_group() {
            named
        } else {
            labelled.or(named)
        };
        let tier = self.cap_tier(pools, asked)?;
        let Some(problem) = tier_problem(&world.rules, tier) else {
            return Some(tier);
        };
        match asked {
            Some(tier) => self.faults.push(Fault::TierUnusable { tier, problem }),
            None => self.warnings.push(Warning::TierUnusable { tier, problem }),
        }
        // The normal tier has the priority that the pod would have with no class.
        tier_problem(&world.rules, Tier::Normal)
            .is_none()
            .then_some(Tier::Normal)
    }

    /// What it has `asked` for, or else the pools' default, within their limits.
    pub(super) fn cap_tier(&mut self, pools: &[&Arc<Pool>], asked: Option<Tier>) -> Option<Tier> {
        let tier = asked.or(pools.first().map(|pool| pool.priority.default))?;
        let ceilings = pools
            .iter()
            .filter_map(|pool| Ceiling::below(tier, self.world, pool, self.namespace));
        let Some(ceiling) = ceilings.min_by_key(Ceiling::most) else {
            return Some(tier);
        };
        let most = ceiling.most();
        self.faults
            .extend(asked.map(|tier| Fault::TierTooHigh { tier, ceiling }));
        Some(most)
    }

    /// Whether the pod is held to the tier `low` on these pools, and its own label frees it from
    /// being confined, and so from any tier.
    pub(super) fn escapes_low_tier(
        &mut self,
        pools: &[&Arc<Pool>],
        options: &PodOptions<'_>,
    ) -> bool {
        let escapes = matches!(options.affinity, Some(Affinity::Preferred | Affinity::None))
            && pools.iter().any(|pool| self.is_held_low(pool));
        self.warnings
            .extend(escapes.then(|| Warning::KeptOffForLowTier(ids(pools))));
        escapes
    }

    /// The pools that hold the pod to the tier `low`, and that it may use although it is not steered
    /// there, as when a member asks for one by a toleration.
    pub(super) fn low_tier_pools_beside(&self, steered: &[&Arc<Pool>]) -> Vec<&'a Arc<Pool>> {
        if !self.world.rules.settings.owner_classes.enabled {
            return Vec::new();
        }
        let mut pools = self.entitlement.pools();
        pools.retain(|pool| {
            steered.iter().all(|other| other.id != pool.id) && self.is_held_low(pool)
        });
        pools
    }

    fn is_held_low(&self, pool: &Pool) -> bool {
        let (world, default) = (self.world, self.world.rules.priorities.default_value());
        !world.rules.settings.only_warns()
            && self.spec.node_name.is_empty()
            && Ceiling::passed_by(default, world, pool, self.namespace).is_some()
    }

    /// For a pod that is confined, or is under `Overflow`.
    pub(super) fn set_tier(&mut self, tier: Option<Tier>) {
        match tier {
            Some(tier) => self.mutate(Mutation::SetPriorityClass(tier.class_name().to_owned())),
            None if self.named_tier().is_some() => self.mutate(Mutation::ClearPriorityClass),
            None => {}
        }
    }

    /// For a pod that could run on a shared node.
    pub(super) fn deny_tier(&mut self, labelled: Option<Tier>) {
        self.warnings
            .extend(labelled.map(|_| Warning::TierIgnored(NoTier::NotConfined)));
        if let Some(tier) = self.named_tier() {
            self.faults.push(Fault::OwnerClassUnconfined(tier));
            // Under `Warn` the pod is admitted, and must still count against its quota.
            self.mutate(Mutation::ClearPriorityClass);
        }
    }

    /// For a DaemonSet, which has to name its class and confine its pods with a node selector by itself.
    pub(super) fn check_named_tier(&mut self) {
        if self.named_tier().is_some() {
            // The DaemonSet controller replaces a pod's required affinity with its own.
            let has_selector = self.spec.node_selector.contains_key(NODE_POOL_LABEL);
            match &*self.confining_pools() {
                pools if pools.is_empty() || !has_selector => self.deny_tier(None),
                pools => {
                    let tier = self.choose_tier(pools, None);
                    self.set_tier(tier);
                }
            }
        }
    }
}

use std::cmp::Ordering;

use crate::{
    api::{Affinity, Effect, Tier},
    model::{Name, Pool, PoolId, Priorities},
    policy::World,
};

/// What keeps a pod from a higher tier.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Ceiling {
    #[error(
        "pool {pool} allows its members at most {most}; ask for that, or ask the pool's owner to raise priority.memberMax"
    )]
    Members { pool: PoolId, most: Tier },
    #[error(
        "NodeGrant {grant} allows at most {most}; ask for that, or ask an admin to raise limits.maxPriority"
    )]
    Grant { grant: Name, most: Tier },
    #[error("no grant gives pool {0} a node with limits.maxPriority: high; ask for normal")]
    NoGrant(PoolId),
    #[error(
        "nothing on a pool may outrank the tier high; ask for a tier with the label kubecondo.io/priority"
    )]
    TopTier,
    #[error("the system classes are only for admins; name another class, or none")]
    System,
}

impl Ceiling {
    pub fn most(&self) -> Tier {
        match self {
            Self::Members { most, .. } | Self::Grant { most, .. } => *most,
            Self::NoGrant(_) => Tier::Normal,
            Self::TopTier | Self::System => Tier::High,
        }
    }

    /// The limit that a pod of this priority would pass on the pool. With owner classes off a site
    /// has only its own classes to rank pods by, so there `high` allows them all.
    pub fn passed_by(priority: i32, world: &World, pool: &Pool, namespace: &str) -> Option<Self> {
        let default = world.rules.priorities.default_value();
        let has_tiers = world.rules.settings.owner_classes.enabled;
        match priority.cmp(&default) {
            _ if priority >= Priorities::SYSTEM => Some(Self::System),
            Ordering::Greater => Self::below(Tier::High, world, pool, namespace)
                .or((has_tiers && priority > default + 1).then_some(Self::TopTier)),
            // Only a pod that is confined can have the tier low.
            Ordering::Equal
                if has_tiers
                    && pool.effect != Effect::PreferNoSchedule
                    && matches!(pool.affinity, Affinity::Required | Affinity::Overflow) =>
            {
                Self::below(Tier::Normal, world, pool, namespace)
            }
            _ => None,
        }
    }

    /// The lowest that is below `tier`, for a pod of this namespace on any of the pool's nodes.
    pub fn below(tier: Tier, world: &World, pool: &Pool, namespace: &str) -> Option<Self> {
        let is_low = |most: Tier| most < tier;
        let most = pool.priority.member_max;
        let members = (pool.namespace != namespace).then(|| Self::Members {
            pool: pool.id.clone(),
            most,
        });
        let offered = || world.rules.grants_to(&pool.namespace);
        // Most grants allow the tier, and then the nodes need no look.
        let grant = if offered().all(|grant| !is_low(grant.limits.max_priority)) {
            offered()
                .next()
                .is_none()
                .then(|| Self::NoGrant(pool.id.clone()))
        } else {
            let in_force: Vec<_> = (world.held_by(&pool.holder()))
                .filter_map(|node| Some(&world.assignment(&node.name).effective()?.grant))
                .collect();
            let unused = offered().filter(|_| in_force.is_empty());
            let lowest = in_force
                .iter()
                .copied()
                .chain(unused)
                .min_by_key(|grant| grant.limits.max_priority);
            lowest.map(|grant| Self::Grant {
                grant: grant.name.clone(),
                most: grant.limits.max_priority,
            })
        };
        (members.into_iter().chain(grant))
            .filter(|ceiling| is_low(ceiling.most()))
            .min_by_key(Self::most)
    }
}

//! Drawing a pod to its pool.

use std::{collections::BTreeSet, sync::Arc};

use super::{Fault, Misfit, Mutation, Warning, access::ids, options::PodOptions, review::Review};
use crate::{
    api::{Affinity, Qos, Strategy},
    model::{MAX_PART, Node, ObjectKey, Pool, ZONE_LABEL, weight},
    policy::World,
};

fn nodes_of<'a>(world: &'a World, pools: &'a [&Arc<Pool>]) -> impl Iterator<Item = &'a Arc<Node>> {
    pools.iter().flat_map(|pool| world.held_by(&pool.holder()))
}

impl Review<'_> {
    /// Returns whether the pod is now confined to its own pools.
    pub(super) fn steer_owner(&mut self, options: &PodOptions<'_>) -> bool {
        let world = self.world;
        let selects = |pool: &&Arc<Pool>| pool.pod_selector.matches(&self.manifest.metadata.labels);
        let mut pools: Vec<_> = match options.pool {
            Some(pool) => vec![pool],
            None => world
                .rules
                .pools_in(self.namespace)
                .iter()
                .filter(selects)
                .collect(),
        };
        let oldest = pools.first().copied();
        if options.pool.is_none() {
            // A pod is not confined to a pool that has no nodes, unless it asked for that pool by name.
            pools.retain(|pool| world.held_by(&pool.holder()).next().is_some());
        }
        if let Some(pool) = pools.first().copied().or(oldest) {
            self.check_qos(pool);
        }
        let Some(placement) = pools.first() else {
            return false;
        };
        let affinity = options.affinity.unwrap_or(placement.affinity);
        if !self.steer(&pools, affinity) {
            return false;
        }
        self.apply_strategy(placement.strategy, &pools);
        affinity == Affinity::Required
    }

    pub(super) fn steer_spot(&mut self, options: &PodOptions<'_>) {
        if let Some(pool) = options.pool {
            self.steer(&[pool], options.affinity.unwrap_or(Affinity::Required));
        }
    }

    /// Returns whether the pod was steered.
    fn steer(&mut self, pools: &[&Arc<Pool>], affinity: Affinity) -> bool {
        if affinity == Affinity::None || !self.spec.node_name.is_empty() {
            return false;
        }
        let world = self.world;
        let claims = (self.spec.claim_names().collect::<BTreeSet<_>>().into_iter())
            .map(|name| ObjectKey::new(self.namespace, name));
        let volumes: Vec<_> = claims.filter_map(|claim| world.volume_of(&claim)).collect();
        let reaches = |node: &Arc<Node>| {
            volumes
                .iter()
                .all(|volume| volume.nodes.allows(&node.name, &node.labels))
        };
        if !volumes.is_empty() && !nodes_of(world, pools).any(reaches) {
            self.warnings.push(Warning::VolumeUnreachable(ids(pools)));
            return false;
        }
        self.mutate(match affinity {
            Affinity::Required => Mutation::RequirePools(ids(pools)),
            _ => Mutation::PreferPools(ids(pools)),
        });
        let requests = world.devices.least_needed(
            self.namespace,
            &self.spec.requests(),
            &self.spec.resource_claims,
        );
        let constraint = self.spec.node_constraint();
        // Trying a huge affinity on every node could take seconds, and only a warning depends on it.
        if weight(&constraint) > MAX_PART {
            return true;
        }
        let allowed =
            || nodes_of(world, pools).filter(|node| constraint.allows(&node.name, &node.labels));
        if !allowed().any(|node| {
            requests.fits_in(&node.allocatable)
                || requests.fits_in(&world.devices.allocatable(node))
        }) {
            let cause = if nodes_of(world, pools).next().is_none() {
                Misfit::NoNodes
            } else if allowed().next().is_none() {
                Misfit::NoneSelected
            } else {
                Misfit::TooLarge(requests)
            };
            self.warnings.push(Warning::NeverFits {
                pools: ids(pools),
                cause,
            });
        }
        true
    }

    fn apply_strategy(&mut self, strategy: Strategy, pools: &[&Arc<Pool>]) {
        if strategy == Strategy::Default {
            return;
        }
        let mut zones = nodes_of(self.world, pools).filter_map(|node| node.label(ZONE_LABEL));
        let spans_zones = zones
            .next()
            .is_some_and(|first| zones.any(|zone| zone != first));
        if spans_zones {
            // The scheduler adds spread constraints up, so one for zones alone would not come first.
            self.mutate(Mutation::BalanceZones);
        }
        if strategy == Strategy::Spread {
            if spans_zones {
                self.mutate(Mutation::SpreadOverZones);
            }
            self.mutate(Mutation::SpreadOverNodes);
        } else {
            self.mutate(Mutation::FillOneNode);
            self.mutate(Mutation::DisableDefaultSpreading);
        }
    }

    fn check_qos(&mut self, pool: &Pool) {
        let unpinned = |resource| Some((self.spec.can_exceed_request(resource)?, resource));
        match pool.qos {
            Qos::Ignore => {}
            Qos::Warn => self
                .warnings
                .extend(unpinned("memory").map(|(container, _)| Warning::Burstable {
                    container: container.name.clone(),
                })),
            Qos::Require => {
                let found = unpinned("memory").or_else(|| unpinned("cpu"));
                self.faults
                    .extend(found.map(|(container, resource)| Fault::NotGuaranteed {
                        pool: pool.id.clone(),
                        container: container.name.clone(),
                        resource,
                    }));
            }
        }
    }
}

//! Drawing a pod to its pool.

use std::sync::Arc;

use super::{Fault, Review, access::pool_term, labels::Wishes};
use crate::{
    api::{Affinity, Qos, Strategy, keys::AFFINITY_LABEL},
    model::{HOSTNAME_LABEL, Node, ObjectKey, Pool, ZONE_LABEL},
    policy::{World, list},
};

fn nodes_of<'a>(world: &'a World, pools: &'a [&Arc<Pool>]) -> impl Iterator<Item = &'a Arc<Node>> {
    pools.iter().flat_map(|pool| world.held_by(&pool.holder()))
}

impl Review<'_> {
    /// Returns whether the pod is now confined to its own pools.
    pub(super) fn steer_owner(&mut self, wishes: &Wishes<'_>) -> bool {
        let world = self.world;
        let selects = |pool: &&Arc<Pool>| pool.pod_selector.matches(&self.manifest.metadata.labels);
        let mut pools: Vec<_> = match wishes.pool {
            Some(pool) => vec![pool],
            None => world
                .rules
                .pools_in(self.namespace)
                .iter()
                .filter(selects)
                .collect(),
        };
        let oldest = pools.first().copied();
        if wishes.pool.is_none() {
            // An empty pool strands nobody, unless the pod asked for it by name.
            pools.retain(|pool| world.held_by(&pool.holder()).next().is_some());
        }
        if let Some(pool) = pools.first().copied().or(oldest) {
            self.check_qos(pool);
        }
        let Some(placement) = pools.first() else {
            return false;
        };
        let affinity = wishes.affinity.unwrap_or(placement.affinity);
        if !self.steer(&pools, affinity) {
            return false;
        }
        self.apply_strategy(placement.strategy, &pools);
        affinity == Affinity::Required
    }

    pub(super) fn steer_spot(&mut self, wishes: &Wishes<'_>) {
        if let Some(pool) = wishes.pool {
            self.steer(&[pool], wishes.affinity.unwrap_or(Affinity::Required));
        }
    }

    /// Returns whether the pod was steered.
    fn steer(&mut self, pools: &[&Arc<Pool>], affinity: Affinity) -> bool {
        if affinity == Affinity::None || !self.spec.node_name.is_empty() {
            return false;
        }
        let world = self.world;
        let names = list(pools.iter().map(|pool| &pool.id));
        let claims = self
            .spec
            .claim_names()
            .map(|name| ObjectKey::new(self.namespace, name));
        let volumes: Vec<_> = claims.filter_map(|claim| world.volume_of(&claim)).collect();
        let reaches = |node: &Arc<Node>| {
            volumes
                .iter()
                .all(|own| own.nodes.allows(&node.name, &node.labels))
        };
        if !volumes.is_empty() && !nodes_of(world, pools).any(reaches) {
            self.warnings.push(format!("the pod is not steered to pool {names}, because its volume cannot be reached from there"));
            return false;
        }
        let term = pool_term(pools);
        if affinity == Affinity::Required {
            self.patch
                .require(&[term], format!("required node affinity to pool {names}"));
        } else {
            self.patch
                .prefer(&term, format!("preferred node affinity to pool {names}"));
        }
        let (requests, constraint) = (self.spec.requests(), self.spec.node_constraint());
        let allowed =
            || nodes_of(world, pools).filter(|node| constraint.allows(&node.name, &node.labels));
        if !allowed().any(|node| requests.fits_in(&node.allocatable)) {
            let cause = if nodes_of(world, pools).next().is_none() {
                "it holds no node".to_owned()
            } else if allowed().next().is_none() {
                "none matches the pod's node selector and affinity".to_owned()
            } else {
                format!("none is large enough for {requests}")
            };
            self.warnings.push(format!(
                "no node of pool {names} could ever fit this pod: {cause}; to run elsewhere, label it {AFFINITY_LABEL}: none"
            ));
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
            self.patch
                .avoid_peers(ZONE_LABEL, 100, "a preference to balance zones");
        }
        if strategy == Strategy::Spread {
            if spans_zones {
                self.patch
                    .spread(ZONE_LABEL, 1, "a preference to spread over zones");
            }
            self.patch
                .spread(HOSTNAME_LABEL, 1, "a preference to spread over nodes");
            return;
        }

        self.patch
            .join_peers(HOSTNAME_LABEL, 50, "a preference to fill one node first");
        // The scheduler spreads the replicas of a pod that has no constraint, and that outweighs
        // the affinity. A constraint that is always met turns this off.
        if self
            .spec
            .topology_spread_constraints
            .as_ref()
            .is_none_or(Vec::is_empty)
        {
            self.patch
                .spread(HOSTNAME_LABEL, 1_000_000, "no default spreading");
        }
    }

    fn check_qos(&mut self, pool: &Pool) {
        let unpinned = |resource| Some((self.spec.can_exceed_request(resource)?, resource));
        match pool.qos {
            Qos::Ignore => {}
            Qos::Warn => self.warnings.extend(unpinned("memory").map(|(container, _)| {
                format!(
                    "container {} can use more memory than it requests, so under node pressure it may be evicted before guests; set its memory limit equal to its request",
                    container.name
                )
            })),
            Qos::Require => {
                let found = unpinned("memory").or_else(|| unpinned("cpu"));
                self.faults.extend(found.map(|(container, resource)| Fault::NotGuaranteed {
                    pool: pool.id.clone(),
                    container: container.name.clone(),
                    resource,
                }));
            }
        }
    }
}

//! Drawing a pod to its pool.

use std::{collections::BTreeSet, slice, sync::Arc};

use super::{Mutation, Warning, access::ids, options::PodOptions, review::Review};
use crate::{
    api::{Affinity, Effect, Strategy, Tier, keys::NODE_POOL_LABEL},
    model::{
        Intent, MAX_PART, Node, NodeConstraint, ObjectKey, Pool, Taint, Toleration, Volume,
        ZONE_LABEL, weight,
    },
    policy::{
        World,
        placement::{Misfit, Neighbours},
        pods::tolerations,
    },
};

/// Each required pod affinity takes a look at every pod in the cluster.
const MAX_POD_AFFINITIES: usize = 4;

fn nodes_of<'a>(world: &'a World, pools: &'a [&Arc<Pool>]) -> impl Iterator<Item = &'a Node> {
    (pools.iter().flat_map(|pool| world.held_by(&pool.holder()))).map(AsRef::as_ref)
}

fn reaches(node: &Node, volumes: &[&Volume]) -> bool {
    (volumes.iter()).all(|volume| volume.nodes.allows(&node.name, &node.labels))
}

/// Where an owner's pod may run. A confined pod has the tier that it gets, if any.
enum Course {
    /// Condo confines it to the pools that it is steered to.
    Required(Option<Tier>),
    /// Its own node selector, affinity or `nodeName` confines it to some of its pools.
    Pinned(Option<Tier>),
    /// The queue confines it to its pools, where it has this tier, or sends it to a shared node.
    Overflow(Option<Tier>),
    /// It may run on its pools and on shared nodes.
    Open,
}

/// What an owner's pod is to be steered by.
struct Aim<'a> {
    /// The first supplies the `placement`.
    pools: Vec<&'a Arc<Pool>>,
    /// Those that the pod confines itself to.
    pinned: Vec<&'a Arc<Pool>>,
    /// `None` if it has no pool, or something ties it to other nodes.
    affinity: Option<Affinity>,
    wants_overflow: bool,
}

impl<'a> Review<'a> {
    /// Returns whether the pod has required affinity that keeps it off other groups' nodes.
    pub(super) fn steer_owner(&mut self, options: &PodOptions<'a>) -> bool {
        let aim = self.aim(options);
        let intent = |pools: &[&Arc<Pool>], affinity, tier| Intent {
            pools: ids(pools),
            affinity,
            tier,
            rank: None,
        };
        match self.course(&aim, options) {
            Course::Required(tier) => {
                self.enqueue(intent(&aim.pools, Affinity::Required, None));
                self.set_tier(tier);
                // A queued pod is confined as it is released, so that it outlasts its pool.
                if !self.is_queued {
                    self.tolerate(tolerations::for_confined(&aim.pools));
                    self.mutate(Mutation::RequirePools(ids(&aim.pools)));
                }
                self.warn_of_misfit(&aim.pools, Affinity::Required);
                self.apply_strategy(&aim.pools);
                true
            }
            Course::Pinned(tier) => {
                self.enqueue(intent(&aim.pinned, Affinity::Required, None));
                self.tolerate(tolerations::for_confined(&aim.pinned));
                self.set_tier(tier);
                if aim.affinity.is_some() {
                    self.draw(&aim.pools, Affinity::Preferred);
                } else if self.spec.node_name.is_empty() {
                    self.warn_of_misfit(&aim.pinned, Affinity::Required);
                }
                true
            }
            Course::Overflow(tier) => {
                self.enqueue(intent(&aim.pools, Affinity::Overflow, tier));
                // A class cannot change, and on a shared node it has to rank as a regular pod.
                self.set_tier(tier.map(|_| Tier::Normal));
                self.leave_open(&aim, false)
            }
            Course::Open => {
                let affinity = aim.affinity.unwrap_or(Affinity::None);
                let owned = self.entitlement.pools();
                self.enqueue(intent(
                    if aim.affinity.is_some() {
                        &aim.pools
                    } else {
                        &owned
                    },
                    affinity,
                    None,
                ));
                if aim.wants_overflow {
                    self.set_tier(None);
                } else {
                    self.deny_tier(options.tier);
                }
                let is_low = self.escapes_low_tier(&aim.pools, options);
                self.leave_open(&aim, is_low)
            }
        }
    }

    fn aim(&mut self, options: &PodOptions<'a>) -> Aim<'a> {
        let (mut pools, pinned) = (self.target_pools(options), self.confining_pools());
        if pools.is_empty() && pinned.is_empty() {
            // Keeping it off these, as `leave_open` does, would leave it no node at all.
            pools = self.low_tier_pools_beside(&[]);
            pools.retain(|pool| self.fits_only_on(pool));
        }
        let wanted = pools
            .first()
            .map(|pool| options.affinity.unwrap_or(pool.affinity));
        let affinity = wanted.filter(|affinity| self.may_steer(&pools, *affinity, options));
        Aim {
            pools,
            pinned,
            affinity,
            wants_overflow: wanted == Some(Affinity::Overflow),
        }
    }

    fn course(
        &mut self,
        Aim {
            pools,
            pinned,
            affinity,
            ..
        }: &Aim<'a>,
        options: &PodOptions<'a>,
    ) -> Course {
        match affinity {
            Some(Affinity::Required) => Course::Required(self.choose_tier(pools, options.tier)),
            Some(Affinity::Overflow) => {
                let tier = self.choose_tier(pools, options.tier);
                // The pods of a PodGroup have to keep its class.
                if !pinned.is_empty() || (self.spec.is_in_pod_group() && tier.is_some()) {
                    Course::Required(tier)
                } else {
                    Course::Overflow(tier)
                }
            }
            _ if !pinned.is_empty() => Course::Pinned(self.choose_tier(pinned, options.tier)),
            _ => Course::Open,
        }
    }

    fn draw(&mut self, pools: &[&Arc<Pool>], affinity: Affinity) {
        self.mutate(Mutation::PreferPools(ids(pools)));
        self.warn_of_misfit(pools, affinity);
        self.apply_strategy(pools);
    }

    /// A pod that is not confined gets no tier. If it is held to the tier `low` on a pool, it would
    /// outrank that pool's low-tier pods and preempt them, so it is kept off. Returns whether it is.
    fn leave_open(&mut self, aim: &Aim<'a>, is_low: bool) -> bool {
        let mut barred = self.low_tier_pools_beside(&aim.pools);
        self.warnings
            .extend((!barred.is_empty()).then(|| Warning::NotSteeredForLowTier(ids(&barred))));
        barred.extend(aim.pools.iter().filter(|_| is_low));
        if !barred.is_empty() {
            let mut others = self.entitlement.pools();
            others.retain(|other| barred.iter().all(|pool| pool.id != other.id));
            self.mutate(Mutation::Fence(ids(&others)));
        }
        if is_low {
            self.warn_of_misfit(&aim.pools, Affinity::Preferred);
        } else if let Some(affinity) = aim.affinity {
            self.draw(&aim.pools, affinity);
        }
        !barred.is_empty()
    }

    /// A guest has no pool to overflow from, so that affinity is only a preference.
    pub(super) fn steer_spot(&mut self, options: &PodOptions<'_>) {
        let affinity = options.affinity.unwrap_or(Affinity::Required);
        let pool = (options.pool).filter(|pool| self.may_steer(&[pool], affinity, options));
        if let Some(pool) = pool {
            let (steering, strength) = match affinity {
                Affinity::Required => (Mutation::RequirePools(ids(&[pool])), affinity),
                _ => (Mutation::PreferPools(ids(&[pool])), Affinity::Preferred),
            };
            self.mutate(steering);
            self.warn_of_misfit(&[pool], strength);
        }
        if pool.is_none() || affinity != Affinity::Required {
            self.avoid_restricted_pools(&[]);
        }
    }

    /// Its pools that it confines itself to.
    pub(super) fn confining_pools(&self) -> Vec<&'a Arc<Pool>> {
        if self.spec.node_name.is_empty() {
            return (self.entitlement).confining_pools(&self.spec.node_constraint());
        }
        // A pod with `nodeName` is bound there, whatever its affinity.
        let (mut pools, holder) = (
            self.entitlement.pools(),
            self.world.assignment(&self.spec.node_name).holder(),
        );
        pools.retain(|pool| Some(pool.holder()) == holder);
        pools
    }

    /// The pools to steer it to. The first supplies the `placement`.
    pub(super) fn target_pools(&mut self, options: &PodOptions<'a>) -> Vec<&'a Arc<Pool>> {
        let (world, rules) = (self.world, &self.world.rules);
        let selects = |pool: &&Arc<Pool>| pool.pod_selector.matches(&self.manifest.metadata.labels);
        let mut pools: Vec<_> = match options.pool.or_else(|| rules.group_pool(self.namespace)) {
            Some(pool) => vec![pool],
            None => rules
                .pools_in(self.namespace)
                .iter()
                .filter(selects)
                .collect(),
        };
        let oldest = pools.first().copied();
        if options.pool.is_none() {
            // A pod is not confined to a pool that has no nodes, unless it asked for that pool itself.
            pools.retain(|pool| world.held_by(&pool.holder()).next().is_some());
        }
        if let Some(pool) = pools.first().copied().or(oldest) {
            self.check_qos(pool);
        }
        pools
    }

    /// A pod that something ties to other nodes could never run if it were confined.
    fn may_steer(
        &mut self,
        pools: &[&Arc<Pool>],
        affinity: Affinity,
        options: &PodOptions<'_>,
    ) -> bool {
        if affinity == Affinity::None || !self.spec.node_name.is_empty() {
            return false;
        }
        let insists = options.affinity == Some(Affinity::Required) || self.entitlement.is_spot();
        // Requiring these pools beside others would leave it no node, whoever asks for that.
        let pinned = self.spec.node_constraint().pinned_values(NODE_POOL_LABEL);
        let wants_others = !pinned.is_empty()
            && pools
                .iter()
                .all(|pool| pinned.iter().all(|id| id != pool.id.as_str()));
        let warning = if !self.reaches_volumes(pools) {
            Warning::VolumeUnreachable(ids(pools))
        } else if wants_others || (!insists && self.is_pinned_elsewhere(pools)) {
            Warning::PinnedElsewhere(ids(pools))
        } else {
            return true;
        };
        self.warnings.push(warning);
        false
    }

    /// Its bound volumes that only some nodes can reach.
    fn volumes(&self) -> Vec<&'a Volume> {
        (self.spec.claim_names().collect::<BTreeSet<_>>().into_iter())
            .filter_map(|name| self.world.volume_of(&ObjectKey::new(self.namespace, name)))
            .collect()
    }

    fn reaches_volumes(&self, pools: &[&Arc<Pool>]) -> bool {
        let volumes = self.volumes();
        volumes.is_empty() || nodes_of(self.world, pools).any(|node| reaches(node, &volumes))
    }

    /// Whether it could ever run on one of these nodes, with these tolerations beside its own.
    fn could_run_on<'b>(&self, nodes: impl Iterator<Item = &'b Node>, more: &[Toleration]) -> bool {
        let (world, spec, volumes) = (self.world, self.spec, self.volumes());
        let requests = spec.requests();
        let needed = (world.devices).least_needed(self.namespace, &requests, &spec.resource_claims);
        let nodes = nodes.filter(|node| reaches(node, &volumes));
        let repels = |taint: &Taint| self.is_repelled_by(taint) && taint.repels(more);
        Misfit::find(world, nodes, &spec.node_constraint(), &needed, repels).is_none()
    }

    fn is_repelled_by(&self, taint: &Taint) -> bool {
        taint.repels(self.spec.tolerations())
            && (self.added_tolerations()).all(|added| taint.repels(slice::from_ref(added)))
    }

    /// Whether this pool could take the pod, and no shared node could.
    fn fits_only_on(&self, pool: &Arc<Pool>) -> bool {
        let (world, pools) = (self.world, &[pool]);
        let site: Vec<_> = tolerations::for_confined(pools).collect();
        let shared = (world.nodes.values().map(AsRef::as_ref))
            .filter(|node| world.assignment(&node.name).holder().is_none());
        is_cheap(&self.spec.node_constraint())
            && self.could_run_on(nodes_of(world, pools), &site)
            && self.affinities() <= MAX_POD_AFFINITIES
            && self.with_neighbours(|is_near| {
                !self.could_run_on(shared.filter(|node| is_near(node)), &[])
            })
    }

    fn affinities(&self) -> usize {
        (self.spec.pod_affinity()).map_or(0, |affinity| affinity.required.len())
    }

    /// Gives `ask` a test of whether a node meets the pod's required pod affinities.
    fn with_neighbours(&self, ask: impl FnOnce(&dyn Fn(&Node) -> bool) -> bool) -> bool {
        let pod = (self.affinities() > 0).then(|| self.as_pod());
        let neighbours = (pod.as_ref()).map(|pod| Neighbours::attracting(self.world, pod));
        ask(&|node| {
            neighbours
                .iter()
                .all(|near| near.unmet_affinity(node).next().is_none())
        })
    }

    /// Whether its node selector and required affinities allow no node of the pools, but do allow
    /// another that it may use.
    fn is_pinned_elsewhere(&self, pools: &[&Arc<Pool>]) -> bool {
        let (world, constraint) = (self.world, self.spec.node_constraint());
        let affinities = self.affinities();
        let mut held = nodes_of(world, pools).peekable();
        if (constraint.allows_any() && affinities == 0)
            || !is_cheap(&constraint)
            || affinities > MAX_POD_AFFINITIES
            || held.peek().is_none_or(|node| node.is_assumed)
        {
            return false;
        }
        let is_open = |node: &Node| {
            let assignment = world.assignment(&node.name);
            (assignment.holder()).is_none_or(|holder| self.entitlement.may_be_placed_on(&holder))
                || (assignment.effective())
                    .is_some_and(|pool| pool.effect() == Effect::PreferNoSchedule)
        };
        self.with_neighbours(|is_near| {
            let allows = |node: &Node| constraint.allows(&node.name, &node.labels) && is_near(node);
            !held.any(allows) && (world.nodes.values()).any(|node| allows(node) && is_open(node))
        })
    }

    fn warn_of_misfit(&mut self, pools: &[&Arc<Pool>], affinity: Affinity) {
        let (world, spec, constraint) = (self.world, self.spec, self.spec.node_constraint());
        if !is_cheap(&constraint) {
            return;
        }
        let requests = spec.requests();
        let needed = (world.devices).least_needed(self.namespace, &requests, &spec.resource_claims);
        let is_confined = affinity == Affinity::Required;
        let gets_tolerations = matches!(affinity, Affinity::Required | Affinity::Overflow)
            && !self.entitlement.is_spot();
        let missed: Vec<_> = tolerations::for_confined(pools)
            .filter(|_| gets_tolerations)
            .collect();
        let repels = |taint: &Taint| self.is_repelled_by(taint) && taint.repels(&missed);
        if let Some(cause) =
            Misfit::find(world, nodes_of(world, pools), &constraint, &needed, repels)
        {
            let remedy = cause.remedy(gets_tolerations);
            self.warnings.push(Warning::NeverFits {
                pools: ids(pools),
                cause,
                remedy,
                is_confined,
            });
        }
    }

    fn apply_strategy(&mut self, pools: &[&Arc<Pool>]) {
        let strategy = pools[0].strategy;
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
}

/// Trying a huge affinity on every node could take seconds.
pub(super) fn is_cheap(constraint: &NodeConstraint) -> bool {
    weight(constraint) <= MAX_PART
}

//! The ways onto a granted node: tolerations and `nodeName`.

use std::sync::Arc;

use super::{
    Fault, Mutation, Reach, Warning, fault::Overreach, mutation::fence_terms, review::Review,
};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, NODE_POOL_LABEL, POOL_TAINT, UNCLAIMED},
    },
    index::Rules,
    model::{Node, NodeSet, Operator, Pool, PoolId, Requirement, Toleration},
    policy::{
        Assignment, Entitlement, world::assignment::assign, world::waiting::is_being_cleared,
    },
};

/// The fault in a toleration that names one of our taints, for a pod that is not spot.
pub fn toleration_fault(
    entitlement: &Entitlement<'_>,
    namespace: &str,
    toleration: &Toleration,
) -> Option<Fault> {
    let passes_no_schedule = toleration.covers_effect(Effect::NoSchedule);
    if toleration.key != POOL_TAINT && !(toleration.key == CLOSED_TAINT && passes_no_schedule) {
        return None;
    }
    let reach = match toleration.only_value() {
        // An operator that is unknown today may match anything tomorrow.
        None => Reach::EveryPool,
        Some(UNCLAIMED) if toleration.key == POOL_TAINT && passes_no_schedule => Reach::Unclaimed,
        Some(id) if PoolId::is_possible(id) && !entitlement.may_tolerate(id) => {
            Reach::Pool(PoolId::from_value(id))
        }
        Some(_) => return None,
    };
    Some(Fault::ForeignToleration {
        toleration: toleration.clone(),
        reach,
        namespace: namespace.to_owned(),
    })
}

/// Whether it has no key, and so lets a pod past every NoSchedule taint.
fn passes_every_taint(toleration: &Toleration) -> bool {
    toleration.key.is_empty() && toleration.covers_effect(Effect::NoSchedule)
}

pub fn ids(pools: &[&Arc<Pool>]) -> Vec<PoolId> {
    pools.iter().map(|pool| pool.id.clone()).collect()
}

impl Review<'_> {
    pub(super) fn check_tolerations(&mut self) {
        for toleration in self.spec.tolerations() {
            if let Some(fault) = toleration_fault(&self.entitlement, self.namespace, toleration) {
                self.faults.push(fault);
            } else if toleration.key == POOL_TAINT && !PoolId::is_possible(&toleration.value) {
                self.warnings.push(Warning::NotAPoolId(toleration.clone()));
            }
        }
    }

    /// A pod with `nodeName` skips the scheduler, and so passes NoSchedule taints.
    pub(super) fn check_node_name(&mut self) {
        let (world, name) = (self.world, &self.spec.node_name);
        if name.is_empty() {
            return;
        }
        self.check_mirror();
        let assignment = match world.nodes.get(&**name) {
            Some(_) => world.assignment(name).clone(),
            None => future_assignment(&world.rules, name),
        };
        let Some(holder) = assignment.holder() else {
            return;
        };

        let (node, effective) = (name.clone(), assignment.effective());
        if self.entitlement.is_spot() {
            let availability = effective.and_then(|effective| {
                effective.spot_availability(name, &world.rules.settings, self.now)
            });
            if let Some(pool) =
                effective.and_then(|effective| effective.refusing(&world.rules, self.namespace))
            {
                self.faults.push(Fault::NotABorrower {
                    pool: pool.id.clone(),
                    namespace: self.namespace.to_owned(),
                });
            } else if availability.is_some_and(|availability| availability.is_closed())
                || (world.managed_node(name, self.now))
                    .is_some_and(|node| node.is_closed_for_maintenance())
            {
                self.faults.push(Fault::ClosedNode { node, pool: holder });
            } else if effective
                .and_then(|effective| effective.pool.as_ref())
                .is_some_and(|pool| is_being_cleared(world, pool, name))
            {
                self.faults.push(Fault::RoomIsBeingMade { node });
            }
        } else if effective.is_none_or(|effective| effective.effect() != Effect::PreferNoSchedule)
            && !self.entitlement.may_be_placed_on(&holder)
        {
            self.faults.push(Fault::ForeignNode { node, holder });
        }
    }

    /// It would pass for a static pod, which is never evicted. Any node may be granted later.
    pub(super) fn check_mirror(&mut self) {
        if self.manifest.metadata.annotations.mirror.is_some() {
            self.faults.push(Fault::ForgedMirror);
        }
    }

    /// Keyless tolerations are common in infrastructure, so such a pod is kept away, not refused.
    pub(super) fn fence(&mut self, pools: &[&Arc<Pool>]) {
        let mut tolerations = self.spec.tolerations().iter();
        let Some(toleration) = tolerations.find(|toleration| passes_every_taint(toleration)) else {
            return;
        };
        let fence = Mutation::Fence(ids(pools));
        if !self.spec.node_name.is_empty() || fence.is_met_by(self.manifest) {
            return;
        }
        let enforced = !self.world.rules.settings.only_warns();
        if enforced {
            self.mutate(fence);
        }
        self.warnings.push(Warning::Fenced {
            toleration: toleration.clone(),
            enforced,
        });
    }

    pub(super) fn check_daemon_set_reach(&mut self) {
        let reach = self.overreach(|toleration| {
            passes_every_taint(toleration)
                || toleration_fault(&self.entitlement, self.namespace, toleration).is_some()
        });
        self.faults.extend(reach.map(Fault::DaemonSetReach));
    }

    /// For a template whose pods the chart lets through in an outage, when nothing fences them.
    pub(super) fn check_reach_in_outage(&mut self) {
        if self.spec.may_start_cluster()
            && self.spec.node_name.is_empty()
            && !self.entitlement.is_spot()
        {
            self.faults
                .extend(self.overreach(passes_every_taint).map(Fault::Unfenced));
            if self.spec.tolerations().iter().any(passes_every_taint) {
                self.limit_unchanged_class();
            }
        }
    }

    /// How far the tolerations that `reaches` picks would take the pods, unless their affinity keeps them from other groups' nodes.
    fn overreach(&self, reaches: impl Fn(&Toleration) -> bool) -> Option<Overreach> {
        let nodes = self.spec.node_constraint();
        let permitted = fence_terms(&ids(&self.entitlement.pools()));
        // Its own pool may be applied after it, and only this namespace can have such an id.
        let names_future_pools = |requirement: &Requirement| {
            requirement.key == NODE_POOL_LABEL
                && requirement.operator == Operator::In
                && (requirement.values.iter()).all(|id| PoolId::belongs_to(id, self.namespace))
        };
        if nodes.is_bounded_by(|term| {
            term.match_expressions.iter().any(names_future_pools)
                || permitted.iter().any(|bound| term.implies(bound))
        }) {
            return None;
        }
        let written = self.spec.tolerations().iter();
        let tolerations: Vec<_> = written.filter(|one| reaches(one)).cloned().collect();
        (!tolerations.is_empty()).then(|| Overreach {
            tolerations,
            nodes,
            requests: self.spec.requests(),
            claims: self.spec.resource_claims.clone(),
            class: self.spec.priority_class_name.clone(),
        })
    }
}

/// A node that has not joined has no labels yet, so only a grant that names it can be judged.
fn future_assignment(rules: &Rules, name: &str) -> Assignment {
    let node = Node::named(&name.into());
    let is_named =
        (rules.grants_over(&node).iter()).any(|grant| matches!(grant.nodes, NodeSet::Named(_)));
    if is_named {
        assign(rules, &node)
    } else {
        Assignment::Ungranted
    }
}

//! The ways onto a granted node: tolerations and `nodeName`.

use std::sync::Arc;

use super::{Fault, Review};
use crate::{
    api::{
        Effect,
        keys::{CLOSED_TAINT, NODE_GRANTED_LABEL, NODE_POOL_LABEL, POOL_TAINT, UNCLAIMED},
    },
    model::{Node, NodeSet, NodeTerm, Pool, PoolId, Requirement, Rules, Toleration},
    policy::{Claim, Closure, claim},
};

/// The fault in a toleration that names one of our taints, for a pod that is not spot.
pub fn toleration_fault(rules: &Rules, namespace: &str, toleration: &Toleration) -> Option<Fault> {
    let passes_no_schedule = toleration.covers_effect(Effect::NoSchedule);
    if toleration.key != POOL_TAINT && !(toleration.key == CLOSED_TAINT && passes_no_schedule) {
        return None;
    }
    let is_own = |id| {
        PoolId::belongs_to(id, namespace)
            || rules.pool(id).is_some_and(|pool| pool.welcomes(namespace))
    };
    let reach = match toleration.only_value() {
        // An operator that is unknown today may match anything tomorrow.
        None => "every pool".to_owned(),
        Some(UNCLAIMED) if toleration.key == POOL_TAINT && passes_no_schedule => {
            "unclaimed nodes".to_owned()
        }
        Some(id) if PoolId::is_possible(id) && !is_own(id) => format!("pool {id}"),
        Some(_) => return None,
    };
    Some(Fault::ForeignToleration {
        toleration: toleration.clone(),
        reach,
        namespace: namespace.to_owned(),
    })
}

fn is_keyless_pass(toleration: &Toleration) -> bool {
    toleration.key.is_empty() && toleration.covers_effect(Effect::NoSchedule)
}

pub fn pool_term(pools: &[&Arc<Pool>]) -> NodeTerm {
    let ids = pools.iter().map(|pool| &pool.id);
    NodeTerm::of(vec![Requirement::one_of(NODE_POOL_LABEL, ids)])
}

/// Nodes that are not granted, or are in one of `pools`. It takes both labels: a kubelet can remove
/// the one, and the other is missing for a moment after a node joins.
fn permitted_nodes(pools: &[&Arc<Pool>]) -> Vec<NodeTerm> {
    let ungranted = NodeTerm::of(
        [NODE_GRANTED_LABEL, NODE_POOL_LABEL]
            .map(Requirement::absent)
            .into(),
    );
    let own = (!pools.is_empty()).then(|| pool_term(pools));
    [ungranted].into_iter().chain(own).collect()
}

impl Review<'_> {
    pub(super) fn check_tolerations(&mut self) {
        for toleration in self.spec.tolerations() {
            if let Some(fault) = toleration_fault(&self.world.rules, self.namespace, toleration) {
                self.faults.push(fault);
            } else if toleration.key == POOL_TAINT && !PoolId::is_possible(&toleration.value) {
                self.warnings.push(format!(
                    "the toleration {toleration} matches no pool, because a pool's id is <namespace>.<name>; owners need not write one"
                ));
            }
        }
    }

    /// `nodeName` passes NoSchedule taints. `pools` are the pod's own, or `None` for a spot pod.
    pub(super) fn check_node_name(&mut self, pools: Option<&[&Arc<Pool>]>) {
        let (world, name) = (self.world, &self.spec.node_name);
        if name.is_empty() {
            return;
        }
        let claim = match world.nodes.get(&**name) {
            Some(_) => world.claim(name).clone(),
            None => future_claim(&world.rules, name),
        };
        let Some(holder) = claim.holder() else { return };
        if self.manifest.metadata.annotations.mirror.is_some() {
            self.faults.push(Fault::ForgedMirror);
        }
        let node = name.clone();
        let terms = claim.terms();
        let is_closed = terms.is_some_and(|terms| {
            let closure =
                |pool| Closure::new(pool, terms.notice(), &world.rules.settings, self.now);
            terms
                .pool
                .as_deref()
                .is_some_and(|pool| closure(pool).is_closed())
        });
        let is_open = terms.is_some_and(|terms| terms.effect() == Effect::PreferNoSchedule);
        match pools {
            None if is_closed => self.faults.push(Fault::ClosedNode { node, pool: holder }),
            Some(pools)
                if !is_open
                    && !PoolId::belongs_to(holder.as_str(), self.namespace)
                    && !pools.iter().any(|pool| pool.holder() == holder) =>
            {
                self.faults.push(Fault::ForeignNode { node, holder });
            }
            _ => {}
        }
    }

    /// Keyless tolerations are common in infrastructure, so such a pod is kept away, not refused.
    pub(super) fn fence(&mut self, pools: &[&Arc<Pool>]) {
        let Some(toleration) = self
            .spec
            .tolerations()
            .iter()
            .find(|own| is_keyless_pass(own))
        else {
            return;
        };
        let permitted = permitted_nodes(pools);
        if !self.spec.node_name.is_empty() || self.spec.node_constraint().is_within(&permitted) {
            return;
        }
        let verb = if self.world.rules.settings.only_warns() {
            "would be"
        } else {
            self.patch.require(
                &permitted,
                "a fence: required node affinity away from other groups' nodes".to_owned(),
            );
            "is"
        };
        self.warnings.push(format!(
            "the toleration {toleration} has no key, so the pod {verb} fenced off from other groups' nodes by node affinity"
        ));
    }

    pub(super) fn check_daemon_set(&mut self, pools: &[&Arc<Pool>]) {
        let nodes = self.spec.node_constraint();
        let mut permitted = permitted_nodes(pools);
        // Its own pool may be applied after it, and only this namespace can have such an id.
        let pinned = nodes.pinned_values(NODE_POOL_LABEL);
        let own = pinned
            .iter()
            .filter(|id| PoolId::belongs_to(id, self.namespace));
        permitted.push(NodeTerm::of(vec![Requirement::one_of(
            NODE_POOL_LABEL,
            own,
        )]));
        if nodes.is_within(&permitted) {
            return;
        }
        let reaches = |own: &&Toleration| {
            is_keyless_pass(own)
                || toleration_fault(&self.world.rules, self.namespace, own).is_some()
        };
        let tolerations: Vec<_> = self
            .spec
            .tolerations()
            .iter()
            .filter(reaches)
            .cloned()
            .collect();
        if !tolerations.is_empty() {
            self.faults
                .push(Fault::DaemonSetReach { tolerations, nodes });
        }
    }
}

/// A node that has not joined has no labels yet, so only a grant that names it can be judged.
fn future_claim(rules: &Rules, name: &str) -> Claim {
    let node = Node {
        name: name.into(),
        ..Node::default()
    };
    let is_named = rules
        .grants_over(&node)
        .iter()
        .any(|grant| matches!(grant.nodes, NodeSet::Named(_)));
    if is_named {
        claim(rules, &node)
    } else {
        Claim::Ungranted
    }
}

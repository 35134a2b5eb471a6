//! The first stage of a plan: pools and grants, and the marks that follow from them.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{Finding, NodeChange, Plan, Survey};
use crate::{
    index::Kind,
    model::{Grant, Labels, Node, ObjectKey, Pool, PoolId, Rule, RuleKey},
    policy::{
        World,
        admission::{self, Decision, Request},
        plan_node,
    },
};

pub struct Draft {
    /// The cluster as it would be. Nodes, settings and the like can be put straight in.
    pub world: World,
    before: World,
    /// The pools that are written.
    edited: BTreeSet<PoolId>,
    plan: Plan,
    now: Timestamp,
}

impl Draft {
    pub fn new(world: World, now: Timestamp) -> Self {
        Self {
            before: world.clone(),
            world,
            edited: BTreeSet::new(),
            plan: Plan::default(),
            now,
        }
    }

    pub fn submit_grant(&mut self, id: &str, grant: Rule<Grant>) {
        let request = Request::Grant {
            old: None,
            new: &grant,
        };
        if self.note(id, admission::review(&self.world, "", request, self.now)) {
            self.world.put(grant, self.now);
        }
    }

    /// A pool that would be refused changes nothing.
    pub fn submit_pool(&mut self, id: &str, pool: Rule<Pool>) {
        let old = (self.world.rules.pool(pool.meta.pool_id().as_str())).map(|old| Rule {
            meta: pool.meta.clone(),
            spec: Some(old.clone()),
            fallback: None,
        });
        let request = Request::Pool {
            old: old.as_ref(),
            new: &pool,
        };
        let decision = admission::review(&self.world, &pool.meta.namespace, request, self.now);
        if self.note(id, decision) {
            self.edited.insert(pool.meta.pool_id());
            self.world.put(pool, self.now);
        }
    }

    /// Plans for the time after the release delay. Returns whether there was such a pool or grant.
    pub fn delete(&mut self, kind: Kind, key: ObjectKey) -> bool {
        let mut settings = self.world.rules.settings.clone();
        settings.release_delay_seconds = 0;
        self.world.put(settings, self.now);
        self.world.apply(kind.removal(key), self.now).is_some()
    }

    /// Returns whether the object is admitted.
    fn note(&mut self, id: &str, decision: Decision) -> bool {
        let is_admitted = decision.faults.is_empty();
        let (faults, warnings) = (decision.faults.into_iter(), decision.warnings.into_iter());
        let warnings = warnings.filter(|warning| !warning.is_about_live_cluster());
        (self.plan.refused).extend(faults.map(|fault| Finding::Fault(fault).about(id)));
        (self.plan.warnings).extend(warnings.map(|warning| Finding::Warning(warning).about(id)));
        is_admitted
    }

    pub fn settle(mut self) -> Survey {
        self.confirm();
        for node in self.world.nodes.values().cloned().collect::<Vec<_>>() {
            self.mark(&node);
        }
        Survey::new(self.world, self.before, self.edited, self.plan, self.now)
    }

    /// The brake only puts evictions off, and an admin wants to know what confirming would do.
    fn confirm(&mut self) {
        for grant in self.world.rules.grants().cloned().collect::<Vec<_>>() {
            let meta = self
                .world
                .rule_metas
                .get(&RuleKey::Grant(grant.name.clone()));
            let Some(meta) =
                meta.filter(|_| self.world.unconfirmed_nodes(&grant.name, self.now) > 0)
            else {
                continue;
            };
            let request =
                grant.request_for_confirmation(self.world.covered_by(&grant.name).count());
            let id = format!("NodeGrant/{}", grant.name);
            self.plan
                .warnings
                .push(Finding::Unconfirmed(request).about(&id));
            let confirmed = Grant {
                confirmed_nodes: Ok(usize::MAX),
                ..Grant::clone(&grant)
            };
            let rule = Rule {
                meta: meta.clone(),
                spec: Some(Arc::new(confirmed)),
                fallback: None,
            };
            self.world.put(rule, self.now);
        }
    }

    /// Reports the node's final marks, but leaves it in the world with NoExecute still staged,
    /// since that is when pods get notice and agents hold the taint back.
    fn mark(&mut self, node: &Node) {
        let managed = self.world.managed_node(&node.name, self.now);
        let taints = managed.as_ref().map_or(&[][..], |managed| &managed.taints);
        let marked = |cleared| {
            let plan = plan_node(&self.world, &node.name, cleared, self.now)?;
            Some(plan.marks.applied_to(node))
        };
        let Some((staged, finished)) = marked(&[]).zip(marked(taints)) else {
            return;
        };
        if finished.taints != node.taints || other_labels(&finished) != other_labels(node) {
            self.plan.nodes.push(NodeChange {
                name: node.name.clone(),
                pool: self.world.assignment(&node.name).holder(),
                taints: taints.to_vec(),
            });
        }
        for conflict in managed.into_iter().flat_map(|managed| managed.conflicts) {
            let id = format!("Node/{}", node.name);
            self.plan
                .warnings
                .push(Finding::Conflict(conflict).about(&id));
        }
        self.world.put(staged, self.now);
    }
}

/// A node's labels, apart from the three that every granted node has.
fn other_labels(node: &Node) -> Labels {
    let mut labels = node.labels.clone();
    labels.retain(|key, _| !Node::OWN_LABELS.contains(&key.as_str()));
    labels
}

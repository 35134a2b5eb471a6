//! Which pool holds a node, and which grant limits it there.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Bystanders, Effect, Eviction},
    index::Rules,
    model::{
        Grant, Holder, Name, Node, Pool, Record, RuleKey, Settings, Taint, Window, pattern_matches,
    },
    policy::{SpotAvailability, time::seconds},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Assignment {
    Ungranted,
    /// Its pool or grant is unreadable or may just have been deleted, so the node keeps its marks and
    /// nobody is evicted.
    Frozen(Holder),
    Granted(EffectivePool),
}

impl Assignment {
    pub fn effective(&self) -> Option<&EffectivePool> {
        match self {
            Self::Granted(effective) => Some(effective),
            _ => None,
        }
    }

    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Ungranted => None,
            Self::Frozen(holder) => Some(holder.clone()),
            Self::Granted(effective) => Some(effective.holder()),
        }
    }
}

pub fn assign(rules: &Rules, node: &Node) -> Assignment {
    if node.is_control_plane() {
        return Assignment::Ungranted;
    }
    let assignment = by_rules(rules, node);
    // A node is tainted as it registers, and gets its record later. If the operator has restarted in
    // between, the taint is all that tells of a pool or grant that was deleted meanwhile.
    let tainted_for =
        (node.tainted_for()).filter(|_| node.record.is_none() && rules.deletions.started.is_some());
    match (tainted_for, assignment.holder()) {
        (None, _) | (Some(Holder::Unclaimed), Some(_)) => assignment,
        (Some(former), Some(holder)) if former == holder => assignment,
        (Some(former), _) => Assignment::Frozen(former),
    }
}

fn by_rules(rules: &Rules, node: &Node) -> Assignment {
    let last = node
        .last_holder()
        .or_else(|| rules.stand_in(node).last_holder());
    let (record, node) = (node.record.as_ref(), rules.stand_in(node));
    let mut grants = rules.grants_over(node);
    if let Some(record) = record.filter(|record| is_frozen(rules, record, &grants)) {
        return Assignment::Frozen(record.holder.clone());
    }
    // A grant that has been deleted and made again keeps its place among the others.
    if let Some(record) = record {
        grants.sort_by_key(|grant| !(grant.name == record.grant && grant.created > record.since));
    }
    let Some(oldest) = grants.first() else {
        return Assignment::Ungranted;
    };
    let candidates = grants.iter().flat_map(|grant| {
        let pools = (grant.namespaces.iter()).flat_map(|namespace| rules.pools_in(namespace));
        (pools.filter(|pool| pool.nodes.contains(node))).map(move |pool| (pool, grant))
    });
    // The pool that holds the node keeps it. A pool comes up once for each grant that lets it have
    // the node, and the first of equals wins, so its oldest grant sets the limits.
    let winner = candidates.min_by_key(|(pool, _)| {
        (
            last != Some(pool.holder()),
            pool.nodes.generality(),
            pool.seniority(),
        )
    });
    Assignment::Granted(EffectivePool {
        pool: winner.map(|(pool, _)| pool.clone()),
        grant: Arc::clone(winner.map_or(oldest, |(_, grant)| grant)),
        maintainers: (grants.iter().filter(|grant| !grant.maintenance.is_empty()))
            .map(|grant| Arc::clone(grant))
            .collect(),
    })
}

/// Whether the pool or grant in a node's record cannot be read, or is within its release delay.
/// `grants` cover the node.
fn is_frozen(rules: &Rules, record: &Record, grants: &[&Arc<Grant>]) -> bool {
    let is_in_doubt = |key: RuleKey, is_absent: bool| {
        rules.unreadable.contains_key(&key)
            || rules.deletions.rules.contains_key(&key)
            // It may have been deleted just before the operator started.
            || (is_absent && rules.deletions.started.is_some())
    };
    let is_granted_to = |namespace: &str| {
        grants
            .iter()
            .any(|grant| grant.namespaces.contains(namespace))
    };
    let pool_is_in_doubt = matches!(&record.holder, Holder::Pool(id) if {
        let (key, pool) = (RuleKey::Pool(id.clone()), rules.pool(id.as_str()));
        let known = rules.unreadable.get(&key).or(pool.map(|pool| &pool.namespace));
        let namespace = known.map(String::as_str).or(id.namespace());
        is_in_doubt(key, pool.is_none()) && namespace.map_or(!grants.is_empty(), is_granted_to)
    });
    pool_is_in_doubt
        || is_in_doubt(
            RuleKey::Grant(record.grant.clone()),
            rules.grant(&record.grant).is_none(),
        )
}

/// A pool as it applies to one node: its spec, clamped by the limits of the grant that gives it
/// the node. An unclaimed node has a grant but no pool.
#[derive(Clone, Debug, PartialEq)]
pub struct EffectivePool {
    pub pool: Option<Arc<Pool>>,
    pub grant: Arc<Grant>,
    /// Of all the grants that cover the node, those that have any maintenance.
    pub maintainers: Box<[Arc<Grant>]>,
}

impl EffectivePool {
    /// Of the node's maintenance that has not ended by `time`, that which starts first.
    pub fn maintenance(&self, node: &str, time: Timestamp) -> Option<Window<'_>> {
        let windows =
            (self.maintainers.iter()).filter_map(|grant| grant.maintenance.next(Some(node), time));
        windows.min_by_key(|window| window.start)
    }

    pub fn holder(&self) -> Holder {
        self.pool
            .as_ref()
            .map_or(Holder::Unclaimed, |pool| pool.holder())
    }

    pub fn allows_effect(&self, effect: Effect) -> bool {
        self.grant.limits.effects.contains(&effect)
    }

    pub fn allows_key(&self, key: &str) -> bool {
        (self.grant.limits.keys.iter()).any(|pattern| pattern_matches(pattern, key))
    }

    /// Clamping never turns an effect into `NoExecute`: a limit must not evict anybody.
    pub fn effect(&self) -> Effect {
        let Some(pool) = &self.pool else {
            return Effect::NoSchedule;
        };
        let mut choices = [pool.effect, Effect::NoSchedule, Effect::PreferNoSchedule].into_iter();
        choices
            .find(|effect| self.allows_effect(*effect))
            .unwrap_or(Effect::NoSchedule)
    }

    pub fn extra_taints(&self) -> impl Iterator<Item = Taint> {
        let taints = self.pool.iter().flat_map(|pool| &pool.taints);
        taints
            .filter(|taint| self.allows_key(&taint.key))
            .map(|taint| match taint.effect {
                Effect::NoExecute if !self.allows_effect(Effect::NoExecute) => {
                    taint.with_effect(Effect::NoSchedule)
                }
                _ => taint.clone(),
            })
    }

    pub fn extra_labels(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let labels = self.pool.iter().flat_map(|pool| &pool.labels);
        labels.filter(|(key, _)| self.allows_key(key))
    }

    pub fn notice(&self) -> SignedDuration {
        let least = self.grant.limits.min_toleration_seconds;
        seconds(self.eviction().toleration_seconds.max(least).into())
    }

    /// Evicting bystanders is what NoExecute does, so a grant that withholds that withholds this.
    pub fn bystanders_yield(&self) -> bool {
        self.eviction().bystanders == Bystanders::Yield && self.allows_effect(Effect::NoExecute)
    }

    pub fn spot_availability<'a>(
        &'a self,
        node: &'a str,
        settings: &Settings,
        now: Timestamp,
    ) -> Option<SpotAvailability<'a>> {
        let pool = self.pool.as_deref()?;
        Some(SpotAvailability::new(
            pool,
            Some(node),
            self.notice(),
            self.grant.limits.lending,
            settings,
            now,
        ))
    }

    /// How long one guest may stay.
    pub fn max_run(&self) -> Option<SignedDuration> {
        let least = self
            .grant
            .limits
            .lending
            .map_or(0, |lending| lending.min_run_seconds);
        Some(self.pool.as_ref()?.max_run?.max(seconds(least.into())))
    }

    /// Whether it lends only to some namespaces.
    pub fn is_restricted(&self) -> bool {
        self.grant.limits.lending.is_none()
            && self
                .pool
                .as_ref()
                .is_some_and(|pool| pool.borrowers.is_some())
    }

    /// Its pool, if that does not lend to this namespace.
    pub fn refusing(&self, rules: &Rules, namespace: &str) -> Option<&Pool> {
        (self.pool.as_deref())
            .filter(|pool| self.is_restricted() && rules.refuses_borrower(pool, namespace))
    }

    pub fn budget_allowance(&self) -> SignedDuration {
        seconds(self.eviction().disruption_budget_seconds.into())
    }

    fn eviction(&self) -> Eviction {
        self.pool
            .as_ref()
            .map(|pool| pool.eviction.clone())
            .unwrap_or_default()
    }
}

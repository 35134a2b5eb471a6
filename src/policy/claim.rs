//! Who holds a node, and on what terms.

use std::sync::Arc;

use jiff::SignedDuration;

use super::seconds;
use crate::{
    api::{Effect, Eviction},
    model::{Grant, Holder, Key, Node, Pool, Rules, Taint, pattern_matches},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Ungranted,
    /// Its pool or grant cannot be read, so the node stays as it is and nobody is evicted.
    Frozen(Holder),
    Granted(Terms),
}

impl Claim {
    pub fn terms(&self) -> Option<&Terms> {
        match self {
            Self::Granted(terms) => Some(terms),
            _ => None,
        }
    }

    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Ungranted => None,
            Self::Frozen(holder) => Some(holder.clone()),
            Self::Granted(terms) => Some(terms.holder()),
        }
    }
}

pub fn claim(rules: &Rules, node: &Node) -> Claim {
    if node.is_control_plane() {
        return Claim::Ungranted;
    }
    let grants = rules.grants_over(node);
    let last = node.last_holder();
    if let Some(record) = &node.record {
        let unreadable = |key| rules.unreadable.get(&key);
        let is_granted = |namespace| {
            grants
                .iter()
                .any(|grant| grant.namespaces.contains(namespace))
        };
        let pool_unreadable = match &record.holder {
            Holder::Pool(id) => unreadable(Key::Pool(id.clone())).is_some_and(is_granted),
            Holder::Unclaimed => false,
        };
        if pool_unreadable || unreadable(Key::Grant(record.grant.as_str().into())).is_some() {
            return Claim::Frozen(record.holder.clone());
        }
    }
    let Some(oldest) = grants.first() else {
        return Claim::Ungranted;
    };
    let bids = grants.iter().flat_map(|grant| {
        let pools = grant
            .namespaces
            .iter()
            .flat_map(|namespace| rules.pools_in(namespace));
        pools
            .filter(|pool| pool.nodes.contains(node))
            .map(move |pool| (pool, grant))
    });
    // Of one pool's equal bids the first wins, which is through its oldest grant.
    let winner = bids.min_by_key(|(pool, _)| (last != Some(pool.holder()), pool.seniority()));
    Claim::Granted(Terms {
        pool: winner.map(|(pool, _)| pool.clone()),
        grant: Arc::clone(winner.map_or(oldest, |(_, grant)| grant)),
    })
}

/// A pool, or none for an unclaimed node, clamped by the limits of the grant that it claims through.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub pool: Option<Arc<Pool>>,
    pub grant: Arc<Grant>,
}

impl Terms {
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

    pub fn extra_labels(&self) -> impl Iterator<Item = (&String, &String)> {
        let labels = self.pool.iter().flat_map(|pool| &pool.labels);
        labels.filter(|(key, _)| self.allows_key(key))
    }

    pub fn notice(&self) -> SignedDuration {
        let least = self.grant.limits.min_toleration_seconds;
        seconds(self.eviction().toleration_seconds.max(least).into())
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

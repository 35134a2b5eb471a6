//! What is wrong with a well-formed pool or grant.

use std::{collections::BTreeSet, sync::Arc};

use derive_more::Display;
use itertools::chain;

use super::availability::charged_lead;
use crate::{
    api::{Bystanders, Effect, SpotPolicy, Tier},
    model::{Grant, Name, Node, NodeSet, Pool, is_under, text::list},
    policy::{EffectivePool, World},
};

/// The reservations of further nodes are clamped all the same, but not reported.
const MAX_RESERVED_NODES: usize = 64;

/// One way in which a pool breaks a grant's limits.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[display("{field}: {}NodeGrant {grant} {excess}", excess.lead_in())]
pub struct Violation {
    field: &'static str,
    grant: Name,
    excess: Excess,
}

/// Each message goes on from the grant's name.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
enum Excess {
    #[display(
        "does not allow {_0}; use {}, or ask an admin to add it to limits.effects",
        list(_1)
    )]
    Effect(Effect, Vec<Effect>),
    #[display("allows; set at least {least}")]
    ShortNotice { seconds: u32, least: u32 },
    #[display("does not allow the key {_0}; remove it, or ask an admin to add it to limits.keys")]
    Key(String),
    #[display(
        "does not allow evicting bystanders; use Stay, or ask an admin to add NoExecute to limits.effects"
    )]
    Yield,
    #[display(
        "requires lending to everybody; remove this field, or ask an admin to remove limits.lending"
    )]
    NoLending,
    #[display("lets guests stay for longer; set at least {least}")]
    ShortRun { least: u32 },
    #[display("allows {most}; shorten them, or remove those that are over")]
    LongReservations { hours: u64, most: u32 },
    #[display(
        "does not allow the tier {tier}; use {most}, or ask an admin to raise limits.maxPriority"
    )]
    Tier { tier: Tier, most: Tier },
}

impl Excess {
    /// The words before the grant's name.
    fn lead_in(&self) -> String {
        match self {
            Self::ShortNotice { seconds, .. } => format!("{seconds} is less notice than "),
            Self::LongReservations { hours, .. } => format!(
                "with any notice beyond 5 minutes, they come to {hours} hours in one week, and "
            ),
            _ => String::new(),
        }
    }
}

impl EffectivePool {
    pub fn violations(&self) -> Vec<Violation> {
        let Some(pool) = &self.pool else {
            return Vec::new();
        };
        let limits = &self.grant.limits;
        let effects = (pool.taints.iter())
            .filter(|taint| taint.effect == Effect::NoExecute)
            .map(|taint| ("spec.taints", taint.effect))
            .chain([("spec.effect", pool.effect)])
            .filter(|(_, effect)| !self.allows_effect(*effect))
            .map(|(field, effect)| (field, Excess::Effect(effect, limits.effects.clone())));
        let seconds = pool.eviction.toleration_seconds;
        let least = limits.min_toleration_seconds;
        let short = Excess::ShortNotice { seconds, least };
        let notice = (seconds < least).then_some(("spec.eviction.tolerationSeconds", short));
        let keys = (pool.extra_keys().filter(|(_, key)| !self.allows_key(key)))
            .map(|(field, key)| (field, Excess::Key(key.to_owned())));
        let yields = (pool.eviction.bystanders == Bystanders::Yield && !self.bystanders_yield())
            .then_some(("spec.eviction.bystanders", Excess::Yield));
        let most = limits.max_priority;
        // Nobody need have written the default, so a grant that allows only `low` clamps it in silence.
        let tiers = [
            ("spec.priority.default", pool.priority.default),
            ("spec.priority.memberMax", pool.priority.member_max),
        ]
        .into_iter()
        .filter(|(_, tier)| *tier > most.max(Tier::Normal))
        .map(|(field, tier)| (field, Excess::Tier { tier, most }));
        chain!(
            effects,
            notice,
            yields,
            keys,
            tiers,
            self.lending_excesses(pool)
        )
        .map(|(field, excess)| Violation {
            field,
            grant: self.grant.name.clone(),
            excess,
        })
        .collect()
    }

    fn lending_excesses(&self, pool: &Pool) -> Vec<(&'static str, Excess)> {
        let Some(lending) = self.grant.limits.lending else {
            return Vec::new();
        };
        let least = lending.min_run_seconds;
        let reserved = lending.max_reserved_hours_per_week.and_then(|most| {
            let named: BTreeSet<_> = pool.schedule.nodes().map(String::as_str).collect();
            let nodes = named.into_iter().take(MAX_RESERVED_NODES).map(Some);
            let lead = charged_lead(self.notice());
            let weeks = chain(nodes, [None]).map(|node| pool.schedule.busiest_week(node, lead));
            let hours = weeks.max()?.as_secs().unsigned_abs().div_ceil(3600);
            let excess = Excess::LongReservations { hours, most };
            (hours > most.into()).then_some(("spec.reservations", excess))
        });
        let others = [
            (pool.spot == SpotPolicy::Deny).then_some(("spec.spot.policy", Excess::NoLending)),
            (pool.borrowers.is_some())
                .then_some(("spec.spot.namespaceSelector", Excess::NoLending)),
            (pool.max_run != self.max_run())
                .then_some(("spec.spot.maxRunSeconds", Excess::ShortRun { least })),
        ];
        others.into_iter().flatten().chain(reserved).collect()
    }
}

/// How a pool breaks the limits of the grants that it claims through, or would once their nodes join.
pub fn pool_violations(world: &World, pool: &Arc<Pool>) -> BTreeSet<Violation> {
    let rules = &world.rules;
    let mut grants: Vec<_> = rules.grants_to(&pool.namespace).collect();
    grants.sort_by_key(|grant| (grant.created, &grant.name));
    let mut seen = BTreeSet::new();
    let violations = |grant: &Arc<Grant>| {
        let (pool, grant) = (Some(pool.clone()), grant.clone());
        EffectivePool {
            pool,
            grant,
            maintainers: Box::default(),
        }
        .violations()
    };
    let mut found = BTreeSet::new();
    for grant in &grants {
        let present = world
            .covered_by(&grant.name)
            .filter(|node| pool.nodes.contains(node));
        let absent = (grant.nodes.names()).filter(|name| !world.nodes.contains_key(*name));
        let future = absent.filter(|name| pool.nodes.contains(&Node::named(name)));
        // A node that an older grant covers too is under that grant's limits.
        let before = seen.len();
        seen.extend(present.map(|node| &node.name).chain(future));
        if seen.len() > before {
            found.extend(violations(grant));
        }
    }
    // With no node to go by, a pool is at fault only if no grant would take it.
    if seen.is_empty() && grants.iter().all(|grant| !violations(grant).is_empty()) {
        found.extend(grants.iter().take(1).flat_map(|grant| violations(grant)));
    }
    found
}

/// A label that a grant selects on, and that a kubelet may set on its own node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error(
    "spec.nodeSelector: a kubelet may set the label {0}, so whoever has root on a node can move it into or out of this grant; use nodeNames, or a label under node-restriction.kubernetes.io/"
)]
pub struct UnprotectedLabel(String);

impl UnprotectedLabel {
    pub fn key(&self) -> &str {
        &self.0
    }
}

pub fn unprotected_labels(grant: &Grant) -> BTreeSet<UnprotectedLabel> {
    let NodeSet::Selected(selector) = &grant.nodes else {
        return BTreeSet::new();
    };
    (selector.0.iter())
        .filter(|requirement| kubelet_may_set(&requirement.key))
        .map(|requirement| UnprotectedLabel(requirement.key.clone()))
        .collect()
}

/// The NodeRestriction admission plugin's rule.
fn kubelet_may_set(key: &str) -> bool {
    const ALLOWED: [&str; 10] = [
        "kubernetes.io/hostname",
        "kubernetes.io/arch",
        "kubernetes.io/os",
        "beta.kubernetes.io/arch",
        "beta.kubernetes.io/os",
        "beta.kubernetes.io/instance-type",
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    !(is_under(key, "kubernetes.io") || is_under(key, "k8s.io"))
        || is_under(key, "kubelet.kubernetes.io")
        || is_under(key, "node.kubernetes.io")
        || ALLOWED.contains(&key)
}

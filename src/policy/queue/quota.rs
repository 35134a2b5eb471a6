//! Charging owners' pods to their namespace's quota while they are not on their own pool.
//!
//! Such a pod has an owner class, which the quota leaves out. So Condo keeps a second quota, the
//! **remainder**, at the first one less what it has charged, and the API server holds ordinary pods
//! to that. A pod goes to a shared node only once the remainder is seen to be in force without it.

use std::{collections::BTreeMap, sync::Arc};

use ahash::HashSet;
use k8s_openapi::api::core::v1::ResourceQuotaSpec;

use super::{survey::Survey, units::Waiting};
use crate::{
    api::{Affinity, Tier},
    model::{Name, Node, ObjectKey, Place, Pod, Quantity, Quota, QuotaAmounts, covers_class},
    policy::{Class, Entitlement, World},
};

#[derive(Clone, Debug, PartialEq)]
pub enum QuotaStep {
    Keep(ObjectKey, ResourceQuotaSpec),
    Delete(ObjectKey),
}

pub struct Budgets<'a> {
    world: &'a World,
    by_namespace: BTreeMap<&'a Name, Vec<Budget<'a>>>,
}

struct Budget<'a> {
    quota: &'a Quota,
    remainder: Option<&'a Quota>,
    charged: QuotaAmounts,
}

impl Budget<'_> {
    fn charge(&mut self, pod: &Pod) {
        for (key, amount) in self.quota.demand(pod) {
            let sum = self.charged.entry(key.to_owned()).or_default();
            *sum = sum.plus(amount);
        }
    }

    fn left(&self, key: &str) -> Quantity {
        self.quota.hard[key].minus(self.charged.get(key).copied().unwrap_or_default())
    }

    fn has_room<'p>(&self, pods: impl Iterator<Item = &'p Pod>) -> bool {
        let mut wanted = BTreeMap::<_, Quantity>::new();
        for (key, amount) in pods.flat_map(|pod| self.quota.demand(pod)) {
            let sum = wanted.entry(key).or_default();
            *sum = sum.plus(amount);
        }
        wanted.into_iter().all(|(key, amount)| {
            let counts = [Some(self.quota), self.remainder].into_iter().flatten();
            let used = counts.filter_map(|quota| quota.used.get(key)).max();
            used.is_some_and(|used| used.plus(amount) <= self.left(key))
        })
    }

    /// Whether the API server leaves ordinary pods no more than is left.
    fn is_in_force(&self) -> bool {
        self.charged.is_empty()
            || self.remainder.is_some_and(|remainder| {
                let is_within = |key: &String| {
                    remainder
                        .enforced
                        .get(key)
                        .is_some_and(|hard| *hard <= self.left(key))
                };
                remainder.hard == remainder.enforced
                    && self
                        .charged
                        .keys()
                        .all(|key| is_within(key) && remainder.used.contains_key(key))
            })
    }

    fn step(&self) -> Option<QuotaStep> {
        let hard: QuotaAmounts = self
            .quota
            .hard
            .keys()
            .map(|key| (key.clone(), self.left(key)))
            .collect();
        let scopes = |spec: &ResourceQuotaSpec| (spec.scopes.clone(), spec.scope_selector.clone());
        if self
            .remainder
            .is_some_and(|kept| kept.hard == hard && scopes(&kept.spec) == scopes(&self.quota.spec))
        {
            return None;
        }
        let written = hard.into_iter().map(|(key, amount)| {
            (
                key,
                k8s_openapi::apimachinery::pkg::api::resource::Quantity(amount.to_string()),
            )
        });
        let spec = ResourceQuotaSpec {
            hard: Some(written.collect()),
            ..self.quota.spec.clone()
        };
        Some(QuotaStep::Keep(self.quota.remainder_key(), spec))
    }
}

/// Whether a bound pod's owner class keeps it out of a quota that should count it.
pub fn is_charged(world: &World, pod: &Pod) -> bool {
    let node = pod.node.as_ref().filter(|_| pod.spec.owner_class);
    node.is_some_and(|node| {
        let pool = world.pool_of(node).map(AsRef::as_ref);
        world.nodes.contains_key(node)
            && Entitlement::of_pod(&world.rules, pod).class_on(pool) == Class::Regular
    })
}

impl<'a> Budgets<'a> {
    pub fn new(world: &'a World, survey: &Survey, waiting: &Waiting<'a>) -> Self {
        let default = world
            .rules
            .priorities
            .global_default()
            .map(|class| &*class.metadata.name);
        let mut budgets = Self {
            world,
            by_namespace: BTreeMap::new(),
        };
        for quota in world.quotas.values().filter(|quota| !quota.is_remainder) {
            if covers_class(&quota.spec, default)
                && !covers_class(&quota.spec, Some(Tier::Normal.class_name()))
            {
                let remainder = world.quotas.get(&quota.remainder_key()).map(AsRef::as_ref);
                let budget = Budget {
                    quota,
                    remainder,
                    charged: QuotaAmounts::new(),
                };
                budgets
                    .by_namespace
                    .entry(&quota.key.namespace)
                    .or_default()
                    .push(budget);
            }
        }
        let has_strangers = |node: &&Arc<Node>| {
            let is_member = |namespace: &Name| {
                world
                    .pool_of(&node.name)
                    .is_some_and(|pool| world.rules.is_member(pool, namespace))
            };
            !survey.of(node).owners.iter().all(is_member)
        };
        let nodes = world
            .nodes
            .values()
            .take_while(|_| !world.quotas.is_empty())
            .filter(has_strangers);
        let bound = nodes
            .flat_map(|node| world.pods.on(&node.name))
            .filter(|pod| is_charged(world, pod));
        let coming =
            (waiting.on_their_way.iter()).filter(|(_, release)| release.place == Place::Shared);
        budgets.charge(bound.map(AsRef::as_ref).chain(coming.map(|(pod, _)| *pod)));
        budgets
    }

    fn of(&self, pod: &Pod) -> &[Budget<'a>] {
        let budgets = self
            .by_namespace
            .get(&pod.key.namespace)
            .filter(|_| pod.spec.owner_class);
        budgets.map_or(&[], Vec::as_slice)
    }

    /// A quota that has no room for these pods of one namespace.
    pub fn lacking(&self, pods: &[&Pod]) -> Option<&'a Name> {
        let full = self
            .of(pods[0])
            .iter()
            .find(|budget| !budget.has_room(pods.iter().copied()));
        full.map(|budget| &budget.quota.key.name)
    }

    pub fn charge<'p>(&mut self, pods: impl IntoIterator<Item = &'p Pod>) {
        for pod in pods.into_iter().filter(|pod| pod.spec.owner_class) {
            for budget in self
                .by_namespace
                .get_mut(&pod.key.namespace)
                .into_iter()
                .flatten()
            {
                budget.charge(pod);
            }
        }
    }

    /// Whether a pod that has just been charged may be released.
    pub fn are_in_force(&self, pod: &Pod) -> bool {
        self.of(pod).iter().all(Budget::is_in_force)
    }

    pub fn is_anything_charged(&self) -> bool {
        self.by_namespace
            .values()
            .flatten()
            .any(|budget| !budget.charged.is_empty())
    }

    /// A remainder stays for as long as its namespace has `Overflow` pods. The API server refuses
    /// ordinary pods for the moment between a quota's creation and its first count.
    pub fn steps(&self) -> Vec<QuotaStep> {
        let (mut steps, mut kept) = (Vec::new(), HashSet::default());
        for (namespace, budgets) in &self.by_namespace {
            let may_overflow = || {
                self.world
                    .pods
                    .in_namespace(namespace)
                    .any(|pod| pod.intent().affinity == Affinity::Overflow)
            };
            for budget in budgets {
                if !budget.charged.is_empty() || (budget.remainder.is_some() && may_overflow()) {
                    steps.extend(budget.step());
                    kept.insert(budget.quota.remainder_key());
                }
            }
        }
        let stale = (self.world.quotas.values())
            .filter(|quota| quota.is_remainder && !kept.contains(&quota.key));
        steps.extend(stale.map(|quota| QuotaStep::Delete(quota.key.clone())));
        steps
    }
}

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Holder, Invalid, Labels, NodeSet, PoolId, Schedule, Selector, Taint};
use crate::api::{Affinity, DedicatedNodePool, Effect, Eviction, Qos, SpotPolicy, Strategy};

/// A pool as its owner wrote it, before a grant's limits apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub id: PoolId,
    pub namespace: String,
    pub name: String,
    pub created: Timestamp,
    pub nodes: NodeSet,
    pub effect: Effect,
    pub taints: Vec<Taint>,
    pub labels: Labels,
    pub members: BTreeSet<String>,
    pub affinity: Affinity,
    pub pod_selector: Selector,
    pub strategy: Strategy,
    pub qos: Qos,
    pub spot: SpotPolicy,
    pub max_run: Option<SignedDuration>,
    pub schedule: Schedule,
    pub eviction: Eviction,
}

impl Pool {
    pub fn holder(&self) -> Holder {
        Holder::Pool(self.id.clone())
    }

    /// Orders pools that want the same node: the oldest first, then the lowest id.
    pub fn seniority(&self) -> (Timestamp, &PoolId) {
        (self.created, &self.id)
    }

    pub fn extra_keys(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let taints = self.taints.iter().map(|taint| ("spec.taints", &taint.key));
        taints.chain(self.labels.keys().map(|key| ("spec.labels", key)))
    }
}

impl TryFrom<&DedicatedNodePool> for Pool {
    type Error = Invalid;

    fn try_from(pool: &DedicatedNodePool) -> Result<Self, Invalid> {
        let DedicatedNodePool { metadata, spec, .. } = pool;
        let namespace = metadata.namespace.clone().unwrap_or_default();
        let name = metadata.name.clone().unwrap_or_default();
        let pool = Self {
            id: PoolId::new(&namespace, &name),
            namespace,
            name,
            // One that is yet to be created is younger than all others.
            created: (metadata.creation_timestamp.as_ref()).map_or(Timestamp::MAX, |time| time.0),
            nodes: NodeSet::new(spec.node_names.as_deref(), spec.node_selector.as_ref())?,
            effect: spec.effect,
            taints: (spec.taints.iter())
                .map(|taint| Taint::new(&taint.key, &taint.value, taint.effect))
                .collect(),
            labels: spec.labels.clone(),
            members: spec.member_namespaces.iter().cloned().collect(),
            affinity: spec.placement.affinity,
            pod_selector: (spec.placement.pod_selector.as_ref())
                .map(Selector::from)
                .unwrap_or_default(),
            strategy: spec.placement.strategy,
            qos: spec.placement.qos,
            spot: spec.spot.policy,
            max_run: (spec.spot.max_run_seconds)
                .map(|seconds| SignedDuration::from_secs(seconds.into())),
            schedule: Schedule::new(&spec.reservations)?,
            eviction: spec.eviction.clone(),
        };
        if let Some((field, key)) = pool.extra_keys().find(|(_, key)| is_reserved(key)) {
            return Err(Invalid {
                field: field.to_owned(),
                problem: format!(
                    "the key {key} is reserved; use a prefix of your own, such as example.org/"
                ),
            });
        }
        Ok(pool)
    }
}

/// Whether a label or taint key's prefix is `domain` or one of its subdomains.
pub fn is_under(key: &str, domain: &str) -> bool {
    let rest = key
        .split_once('/')
        .and_then(|(prefix, _)| prefix.strip_suffix(domain));
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn is_reserved(key: &str) -> bool {
    ["kubernetes.io", "k8s.io", "kubecondo.io"]
        .iter()
        .any(|domain| is_under(key, domain))
}

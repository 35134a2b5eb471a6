use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{
        Affinity, DedicatedNodePoolSpec, DedicatedNodePoolStatus, Effect, Eviction, Priority, Qos,
        Queue, SpotPolicy, Strategy,
    },
    model::{
        Holder, Invalid, Labels, MAX_PART, NodeSet, PoolId, RuleMeta, RuleSpec, Schedule, Selector,
        Taint, Toleration, weight,
    },
};

const FIXED_WEIGHT: usize = 4 << 10;
const RESERVATION_WEIGHT: usize = 200;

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
    /// The members that it lists. [`crate::index::Rules::is_member`] knows the others too.
    pub listed_members: BTreeSet<String>,
    pub member_selector: Option<Selector>,
    pub affinity: Affinity,
    pub pod_selector: Selector,
    pub strategy: Strategy,
    pub qos: Qos,
    /// For pods that are confined to it.
    pub site_tolerations: Vec<Toleration>,
    pub priority: Priority,
    pub queue: Queue,
    pub spot: SpotPolicy,
    pub max_run: Option<SignedDuration>,
    /// The namespaces that may borrow it, unless all may.
    pub borrowers: Option<Selector>,
    pub schedule: Schedule,
    pub eviction: Eviction,
    /// From its status: namespaces whose DaemonSets came to name this pool while they were members.
    pub daemon_set_members: BTreeSet<String>,
    /// Roughly how many bytes it takes in memory.
    pub weight: usize,
}

impl Pool {
    /// The most that the pools of one namespace may weigh together.
    pub const NAMESPACE_BUDGET: usize = 8 << 20;
    /// Admission allows half of this. An outage can let more in, and the cache takes no more than this.
    pub const MAX_CACHED: usize = 200;
    pub const OVER_BUDGET: &str = "a namespace may have 100 pools, which may take 8 MiB of the operator's memory, or about 100,000 node names and selector values; delete some, or shorten their lists";

    pub fn holder(&self) -> Holder {
        Holder::Pool(self.id.clone())
    }

    /// Orders pools that want the same node: the oldest first, then the lowest id.
    pub fn seniority(&self) -> (Timestamp, &PoolId) {
        (self.created, &self.id)
    }

    pub fn extra_keys(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let taints = self.taints.iter().map(|taint| ("spec.taints", &*taint.key));
        taints.chain(self.labels.keys().map(|key| ("spec.labels", &**key)))
    }
}

impl RuleSpec for Pool {
    type Written = DedicatedNodePoolSpec;

    fn new(meta: &RuleMeta, spec: DedicatedNodePoolSpec) -> Result<Self, Invalid> {
        let status: DedicatedNodePoolStatus = meta.read_status();
        let mut pool = Self {
            id: meta.pool_id(),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            created: meta.created,
            nodes: NodeSet::new(spec.node_names.as_deref(), spec.node_selector.as_ref())?,
            effect: spec.effect,
            taints: (spec.taints.iter())
                .map(|taint| Taint::new(&taint.key, &taint.value, taint.effect))
                .collect(),
            labels: (spec
                .labels
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())))
            .collect(),
            listed_members: spec.member_namespaces.into_iter().collect(),
            member_selector: spec.member_selector.as_ref().map(Selector::from),
            affinity: spec.placement.affinity,
            pod_selector: (spec.placement.pod_selector.as_ref())
                .map(Selector::from)
                .unwrap_or_default(),
            strategy: spec.placement.strategy,
            qos: spec.placement.qos,
            site_tolerations: spec
                .placement
                .tolerations
                .iter()
                .map(Toleration::from)
                .collect(),
            priority: spec.priority,
            queue: spec.queue,
            spot: spec.spot.policy,
            max_run: (spec.spot.max_run_seconds)
                .map(|seconds| SignedDuration::from_secs(seconds.into())),
            borrowers: (spec.spot.namespace_selector.as_ref().map(Selector::from))
                .filter(|selector| !selector.0.is_empty()),
            schedule: Schedule::new(&spec.reservations)?,
            eviction: spec.eviction,
            daemon_set_members: status.daemon_set_members.into_iter().collect(),
            weight: 0,
        };
        let lists = (
            &pool.nodes,
            &pool.taints,
            &pool.labels,
            (
                &pool.listed_members,
                &pool.member_selector,
                &pool.site_tolerations,
            ),
            (&pool.pod_selector, &pool.borrowers),
            pool.schedule.nodes().collect::<Vec<_>>(),
        );
        pool.weight = weight(&lists) + FIXED_WEIGHT + spec.reservations.len() * RESERVATION_WEIGHT;
        pool.check()?;
        Ok(pool)
    }
}

impl Pool {
    fn check(&self) -> Result<(), Invalid> {
        if let Some((field, key)) = self.extra_keys().find(|(_, key)| is_reserved(key)) {
            return Err(Invalid {
                field: field.to_owned(),
                problem: format!(
                    "the key {key} is reserved; use a prefix of your own, such as example.org/"
                ),
            });
        }
        for toleration in &self.site_tolerations {
            let problem = if toleration.key.is_empty() || is_reserved(&toleration.key) {
                "name one of the site's own taints, such as nvidia.com/gpu"
            } else if toleration.only_value().is_none() && !toleration.value.is_empty() {
                "Exists takes no value; remove the value, or write Equal"
            } else {
                continue;
            };
            return Err(Invalid::new(
                "spec.placement.tolerations",
                format!("{toleration} cannot be used; {problem}"),
            ));
        }
        if self
            .member_selector
            .as_ref()
            .is_some_and(|selector| selector.0.is_empty())
        {
            let problem = "an empty selector would make every namespace a member; add matchLabels or matchExpressions";
            return Err(Invalid::new("spec.memberSelector", problem));
        }
        // These are tried on every namespace, and on every guest.
        let selectors = [
            ("spec.memberSelector", &self.member_selector),
            ("spec.spot.namespaceSelector", &self.borrowers),
        ];
        match selectors
            .iter()
            .find(|(_, selector)| weight(selector) > MAX_PART)
        {
            Some((field, _)) => Err(Invalid::new(
                field,
                "it is too long; give the namespaces one label, and select that",
            )),
            None => Ok(()),
        }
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

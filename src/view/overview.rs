//! Pools, their nodes, and who uses them, from what the operator has published.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use super::Visibility;
use crate::{
    accounting::is_reported,
    api::{
        DedicatedNodePoolStatus, Effect, FailedGpus, GroupUsage, KeptOff, Maintenance, NodeUsage,
        PodNotice, PoolUsage, PreemptibleAgent, Split, SpotStatus, UnavailableNode, Waiting,
    },
    model::{Holder, Pool, Quantity, Rule, Settings, gpu, text},
    policy::{SpotAvailability, World},
    publish::{
        status::is_true,
        usage::{Bounds, pool_usage},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub pools: Vec<PoolView>,
    pub missing_rights: Visibility,
}

#[derive(educe::Educe, Serialize)]
#[educe(Default)]
#[serde(rename_all = "camelCase")]
pub struct PoolView {
    #[educe(Default = Holder::Unclaimed)]
    pub id: Holder,
    pub effect: Effect,
    pub ready: bool,
    pub spot: SpotStatus,
    #[serde(serialize_with = "text::each")]
    pub problems: Vec<Problem>,
    pub node_count: usize,
    pub resources: Shares,
    /// Its GPUs in cards, unless it has one resource of whole cards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cards: Option<Share>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance: Vec<Maintenance>,
    pub groups: Vec<GroupUsage>,
    /// Those that are offline or cordoned come first.
    pub nodes: Vec<NodeView>,
    pub notice_count: usize,
    pub notices: Vec<PodNotice>,
    pub waiting: Waiting,
    /// When the figures last changed. Absent if they were counted just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Time>,
}

#[derive(Default, Serialize)]
pub struct NodeView {
    pub name: String,
    /// Empty if that is not known.
    pub state: String,
    pub model: String,
    pub resources: Shares,
    pub groups: Vec<GroupUsage>,
}

/// By the name of the resource.
pub type Shares = BTreeMap<String, Share>;

/// In cores, bytes or devices.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Share {
    pub allocatable: f64,
    /// Absent if the operator has not published it, and the user may not list all pods.
    #[serde(flatten)]
    pub taken: Option<Taken>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Taken {
    pub owner: f64,
    pub spot: f64,
    pub other: f64,
    pub free: f64,
}

#[derive(Debug, derive_more::Display)]
pub enum Problem {
    #[display("{}", _0.message)]
    Condition(Condition),
    #[display("{}", _0.message)]
    Unavailable(UnavailableNode),
    #[display("{} {}/{} is kept off by {}", _0.kind, _0.namespace, _0.name, _0.taint)]
    KeptOff(KeptOff),
    #[display("memberNamespaces: there is no namespace {}", text::list(_0))]
    AbsentMembers(Vec<String>),
    #[display("{} {}/{} could be preempted by the tier high; give it a PriorityClass", _0.kind, _0.namespace, _0.name)]
    Preemptible(PreemptibleAgent),
    #[display("{} of the GPUs of node {} have failed ({})", _0.count, _0.node, _0.resource)]
    FailedGpus(FailedGpus),
    #[display("The operator has not seen the latest change yet")]
    StaleStatus,
}

impl Problem {
    /// Whether its text can have the name of a pod in it.
    pub fn may_name_a_pod(&self) -> bool {
        match self {
            Self::Condition(condition) => condition.reason == "Blocked",
            Self::KeptOff(KeptOff { kind, .. })
            | Self::Preemptible(PreemptibleAgent { kind, .. }) => kind == "Pod",
            Self::Unavailable(_)
            | Self::AbsentMembers(_)
            | Self::FailedGpus(_)
            | Self::StaleStatus => false,
        }
    }
}

impl PoolView {
    pub fn new(Rule { meta, spec, .. }: &Rule<Pool>, now: Timestamp) -> Self {
        let mut status = meta.pool_status();
        let asked = spec.as_ref().map(|pool| pool.effect);
        let mut view = Self {
            id: Holder::Pool(meta.pool_id()),
            effect: status.effect.or(asked).unwrap_or_default(),
            ready: is_true(&status.conditions, "Ready"),
            spot: status.spot.take().unwrap_or_default(),
            node_count: status.node_count,
            maintenance: std::mem::take(&mut status.maintenance),
            waiting: status.waiting.take().unwrap_or_default(),
            ..Self::default()
        };
        match meta.read_usage() {
            Some(usage) => view.show(usage),
            None => view.show_sizes(&status),
        }
        // The status lags a moment behind `reserve` and `release`, and stands still in an outage.
        let is_behind = meta.generation != status.observed_generation
            || (view.spot.until.as_ref()).is_some_and(|until| until.0 < now);
        if let Some(pool) = spec.as_ref().filter(|_| is_behind) {
            let notice = SignedDuration::from_secs(pool.eviction.toleration_seconds.into());
            let spot = SpotAvailability::new(pool, None, notice, None, &Settings::default(), now);
            (view.spot.open, view.spot.until) = (!spot.is_closed(), spot.until().map(Time));
        }
        view.problems = problems(meta.generation, status);
        view
    }

    pub fn unclaimed(usage: PoolUsage) -> Self {
        let mut view = Self::default();
        (view.ready, view.spot.open) = (true, true);
        view.show(usage);
        view
    }

    fn show(&mut self, usage: PoolUsage) {
        (self.changed, self.node_count) = (usage.changed, usage.node_count);
        (self.resources, self.groups) = (shares(usage.resources), usage.groups);
        self.cards = usage.cards.map(Share::from);
        (self.notice_count, self.notices) = (usage.notice_count, usage.notices);
        self.nodes = usage.nodes.into_iter().map(NodeView::new).collect();
    }

    /// For a status that an earlier release wrote.
    fn show_sizes(&mut self, status: &DedicatedNodePoolStatus) {
        let amounts = (status.allocatable.iter()).filter(|(name, _)| is_reported(name));
        for (name, amount) in amounts {
            let allocatable = amount.parse::<Quantity>().unwrap_or_default().as_f64();
            self.resources.entry(name.clone()).or_default().allocatable = allocatable;
        }
        let node = |name: &String| NodeView {
            name: name.clone(),
            ..NodeView::default()
        };
        self.nodes = status.nodes.iter().map(node).collect();
    }

    pub fn has_figures(&self) -> bool {
        self.resources.values().all(|share| share.taken.is_some())
    }

    /// Whether it lists every node and notice.
    pub fn is_whole(&self) -> bool {
        self.nodes.len() >= self.node_count && self.notices.len() >= self.notice_count
    }

    /// Fills in what was not published, from the nodes and, if it has them all, the pods in `world`.
    pub fn complete(&mut self, world: &World, has_pods: bool) {
        let usage = pool_usage(world, &self.id, Bounds::UNLIMITED);
        if has_pods {
            return self.show(usage);
        }
        self.nodes.retain(|node| !node.state.is_empty());
        let listed: Vec<_> = self.nodes.iter().map(|node| node.name.clone()).collect();
        let others = (usage.nodes.into_iter()).filter(|node| !listed.contains(&node.name));
        for mut node in others.map(NodeView::new) {
            node.groups.clear();
            for share in node.resources.values_mut() {
                share.taken = None;
            }
            self.nodes.push(node);
        }
    }

    /// Its resources as people look for them: GPUs, cores, memory, and then the rest.
    pub fn resource_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.resources.keys().map(String::as_str).collect();
        names.sort_by_key(|name| {
            let is_basic = ["cpu", "memory"].contains(name);
            (!gpu::is_whole(name), !gpu::is_any(name), !is_basic)
        });
        names
    }

    /// Why nothing can start on the node.
    pub fn trouble<'a>(&self, node: &'a NodeView, now: Timestamp) -> Option<&'a str> {
        let is_on = |window: &Maintenance| {
            (window.start.0..window.end.0).contains(&now)
                && (window.node_names.as_ref()).is_none_or(|names| names.contains(&node.name))
        };
        (Some(&*node.state).filter(|state| ["offline", "cordoned"].contains(state))).or(self
            .maintenance
            .iter()
            .any(is_on)
            .then_some("in maintenance"))
    }

    /// Each kind of its GPUs, or else its cores. Those of nodes that are out of service do not count as free.
    pub fn main_resources(&self, now: Timestamp) -> Vec<(&str, Share)> {
        let names = self.resource_names();
        let count = names.iter().filter(|name| gpu::is_any(name)).count().max(1);
        let usable = |name| {
            let mut share = self.resources[name];
            let unusable = (self.nodes.iter())
                .filter(|node| self.trouble(node, now).is_some())
                .filter_map(|node| node.resources.get(name)?.taken);
            if let Some(taken) = &mut share.taken {
                taken.free = unusable
                    .fold(taken.free, |free, down| free - down.free)
                    .max(0.0);
            }
            (name, share)
        };
        names.into_iter().take(count).map(usable).collect()
    }

    pub fn offline(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes.iter().filter(|node| node.state == "offline")
    }

    /// Whether guests may come, in a few words that can follow a comma. `time` puts a time in words.
    pub fn terms(&self, time: impl Fn(&Time) -> String) -> String {
        let until = text::behind(" until ", self.spot.until.as_ref().map(time));
        let whom = if self.spot.restricted {
            "some namespaces' spot pods"
        } else {
            "spot pods"
        };
        let terms = match (self.spot.open, &*self.spot.required_tolerations) {
            _ if self.node_count == 0 => "nothing to lend".to_owned(),
            (true, []) => format!("open to {whom}{until}"),
            (true, taints) => format!("open{until} to {whom} that tolerate {}", text::list(taints)),
            (false, _) if until.is_empty() => "closed to spot pods".to_owned(),
            (false, _) => format!("reserved{until}"),
        };
        match &*self.spot.closed_nodes {
            [] => terms,
            nodes => format!("{terms}, except on {}", text::list(nodes)),
        }
    }
}

impl NodeView {
    fn new(usage: NodeUsage) -> Self {
        Self {
            name: usage.name,
            state: usage.state,
            model: usage.model,
            resources: shares(usage.resources),
            groups: usage.groups,
        }
    }
}

fn problems(generation: i64, status: DedicatedNodePoolStatus) -> Vec<Problem> {
    // A pool that its owner has closed has no problem.
    let failing = status.conditions.into_iter().filter(|condition| {
        condition.status == "False" && !["Denied", "Reserved"].contains(&&*condition.reason)
    });
    // The Ready condition of a pool without nodes already names the first that it lacks.
    let unavailable = (status.unavailable_nodes.into_iter()).skip((status.node_count == 0).into());
    let absent = Some(status.absent_members).filter(|names| !names.is_empty());
    let preemptible = status.preemptible_agents.into_iter();
    itertools::chain!(
        failing.map(Problem::Condition),
        status.failed_gpus.into_iter().map(Problem::FailedGpus),
        unavailable.map(Problem::Unavailable),
        status.kept_off.into_iter().map(Problem::KeptOff),
        absent.map(Problem::AbsentMembers),
        preemptible.map(Problem::Preemptible),
        (generation != status.observed_generation).then_some(Problem::StaleStatus),
    )
    .collect_vec()
}

impl From<Split> for Share {
    fn from(split: Split) -> Self {
        Self {
            allocatable: split.allocatable,
            taken: Some(Taken {
                owner: split.owner,
                spot: split.spot,
                other: split.other,
                free: split.free,
            }),
        }
    }
}

fn shares(resources: BTreeMap<String, Split>) -> Shares {
    (resources.into_iter())
        .map(|(name, split)| (name, split.into()))
        .collect()
}

/// Such as `power, from … to …, on gpu-1`. `time` puts a time in words.
pub fn describe(window: &Maintenance, time: impl Fn(Timestamp) -> String) -> String {
    let nodes = text::behind(", on ", window.node_names.as_ref().map(text::list));
    format!(
        "{}, from {} to {}{nodes}",
        window.name,
        time(window.start.0),
        time(window.end.0)
    )
}

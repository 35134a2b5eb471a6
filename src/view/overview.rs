//! Pools, their nodes, and who uses them.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use super::{Visibility, status::is_true};
use crate::{
    accounting::Usage,
    api::{
        DedicatedNodePoolStatus, Effect, KeptOff, PreemptibleAgent, SpotStatus, UnavailableNode,
        Waiting,
    },
    index::Kind,
    model::{Holder, Name, Node, NodeState, ObjectKey, Reason, Resources, RuleKey, RuleMeta, text},
    policy::{Class, World},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub pools: Vec<PoolView>,
    missing_rights: Visibility,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolView {
    pub id: Holder,
    pub effect: Effect,
    pub ready: bool,
    pub spot: SpotStatus,
    #[serde(serialize_with = "text::each")]
    pub problems: Vec<Problem>,
    pub node_count: usize,
    pub resources: Shares,
    /// Those that are offline or cordoned come first.
    pub nodes: Vec<NodeView>,
    pub notices: Vec<NoticeView>,
    pub waiting: Waiting,
}

#[derive(Serialize)]
pub struct NodeView {
    pub name: Name,
    /// Empty if the user may not read the node.
    pub state: &'static str,
    pub resources: Shares,
}

#[derive(Serialize)]
pub struct NoticeView {
    #[serde(serialize_with = "text::one")]
    pub pod: ObjectKey,
    pub node: Name,
    pub reason: Reason,
    pub deadline: Timestamp,
}

/// By the name of the resource.
pub type Shares = BTreeMap<String, Share>;

/// In cores, bytes or devices.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Share {
    pub allocatable: f64,
    /// Absent unless the user may list all pods.
    #[serde(flatten)]
    pub taken: Option<Taken>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Taken {
    pub owner: f64,
    pub spot: f64,
    pub other: f64,
    pub free: f64,
}

#[derive(Debug)]
pub enum Problem {
    Condition(Condition),
    Unavailable(UnavailableNode),
    KeptOff(KeptOff),
    AbsentMembers(Vec<String>),
    Preemptible(PreemptibleAgent),
    StaleStatus,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(condition) => f.write_str(&condition.message),
            Self::Unavailable(node) => f.write_str(&node.message),
            Self::KeptOff(agent) => write!(
                f,
                "{} {}/{} is kept off by {}",
                agent.kind, agent.namespace, agent.name, agent.taint
            ),
            Self::AbsentMembers(names) => write!(
                f,
                "memberNamespaces: there is no namespace {}",
                text::list(names)
            ),
            Self::Preemptible(agent) => write!(
                f,
                "{} {}/{} could be preempted by the tier high; give it a PriorityClass",
                agent.kind, agent.namespace, agent.name
            ),
            Self::StaleStatus => f.write_str("The operator has not seen the latest change yet"),
        }
    }
}

impl Overview {
    pub fn new(world: &World, visibility: &Visibility, holders: &[Holder], now: Timestamp) -> Self {
        let sees_pods = visibility.sees_all(Kind::POD);
        Self {
            pools: (holders.iter())
                .map(|holder| pool_view(world, holder, sees_pods, now))
                .collect(),
            missing_rights: visibility.clone(),
        }
    }
}

fn pool_view(world: &World, holder: &Holder, sees_pods: bool, now: Timestamp) -> PoolView {
    let pool = world.rules.pool(holder.as_str());
    let meta = match holder {
        Holder::Pool(id) => world.rule_metas.get(&RuleKey::Pool(id.clone())),
        Holder::Unclaimed => None,
    };
    let status: DedicatedNodePoolStatus = meta.map(RuleMeta::read_status).unwrap_or_default();
    let mut nodes: Vec<&Node> = world.held_by(holder).map(AsRef::as_ref).collect();
    nodes.sort_by_key(|node| (node.ready, !node.cordoned));
    let mut spot = status.spot.clone().unwrap_or(SpotStatus {
        open: meta.is_none(),
        ..SpotStatus::default()
    });
    // The status lags a moment behind `reserve` and `release`.
    if let Some(availability) = pool.map(|pool| world.spot_availability(pool, now)) {
        (spot.open, spot.until) = (!availability.is_closed(), availability.until().map(Time));
    }
    let shares_of = |allocatable: &Resources, nodes: &[&Node]| {
        let usage = sees_pods.then(|| Usage::of(world, nodes.iter().copied()));
        shares(allocatable, usage.as_ref())
    };
    let (resources, node_views) = if nodes.is_empty() {
        reported_nodes(&status)
    } else {
        let node_view = |node: &&Node| NodeView {
            name: node.name.clone(),
            state: match node.state() {
                NodeState::Ready => "ready",
                NodeState::Cordoned => "cordoned",
                NodeState::Offline => "offline",
            },
            resources: shares_of(&world.devices.allocatable(node), &[node]),
        };
        let total = shares_of(&world.allocatable(holder), &nodes);
        (total, nodes.iter().map(node_view).collect())
    };
    PoolView {
        id: holder.clone(),
        effect: pool.map(|pool| pool.effect).unwrap_or_default(),
        ready: meta.is_none() || is_true(&status.conditions, "Ready"),
        spot,
        node_count: nodes.len().max(status.node_count),
        resources,
        nodes: node_views,
        notices: notices(world, &nodes),
        waiting: status.waiting.clone().unwrap_or_default(),
        problems: meta.map(|meta| problems(meta, status)).unwrap_or_default(),
    }
}

/// What the pool's status says of its nodes, for a user who may not read them.
fn reported_nodes(status: &DedicatedNodePoolStatus) -> (Shares, Vec<NodeView>) {
    let mut allocatable = Resources::default();
    for (name, amount) in &status.allocatable {
        allocatable.set(name, amount.parse().unwrap_or_default());
    }
    let nodes = status.nodes.iter().map(|name| NodeView {
        name: name.as_str().into(),
        state: "",
        resources: Shares::new(),
    });
    (shares(&allocatable, None), nodes.collect())
}

fn notices(world: &World, nodes: &[&Node]) -> Vec<NoticeView> {
    let mut notices = Vec::new();
    for node in nodes {
        for pod in world.pods.on(&node.name) {
            notices.extend(pod.notice.as_ref().map(|notice| NoticeView {
                pod: pod.key.clone(),
                node: node.name.clone(),
                reason: notice.reason,
                deadline: notice.deadline,
            }));
        }
    }
    notices.sort_by_key(|notice| notice.deadline);
    notices
}

fn problems(meta: &RuleMeta, status: DedicatedNodePoolStatus) -> Vec<Problem> {
    // A pool that its owner has closed has no problem.
    let failing = status.conditions.into_iter().filter(|condition| {
        condition.status == "False" && !["Denied", "Reserved"].contains(&&*condition.reason)
    });
    // The Ready condition of a pool without nodes already names the first that it lacks.
    let unavailable = (status.unavailable_nodes.into_iter()).skip((status.node_count == 0).into());
    (failing.map(Problem::Condition))
        .chain(unavailable.map(Problem::Unavailable))
        .chain(status.kept_off.into_iter().map(Problem::KeptOff))
        .chain(
            Some(status.absent_members)
                .filter(|names| !names.is_empty())
                .map(Problem::AbsentMembers),
        )
        .chain(
            status
                .preemptible_agents
                .into_iter()
                .map(Problem::Preemptible),
        )
        .chain((meta.generation != status.observed_generation).then_some(Problem::StaleStatus))
        .collect()
}

fn shares(allocatable: &Resources, usage: Option<&Usage>) -> Shares {
    let share = |name: &str, allocatable: f64| {
        let taken = usage.map(|usage| {
            let by = |class| usage.requested(class, name).as_f64();
            let (owner, spot) = (by(Class::Owner), by(Class::Spot));
            let other = by(Class::System) + by(Class::Regular);
            let free = (allocatable - owner - spot - other).max(0.0);
            Taken {
                owner,
                spot,
                other,
                free,
            }
        });
        Share { allocatable, taken }
    };
    (allocatable.iter())
        .filter(|(name, _)| {
            ![
                "pods",
                "ephemeral-storage",
                "hugepages-",
                "attachable-volumes-",
            ]
            .iter()
            .any(|dull| name.starts_with(dull))
        })
        .map(|(name, amount)| (name.to_owned(), share(name, amount.as_f64())))
        .collect()
}

//! `kubectl condo status`

mod render;

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
use serde_json::json;

use self::render::render;
use super::{
    output::Output,
    session::{Connection, dns_name},
};
use crate::{
    api::{DedicatedNodePoolStatus, Effect, SpotStatus},
    model::{Holder, Key, Kind, Name, Node, Reason, Resources, Submission},
    policy::{
        Class, World,
        status::{closure_of, is_true},
    },
};

/// Nodes shown for each pool, unless one pool is asked for.
const GLIMPSE: usize = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo status -n vision
  kubectl condo status -A           # where could a spot pod run?
  kubectl condo status gpus -o json")]
pub struct Arguments {
    /// One pool, with all its nodes
    #[arg(value_parser = dns_name)]
    pool: Option<String>,
    /// Every namespace's pools, and unclaimed nodes
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolView {
    id: String,
    effect: Effect,
    ready: bool,
    spot: SpotStatus,
    problems: Vec<String>,
    node_count: usize,
    resources: Shares,
    nodes: Vec<NodeView>,
    notices: Vec<NoticeView>,
}

#[derive(Serialize)]
struct NodeView {
    name: Name,
    state: &'static str,
    resources: Shares,
}

#[derive(Serialize)]
struct NoticeView {
    pod: String,
    node: Name,
    reason: Reason,
    deadline: Timestamp,
}

type Shares = BTreeMap<String, Share>;

/// In cores, bytes or devices.
#[derive(Clone, Copy, Default, Serialize)]
struct Share {
    allocatable: f64,
    /// Absent unless the user may list all pods.
    #[serde(flatten)]
    taken: Option<Taken>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Taken {
    owner: f64,
    spot: f64,
    other: f64,
    free: f64,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut session = connection.open().await?;
    let world = session
        .load(&[Kind::Grant, Kind::Pool, Kind::Node, Kind::Pod])
        .await?;
    ensure!(
        session.is_installed,
        "Condo is not installed in this cluster; `kubectl condo plan` shows what it would do"
    );
    let is_wanted = |id: &str, namespace: &str, name: &str| {
        let is_near = arguments.all_namespaces || namespace == session.namespace;
        arguments.pool.as_ref().map_or(is_near, |wanted| {
            wanted == id || (is_near && wanted == name)
        })
    };
    let mut holders: Vec<_> = (world.submissions.iter())
        .filter_map(|(key, own)| match key {
            Key::Pool(id) if is_wanted(id.as_str(), &own.namespace, &own.name) => {
                Some(Holder::Pool(id.clone()))
            }
            _ => None,
        })
        .chain(
            world
                .holders()
                .filter(|own| **own == Holder::Unclaimed && is_wanted(own.as_str(), "", ""))
                .cloned(),
        )
        .collect();
    holders.sort();
    session.mention_missing_rights();
    let scope = if arguments.all_namespaces {
        String::new()
    } else {
        format!(
            " in namespace {}; -A shows all namespaces",
            session.namespace
        )
    };
    match &arguments.pool {
        Some(pool) if holders.is_empty() => bail!("there is no pool {pool}{scope}"),
        None if holders.is_empty() => eprintln!("No pools found{scope}."),
        _ => {}
    }
    let pools: Vec<_> = holders
        .iter()
        .map(|holder| view(&world, holder, session.sees_all(Kind::Pod)))
        .collect();
    let limit = if arguments.pool.is_some() {
        usize::MAX
    } else {
        GLIMPSE
    };
    let data = json!({"pools": pools, "missingRights": session.missing_rights});
    arguments.output.show(&data, || render(&pools, limit))
}

fn view(world: &World, holder: &Holder, sees_pods: bool) -> PoolView {
    let pool = world.rules.pool(holder.as_str());
    let submission = match holder {
        Holder::Pool(id) => world.submissions.get(&Key::Pool(id.clone())),
        Holder::Unclaimed => None,
    };
    let status: DedicatedNodePoolStatus =
        submission.map(Submission::read_status).unwrap_or_default();
    let mut nodes: Vec<&Node> = world.held_by(holder).map(AsRef::as_ref).collect();
    // Only the first few are shown.
    nodes.sort_by_key(|node| (node.ready, !node.cordoned));
    let mut spot = status.spot.clone().unwrap_or(SpotStatus {
        open: submission.is_none(),
        ..SpotStatus::default()
    });
    // The status lags a moment behind `reserve` and `release`.
    if let Some(closure) = pool.map(|pool| closure_of(world, pool, Timestamp::now())) {
        (spot.open, spot.until) = (!closure.is_closed(), closure.until().map(Time));
    }
    let shares = |nodes: &[&Node]| {
        let (mut allocatable, mut used) =
            (Resources::default(), BTreeMap::<Class, Resources>::new());
        for node in nodes {
            allocatable.add(&node.allocatable);
            for pod in world.pods.on(&node.name) {
                used.entry(Class::of(pod, pool.map(AsRef::as_ref), &world.rules))
                    .or_default()
                    .add(&pod.shape.requests);
            }
        }
        shares(&allocatable, sees_pods.then_some(&used))
    };
    let residents = nodes
        .iter()
        .flat_map(|node| world.pods.on(&node.name).map(move |pod| (node, pod)));
    let mut notices: Vec<_> = (residents
        .filter_map(|(node, pod)| Some((node, pod, pod.notice.as_ref()?))))
    .map(|(node, pod, notice)| NoticeView {
        pod: pod.key.to_string(),
        node: node.name.clone(),
        reason: notice.reason,
        deadline: notice.deadline,
    })
    .collect();
    notices.sort_by_key(|notice| notice.deadline);
    let reported: Resources = serde_json::from_value(json!(status.allocatable)).unwrap_or_default();
    PoolView {
        id: holder.to_string(),
        effect: pool.map(|pool| pool.effect).unwrap_or_default(),
        ready: submission.is_none() || is_true(&status.conditions, "Ready"),
        spot,
        node_count: nodes.len().max(status.node_count),
        resources: if nodes.is_empty() {
            self::shares(&reported, None)
        } else {
            shares(&nodes)
        },
        nodes: if nodes.is_empty() {
            status
                .nodes
                .iter()
                .map(|name| NodeView {
                    name: (**name).into(),
                    state: "",
                    resources: Shares::new(),
                })
                .collect()
        } else {
            nodes
                .iter()
                .map(|node| NodeView {
                    name: node.name.clone(),
                    state: state(node),
                    resources: shares(&[node]),
                })
                .collect()
        },
        problems: submission
            .map(|own| problems(own, &status))
            .unwrap_or_default(),
        notices,
    }
}

fn problems(submission: &Submission, status: &DedicatedNodePoolStatus) -> Vec<String> {
    let failing = status
        .conditions
        .iter()
        .filter(|own| own.status == "False" && !["Denied", "Reserved"].contains(&&*own.reason));
    let kept_off = status.kept_off.iter().map(|own| {
        format!(
            "{} {}/{} is kept off by {}",
            own.kind, own.namespace, own.name, own.taint
        )
    });
    let unavailable = status
        .unavailable_nodes
        .iter()
        .skip((status.node_count == 0).into())
        .map(|own| own.message.clone());
    let mut problems: Vec<_> = failing
        .map(|own| own.message.clone())
        .chain(unavailable)
        .chain(kept_off)
        .collect();
    if submission.generation != status.observed_generation {
        problems.push("The operator has not seen the latest change yet".to_owned());
    }
    problems
}

fn state(node: &Node) -> &'static str {
    match (node.ready, node.cordoned) {
        (false, _) => "offline",
        (true, true) => "cordoned",
        (true, false) => "ready",
    }
}

fn shares(allocatable: &Resources, used: Option<&BTreeMap<Class, Resources>>) -> Shares {
    let shown = allocatable
        .iter()
        .filter(|(name, _)| ["cpu", "memory"].contains(name) || name.contains('/'));
    let share = |name: &str, allocatable: f64| {
        let taken = used.map(|used| {
            let by = |class| used.get(&class).map_or(0.0, |own| own.get(name).as_f64());
            let (owner, spot, other) = (
                by(Class::Owner),
                by(Class::Spot),
                by(Class::System) + by(Class::Regular),
            );
            Taken {
                owner,
                spot,
                other,
                free: (allocatable - owner - spot - other).max(0.0),
            }
        });
        Share { allocatable, taken }
    };
    shown
        .map(|(name, amount)| (name.to_owned(), share(name, amount.as_f64())))
        .collect()
}

//! `kubectl condo status`

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use console::style;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
use serde_json::json;

use super::{
    output::{Output, count, section, table},
    session::{Connection, dns_name},
};
use crate::{
    api::{DedicatedNodePoolStatus, Effect, SpotStatus},
    model::{Holder, Key, Kind, Name, Node, Reason, Resources, Submission},
    policy::{
        Class, World, list,
        status::{closure_of, is_true},
    },
};

const BAR_WIDTH: usize = 10;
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
    arguments.output.show(&json!({"pools": pools, "missingRights": session.missing_rights}), || {
        let mut blocks: Vec<_> = pools.iter().map(|pool| render(pool, limit)).collect();
        if pools.iter().flat_map(|pool| pool.resources.values()).any(|share| share.taken.is_some()) {
            let [owner, spot, other, free] = [0, 1, 2, 3].map(|kind| cells(kind, 1));
            blocks.push(format!("{owner} owner  {spot} spot  {other} other  {free} free; figures are requested/allocatable\n"));
        }
        blocks.join("\n")
    })
}

fn view(world: &World, holder: &Holder, sees_pods: bool) -> PoolView {
    let pool = world.rules.pool(holder.as_str());
    let submission = match holder {
        Holder::Pool(id) => world.submissions.get(&Key::Pool(id.clone())),
        Holder::Unclaimed => None,
    };
    let status: DedicatedNodePoolStatus = submission
        .and_then(|own| serde_json::from_str(&own.status).ok())
        .unwrap_or_default();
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

/// The shapes differ too, so that a bar reads without colour.
fn cells(kind: usize, width: usize) -> String {
    let text = ["█", "▒", "+", "·"][kind].repeat(width);
    [
        style(&text).green(),
        style(&text).yellow(),
        style(&text).magenta(),
        style(&text).dim(),
    ][kind]
        .to_string()
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    clippy::cast_precision_loss,
    reason = "a few cells"
)]
fn bar(resource: &str, share: Share) -> String {
    let (scale, unit) = if resource == "memory" {
        (f64::from(1 << 30), "Gi")
    } else {
        (1.0, "")
    };
    let figure = |amount: f64| (amount / scale * 10.0).round() / 10.0;
    let Some(Taken {
        owner, spot, other, ..
    }) = share.taken
    else {
        return format!("{}{unit}", figure(share.allocatable));
    };
    let edge = |amount: f64| {
        ((amount / share.allocatable * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH)
    };
    let edges = [
        0,
        edge(owner),
        edge(owner + spot),
        edge(owner + spot + other),
        BAR_WIDTH,
    ];
    let bar: String = (0..4)
        .map(|kind| cells(kind, edges[kind + 1] - edges[kind]))
        .collect();
    format!(
        "{bar} {}/{}{unit}",
        figure(owner + spot + other),
        figure(share.allocatable)
    )
}

fn render(pool: &PoolView, limit: usize) -> String {
    let until = pool
        .spot
        .until
        .as_ref()
        .map(|time| format!(" until {}", time.0))
        .unwrap_or_default();
    let spot = match (pool.spot.open, &*pool.spot.required_tolerations) {
        _ if pool.node_count == 0 => "nothing to lend".to_owned(),
        (true, []) => format!("open to spot pods{until}"),
        (true, taints) => format!("open{until} to spot pods that tolerate {}", list(taints)),
        (false, _) if until.is_empty() => "closed to spot pods".to_owned(),
        (false, _) => format!("reserved{until}"),
    };
    let ready = if pool.ready {
        style("Ready").green()
    } else {
        style("not Ready").red()
    };
    let title = format!(
        "{}  {ready}, {}, {}, {spot}\n",
        style(&pool.id).bold(),
        count(pool.node_count, "node"),
        pool.effect
    );
    let row = |name: &str, state: &str, shares: &Shares| {
        let bars = pool.resources.keys().map(|name| {
            shares
                .get(name)
                .map(|share| bar(name, *share))
                .unwrap_or_default()
        });
        [name.to_owned(), state.to_owned()]
            .into_iter()
            .chain(bars)
            .collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = pool
        .nodes
        .iter()
        .take(limit)
        .map(|node| row(&node.name, node.state, &node.resources))
        .collect();
    let hidden = pool.node_count.saturating_sub(rows.len());
    rows.extend((hidden > 0).then(|| vec![format!("({hidden} more)")]));
    if pool.node_count > 1 || pool.nodes.iter().any(|node| node.resources.is_empty()) {
        rows.push(row("total", "", &pool.resources));
    }
    if !rows.is_empty() {
        rows.insert(
            0,
            ["NODE", "STATE"]
                .into_iter()
                .chain(pool.resources.keys().map(String::as_str))
                .map(str::to_uppercase)
                .collect(),
        );
    }
    let notices = pool.notices.iter().take(limit).map(|own| {
        format!(
            "  {} leaves {} at {} ({})",
            own.pod, own.node, own.deadline, own.reason
        )
    });
    let problems = pool
        .problems
        .iter()
        .take(limit)
        .map(|problem| format!("  {problem}"));
    let heading = format!("  {} under notice", count(pool.notices.len(), "pod"));
    [
        title,
        table("  ", &rows),
        section(&heading, notices),
        section("  To know", problems),
    ]
    .concat()
}

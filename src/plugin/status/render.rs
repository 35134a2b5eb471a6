//! Pools as text, with bars.

use console::style;

use crate::{
    model::text::list,
    plugin::output::{count, section, table},
    view::overview::{PoolView, Share, Shares, Taken},
};

const BAR_WIDTH: usize = 10;

/// `limit` is how many nodes, notices and problems each pool shows.
pub(super) fn render(pools: &[PoolView], limit: usize) -> String {
    let mut blocks: Vec<_> = pools.iter().map(|pool| block(pool, limit)).collect();
    let mut shares = pools.iter().flat_map(|pool| pool.resources.values());
    if shares.any(|share| share.taken.is_some()) {
        let [owner, spot, other, free] = [0, 1, 2, 3].map(|kind| cells(kind, 1));
        blocks.push(format!("{owner} owner  {spot} spot  {other} other  {free} free; figures are requested/allocatable\n"));
    }
    blocks.join("\n")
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

fn block(pool: &PoolView, limit: usize) -> String {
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
    let spot = match &*pool.spot.closed_nodes {
        [] => spot,
        nodes => format!("{spot}, except on {}", list(nodes)),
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
    let notices = pool.notices.iter().take(limit).map(|notice| {
        format!(
            "  {} leaves {} at {} ({})",
            notice.pod, notice.node, notice.deadline, notice.reason
        )
    });
    let problems = pool
        .problems
        .iter()
        .take(limit)
        .map(|problem| format!("  {problem}"));
    let heading = format!("  {} under notice", count(pool.notices.len(), "pod"));
    let waiting = (pool.waiting.pods.iter()).map(|pod| {
        format!(
            "  {}/{} since {}: {}",
            pod.namespace, pod.name, pod.since.0, pod.message
        )
    });
    [
        title,
        table("  ", &rows),
        section(
            &format!("  {} waiting", count(pool.waiting.count, "owner")),
            waiting,
        ),
        section(&heading, notices),
        section("  To know", problems),
    ]
    .concat()
}

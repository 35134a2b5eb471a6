//! Pools as text, with bars.

use std::collections::BTreeSet;

use console::{measure_text_width, style};
use jiff::Timestamp;

use crate::{
    api::{GroupUsage, UsageClass},
    model::{
        gpu,
        text::{amount, count, unit},
    },
    plugin::{layout::Layout, output::printable},
    view::{
        freshness::age,
        overview::{PoolView, Share, Shares, Taken, describe},
    },
};

const BAR_WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Renderer {
    pub layout: Layout,
    /// How many nodes, groups, notices and problems each pool shows.
    pub limit: usize,
    pub now: Timestamp,
}

/// The shapes differ too, so that a bar reads without colour.
fn cells(kind: usize, width: usize) -> String {
    let text = style(["█", "▒", "+", "·"][kind].repeat(width));
    match kind {
        0 => text.green(),
        1 => text.yellow(),
        2 => text.magenta(),
        _ => text.dim(),
    }
    .to_string()
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    clippy::cast_precision_loss,
    reason = "a few cells"
)]
fn bar(
    Taken {
        owner, spot, other, ..
    }: Taken,
    allocatable: f64,
) -> String {
    let edge =
        |amount: f64| ((amount / allocatable * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
    let edges = [
        0,
        edge(owner),
        edge(owner + spot),
        edge(owner + spot + other),
        BAR_WIDTH,
    ];
    (0..4)
        .map(|kind| cells(kind, edges[kind + 1].saturating_sub(edges[kind])))
        .collect()
}

fn figures(resource: &str, share: Share, has_bar: bool) -> String {
    let whole = amount(resource, share.allocatable) + unit(resource);
    let Some(taken) = share.taken else {
        return whole;
    };
    let text = format!(
        "{}/{whole}",
        amount(resource, taken.owner + taken.spot + taken.other)
    );
    if has_bar {
        format!("{} {text}", bar(taken, share.allocatable))
    } else {
        text
    }
}

/// A pool's one kind of whole GPU needs no maker's name.
fn headings(resources: &[&str]) -> Vec<String> {
    let kinds = resources.iter().filter(|name| gpu::is_whole(name)).count();
    let heading = |name: &&str| match name.rsplit_once('/') {
        _ if kinds == 1 && gpu::is_whole(name) => "GPU".to_owned(),
        Some((_, short)) if !gpu::is_whole(name) => short.to_uppercase(),
        _ => name.to_uppercase(),
    };
    resources
        .iter()
        .map(|name| printable(&heading(name)))
        .collect()
}

impl Renderer {
    pub fn all(self, pools: &[PoolView]) -> String {
        let mut blocks: Vec<_> = pools.iter().map(|pool| self.pool(pool)).collect();
        if pools
            .iter()
            .any(|pool| pool.node_count > 0 && pool.has_figures())
        {
            let [owner, spot, other, free] = [0, 1, 2, 3].map(|kind| cells(kind, 1));
            let legend = format!(
                "{owner} owner  {spot} spot  {other} other  {free} free; figures are requested/allocatable"
            );
            blocks.push(self.layout.paragraph("", &legend));
        }
        blocks.join("\n")
    }

    fn pool(self, pool: &PoolView) -> String {
        let (layout, limit) = (self.layout, self.limit);
        let models: BTreeSet<_> = (pool.nodes.iter().map(|node| &*node.model))
            .filter(|model| !model.is_empty())
            .collect();
        let notices = pool.notices.iter().take(limit).map(|notice| {
            format!(
                "{} leaves {} at {} ({})",
                notice.pod, notice.node, notice.deadline.0, notice.reason
            )
        });
        let unnamed = (pool.notices.is_empty() && pool.notice_count > 0)
            .then(|| format!("kubectl condo status {} names them", pool.id));
        let waiting = pool.waiting.pods.iter().map(|pod| {
            format!(
                "{}/{} since {}: {}",
                pod.namespace, pod.name, pod.since.0, pod.message
            )
        });
        let changed = (pool.changed.iter().filter(|_| pool.node_count > 0)).map(|time| {
            format!(
                "  {}\n",
                style(format!("Last change {}", age(time.0, self.now))).dim()
            )
        });
        [
            self.title(pool, &models),
            layout.table("  ", self.nodes(pool, models.len() > 1)),
            (if pool.groups.is_empty() { "" } else { "\n" }).to_owned(),
            layout.table("  ", self.groups(pool)),
            layout.section(
                "  ",
                &format!("{} waiting", count(pool.waiting.count, "owner")),
                waiting,
            ),
            layout.section(
                "  ",
                &format!("{} under notice", count(pool.notice_count, "pod")),
                notices.chain(unnamed),
            ),
            layout.section(
                "  ",
                "Maintenance",
                (pool.maintenance.iter()).map(|window| describe(window, |time| time.to_string())),
            ),
            layout.section(
                "  ",
                "To know",
                pool.problems.iter().take(limit).map(ToString::to_string),
            ),
            changed.collect(),
        ]
        .concat()
    }

    fn nodes(self, pool: &PoolView, has_models: bool) -> Vec<Vec<String>> {
        let resources = pool.resource_names();
        let row = |start: [&str; 3], figures: Vec<String>| {
            let start = start.into_iter().take(2 + usize::from(has_models));
            start.map(printable).chain(figures).collect::<Vec<_>>()
        };
        let figures = |shares: &Shares| {
            let cell = |(index, name): (usize, &&str)| {
                Some(figures(name, *shares.get(*name)?, index == 0))
            };
            resources
                .iter()
                .enumerate()
                .map(cell)
                .map(Option::unwrap_or_default)
                .collect()
        };
        let shown = pool.nodes.iter().take(self.limit);
        let mut rows: Vec<_> = shown
            .map(|node| {
                row(
                    [&node.name, &node.state, &node.model],
                    figures(&node.resources),
                )
            })
            .collect();
        let hidden = pool.node_count.saturating_sub(rows.len());
        rows.extend((hidden > 0).then(|| vec![format!("({hidden} more)")]));
        if pool.node_count > 1 || pool.nodes.iter().any(|node| node.resources.is_empty()) {
            rows.push(row(["total", "", ""], figures(&pool.resources)));
        }
        if !rows.is_empty() {
            rows.insert(0, row(["NODE", "STATE", "MODEL"], headings(&resources)));
        }
        rows
    }

    fn groups(self, pool: &PoolView) -> Vec<Vec<String>> {
        let resources = pool.resource_names();
        let row = |usage: &GroupUsage| {
            let class = match usage.class {
                UsageClass::Owner => "owner",
                UsageClass::Spot => "spot",
                UsageClass::Other => "other",
            };
            let figure = |name: &&str| {
                (usage.requests.get(*name)).map_or("-".to_owned(), |requested| {
                    amount(name, *requested) + unit(name)
                })
            };
            [
                printable(&usage.group),
                class.to_owned(),
                usage.pods.to_string(),
            ]
            .into_iter()
            .chain(resources.iter().map(figure))
            .collect()
        };
        let mut rows: Vec<Vec<_>> = pool.groups.iter().take(self.limit).map(row).collect();
        let hidden = pool.groups.len() - rows.len();
        rows.extend((hidden > 0).then(|| vec![format!("({hidden} more)")]));
        if !rows.is_empty() {
            rows.insert(
                0,
                ["GROUP", "AS", "PODS"]
                    .map(str::to_owned)
                    .into_iter()
                    .chain(headings(&resources))
                    .collect(),
            );
        }
        rows
    }

    fn title(self, pool: &PoolView, models: &BTreeSet<&str>) -> String {
        let ready = if pool.ready {
            style("Ready").green()
        } else {
            style("not Ready").red()
        };
        let mut nodes = count(pool.node_count, "node");
        if let (Some(model), 1) = (models.first(), models.len())
            && *model != gpu::UNKNOWN_MODEL
        {
            nodes = format!("{nodes} with {}", printable(model));
        }
        if let Some(cards) = pool.cards {
            nodes = format!("{nodes} (cards: {})", amount("", cards.allocatable));
        }
        let down = pool.offline().count();
        if down > 0 {
            nodes = format!("{nodes}, {}", style(format!("{down} offline")).red());
        }
        let terms = printable(&pool.terms(|time| time.0.to_string()));
        let (head, tail) = (
            format!("{}  {ready}, {nodes}", style(&pool.id).bold()),
            format!("{}, {terms}", pool.effect),
        );
        match format!("{head}, {tail}\n") {
            line if measure_text_width(line.trim_end()) <= self.layout.width => line,
            _ => self.layout.paragraph("", &head) + &self.layout.paragraph("  ", &tail),
        }
    }
}

//! An explanation as text.

use std::collections::HashMap;

use console::style;

use crate::{
    advice::explain::{Explanation, NearMiss, Standing, WayIn},
    index::Kind,
    model::{
        Name,
        text::{behind, list},
    },
    plugin::output::{count, section},
    policy::{Class, placement::Fit},
};

/// With more nodes than this, those that do not fit are grouped by each reason.
const FEW: usize = 20;
const MAX_GROUPS: usize = 12;

pub(super) fn render(explanation: &Explanation) -> String {
    let mut parts = vec![
        format!(
            "{} is {}.\n",
            style(&explanation.subject).bold(),
            meaning(explanation)
        ),
        explanation.queue.as_ref().map(standing).unwrap_or_default(),
        answer(explanation)
            .map(|answer| format!("{answer}\n"))
            .unwrap_or_default(),
        nearest_misses(explanation),
        section("Under notice", &explanation.notice),
        section("Condo adds", &explanation.adds),
        section(
            "Its scheduler",
            explanation.scheduler_name.iter().map(|name| {
                format!("{name}, which may place and preempt by other rules than those below")
            }),
        ),
        section("The scheduler says", &explanation.scheduler),
        section("Warnings", &explanation.warnings),
    ];
    let nodes = &explanation.nodes;
    if explanation.refusal.is_none() && !nodes.is_empty() {
        parts.push(section("Nodes", groups(nodes)));
        let room = explanation
            .room
            .iter()
            .map(|room| format!("on {}, by evicting {}", room.node, list(&room.evicts)));
        parts.push(section("If it has waited 10 s, Condo makes room", room));
        let unknown = format!("Not modelled: {}.", explanation.not_modelled.join(", "));
        parts.push(format!("{}\n", style(unknown).dim()));
    }
    parts.concat()
}

fn meaning(explanation: &Explanation) -> String {
    match (explanation.class, &explanation.way_in) {
        (Class::System, _) => "a system pod, which Condo leaves alone".to_owned(),
                (Class::Spot, _) if explanation.borrows && explanation.node.is_some() => "a borrow pod that is away from its own pool: here it is a guest, and can lose its place".to_owned(),
        (Class::Spot, _) if explanation.borrows => "a borrow pod: an owner on its own pool, and a guest anywhere else".to_owned(),
        (Class::Owner, _) if explanation.borrows => "a borrow pod that is at home: on its own pool it is an owner".to_owned(),
        (Class::Spot, _) => "a spot pod: it may borrow granted nodes, and can be preempted".to_owned(),
        (Class::Owner, _) => "an owner's pod: it may use its pool".to_owned(),
        (Class::Regular, WayIn::SpotLabel) => "a regular pod: to borrow granted nodes, label it kubecondo.io/spot: \"true\"".to_owned(),
        (Class::Regular, WayIn::PoolLabel(pool)) => format!("a regular pod: to use your pool, label it kubecondo.io/pool: {pool}"),
        (Class::Regular, WayIn::SystemNamespace) => "a regular pod, fenced off granted nodes for its keyless toleration: if it is a node agent, an admin can add its namespace to systemNamespaces".to_owned(),
    }
}

fn standing(Standing { pool, entry }: &Standing) -> String {
    let Some(entry) = entry else {
        return format!("It waits in the line {pool}; see: kubectl condo queue\n");
    };
    let time = behind(
        ", and starts by ",
        entry.starts_by.as_ref().map(|time| time.0),
    );
    format!(
        "{} is number {} in the line {pool}{time}. {}.\n",
        entry.workload, entry.position, entry.message
    )
}

fn answer(explanation: &Explanation) -> Option<String> {
    let nodes = &explanation.nodes;
    if let Some(refusal) = &explanation.refusal {
        return Some(if explanation.is_workload {
            format!("Its next pod would be refused: {refusal}")
        } else {
            format!("It is refused: {refusal}")
        });
    } else if let Some(node) = &explanation.node {
        return Some(format!("It is bound to {node}."));
    }
    let fitting = nodes.iter().filter(|node| node.fits).count();
    let caveat = if explanation.missing_rights.sees_all(Kind::POD) {
        ""
    } else {
        ", as far as you may see"
    };
    let preempting = nodes.iter().filter(|node| !node.victims.is_empty());
    let remedy = match (preempting.count(), &explanation.room) {
        (0, None) => String::new(),
        (0, Some(room)) => format!(", but Condo would make room on {}", room.node),
        (preempting, _) => format!(", but on {preempting} after preemption"),
    };
    let all = count(nodes.len(), "node");
    (!nodes.is_empty()).then(|| format!("It fits on {fitting} of {all}{remedy}{caveat}."))
}

fn nearest_misses(explanation: &Explanation) -> String {
    let line = |miss: &NearMiss| {
        let fit = explanation.nodes.iter().find(|fit| fit.name == miss.node)?;
        let others = (!miss.in_the_way.is_empty()).then(|| list(&miss.in_the_way));
        let (obstacles, others) = (list(&fit.obstacles), behind("; in the way: ", others));
        Some(format!("Near miss on {}: {obstacles}{others}\n", miss.node))
    };
    explanation.nearest_misses.iter().filter_map(line).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Outcome {
    Fits,
    Preempts,
    DoesNotFit,
}

/// What is said of a node: the outcome, and the lines below it.
type Account = (Outcome, Vec<String>);

fn words(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// Lines for the nodes, with those together of which the same is said.
fn groups(nodes: &[Fit]) -> Vec<String> {
    let mut groups: Vec<(Account, Vec<&Name>)> = Vec::new();
    let mut indexes = HashMap::new();
    for node in nodes {
        let preempts = match &*node.victims {
            [] => None,
            victims if nodes.len() <= FEW => Some(format!("it would preempt {}", list(victims))),
            [unnamed] if unnamed.namespace.is_empty() => {
                Some(format!("it would preempt {unnamed}"))
            }
            victims => Some(format!("it would preempt {}", count(victims.len(), "pod"))),
        };
        let accounts = match preempts {
            _ if node.fits => vec![(Outcome::Fits, words(&node.preferences))],
            Some(preempts) => {
                let lines = [
                    words(&node.obstacles),
                    vec![preempts],
                    words(&node.preferences),
                ];
                vec![(Outcome::Preempts, lines.concat())]
            }
            None if nodes.len() <= FEW => vec![(Outcome::DoesNotFit, words(&node.obstacles))],
            // Five hundred pools would make five hundred groups, so this form names none.
            None => (node.obstacles.iter())
                .map(|obstacle| (Outcome::DoesNotFit, vec![obstacle.in_general()]))
                .collect(),
        };
        for account in accounts {
            let index = *indexes.entry(account.clone()).or_insert(groups.len());
            if index == groups.len() {
                groups.push((account, Vec::new()));
            }
            if groups[index].1.last() != Some(&&node.name) {
                groups[index].1.push(&node.name);
            }
        }
    }
    groups.sort_by_key(|((outcome, _), names)| (*outcome, std::cmp::Reverse(names.len())));
    let mut lines = Vec::new();
    for verdict in groups.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        for ((outcome, details), names) in verdict.iter().take(MAX_GROUPS) {
            let mark = match outcome {
                Outcome::Fits => style("✓").green(),
                Outcome::Preempts => style("!").yellow(),
                Outcome::DoesNotFit => style("✗").red(),
            };
            lines.push(format!("{mark} {}", list(names)));
            lines.extend(details.iter().map(|detail| format!("    {detail}")));
        }
        if let more @ 1.. = verdict.len().saturating_sub(MAX_GROUPS) {
            lines.push(format!(
                "  and {more} more such groups; -o json has every node"
            ));
        }
    }
    lines
}

//! An explanation as text.

use console::style;

use super::Explanation;
use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::Name,
    plugin::output::{count, section},
    policy::{
        Class,
        fit::{Fit, NOT_MODELLED},
        list,
    },
};

/// With more nodes than this, those that do not fit are grouped by each reason.
const FEW: usize = 20;
const MAX_GROUPS: usize = 12;

pub(super) fn render(explanation: &Explanation, sees_pods: bool) -> String {
    let meaning = match explanation.class {
        Class::System => "a system pod, which Condo leaves alone",
        Class::Spot => "a spot pod: it may borrow granted nodes, and can be preempted",
        Class::Owner => "an owner's pod: it may use its pool",
        Class::Regular => {
            "a regular pod: to borrow granted nodes, label it kubecondo.io/spot: \"true\""
        }
    };
    let mut parts = vec![
        format!("{} is {meaning}.\n", style(&explanation.subject).bold()),
        explanation
            .node
            .as_ref()
            .map(|node| format!("It is bound to {node}.\n"))
            .unwrap_or_default(),
        section("Under notice", &explanation.notice),
        section("It is refused", &explanation.refusal),
        section("Condo adds", &explanation.adds),
        section("The scheduler says", &explanation.scheduler),
        section("Warnings", &explanation.warnings),
    ];
    let nodes = &explanation.nodes;
    if explanation.refusal.is_none() && !nodes.is_empty() {
        let fitting = nodes.iter().filter(|node| node.fits).count();
        let caveat = if sees_pods {
            ""
        } else {
            ", counting only the pods that you may see"
        };
        let heading = format!(
            "It fits on {fitting} of {}{caveat}",
            count(nodes.len(), "node")
        );
        parts.push(section(&heading, groups(nodes)));
        parts.push(format!(
            "{}\n",
            style(format!("Not modelled: {}.", NOT_MODELLED.join(", "))).dim()
        ));
    }
    parts.concat()
}

/// Whether a pod fits (0), would preempt (1) or does not fit (2), and the details.
type Story = (u8, Vec<String>);

/// Lines for the nodes, with those that have the same story together.
fn groups(nodes: &[Fit]) -> Vec<String> {
    let mut groups: Vec<(Story, Vec<&Name>)> = Vec::new();
    for node in nodes {
        let preempts = match &*node.preempts {
            [] => None,
            victims if nodes.len() <= FEW => Some(format!("it would preempt {}", list(victims))),
            victims => Some(format!("it would preempt {}", count(victims.len(), "pod"))),
        };
        let stories = match preempts {
            _ if node.fits => vec![(0, node.preferences.clone())],
            Some(preempts) => vec![(
                1,
                [&node.reasons[..], &[preempts], &node.preferences].concat(),
            )],
            None if nodes.len() <= FEW => vec![(2, node.reasons.clone())],
            None => node
                .reasons
                .iter()
                .map(|reason| (2, vec![without_pool(reason)]))
                .collect(),
        };
        for story in stories {
            match groups.iter_mut().find(|(known, _)| *known == story) {
                Some((_, names)) if names.last() == Some(&&node.name) => {}
                Some((_, names)) => names.push(&node.name),
                None => groups.push((story, vec![&node.name])),
            }
        }
    }
    groups.sort_by_key(|((rank, _), names)| (*rank, std::cmp::Reverse(names.len())));
    let mut lines = Vec::new();
    for verdict in groups.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        for ((rank, details), names) in verdict.iter().take(MAX_GROUPS) {
            let mark = [style("✓").green(), style("!").yellow(), style("✗").red()]
                [usize::from(*rank)]
            .clone();
            lines.push(format!("{mark} {}", list(names)));
            lines.extend(details.iter().map(|detail| format!("    {detail}")));
        }
        lines.extend((verdict.len() > MAX_GROUPS).then(|| {
            format!(
                "  and {} more such groups; -o json has every node",
                verdict.len() - MAX_GROUPS
            )
        }));
    }
    lines
}

/// Five hundred pools would make five hundred groups.
fn without_pool(reason: &str) -> String {
    let ours = [POOL_TAINT, CLOSED_TAINT]
        .into_iter()
        .find(|key| reason.starts_with(&format!("taint {key}=")));
    match ours.zip(reason.split_once(": ")) {
        Some((key, (_, meaning))) => format!("taint {key}: {meaning}"),
        None => reason.to_owned(),
    }
}

//! An explanation as text.

use console::style;

use crate::{
    index::Kind,
    model::{Name, text::list},
    plugin::output::{count, section},
    policy::{Class, fit::Fit},
    view::explain::Explanation,
};

/// With more nodes than this, those that do not fit are grouped by each reason.
const FEW: usize = 20;
const MAX_GROUPS: usize = 12;

pub(super) fn render(explanation: &Explanation) -> String {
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
        let fitting = nodes.iter().filter(|node| node.fits).count();
        let caveat = if explanation.missing_rights.sees_all(Kind::POD) {
            ""
        } else {
            ", as far as you may see"
        };
        let heading = format!(
            "It fits on {fitting} of {}{caveat}",
            count(nodes.len(), "node")
        );
        parts.push(section(&heading, groups(nodes)));
        let room = explanation
            .room
            .iter()
            .map(|room| format!("on {}, by evicting {}", room.node, list(&room.evicts)));
        parts.push(section("If it has waited 10 s, Condo makes room", room));
        parts.push(format!(
            "{}\n",
            style(format!(
                "Not modelled: {}.",
                explanation.not_modelled.join(", ")
            ))
            .dim()
        ));
    }
    parts.concat()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
            Some(preempts) => vec![(
                Outcome::Preempts,
                [
                    words(&node.obstacles),
                    vec![preempts],
                    words(&node.preferences),
                ]
                .concat(),
            )],
            None if nodes.len() <= FEW => vec![(Outcome::DoesNotFit, words(&node.obstacles))],
            // Five hundred pools would make five hundred groups, so this form names none.
            None => node
                .obstacles
                .iter()
                .map(|obstacle| (Outcome::DoesNotFit, vec![format!("{obstacle:#}")]))
                .collect(),
        };
        for account in accounts {
            match groups.iter_mut().find(|(known, _)| *known == account) {
                Some((_, names)) if names.last() == Some(&&node.name) => {}
                Some((_, names)) => names.push(&node.name),
                None => groups.push((account, vec![&node.name])),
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
        lines.extend((verdict.len() > MAX_GROUPS).then(|| {
            format!(
                "  and {} more such groups; -o json has every node",
                verdict.len() - MAX_GROUPS
            )
        }));
    }
    lines
}

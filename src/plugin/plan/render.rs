//! A plan as text.

use std::collections::BTreeMap;

use crate::{
    advice::plan::{Item, Plan},
    model::{Taint, text::list},
    plugin::output::{count, section},
};

const MAX_LINES: usize = 50;

pub(super) fn render(plan: &Plan) -> String {
    let mut by_outcome: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in &plan.nodes {
        let taints: Vec<_> = node.taints.iter().map(Taint::to_string).collect();
        by_outcome
            .entry((&node.pool, taints))
            .or_default()
            .push(&node.name);
    }
    let nodes = by_outcome.iter().map(|((pool, taints), names)| match pool {
        Some(pool) => format!("{} → {pool}, with {}", list(names), taints.join(", ")),
        None => format!("{} → open to everybody again", list(names)),
    });
    let agents = (plan.kept_off.iter().filter(|agent| !agent.nodes.is_empty())).map(|agent| {
        let blocks = if agent.blocks_no_execute && agent.must_leave.is_empty() {
            ", and holds NoExecute back"
        } else {
            ""
        };
        let setting = (agent.needs_system_namespace.as_ref()).map(|namespace| {
            format!("if it is a node agent, and only admins can write to {namespace}, add that to the chart's systemNamespaces, and ")
        });
        let setting = setting.unwrap_or_default();
        format!(
            "{} is kept off {}{blocks}; {setting}add to its tolerations: {}",
            agent.object,
            list(&agent.nodes),
            list(&agent.tolerations)
        )
    });
    let strays = (plan.kept_off.iter().filter(|agent| !agent.must_leave.is_empty())).map(|agent| {
        format!(
            "{} is a user's or another group's, and holds NoExecute back on {}; give it a node selector that leaves those nodes out",
            agent.object,
            list(&agent.must_leave)
        )
    });
    let lines = |items: &[Item]| {
        items
            .iter()
            .map(|item| format!("{}: {}", item.object, item.finding))
            .collect::<Vec<_>>()
    };
    let sections = [
        ("Nodes that would be marked", nodes.collect()),
        ("Refused", lines(&plan.refused)),
        ("Evicted", lines(&plan.evicted)),
        ("Stranded", lines(&plan.stranded)),
        ("Node agents", agents.chain(strays).collect()),
        ("Warnings", lines(&plan.warnings)),
    ];
    let sections = sections.map(|(heading, lines): (_, Vec<String>)| {
        let more = (lines.len() > MAX_LINES)
            .then(|| format!("and {} more; -o json has all", lines.len() - MAX_LINES));
        section(heading, lines.into_iter().take(MAX_LINES).chain(more))
    });
    if !plan.missing_rights.missing().is_empty() {
        return format!(
            "{}This plan is incomplete: there may be more, among what you may not see. Nothing was written.\n",
            sections.concat()
        );
    }
    format!(
        "{}Plan: {} to mark, {} refused, {} evicted, {} stranded, {} kept off. Nothing was written.\n",
        sections.concat(),
        count(plan.nodes.len(), "node"),
        plan.refused.len(),
        plan.evicted.len(),
        plan.stranded.len(),
        count(plan.kept_off.len(), "node agent"),
    )
}

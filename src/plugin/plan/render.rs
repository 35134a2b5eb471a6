//! A plan as text.

use std::collections::BTreeMap;

use super::{Item, Plan};
use crate::{
    plugin::output::{count, section},
    policy::list,
};

const MAX_LINES: usize = 50;

impl Plan {
    pub(super) fn render(&self) -> String {
        let mut by_outcome: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in &self.nodes {
            by_outcome
                .entry((&node.pool, &node.taints))
                .or_default()
                .push(&node.name);
        }
        let nodes = by_outcome.iter().map(|((pool, taints), names)| match pool {
            Some(pool) => format!("{} → {pool}, with {}", list(names), taints.join(", ")),
            None => format!("{} → open to everybody again", list(names)),
        });
        let agents = self.kept_off.iter().map(|agent| {
            let blocks = if agent.blocks_no_execute {
                ", and holds NoExecute back"
            } else {
                ""
            };
            format!(
                "{} is kept off {}{blocks}; add to its tolerations: {}",
                agent.object,
                list(&agent.nodes),
                list(&agent.tolerations)
            )
        });
        let lines = |items: &[Item]| {
            items
                .iter()
                .map(|item| format!("{}: {}", item.object, item.message))
                .collect::<Vec<_>>()
        };
        let sections = [
            ("Nodes that would be marked", nodes.collect()),
            ("Refused", lines(&self.refused)),
            ("Evicted", lines(&self.evicted)),
            ("Stranded", lines(&self.stranded)),
            ("Node agents", agents.collect()),
            ("Warnings", lines(&self.warnings)),
        ];
        let sections = sections.map(|(heading, lines): (_, Vec<String>)| {
            let more = (lines.len() > MAX_LINES)
                .then(|| format!("and {} more; -o json has all", lines.len() - MAX_LINES));
            section(heading, lines.into_iter().take(MAX_LINES).chain(more))
        });
        if !self.missing_rights.is_empty() {
            return format!(
                "{}This plan is incomplete: there may be more, among what you may not see. Nothing was written.\n",
                sections.concat()
            );
        }
        format!(
            "{}Plan: {} to mark, {} refused, {} evicted, {} stranded, {} kept off. Nothing was written.\n",
            sections.concat(),
            count(self.nodes.len(), "node"),
            self.refused.len(),
            self.evicted.len(),
            self.stranded.len(),
            count(self.kept_off.len(), "node agent"),
        )
    }
}

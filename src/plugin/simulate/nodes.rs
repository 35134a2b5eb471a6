//! Reads which group has which machines.

use std::{collections::HashMap, path::Path};

use anyhow::{anyhow, bail};

use super::table::{Column, Flaw, Row, Table};
use crate::replay::Group;

const COLUMNS: [&str; 3] = ["group", "nodes", "gpus_per_node"];
const WANTED: &str = "a CSV with the columns group, nodes and gpus_per_node";
/// The most that Kubernetes supports.
const MAX_NODES: usize = 5000;
const MAX_GROUPS: usize = 5000;
const MAX_GPUS_PER_NODE: u32 = 256;

#[derive(Default)]
pub struct Site {
    pub groups: Vec<Group>,
    places: HashMap<String, usize>,
}

/// Slurm ignores the case of a name, and a spreadsheet drops the zeros before a number.
pub fn identity(name: &str) -> String {
    name.parse::<u64>()
        .map_or_else(|_| name.to_lowercase(), |number| number.to_string())
}

impl Site {
    pub fn place_of(&self, group: &str) -> Option<usize> {
        self.places.get(&identity(group)).copied()
    }

    /// Every row counts towards the answer, so none is left out.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut table = Table::open(path, &COLUMNS, WANTED)?;
        let [group, nodes, gpus] = COLUMNS.map(|name| table.required(&[name], WANTED));
        let (columns, name, mut site) =
            ([group?, nodes?, gpus?], table.name.clone(), Self::default());
        if let Some(line) = table.strays.first() {
            bail!("{name}, line {line}: this row is above the header; move the header up");
        }
        while let Some(row) = table.next_row()? {
            site.add(&row, columns).map_err(|flaw| match flaw {
                Flaw::Row(cause) => anyhow!(
                    "{name}, line {}: {cause}; correct or remove that row",
                    row.line
                ),
                Flaw::File(cause) => anyhow!("{name}, line {}: {cause}", row.line),
            })?;
        }
        if !site.groups.iter().any(Group::is_owner) {
            bail!("{name} has no machines; give at least one group some nodes");
        }
        Ok(site)
    }

    fn add(&mut self, row: &Row<'_>, [group, nodes, gpus]: [Column; 3]) -> Result<(), Flaw> {
        let name = row.text(group)?;
        if ["total", "totals", "grand total", "sum"].contains(&&*identity(name)) {
            return Err(Flaw::Row(format!("{name} would count every machine twice")));
        } else if name.is_empty() {
            return Err(Flaw::Row("group is empty".to_owned()));
        }
        row.check_width()?;
        let count = row.count(nodes)? as usize;
        let size = if count == 0 { 1 } else { row.count(gpus)? };
        let so_far: usize = self.groups.iter().map(|group| group.nodes.len()).sum();
        if !(1..=MAX_GPUS_PER_NODE).contains(&size) {
            return Err(Flaw::Row(format!(
                "gpus_per_node is not from 1 to {MAX_GPUS_PER_NODE}"
            )));
        } else if so_far + count > MAX_NODES || self.groups.len() >= MAX_GROUPS {
            return Err(Flaw::File(format!(
                "the site is over the limit of {MAX_NODES} nodes or {MAX_GROUPS} groups; leave some out"
            )));
        }
        let place = *self.places.entry(identity(name)).or_insert_with(|| {
            self.groups.push(Group {
                name: name.to_owned(),
                nodes: Vec::new(),
            });
            self.groups.len() - 1
        });
        self.groups[place]
            .nodes
            .extend(std::iter::repeat_n(size, count));
        Ok(())
    }
}

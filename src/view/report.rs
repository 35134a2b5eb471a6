//! What each group, pool, GPU model, namespace or user came to in some months.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    accounting::{add_hours, carry_over, sum_where},
    api::{Amounts, Hours, UsageReportSpec},
    model::gpu,
};

/// Unclaimed nodes lend under this name.
pub const NO_GROUP: &str = "(unclaimed)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Dimension {
    #[default]
    Group,
    Pool,
    Model,
    Namespace,
    User,
}

impl Dimension {
    /// Whether its rows are about somebody's pods, wherever those ran.
    pub fn has_pods(self) -> bool {
        !matches!(self, Self::Pool | Self::Model)
    }

    pub fn has_machines(self) -> bool {
        !matches!(self, Self::Namespace | Self::User)
    }
}

/// Sums reports, one at a time.
#[derive(Default)]
pub struct Summary {
    by: Dimension,
    rows: BTreeMap<String, Sums>,
}

#[derive(Default)]
struct Sums {
    /// On its own nodes.
    home: Hours,
    /// What its pods had, on anybody's nodes.
    away: Hours,
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(skip)]
    pub name: String,
    pub gpu_hours_owned: f64,
    pub gpu_hours_used: f64,
    pub gpu_hours_lent: f64,
    pub gpu_hours_borrowed: f64,
    pub cpu_hours_owned: f64,
    pub cpu_hours_used: f64,
    pub cpu_hours_lent: f64,
    pub cpu_hours_borrowed: f64,
    pub gpu_hours_offered: f64,
    pub cpu_hours_offered: f64,
    pub gpu_hours_cut_short: f64,
    pub preemptions: u32,
    pub hours_waited: f64,
    /// Every resource, such as memory and MIG slices.
    pub hours: BTreeMap<&'static str, Amounts>,
}

impl Summary {
    pub fn new(by: Dimension) -> Self {
        Self {
            by,
            rows: BTreeMap::new(),
        }
    }

    fn row(&mut self, name: &str) -> &mut Sums {
        self.rows.entry(name.to_owned()).or_default()
    }

    pub fn add(&mut self, report: &UsageReportSpec) {
        let mut report = report.clone();
        carry_over(&mut report);
        match self.by {
            Dimension::Pool => add_hours(&mut self.row(&report.pool).home, &report.total),
            Dimension::Model => {
                for (model, hours) in &report.models {
                    add_hours(&mut self.row(&gpu::model_name(model)).home, hours);
                }
            }
            Dimension::Namespace => self.add_tenants(&report.namespaces),
            Dimension::User => {}
            Dimension::Group => {
                let lender = if report.group.is_empty() {
                    NO_GROUP
                } else {
                    &report.group
                };
                add_hours(&mut self.row(lender).home, &report.total);
                self.add_tenants(&report.groups);
            }
        }
    }

    /// Adds what the pods of some groups, namespaces or users have had.
    pub fn add_tenants(&mut self, tenants: &BTreeMap<String, Hours>) {
        for (name, hours) in tenants {
            if !(hours.owner.is_empty() && hours.lent.is_empty()) {
                add_hours(&mut self.row(name).away, hours);
            }
        }
    }

    /// `gpus` are the resources that count as GPUs. By default, cards do.
    pub fn rows(&self, gpus: &[String]) -> Vec<Row> {
        let row = |(name, Sums { home, away }): (&String, &Sums)| {
            let gpu = |amounts| sum_where(amounts, |name| is_gpu(gpus, name));
            let cpu = |amounts| sum_where(amounts, |name| name == "cpu");
            let pods = if self.by.has_pods() { away } else { home };
            let columns = [
                ("owned", &home.allocatable),
                ("used", &pods.owner),
                ("offered", &home.offered),
                ("lent", &home.lent),
                ("borrowed", &away.lent),
            ];
            Row {
                name: name.clone(),
                gpu_hours_owned: gpu(&home.allocatable),
                gpu_hours_used: gpu(&pods.owner),
                gpu_hours_lent: gpu(&home.lent),
                gpu_hours_borrowed: gpu(&away.lent),
                cpu_hours_owned: cpu(&home.allocatable),
                cpu_hours_used: cpu(&pods.owner),
                cpu_hours_lent: cpu(&home.lent),
                cpu_hours_borrowed: cpu(&away.lent),
                gpu_hours_offered: gpu(&home.offered),
                cpu_hours_offered: cpu(&home.offered),
                gpu_hours_cut_short: gpu(&pods.cut_short),
                preemptions: pods.preemptions,
                hours_waited: pods.waited,
                hours: columns
                    .map(|(column, amounts)| (column, amounts.clone()))
                    .into(),
            }
        };
        self.rows.iter().map(row).collect()
    }
}

fn is_gpu(named: &[String], resource: &str) -> bool {
    if named.is_empty() {
        gpu::is_whole(resource)
    } else {
        named.iter().any(|name| name == resource)
    }
}

//! A report's rows as CSV and as data.

use serde_json::{Value, json};

use super::report::{Dimension, Row};
use crate::model::Month;

/// The name of a column, which is its JSON field in snake case, and its figure.
pub type Column = (&'static str, fn(&Row) -> f64);

pub const COLUMNS: [Column; 10] = [
    ("gpu_hours_lent", |row| row.gpu_hours_lent),
    ("gpu_hours_borrowed", |row| row.gpu_hours_borrowed),
    ("cpu_hours_lent", |row| row.cpu_hours_lent),
    ("cpu_hours_borrowed", |row| row.cpu_hours_borrowed),
    ("gpu_hours_owned", |row| row.gpu_hours_owned),
    ("gpu_hours_used", |row| row.gpu_hours_used),
    ("cpu_hours_owned", |row| row.cpu_hours_owned),
    ("cpu_hours_used", |row| row.cpu_hours_used),
    ("gpu_hours_cut_short", |row| row.gpu_hours_cut_short),
    ("preemptions", |row| row.preemptions.into()),
];
pub struct Sheet {
    pub month: Month,
    pub by: Dimension,
    pub rows: Vec<Row>,
}

impl Sheet {
    pub fn key(&self) -> &'static str {
        match self.by {
            Dimension::Group => "group",
            Dimension::Pool => "pool",
            Dimension::Model => "model",
        }
    }

    pub fn json(&self) -> Value {
        let row = |row: &Row| {
            let mut fields = json!(row);
            fields[self.key()] = json!(row.name);
            fields
        };
        let rows: Value = self.rows.iter().map(row).collect();
        json!({"month": self.month.to_string(), format!("{}s", self.key()): rows})
    }

    pub fn csv(&self) -> anyhow::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(
            [self.key()]
                .into_iter()
                .chain(COLUMNS.iter().map(|(name, _)| *name)),
        )?;
        for row in &self.rows {
            // A spreadsheet would run a name that begins like a formula.
            let quote = if row.name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                "'"
            } else {
                ""
            };
            let figures = COLUMNS.iter().map(|(name, figure)| {
                format!(
                    "{:.*}",
                    if name.contains("hours") { 3 } else { 0 },
                    figure(row)
                )
            });
            writer.write_record([format!("{quote}{}", row.name)].into_iter().chain(figures))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

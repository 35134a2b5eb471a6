//! A report's rows as a table, as CSV and as data.

use serde_json::{Value, json};

use crate::{
    model::Month,
    plugin::output::{printable, table},
    view::report::{Dimension, Row},
};

/// The name of a column, which is its JSON field in snake case, and its figure.
type Column = (&'static str, fn(&Row) -> f64);

/// The first four are all that Prometheus can tell.
const COLUMNS: [Column; 10] = [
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
const ESTIMATED: usize = 4;

pub struct Sheet {
    /// `None` for an estimate.
    pub month: Option<Month>,
    pub by: Dimension,
    pub rows: Vec<Row>,
}

impl Sheet {
    pub fn estimate(rows: Vec<Row>) -> Self {
        Self {
            month: None,
            by: Dimension::Group,
            rows,
        }
    }

    fn key(&self) -> &'static str {
        match self.by {
            Dimension::Group => "group",
            Dimension::Pool => "pool",
            Dimension::Model => "model",
        }
    }

    fn columns(&self) -> &'static [Column] {
        if self.month.is_some() {
            &COLUMNS
        } else {
            &COLUMNS[..ESTIMATED]
        }
    }

    pub fn json(&self) -> Value {
        let row = |row: &Row| {
            let mut fields = json!(row);
            if let Some(fields) = fields.as_object_mut().filter(|_| self.month.is_none()) {
                fields.retain(|name, _| name.ends_with("Lent") || name.ends_with("Borrowed"));
            }
            fields[self.key()] = json!(row.name);
            fields
        };
        let mut data =
            json!({format!("{}s", self.key()): self.rows.iter().map(row).collect::<Value>()});
        if let Some(month) = self.month {
            data["month"] = json!(month.to_string());
        }
        data
    }

    pub fn csv(&self) -> anyhow::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(
            [self.key()]
                .into_iter()
                .chain(self.columns().iter().map(|(name, _)| *name)),
        )?;
        for row in &self.rows {
            // A spreadsheet would run a name that begins like a formula.
            let quote = if row.name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                "'"
            } else {
                ""
            };
            let figures = self.columns().iter().map(|(name, figure)| {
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

    pub fn text(&self) -> String {
        let Some(month) = self.month else {
            let heading = |name: &str| name.replacen('_', "-", 1).replace('_', " ");
            return self.table(
                self.columns()
                    .iter()
                    .map(|(name, figure)| (heading(name), *figure)),
            );
        };
        let part = |unit: &str| {
            let columns = ["owned", "used", "lent", "borrowed", "cut_short"]
                .into_iter()
                .filter_map(|word| {
                    let (_, figure) = COLUMNS
                        .iter()
                        .find(|(name, _)| *name == format!("{unit}_hours_{word}"))?;
                    (word != "borrowed" || self.by == Dimension::Group)
                        .then(|| (word.replace('_', " "), *figure))
                });
            format!(
                "{}-hours in {month}\n{}",
                unit.to_uppercase(),
                self.table(columns)
            )
        };
        match self.by {
            Dimension::Model => part("gpu"),
            _ => format!("{}\n{}", part("gpu"), part("cpu")),
        }
    }

    fn table(&self, columns: impl Iterator<Item = (String, fn(&Row) -> f64)>) -> String {
        let (headings, figures): (Vec<_>, Vec<_>) = columns.unzip();
        let header = [self.key().to_owned()]
            .into_iter()
            .chain(headings)
            .map(|heading| heading.to_uppercase());
        let rows = self.rows.iter().map(|row| {
            let figures = figures.iter().map(|figure| format!("{:.2}", figure(row)));
            [printable(&row.name)].into_iter().chain(figures).collect()
        });
        table(
            "",
            &[header.collect()]
                .into_iter()
                .chain(rows)
                .collect::<Vec<_>>(),
        )
    }
}

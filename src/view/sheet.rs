//! A report's rows as CSV and as data.

use serde_json::{Value, json};

use super::{
    period::Period,
    report::{Dimension, Row},
};
use crate::model::text::printable;

/// The name of a column, which is its JSON field in snake case, and its figure.
pub type Column = (&'static str, fn(&Row) -> f64);

pub const COLUMNS: [Column; 13] = [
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
    ("gpu_hours_offered", |row| row.gpu_hours_offered),
    ("cpu_hours_offered", |row| row.cpu_hours_offered),
    ("hours_waited", |row| row.hours_waited),
];
/// A name that neither a spreadsheet nor a terminal acts on. A spreadsheet runs a cell that begins
/// like a formula, after any spaces or quotes, and may split cells at either separator.
fn inert(name: &str) -> String {
    let (mut text, mut begins_cell) = (String::new(), true);
    for letter in printable(name).chars() {
        if begins_cell && "=+-@＝＋－＠".contains(letter) {
            text.push('\'');
        }
        begins_cell =
            ",;".contains(letter) || (begins_cell && (letter.is_whitespace() || letter == '"'));
        text.push(letter);
    }
    text
}

pub struct Sheet {
    pub period: Period,
    pub by: Dimension,
    pub rows: Vec<Row>,
}

impl Sheet {
    pub fn json(&self) -> Value {
        let row = |row: &Row| {
            let mut fields = json!(row);
            fields[self.by.to_string()] = json!(row.name);
            fields
        };
        let rows: Value = self.rows.iter().map(row).collect();
        let [from, to] = [self.period.first, self.period.last].map(|month| month.to_string());
        json!({"month": (from == to).then_some(&from), "from": from, "to": to, format!("{}s", self.by): rows})
    }

    pub fn csv(&self) -> anyhow::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_field(self.by.to_string())?;
        writer.write_record(COLUMNS.map(|(name, _)| name))?;
        for row in &self.rows {
            writer.write_field(inert(&row.name))?;
            let digits = |name: &str| if name.contains("hours") { 3 } else { 0 };
            let figures = COLUMNS.map(|(name, figure)| format!("{:.*}", digits(name), figure(row)));
            writer.write_record(figures)?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

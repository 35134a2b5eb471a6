//! A report as a table.

use crate::{
    plugin::output::{printable, table},
    view::{
        report::{Dimension, Row},
        sheet::{COLUMNS, Sheet},
    },
};

pub fn render(sheet: &Sheet) -> String {
    let month = sheet.month;
    let part = |unit: &str| {
        let columns = ["owned", "used", "lent", "borrowed", "cut_short"]
            .into_iter()
            .filter_map(|word| {
                let (_, figure) = COLUMNS
                    .iter()
                    .find(|(name, _)| *name == format!("{unit}_hours_{word}"))?;
                (word != "borrowed" || sheet.by == Dimension::Group)
                    .then(|| (word.replace('_', " "), *figure))
            });
        format!(
            "{}-hours in {month}\n{}",
            unit.to_uppercase(),
            with_columns(sheet, columns)
        )
    };
    match sheet.by {
        Dimension::Model => part("gpu"),
        _ => format!("{}\n{}", part("gpu"), part("cpu")),
    }
}

fn with_columns(sheet: &Sheet, columns: impl Iterator<Item = (String, fn(&Row) -> f64)>) -> String {
    let (headings, figures): (Vec<_>, Vec<_>) = columns.unzip();
    let header = [sheet.key().to_owned()]
        .into_iter()
        .chain(headings)
        .map(|heading| heading.to_uppercase());
    let rows = sheet.rows.iter().map(|row| {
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

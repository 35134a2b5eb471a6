//! A report as a table.

use itertools::{Itertools, chain};

use crate::{
    plugin::output::{printable, table},
    view::{
        report::Dimension,
        sheet::{COLUMNS, Sheet},
    },
};

pub fn render(sheet: &Sheet) -> String {
    let part = |unit: &str| {
        let mut columns = Vec::new();
        for word in ["owned", "used", "offered", "lent", "borrowed", "cut_short"] {
            let name = format!("{unit}_hours_{word}");
            if let Some((_, figure)) = COLUMNS.iter().find(|(other, _)| *other == name)
                && (word != "borrowed" || sheet.by == Dimension::Group)
            {
                columns.push((word.replace('_', " "), figure));
            }
        }
        let headings = columns.iter().map(|(heading, _)| heading.clone());
        let header = chain([sheet.by.to_string()], headings).map(|word| word.to_uppercase());
        let rows = sheet.rows.iter().map(|row| {
            let figures = columns.iter().map(|(_, of)| format!("{:.2}", of(row)));
            chain([printable(&row.name)], figures).collect()
        });
        let table = table("", &chain([header.collect()], rows).collect_vec());
        format!("{}-hours in {}\n{table}", unit.to_uppercase(), sheet.month)
    };
    match sheet.by {
        Dimension::Model => part("gpu"),
        _ => format!("{}\n{}", part("gpu"), part("cpu")),
    }
}

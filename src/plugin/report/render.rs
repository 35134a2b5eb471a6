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
                && match word {
                    "borrowed" => sheet.by.has_pods(),
                    "owned" | "offered" | "lent" => sheet.by.has_machines(),
                    _ => true,
                }
            {
                columns.push((word.replace('_', " "), *figure));
            }
        }
        if unit == "gpu" && sheet.by != Dimension::Model {
            columns.push(("pod-hours waited".to_owned(), |row| row.hours_waited));
        }
        let headings = columns.iter().map(|(heading, _)| heading.clone());
        let header = chain([sheet.by.to_string()], headings).map(|word| word.to_uppercase());
        let rows = sheet.rows.iter().map(|row| {
            let figures = columns.iter().map(|(_, of)| format!("{:.2}", of(row)));
            chain([printable(&row.name)], figures).collect()
        });
        let table = table("", &chain([header.collect()], rows).collect_vec());
        format!("{}-hours in {}\n{table}", unit.to_uppercase(), sheet.period)
    };
    match sheet.by {
        Dimension::Model => part("gpu"),
        _ => format!("{}\n{}", part("gpu"), part("cpu")),
    }
}

//! Writes the pages of `docs/reference`.

use clap::{Command, CommandFactory};
use kube_condo::{api, metrics::catalog, operator, plugin, sandbox};
use serde_json::Value;

use crate::{chart, objects::items};

fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| cell.replace('|', "\\|").replace('\n', " "))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let head = [
        header.iter().map(|title| (*title).to_owned()).collect(),
        vec!["---".to_owned(); header.len()],
    ];
    head.into_iter().chain(rows).map(line).collect()
}

/// A row for each field under `schema`. `defaults` is for schemas that carry none.
fn fields(path: &str, schema: &Value, defaults: &Value) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}{name}");
        let (entry, suffix) = if field["type"] == "array" {
            (&field["items"], "[]")
        } else {
            (field, "")
        };
        // Kubernetes documents conditions and selectors.
        let has_fields =
            entry["properties"].is_object() && name != "conditions" && !name.ends_with("Selector");
        let kind = match items(&entry["enum"]) {
            [] => entry["type"].as_str().unwrap_or("any").to_owned(),
            choices => choices
                .iter()
                .filter_map(Value::as_str)
                .map(|choice| format!("`{choice}`"))
                .collect::<Vec<_>>()
                .join(", "),
        };
        let default = match field.get("default").unwrap_or(&defaults[name]) {
            _ if items(&schema["required"]).contains(&name.as_str().into())
                && defaults.is_null() =>
            {
                "required".to_owned()
            }
            Value::Null => String::new(),
            _ if (has_fields && suffix.is_empty()) || path.starts_with("status") => String::new(),
            value => format!("`{value}`"),
        };
        let kind = if suffix.is_empty() {
            kind
        } else {
            format!("list of {kind}")
        };
        rows.push(vec![
            format!("`{path}`"),
            kind,
            default,
            field["description"].as_str().unwrap_or_default().to_owned(),
        ]);
        if has_fields {
            rows.extend(fields(&format!("{path}{suffix}."), entry, &defaults[name]));
        }
    }
    rows
}

const COLUMNS: [&str; 4] = ["Field", "Type", "Default", "Meaning"];

pub fn api() -> String {
    let kinds = api::definitions().map(|(_, crd)| {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let [kind, summary] = [&crd["spec"]["names"]["kind"], &schema["description"]]
            .map(|text| text.as_str().unwrap());
        let parts = ["spec", "status"]
            .into_iter()
            .filter(|part| schema["properties"][part].is_object());
        let tables = parts.map(|part| {
            table(
                &COLUMNS,
                fields(
                    &format!("{part}."),
                    &schema["properties"][part],
                    &Value::Null,
                ),
            )
        });
        format!(
            "\n## {kind}\n\n{summary}\n\n{}",
            tables.collect::<Vec<_>>().join("\n")
        )
    });
    format!("# API: `kubecondo.io/v1alpha1`\n{}", kinds.concat())
}

pub fn values() -> String {
    format!(
        "# Chart values\n\n{}",
        table(
            &COLUMNS,
            fields(
                "",
                &chart::file("values.schema.json"),
                &chart::file("values.yaml")
            )
        )
    )
}

pub fn metrics() -> String {
    let rows = catalog::ALL.iter().map(|metric| {
        vec![
            format!("`{}`", metric.name),
            metric.kind().to_owned(),
            metric.labels.join(", "),
            metric.help.to_owned(),
        ]
    });
    format!(
        "# Metrics\n\n`pool` is a pool's id, or `unclaimed`. Only the leader exports series with that label, so a sum over replicas counts \
         nothing twice; its counters start again when the leader changes. A pool's series go with the pool, and a tenant's an hour after its last pod.\n\n{}",
        table(&["Name", "Type", "Labels", "Meaning"], rows)
    )
}

pub fn commands() -> String {
    let programs = [
        plugin::Cli::command(),
        sandbox::Cli::command(),
        operator::Arguments::command(),
    ];
    let sections = programs.map(|program| {
        let name = program
            .get_bin_name()
            .unwrap_or(program.get_name())
            .to_owned();
        let subcommands = program
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let subcommands: Vec<_> = subcommands
            .map(|command| {
                help(
                    "###",
                    &format!("{name} {}", command.get_name()),
                    command.clone(),
                )
            })
            .collect();
        help("##", &name, program) + &subcommands.concat()
    });
    format!("# Commands\n{}", sections.concat())
}

fn help(level: &str, name: &str, command: Command) -> String {
    let mut command = command
        .bin_name(name)
        .mut_args(|argument| argument.hide_env_values(true));
    let text = command.render_help().to_string();
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    format!("\n{level} {name}\n\n```text\n{}\n```\n", lines.join("\n"))
}

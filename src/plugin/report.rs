//! `kubectl condo report`

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use jiff::SignedDuration;
use serde::Serialize;
use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};

use super::{
    output::{Format, Output, print, table},
    syntax,
};
use crate::metrics::catalog::RESOURCE_SECONDS;

const COLUMNS: [&str; 5] = [
    "group",
    "gpu_hours_lent",
    "gpu_hours_borrowed",
    "cpu_hours_lent",
    "cpu_hours_borrowed",
];

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Layout {
    Table,
    Csv,
    Json,
    Yaml,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo report --prometheus http://localhost:9090 --since 30d
  kubectl condo report --prometheus http://localhost:9090 -o csv > usage.csv")]
pub struct Arguments {
    /// The address of a Prometheus that scrapes Condo; a bearer token is taken from PROMETHEUS_TOKEN
    #[arg(long, value_name = "URL", env = "PROMETHEUS_URL")]
    prometheus: String,
    /// How far back to count
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = syntax::duration)]
    since: SignedDuration,
    /// The resources that are GPUs [default: every one that ends in /gpu]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    gpu_resource: Vec<String>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Layout,
}

/// What one group lent and borrowed.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    group: String,
    gpu_hours_lent: f64,
    gpu_hours_borrowed: f64,
    cpu_hours_lent: f64,
    cpu_hours_borrowed: f64,
}

impl Row {
    fn cells(&self, digits: usize) -> Vec<String> {
        let hours = [
            self.gpu_hours_lent,
            self.gpu_hours_borrowed,
            self.cpu_hours_lent,
            self.cpu_hours_borrowed,
        ];
        [self.group.clone()]
            .into_iter()
            .chain(hours.map(|figure| format!("{figure:.digits$}")))
            .collect()
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    ensure!(
        arguments.since.is_positive(),
        "--since has to be more than 0"
    );
    let rows = tally(&query(arguments)?, &arguments.gpu_resource);
    if rows.is_empty() {
        eprintln!(
            "Prometheus has seen no spot pod borrow anything in that time. Does it scrape Condo?"
        );
    }
    let data = |format| {
        Output {
            output: Some(format),
        }
        .show(&as_json(&rows), String::new)
    };
    match arguments.output {
        Layout::Json => data(Format::Json),
        Layout::Yaml => data(Format::Yaml),
        Layout::Table => {
            let header = COLUMNS
                .map(|column| {
                    column
                        .replacen('_', "-", 1)
                        .replace('_', " ")
                        .to_uppercase()
                })
                .into();
            print(&table(
                "",
                &[header]
                    .into_iter()
                    .chain(rows.iter().map(|row| row.cells(2)))
                    .collect::<Vec<_>>(),
            ))
        }
        Layout::Csv => print(&csv(&rows)?),
    }
}

pub fn as_json(rows: &[Row]) -> Value {
    json!({"groups": rows})
}

/// Only a number goes into the query; resource names are matched here, afterwards.
fn query(arguments: &Arguments) -> anyhow::Result<Vec<Value>> {
    let (metric, seconds) = (RESOURCE_SECONDS.name, arguments.since.as_secs());
    let query = format!(
        "sum by (owner, tenant, resource) (increase({metric}{{class=\"spot\"}}[{seconds}s]))"
    );
    let base = arguments.prometheus.trim_end_matches('/');
    ensure!(
        base.contains("://"),
        "--prometheus has to be a URL, such as http://{base}"
    );
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_mins(2)));
    let mut request = config
        .build()
        .new_agent()
        .get(format!("{base}/api/v1/query"))
        .query("query", query);
    if let Ok(token) = std::env::var("PROMETHEUS_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut response = request
        .call()
        .with_context(|| format!("cannot reach Prometheus at {base}"))?;
    let mut answer: Value =
        serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
    match answer.pointer_mut("/data/result").map(Value::take) {
        Some(Value::Array(series)) => Ok(series),
        _ => bail!(
            "{base} answered {}: {}",
            response.status(),
            answer["error"]
                .as_str()
                .unwrap_or("check the URL, and PROMETHEUS_TOKEN")
        ),
    }
}

/// A group's spot pods on its own nodes are neither lent nor borrowed.
fn tally(series: &[Value], gpus: &[String]) -> Vec<Row> {
    let mut rows: BTreeMap<&str, Row> = BTreeMap::new();
    let mut uncounted = BTreeSet::new();
    for one in series {
        let [owner, tenant, resource] = ["owner", "tenant", "resource"]
            .map(|label| one["metric"][label].as_str().unwrap_or_default());
        let hours = one["value"][1]
            .as_str()
            .and_then(|text| text.parse::<f64>().ok())
            .unwrap_or_default()
            / 3600.0;
        let is_gpu = if gpus.is_empty() {
            resource.ends_with("/gpu")
        } else {
            gpus.iter().any(|gpu| gpu == resource)
        };
        if !is_gpu && resource.contains('/') && uncounted.insert(resource) {
            eprintln!(
                "Note: {resource} is not counted; if it is a GPU, list it in --gpu-resource."
            );
        }
        if owner == tenant || !(is_gpu || resource == "cpu") {
            continue;
        }
        let lender = rows
            .entry(if owner.is_empty() {
                "(unclaimed)"
            } else {
                owner
            })
            .or_default();
        *if is_gpu {
            &mut lender.gpu_hours_lent
        } else {
            &mut lender.cpu_hours_lent
        } += hours;
        let borrower = rows.entry(tenant).or_default();
        *if is_gpu {
            &mut borrower.gpu_hours_borrowed
        } else {
            &mut borrower.cpu_hours_borrowed
        } += hours;
    }
    rows.into_iter()
        .map(|(group, row)| Row {
            group: group.to_owned(),
            ..row
        })
        .collect()
}

fn csv(rows: &[Row]) -> anyhow::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for mut cells in rows.iter().map(|row| row.cells(3)) {
        // A spreadsheet would run a name that begins like a formula.
        if cells[0].starts_with(['=', '+', '-', '@', '\t', '\r']) {
            cells[0].insert(0, '\'');
        }
        writer.write_record(cells)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_are_lent_by_the_owner_and_borrowed_by_the_tenant_and_names_stay_text() {
        let series = [
            ("vision", "=chem", "nvidia.com/gpu", 7200),
            ("", "=chem", "cpu", 1800),
            ("vision", "vision", "cpu", 3600),
            ("vision", "bio", "memory", 9),
        ];
        let series = series.map(|(owner, tenant, resource, seconds)| {
            json!({"metric": {"owner": owner, "tenant": tenant, "resource": resource}, "value": [0, seconds.to_string()]})
        });
        let expected = "group,gpu_hours_lent,gpu_hours_borrowed,cpu_hours_lent,cpu_hours_borrowed\n\
                        (unclaimed),0.000,0.000,0.500,0.000\n'=chem,0.000,2.000,0.000,0.500\nvision,2.000,0.000,0.000,0.000\n";
        assert_eq!(csv(&tally(&series, &[])).unwrap(), expected);
    }
}

//! `kubectl condo report`

mod prometheus;
mod render;

use anyhow::{bail, ensure};
use clap::ValueEnum;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use super::{
    connection::Connection,
    output::{Format, Output, print},
    syntax,
};
use crate::{
    api::{REPORT_VERSION, UsageReport, keys::MONTH_LABEL},
    model::{Month, resource::USAGE_REPORTS, text::list},
    view::report::{Dimension, Summary},
    view::{ledger::is_sample, sheet::Sheet},
};

const DEFAULT_SINCE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Layout {
    Table,
    Csv,
    Json,
    Yaml,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum By {
    Group,
    Pool,
    Model,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo report
  kubectl condo report --month 2030-01 --by pool -o csv > usage.csv
  kubectl condo report -n vision
  kubectl condo report --prometheus http://localhost:9090 --since 7d")]
pub struct Arguments {
    /// The month, in UTC [default: this one]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    /// What each row is about [default: group]
    #[arg(long)]
    by: Option<By>,
    /// Estimate from a Prometheus that scrapes Condo, unless --month or --by is given; a bearer token is taken from PROMETHEUS_TOKEN
    #[arg(
        long,
        value_name = "URL",
        env = "PROMETHEUS_URL",
        hide_env_values = true
    )]
    prometheus: Option<String>,
    /// A header to send to Prometheus; may be repeated
    #[arg(long, value_name = "NAME: VALUE", requires = "prometheus")]
    header: Vec<String>,
    /// How far back Prometheus counts
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = syntax::duration)]
    since: SignedDuration,
    /// The resources that are GPUs [default: whole ones, such as nvidia.com/gpu]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    gpu_resource: Vec<String>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Layout,
}

pub async fn run(arguments: &Arguments, connection: &Connection) -> anyhow::Result<()> {
    let wants_ledger = arguments.month.is_some() || arguments.by.is_some();
    let sheet = match arguments.prometheus.as_ref().filter(|_| !wants_ledger) {
        Some(url) => estimate(arguments, url, connection.namespace.as_deref())?,
        None => from_ledger(arguments, connection).await?,
    };
    let data = |format| {
        Output {
            output: Some(format),
        }
        .show(&sheet.json(), String::new)
    };
    match arguments.output {
        Layout::Json => data(Format::Json),
        Layout::Yaml => data(Format::Yaml),
        Layout::Table => print(&render::render(&sheet)),
        Layout::Csv => print(&sheet.csv()?),
    }
}

fn estimate(arguments: &Arguments, url: &str, group: Option<&str>) -> anyhow::Result<Sheet> {
    ensure!(
        arguments.since.is_positive(),
        "--since has to be more than 0"
    );
    let mut rows = prometheus::tally(
        &prometheus::query(url, &arguments.header, arguments.since)?,
        &arguments.gpu_resource,
    );
    rows.retain(|row| group.is_none_or(|group| group == row.name));
    if rows.is_empty() {
        eprintln!(
            "Prometheus has seen no spot pod borrow anything in that time. Does it scrape Condo?"
        );
    }
    Ok(Sheet::estimate(rows))
}

async fn from_ledger(arguments: &Arguments, connection: &Connection) -> anyhow::Result<Sheet> {
    ensure!(
        arguments.since == DEFAULT_SINCE,
        "the ledger goes by calendar months; use --month, or pass --prometheus with --since"
    );
    let month = arguments.month.unwrap_or(Month::of(Timestamp::now()));
    let by = match arguments.by {
        Some(By::Pool) => Dimension::Pool,
        Some(By::Model) => Dimension::Model,
        Some(By::Group) | None => Dimension::Group,
    };
    let (session, selector) = (connection.open()?, format!("{MONTH_LABEL}={month}"));
    let group = match &connection.namespace {
        Some(namespace) => Some(session.group_of(namespace).await?),
        None => None,
    };
    let (mut summary, mut latest) = (Summary::new(by), None);
    let mut has_samples = false;
    let add = |report: UsageReport| {
        has_samples |= is_sample(&report);
        let spec = report.spec;
        if spec.version > REPORT_VERSION {
            eprintln!(
                "Warning: the report of pool {} is from a later release; upgrade this plugin",
                spec.pool
            );
        }
        if by == Dimension::Group || group.as_ref().is_none_or(|group| *group == spec.group) {
            summary.add(&spec);
            latest = latest.max(spec.counted_until.map(|time| time.0));
        }
    };
    match (session.client)
        .for_each(USAGE_REPORTS.all().labelled(&selector), add)
        .await
    {
        Err(error) if error.is(StatusCode::FORBIDDEN) && !error.forbids_impersonation() => {
            bail!(
                "you may not read the ledger; an admin can allow that with the chart value viewer.enabled"
            )
        }
        Err(error) if error.is(StatusCode::NOT_FOUND) => {
            bail!("this cluster has no ledger; install or upgrade Condo")
        }
        listed => listed?,
    }
    let mut rows = summary.rows(&arguments.gpu_resource);
    rows.retain(|row| {
        by != Dimension::Group || group.as_ref().is_none_or(|group| *group == row.name)
    });
    match latest {
        _ if rows.is_empty() => eprintln!(
            "The ledger has nothing for {month}{}.",
            group
                .map(|group| format!(" on group {group}"))
                .unwrap_or_default()
        ),
        Some(time) if time < month.end() => eprintln!("Counted until {time:.0}."),
        _ => {}
    }
    if has_samples {
        eprintln!("Note: this month has sample data, which was made up.");
    }
    let uncounted = summary.uncounted(&arguments.gpu_resource);
    if !uncounted.is_empty() {
        eprintln!(
            "Note: the GPU columns leave out {}; -o json has them, and --gpu-resource adds them.",
            list(uncounted)
        );
    }
    Ok(Sheet {
        month: Some(month),
        by,
        rows,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
        assert_eq!(
            Sheet::estimate(prometheus::tally(&series, &[]))
                .csv()
                .unwrap(),
            expected
        );
    }
}

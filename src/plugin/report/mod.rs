//! `kubectl condo report`

mod render;

use anyhow::bail;
use clap::ValueEnum;
use http::StatusCode;
use jiff::Timestamp;

use super::{
    connection::Connection,
    output::{Format, Output, print},
    session::Session,
};
use crate::{
    api::{REPORT_VERSION, UsageReport, keys::MONTH_LABEL},
    model::{
        Holder, Month, Pool, Rule,
        resource::{POOLS, USAGE_REPORTS},
        text::{behind, list},
    },
    view::{
        ledger::{Progress, is_sample},
        report::{Dimension, Summary},
        sheet::Sheet,
    },
};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Layout {
    Table,
    Csv,
    Json,
    Yaml,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo report
  kubectl condo report --month 2030-01 --by pool -o csv > usage.csv
  kubectl condo report -n vision")]
pub struct Arguments {
    /// The month, in UTC [default: this one]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    /// What each row is about [default: group]
    #[arg(long)]
    by: Option<Dimension>,

    /// The resources that are GPUs [default: whole ones, such as nvidia.com/gpu]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    gpu_resource: Vec<String>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Layout,
}

pub async fn run(arguments: &Arguments, connection: &Connection) -> anyhow::Result<()> {
    let sheet = from_ledger(arguments, connection).await?;
    let data = |output| Output { output }.show(&sheet.json(), String::new);
    match arguments.output {
        Layout::Json => data(Some(Format::Json)),
        Layout::Yaml => data(Some(Format::Yaml)),
        Layout::Table => print(&render::render(&sheet)),
        Layout::Csv => print(&sheet.csv()?),
    }
}

/// The pools that have nodes. The viewer role, which reading the ledger takes, may list them.
async fn holding_pools(session: &mut Session) -> anyhow::Result<Vec<Holder>> {
    let mut pools = Vec::new();
    let note = |rule: Rule<Pool>| {
        let has_nodes = rule.meta.pool_status().node_count > 0;
        pools.extend(has_nodes.then(|| Holder::Pool(rule.meta.pool_id())));
    };
    session.visit(POOLS.all(), note).await?;
    Ok(pools)
}

async fn from_ledger(arguments: &Arguments, connection: &Connection) -> anyhow::Result<Sheet> {
    let month = arguments.month.unwrap_or(Month::of(Timestamp::now()));
    let by = arguments.by.unwrap_or_default();
    let (mut session, selector) = (connection.open()?, format!("{MONTH_LABEL}={month}"));
    let group = match &connection.namespace {
        Some(namespace) => Some(session.group_of(namespace).await?),
        None => None,
    };
    let (mut summary, mut progress) = (Summary::new(by), Progress::default());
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
            progress.add(&spec);
        }
    };
    let reports = USAGE_REPORTS.all().labelled(&selector);
    match session.client.for_each(reports, add).await {
        Err(error) if error.lacks_right() => {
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
    let capacity = session.capacity().await.ok().flatten().unwrap_or_default();
    match progress.until(holding_pools(&mut session).await?.into_iter(), &capacity) {
        _ if rows.is_empty() => eprintln!(
            "The ledger has nothing for {month}{}.",
            behind(" on group ", group)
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
    Ok(Sheet { month, by, rows })
}

//! `kubectl condo report`

mod render;

use anyhow::{bail, ensure};
use clap::ValueEnum;
use http::StatusCode;
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    connection::Connection,
    output::{Format, Output, print},
    session::Session,
};
use crate::{
    api::{REPORT_VERSION, UsageReport, UserReport, keys::MONTH_LABEL},
    model::{
        Holder, Month, Pool, Rule,
        resource::{POOLS, USAGE_REPORTS, USER_REPORTS},
        text::behind,
    },
    view::{
        ledger::{Progress, is_sample},
        period::Period,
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
  kubectl condo report --from 2030-01 --to 2030-05 --by namespace
  kubectl condo report -n vision --by user")]
pub struct Arguments {
    /// The month, in UTC [default: this one]
    #[arg(long, value_name = "YYYY-MM", conflicts_with_all = ["from", "to"])]
    month: Option<Month>,
    /// The first of several months [default: the oldest that is kept]
    #[arg(long, value_name = "YYYY-MM", value_parser = Period::parse_start)]
    from: Option<Month>,
    /// The last of them [default: this one]
    #[arg(long, value_name = "YYYY-MM", value_parser = Period::parse_end)]
    to: Option<Month>,
    /// What each row is about [default: group]
    #[arg(long)]
    by: Option<Dimension>,

    /// The resources that are GPUs [default: those that stand for cards, such as nvidia.com/gpu]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    gpu_resource: Vec<String>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Layout,
}

impl Arguments {
    fn period(&self) -> anyhow::Result<Period> {
        let this = Month::of(Timestamp::now());
        let oldest = this.plus(1 - Month::KEPT);
        let period = match (self.from, self.to) {
            (None, None) => return Ok(self.month.unwrap_or(this).into()),
            (from, to) => Period {
                first: from.unwrap_or(oldest),
                last: to.unwrap_or(this),
            },
        };
        let Period { first, last } = period;
        ensure!(
            last >= oldest,
            "--to: the ledger goes back only to {oldest}"
        );
        ensure!(
            first >= oldest,
            "--from: the ledger goes back only to {oldest}"
        );
        ensure!(
            first <= last,
            "--from: {first} is after the last month, {last}; give an earlier one, or a later --to"
        );
        ensure!(
            last <= this.plus(12),
            "--to: {last} is over a year ahead; leave it out for this month"
        );
        Ok(period)
    }
}

pub async fn run(arguments: &Arguments, connection: &Connection) -> anyhow::Result<()> {
    let (period, by) = (arguments.period()?, arguments.by.unwrap_or_default());
    let (mut session, selector) = (
        connection.open()?,
        format!("{MONTH_LABEL} in ({})", period.months().join(",")),
    );
    let group = match &connection.namespace {
        Some(namespace) => Some(session.group_of(namespace).await?),
        None => None,
    };
    let mut summary = Summary::new(by);
    let (until, kept) = match by {
        Dimension::User => (
            add_users(&session, &selector, group.as_deref(), &mut summary).await?,
            None,
        ),
        _ => add_pools(&mut session, &selector, group.as_deref(), by, &mut summary).await?,
    };
    let mut rows = summary.rows(&arguments.gpu_resource);
    rows.retain(|row| kept.as_ref().is_none_or(|kept| kept.contains(&row.name)));
    match until {
        _ if rows.is_empty() => eprintln!(
            "The ledger has nothing for {period}{}.",
            behind(" on group ", group)
        ),
        Some(time) if time < period.last.end() => eprintln!("Counted until {time:.0}."),
        _ => {}
    }
    let sheet = Sheet { period, by, rows };
    let data = |output| Output { output }.show(&sheet.json(), String::new);
    match arguments.output {
        Layout::Json => data(Some(Format::Json)),
        Layout::Yaml => data(Some(Format::Yaml)),
        Layout::Table => print(&render::render(&sheet)),
        Layout::Csv => print(&sheet.csv()?),
    }
}

/// Without `-n`, an admin gets every group, and anybody else their own. Returns up to when the latest has been counted.
async fn add_users(
    session: &Session,
    selector: &str,
    group: Option<&str>,
    summary: &mut Summary,
) -> anyhow::Result<Option<Timestamp>> {
    let (client, mut until) = (&session.client, None);
    let group = match group {
        Some(group) => group.to_owned(),
        None if client.may("list", USER_REPORTS.all()).await? => String::new(),
        None => session.group_of(&session.namespace).await?,
    };
    let add = |UserReport { spec, .. }| {
        summary.add_tenants(&spec.users);
        until = until.max(spec.counted_until.map(|time| time.0));
    };
    match client
        .for_each(USER_REPORTS.within(&group).labelled(selector), add)
        .await
    {
        Err(error) if error.lacks_right() => {
            bail!(
                "a group's users are only for admins, and for those who may view its namespace, {group}; name your own with -n"
            )
        }
        Err(error) if error.is(StatusCode::NOT_FOUND) => {
            bail!("this cluster has no ledger of users; install or upgrade Condo")
        }
        listed => listed?,
    }
    Ok(until)
}

/// Returns up to when every figure is whole, and with a `group` the names of the rows that are about it.
async fn add_pools(
    session: &mut Session,
    selector: &str,
    group: Option<&str>,
    by: Dimension,
    summary: &mut Summary,
) -> anyhow::Result<(Option<Timestamp>, Option<Vec<String>>)> {
    let (mut progress, mut has_samples) = (Progress::default(), false);
    // Whoever ran as an owner was a member then, and may have left since.
    let mut members = Vec::from_iter(group.map(str::to_owned));
    let add = |report: UsageReport| {
        has_samples |= is_sample(&report);
        let spec = report.spec;
        if spec.version > REPORT_VERSION {
            eprintln!(
                "Warning: the report of pool {} is from a later release; upgrade this plugin",
                spec.pool
            );
        }
        if by == Dimension::Namespace && group == Some(&*spec.group) {
            let owners = spec
                .namespaces
                .iter()
                .filter(|(_, hours)| !hours.owner.is_empty());
            members.extend(owners.map(|(name, _)| name.clone()));
        }
        if by.has_pods() || group.is_none_or(|group| group == spec.group) {
            summary.add(&spec);
            progress.add(&spec);
        }
    };
    match session
        .client
        .for_each(USAGE_REPORTS.all().labelled(selector), add)
        .await
    {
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
    if has_samples {
        eprintln!("Note: this time has sample data, which was made up.");
    }
    // The viewer role, which reading the ledger takes, may list the pools.
    let (mut holding, mut kept) = (Vec::new(), group.filter(|_| by.has_pods()).map(|_| members));
    let note = |Rule::<Pool> { meta, .. }| {
        let status = meta.pool_status();
        holding.extend((status.node_count > 0).then(|| Holder::Pool(meta.pool_id())));
        if let Some(kept) = kept
            .as_mut()
            .filter(|kept| by == Dimension::Namespace && kept[0] == meta.namespace)
        {
            kept.extend(status.group_namespaces);
        }
    };
    session.visit(POOLS.all(), note).await?;
    let capacity = session.capacity().await.ok().flatten().unwrap_or_default();
    Ok((progress.until(holding.into_iter(), &capacity), kept))
}

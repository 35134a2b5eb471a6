//! `kubectl condo status`

mod render;

use anyhow::{bail, ensure};
use jiff::Timestamp;

use self::render::Renderer;
use super::{
    connection::Connection, layout::Layout, output::Output, session::Session, syntax::dns_name,
};
use crate::{
    api::PoolUsage,
    cluster::resource::POOLS,
    index::Kind,
    model::{Holder, Pool, Rule, text::behind},
    view::overview::{Overview, PoolView},
};

/// Nodes shown for each pool, unless one pool is asked for.
const NODES_SHOWN: usize = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo status -n vision
  kubectl condo status -A           # every pool
  kubectl condo status vision.gpus -o json")]
pub struct Arguments {
    /// One pool, by its name or id, with all its nodes
    #[arg(value_parser = dns_name)]
    pool: Option<String>,
    /// Every namespace's pools, and unclaimed nodes
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut session = connection.open()?;
    let mut pools = find(&mut session, &arguments).await?;
    ensure!(
        session.is_installed,
        "Condo is not installed in this cluster; `kubectl condo plan` shows what it would do"
    );
    pools.sort_by(|a, b| a.id.cmp(&b.id));
    let wants_all = arguments.pool.is_some() || arguments.output.output.is_some();
    complete(&mut session, &mut pools, wants_all).await?;
    session.mention_missing_rights();
    session.mention_staleness().await;
    let scope = (!arguments.all_namespaces)
        .then(|| format!("{}; -A shows all namespaces", session.namespace));
    let scope = behind(" in namespace ", scope);
    match &arguments.pool {
        Some(pool) if pools.is_empty() => bail!("there is no pool {pool}{scope}"),
        None if pools.is_empty() => eprintln!("No pools found{scope}."),
        _ => {}
    }
    let renderer = Renderer {
        layout: Layout::of_terminal(),
        limit: arguments.pool.map_or(NODES_SHOWN, |_| usize::MAX),
        now: Timestamp::now(),
    };
    let overview = Overview {
        pools,
        missing_rights: session.visibility,
    };
    (arguments.output).show(&overview, || renderer.all(&overview.pools))
}

async fn find(session: &mut Session, arguments: &Arguments) -> anyhow::Result<Vec<PoolView>> {
    let wanted = arguments.pool.as_deref();
    let near = if arguments.all_namespaces {
        String::new()
    } else {
        session.namespace.clone()
    };
    let mut pools = list(session, &near, wanted).await?;
    if pools.is_empty() && !near.is_empty() {
        // An id begins with its namespace, and a member's machines are its group's.
        let elsewhere = match wanted.and_then(|id| id.split_once('.')) {
            Some((namespace, _)) => namespace.to_owned(),
            None => session.group_of(&near).await?,
        };
        if elsewhere != near {
            pools = list(session, &elsewhere, wanted).await?;
        }
    }
    if wanted.map_or(arguments.all_namespaces, |wanted| {
        wanted == Holder::Unclaimed.as_str()
    }) && let Ok(Some(report)) = session.capacity().await
    {
        let usage = report.unclaimed.map(|usage| PoolUsage {
            changed: report.changed,
            ..usage
        });
        pools.extend(usage.map(PoolView::unclaimed));
    }
    Ok(pools)
}

/// `wanted` is a pool's name or id.
async fn list(
    session: &mut Session,
    namespace: &str,
    wanted: Option<&str>,
) -> anyhow::Result<Vec<PoolView>> {
    let is_wanted = |Rule { meta, .. }: &Rule<Pool>| {
        (namespace.is_empty() || meta.namespace == namespace)
            && wanted.is_none_or(|wanted| wanted == meta.name || wanted == meta.pool_id().as_str())
    };
    let mut pools = Vec::new();
    let visit =
        |rule| pools.extend(is_wanted(&rule).then(|| PoolView::new(&rule, Timestamp::now())));
    session.visit(POOLS.within(namespace), visit).await?;
    Ok(pools)
}

/// Reads nodes and pods only if a pool has more than it lists.
async fn complete(
    session: &mut Session,
    pools: &mut [PoolView],
    wants_all: bool,
) -> anyhow::Result<()> {
    let is_lacking = |pool: &PoolView| wants_all && !pool.is_whole();
    if !pools.iter().any(is_lacking) {
        return Ok(());
    }
    let mut world = session.load(&[Kind::GRANT, Kind::POOL, Kind::NODE]).await?;
    session.load_pods(&mut world).await?;
    session.load_devices(&mut world, false).await?;
    session
        .load_surroundings(&mut world, [], &[Kind::NAMESPACE])
        .await?;
    for pool in pools
        .iter_mut()
        .filter(|pool| is_lacking(pool) && session.visibility.sees_all(Kind::NODE))
    {
        pool.complete(&world, session.visibility.sees_all(Kind::POD));
    }
    Ok(())
}

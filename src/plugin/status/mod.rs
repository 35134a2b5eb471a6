//! `kubectl condo status`

mod render;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use self::render::render;
use super::{
    output::Output,
    session::{Connection, dns_name},
};
use crate::{
    index::Kind,
    model::{Holder, RuleKey},
    view::overview::Overview,
};

/// Nodes shown for each pool, unless one pool is asked for.
const NODES_SHOWN: usize = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo status -n vision
  kubectl condo status -A           # where could a spot pod run?
  kubectl condo status gpus -o json")]
pub struct Arguments {
    /// One pool, with all its nodes
    #[arg(value_parser = dns_name)]
    pool: Option<String>,
    /// Every namespace's pools, and unclaimed nodes
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut session = connection.open().await?;
    let mut world = session
        .load(&[Kind::GRANT, Kind::POOL, Kind::NODE, Kind::POD])
        .await?;
    session.load_devices(&mut world, false).await?;
    session
        .load_surroundings(&mut world, [], &[Kind::NAMESPACE])
        .await?;
    ensure!(
        session.is_installed,
        "Condo is not installed in this cluster; `kubectl condo plan` shows what it would do"
    );
    let is_wanted = |id: &str, namespace: &str, name: &str| {
        let is_near = arguments.all_namespaces || namespace == session.namespace;
        arguments.pool.as_ref().map_or(is_near, |wanted| {
            wanted == id || (is_near && wanted == name)
        })
    };
    let mut holders: Vec<_> =
        (world.rule_metas.iter())
            .filter_map(|(key, meta)| match key {
                RuleKey::Pool(id) if is_wanted(id.as_str(), &meta.namespace, &meta.name) => {
                    Some(Holder::Pool(id.clone()))
                }
                _ => None,
            })
            .chain(world.holders().into_iter().filter(|holder| {
                *holder == Holder::Unclaimed && is_wanted(holder.as_str(), "", "")
            }))
            .collect();
    holders.sort();
    session.mention_missing_rights();
    let scope = if arguments.all_namespaces {
        String::new()
    } else {
        format!(
            " in namespace {}; -A shows all namespaces",
            session.namespace
        )
    };
    match &arguments.pool {
        Some(pool) if holders.is_empty() => bail!("there is no pool {pool}{scope}"),
        None if holders.is_empty() => eprintln!("No pools found{scope}."),
        _ => {}
    }
    let overview = Overview::new(&world, &session.visibility, &holders, Timestamp::now());
    let limit = if arguments.pool.is_some() {
        usize::MAX
    } else {
        NODES_SHOWN
    };
    (arguments.output).show(&json!(overview), || render(&overview.pools, limit))
}

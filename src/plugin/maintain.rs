//! `kubectl condo maintain`

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::Value;

use super::{
    connection::Connection,
    syntax::{self, dns_name},
    writer::Writer,
};
use crate::{
    api::{Maintenance, NodeGrantSpec, NodeGrantStatus},
    model::{resource::GRANTS, text::list},
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo maintain vision --node gpu-1 --for 24h
  kubectl condo maintain vision --from 2030-05-12T08:00:00+02:00 --for 2d --name power
  kubectl condo maintain vision --end             # the one that is on now
  kubectl condo maintain vision --end --name power")]
#[command(group(clap::ArgGroup::new("action").required(true)))]
pub struct Arguments {
    /// The NodeGrant
    #[arg(value_parser = dns_name)]
    grant: String,
    /// How long, such as 4h or 2d
    #[arg(long = "for", value_name = "DURATION", value_parser = syntax::duration, group = "action")]
    length: Option<SignedDuration>,
    /// When it starts: a time with an offset, or +DURATION [default: now]
    #[arg(long, value_name = "TIME", value_parser = syntax::time)]
    from: Option<Timestamp>,
    /// Its name, which owners and guests see [default: from its start]
    #[arg(long, value_parser = dns_name)]
    name: Option<String>,
    /// Only these nodes [default: all of the grant's]
    #[arg(long = "node", value_name = "NODE", value_delimiter = ',', value_parser = dns_name)]
    nodes: Vec<String>,
    /// End a maintenance, or call it off
    #[arg(long, group = "action", conflicts_with_all = ["from", "nodes"])]
    end: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Arguments {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (session, target, now) = (
            connection.open()?,
            GRANTS.named(&self.grant),
            Timestamp::now(),
        );
        let read = async || {
            let missing = || {
                format!(
                    "there is no NodeGrant {}; see: kubectl get nodegrants",
                    self.grant
                )
            };
            session
                .client
                .get::<Value>(target)
                .await?
                .with_context(missing)
        };
        let status = NodeGrantStatus::deserialize(&read().await?["status"]).unwrap_or_default();
        let edit = |spec: &mut NodeGrantSpec| {
            spec.maintenance.retain(|window| window.end.0 > now);
            match self.length {
                Some(length) => self.add(spec, &status, length, now),
                None => self.remove(spec, now),
            }
        };
        self.writer.edit(&session, target, read, edit).await
    }

    fn add(
        &self,
        spec: &mut NodeGrantSpec,
        status: &NodeGrantStatus,
        length: SignedDuration,
        now: Timestamp,
    ) -> anyhow::Result<String> {
        let start = Timestamp::from_second(self.from.unwrap_or(now).as_second())?;
        let end = start
            .checked_add(length)
            .context("--for: it would end too far ahead")?;
        ensure!(
            end > start.max(now),
            "--for: it would be over at {end}, before it could have any effect"
        );
        let listed = (status.nodes.len() == status.node_count)
            .then(|| status.nodes.iter().map(|node| node.name.clone()).collect());
        if let Some(covered) = spec.node_names.clone().or(listed)
            && let Some(other) = self.nodes.iter().find(|node| !covered.contains(node))
        {
            bail!(
                "--node: the grant {} does not cover {other}; it has {}",
                self.grant,
                list(covered)
            );
        }
        let name =
            (self.name.clone()).unwrap_or_else(|| start.strftime("from-%Y%m%d-%H%M%S").to_string());
        ensure!(
            spec.maintenance.iter().all(|window| window.name != name),
            "--name: the grant {} has a maintenance {name} already; pick another",
            self.grant
        );
        spec.maintenance.push(Maintenance {
            name: name.clone(),
            start: Time(start),
            end: Time(end),
            node_names: Some(self.nodes.clone()).filter(|nodes| !nodes.is_empty()),
        });
        Ok(format!("has maintenance from {start} to {end}, as {name}"))
    }

    fn remove(&self, spec: &mut NodeGrantSpec, now: Timestamp) -> anyhow::Result<String> {
        let all = list(spec.maintenance.iter().map(|window| &window.name));

        let is_meant = |window: &mut Maintenance| {
            (self.name.as_ref()).map_or(window.start.0 <= now, |name| *name == window.name)
        };
        match &*spec
            .maintenance
            .extract_if(.., is_meant)
            .collect::<Vec<_>>()
        {
            [only] => Ok(format!("has ended the maintenance {}", only.name)),
            _ if all.is_empty() => bail!("the grant {} has no maintenance to end", self.grant),
            _ => bail!("--name: say which maintenance to end: {all}"),
        }
    }
}

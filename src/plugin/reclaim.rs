//! `kubectl condo reserve`, `release` and `drain`

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::{
    Exit,
    connection::Connection,
    output::count,
    session::Session,
    syntax::{self, dns_name},
    writer::Writer,
};
use crate::{
    api::{DedicatedNodePoolSpec, DedicatedNodePoolStatus, Effect, Reservation},
    model::text::list,
};

#[derive(Debug, clap::Args)]
struct WaitOptions {
    /// Stop waiting after this long, and exit with 1 [default: never]
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    timeout: Option<SignedDuration>,
}

/// `Break` ends the wait; both hold a line of progress.
type Progress = std::ops::ControlFlow<(Exit, String), String>;

impl WaitOptions {
    /// Follows a pool's status, which is all that a researcher may read of other people's pods.
    async fn follow(
        &self,
        session: &Session,
        name: &str,
        judge: impl Fn(&DedicatedNodePoolStatus) -> Progress,
    ) -> anyhow::Result<Exit> {
        let (began, mut last) = (Instant::now(), String::new());
        loop {
            let pool = session.pool(name).await?;
            let progress = match DedicatedNodePoolStatus::deserialize(&pool["status"]) {
                Ok(status) if pool["metadata"]["generation"] == status.observed_generation => {
                    Some(judge(&status))
                }
                // The operator usually answers within a moment.
                _ => (began.elapsed().as_secs() >= 3)
                    .then(|| Progress::Continue("Waiting for the operator".to_owned())),
            };
            match progress {
                Some(Progress::Break((exit, line))) => {
                    eprintln!("{line}");
                    return Ok(exit);
                }
                Some(Progress::Continue(line)) if line != last => {
                    eprintln!("{line}");
                    last = line;
                }
                _ => {}
            }
            if self
                .timeout
                .is_some_and(|limit| began.elapsed() >= limit.unsigned_abs())
            {
                eprintln!(
                    "Timed out. The change stands; see: kubectl condo status {name} -n {}",
                    session.namespace
                );
                return Ok(Exit::Negative);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo reserve gpus --for 48h --wait
  kubectl condo reserve gpus --for 4h --node gpu-1
  kubectl condo reserve gpus --for 3d --from 2030-05-12T09:00:00+02:00 --name deadline")]
pub struct Reserve {
    /// The pool, by its name or id
    #[arg(value_parser = dns_name)]
    pool: String,
    /// How long, such as 48h or 3d
    #[arg(long = "for", value_name = "DURATION", value_parser = syntax::duration)]
    length: SignedDuration,
    /// When it starts: a time with an offset, or +DURATION [default: now]
    #[arg(long, value_name = "TIME", value_parser = syntax::time)]
    from: Option<Timestamp>,
    /// Its name, which guests see [default: from its start]
    #[arg(long, value_parser = dns_name)]
    name: Option<String>,
    /// Close only these nodes [default: the whole pool]
    #[arg(long = "node", value_name = "NODE", value_delimiter = ',', value_parser = dns_name)]
    nodes: Vec<String>,
    /// Wait until the pool is closed and the last spot pod has left
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    writer: Writer,
}

impl Reserve {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let start = Timestamp::from_second(self.from.unwrap_or_else(Timestamp::now).as_second())?;
        let end = start.checked_add(self.length)?;
        ensure!(
            end > start.max(Timestamp::now()),
            "it would be over at {end}, before it could have any effect"
        );
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| start.strftime("from-%Y%m%d-%H%M%S").to_string());
        let edit = |spec: &mut DedicatedNodePoolSpec| {
            ensure!(
                spec.reservations
                    .iter()
                    .all(|reservation| reservation.name != name),
                "pool {} has a reservation {name} already; pick another --name",
                self.pool
            );
            spec.reservations.push(Reservation {
                name: name.clone(),
                start: Some(Time(start)),
                end: Some(Time(end)),
                weekly: None,
                node_names: Some(self.nodes.clone()).filter(|nodes| !nodes.is_empty()),
            });
            Ok(format!("reserved from {start} to {end}, as {name}"))
        };
        let (session, pool) = connection.open_at(&self.pool)?;
        self.writer.edit_pool(&session, pool, edit).await?;
        if !(self.wait || self.waiting.timeout.is_some()) || self.writer.is_dry() {
            return Ok(Exit::Success);
        }
        let judge = |status: &DedicatedNodePoolStatus| {
            let spot = status.spot.clone().unwrap_or_default();
            // An earlier reservation may have closed the pool, and will open it again.
            let is_for_this = if spot.open {
                !self.nodes.is_empty()
                    && self
                        .nodes
                        .iter()
                        .all(|node| spot.closed_nodes.contains(node))
            } else {
                spot.until.as_ref().is_none_or(|until| until.0 >= end)
            };
            let closed = if self.nodes.is_empty() {
                "the pool".to_owned()
            } else {
                list(&self.nodes)
            };
            match spot.remaining_pods.filter(|_| is_for_this) {
                _ if Timestamp::now() >= end => Progress::Break((
                    Exit::Negative,
                    "The reservation has ended before the last spot pod left".to_owned(),
                )),
                None => Progress::Continue(format!(
                    "Waiting for {closed} to close, shortly before {start}"
                )),
                Some(0) => Progress::Break((
                    Exit::Success,
                    if self.nodes.is_empty() {
                        "The pool is closed, and no spot pod is left".to_owned()
                    } else {
                        format!("No spot pod is left on {closed}")
                    },
                )),
                Some(left) => Progress::Continue(format!(
                    "{} still to leave, after notice",
                    count(left, "spot pod")
                )),
            }
        };
        self.waiting.follow(&session, pool, judge).await
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo release gpus            # the reservation that is on now
  kubectl condo release gpus deadline")]
pub struct Release {
    /// The pool, by its name or id
    #[arg(value_parser = dns_name)]
    pool: String,
    /// The reservation [default: the one-off ones that are on now, or else the only one to come]
    name: Option<String>,
    #[command(flatten)]
    writer: Writer,
}

impl Release {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let now = Timestamp::now();
        let edit = |spec: &mut DedicatedNodePoolSpec| {
            let pending: Vec<_> = spec
                .reservations
                .iter()
                .filter(|reservation| reservation.end.as_ref().is_some_and(|end| end.0 > now))
                .collect();
            let is_meant = |reservation: &&Reservation| match &self.name {
                Some(name) => reservation.name == *name,
                None => {
                    pending.contains(reservation)
                        && (pending.len() == 1
                            || reservation
                                .start
                                .as_ref()
                                .is_some_and(|start| start.0 <= now))
                }
            };
            let names: Vec<_> = spec
                .reservations
                .iter()
                .filter(is_meant)
                .map(|reservation| reservation.name.clone())
                .collect();
            match (&*names, &*spec.reservations) {
                ([], []) => bail!("pool {} has no reservation", self.pool),
                ([], all) => bail!(
                    "name one of pool {}'s reservations: {}",
                    self.pool,
                    list(all.iter().map(|reservation| &reservation.name))
                ),
                _ => spec
                    .reservations
                    .retain(|reservation| !names.contains(&reservation.name)),
            }
            Ok(format!("released from {}", list(names)))
        };
        let (session, pool) = connection.open_at(&self.pool)?;
        self.writer.edit_pool(&session, pool, edit).await
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo drain gpus -n vision
  kubectl condo drain gpus --dry-run -o yaml | kubectl condo plan -f -   # who would have to leave?")]
pub struct Drain {
    /// The pool, by its name or id
    #[arg(value_parser = dns_name)]
    pool: String,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    writer: Writer,
}

impl Drain {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let edit = |spec: &mut DedicatedNodePoolSpec| {
            spec.effect = Effect::NoExecute;
            Ok(format!(
                "is NoExecute, with {} s of notice",
                spec.eviction.toleration_seconds
            ))
        };
        let (session, pool) = connection.open_at(&self.pool)?;
        self.writer.edit_pool(&session, pool, edit).await?;
        if self.writer.is_dry() {
            return Ok(Exit::Success);
        }
        let judge = |status: &DedicatedNodePoolStatus| {
            let condition = |kind| {
                status
                    .conditions
                    .iter()
                    .find(|condition| condition.type_ == kind)
            };
            match condition("Drained") {
                Some(drained) if drained.status == "True" => {
                    Progress::Break((Exit::Success, drained.message.clone()))
                }
                Some(drained) if drained.reason == "Blocked" => Progress::Break((
                    Exit::Negative,
                    format!("The bystanders have left. {}", drained.message),
                )),
                Some(drained) if drained.reason == "Unconfirmed" => {
                    Progress::Break((Exit::Negative, drained.message.clone()))
                }
                Some(drained) => Progress::Continue(drained.message.clone()),
                None => {
                    let cause = ["WithinLimits", "Ready"]
                        .into_iter()
                        .filter_map(condition)
                        .find(|condition| condition.status == "False");
                    Progress::Break((
                        Exit::Negative,
                        format!(
                            "Nothing is drained. {}",
                            cause.map_or("", |condition| &condition.message)
                        ),
                    ))
                }
            }
        };
        self.waiting.follow(&session, pool, judge).await
    }
}

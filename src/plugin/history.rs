//! `kubectl condo history`

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::json;

use super::{
    connection::Connection,
    output::{Output, printable, table},
    session::Session,
    syntax::dns_name,
};
use crate::{
    api::{Departure, DepartureReport},
    model::{NAME, PREEMPTED, resource::DEPARTURE_REPORTS, text::behind},
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo history -n chemistry
  kubectl condo history fold-0-x7k2p
  kubectl condo history job/fold -o json")]
pub struct Arguments {
    /// One pod, or one workload as KIND/NAME
    #[arg(value_name = "POD", value_parser = subject)]
    subject: Option<String>,
    #[command(flatten)]
    output: Output,
}

fn subject(text: &str) -> Result<String, &'static str> {
    match text.split_once('/') {
        None => dns_name(text),
        Some(("pod" | "pods", name)) => dns_name(name),
        Some((_, name)) => dns_name(name).map(|_| text.to_owned()),
    }
}

/// The departures of the session's namespace, or of one pod or workload there, the newest first.
pub async fn departures(
    session: &Session,
    subject: Option<&str>,
) -> anyhow::Result<Vec<Departure>> {
    let target = DEPARTURE_REPORTS.at(&session.namespace, NAME);
    let report: Option<DepartureReport> = session.client.get(target).await?;
    let mut departures = report
        .map(|report| report.spec.departures)
        .unwrap_or_default();
    departures.retain(|entry| {
        let is_its_workload =
            |subject| (entry.workload.iter()).any(|name| name.eq_ignore_ascii_case(subject));
        subject.is_none_or(|subject| entry.pod == subject || is_its_workload(subject))
    });
    Ok(departures)
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let session = connection.open()?;
    let departures = departures(&session, arguments.subject.as_deref()).await?;
    if departures.is_empty() {
        let whom = behind(" of ", arguments.subject);
        eprintln!(
            "No preemption or eviction{whom} is on record in namespace {}.",
            session.namespace
        );
    }
    show(arguments.output, &departures)
}

pub fn show(output: Output, departures: &[Departure]) -> anyhow::Result<()> {
    output.show(&json!({"departures": departures}), || match departures {
        [] => String::new(),
        [only] => sentence(only),
        several => {
            let header = ["TIME", "POD", "AS", "RAN", "REASON", "FOR", "NODE"].map(str::to_owned);
            let rows = several.iter().map(|entry| {
                let group = entry.gave_way_to.as_deref().unwrap_or("-");
                [
                    &entry.time.0.to_string(),
                    &entry.pod,
                    entry.class.as_deref().unwrap_or("-"),
                    &ran(entry),
                    &entry.reason,
                    group,
                    &entry.node,
                ]
                .map(printable)
            });
            let all = itertools::chain([header], rows).map(Vec::from);
            table("", &all.collect_vec())
        }
    })
}

fn ran(entry: &Departure) -> String {
    let seconds = entry.ran_seconds;
    let odd = if seconds >= 600 { seconds % 60 } else { 0 };
    format!("{:#}", SignedDuration::from_secs(seconds - odd))
}

fn sentence(entry: &Departure) -> String {
    let cause = match &*entry.reason {
        PREEMPTED => "a pod of higher priority needed the room",
        "Reclaimed" => "an owner needed the room",
        "GangBroken" => "another pod of its gang had lost its place",
        "OverShare" => "its group was over its share, and another waited within its own",
        "MaxRun" => "it had stayed for as long as the pool allows",
        "Reserved" => "a reservation was about to begin",
        "Closed" => "the pool did not lend to it",
        "Dedicated" => "the pool was cleared for its owners",
        "Trespass" => "it had no right to the node",
        "TolerationExpired" => "its own toleration ran out",
        _ => "it was evicted",
    };
    let role = match entry.class.as_deref() {
        Some("spot") => " a guest",
        Some("owner") => " an owner",
        _ => "",
    };
    let workload = behind(" of ", entry.workload.as_ref());
    let pool = behind(" in pool ", entry.pool.as_ref());
    let group = behind(", and gave way to group ", entry.gave_way_to.as_ref());
    let (pod, time, ran) = (&entry.pod, entry.time.0, ran(entry));
    let lines = [
        format!("Pod {pod}{workload} lost its place at {time}, after {ran}."),
        format!("{}: {cause}.", entry.reason),
        format!("It was{role} on node {}{pool}{group}.", entry.node),
    ];
    lines.map(|line| printable(&line) + "\n").concat()
}

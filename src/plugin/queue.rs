//! `kubectl condo queue`

use anyhow::{bail, ensure};
use itertools::Itertools;
use jiff::Timestamp;

use serde_json::json;

use super::{
    connection::Connection,
    layout::Layout,
    output::{Output, count, print, printable},
    session::Session,
};
use crate::{
    advice::explain::Standing,
    api::QueueReport,
    model::{
        Pod,
        resource::{NODES, QUEUE_REPORTS},
        text,
    },
    policy::Line,
    publish::queue::workload_of,
    view::{
        overview::describe,
        queue::{Lines, Queue, requests},
    },
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo queue -n vision
  kubectl condo queue -A -o json
  kubectl condo queue --release-all   # when the operator is down, and cannot be brought back soon")]
pub struct Arguments {
    /// Every line that you may see
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Leave every waiting pod to the scheduler, in no order; with -n, only that namespace's (admins)
    #[arg(long, conflicts_with = "output")]
    release_all: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut session = connection.open()?;
    if arguments.release_all {
        return release_all(
            &session,
            connection.namespace.as_deref().unwrap_or_default(),
        )
        .await;
    }
    let queues = gather(&mut session, arguments.all_namespaces).await?;
    session.mention_staleness().await;
    if queues.is_empty() {
        let place = (!arguments.all_namespaces).then_some(&session.namespace);
        eprintln!(
            "Nobody is waiting{}.",
            text::behind(" in a line of namespace ", place)
        );
    }
    let (layout, now) = (Layout::of_terminal(), Timestamp::now());
    (arguments.output).show(&json!({"queues": queues}), || {
        queues
            .iter()
            .map(|queue| render(queue, layout, now))
            .join("\n")
    })
}

async fn gather(session: &mut Session, all_namespaces: bool) -> anyhow::Result<Vec<Queue>> {
    let mut lines = Lines::default();
    let add = |report: QueueReport| lines.add(&report.spec);
    if all_namespaces {
        session.visit(QUEUE_REPORTS.all(), add).await?;
        ensure!(
            session.is_installed,
            "Condo is not installed in this cluster, or is too old to have a queue"
        );
    } else {
        let own = QUEUE_REPORTS.within(&session.namespace);
        session.client.for_each(own, add).await?;
    }
    let lacks_lines = all_namespaces && !session.visibility.missing().is_empty();
    if lacks_lines || !lines.is_whole() {
        let capacity = session.capacity().await.ok().flatten().unwrap_or_default();
        lines.add_lengths(&capacity.queues, lacks_lines);
    }
    Ok(lines.finish())
}

/// Where a pod that waits stands, as far as the user may know.
pub async fn standing_of(session: &Session, pod: &Pod) -> Standing {
    let reports = session
        .client
        .list::<QueueReport>(QUEUE_REPORTS.within(&pod.key.namespace))
        .await;
    let (pool, workload) = (Line::of(pod).to_string(), workload_of(pod));
    let report = reports
        .into_iter()
        .flatten()
        .find(|report| report.spec.pool == pool);
    let mut entries = report.into_iter().flat_map(|report| report.spec.entries);
    let entry =
        entries.find(|entry| *entry.namespace == *pod.key.namespace && entry.workload == workload);
    Standing { pool, entry }
}

async fn release_all(session: &Session, namespace: &str) -> anyhow::Result<()> {
    ensure!(
        session.client.may("patch", NODES.all()).await?,
        "only an admin who may patch nodes can release pods from the queue"
    );
    let outcomes = session.client.release_all(namespace).await?;
    let failures = outcomes
        .iter()
        .filter_map(|(_, outcome)| outcome.as_ref().err())
        .collect_vec();
    print(&format!(
        "{} released\n",
        count(outcomes.len() - failures.len(), "pod")
    ))?;
    if let Some(first) = failures.first() {
        bail!(
            "{} still in the queue, so run this again; the first failure: {first}",
            count(failures.len(), "pod")
        );
    }
    Ok(())
}

fn render(queue: &Queue, layout: Layout, now: Timestamp) -> String {
    let heading = format!(
        "{}: {} waiting\n",
        console::style(printable(&queue.pool)).bold(),
        count(queue.pods, "pod")
    );
    let header = [
        "#",
        "NAMESPACE",
        "WORKLOAD",
        "USER",
        "PODS",
        "EACH",
        "WAITED",
        "REASON",
        "STARTS BY",
    ];
    let has_times = queue.entries.iter().any(|entry| entry.starts_by.is_some());
    let rows = queue.entries.iter().map(|entry| {
        [
            entry.position.to_string(),
            entry.namespace.clone(),
            entry.workload.clone(),
            entry.user.clone(),
            entry.pods.to_string(),
            requests(&entry.requests),
            text::duration(now.max(entry.since.0).duration_since(entry.since.0)),
            entry.reason.clone(),
            entry
                .starts_by
                .as_ref()
                .map_or("-".to_owned(), |time| time.0.to_string()),
        ]
    });
    let cells = |row: [String; 9]| {
        row.iter()
            .take(8 + usize::from(has_times))
            .map(|cell| printable(cell))
            .collect_vec()
    };
    let rows = itertools::chain([header.map(str::to_owned)], rows)
        .map(cells)
        .collect_vec();
    let table = if queue.entries.is_empty() {
        String::new()
    } else {
        layout.table("  ", rows)
    };
    let unusual = queue
        .entries
        .iter()
        .filter(|entry| !["Resources", "HeldForAnother", "Starting"].contains(&&*entry.reason));
    let notes = unusual
        .take(10)
        .map(|entry| format!("{}. {}: {}.", entry.position, entry.workload, entry.message));
    heading
        + &table
        + &notes
            .chain(queue.rest())
            .chain((queue.maintenance.iter()).map(|window| {
                format!(
                    "Maintenance: {}.",
                    describe(window, |time| time.to_string())
                )
            }))
            .map(|line| layout.paragraph("  ", &printable(&line)))
            .join("")
}

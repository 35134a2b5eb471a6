//! Who waits in each line, and why.

use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    Page, Query,
    query::link,
    words::{more, pool_link, time},
};
use crate::{
    model::text::{self, count},
    policy::Line,
    view::{
        overview::describe,
        queue::{Queue, requests},
    },
};

/// While the page has more than one line.
const ENTRIES_SHOWN: usize = 10;
const LINES_SHOWN: usize = 50;

pub fn queue(queues: &[Queue], sees_all: bool, query: &Query, now: Timestamp) -> Page {
    let only = query.get("pool");
    let mut shown: Vec<_> = (queues.iter())
        .filter(|queue| only.is_empty() || queue.pool == only)
        .collect();
    let all = shown.len();
    shown.sort_by_key(|queue| {
        (
            queue.pool == Line::Guests.to_string(),
            queue.entries.is_empty(),
        )
    });
    if query.get("all").is_empty() && all > LINES_SHOWN {
        // The guests' line is the last, and is everybody's.
        shown.drain(LINES_SHOWN - 1..all - 1);
    }
    let most = if all > 1 { ENTRIES_SHOWN } else { usize::MAX };
    let body = html! {
        p.soft { "Who waits for each pool, and who waits to borrow. A workload is named only to its own group, and to admins." }
        div #lines data-live {
                        @if !sees_all { p.alert { "These are only the lines of your namespace, since you do not have the viewer role." } }
            @if shown.is_empty() { p.card { "Nobody is waiting" @if !only.is_empty() { " in the line " (only) } "." } }
            @for queue in &shown { section { (line(queue, most, now)) } }
            (more(all - shown.len(), "line", &link("queue", &[("all", "1")])))
            @if !only.is_empty() { p { a href="queue" { "Show every line" } } }
        }
    };
    Page {
        title: format!(
            "Queue{}",
            text::behind(", ", Some(only).filter(|id| !id.is_empty()))
        ),
        ..Page::new("Queue", None, body)
    }
}

fn line(queue: &Queue, most: usize, now: Timestamp) -> Markup {
    html! {
        h2 {
            @if queue.pool == Line::Guests.to_string() { "Guests" } @else { (pool_link(&queue.pool)) }
            ": " (count(queue.pods, "pod")) " waiting"
        }
        @for window in &queue.maintenance { p.alert { "Maintenance: " (describe(window, time)) "." } }
        @if !queue.entries.is_empty() {
            div.scroll { table.stack {
                thead { tr {
                    th { "Place and workload" } th { "User" } th.number { "Pods" } th { "Each" } th.number { "Waited" } th { "Starts by" } th { "Why" }
                } }
                tbody { @for entry in queue.entries.iter().take(most) { tr {
                    th scope="row" { (entry.position) ". " (entry.workload) div.soft.small { (entry.namespace) } }
                    td data-label="User" { (entry.user) }
                    td.number data-label="Pods" { (entry.pods) }
                    td data-label="Each" { (requests(&entry.requests)) }
                    td.number data-label="Waited" { (text::duration(now.max(entry.since.0).duration_since(entry.since.0))) }
                    td data-label="Starts by" { @if let Some(start) = &entry.starts_by { (time(start.0)) } }
                    td.whole { strong { (entry.reason) } div.soft.small { (entry.message) "." } }
                } } }
            } }
        }
        (more(queue.entries.len().saturating_sub(most), "workload", &link("queue", &[("pool", &queue.pool)])))
        @if let Some(rest) = queue.rest() { p.soft { (rest) } }
    }
}

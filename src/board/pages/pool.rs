//! One pool: its nodes, who is on them, who waits, who has to leave, and what is reserved.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::{
    Page,
    shapes::{self, percent},
    words::{self, amount, number, time},
};
use crate::{
    api::{GroupUsage, UsageClass, WaitReason},
    model::{
        Schedule, day_of, gpu, start_of,
        text::{count, list},
    },
    policy::after,
    view::overview::{NodeView, PoolView},
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const WINDOWS_LISTED: usize = 20;

/// Unclaimed nodes have no `schedule`.
pub fn pool(
    pool: &PoolView,
    schedule: Option<&Schedule>,
    names_pods: bool,
    now: Timestamp,
) -> Page {
    let problems = (pool.problems.iter()).filter(|one| names_pods || !one.may_name_a_pod());
    let body = html! {
        div #summary data-live {
            p.soft {
                @if !pool.ready { span.bad { "Not ready. " } }
                (count(pool.node_count, "node")) ", " (pool.terms(|until| time(until.0))) "."
            }
            @for problem in problems.take(WINDOWS_LISTED) { p.alert { (problem.to_string()) } }
            (totals(pool))
        }
        div #nodes data-live {
            @if !pool.nodes.is_empty() {
                h2 { "Nodes" }
                (shapes::legend(["Owner", "Guest", "Other", "Free"]))
                ul.cards { @for node in &pool.nodes { (node_card(node)) } }
                @if pool.nodes.len() < pool.node_count { p.soft { "The pool has " (count(pool.node_count - pool.nodes.len(), "more node")) ", which the totals include." } }
            }
        }
        div #groups data-live { @if !pool.groups.is_empty() { h2 { "Who is on it" } (groups(pool)) } }
        div #waiting data-live { @if pool.waiting.count > 0 { (waiting(pool, names_pods)) } }
        div #notices data-live { @if pool.notice_count > 0 { (notices(pool, names_pods)) } }
        div #reservations data-live { @if let Some(schedule) = schedule { (reservations(schedule, now)) } }
    };
    Page {
        title: pool.id.to_string(),
        ..Page::new("Pools", pool.changed.as_ref().map(|time| time.0), body)
    }
}

fn totals(pool: &PoolView) -> Markup {
    let Some((name, taken)) = pool
        .main_resource()
        .and_then(|(name, share)| Some((name, share.taken?)))
    else {
        return html! {};
    };
    let unit = words::unit(name);
    html! {
        ul.cards.narrow {
            li.card { div.figure { (number(taken.owner)) } span.soft { (unit) " used by owners" } }
            li.card { div.figure { (number(taken.spot)) } span.soft { (unit) " lent to guests" } }
            li.card { div.figure { (number(taken.free)) } span.soft { (unit) " idle" } }
            li.card { div.figure { (pool.waiting.count) } span.soft { (if pool.waiting.count == 1 { "owner" } else { "owners" }) " waiting" } }
        }
    }
}

fn class(usage: &GroupUsage) -> &'static str {
    match usage.class {
        UsageClass::Owner => "owner",
        UsageClass::Spot => "guest",
        UsageClass::Other => "other",
    }
}

fn node_card(node: &NodeView) -> Markup {
    let gpus = node
        .resources
        .iter()
        .filter(|(name, _)| gpu::is_any(name))
        .collect_vec();
    let in_use = |name: &str| {
        let share = node.resources.get(name)?;
        let used = amount(name, share.allocatable - share.taken?.free);
        Some(format!("{used} of {}", amount(name, share.allocatable)))
    };
    html! {
        li.card.down[node.state == "offline"] {
            div.row {
                h3 { (node.name) }
                @if node.state != "ready" { span.bad.small { (node.state) } }
            }
            @if !node.model.is_empty() { div.soft.small { (node.model) } }
            @for (name, share) in &gpus {
                @if gpus.len() > 1 || !gpu::is_whole(name) { div.soft.small { (name) } }
                (shapes::cells(**share))
            }
            @if let Some(cores) = node.resources.get("cpu").filter(|_| gpus.is_empty()) { (shapes::bar(*cores)) }
            @if let Some((cores, memory)) = in_use("cpu").zip(in_use("memory")) { div.soft.small { (cores) " cores, " (memory) } }
            @if !node.groups.is_empty() {
                div.small { (list(node.groups.iter().map(|usage| format!("{} ({})", usage.group, class(usage))))) }
            }
        }
    }
}

fn groups(pool: &PoolView) -> Markup {
    let resources = pool.resource_names();
    html! {
        div.scroll { table {
            thead { tr { th { "Group" } th.number { "Pods" } @for name in &resources { th.number { (words::resource(name)) } } } }
            tbody { @for usage in &pool.groups {
                tr {
                    th scope="row" { (usage.group) span.soft.small { " " (class(usage)) } }
                    td.number { (usage.pods) }
                    @for name in &resources {
                        td.number { (amount(name, usage.requests.get(*name).copied().unwrap_or_default())) }
                    }
                }
            } }
        } }
    }
}

fn waiting(pool: &PoolView, names_pods: bool) -> Markup {
    html! {
        h2 { (count(pool.waiting.count, "owner")) " waiting" }
        ul.card.list { @for pod in &pool.waiting.pods { li {
            @if names_pods { strong { (pod.namespace) "/" (pod.name) } } @else { "A pod in " strong { (pod.namespace) } }
            ", since " (time(pod.since.0)) ". "
            (match pod.reason {
                WaitReason::NeverFits => "No node of the pool could ever take it.",
                WaitReason::Gated => "A scheduling gate holds it back.",
                WaitReason::Queued => "It waits for its turn in the queue.",
                WaitReason::MakingRoom => "Other pods are leaving a node for it.",
                WaitReason::Unschedulable => "The scheduler has found no room yet.",
                WaitReason::NeverPreempts => "Its PriorityClass lets no guest make way for it.",
                WaitReason::NoScheduler => "Its scheduler has not answered.",
            })
            // The scheduler's words can name pods and their claims.
            @if names_pods { div.soft.small { (pod.message) } }
        } } }
    }
}

fn notices(pool: &PoolView, names_pods: bool) -> Markup {
    html! {
        h2 { (count(pool.notice_count, "pod")) " under notice" }
        @if !pool.notices.is_empty() {
            ul.card.list { @for notice in pool.notices.iter().take(WINDOWS_LISTED) { li {
                @if names_pods { strong { (notice.pod) } } @else { "A pod in " strong { (notice.pod.split('/').next().unwrap_or_default()) } }
                " leaves " (notice.node) " on " (time(notice.deadline.0)) span.soft { " (" (notice.reason) ")" }
            } } }
        }
    }
}

fn reservations(schedule: &Schedule, now: Timestamp) -> Markup {
    let start = start_of(day_of(now));
    let windows = schedule.between(now, after(now, DAY * 7));
    let across = |time: Timestamp| {
        time.duration_since(start)
            .div_duration_f64(DAY * 8)
            .clamp(0.0, 1.0)
    };
    html! {
        h2 { "Reserved in the next 7 days" }
        @if windows.is_empty() {
            p.soft { "Nothing is reserved." }
        } @else {
            div.card {
                svg.chart height="52" aria-hidden="true" {
                    @for day in (0..8).map(|day| after(start, DAY * day)) {
                        line x1=(percent(across(day))) x2=(percent(across(day))) y1="0" y2="52" {}
                        text x=(percent(across(day))) dx="4" y="12" { (day.strftime("%a").to_string()) }
                    }
                    @for (window, _) in &windows {
                        rect.owner x=(percent(across(window.start))) y="22" width=(percent(across(window.end) - across(window.start))) height="24" rx="2" {}
                    }
                    line.now x1=(percent(across(now))) x2=(percent(across(now))) y1="16" y2="52" {}
                }
                p.soft.small { "The thin line is now. Days are in UTC." }
                ul.list { @for (window, nodes) in windows.iter().take(WINDOWS_LISTED) { li {
                    strong { (window.name) } ": " (time(window.start)) " to " (time(window.end))
                    @if let Some(nodes) = nodes { ", on " (list(*nodes)) }
                } } }
            }
        }
    }
}

//! One pool: its nodes, who is on them, who waits, who has to leave, and what is reserved.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    Page, Query,
    query::link,
    reservations::reservations,
    shapes::{self, Idle},
    words::{self, amount, more, number, time},
};
use crate::{
    api::{Amounts, GroupUsage, UsageClass, WaitReason},
    model::{
        Schedule, gpu,
        text::{count, list},
    },
    view::{
        overview::{NodeView, PoolView, Share, Taken, describe},
        queue::Queue,
    },
};

const LISTED: usize = 20;

pub struct PoolPage<'a> {
    pub pool: &'a PoolView,
    /// Unclaimed nodes have none.
    pub schedule: Option<&'a Schedule>,
    /// Its line, as far as the reader may see it.
    pub queue: Option<&'a Queue>,
    /// What its group's pods have of other machines.
    pub borrowing: Option<&'a Amounts>,
    pub names_pods: bool,
}

impl PoolPage<'_> {
    pub fn page(&self, query: &Query, now: Timestamp) -> Page {
        let Self {
            pool, names_pods, ..
        } = *self;
        let problems = (pool.problems.iter())
            .filter(|one| names_pods || !one.may_name_a_pod())
            .collect_vec();
        let most = if query.get("all").is_empty() {
            LISTED
        } else {
            usize::MAX
        };
        let all = link("pool", &[("id", pool.id.as_str()), ("all", "1")]);
        let body = html! {
            div #summary data-live {
                p.soft {
                    @if !pool.ready { span.bad { "Not ready. " } }
                    (count(pool.node_count, "node")) ", " (pool.terms(|until| time(until.0))) "."
                }
                @for problem in problems.iter().take(most) { p.alert { (problem.to_string()) } }
                (more(problems.len().saturating_sub(most), "problem", &all))
                @for window in &pool.maintenance { p.alert { "Maintenance: " (describe(window, time)) "." } }
                (totals(pool, now))
            }
            div #nodes data-live {
                @if !pool.nodes.is_empty() {
                    h2 { "Nodes" }
                    (shapes::legend(&["Owner", "Guest", "Other", "Free", "Held for a waiting pod", "Out of service"]))
                    ul.cards { @for node in &pool.nodes { (self.node_card(node, now)) } }
                    @if pool.nodes.len() < pool.node_count {
                        p.soft { "And " (count(pool.node_count - pool.nodes.len(), "more node")) ", which the totals include and " code { "kubectl condo status" } " lists." }
                    }
                }
            }
            div #elsewhere data-live { @if let Some(amounts) = self.borrowing { (elsewhere(amounts)) } }
            div #groups data-live { @if !pool.groups.is_empty() { h2 { "Who is on it" } (groups(pool)) } }
            div #waiting data-live { @if pool.waiting.count > 0 { (waiting(pool, names_pods, self.queue.is_some_and(|queue| !queue.entries.is_empty()))) } }
            div #notices data-live { @if pool.notice_count > 0 { (notices(pool, names_pods, (most, &all))) } }
            div #reservations data-live {
                @if let Some(schedule) = self.schedule { (reservations(schedule, pool.spot.reservation_limit, (most, &all), now)) }
            }
        };
        Page {
            title: pool.id.to_string(),
            ..Page::new("Pools", pool.changed.as_ref().map(|time| time.0), body)
        }
    }

    fn node_card(&self, node: &NodeView, now: Timestamp) -> Markup {
        let gpus = (node.resources.iter())
            .filter(|(name, _)| gpu::is_any(name))
            .collect_vec();
        let in_use = |name: &str| {
            let share = node.resources.get(name)?;
            let used = amount(name, share.allocatable - share.taken?.free);
            Some(format!("{used} of {}", amount(name, share.allocatable)))
        };
        let mut entries = self.queue.iter().flat_map(|queue| &queue.entries);
        let claimant = entries.find(|entry| entry.nodes.contains(&node.name));
        let trouble = self.pool.trouble(node, now);
        let idle = match (trouble, claimant) {
            (Some(_), _) => Idle::Unusable,
            (None, Some(_)) => Idle::Held,
            (None, None) => Idle::Free,
        };
        html! {
            li.card.down[trouble.is_some()] {
                div.row {
                    h3 { (node.name) }
                    @if let Some(trouble) = trouble { span.bad.small { (trouble) } }
                    @else if self.pool.spot.closed_nodes.contains(&node.name) { span.soft.small { "closed to guests" } }
                }
                @if !node.model.is_empty() { div.soft.small { (node.model) } }
                @for (name, share) in &gpus {
                    @if gpus.len() > 1 || !gpu::is_whole(name) { div.soft.small { (name) } }
                    (shapes::cells(**share, idle))
                }
                @if let Some(cores) = node.resources.get("cpu").filter(|_| gpus.is_empty()) { (shapes::bar(*cores, idle)) }
                @if let Some(entry) = claimant { div.small { "Held for " (entry.workload) } }
                @if let Some((cores, memory)) = in_use("cpu").zip(in_use("memory")) { div.soft.small { (cores) " cores, " (memory) } }
                @if !node.groups.is_empty() {
                    div.small { (list(node.groups.iter().map(|usage| format!("{} ({})", usage.group, class(usage))))) }
                }
            }
        }
    }
}

fn totals(pool: &PoolView, now: Timestamp) -> Markup {
    let resources = pool.main_resources(now);
    html! {
        @for (name, share) in &resources {
            @if let Some(taken) = share.taken {
                @let unit = words::unit(name);
                ul.cards.narrow {
                    li.card { div.figure { (number(taken.owner)) } span.soft { (unit) " used by owners" } }
                    li.card { div.figure { (number(taken.spot)) } span.soft { (unit) " lent to guests" } }
                    li.card { div.figure { (number(taken.free)) } span.soft { (unit) " idle" } }
                }
            }
        }
    }
}

fn elsewhere(amounts: &Amounts) -> Markup {
    html! {
        h2 { "Borrowing elsewhere" }
        ul.cards { @for (name, &spot) in amounts {
            @let taken = Some(Taken { spot, ..Taken::default() });
            li.card {
                h3 { (words::resource(name)) ": " (number(spot)) }
                @if gpu::is_any(name) { (shapes::cells(Share { allocatable: spot, taken }, Idle::Free)) }
                div.soft.small { "The group's own pods, as guests on other machines" }
            }
        } }
    }
}

fn class(usage: &GroupUsage) -> &'static str {
    match usage.class {
        UsageClass::Owner => "owner",
        UsageClass::Spot => "guest",
        UsageClass::Other => "other",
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

fn waiting(pool: &PoolView, names_pods: bool, sees_line: bool) -> Markup {
    let hidden = pool.waiting.count.saturating_sub(pool.waiting.pods.len());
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
                @if sees_line {
            (more(hidden, "owner", &link("queue", &[("pool", pool.id.as_str())])))
        } @else if hidden > 0 {
            p.soft { "And " (count(hidden, "more owner")) ", which their group can list with " code { "kubectl get pods" } "." }
        }
    }
}

fn notices(pool: &PoolView, names_pods: bool, (most, all): (usize, &str)) -> Markup {
    html! {
        h2 { (count(pool.notice_count, "pod")) " under notice" }
        @if !pool.notices.is_empty() {
            ul.card.list { @for notice in pool.notices.iter().take(most) { li {
                @if names_pods { strong { (notice.pod) } } @else { "A pod in " strong { (notice.pod.split('/').next().unwrap_or_default()) } }
                " leaves " (notice.node) " on " (time(notice.deadline.0)) span.soft { " (" (notice.reason) ")" }
            } } }
        }
        @if pool.notices.len() > most {
            (more(pool.notice_count.saturating_sub(most), "pod", all))
        } @else if pool.notice_count > pool.notices.len() {
            p.soft { "And " (pool.notice_count - pool.notices.len()) " more, which " code { "kubectl condo status" } " lists for those who may see the pods." }
        }
    }
}

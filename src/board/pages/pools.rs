//! Every pool, a line each.

use jiff::Timestamp;
use maud::html;

use super::{
    Page,
    shapes::{self, Idle},
    words::{self, pool_link, time},
};
use crate::{model::text::list, view::overview::PoolView};

fn welcome(pool: &PoolView) -> &'static str {
    match &pool.spot {
        _ if pool.node_count == 0 => "Nothing to lend",
        spot if !spot.open || spot.closed_nodes.len() >= pool.node_count => "Closed",
        spot if spot.restricted => "From some namespaces",
        spot if !spot.closed_nodes.is_empty() => "On some nodes",
        _ => "Welcome",
    }
}

pub fn pools(pools: &[&PoolView], sees_all: bool, now: Timestamp) -> Page {
    let body = html! {
        p.soft { "The machines that each group has brought, and how they are used now." }
                div #pools data-live {
            @if !sees_all { p.alert { "These are only the pools of your namespace, since you do not have the viewer role." } }
            @if pools.is_empty() {
                p.card { "There are no pools yet. An admin grants nodes with " code { "kubectl condo grant" } ", and a group claims them with " code { "kubectl condo create" } "." }
            } @else {
                (shapes::legend(&["Owner", "Guest", "Other", "Free"]))
                div.scroll { table.stack {
                    thead { tr { th { "Pool" } th { "Use" } th.number { "Nodes" } th.number { "Owners waiting" } th { "Guests" } } }
                    tbody { @for pool in pools {
                        @let down = pool.offline().count();
                        tr {
                            th scope="row" { (pool_link(pool.id.as_str())) @if !pool.ready { div.bad.small { "Not ready" } } }
                            td.whole { @for (name, share) in pool.main_resources(now) {
                                (shapes::bar(share, Idle::Free))
                                span.soft.small { (words::resource(name)) ": " (shapes::in_words(share, Idle::Free)) }
                            } }
                            td.number data-label="Nodes" { (pool.node_count) @if down > 0 { div.bad.small { (down) " offline" } } }
                            td.number data-label="Owners waiting" { (pool.waiting.count) }
                            td data-label="Guests" {
                                                                (welcome(pool))
                                @if !pool.spot.closed_nodes.is_empty() { div.soft.small { "not on " (list(&pool.spot.closed_nodes)) } }
                                @if let Some(until) = &pool.spot.until { div.soft.small { "until " (time(until.0)) } }
                            }
                        }
                    } }
                } }
            }
        }
    };
    let changes = pools.iter().flat_map(|pool| &pool.changed);
    Page::new("Pools", changes.map(|time| time.0).max(), body)
}

//! Every pool, a line each.

use maud::html;

use super::{
    Page, shapes,
    words::{self, pool_link, time},
};
use crate::view::overview::PoolView;

pub fn pools(pools: &[&PoolView]) -> Page {
    let body = html! {
        p.soft { "The machines that each group has brought, and how they are used now." }
        div #pools data-live {
            @if pools.is_empty() {
                p.card { "There are no pools yet. An admin grants nodes with " code { "kubectl condo grant" } ", and a group claims them with " code { "kubectl condo create" } "." }
            } @else {
                (shapes::legend(["Owner", "Guest", "Other", "Free"]))
                div.scroll { table.stack {
                    thead { tr { th { "Pool" } th { "Use" } th.number { "Nodes" } th.number { "Owners waiting" } th { "Guests" } } }
                    tbody { @for pool in pools {
                        @let down = pool.offline().count();
                        tr {
                            th scope="row" { (pool_link(pool.id.as_str())) @if !pool.ready { div.bad.small { "Not ready" } } }
                            td.whole { @if let Some((name, share)) = pool.main_resource() {
                                (shapes::bar(share))
                                span.soft.small { (words::resource(name)) ": " (shapes::in_words(share)) }
                            } }
                            td.number data-label="Nodes" { (pool.node_count) @if down > 0 { div.bad.small { (down) " offline" } } }
                            td.number data-label="Owners waiting" { (pool.waiting.count) }
                            td data-label="Guests" {
                                (if pool.spot.open { "Welcome" } else { "Closed" })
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

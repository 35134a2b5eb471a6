//! Pools, figures and times as the pages write them.

use jiff::Timestamp;
use maud::{Markup, html};

use super::query::link;
pub use crate::model::text::grouped as number;
use crate::{model::text, publish::capacity::SHARED};

pub fn pool_link(id: &str) -> Markup {
    html! {
        @if id == SHARED { "Shared nodes" } @else { a href=(link("pool", &[("id", id)])) { (id) } }
    }
}

/// Says that a list is cut, and where the rest is.
pub fn more(hidden: usize, noun: &str, address: &str) -> Markup {
    html! { @if hidden > 0 { p { a href=(address) { "And " (text::count(hidden, &format!("more {noun}"))) } } } }
}

pub fn time(time: Timestamp) -> String {
    time.strftime("%a %-d %b, %H:%M UTC").to_string()
}

pub fn amount(resource: &str, amount: f64) -> String {
    text::amount(resource, amount) + text::unit(resource)
}

/// What a column of this resource is headed with.
pub fn resource(name: &str) -> &str {
    match name {
        "cpu" => "Cores",
        "memory" => "Memory",
        "nvidia.com/gpu" => "GPUs",
        other => other,
    }
}

/// What this resource is counted in, within a sentence.
pub fn unit(name: &str) -> &str {
    if name == "cpu" {
        "cores"
    } else {
        resource(name)
    }
}

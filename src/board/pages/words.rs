//! Pools, figures and times as the pages write them.

use jiff::Timestamp;
use maud::{Markup, html};

use super::query::link;
use crate::{model::text, publish::capacity::SHARED};

pub fn pool_link(id: &str) -> Markup {
    html! {
        @if id == SHARED { "Shared nodes" } @else { a href=(link("pool", &[("id", id)])) { (id) } }
    }
}

pub fn time(time: Timestamp) -> String {
    time.strftime("%a %-d %b, %H:%M UTC").to_string()
}

pub fn amount(resource: &str, amount: f64) -> String {
    text::amount(resource, amount) + text::unit(resource)
}

/// Whole, with commas between thousands, unless it is so small that a tenth matters.
pub fn number(value: f64) -> String {
    let sign = if value <= -0.05 { "−" } else { "" };
    if value.abs() < 10.0 {
        return format!("{sign}{}", text::amount("", value.abs()));
    }
    let mut digits = format!("{:.0}", value.abs());
    for index in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(index, ',');
    }
    format!("{sign}{digits}")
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

#[cfg(test)]
mod tests {
    #[test]
    fn large_numbers_are_grouped_and_small_ones_keep_a_tenth() {
        let written = [-0.01, 2.46, 999.6, -1_234_567.0, 123_456.0].map(super::number);
        assert_eq!(written, ["0", "2.5", "1,000", "−1,234,567", "123,456"]);
    }
}

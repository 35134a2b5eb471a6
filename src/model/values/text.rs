//! Helpers for putting typed results in words.

use std::fmt::Display;

use itertools::Itertools;
use jiff::SignedDuration;
use serde::Serializer;

/// Joins the first few items, and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(5)
        .map(|item| item.to_string())
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A part of a sentence with the words that lead up to it, or nothing if there is no such part.
pub fn behind(words: &str, part: Option<impl Display>) -> String {
    part.map_or_else(String::new, |part| format!("{words}{part}"))
}

/// Whether a terminal would act on it, or reorder the text around it.
pub fn steers(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// For text that somebody else wrote, which must not steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(steers, " ")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// To a tenth, and memory in the `unit` that people count it in.
pub fn amount(resource: &str, amount: f64) -> String {
    let scale = if resource == "memory" {
        f64::from(1 << 30)
    } else {
        1.0
    };
    ((amount / scale * 10.0).round() / 10.0 + 0.0).to_string()
}

/// Whole, with commas between thousands, unless it is so small that a tenth matters.
pub fn grouped(value: f64) -> String {
    let sign = if value <= -0.05 { "−" } else { "" };
    if value.abs() < 10.0 {
        return format!("{sign}{}", amount("", value.abs()));
    }
    let mut digits = format!("{:.0}", value.abs());
    for index in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(index, ',');
    }
    format!("{sign}{digits}")
}

pub fn unit(resource: &str) -> &'static str {
    if resource == "memory" { "Gi" } else { "" }
}

/// In its largest unit, and the next if that says much: `45s`, `2h 30m`, `12d`.
pub fn duration(duration: SignedDuration) -> String {
    let (minutes, hours) = (duration.as_mins(), duration.as_hours());
    match (hours / 24, hours % 24, minutes % 60) {
        (0, 0, 0) => format!("{}s", duration.as_secs()),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) | (0, hours @ 10.., _) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, 0, _) | (days @ 10.., ..) => format!("{days}d"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// For `serialize_with`: writes a value as its message.
pub fn one<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// For `serialize_with`: writes a value as its message, or as null.
#[allow(clippy::ref_option, reason = "serde passes a reference")]
pub fn optional<S: Serializer>(
    value: &Option<impl Display>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&value.as_ref().map(ToString::to_string), serializer)
}

/// For `serialize_with`: writes each value as its message.
pub fn each<S: Serializer>(values: &[impl Display], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(ToString::to_string))
}

#[cfg(test)]
mod tests {
    #[test]
    fn large_numbers_are_grouped_and_small_ones_keep_a_tenth() {
        let written = [-0.01, 2.46, 999.6, -1_234_567.0, 123_456.0].map(super::grouped);
        assert_eq!(written, ["0", "2.5", "1,000", "−1,234,567", "123,456"]);
    }
}

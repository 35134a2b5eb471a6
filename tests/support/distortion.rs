//! Seeded changes to text and to manifests. `CONDO_FUZZ_ROUNDS` makes a longer run.

#![allow(dead_code, reason = "each test crate uses its own share")]

use std::env;

use fastrand::Rng;
use serde_json::Value;

const TOKENS: [&str; 26] = [
    "-",
    ":",
    "=",
    ",",
    "(",
    ")",
    "!",
    ".",
    "+",
    "e",
    "E",
    "0",
    "9999999999999999999999",
    "Ki",
    " ",
    "\n",
    "\t",
    "é",
    "“",
    "[",
    "{",
    "&a ",
    "*a",
    "---",
    "null",
    "'",
];

pub fn rounds() -> usize {
    env::var("CONDO_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap())
}

pub fn mutate(rng: &mut Rng, seed: &str) -> String {
    let mut text = seed.to_owned();
    for _ in 0..rng.u8(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..4));
        text.replace_range(
            start..end,
            if rng.u8(..4) == 0 {
                ""
            } else {
                rng.choice(TOKENS).unwrap()
            },
        );
    }
    text
}

/// Replaces one leaf by an extreme of its type.
pub fn distort(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let index = rng.usize(..fields.len());
            distort(rng, fields.values_mut().nth(index).unwrap());
        }
        Value::Array(entries) if !entries.is_empty() => {
            let index = rng.usize(..entries.len());
            distort(rng, &mut entries[index]);
        }
        Value::Number(_) => {
            *value = rng
                .choice([i64::MIN, -1, 0, i64::from(u32::MAX), i64::MAX])
                .unwrap()
                .into();
        }
        Value::String(text) if text.ends_with('Z') => rng
            .choice([
                "0001-01-01T00:00:00Z",
                "9999-12-30T00:00:00Z",
                "9999-12-31T23:59:59Z",
                "0000-01-01T00:00:00+23:00",
            ])
            .unwrap()
            .clone_into(text),
        Value::String(text) => *text = mutate(rng, text),
        _ => {}
    }
}

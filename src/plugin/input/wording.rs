//! Puts what a schema's validator found into words that name the likely mistake.

use jsonschema::{ValidationError, error::ValidationErrorKind, paths::LocationSegment};
use serde_json::{Map, Value};

use super::{
    text::{CURLY_ADVICE, CURLY_QUOTES},
    tree::{Finding, child},
};
use crate::model::{Quantity, json::items};

/// Fields that hold prose, in which curly quotes are no mistake.
const PROSE: [&str; 6] = [
    "annotations",
    "args",
    "command",
    "data",
    "description",
    "env",
];

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance =
        |candidate: &str| strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase());
    let close = candidates
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 2)
        .map(|candidate| (distance(candidate), candidate));
    close
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 4).min(2))
        .min()
        .map(|(_, candidate)| candidate)
}

/// YAML takes curly quotes for a part of the text, so no parser or schema objects to them.
pub fn curly_quotes(value: &Value, path: &str) -> Option<Finding> {
    let found = |path| Some((path, CURLY_ADVICE.to_owned()));
    match value {
        Value::String(text) if text.starts_with(CURLY_QUOTES) || text.ends_with(CURLY_QUOTES) => {
            found(path.to_owned())
        }
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| curly_quotes(item, &format!("{path}[{index}]"))),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| match &**key {
            key if key.contains(CURLY_QUOTES) => found(child(path, key)),
            key if PROSE.contains(&key) => None,
            key => curly_quotes(field, &child(path, key)),
        }),
        _ => None,
    }
}

/// `Err` for a mistake, and `Ok` for fields that a newer Kubernetes may have.
pub fn explain(
    error: &ValidationError<'_>,
    root: &Value,
    is_ours: bool,
) -> Result<Vec<Finding>, Finding> {
    let (mut path, mut schema, mut parents) = (String::new(), root, Vec::new());
    for segment in error.instance_path() {
        parents.push(schema);
        (path, schema) = match segment {
            LocationSegment::Index(index) if schema["type"] == "array" => {
                (format!("{path}[{index}]"), &schema["items"])
            }
            key => {
                let field = schema["properties"].get(key.to_string());
                (
                    child(&path, &key.to_string()),
                    field.unwrap_or(&schema["additionalProperties"]),
                )
            }
        };
    }
    let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() else {
        return Err((path, problem(error, schema)));
    };
    let known = || {
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::iter)
    };
    let unknown = |key: &String| {
        let finding = |problem: &str| (child(&path, key), format!("unknown field{problem}"));
        let mut near = (parents.iter().copied()).chain(known().map(|(_, field)| field));
        let has_it = |near: &Value| {
            near.get("items").unwrap_or(near)["properties"]
                .get(key)
                .is_some()
        };
        match nearest(key, known().map(|(name, _)| &**name)) {
            Some(meant) => Err(finding(&format!("; did you mean {meant}?"))),
            None if is_ours || near.any(has_it) => {
                Err(finding("; check its spelling and indentation"))
            }
            None => Ok(finding(", perhaps of a newer Kubernetes; it is ignored")),
        }
    };
    unexpected.iter().map(unknown).collect()
}

fn problem(error: &ValidationError<'_>, schema: &Value) -> String {
    let value: &Value = error.instance();
    let text = value.as_str().unwrap_or_default();
    match error.kind() {
        ValidationErrorKind::Type { .. } => {
            let expected = match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
                Some("string") if value.is_boolean() || value.is_number() => {
                    return format!(
                        "YAML reads this as {value}, but it has to be text; put it in quotes"
                    );
                }
                Some("object") => "a map of fields; check the indentation",
                Some("array") => "a list, with a - before each entry",
                Some("integer") => "a whole number, without quotes or a unit",
                Some("boolean") => "true or false",
                _ => "a single value",
            };
            format!("it has to be {expected}")
        }
        ValidationErrorKind::Enum { options } => {
            let choices = items(options).filter_map(Value::as_str);
            let choices: Vec<_> = choices.filter(|choice| !choice.is_empty()).collect();
            match nearest(text, choices.iter().copied()) {
                Some(meant) => format!("{value} is not valid; did you mean {meant}?"),
                None => format!("{value} is not one of {}", choices.join(", ")),
            }
        }
        ValidationErrorKind::Format { .. } => match text.parse::<Quantity>() {
            Err(error) if schema["format"] == "quantity" => error.to_string(),
            _ => {
                format!("{value} is not a time with an offset; write it like 2030-01-31T09:00:00Z")
            }
        },
        ValidationErrorKind::Pattern { pattern } => format!("{value} does not match {pattern}"),
        ValidationErrorKind::Required { property } => {
            format!("{} is missing", property.as_str().unwrap_or_default())
        }
        // These are about limits, and the value may be a list of thousands.
        _ => error.masked_with("it").to_string(),
    }
}

//! Checks a value against a JSON schema, in words that name the likely mistake.

use std::{cell::RefCell, collections::HashMap};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use super::{
    rules,
    text::{CURLY_ADVICE, CURLY_QUOTES},
    tree::{Finding, child},
};
use crate::{api::parse_time, model::Quantity};

/// Fields that hold prose, in which curly quotes are no mistake.
const PROSE: [&str; 6] = [
    "annotations",
    "args",
    "command",
    "data",
    "description",
    "env",
];

/// The schemas that other schemas refer to.
pub struct Definitions {
    schemas: Map<String, Value>,
    patterns: RefCell<HashMap<String, Option<Regex>>>,
}

impl Definitions {
    pub fn new(schemas: Map<String, Value>) -> Self {
        Self {
            schemas,
            patterns: RefCell::default(),
        }
    }

    /// Whether an object of this schema has the field, or else each object in a list of this schema.
    fn has_field(&self, schema: &Value, key: &str) -> bool {
        let referred = schema["$ref"]
            .as_str()
            .and_then(|target| self.schemas.get(target.rsplit('/').next()?));
        let inner = referred
            .or(schema["anyOf"].get(0))
            .or(schema["allOf"].get(0))
            .or(schema.get("items"));
        schema["properties"].get(key).is_some()
            || inner.is_some_and(|inner| self.has_field(inner, key))
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        let mut patterns = self.patterns.borrow_mut();
        let regex = patterns
            .entry(pattern.to_owned())
            .or_insert_with(|| RegexBuilder::new(pattern).unicode(false).build().ok());
        regex
            .as_ref()
            .is_none_or(|regex| regex.is_match(text.as_bytes()))
    }
}

/// One walk through one object.
pub struct Walk<'a> {
    pub definitions: &'a Definitions,
    pub is_ours: bool,
    pub doubts: Vec<Finding>,
    /// The schemas of the objects that the walk is inside.
    pub parents: Vec<&'a Value>,
}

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

impl<'a> Walk<'a> {
    pub fn value(&mut self, value: &Value, schema: &'a Value, path: &str) -> Result<(), Finding> {
        self.shape(value, schema, path)?;
        rules::check(value, schema, path)
    }

    /// Whether a field belongs a little further in or out. If not, a newer Kubernetes may have it here.
    fn is_misplaced(&self, schema: &Value, key: &str) -> bool {
        let children = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::values);
        (self.parents.iter().copied().chain(children))
            .any(|near| self.definitions.has_field(near, key))
    }

    fn shape(&mut self, value: &Value, schema: &'a Value, path: &str) -> Result<(), Finding> {
        let fail = |problem: String| Err((path.to_owned(), problem));
        if let Some(name) = schema["$ref"]
            .as_str()
            .and_then(|target| target.rsplit('/').next())
        {
            if name.ends_with(".Quantity") {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                return match text.parse::<Quantity>() {
                    Err(_) if text.contains(CURLY_QUOTES) => fail(CURLY_ADVICE.to_owned()),
                    parsed => parsed.map(drop).or_else(|error| fail(error.to_string())),
                };
            }
            return self.value(value, &self.definitions.schemas[name], path);
        }
        // An optional value is that or null, and a reference with a description is wrapped.
        if let Some(inner) = schema["anyOf"].get(0).or(schema["allOf"].get(0)) {
            return self.value(value, inner, path);
        }
        let is_prose = path.split(['.', '[']).any(|part| PROSE.contains(&part));
        if !is_prose
            && value
                .as_str()
                .is_some_and(|text| text.starts_with(CURLY_QUOTES) || text.ends_with(CURLY_QUOTES))
        {
            return fail(CURLY_ADVICE.to_owned());
        }
        match (
            schema["type"].get(0).unwrap_or(&schema["type"]).as_str(),
            value,
        ) {
            (None, _) | (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) => {
                Ok(())
            }
            (Some("object"), Value::Object(fields)) => {
                self.parents.push(schema);
                let checked = self.object(fields, schema, path);
                self.parents.pop();
                checked
            }
            (Some("array"), Value::Array(items)) => {
                bounds(
                    items.len() as i128,
                    schema,
                    ["minItems", "maxItems"],
                    " entries",
                )
                .or_else(fail)?;
                (items.iter().enumerate()).try_for_each(|(index, item)| {
                    self.value(item, &schema["items"], &format!("{path}[{index}]"))
                })
            }
            (Some("string"), Value::String(text)) => self.text(text, schema).or_else(fail),
            (Some("integer"), Value::Number(number)) if let Some(number) = number.as_i128() => {
                bounds(number, schema, ["minimum", "maximum"], "").or_else(fail)
            }
            (Some("string"), Value::Bool(_) | Value::Number(_)) => fail(format!(
                "YAML reads this as {value}, but it has to be text; put it in quotes"
            )),
            (Some(expected), _) => fail(format!(
                "it has to be {}",
                match expected {
                    "object" => "a map of fields; check the indentation",
                    "array" => "a list, with a - before each entry",
                    "integer" => "a whole number, without quotes or a unit",
                    "boolean" => "true or false",
                    _ => "a single value",
                }
            )),
        }
    }

    fn object(
        &mut self,
        fields: &Map<String, Value>,
        schema: &'a Value,
        path: &str,
    ) -> Result<(), Finding> {
        let known = schema["properties"].as_object();
        for (key, value) in fields {
            let here = child(path, key);
            if key.contains(CURLY_QUOTES) {
                return Err((here, CURLY_ADVICE.to_owned()));
            }
            match known.and_then(|known| known.get(key)).or(schema
                .get("additionalProperties")
                .filter(|additional| additional.is_object()))
            {
                _ if path.is_empty() && ["apiVersion", "kind", "status"].contains(&&**key) => {}
                Some(schema) => self.value(value, schema, &here)?,
                None if known.is_none() => {}
                None => match nearest(
                    key,
                    known.into_iter().flat_map(Map::keys).map(String::as_str),
                ) {
                    Some(meant) => {
                        return Err((here, format!("unknown field; did you mean {meant}?")));
                    }
                    None if self.is_ours || self.is_misplaced(schema, key) => {
                        return Err((
                            here,
                            "unknown field; check its spelling and indentation".to_owned(),
                        ));
                    }
                    None => self.doubts.push((
                        here,
                        "unknown field, perhaps of a newer Kubernetes; it is ignored".to_owned(),
                    )),
                },
            }
        }
        let mut required = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        match required.find(|key| self.is_ours && !fields.contains_key(*key)) {
            Some(key) => Err((path.to_owned(), format!("{key} is missing"))),
            None => Ok(()),
        }
    }

    fn text(&self, text: &str, schema: &Value) -> Result<(), String> {
        let choices: Vec<_> = schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        if !choices.is_empty() && !choices.contains(&text) {
            return Err(match nearest(text, choices.iter().copied()) {
                Some(meant) => format!("{text:?} is not valid; did you mean {meant}?"),
                None => format!(
                    "{text:?} is not one of {}",
                    choices.join(", ").trim_start_matches(", ")
                ),
            });
        }
        if schema["format"] == "date-time" && parse_time(text).is_err() {
            return Err(format!(
                "{text:?} is not a time with an offset; write it like 2030-01-31T09:00:00Z"
            ));
        }
        bounds(
            text.len() as i128,
            schema,
            ["minLength", "maxLength"],
            " characters",
        )?;
        match schema["pattern"].as_str() {
            Some(pattern) if !self.definitions.matches(pattern, text) => {
                Err(format!("{text:?} does not match {pattern}"))
            }
            _ => Ok(()),
        }
    }
}

#[expect(
    clippy::cast_possible_truncation,
    reason = "the schemas' bounds are small whole numbers"
)]
fn bounds(size: i128, schema: &Value, keywords: [&str; 2], unit: &str) -> Result<(), String> {
    match keywords.map(|keyword| schema[keyword].as_f64().map(|bound| bound as i128)) {
        [Some(least), _] if size < least => Err(format!("the least allowed is {least}{unit}")),
        [_, Some(most)] if size > most => Err(format!("the most allowed is {most}{unit}")),
        _ => Ok(()),
    }
}

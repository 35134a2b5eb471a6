//! The CEL rules in Condo's own CRDs, which the API server would apply.

use std::{collections::HashMap, sync::Arc};

use cel::{Context, ExecutionError, Program, extractors::This};
use regex::bytes::RegexBuilder;
use serde_json::Value;

use super::tree::{Finding, child};
use crate::api::parse_time;

/// Checks the rules of one schema, and not those of its fields. `value` is known to have its shape.
pub fn check(value: &Value, schema: &Value, path: &str) -> Result<(), Finding> {
    for rule in schema["x-kubernetes-validations"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let text = |field: &str| rule[field].as_str().unwrap_or_default();
        if holds(text("rule"), typed(value, schema)) == Some(false) {
            let path = match text("fieldPath").trim_start_matches('.') {
                "" => path.to_owned(),
                field => child(path, field),
            };
            return Err((path, text("message").to_owned()));
        }
    }
    Ok(())
}

/// `None` for a rule that cannot be evaluated, such as one about an object's earlier version.
fn holds(rule: &str, value: cel::Value) -> Option<bool> {
    let mut context = Context::default();
    context.add_variable_from_value("self", value);
    let matches = |This(text): This<Arc<String>>, pattern: Arc<String>| {
        let regex = RegexBuilder::new(&pattern).unicode(false).build();
        (regex.map(|regex| regex.is_match(text.as_bytes())))
            .map_err(|error| ExecutionError::function_error("matches", error))
    };
    context.add_function("matches", matches).ok()?;
    match Program::compile(rule).ok()?.execute(&context).ok()? {
        cel::Value::Bool(answer) => Some(answer),
        _ => None,
    }
}

/// With its defaults filled in, and its times as numbers, which compare as times do.
fn typed(value: &Value, schema: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(answer) => (*answer).into(),
        Value::Number(number) => {
            (number.as_i64()).map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) => match parse_time(text) {
            Ok(time) if schema["format"] == "date-time" => time.as_microsecond().into(),
            _ => text.clone().into(),
        },
        Value::Array(items) => (items.iter().map(|item| typed(item, &schema["items"])))
            .collect::<Vec<_>>()
            .into(),
        Value::Object(fields) => {
            let known = schema["properties"].as_object().into_iter().flatten();
            let defaults = known.filter_map(|(name, field)| Some((name, field.get("default")?)));
            let field = |(name, value): (&String, &Value)| {
                let schema = schema["properties"]
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"]);
                (name.clone(), typed(value, schema))
            };
            defaults
                .chain(fields)
                .map(field)
                .collect::<HashMap<_, _>>()
                .into()
        }
    }
}

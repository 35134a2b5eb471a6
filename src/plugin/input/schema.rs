//! Checks a manifest against its kind's schema, since without a cluster nothing else would.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::{ConfigMap, Node, PersistentVolume, Pod, PodTemplateSpec, ReplicationController},
    scheduling::v1::PriorityClass,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use regex::bytes::{Regex, RegexBuilder};
use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::{
    text::{CURLY_ADVICE, CURLY_QUOTES},
    tree::child,
};
use crate::{api, model::Quantity, plugin::suite::Suite};

pub const TEST_KIND: &str = "AdmissionTest";
const OUR_VERSION: &str = "kubecondo.io/v1alpha1";

/// A field's path, and what is wrong with it.
pub type Finding = (String, String);

/// The enumerations that Condo reads, which Kubernetes' published schema leaves open.
const CHOICES: [(&str, &str, &[&str]); 4] = [
    (
        "Toleration",
        "effect",
        &["", "NoSchedule", "NoExecute", "PreferNoSchedule"],
    ),
    (
        "Toleration",
        "operator",
        &["", "Equal", "Exists", "Gt", "Lt"],
    ),
    (
        "Taint",
        "effect",
        &["NoSchedule", "NoExecute", "PreferNoSchedule"],
    ),
    (
        "NodeSelectorRequirement",
        "operator",
        &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"],
    ),
];

/// Fields that hold prose, in which curly quotes are no mistake.
const PROSE: [&str; 6] = [
    "annotations",
    "args",
    "command",
    "data",
    "description",
    "env",
];

pub fn is_namespaced(kind: &str) -> bool {
    ![
        "NodeGrant",
        "Node",
        "PersistentVolume",
        "PriorityClass",
        TEST_KIND,
    ]
    .contains(&kind)
}

pub struct Checker {
    /// By kind: its API version and schema.
    kinds: HashMap<String, (&'static str, Value)>,
    definitions: Map<String, Value>,
    /// Every field name in the Kubernetes schemas.
    known_fields: HashSet<String>,
    patterns: RefCell<HashMap<String, Option<Regex>>>,
}

impl Default for Checker {
    fn default() -> Self {
        let mut generator = SchemaGenerator::default();
        let template = generator.subschema_for::<PodTemplateSpec>();
        let built_in = [
            ("Pod", "v1", generator.subschema_for::<Pod>()),
            ("Node", "v1", generator.subschema_for::<Node>()),
            ("ConfigMap", "v1", generator.subschema_for::<ConfigMap>()),
            (
                "PersistentVolume",
                "v1",
                generator.subschema_for::<PersistentVolume>(),
            ),
            (
                "ReplicationController",
                "v1",
                generator.subschema_for::<ReplicationController>(),
            ),
            (
                "DaemonSet",
                "apps/v1",
                generator.subschema_for::<DaemonSet>(),
            ),
            (
                "Deployment",
                "apps/v1",
                generator.subschema_for::<Deployment>(),
            ),
            (
                "ReplicaSet",
                "apps/v1",
                generator.subschema_for::<ReplicaSet>(),
            ),
            (
                "StatefulSet",
                "apps/v1",
                generator.subschema_for::<StatefulSet>(),
            ),
            ("Job", "batch/v1", generator.subschema_for::<Job>()),
            ("CronJob", "batch/v1", generator.subschema_for::<CronJob>()),
            (
                "PriorityClass",
                "scheduling.k8s.io/v1",
                generator.subschema_for::<PriorityClass>(),
            ),
            (TEST_KIND, OUR_VERSION, generator.subschema_for::<Suite>()),
        ];
        let mut kinds: HashMap<_, _> = built_in
            .into_iter()
            .map(|(kind, version, schema)| (kind.to_owned(), (version, schema.to_value())))
            .collect();
        let metadata = json!(generator.subschema_for::<ObjectMeta>());
        let open = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": {}});
        let openshift =
            open(json!({"metadata": metadata, "spec": open(json!({"template": template}))}));
        kinds.insert(
            "DeploymentConfig".to_owned(),
            ("apps.openshift.io/v1", openshift),
        );
        for (_, mut crd) in api::definitions() {
            let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
            schema["properties"]["metadata"] = metadata.clone();
            kinds.insert(
                crd["spec"]["names"]["kind"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                (OUR_VERSION, schema),
            );
        }
        let mut definitions = generator.take_definitions(true);
        for (name, field, choices) in CHOICES {
            definitions[&format!("io.k8s.api.core.v1.{name}")]["properties"][field]["enum"] =
                json!(choices);
        }
        let fields = definitions
            .values()
            .filter_map(|own| own["properties"].as_object())
            .flat_map(Map::keys);
        Self {
            kinds,
            known_fields: fields.cloned().collect(),
            definitions,
            patterns: RefCell::default(),
        }
    }
}

/// One walk through one object.
struct Walk<'a> {
    checker: &'a Checker,
    is_ours: bool,
    doubts: Vec<Finding>,
}

impl Checker {
    /// `None` for a kind that means nothing to Condo, and otherwise any doubts that are no errors.
    pub fn check(&self, object: &Value) -> Result<Option<Vec<Finding>>, Finding> {
        let [version, kind] = ["apiVersion", "kind"].map(|field| header(object, field));
        let (version, kind) = (version?, kind?);
        let group = |version: &str| {
            version
                .rsplit_once('/')
                .map_or("", |(group, _)| group)
                .to_owned()
        };
        let in_group = || {
            self.kinds
                .iter()
                .filter(|(_, (own, _))| group(own) == group(version))
                .map(|(kind, _)| &**kind)
        };
        let is_ours = version.starts_with("kubecondo.io");
        let schema = match self.kinds.get(kind) {
            Some((expected, schema)) if *expected == version => schema,
            // Another project may have a kind of the same name, in a group with a domain.
            Some((expected, _))
                if *expected == OUR_VERSION
                    && nearest(version, [OUR_VERSION].into_iter()).is_some()
                    || is_ours
                    || !group(version).contains('.') =>
            {
                return Err((
                    "apiVersion".to_owned(),
                    format!("a {kind} has the apiVersion {expected}, not {version}"),
                ));
            }
            _ => match nearest(kind, in_group()) {
                Some(meant) => {
                    return Err((
                        "kind".to_owned(),
                        format!("unknown kind {kind}; did you mean {meant}?"),
                    ));
                }
                None if is_ours => {
                    return Err(("kind".to_owned(), format!("Condo has no kind {kind}")));
                }
                None => return Ok(None),
            },
        };
        let mut walk = Walk {
            checker: self,
            is_ours,
            doubts: Vec::new(),
        };
        walk.value(object, schema, "")?;
        let metadata = &object["metadata"];
        if metadata["name"].is_null() && metadata["generateName"].is_null() {
            return Err(("metadata".to_owned(), "name is missing".to_owned()));
        }
        Ok(Some(walk.doubts))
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

fn header<'a>(object: &'a Value, field: &str) -> Result<&'a str, Finding> {
    let keys = || object.as_object().into_iter().flat_map(Map::keys);
    match object[field].as_str() {
        Some(text) if text.contains(CURLY_QUOTES) => {
            Err((field.to_owned(), CURLY_ADVICE.to_owned()))
        }
        Some(text) => Ok(text),
        None if keys().any(|key| key.contains(CURLY_QUOTES)) => {
            Err((String::new(), CURLY_ADVICE.to_owned()))
        }
        None => Err(
            match nearest(field, keys().map(String::as_str)).filter(|key| *key != field) {
                Some(misspelt) => (
                    misspelt.to_owned(),
                    format!("unknown field; did you mean {field}?"),
                ),
                None => (
                    String::new(),
                    format!("this is no Kubernetes object: it has no {field}"),
                ),
            },
        ),
    }
}

/// The candidate that `word` is most likely a misspelling of.
fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance =
        |candidate: &str| strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase());
    let close = candidates
        .filter(|own| own.len().abs_diff(word.len()) <= 2)
        .map(|own| (distance(own), own));
    close
        .filter(|(distance, own)| *distance <= (own.len() / 4).min(2))
        .min()
        .map(|(_, own)| own)
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, schema: &Value, path: &str) -> Result<(), Finding> {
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
            return self.value(value, &self.checker.definitions[name], path);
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
            (Some("object"), Value::Object(fields)) => self.object(fields, schema, path),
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
        schema: &Value,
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
                .filter(|own| own.is_object()))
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
                    None if self.is_ours || self.checker.known_fields.contains(key) => {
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
        if schema["format"] == "date-time" && text.parse::<jiff::Timestamp>().is_err() {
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
            Some(pattern) if !self.checker.matches(pattern, text) => {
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

//! The `AdmissionTest` document, and running its cases.

use std::path::PathBuf;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{input::Document, scene};
use crate::policy::{Class, World, admission::review_submission, list};

#[derive(Deserialize, JsonSchema)]
pub struct Suite {
    pub metadata: ObjectMeta,
    /// Files and folders, relative to this one. By default, all that are on the command line.
    pub files: Option<Vec<PathBuf>>,
    #[schemars(length(min = 1))]
    pub cases: Vec<Case>,
}

/// Unless `refused` is set, the manifest has to be admitted.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    name: Option<String>,
    /// `Kind/namespace/name`, `Kind/name`, or a name alone if it is unique.
    manifest: String,
    /// Whether whoever applies it may patch nodes.
    #[serde(default)]
    as_admin: bool,
    class: Option<Class>,
    /// A part of the refusal.
    refused: Option<String>,
    /// Parts that the pod's spec has after admission, and not before.
    adds: Option<Map<String, Value>>,
    /// Whether Condo adds nothing.
    unchanged: Option<bool>,
    /// A part of each warning. An empty list means that there is none.
    warnings: Option<Vec<String>>,
}

#[derive(Default, Serialize)]
pub struct Outcome {
    class: Option<Class>,
    refusal: Option<String>,
    adds: Vec<String>,
    warnings: Vec<String>,
    spec: Value,
}

#[derive(Serialize)]
pub struct Verdict {
    pub name: String,
    pub place: String,
    pub passed: bool,
    pub mismatches: Vec<String>,
    outcome: Outcome,
}

impl Case {
    fn is_about(&self, document: &Document) -> bool {
        [
            document.id(),
            format!("{}/{}", document.kind(), document.name()),
            document.name().to_owned(),
        ]
        .contains(&self.manifest)
    }
}

/// `test` is the document that `suite` was read from, and `documents` are all that it can see.
pub fn run(
    test: &Document,
    suite: &Suite,
    documents: &[Document],
    home: &str,
) -> anyhow::Result<Vec<Verdict>> {
    let mut subjects = Vec::new();
    for (index, case) in suite.cases.iter().enumerate() {
        let is_subject = |own: &&Document| {
            scene::has_pods(own.kind()) || ["DedicatedNodePool", "NodeGrant"].contains(&own.kind())
        };
        let field = format!("cases[{index}].manifest");
        subjects.push(
            match *documents
                .iter()
                .filter(is_subject)
                .filter(|own| case.is_about(own))
                .collect::<Vec<_>>()
            {
                [subject] => subject,
                [] => {
                    return Err(test.error(
                        &field,
                        format!(
                            "none of the files holds {}; write Kind/namespace/name",
                            case.manifest
                        ),
                    ));
                }
                ref several => {
                    let places = list(
                        several
                            .iter()
                            .map(|own| format!("{} at {}", own.id(), own.place(""))),
                    );
                    return Err(test.error(&field, format!("{} could be {places}", case.manifest)));
                }
            },
        );
    }
    // A pool that is expected to be refused is not part of the cluster.
    let is_refused = |document: &Document| {
        suite
            .cases
            .iter()
            .any(|case| case.refused.is_some() && case.is_about(document))
    };
    let mut world = scene::empty_world(home);
    scene::overlay(
        &mut world,
        documents
            .iter()
            .filter(|own| scene::has_pods(own.kind()) || !is_refused(own)),
    )?;
    let has_nodes = !world.nodes.is_empty();
    if !has_nodes {
        scene::imagine_nodes(&mut world);
    }
    let verdicts = suite
        .cases
        .iter()
        .zip(subjects)
        .enumerate()
        .map(|(index, (case, subject))| {
            let mut outcome = outcome(&world, case, subject)?;
            outcome
                .warnings
                .retain(|warning| has_nodes || !scene::is_about_size(warning));
            let mismatches = compare(
                case,
                &outcome,
                &scene::pod_of(subject.kind(), &subject.value)["spec"],
            );
            Ok(Verdict {
                name: case.name.clone().unwrap_or_else(|| subject.id()),
                place: test.place(&format!("cases[{index}]")),
                passed: mismatches.is_empty(),
                mismatches,
                outcome,
            })
        });
    verdicts.collect()
}

fn outcome(world: &World, case: &Case, subject: &Document) -> anyhow::Result<Outcome> {
    if !scene::has_pods(subject.kind()) {
        let (faults, warnings) = scene::decode(world, subject)?
            .map(|own| review_submission(world, &own, None))
            .unwrap_or_default();
        return Ok(Outcome {
            refusal: (!faults.is_empty()).then(|| faults.join("; ")),
            warnings,
            ..Outcome::default()
        });
    }
    let admitted = scene::admit(world, subject.kind(), &subject.value, case.as_admin);
    let scene::Admitted {
        decision, mut pod, ..
    } = admitted.map_err(|error| subject.error("", error))?;
    Ok(Outcome {
        class: Some(decision.class),
        adds: decision.adds().to_vec(),
        refusal: decision.refusal(),
        warnings: decision.warnings,
        spec: pod["spec"].take(),
    })
}

fn compare(case: &Case, outcome: &Outcome, original: &Value) -> Vec<String> {
    let mut mismatches = Vec::new();
    match (&case.refused, &outcome.refusal) {
        (None, Some(refusal)) => return vec![format!("it is refused: {refusal}")],
        (Some(_), None) => mismatches.push("it should be refused, but is admitted".to_owned()),
        (Some(part), Some(refusal)) if !refusal.contains(part) => {
            mismatches.push(format!("the refusal lacks {part:?}: {refusal}"));
        }
        _ => {}
    }
    if let Some(expected) = case
        .class
        .filter(|expected| Some(*expected) != outcome.class)
    {
        mismatches.push(format!(
            "its class should be {expected}, but is {}",
            outcome.class.map_or("none", Class::as_str)
        ));
    }
    for (field, expected) in case.adds.iter().flatten() {
        if !includes(&outcome.spec[field], expected) {
            mismatches.push(format!(
                "spec.{field} should include {expected}, but is {}",
                outcome.spec[field]
            ));
        } else if includes(&original[field], expected) {
            mismatches.push(format!(
                "spec.{field} should gain {expected}, but had it already"
            ));
        }
    }
    match (case.unchanged, outcome.adds.is_empty()) {
        (Some(true), false) => mismatches.push(format!(
            "it should be unchanged, but gets: {}",
            outcome.adds.join("; ")
        )),
        (Some(false), true) => mismatches.push("it should be changed, but is not".to_owned()),
        _ => {}
    }
    if let Some(expected) = &case.warnings {
        let is_given = |part: &String| {
            outcome
                .warnings
                .iter()
                .any(|warning| warning.contains(part))
        };
        let is_expected = |warning: &String| expected.iter().any(|part| warning.contains(part));
        mismatches.extend(
            expected
                .iter()
                .filter(|part| !is_given(part))
                .map(|part| format!("no warning has {part:?}")),
        );
        mismatches.extend(
            outcome
                .warnings
                .iter()
                .filter(|own| !is_expected(own))
                .map(|own| format!("it gets the warning: {own}")),
        );
    }
    mismatches
}

/// Maps may have more fields, and lists more entries.
fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(key, expected)| includes(&actual[key], expected)),
        (Value::Array(entries), Value::Array(wanted)) => wanted
            .iter()
            .all(|expected| entries.iter().any(|entry| includes(entry, expected))),
        _ => actual == expected,
    }
}

//! Runs the cases of an `AdmissionTest`.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{
    files,
    input::{Case, Document, Suite},
};
use crate::{
    advice::{assume, preview::has_pods},
    index::Kind,
    model::text::list,
    policy::{
        Class, World,
        admission::{Request, review},
    },
};

/// What admission does with a manifest, in the words that a case's expectations are matched against.
#[derive(Serialize)]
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
        let is_subject = |document: &&Document| {
            has_pods(document.kind())
                || ["DedicatedNodePool", "NodeGrant"].contains(&document.kind())
        };
        let field = format!("cases[{index}].manifest");
        subjects.push(
            match *documents
                .iter()
                .filter(is_subject)
                .filter(|document| case.is_about(document))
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
                    let places =
                        list(several.iter().map(|document| {
                            format!("{} at {}", document.id(), document.place(""))
                        }));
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
    let mut world = assume::default_settings(home, Timestamp::now());
    files::overlay(
        &mut world,
        documents
            .iter()
            .filter(|document| has_pods(document.kind()) || !is_refused(document)),
    )?;
    let has_nodes = !world.nodes.is_empty();
    if !has_nodes {
        assume::nodes(&mut world, Timestamp::now());
    }
    let verdicts = suite
        .cases
        .iter()
        .zip(subjects)
        .enumerate()
        .map(|(index, (case, subject))| {
            let outcome = outcome(&world, case, subject, has_nodes)?;
            let mismatches = compare(
                case,
                &outcome,
                &files::proposal(subject, case.as_admin).pod()["spec"],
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

fn outcome(
    world: &World,
    case: &Case,
    subject: &Document,
    has_real_nodes: bool,
) -> anyhow::Result<Outcome> {
    let (namespace, now) = (subject.namespace(), Timestamp::now());
    let (decision, spec) = if subject.kind() == Kind::POOL.name {
        let new = &files::pool(world, subject)?;
        (
            review(world, namespace, Request::Pool { old: None, new }, now),
            Value::Null,
        )
    } else if subject.kind() == Kind::GRANT.name {
        let new = &files::grant(world, subject)?;
        (
            review(world, namespace, Request::Grant { old: None, new }, now),
            Value::Null,
        )
    } else {
        let admitted = files::proposal(subject, case.as_admin).admit(world, now);
        let mut admitted = admitted.map_err(|error| subject.invalid(&error))?;
        (admitted.decision, admitted.json["spec"].take())
    };
    let warnings = (decision.warnings.iter()).filter(|warning| {
        !warning.is_about_live_cluster() && (has_real_nodes || !warning.needs_real_nodes())
    });
    Ok(Outcome {
        class: decision.class,
        refusal: decision.refusal().map(|refusal| refusal.to_string()),
        adds: decision
            .mutations()
            .iter()
            .map(ToString::to_string)
            .collect(),
        warnings: warnings.map(ToString::to_string).collect(),
        spec,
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
                .filter(|warning| !is_expected(warning))
                .map(|warning| format!("it gets the warning: {warning}")),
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

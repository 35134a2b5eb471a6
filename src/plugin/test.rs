//! `kubectl condo test`

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use console::style;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Deserialize;
use serde_json::json;

use super::{
    Exit,
    connection::Connection,
    input::{Document, Reader, Suite, TEST_KIND},
    output::Output,
    suite::{self, Verdict},
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo test config/policy-tests
  helm template my-app | kubectl condo test - cluster/ expected.yaml
  kubectl condo test policy/ --junit report.xml")]
pub struct Arguments {
    /// Files and folders with AdmissionTest documents and what they test, or - for standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments, connection: &Connection) -> anyhow::Result<Exit> {
    // The kubeconfig's namespace is left out, so that a suite means the same on every machine.
    let reader = Reader::new(connection.namespace.as_deref().unwrap_or("default"));
    let given = once_each(reader.read(&arguments.paths)?);
    let mut suites = Vec::new();
    for test in given.iter().filter(|document| document.kind() == TEST_KIND) {
        let suite = Suite::deserialize(&test.value).map_err(|error| test.error("", error))?;
        let listed = suite.files.as_ref().map(|files| {
            let folder = test.file.parent().unwrap_or(Path::new(""));
            let listed = reader.read(
                &files
                    .iter()
                    .map(|file| folder.join(file))
                    .collect::<Vec<_>>(),
            )?;
            anyhow::Ok(once_each(
                given
                    .iter()
                    .filter(|document| document.file == test.file)
                    .cloned()
                    .chain(listed)
                    .collect(),
            ))
        });
        let verdicts = suite::run(
            test,
            &suite,
            listed.transpose()?.as_ref().unwrap_or(&given),
            &connection.condo_namespace,
        )?;
        suites.push((suite.metadata.name.unwrap_or_default(), verdicts));
    }
    ensure!(
        !suites.is_empty(),
        "there is nothing to test: add a document of kind {TEST_KIND}, with apiVersion kubecondo.io/v1alpha1"
    );
    if let Some(file) = &arguments.junit {
        fs::write(file, junit(&suites)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let verdicts = || suites.iter().flat_map(|(_, verdicts)| verdicts);
    let failed = verdicts().filter(|verdict| !verdict.passed).count();
    let passed = verdicts().count() - failed;
    let data: Vec<_> = suites
        .iter()
        .map(|(name, cases)| json!({"name": name, "cases": cases}))
        .collect();
    arguments.output.show(
        &json!({"suites": data, "passed": passed, "failed": failed}),
        || {
            let lines: Vec<_> = suites
                .iter()
                .flat_map(|(suite, verdicts)| {
                    verdicts.iter().map(move |verdict| render(suite, verdict))
                })
                .collect();
            format!("{}{passed} passed, {failed} failed\n", lines.concat())
        },
    )?;
    Ok(if failed == 0 {
        Exit::Success
    } else {
        Exit::Negative
    })
}

/// A file may be named twice: by itself, and by its folder.
fn once_each(mut documents: Vec<Document>) -> Vec<Document> {
    let mut seen = BTreeSet::new();
    documents.retain(|document| {
        seen.insert((
            fs::canonicalize(&document.file).ok(),
            document.id(),
            document.first_line(),
        ))
    });
    documents
}

fn render(suite: &str, verdict: &Verdict) -> String {
    if verdict.passed {
        return format!("{} {suite}: {}\n", style("PASS").green(), verdict.name);
    }
    format!(
        "{} {suite}: {} ({})\n     {}\n",
        style("FAIL").red(),
        verdict.name,
        verdict.place,
        verdict.mismatches.join("\n     ")
    )
}

fn junit(suites: &[(String, Vec<Verdict>)]) -> anyhow::Result<String> {
    let mut report = Report::new("kubectl condo test");
    for (name, verdicts) in suites {
        let mut suite = TestSuite::new(name);
        for verdict in verdicts {
            let mut status = TestCaseStatus::success();
            if !verdict.passed {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status
                    .set_message(verdict.mismatches.join("; "))
                    .set_description(&verdict.place);
            }
            let mut case = TestCase::new(&verdict.name, status);
            case.set_classname(name);
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

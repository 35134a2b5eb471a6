//! The many ways in which YAML lets a value be written, each read as kubectl reads it.

use std::{path::Path, process::Command};

use fastrand::Rng;
use kube_condo::{plugin::input::Reader, sandbox::Versions};
use serde_json::Value;

use crate::programs::*;

const SCALARS: &str = r#"0 7 -3 +12 0400 0o644 0x1F 0b101 1_000 1.5 1.0 1e3 .5 -0.25 08 09.5 0.1.2 1:30 12:30:45 2030-01-31 2030-01-31T09:00:00Z
true false True FALSE yes No ON off y N tRue null ~ Null word 500m 1Gi 1e 0x 1__ a#b a:b -a "0400" '1.0' "yes" 'null' "a\tb\u00e9" 'it''s' ''"#;
const TAGGED: [&str; 5] = [
    "!!str 0400",
    "!!str yes",
    "!!int \"12\"",
    "two words",
    "plain # remark",
];
const KEYS: [&str; 9] = [
    "a",
    "b",
    "\"c\"",
    "'d e'",
    "example.org/f",
    "10",
    "0x10",
    "on",
    "1.5",
];

struct Speller {
    rng: Rng,
    anchors: Vec<String>,
}

impl Speller {
    fn scalar(&mut self) -> &'static str {
        let all: Vec<_> = SCALARS.split_whitespace().collect();
        all[self.rng.usize(..all.len())]
    }

    fn key(&mut self) -> &'static str {
        KEYS[self.rng.usize(..KEYS.len())]
    }

    /// What follows `key:` or `-`, up to the end of its last line. Keys may repeat.
    fn value(&mut self, depth: usize) -> String {
        let indent = " ".repeat(depth * 4);
        match self.rng.u8(..if depth > 3 { 8 } else { 13 }) {
            0..=3 => format!(" {}\n", self.scalar()),
            4 => format!(" {}\n", TAGGED[self.rng.usize(..TAGGED.len())]),
            5 => format!(
                " [{}, {{{}: {} }} ]\n",
                self.scalar(),
                self.key(),
                self.scalar()
            ),
            6 => {
                let style = ["|", "|-", "|+", ">", ">-"][self.rng.usize(..5)];
                format!(" {style}\n{indent}one: 1\n{indent}two # 2\n\n{indent}three\n")
            }
            7 => format!(" folded\n{indent}over lines\n"),
            8 => (0..2).fold("\n".to_owned(), |text, _| {
                format!("{text}{indent}-{}", self.value(depth + 1))
            }),
            9 if let Some(anchor) = self.anchors.last().cloned() => {
                format!("\n{indent}<<: *{anchor}\n{indent}own: {}\n", self.scalar())
            }
            10 if let Some(anchor) = self.anchors.last() => format!(" *{anchor}\n"),
            11 => {
                self.anchors.push(format!("anchor{}", self.anchors.len()));
                format!(
                    " &anchor{} {{own: {} , other: {} }}\n",
                    self.anchors.len() - 1,
                    self.scalar(),
                    self.scalar()
                )
            }
            _ => (0..3).fold("\n".to_owned(), |text, _| {
                format!("{text}{indent}{}:{}", self.key(), self.value(depth + 1))
            }),
        }
    }
}

/// The API server drops null fields, and the plugin does so at once.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[test]
fn the_plugin_reads_yaml_as_kubectl_does() {
    let mut speller = Speller {
        rng: Rng::with_seed(1),
        anchors: Vec::new(),
    };
    let singles = SCALARS
        .split_whitespace()
        .map(|scalar| format!(" {scalar}\n"));
    let values = singles.chain((0..300).map(|_| {
        speller.anchors.clear();
        speller.value(1)
    }));
    // The schema of this kind lets any field through.
    let head = "apiVersion: apps.openshift.io/v1\nkind: DeploymentConfig\nmetadata: {name: p}\nspec:\n  extra:";
    let documents: Vec<_> = values.map(|value| format!("{head}{value}")).collect();
    let mut kubectl = Command::new(Versions::default().fetch().unwrap().join("kubectl"));
    kubectl
        .env("KUBECONFIG", "/dev/null")
        .args(["label", "--local", "-f", "-", "-o", "json", "a=b"]);
    let printed = run(&mut kubectl, documents.join("---\n").as_bytes()).success();
    let theirs: Vec<Value> = serde_json::Deserializer::from_str(&printed)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_eq!(theirs.len(), documents.len());
    let (reader, mut differences) = (Reader::new("lab"), Vec::new());
    for (text, mut theirs) in documents.iter().zip(theirs) {
        drop_nulls(&mut theirs);
        let ours = reader.parse(Path::new("f.yaml"), text.as_bytes(), true);
        let ours = ours
            .map(|read| read[0].value["spec"].clone())
            .map_err(|error| error.to_string());
        if ours.as_ref() != Ok(&theirs["spec"]) {
            differences.push(format!(
                "{}\nkubectl: {}\nplugin: {ours:?}",
                &text[head.len()..],
                theirs["spec"]
            ));
        }
    }
    assert!(
        differences.is_empty(),
        "{}",
        differences[..differences.len().min(10)].join("\n\n")
    );
}

//! Whatever was written against a release keeps working.
//!
//! Each file in `releases/` lists what one release offered, a line for each field, default, value,
//! flag, JSON key, metric and label. A line goes only if `CHANGELOG.md` explains why. To list a new release, run
//! `CONDO_RELEASE=3 cargo test --test offline compatibility`.

use std::{collections::BTreeSet, env, fs};

use clap::{Command, CommandFactory};
use kube_condo::{
    api::{self, keys},
    metrics::catalog,
    model::Reason,
    operator, plugin, sandbox,
    view::{
        Visibility,
        report::{Dimension, Row},
        sheet::Sheet,
    },
};
use serde_json::{Value, json};

use crate::{chart, objects::*, programs::*, views};

#[derive(Default)]
struct Surface(BTreeSet<String>);

impl Surface {
    fn add(&mut self, line: String) {
        self.0.insert(line);
    }

    /// `defaults` is for a schema that carries none.
    fn schema(&mut self, path: &str, schema: &Value, defaults: &Value) {
        self.add(format!("{path} is {}", schema["type"]));
        for value in items(&schema["enum"]) {
            self.add(format!("{path} may be {value}"));
        }
        // An object's default is that of each of its fields, and may gain more.
        let default = schema.get("default").unwrap_or(defaults);
        if !default.is_null() && schema["properties"].is_null() {
            self.add(format!("{path} defaults to {default}"));
        }
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if !items(&schema["required"]).contains(&json!(name)) {
                self.add(format!("{path} is optional"));
            }
            self.schema(&path, field, &defaults[name]);
        }
        if let Some(entry) = schema.get("items") {
            self.schema(&format!("{path}[]"), entry, &Value::Null);
        }
    }

    fn command(&mut self, path: &str, command: &Command) {
        self.add(format!("command {path}"));
        for argument in command.get_arguments() {
            let name = match (argument.get_long(), argument.get_index()) {
                (Some(long), _) => format!("flag {path} --{long}"),
                (None, index) => format!("argument {path} {}", index.unwrap()),
            };
            let defaults = argument.get_default_values().iter();
            let choices = argument.get_possible_values().into_iter();
            let facts = (defaults.map(|value| format!("defaults to {}", value.display())))
                .chain(choices.map(|value| format!("may be {}", value.get_name())))
                .chain(
                    argument
                        .get_short()
                        .map(|short| format!("is also -{short}")),
                )
                .chain(
                    argument
                        .get_env()
                        .map(|name| format!("is also ${}", name.display())),
                )
                .chain(["exists".to_owned()]);
            self.0.extend(facts.map(|fact| format!("{name} {fact}")));
        }
        for subcommand in command
            .get_subcommands()
            .filter(|command| command.get_name() != "help")
        {
            self.command(&format!("{path} {}", subcommand.get_name()), subcommand);
        }
    }

    fn json(&mut self, path: &str, value: &Value) {
        self.add(format!("json {path}"));
        for entry in items(value) {
            self.json(&format!("{path}[]"), entry);
        }
        // A pod's spec is Kubernetes' format, not Condo's.
        for (name, field) in value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|_| !path.ends_with("outcome.spec"))
        {
            self.json(&format!("{path}.{name}"), field);
        }
    }

    fn resources(&mut self) {
        for (_, crd) in api::definitions() {
            let (names, version) = (&crd["spec"]["names"], &crd["spec"]["versions"][0]);
            let path = format!("resource {} {}", names["kind"], version["name"]).replace('"', "");
            let aliases = [&names["shortNames"], &names["categories"]]
                .map(items)
                .concat();
            for name in aliases
                .iter()
                .chain([&names["plural"], &crd["spec"]["scope"]])
            {
                self.add(format!("{path} goes by {name}"));
            }
            self.schema(
                &format!("{path} "),
                &version["schema"]["openAPIV3Schema"],
                &Value::Null,
            );
        }
    }

    fn outputs(&mut self) {
        let all = Visibility::default();
        let owner = pod("lab", "p")
            .cpu("1")
            .label("kubecondo.io/affinity", "preferred");
        self.json("status ", &json!(views::overview(&views::busy())));
        self.json(
            "explain ",
            &json!(views::explain(views::busy(), &all, &owner)),
        );
        self.json("plan ", &json!(views::plan()));
        let sheet = Sheet {
            period: "2030-01"
                .parse::<kube_condo::model::Month>()
                .unwrap()
                .into(),
            by: Dimension::Group,
            rows: vec![Row::default()],
        };
        self.json("report ", &sheet.json());
        let tested = condo("test config/policy-tests -o json", b"").success();
        self.json("test ", &serde_json::from_str(&tested).unwrap());
    }

    fn today() -> Self {
        let mut surface = Self::default();
        surface.resources();
        surface.outputs();
        surface.schema(
            "value ",
            &chart::file("values.schema.json"),
            &chart::file("values.yaml"),
        );
        surface.schema("AdmissionTest ", &admission_test_schema(), &Value::Null);
        for mut program in [
            plugin::Cli::command(),
            sandbox::Cli::command(),
            operator::Arguments::command(),
        ] {
            program.build();
            surface.command(program.get_name(), &program);
        }
        for metric in catalog::ALL {
            let (name, kind) = (metric.name, metric.kind());
            surface.add(format!("metric {name} is a {kind}"));
            surface.0.extend(
                metric
                    .labels
                    .iter()
                    .map(|label| format!("metric {name} has the label {label}")),
            );
            surface.0.extend(
                metric
                    .buckets
                    .iter()
                    .map(|edge| format!("metric {name} has the bucket {edge}")),
            );
        }
        for rule in items(&chart::file("files/alerts.yaml")["groups"])
            .iter()
            .flat_map(|group| items(&group["rules"]))
        {
            surface.add(format!("alert {}", rule["alert"]));
        }
        surface
            .0
            .extend(Reason::ALL.map(|reason| format!("notice reason {reason}")));
        surface.0.extend(KEYS.map(|key| format!("key {key}")));
        surface
    }
}

/// Naming each also keeps it from leaving the `api` module.
const KEYS: [&str; 11] = [
    keys::POOL_TAINT,
    keys::CLOSED_TAINT,
    keys::UNCLAIMED,
    keys::NODE_POOL_LABEL,
    keys::NODE_GRANTED_LABEL,
    keys::SPOT_LABEL,
    keys::POOL_LABEL,
    keys::AFFINITY_LABEL,
    keys::EVICT_AT_ANNOTATION,
    keys::NOTICE_CONDITION,
    keys::SPOT_PRIORITY_CLASS,
];

fn admission_test_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true);
    let mut schema = json!(
        settings
            .into_generator()
            .into_root_schema_for::<plugin::input::Suite>()
    );
    schema["properties"]["metadata"].take();
    schema
}

#[test]
fn nothing_that_a_release_offered_has_gone() {
    let (today, folder) = (Surface::today().0, format!("{ROOT}/tests/offline/releases"));
    if let Ok(release) = env::var("CONDO_RELEASE") {
        let mut file = fs::File::create_new(format!("{folder}/{release}.txt")).unwrap();
        std::io::Write::write_all(
            &mut file,
            (Vec::from_iter(today.clone()).join("\n") + "\n").as_bytes(),
        )
        .unwrap();
    }
    let releases: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!releases.is_empty());
    for release in releases {
        let promised = fs::read_to_string(&release).unwrap();
        let broken: Vec<_> = promised
            .lines()
            .filter(|line| !today.contains(*line))
            .collect();
        assert!(
            broken.is_empty(),
            "{} promised {broken:#?}",
            release.display()
        );
    }
}

//! Reads manifests as people save them, and says where one is wrong.

mod schema;
mod suite;
mod text;
mod tree;
mod wording;

use std::{
    cell::RefCell,
    fs::{self, File},
    io::stdin,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde_json::Value;

use self::tree::Lines;
pub use self::{
    schema::{Checker, TEST_KIND},
    suite::{Case, Suite},
};
use crate::model::Invalid;

#[derive(Clone, Debug)]
pub struct Document {
    pub file: PathBuf,
    pub value: Value,
    lines: Lines,
}

impl Document {
    /// An object that the API server has sent.
    pub fn stored(value: Value) -> Self {
        Self {
            file: "the cluster".into(),
            value,
            lines: Lines::default(),
        }
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        let metadata = &self.value["metadata"];
        metadata["name"]
            .as_str()
            .or(metadata["generateName"].as_str())
            .unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default()
    }

    /// Such as `Deployment/vision/web`.
    pub fn id(&self) -> String {
        let parts = [self.kind(), self.namespace(), self.name()];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("/")
    }

    /// The file and line of a field, such as `spec.taints[0].key`, or of its nearest parent.
    pub fn place(&self, field: &str) -> String {
        format!("{}:{}", self.file.display(), self.lines.find(field))
    }

    pub fn first_line(&self) -> u64 {
        self.lines.find("")
    }

    pub fn invalid(&self, invalid: &Invalid) -> anyhow::Error {
        self.error(&invalid.field, &invalid.problem)
    }

    pub fn error(&self, field: &str, problem: impl std::fmt::Display) -> anyhow::Error {
        let separator = if field.is_empty() { "" } else { ": " };
        anyhow::anyhow!("{}: {field}{separator}{problem}", self.place(field))
    }
}

pub struct Reader {
    checker: Checker,
    /// For objects that name none.
    namespace: String,
    skipped: RefCell<Vec<String>>,
}

impl Reader {
    pub fn new(namespace: &str) -> Self {
        Self {
            checker: Checker::default(),
            namespace: namespace.to_owned(),
            skipped: RefCell::default(),
        }
    }

    /// The objects that were left out although they may make pods, since they are custom resources.
    pub fn into_skipped(self) -> Vec<String> {
        self.skipped.into_inner()
    }

    /// Reads files, folders with their subfolders, and `-` for standard input. Kinds that mean
    /// nothing to Condo are left out.
    pub fn read(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Document>> {
        let mut documents = Vec::new();
        for path in paths {
            if path.as_os_str() == "-" {
                documents.extend(self.parse(Path::new("standard input"), stdin().lock(), true)?);
            } else {
                self.read_path(path, true, &mut documents)?;
            }
        }
        Ok(documents)
    }

    fn read_path(
        &self,
        path: &Path,
        is_named: bool,
        documents: &mut Vec<Document>,
    ) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        if !path.is_dir() {
            documents.extend(self.parse(
                path,
                File::open(path).with_context(unreadable)?,
                is_named,
            )?);
            return Ok(());
        }
        let entries = fs::read_dir(path)
            .with_context(unreadable)?
            .map(|entry| Ok(entry?.path()));
        let mut entries = entries
            .collect::<std::io::Result<Vec<_>>>()
            .with_context(unreadable)?;
        entries.sort();
        for entry in entries {
            let is_hidden = entry
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_manifest = entry.extension().is_some_and(|extension| {
                ["yaml", "yml", "json"]
                    .iter()
                    .any(|known| extension.eq_ignore_ascii_case(known))
            });
            // A link to a folder could lead in a circle.
            if !is_hidden
                && if entry.is_dir() {
                    !entry.is_symlink()
                } else {
                    is_manifest
                }
            {
                self.read_path(&entry, false, documents)?;
            }
        }
        Ok(())
    }

    /// A folder may hold YAML that is no manifest, such as chart values. A named file may not.
    pub fn parse(
        &self,
        file: &Path,
        source: impl std::io::Read,
        is_named: bool,
    ) -> anyhow::Result<Vec<Document>> {
        let text = text::read(source).map_err(|problem| located(file, problem))?;
        (self.documents(file, &text, is_named)).map_err(|error| match text::odd_spacing(&text) {
            Some(hint) => anyhow::anyhow!("{error}\n{}", located(file, hint)),
            None => error,
        })
    }

    fn documents(&self, file: &Path, text: &str, is_named: bool) -> anyhow::Result<Vec<Document>> {
        let mut documents = Vec::new();
        for (value, lines) in tree::parse(text).map_err(|problem| located(file, problem))? {
            let mut document = Document {
                file: file.to_owned(),
                value,
                lines,
            };
            let is_object = ["kind", "apiVersion"]
                .iter()
                .any(|key| document.value.get(key).is_some());
            if !is_object && !is_named {
                continue;
            }
            match self.checker.check(&document.value) {
                Ok(None) => self
                    .skipped
                    .borrow_mut()
                    .extend(is_custom(&document.value).then(|| document.id())),
                Ok(Some(doubts)) => {
                    let repeated = (document.lines.repeated.iter()).map(|field| {
                        (
                            field.clone(),
                            "it is written twice, and the last one counts".to_owned(),
                        )
                    });
                    for (field, doubt) in doubts.into_iter().chain(repeated) {
                        eprintln!("Warning: {}", document.error(&field, doubt));
                    }
                    if document.namespace().is_empty() && schema::is_namespaced(document.kind()) {
                        document.value["metadata"]["namespace"] = self.namespace.clone().into();
                    }
                    documents.push(document);
                }
                Err((field, problem)) => bail!(document.error(&field, problem)),
            }
        }
        Ok(documents)
    }
}

fn located(file: &Path, (line, problem): text::Problem) -> anyhow::Error {
    anyhow::anyhow!("{}:{line}: {problem}", file.display())
}

/// Kubernetes' own groups have no dot, or are under `k8s.io`.
fn is_custom(object: &Value) -> bool {
    let group = object["apiVersion"]
        .as_str()
        .and_then(|version| version.split_once('/'));
    group.is_some_and(|(group, _)| group.contains('.') && !group.ends_with(".k8s.io"))
}

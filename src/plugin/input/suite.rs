//! The `AdmissionTest` document.

use std::path::PathBuf;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::policy::Class;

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
    pub name: Option<String>,
    /// `Kind/namespace/name`, `Kind/name`, or a name alone if it is unique.
    pub manifest: String,
    /// Whether whoever applies it may patch nodes.
    #[serde(default)]
    pub as_admin: bool,
    pub class: Option<Class>,
    /// A part of the refusal.
    pub refused: Option<String>,
    /// Parts that the pod's spec has after admission, and not before.
    pub adds: Option<Map<String, Value>>,
    /// Whether Condo adds nothing.
    pub unchanged: Option<bool>,
    /// A part of each warning. An empty list means that there is none.
    pub warnings: Option<Vec<String>>,
}

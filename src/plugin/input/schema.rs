//! Finds a manifest's kind and schema, since without a cluster nothing else would check it.

use std::collections::HashMap;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::{
        ConfigMap, LimitRange, Namespace, Node, PersistentVolume, Pod, PodTemplateSpec,
        ReplicationController, ResourceQuota,
    },
    scheduling::v1::PriorityClass,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::{
    suite::Suite,
    text::{CURLY_ADVICE, CURLY_QUOTES},
    tree::Finding,
    walk::{Definitions, Walk, nearest},
};
use crate::api::{self, API_VERSION};

pub const TEST_KIND: &str = "AdmissionTest";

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

pub fn is_namespaced(kind: &str) -> bool {
    ![
        "NodeGrant",
        "CapacityReport",
        "DeviceClass",
        "ResourceSlice",
        "UsageReport",
        "Namespace",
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
    definitions: Definitions,
}

impl Default for Checker {
    fn default() -> Self {
        let mut generator = SchemaGenerator::default();
        let template = generator.subschema_for::<PodTemplateSpec>();
        let built_in = [
            ("Pod", "v1", generator.subschema_for::<Pod>()),
            ("Node", "v1", generator.subschema_for::<Node>()),
            ("Namespace", "v1", generator.subschema_for::<Namespace>()),
            ("LimitRange", "v1", generator.subschema_for::<LimitRange>()),
            (
                "ResourceQuota",
                "v1",
                generator.subschema_for::<ResourceQuota>(),
            ),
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
            (TEST_KIND, API_VERSION, generator.subschema_for::<Suite>()),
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
        // These are newer than the schemas.
        for kind in [
            "DeviceClass",
            "ResourceClaim",
            "ResourceClaimTemplate",
            "ResourceSlice",
        ] {
            let schema = open(json!({"metadata": metadata}));
            kinds.insert(kind.to_owned(), ("resource.k8s.io/v1", schema));
        }
        for (_, mut crd) in api::definitions() {
            let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
            schema["properties"]["metadata"] = metadata.clone();
            kinds.insert(
                crd["spec"]["names"]["kind"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                (API_VERSION, schema),
            );
        }
        let mut definitions = generator.take_definitions(true);
        for (name, field, choices) in CHOICES {
            definitions[&format!("io.k8s.api.core.v1.{name}")]["properties"][field]["enum"] =
                json!(choices);
        }
        // These are newer than the schemas, and admission reads them.
        for field in ["schedulingGroup", "workloadRef"] {
            definitions["io.k8s.api.core.v1.PodSpec"]["properties"][field] = open(json!({}));
        }
        Self {
            kinds,
            definitions: Definitions::new(definitions),
        }
    }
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
                .filter(|(_, (expected, _))| group(expected) == group(version))
                .map(|(kind, _)| &**kind)
        };
        let is_ours = version.starts_with("kubecondo.io");
        let schema = match self.kinds.get(kind) {
            Some((expected, schema)) if *expected == version => schema,
            // Another project may have a kind of the same name, in a group with a domain.
            Some((expected, _))
                if *expected == API_VERSION
                    && nearest(version, [API_VERSION].into_iter()).is_some()
                    || is_ours
                    || !group(version).contains('.') =>
            {
                return Err((
                    "apiVersion".to_owned(),
                    format!("a {kind} has the apiVersion {expected}, not {version}"),
                ));
            }
            // The beta versions of the kinds for devices have other fields.
            Some((expected, _)) if group(expected) == "resource.k8s.io" => return Ok(None),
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
            definitions: &self.definitions,
            is_ours,
            doubts: Vec::new(),
            parents: Vec::new(),
        };
        walk.value(object, schema, "")?;
        let metadata = &object["metadata"];
        if metadata["name"].is_null() && metadata["generateName"].is_null() {
            return Err(("metadata".to_owned(), "name is missing".to_owned()));
        }
        Ok(Some(walk.doubts))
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

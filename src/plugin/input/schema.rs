//! Checks a manifest against the schema of its kind, since without a cluster nothing else would.

use std::{cell::OnceCell, collections::HashMap};

use k8s_openapi::{
    Resource,
    api::{
        apps::v1 as apps, batch::v1 as batch, core::v1 as core, resource::v1 as dra,
        scheduling::v1::PriorityClass,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::core::cel::{self, ErrorKind};
use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Map, Value, json};

use super::{
    suite::Suite,
    text::{CURLY_ADVICE, CURLY_QUOTES},
    tree::Finding,
    wording::{curly_quotes, explain, nearest},
};
use crate::{
    api::{self, API_VERSION, parse_time},
    model::Quantity,
};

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
    let others = "NodeGrant CapacityReport DeviceClass ResourceSlice UsageReport Namespace Node PersistentVolume PriorityClass";
    kind != TEST_KIND && !others.split(' ').any(|other| other == kind)
}

struct Kind {
    version: &'static str,
    make_schema: Box<dyn Fn() -> Value>,
    /// Most inputs have few kinds, and compiling them all would take longer than the command.
    compiled: OnceCell<(Value, jsonschema::Validator)>,
}

fn kind(
    name: &str,
    version: &'static str,
    make_schema: impl Fn() -> Value + 'static,
) -> (String, Kind) {
    (
        name.to_owned(),
        Kind {
            version,
            make_schema: Box::new(make_schema),
            compiled: OnceCell::new(),
        },
    )
}

fn built_in<T: Resource + JsonSchema + 'static>() -> (String, Kind) {
    kind(T::KIND, T::API_VERSION, schema_of::<T>)
}

/// The schema with nothing left to refer to, so that a field's path leads to its schema.
fn schema_of<T: JsonSchema>() -> Value {
    let mut generator = SchemaSettings::default().into_generator();
    let mut root = T::json_schema(&mut generator);
    let mut definitions = Value::from(generator.take_definitions(true));
    for (name, field, choices) in CHOICES {
        definitions[format!("io.k8s.api.core.v1.{name}")]["properties"][field]["enum"] =
            json!(choices);
    }
    definitions["io.k8s.apimachinery.pkg.api.resource.Quantity"] =
        json!({"type": ["string", "number"], "format": "quantity"});
    let inline = |schema: &mut Schema| {
        let wrapped = ["anyOf", "allOf"]
            .iter()
            .find_map(|key| schema.get(*key)?.get(0));
        let target = wrapped.unwrap_or(schema.as_value())["$ref"].as_str();
        let definition = target.and_then(|target| definitions.get(target.rsplit('/').next()?));
        if let Some(Value::Object(definition)) = definition {
            *schema = definition.clone().into();
        }
    };
    RecursiveTransform(inline).transform(&mut root);
    root.to_value()
}

impl Kind {
    fn compile(&self) -> (Value, jsonschema::Validator) {
        let mut schema = (self.make_schema)();
        for field in ["apiVersion", "kind", "status"] {
            schema["properties"][field] = json!({});
        }
        schema["properties"]["metadata"] = schema_of::<ObjectMeta>();
        let close = |schema: &mut Schema| {
            if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
                schema.insert("additionalProperties".to_owned(), false.into());
            }
            // A manifest for `test` need not be whole.
            if self.version != API_VERSION {
                schema.remove("required");
            }
        };
        if let Ok(schema) = <&mut Schema>::try_from(&mut schema) {
            RecursiveTransform(close).transform(schema);
        }
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .with_format("quantity", |text: &str| text.parse::<Quantity>().is_ok())
            .with_format("date-time", |text: &str| parse_time(text).is_ok())
            .build(&schema);
        (
            schema,
            validator.expect("the schemas are generated, and a test compiles each"),
        )
    }

    fn check(&self, object: &Value) -> Result<Vec<Finding>, Finding> {
        let (schema, validator) = self.compiled.get_or_init(|| self.compile());
        curly_quotes(object, "").map_or(Ok(()), Err)?;
        let mut doubts = Vec::new();
        for error in validator.iter_errors(object) {
            doubts.extend(explain(&error, schema, self.version == API_VERSION)?);
        }
        if let Some(rules) = schema["properties"]
            .get("spec")
            .filter(|_| self.version == API_VERSION)
        {
            let broken = cel::Validator::new()
                .validate(&json!({"properties": {"spec": rules}}), object, None)
                .err();
            let mut broken = broken.into_iter().flat_map(cel::ValidationErrors::into_vec);
            if let Some(rule) = broken.find(|rule| rule.kind == ErrorKind::ValidationFailure) {
                return Err((rule.field_path, rule.message));
            }
        }
        if ["name", "generateName"]
            .iter()
            .all(|field| object["metadata"][field].is_null())
        {
            return Err(("metadata".to_owned(), "name is missing".to_owned()));
        }
        Ok(doubts)
    }
}

pub struct Checker(HashMap<String, Kind>);

impl Default for Checker {
    fn default() -> Self {
        let openshift = || {
            let open = |properties| json!({"type": "object", "properties": properties, "additionalProperties": {}});
            open(json!({"spec": open(json!({"template": schema_of::<core::PodTemplateSpec>()}))}))
        };
        let others = [
            built_in::<core::Pod>(),
            built_in::<core::Node>(),
            built_in::<core::Namespace>(),
            built_in::<core::LimitRange>(),
            built_in::<core::ResourceQuota>(),
            built_in::<core::ConfigMap>(),
            built_in::<core::PersistentVolume>(),
            built_in::<core::ReplicationController>(),
            built_in::<apps::DaemonSet>(),
            built_in::<apps::Deployment>(),
            built_in::<apps::ReplicaSet>(),
            built_in::<apps::StatefulSet>(),
            built_in::<batch::Job>(),
            built_in::<batch::CronJob>(),
            built_in::<dra::DeviceClass>(),
            built_in::<dra::ResourceClaim>(),
            built_in::<dra::ResourceClaimTemplate>(),
            built_in::<dra::ResourceSlice>(),
            built_in::<PriorityClass>(),
            kind("DeploymentConfig", "apps.openshift.io/v1", openshift),
            kind(TEST_KIND, API_VERSION, schema_of::<Suite>),
        ];
        let ours = api::definitions().into_iter().map(|(_, mut crd)| {
            let schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
            let name = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
            kind(name, API_VERSION, move || schema.clone())
        });
        Self(ours.chain(others).collect())
    }
}

fn group(version: &str) -> &str {
    version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl Checker {
    /// `None` for a kind that means nothing to Condo, and otherwise any doubts that are no errors.
    pub fn check(&self, object: &Value) -> Result<Option<Vec<Finding>>, Finding> {
        let (version, kind) = (header(object, "apiVersion")?, header(object, "kind")?);
        if !kind
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        {
            let problem = format!("{kind:?} cannot be a kind; write only its letters and digits");
            return Err(("kind".to_owned(), problem));
        }
        let is_ours = version.starts_with("kubecondo.io");
        let in_group = self
            .0
            .iter()
            .filter(|(_, known)| group(known.version) == group(version));
        match self.0.get(kind) {
            Some(known) if known.version == version => known.check(object).map(Some),
            // Another project may have a kind of the same name, in a group with a domain.
            Some(Kind {
                version: expected, ..
            }) if *expected == API_VERSION
                && nearest(version, [API_VERSION].into_iter()).is_some()
                || is_ours
                || !group(version).contains('.') =>
            {
                Err((
                    "apiVersion".to_owned(),
                    format!("a {kind} has the apiVersion {expected}, not {version}"),
                ))
            }
            // The beta versions of the kinds for devices have other fields.
            Some(known) if group(known.version) == dra::DeviceClass::GROUP => Ok(None),
            _ => match nearest(kind, in_group.map(|(kind, _)| &**kind)) {
                Some(meant) => Err((
                    "kind".to_owned(),
                    format!("unknown kind {kind}; did you mean {meant}?"),
                )),
                None if is_ours => Err(("kind".to_owned(), format!("Condo has no kind {kind}"))),
                None => Ok(None),
            },
        }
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

#[cfg(test)]
mod tests {
    #[test]
    fn every_schema_compiles_and_refuses_an_object_that_is_text() {
        for (name, kind) in super::Checker::default().0 {
            assert!(kind.check(&"text".into()).is_err(), "{name}");
        }
    }
}

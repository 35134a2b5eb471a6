use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    DaemonSet, Grant, Invalid, Labels, Name, Node, ObjectKey, Pod, Pool, PoolId, PriorityClass,
    Requirement, Settings, Volume,
};
use crate::api::{DedicatedNodePool, NodeGrant};

/// The kinds of object in a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Settings,
    PriorityClass,
    Grant,
    Pool,
    Node,
    DaemonSet,
    Volume,
    Pod,
    Webhooks,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Settings,
    PriorityClass(Name),
    Grant(Name),
    Pool(PoolId),
    Node(Name),
    DaemonSet(ObjectKey),
    Volume(Name),
    Pod(ObjectKey),
    Webhooks,
}

#[derive(Clone, Debug)]
pub enum Object {
    Settings(Settings),
    PriorityClass(PriorityClass),
    /// The spec is `None` if it cannot be decoded.
    Grant(Submission, Option<Arc<Grant>>),
    Pool(Submission, Option<Arc<Pool>>),
    Node(Box<Node>),
    DaemonSet(DaemonSet),
    Volume(Volume),
    Pod(Box<Pod>),
    /// The namespaces whose pods the mutating webhook configuration sends for steering.
    Webhooks(BTreeSet<String>),
}

/// What is known of a pool or grant even if its spec cannot be decoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Submission {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// As JSON text, which is a fraction of the size of a parsed tree.
    pub status: String,
    pub error: Option<String>,
}

impl Submission {
    /// The stored status. One that is absent or cannot be read counts as empty.
    pub fn read_status<T: Default + DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.status).unwrap_or_default()
    }
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Settings,
        Self::PriorityClass,
        Self::Grant,
        Self::Pool,
        Self::Node,
        Self::DaemonSet,
        Self::Volume,
        Self::Pod,
        Self::Webhooks,
    ];

    pub fn key(self, namespace: &str, name: &str) -> Key {
        let namespaced = || ObjectKey::new(namespace, name);
        match self {
            Self::Settings => Key::Settings,
            Self::PriorityClass => Key::PriorityClass(name.into()),
            Self::Grant => Key::Grant(name.into()),
            Self::Pool => Key::Pool(PoolId::new(namespace, name)),
            Self::Node => Key::Node(name.into()),
            Self::DaemonSet => Key::DaemonSet(namespaced()),
            Self::Volume => Key::Volume(name.into()),
            Self::Pod => Key::Pod(namespaced()),
            Self::Webhooks => Key::Webhooks,
        }
    }

    pub fn decode(self, json: &str) -> Result<Object, String> {
        Ok(match self {
            Self::Settings => {
                let Wire { metadata, data, .. } = parse(json)?;
                Object::Settings(Settings::from_config_map(&metadata.namespace, &data)?)
            }
            Self::PriorityClass => Object::PriorityClass(parse(json)?),
            Self::Grant => {
                let (submission, grant) = submission::<NodeGrant, _>(json)?;
                Object::Grant(submission, grant)
            }
            Self::Pool => {
                let (submission, pool) = submission::<DedicatedNodePool, _>(json)?;
                Object::Pool(submission, pool)
            }
            Self::Node => Object::Node(parse(json)?),
            Self::DaemonSet => Object::DaemonSet(parse(json)?),
            Self::Volume => Object::Volume(parse(json)?),
            Self::Pod => Object::Pod(parse(json)?),
            Self::Webhooks => {
                let entries = parse::<Wire>(json)?.webhooks.into_iter();
                let steered = (entries.filter(|entry| entry.name == OWNER_WEBHOOK))
                    .flat_map(|entry| entry.namespace_selector.match_expressions)
                    .flat_map(|requirement| requirement.values);
                Object::Webhooks(steered.collect())
            }
        })
    }
}

/// The webhook entry whose namespace selector the operator keeps.
pub const OWNER_WEBHOOK: &str = "pod-owner.kubecondo.io";

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

fn submission<Resource, Spec>(json: &str) -> Result<(Submission, Option<Arc<Spec>>), String>
where
    Resource: DeserializeOwned,
    Spec: for<'a> TryFrom<&'a Resource, Error = Invalid>,
{
    let mut object: Value = parse(json)?;
    // A status that another release wrote must not make the spec unreadable.
    let status = object
        .as_object_mut()
        .and_then(|fields| fields.remove("status"));
    let metadata =
        WireMetadata::deserialize(&object["metadata"]).map_err(|error| error.to_string())?;
    let spec = serde_path_to_error::deserialize(object)
        .map_err(|error| error.to_string())
        .and_then(|resource| Spec::try_from(&resource).map_err(|error| error.to_string()));
    let submission = Submission {
        namespace: metadata.namespace,
        name: metadata.name,
        uid: metadata.uid,
        generation: metadata.generation,
        status: status.unwrap_or_default().to_string(),
        error: spec.as_ref().err().cloned(),
    };
    Ok((submission, spec.ok().map(Arc::new)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireMetadata,
    data: Labels,
    webhooks: Vec<WireWebhook>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMetadata {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireWebhook {
    name: String,
    namespace_selector: WireSelector,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSelector {
    match_expressions: Vec<Requirement>,
}

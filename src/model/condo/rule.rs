//! Pools and grants as the API server stores them. Together they are called rules.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    api::{DedicatedNodePoolStatus, PoolUsage},
    model::{Invalid, Name, PoolId},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuleKey {
    Grant(Name),
    Pool(PoolId),
}

/// A pool or a grant.
#[derive(Clone, Debug)]
pub struct Rule<Spec> {
    pub meta: RuleMeta,
    /// `None` if the spec cannot be used. `meta.error` then says why.
    pub spec: Option<Arc<Spec>>,
    /// What can safely be made of a spec that cannot be used, if anything.
    pub fallback: Option<Arc<Spec>>,
}

/// What is known of a pool or grant even if its spec cannot be used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleMeta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// One that is yet to be created counts as younger than all others.
    pub created: Timestamp,
    /// When its spec last changed, or `None` if that cannot be told.
    pub changed: Option<Timestamp>,
    /// The annotation `kubecondo.io/confirm-nodes`.
    pub confirmation: Option<String>,
    /// The status as JSON text, which is a fraction of the size of a parsed tree. It lacks `usage`.
    pub status: String,
    /// A pool's `status.usage`. It is most of the status, and few readers need it.
    pub usage: Option<Arc<str>>,
    pub error: Option<Invalid>,
}

/// The validated form of a pool's or grant's spec.
pub trait RuleSpec: Sized {
    type Written: DeserializeOwned;

    fn new(meta: &RuleMeta, spec: Self::Written) -> Result<Self, Invalid>;

    /// Makes what it can of the JSON of a spec that `new` could not take.
    fn salvage(_meta: &RuleMeta, _spec: &str) -> Option<Self> {
        None
    }
}

impl RuleMeta {
    /// The stored status, without its usage. One that is absent or cannot be read counts as empty.
    pub fn read_status<T: Default + DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    pub fn pool_status(&self) -> DedicatedNodePoolStatus {
        self.read_status()
    }

    pub fn read_usage(&self) -> Option<PoolUsage> {
        serde_json::from_str(self.usage.as_ref()?).ok()
    }

    pub fn pool_id(&self) -> PoolId {
        PoolId::new(&self.namespace, &self.name)
    }
}

/// It fails only if the object has no readable metadata. A bad spec is noted in `meta.error`.
impl<'de, Spec: RuleSpec> Deserialize<'de> for Rule<Spec> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire {
            metadata,
            spec,
            status,
        } = Wire::deserialize(deserializer)?;
        let edits = (metadata.managed_fields.iter())
            .filter(|manager| manager.subresource.is_none())
            .filter_map(|manager| manager.time);
        let (status, usage) = split_status(status.as_deref().map_or("null", RawValue::get));
        let mut meta = RuleMeta {
            changed: match metadata.generation {
                1 => metadata.creation_timestamp,
                _ => edits.max(),
            },
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            generation: metadata.generation,
            created: metadata.creation_timestamp.unwrap_or(Timestamp::MAX),
            confirmation: metadata.annotations.confirmation,
            status,
            usage,
            error: None,
        };
        let json = spec.as_deref().map_or("{}", RawValue::get);
        let spec = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| invalid_spec(&error))
            .and_then(|written| Spec::new(&meta, written));
        meta.error = spec.as_ref().err().cloned();
        let fallback = spec.is_err().then(|| Spec::salvage(&meta, json)).flatten();
        Ok(Self {
            meta,
            spec: spec.ok().map(Arc::new),
            fallback: fallback.map(Arc::new),
        })
    }
}

/// Takes `usage` out of a status.
fn split_status(json: &str) -> (String, Option<Arc<str>>) {
    let split = || {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        let usage = fields.remove("usage")?.get().into();
        let mut rest = serde_json::to_string(&fields).ok()?;
        rest.shrink_to_fit();
        Some((rest, Some(usage)))
    };
    split().unwrap_or_else(|| (json.to_owned(), None))
}

fn invalid_spec(error: &serde_path_to_error::Error<serde_json::Error>) -> Invalid {
    let cause = error.inner();
    // The position is in the API server's JSON, which the spec's author has never seen.
    let position = format!(" at line {} column {}", cause.line(), cause.column());
    let field = format!("spec.{}", error.path());
    Invalid::new(
        field.trim_end_matches('.'),
        cause.to_string().trim_end_matches(&position),
    )
}

/// Only what Condo decides on is read, so that nothing else can make the object unreadable.
#[derive(Deserialize)]
struct Wire {
    metadata: WireMetadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireMetadata {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
    #[serde(deserialize_with = "crate::model::lenient_time")]
    creation_timestamp: Option<Timestamp>,
    annotations: WireAnnotations,
    managed_fields: Vec<WireManager>,
}

#[derive(Default, Deserialize)]
struct WireAnnotations {
    #[serde(rename = "kubecondo.io/confirm-nodes")]
    confirmation: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireManager {
    subresource: Option<String>,
    #[serde(deserialize_with = "crate::model::lenient_time")]
    time: Option<Timestamp>,
}

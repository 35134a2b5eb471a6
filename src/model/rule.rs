//! Pools and grants as the API server stores them. Together they are called rules.

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Invalid, Name, PoolId};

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
}

/// What is known of a pool or grant even if its spec cannot be used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleMeta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// The status as JSON text, which is a fraction of the size of a parsed tree.
    pub status: String,
    pub error: Option<Invalid>,
}

impl RuleMeta {
    /// The stored status. One that is absent or cannot be read counts as empty.
    pub fn read_status<T: Default + DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    pub fn pool_id(&self) -> PoolId {
        PoolId::new(&self.namespace, &self.name)
    }
}

impl<Spec> Rule<Spec> {
    /// Fails only if the object has no readable metadata. A bad spec is noted in `meta.error`.
    pub fn from_json<Resource>(json: &str) -> Result<Self, Invalid>
    where
        Resource: DeserializeOwned,
        Spec: for<'a> TryFrom<&'a Resource, Error = Invalid>,
    {
        let mut object: Value = serde_json::from_str(json)?;
        // A status that another release wrote must not make the spec unreadable.
        let status = object
            .as_object_mut()
            .and_then(|fields| fields.remove("status"));
        let metadata = WireMetadata::deserialize(&object["metadata"])?;
        let spec = serde_path_to_error::deserialize(object)
            .map_err(|error| Invalid::new(error.path(), error.inner()))
            .and_then(|resource| Spec::try_from(&resource));
        let meta = RuleMeta {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            generation: metadata.generation,
            status: status.unwrap_or_default().to_string(),
            error: spec.as_ref().err().cloned(),
        };
        Ok(Self {
            meta,
            spec: spec.ok().map(Arc::new),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMetadata {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
}

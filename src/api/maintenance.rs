use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DNS_LABEL, DNS_NAME, time::time};

/// A time at which nodes are out of service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.start < self.end",
    "message": "end must be after start",
    "fieldPath": ".end",
}]))]
#[non_exhaustive]
pub struct Maintenance {
    /// A name, unique in its grant. Owners and guests see it.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    pub name: String,
    /// Its first instant, in RFC 3339.
    #[serde(deserialize_with = "time")]
    pub start: Time,
    /// The first instant after it, in RFC 3339.
    #[serde(deserialize_with = "time")]
    pub end: Time,
    /// Only these nodes. By default it is for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(length(max = 253), regex(pattern = DNS_NAME)))]
    pub node_names: Option<Vec<String>>,
}

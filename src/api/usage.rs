//! Who is on some nodes now. These figures spare readers a list of every pod.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// By the name of the resource, in cores, bytes or devices.
pub type Amounts = BTreeMap<String, f64>;

/// What the pods on a pool's nodes request. It is written on a change, at most every 5 s.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
// Otherwise managedFields would name every group and resource a second time.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
#[non_exhaustive]
pub struct PoolUsage {
    /// When these figures last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Time>,
    /// How many nodes the figures cover.
    pub node_count: usize,
    /// For each resource: what is `allocatable` and `free`, and what `owner`, `spot` and `other` pods request.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Split>,
    /// The same for its GPUs in cards, unless it has one resource of whole cards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cards: Option<Split>,
    /// What the pods of each group request, the largest first. Past 50 entries, the rest are `(other)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupUsage>,
    /// Up to 100 nodes. Those that are offline or cordoned come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeUsage>,
    /// How many pods are under notice.
    pub notice_count: usize,
    /// The first 100 of them to leave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<PodNotice>,
}

/// How one resource is divided, in cores, bytes or devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Split {
    pub allocatable: f64,
    pub owner: f64,
    pub spot: f64,
    pub other: f64,
    pub free: f64,
}

/// The pods of one group that are of one class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct GroupUsage {
    /// The group's name.
    pub group: String,
    /// `other` is system pods and bystanders.
    pub class: UsageClass,
    /// How many pods these are.
    pub pods: usize,
    /// What they request, by resource.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: Amounts,
}

/// By what right a pod is on a node.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum UsageClass {
    Owner,
    Spot,
    #[default]
    Other,
}

/// What the pods on one node request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeUsage {
    /// The node's name.
    pub name: String,
    /// `ready`, `cordoned` or `offline`.
    pub state: String,
    /// The model of its GPUs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// How many pods it has.
    pub pods: usize,
    /// As for the whole pool.
    pub resources: BTreeMap<String, Split>,
    /// The same, with up to 6 entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupUsage>,
}

/// A pod that has been told when it has to leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PodNotice {
    /// As `namespace/name`.
    pub pod: String,
    /// The node that it is on.
    pub node: String,
    /// The reason in its notice.
    pub reason: String,
    /// When it is deleted.
    pub deadline: Time,
}

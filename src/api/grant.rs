use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DNS_LABEL, DNS_NAME, Effect, LabelSelector, MAX_SECONDS, Maintenance, NodeGrantStatus, Tier,
};

/// Which nodes are set aside, and who may claim them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "NodeGrant",
    doc = "An admin's decision to set nodes aside. They are tainted, and the named namespaces may claim them with a DedicatedNodePool.",
    category = "condo",
    status = "NodeGrantStatus",
    derive = "PartialEq",
    printcolumn(name = "Namespaces", type_ = "string", json_path = ".spec.namespaces"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(
        name = "Claimed",
        type_ = "integer",
        json_path = ".status.claimedNodeCount"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Confirmed",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Confirmed\")].status"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.nodeNames) != has(self.nodeSelector)",
    "message": "set exactly one of nodeNames and nodeSelector",
}]))]
#[non_exhaustive]
pub struct NodeGrantSpec {
    /// The nodes, present or future, by name. Set this or `nodeSelector`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 5000), inner(length(max = 253), regex(pattern = DNS_NAME)))]
    pub node_names: Option<Vec<String>>,
    /// The nodes, by their labels. Labels that Condo wrote are ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
        "message": "an empty selector would grant every node; add matchLabels or matchExpressions",
    }]))]
    pub node_selector: Option<LabelSelector>,
    /// The namespaces that may claim the nodes. With none, the nodes run spot pods only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 63), regex(pattern = DNS_LABEL)))]
    pub namespaces: Vec<String>,
    /// What a pool may do with the nodes.
    #[serde(default)]
    pub limits: Limits,
    /// Times at which nodes are out of service. Guests leave as for a reservation, the queue starts nothing there, and owners are told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub maintenance: Vec<Maintenance>,
}

/// What a pool may do with the nodes of a grant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Limits {
    /// The effects that a pool may use. `PreferNoSchedule` lets regular pods on, so it has to be listed.
    #[schemars(length(min = 1, max = 3))]
    pub effects: Vec<Effect>,
    /// The least notice that a pool may give, in seconds.
    #[schemars(range(max = MAX_SECONDS))]
    pub min_toleration_seconds: u32,
    /// Extra label and taint keys that a pool may set. A trailing `*` makes a prefix.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 256),
        inner(length(min = 1, max = 317), regex(pattern = r"^[-A-Za-z0-9_./]*[*]?$"))
    )]
    pub keys: Vec<String>,
    /// The highest tier that a pool's pods may have. `high` can preempt node agents that have no PriorityClass.
    pub max_priority: Tier,
    /// Makes lending a condition of the grant. A pool may then have neither `spot.policy: Deny` nor a `spot.namespaceSelector`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lending: Option<Lending>,
}

/// The least that a pool has to lend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Lending {
    /// The shortest `spot.maxRunSeconds` that a pool may set.
    #[schemars(range(max = MAX_SECONDS))]
    pub min_run_seconds: u32,
    /// For how many hours of a week, from Monday in UTC, a node may be reserved. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 168))]
    pub max_reserved_hours_per_week: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            effects: vec![Effect::NoSchedule, Effect::NoExecute],
            min_toleration_seconds: 0,
            keys: Vec::new(),
            max_priority: Tier::Normal,
            lending: None,
        }
    }
}

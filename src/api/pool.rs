use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    DNS_LABEL, DNS_NAME, DedicatedNodePoolStatus, Effect, KEY, LabelSelector, MAX_SECONDS,
    Placement, Priority, Queue, RESERVED_KEY, VALUE, selector::label_map, time::optional_time,
};

const RESERVED: &str = "keys under kubernetes.io, k8s.io and kubecondo.io are reserved; use a prefix of your own, such as example.org/";

/// Which granted nodes the pool claims, and on what terms it lends them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "DedicatedNodePool",
    doc = "A namespace's claim on nodes that a NodeGrant gives it. Its pods are steered there, and idle time is lent to spot pods.",
    namespaced,
    shortname = "dnp",
    category = "condo",
    status = "DedicatedNodePoolStatus",
    derive = "PartialEq",
    printcolumn(name = "Effect", type_ = "string", json_path = ".spec.effect"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(
        name = "Online",
        type_ = "integer",
        json_path = ".status.readyNodeCount"
    ),
    printcolumn(
        name = "Spot",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"SpotAvailable\")].reason"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.nodeNames) && has(self.nodeSelector))",
    "message": "set at most one of nodeNames and nodeSelector",
}]))]
#[non_exhaustive]
pub struct DedicatedNodePoolSpec {
    /// Narrows the claim to these nodes. By default a pool claims every node granted to its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 5000), inner(length(max = 253), regex(pattern = DNS_NAME)))]
    pub node_names: Option<Vec<String>>,
    /// Narrows the claim to nodes with these labels. Labels that Condo wrote are ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// `NoSchedule` keeps new pods of others off. `NoExecute` also evicts those that are there, after notice. `PreferNoSchedule` only discourages them.
    pub effect: Effect,
    /// Extra taints. Owners get the tolerations; spot pods must bring their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["key", "effect"]))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(a, self.all(b, a.key != b.key || (has(a.value) ? has(b.value) && a.value == b.value : !has(b.value))))",
        "message": "taints with one key must have one value",
    }]))]
    pub taints: Vec<Taint>,
    /// Extra node labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "extra_labels")]
    pub labels: BTreeMap<String, String>,
    /// Other namespaces whose pods may ask for this pool, with the label `kubecondo.io/pool` on the pod or on the Namespace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 63), regex(pattern = DNS_LABEL)))]
    pub member_namespaces: Vec<String>,
    /// More members, by the labels of their namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
        "message": "an empty selector would make every namespace a member; add matchLabels or matchExpressions",
    }]))]
    pub member_selector: Option<LabelSelector>,
    /// How owners' pods are steered onto the pool.
    pub placement: Placement,
    /// How owners' pods rank among themselves.
    pub priority: Priority,
    /// How owners' pods wait for the pool.
    #[serde(skip_serializing_if = "Queue::is_default")]
    pub queue: Queue,
    /// Whether, and for how long, idle time is lent.
    pub spot: Spot,
    /// Times without spot pods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub reservations: Vec<Reservation>,
    /// How pods that have to go are removed.
    pub eviction: Eviction,
}

fn extra_labels(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = label_map(generator);
    let rule = json!({
        "rule": format!("self.all(k, !k.matches('{RESERVED_KEY}'))"),
        "message": RESERVED,
    });
    let rules = schema.get_mut("x-kubernetes-validations");
    if let Some(rules) = rules.and_then(|rules| rules.as_array_mut()) {
        rules.push(rule);
    }
    schema
}

/// An extra taint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Taint {
    /// The key. The grant's `limits.keys` has to allow it.
    #[schemars(length(max = 317), regex(pattern = KEY))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": format!("!self.matches('{RESERVED_KEY}')"),
        "message": RESERVED,
    }]))]
    pub key: String,
    /// The value, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 63), regex(pattern = VALUE))]
    pub value: String,
    /// The effect. `NoExecute` stands as `NoSchedule` until every pod on the node tolerates it.
    pub effect: Effect,
}

/// The terms of lending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Spot {
    /// `Deny` keeps spot pods off, and evicts those that are there after notice.
    pub policy: SpotPolicy,
    /// How long one spot pod may stay, in seconds from its binding. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_run_seconds: Option<u32>,
    /// Which namespaces may borrow the pool, by their labels. By default all may, and the pool's own group always may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
}

/// Whether a pool takes spot pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SpotPolicy {
    #[default]
    Allow,
    Deny,
}

/// A time without spot pods: once, or every week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.weekly) ? !has(self.start) && !has(self.end) : has(self.start) && has(self.end)",
    "message": "set either both start and end, or weekly",
}, {
    "rule": "!has(self.start) || !has(self.end) || self.start < self.end",
    "message": "end must be after start",
    "fieldPath": ".end",
}]))]
#[non_exhaustive]
pub struct Reservation {
    /// A name, unique in the pool. Guests see it in their notice.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    pub name: String,
    /// The first reserved instant, in RFC 3339.
    #[serde(
        default,
        deserialize_with = "optional_time",
        skip_serializing_if = "Option::is_none"
    )]
    pub start: Option<Time>,
    /// The first instant that is no longer reserved, in RFC 3339.
    #[serde(
        default,
        deserialize_with = "optional_time",
        skip_serializing_if = "Option::is_none"
    )]
    pub end: Option<Time>,
    /// Hours that recur, instead of `start` and `end`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weekly: Option<Weekly>,
    /// Closes only these nodes. By default the whole pool closes.
    #[serde(default, rename = "nodeNames", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(length(max = 253), regex(pattern = DNS_NAME)))]
    pub node_names: Option<Vec<String>>,
}

/// Hours that recur every week. A time that daylight saving skips rounds forward.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Weekly {
    /// The days on which the hours begin.
    #[schemars(length(min = 1, max = 7))]
    pub days: Vec<Day>,
    /// The first reserved minute, as `"HH:MM"`.
    #[schemars(length(max = 5), regex(pattern = r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub from: String,
    /// The first free minute, as `"HH:MM"`. At or before `from`, it is on the next day.
    #[schemars(length(max = 5), regex(pattern = r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub to: String,
    /// An IANA time zone, such as `America/New_York`.
    #[serde(default = "utc")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,
}

fn utc() -> String {
    "UTC".to_owned()
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// The eviction clock's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Eviction {
    /// Notice, in seconds: how long a pod is still tolerated once it has to go.
    #[schemars(range(max = MAX_SECONDS))]
    pub toleration_seconds: u32,
    /// How many more seconds a PodDisruptionBudget may keep a pod that is not spot.
    #[schemars(range(max = MAX_SECONDS))]
    pub disruption_budget_seconds: u32,
    /// With `Yield`, a regular pod that is in a waiting owner's way is evicted after notice. The grant has to allow `NoExecute`.
    pub bystanders: Bystanders,
}

/// What becomes of regular pods that are in an owner's way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Bystanders {
    #[default]
    Stay,
    Yield,
}

impl Default for Eviction {
    fn default() -> Self {
        Self {
            toleration_seconds: 300,
            disruption_budget_seconds: 600,
            bystanders: Bystanders::Stay,
        }
    }
}

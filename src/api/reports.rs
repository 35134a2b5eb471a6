//! What the leader writes for people to read. Every later release reads these formats.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amounts, Maintenance, NodeUsage, PoolUsage, QueueLength};

/// The format of all reports.
pub(crate) const REPORT_VERSION: u32 = 1;

/// How one pool was used in one month.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "UsageReport",
    doc = "How one pool was used in one UTC month. Condo writes it, and keeps it for 25 months.",
    derive = "PartialEq",
    printcolumn(name = "Pool", type_ = "string", json_path = ".spec.pool"),
    printcolumn(name = "Month", type_ = "string", json_path = ".spec.month"),
    printcolumn(
        name = "Counted until",
        type_ = "string",
        json_path = ".spec.countedUntil"
    )
)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct UsageReportSpec {
    /// The format, which is 1.
    pub version: u32,
    /// The pool's id, or `unclaimed`.
    pub pool: String,
    /// The pool's namespace. Empty for unclaimed nodes.
    pub group: String,
    /// As `YYYY-MM`.
    pub month: String,
    /// Everything before this instant has been counted, and nothing after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_until: Option<MicroTime>,
    /// The whole month.
    pub total: Hours,
    /// The same fields for each UTC day, as `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub days: BTreeMap<String, Hours>,
    /// The same for the pods of each group. If there are very many, the smallest are summed as `(other)`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, Hours>,
    /// The same for the pods of each namespace, likewise.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: BTreeMap<String, Hours>,
    /// The same for the GPUs of each model. Past 16, the rest are `(other)`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Hours>,
    /// When `offered` began to be counted. For the time before, it has what was lent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offered_from: Option<MicroTime>,
    /// The offered GPU hours of each day, by model and resource. Shares are weighted by these.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub offered_by_model: BTreeMap<String, BTreeMap<String, Amounts>>,
    /// The same for the lent hours.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lent_by_model: BTreeMap<String, BTreeMap<String, Amounts>>,
}

/// What each user of one group had in one month.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "UserReport",
    doc = "What each user of a group had of granted nodes in one UTC month. Condo writes it into the group's namespace, and keeps it for 25 months.",
    namespaced,
    derive = "PartialEq",
    printcolumn(
        name = "Counted until",
        type_ = "string",
        json_path = ".spec.countedUntil"
    )
)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct UserReportSpec {
    /// The format, which is 1.
    pub version: u32,
    /// Everything before this instant has been counted, and nothing after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_until: Option<MicroTime>,
    /// By user, with the fields of a UsageReport's `total`. If there are very many, the smallest are summed as `(other)`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub users: BTreeMap<String, Hours>,
}

/// Resource-hours: a core, byte or card for one hour. A resource for parts of cards has their number, and they count as cards too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Hours {
    /// What the pool's nodes had, by resource.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub allocatable: Amounts,
    /// What owners requested, with the spot pods of the pool's own group.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub owner: Amounts,
    /// What other groups' spot pods requested.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lent: Amounts,
    /// What was online, open to all guests and not held by the pool's own group, whether or not anybody took it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub offered: Amounts,
    /// What system pods and bystanders requested.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other: Amounts,
    /// What spot pods had run up by the time that they were preempted or evicted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub cut_short: Amounts,
    /// How many spot pods had to give way to another pod.
    #[serde(skip_serializing_if = "is_zero")]
    pub preemptions: u32,
    /// The hours from their creation to their start, summed over the owners' and spot pods that started.
    #[serde(skip_serializing_if = "is_zero")]
    pub waited: f64,
}

fn is_zero<T: Default + PartialEq>(figure: &T) -> bool {
    *figure == T::default()
}

/// The pods of one namespace that lost their place.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "DepartureReport",
    doc = "The latest 200 pods of a namespace that were preempted or evicted, for up to 90 days. Condo writes it, under the name condo.",
    namespaced,
    derive = "PartialEq",
    printcolumn(
        name = "Latest",
        type_ = "date",
        json_path = ".spec.departures[0].time"
    )
)]
#[serde(default)]
#[non_exhaustive]
pub struct DepartureReportSpec {
    /// The format, which is 1.
    pub version: u32,
    /// The newest first.
    pub departures: Vec<Departure>,
}

/// A pod that lost its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Departure {
    /// The pod's name.
    pub pod: String,
    /// Its UID.
    pub uid: String,
    /// What controlled it, such as `Job/sweep`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// The node that it had to leave.
    pub node: String,
    /// That node's pool, or `unclaimed`. Absent for a shared node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// What it was on that node: `owner`, `spot` or `regular`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// `Preempted`, or the reason in its notice.
    pub reason: String,
    /// When it was told to stop.
    pub time: Time,
    /// How long it had been on the node by then.
    pub ran_seconds: i64,
    /// The group that got its place, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gave_way_to: Option<String>,
}

/// What a guest could get now.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "CapacityReport",
    doc = "What a guest could get now, and each group's share. Condo writes it, under the name cluster, at most every 10 s.",
    derive = "PartialEq",
    printcolumn(name = "Changed", type_ = "date", json_path = ".spec.changed")
)]
#[serde(default)]
#[non_exhaustive]
pub struct CapacityReportSpec {
    /// The format, which is 1.
    pub version: u32,
    /// When its figures last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Time>,
    /// One for each pool and GPU model. If there are very many, those with the least free are left out.
    pub offers: Vec<Offer>,
    /// With `earnedSpot` on: for each group that has offered or borrows, the `lent`, `share` and `used` amounts of GPUs and cores.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shares: BTreeMap<String, Share>,
    /// What each group's pods have now as guests on other machines, in cards, or in cores for pods without GPUs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub borrowing: BTreeMap<String, Amounts>,
    /// The chart's settings that matter to a guest.
    pub settings: SiteSettings,
    /// Who is on the unclaimed nodes, like a pool's `status.usage` but without `changed` and `notices`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unclaimed: Option<PoolUsage>,
    /// How full the first 500 nodes that are in no grant are, without their `groups`.
    #[serde(rename = "sharedNodes", skip_serializing_if = "Vec::is_empty")]
    pub shared_nodes: Vec<NodeUsage>,
    /// How many pods wait in each line of the queue.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueueLength>,
}

/// The nodes of one pool that have one model of GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Offer {
    /// The pool's id, `unclaimed`, or `shared` for the nodes that are in no grant.
    pub pool: String,
    /// Empty for nodes without GPUs.
    pub model: String,
    /// The node label that has the model as its value, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_label: Option<String>,
    /// How many nodes these are.
    pub nodes: usize,
    /// For each resource: what is `allocatable`, what is `free` for a guest now, and the most of that on one node, `mostOnOneNode`.
    pub resources: BTreeMap<String, Supply>,
    /// The same for its GPUs in cards, unless it has one resource of whole cards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cards: Option<Supply>,
    /// The maintenance of its nodes that is on or to come.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance: Vec<Maintenance>,
    /// Whether the pool takes guests now.
    pub open: bool,
    /// When `open` next changes, if a change is planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// How long one guest may stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_run_seconds: Option<i64>,
    /// Whether the pool lends only to some namespaces.
    pub restricted: bool,
    /// The taints that a guest has to tolerate by itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required_tolerations: Vec<String>,
    /// How many guests had to give way on the whole pool, today and in the six days before.
    pub preemptions_this_week: u32,
}

/// How much of one resource an offer has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Supply {
    /// On all its nodes.
    pub allocatable: f64,
    /// What a guest that also needs a core and 4 GiB would get now.
    pub free: f64,
    /// The most that is free on any one of them.
    pub most_on_one_node: f64,
}

/// How much a group may borrow ahead of other guests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Share {
    /// What it has offered to guests, weighted and averaged.
    pub lent: Amounts,
    /// That, plus the base.
    pub share: Amounts,
    /// What its guests request now, apart from those on its own pools. A guest with GPUs counts by those alone.
    pub used: Amounts,
}

/// The chart's settings that matter to a guest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct SiteSettings {
    /// The longest grace period that a guest gets.
    pub max_grace_period_seconds: u32,
    /// Whether owner classes are on.
    pub owner_classes: bool,
    /// Whether groups have shares.
    pub earned_spot: bool,
    /// The share of a group that has offered nothing.
    pub base: Amounts,
    /// How many days of lending count towards a share.
    pub days: u16,
    /// What an hour of each GPU model counts for. The default is 1.
    pub weights: BTreeMap<String, f64>,
}

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Maintenance, PoolUsage};

/// What a pool holds, and what stands in its way. Lists of nodes and pods are cut to 100 entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct DedicatedNodePoolStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `SpotAvailable`, `GuestsPreemptible`, `WithinLimits`, `MarksApplied`, with owner classes `TiersAvailable`, and with a NoExecute taint `Drained`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The pool's id: the value of its taint and label.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The effect of its taint, after its grants' limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// How many nodes the pool holds.
    pub node_count: usize,
    /// How many of them are Ready.
    pub ready_node_count: usize,
    /// The nodes that the pool holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// Nodes that the pool wants but does not hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unavailable_nodes: Vec<UnavailableNode>,
    /// The allocatable resources of the pool's nodes, summed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub allocatable: BTreeMap<String, String>,
    /// Whether spot pods may come, and until when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spot: Option<SpotStatus>,
    /// The first 10 times of maintenance on its nodes that are on or to come.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance: Vec<Maintenance>,
    /// GPUs that its nodes have, and cannot hand out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_gpus: Vec<FailedGpus>,
    /// System pods and DaemonSets that the pool's taints keep off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept_off: Vec<KeptOff>,
    /// System and DaemonSet pods that hold a NoExecute taint back, because it would evict them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// Namespaces that, as members, have had a DaemonSet that names the pool. Once one is no member, its DaemonSets' pods are kept off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub daemon_set_members: Vec<String>,
    /// Members whose Namespace asks for the pool, and whose new pods are steered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub group_namespaces: Vec<String>,
    /// Namespaces in `memberNamespaces` that do not exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absent_members: Vec<String>,
    /// Node agents on the pool's nodes that a pod of the tier `high` could preempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preemptible_agents: Vec<PreemptibleAgent>,
    /// The owners' pods that have no node yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// What the pods on its nodes request. It is written on a change, at most every 5 s, and at once when its nodes change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<PoolUsage>,
}

/// The difference between a node's capacity of GPUs and what is allocatable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FailedGpus {
    /// The node's name.
    pub node: String,
    /// Such as `nvidia.com/gpu`.
    pub resource: String,
    /// How many of that have failed.
    pub count: usize,
}

/// A DaemonSet or system pod whose priority is below that of the tier `high`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PreemptibleAgent {
    /// `DaemonSet` or `Pod`.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// The owners' pods that wait for a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Waiting {
    /// How many there are.
    pub count: usize,
    /// The oldest five.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<WaitingPod>,
}

/// An owner's pod that waits for a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WaitingPod {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// When it was created.
    pub since: Time,
    /// Why it waits.
    pub reason: WaitReason,
    /// The same in words.
    pub message: String,
}

/// Why an owner's pod waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum WaitReason {
    NeverFits,
    Gated,
    MakingRoom,
    Unschedulable,
    NoScheduler,
    NeverPreempts,
    Queued,
}

/// A node that a pool wants but does not hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnavailableNode {
    /// The node's name.
    pub name: String,
    /// Why the pool does not hold it.
    pub reason: UnavailableReason,
    /// The same in words, with the remedy.
    pub message: String,
}

/// Why a pool does not hold a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum UnavailableReason {
    NotFound,
    NotGranted,
    HeldByAnotherPool,
    ControlPlane,
}

/// Whether a pool takes spot pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpotStatus {
    /// Whether new spot pods may be scheduled here now.
    pub open: bool,
    /// When `open` next changes. Absent if no change is planned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// While the pool is open: the nodes that a reservation of their own or a maintenance has closed. At most 100 are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub closed_nodes: Vec<String>,
    /// While the pool or some of its nodes are closed: how many spot pods have yet to leave them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remaining_pods: Option<usize>,
    /// Extra taints that a spot pod has to tolerate by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_tolerations: Vec<String>,
    /// Whether it lends only to some namespaces.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restricted: bool,
    /// How much of its reservations counts, if its grants limit that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation_limit: Option<ReservationLimit>,
}

/// A grant's limit on reserved time, as it applies to one pool.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReservationLimit {
    /// Only the first so many hours of each week count.
    pub hours_per_week: u32,
    /// What each reservation costs beyond its length, for a long notice.
    pub lead_seconds: i64,
}

/// A system pod or DaemonSet that does not tolerate a pool's taint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptOff {
    /// `DaemonSet` or `Pod`.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The taint that it would have to tolerate.
    pub taint: String,
}

/// A pod that holds a NoExecute taint back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Blocker {
    /// The node that it runs on.
    pub node: String,
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The taint that it would have to tolerate, without a time limit.
    pub taint: String,
}

/// Which nodes a grant covers, and who holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct NodeGrantStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Confirmed` and, with a selector, `SelectorProtected`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many present nodes the grant covers. Control-plane nodes never count.
    pub node_count: usize,
    /// How many of them a pool holds.
    pub claimed_node_count: usize,
    /// The first 100 of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<GrantedNode>,
}

/// A node that a grant covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GrantedNode {
    /// The node's name.
    pub name: String,
    /// The id of the pool that holds it, or `unclaimed`.
    pub pool: String,
}

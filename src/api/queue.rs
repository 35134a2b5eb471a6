//! A pool's terms for its queue, and what Condo publishes of each line.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amounts, MAX_SECONDS, Maintenance};

/// How the pool's pods wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Queue {
    /// With `false`, `Required` pods that are in no gang go straight to the scheduler, where an autoscaler sees them.
    pub enabled: bool,
    /// How long a pod waits before nodes may be held for it.
    #[schemars(range(max = MAX_SECONDS))]
    pub hold_after_seconds: u32,
    /// Sets or lowers the `activeDeadlineSeconds` of owners' pods on the pool. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_run_seconds: Option<u32>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            enabled: true,
            hold_after_seconds: 14_400,
            max_run_seconds: None,
        }
    }
}

impl Queue {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// One line of the queue, as one namespace may see it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubecondo.io",
    version = "v1alpha1",
    kind = "QueueReport",
    doc = "Who waits for a pool, or as a guest. Condo writes one into each namespace that may see the line, for as long as anybody waits.",
    namespaced,
    derive = "PartialEq",
    printcolumn(name = "Pool", type_ = "string", json_path = ".spec.pool"),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".spec.pods")
)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct QueueReportSpec {
    /// The format, which is 1.
    pub version: u32,
    /// The pool's id, `guests`, or `shared` for gangs that have no pool.
    pub pool: String,
    /// How many pods wait in the whole line.
    pub pods: usize,
    /// A pool's first 200 workloads, and up to 200 more of this namespace. Of the other lines, only this namespace's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<QueueEntry>,
    /// While anybody waits for a pool: the maintenance of its nodes that is on or to come.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance: Vec<Maintenance>,
    /// In the pool's own namespace: what its users have had of it, which decides their order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recent_use: Option<RecentUse>,
}

/// The waiting pods of one workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueEntry {
    /// Its place in the line, from 1.
    pub position: usize,
    /// Its namespace.
    pub namespace: String,
    /// Such as `Job/sweep`, `Pod/notebook` or `Gang/training`.
    pub workload: String,
    /// Whose turn it takes.
    pub user: String,
    /// How many of its pods wait.
    pub pods: usize,
    /// What the first of them requests, in cores, bytes or devices.
    pub requests: Amounts,
    /// When that pod was created.
    pub since: Time,
    /// Why it waits, in one word.
    pub reason: String,
    /// The same in a sentence.
    pub message: String,
    /// Up to 20 of the nodes that are held or being cleared for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// When it will have started if nobody goes ahead of it. Absent unless time limits tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_by: Option<Time>,
}

/// Node-hours, each of which fades by half in a week.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RecentUse {
    /// When the figures were true.
    pub time: Time,
    /// By user, for the 2,000 who have had the most.
    pub users: BTreeMap<String, f64>,
}

/// How many pods wait in one line. It names no pod and no user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct QueueLength {
    /// The pool's id, `guests` or `shared`.
    pub pool: String,
    /// The number of pods, by their group.
    pub groups: BTreeMap<String, usize>,
}

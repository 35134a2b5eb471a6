//! Stands in for the kubelet of every node: nodes are Ready, and pods run until they are deleted.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use http::StatusCode;
use jiff::Timestamp;
use kube::api::Patch;
use kube_runtime::watcher::Event;
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::JoinSet};

use crate::cluster::{
    Client, Raw, Result, Target, by_uid,
    resource::{NODES, PODS},
};

/// On a pod, `"true"` makes it use the whole grace period of its first delete.
pub const IGNORE_SIGTERM: &str = "sandbox.kubecondo.io/ignore-sigterm";
/// On a node, `"true"` makes it NotReady, and its pods neither start nor end.
pub const OFFLINE: &str = "sandbox.kubecondo.io/offline";

static SLOTS: Semaphore = Semaphore::const_new(8);

#[derive(Default)]
struct Kubelets {
    online: HashSet<String>,
    /// Pods whose node is not online, by UID.
    waiting: HashMap<String, Value>,
    /// Pods that are being stopped, by UID.
    stopping: HashSet<String>,
    jobs: JoinSet<()>,
}

pub async fn run(client: Client, run_pods: bool) {
    let nodes = client.watch(NODES.all()).map(|event| (true, event));
    let pods = run_pods.then(|| client.watch(PODS.all().filtered("spec.nodeName!=")));
    let mut events = stream::select(
        nodes,
        stream::iter(pods).flatten().map(|event| (false, event)),
    );
    let mut kubelets = Kubelets::default();
    let parse = |raw: Raw| serde_json::from_str::<Value>(raw.json()).unwrap_or_default();
    while let Some(event) = events.next().await {
        match event {
            (true, Some(Event::Apply(raw) | Event::InitApply(raw))) => {
                kubelets.see_node(&client, parse(raw));
            }
            (false, Some(Event::Apply(raw) | Event::InitApply(raw))) => {
                kubelets.see_pod(&client, parse(raw));
            }
            (true, Some(Event::Delete(raw))) => drop(
                kubelets
                    .online
                    .remove(text(&parse(raw)["metadata"]["name"])),
            ),
            (false, Some(Event::Delete(raw))) => {
                kubelets.forget(text(&parse(raw)["metadata"]["uid"]));
            }
            _ => {}
        }
        while kubelets.jobs.try_join_next().is_some() {}
    }
}

impl Kubelets {
    fn see_node(&mut self, client: &Client, node: Value) {
        let name = text(&node["metadata"]["name"]).to_owned();
        let is_online = node["metadata"]["annotations"][OFFLINE] != "true";
        let ready = if is_online { "True" } else { "False" };
        if condition(&node, "Ready").is_none_or(|condition| condition["status"] != ready) {
            let client = client.clone();
            self.jobs
                .spawn(async move { persist(|| report_node(&client, &node, ready)).await });
        }
        if !is_online {
            self.online.remove(&name);
        } else if self.online.insert(name.clone()) {
            let pods: Vec<_> = self
                .waiting
                .extract_if(|_, pod| pod["spec"]["nodeName"] == name)
                .collect();
            for (_, pod) in pods {
                self.see_pod(client, pod);
            }
        }
    }

    fn see_pod(&mut self, client: &Client, pod: Value) {
        let (metadata, client) = (&pod["metadata"], client.clone());
        let uid = text(&metadata["uid"]).to_owned();
        if !self.online.contains(text(&pod["spec"]["nodeName"])) {
            self.waiting.insert(uid, pod);
        } else if metadata["deletionTimestamp"].is_null() {
            if pod["status"]["phase"] == "Pending" {
                self.jobs
                    .spawn(async move { persist(|| report_pod(&client, &pod, "Running")).await });
            }
        } else if self.stopping.insert(uid) {
            let lingers = metadata["annotations"][IGNORE_SIGTERM] == "true";
            let grace = metadata["deletionGracePeriodSeconds"]
                .as_u64()
                .filter(|_| lingers);
            self.jobs.spawn(async move {
                tokio::time::sleep(Duration::from_secs(grace.unwrap_or_default())).await;
                persist(|| stop_pod(&client, &pod)).await;
            });
        }
    }

    fn forget(&mut self, uid: &str) {
        self.waiting.remove(uid);
        self.stopping.remove(uid);
    }
}

/// Tries until the API server has either done it or refused it for good.
async fn persist<F: Future<Output = Result<()>>>(request: impl Fn() -> F) {
    let _slot = SLOTS.acquire().await;
    while request().await.is_err_and(|error| {
        !(error.is_outdated()
            || error.is(StatusCode::BAD_REQUEST)
            || error.is(StatusCode::UNPROCESSABLE_ENTITY))
    }) {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn report_node(client: &Client, node: &Value, ready: &str) -> Result<()> {
    let now = Timestamp::now();
    let mut status = json!({"conditions": [{
        "type": "Ready", "status": ready, "reason": "SimulatedKubelet",
        "lastHeartbeatTime": now, "lastTransitionTime": now,
    }]});
    // A real kubelet always reports these, and without `pods` nothing can be scheduled.
    for list in ["capacity", "allocatable"] {
        for (resource, default) in [("cpu", "8"), ("memory", "32Gi"), ("pods", "110")] {
            if node["status"][list][resource].is_null() {
                status[list][resource] = default.into();
            }
        }
    }
    let target = NODES
        .named(text(&node["metadata"]["name"]))
        .subresource("status");
    let patch = Patch::Strategic(json!({"status": status}));
    client.change(target, patch).await
}

async fn report_pod(client: &Client, pod: &Value, phase: &str) -> Result<()> {
    let (now, is_running) = (Timestamp::now(), phase == "Running");
    let state = |kind, holds| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    let mut conditions = vec![
        state("Initialized", true),
        state("ContainersReady", is_running),
        state("Ready", is_running),
    ];
    conditions.extend(
        condition(pod, "PodScheduled")
            .is_none()
            .then(|| state("PodScheduled", true)),
    );
    let state = if is_running {
        json!({"running": {"startedAt": now}})
    } else {
        json!({"terminated": {"exitCode": 143, "reason": "Error", "finishedAt": now}})
    };
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| {
        json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": is_running, "restartCount": 0, "state": state})
    });
    let metadata = &pod["metadata"];
    let patch = json!({
        "metadata": {"uid": metadata["uid"]},
        "status": {"phase": phase, "conditions": conditions, "containerStatuses": containers.collect::<Vec<_>>()},
    });
    let target = target_of(pod).subresource("status");
    client.change(target, Patch::Strategic(patch)).await
}

async fn stop_pod(client: &Client, pod: &Value) -> Result<()> {
    let metadata = &pod["metadata"];
    // The Job controller keeps its finalizer until the pod has ended.
    if !metadata["finalizers"].is_null() && pod["status"]["phase"] != "Succeeded" {
        report_pod(client, pod, "Failed").await?;
    }
    let params = by_uid(text(&metadata["uid"])).grace_period(0);
    client.delete(target_of(pod), &params).await
}

fn target_of(pod: &Value) -> Target<'_> {
    let metadata = &pod["metadata"];
    PODS.at(text(&metadata["namespace"]), text(&metadata["name"]))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == kind)
}

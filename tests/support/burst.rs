//! A Job of 100 one-GPU pods, for a pool of 32 GPUs that is full of guests.

#![allow(dead_code, reason = "each test crate uses its own share")]

use kube_condo::{
    cluster::resource::{PODS, POOLS, QUOTAS},
    sandbox::text,
};
use serde_json::{Value, json};

use super::{cluster::*, objects::*};

/// How many of the Job's pods fared how.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub on_pool: usize,
    pub on_shared_nodes: usize,
    /// Those that were counted in wrongly.
    pub waiting_for_pool: usize,
    pub gpus_in_quota: usize,
}

/// The cluster has the namespaces `lab-a` and `guest`, and owner classes on.
pub fn prepare(cluster: &Cluster) {
    let names = ["lab-1", "lab-2", "lab-3", "lab-4"];
    for name in names {
        cluster.join(&gpu_node(name, 8));
    }
    cluster.join(&gpu_node("shared", 80));
    cluster.create(&grant("lab-a", &names, &["lab-a"]));
    cluster.create(&pool("lab-a", "gpus").spec(json!({"placement": {"affinity": "Overflow"}})));
    cluster.ready(POOLS.at("lab-a", "gpus"));
    cluster.wait_owner_classes(POOLS.at("lab-a", "gpus"));
    cluster.create(
        &object("v1", "ResourceQuota", "lab-a", "gpus")
            .spec(json!({"hard": {"requests.nvidia.com/gpu": "68"}})),
    );
    cluster
        .kubectl(&["condo", "quota", "-n", "lab-a", "--apply"], "")
        .success();
    cluster.wait(QUOTAS.at("lab-a", "gpus"), "has a status", |quota| {
        quota["status"]["used"].is_object()
    });
}

pub fn fill_with_guests(cluster: &Cluster) {
    let guest = pod("guest", "guests")
        .gpus(1)
        .spot()
        .label("kubecondo.io/pool", "lab-a.gpus");
    cluster.pods_of(
        &cluster.create(
            &guest
                .into_workload("Deployment")
                .spec(json!({"replicas": 32})),
        ),
        32,
    );
}

pub fn play(cluster: &Cluster, name: &str) -> Outcome {
    let size = json!({"parallelism": 100, "completions": 100, "completionMode": "Indexed"});
    cluster.create(&pod("lab-a", name).gpus(1).into_workload("Job").spec(size));
    let is_confined = |pod: &&Value| pod["metadata"]["annotations"][PLACEMENT] == "pool";
    let pods = until_some("the pool is full and every other pod is placed", || {
        let pods = cluster.list(PODS.within("lab-a"));
        let bound = |prefix| {
            pods.iter()
                .filter(|pod| text(&pod["spec"]["nodeName"]).starts_with(prefix))
                .count()
        };
        let others_wait = pods
            .iter()
            .any(|pod| !is_confined(&pod) && pod["spec"]["nodeName"].is_null());
        (pods.len() == 100 && bound("lab-") == 32 && !others_wait).then_some(pods)
    });
    let count = |prefix: &str| {
        pods.iter()
            .filter(|pod| text(&pod["spec"]["nodeName"]).starts_with(prefix))
            .count()
    };
    for pod in &pods {
        assert_eq!(
            is_confined(&pod),
            pod["spec"]["priorityClassName"] == "condo-owner",
            "{pod}"
        );
    }
    let used = &cluster.get(QUOTAS.at("lab-a", "gpus"))["status"]["used"];
    Outcome {
        on_pool: count("lab-"),
        on_shared_nodes: count("shared"),
        waiting_for_pool: pods
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_null())
            .count(),
        gpus_in_quota: text(&used["requests.nvidia.com/gpu"]).parse().unwrap(),
    }
}

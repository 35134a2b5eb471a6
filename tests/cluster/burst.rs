//! A Job of 100 one-GPU pods, for a pool of 32 GPUs that is full of guests.

use kube_condo::cluster::resource::QUOTAS;

use crate::lab::*;

/// How many of the Job's pods fared how.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub on_pool: usize,
    pub on_shared_nodes: usize,
    pub gpus_left_in_quota: usize,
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
    let pods = until_some("every pod is placed", || {
        let pods = cluster.list(PODS.within("lab-a"));
        (pods.len() == 100 && pods.iter().all(|pod| pod["spec"]["nodeName"].is_string()))
            .then_some(pods)
    });
    let count = |prefix: &str, place: &str| {
        let is_there = |pod: &&Value| {
            text(&pod["spec"]["nodeName"]).starts_with(prefix)
                && pod["metadata"]["annotations"][PLACEMENT] == place
        };
        pods.iter().filter(is_there).count()
    };
    let left = &cluster.get(QUOTAS.at("lab-a", "condo-remainder-gpus"))["spec"]["hard"];
    Outcome {
        on_pool: count("lab-", "pool"),
        on_shared_nodes: count("shared", "shared"),
        gpus_left_in_quota: text(&left["requests.nvidia.com/gpu"]).parse().unwrap(),
    }
}

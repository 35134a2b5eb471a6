//! The operator's memory with 5,000 nodes of 8 DRA devices, each of which a guest has claimed.

use kube::api::Patch;
use kube_condo::sandbox::Component;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{cluster::*, devices::*, objects::*},
};

const NODES: usize = 5000;
const DEVICES: usize = 8;

/// With the attributes that NVIDIA's driver publishes.
fn gpu(node: usize, index: usize) -> Value {
    device(index, "gpu", 80).with(json!({"attributes": {
        "uuid": {"string": format!("GPU-{node:08x}-0000-4000-8000-{index:012x}")},
        "productName": {"string": "NVIDIA H100 80GB HBM3"},
        "brand": {"string": "Nvidia"},
        "architecture": {"string": "Hopper"},
        "cudaComputeCapability": {"version": "9.0.0"},
        "driverVersion": {"version": "580.65.6"},
        "cudaDriverVersion": {"version": "13.0.0"},
        "pcieBusID": {"string": format!("0000:{index:02x}:00.0")},
    }}))
}

pub fn run() {
    let cluster = &Cluster::start("bench-devices", false);
    quieten(cluster);
    let name = |index: usize| format!("node-{index}");
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    create_all(cluster, [device_class(GPU), device_class(MIG)]);
    create_all(
        cluster,
        (0..NODES).map(|index| node(&name(index)).with(ready.clone())),
    );
    create_all(
        cluster,
        (0..NODES).map(|index| slice(&name(index), (0..DEVICES).map(|device| gpu(index, device)))),
    );
    for first in (0..NODES).step_by(10) {
        let (lab, nodes) = (
            format!("lab-{first}"),
            (first..first + 10).map(name).collect::<Vec<_>>(),
        );
        cluster.create(&object("v1", "Namespace", "", &lab));
        cluster.create(&pool(&lab, "gpus"));
        cluster.create(&grant(&lab, &[], &[&lab]).spec(json!({"nodeNames": nodes})));
    }
    let label = format!("resource=\"{GPU}\"");
    cluster.wait_metric("condo_pool_allocatable", &[&label], 40_000.0);
    report("peak memory with no claims", peak_memory(cluster), "MiB");

    in_parallel(0..NODES * DEVICES, |number| async move {
        let (client, node, id) = (
            cluster.client(),
            name(number / DEVICES),
            format!("training-7d9f8b6c5d-{number}"),
        );
        let claim = claim("default", &id, &[wants(GPU, 1)]);
        let guest = post(
            client,
            &using(pod("default", &id).spot().node_name(&node), &claim),
        )
        .await
        .unwrap();
        post(client, &claim).await.unwrap();
        let status = Patch::Merge(allocation(&node, &[number % DEVICES], &[&guest]));
        client
            .patch::<IgnoredAny>(at(&claim).subresource("status"), &status)
            .await
            .unwrap();
    });
    cluster.wait_metric("condo_pool_requested", &[&label], 40_000.0);
    at_most(
        "peak memory with 40,000 guests and their claims",
        peak_memory(cluster),
        "MiB",
        110.0,
    );
    cluster.stop(Component::Operator);
    cluster.resume(Component::Operator);
    cluster.wait_metric("condo_pool_requested", &[&label], 40_000.0);
    at_most(
        "the same after a restart",
        peak_memory(cluster),
        "MiB",
        110.0,
    );
}

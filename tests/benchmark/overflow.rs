//! What `Overflow` costs the webhook, and how exact a burst is.

use kube::api::{DeleteParams, Patch};
use kube_condo::cluster::resource::{MUTATING_WEBHOOKS, PODS, POOLS, QUOTAS};
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{burst, cluster::*, objects::*},
};

const NODES: usize = 500;
const PENDING: usize = 1000;
const REVIEWS: u32 = 300;
const BURSTS: usize = 5;

pub fn run() {
    handler_time();
    bursts();
}

fn start(name: &str, run_pods: bool) -> Cluster {
    let cluster = Cluster::start(name, run_pods);
    create_all(&cluster, ["lab-a", "guest"].map(namespace));
    block_on(
        cluster
            .sandbox
            .set_values(&["ownerClasses.enabled=true".to_owned()]),
    )
    .unwrap();
    cluster
}

/// Each node has 8 GPUs, of which owners have 4 and guests 4.
fn handler_time() {
    let cluster = &start("bench-overflow", false);
    let names: Vec<_> = (0..NODES).map(|index| format!("node-{index}")).collect();
    create_all(cluster, names.iter().map(|name| gpu_node(name, 8)));
    until("every node is ready", || {
        !json!(cluster.list(resource("Node").all()))
            .to_string()
            .contains("not-ready")
    });
    quieten(cluster);
    cluster.create(&grant("lab-a", &[], &["lab-a"]).spec(json!({"nodeNames": names})));
    cluster.ready(at(&cluster.create(
        &pool("lab-a", "gpus").spec(json!({"placement": {"affinity": "Overflow"}})),
    )));
    cluster.wait_owner_classes(POOLS.at("lab-a", "gpus"));
    let residents = (0..NODES * 8).map(|index| {
        let resident = pod("lab-a", &format!("resident-{index}"))
            .gpus(1)
            .node_name(&names[index / 8]);
        if index % 2 == 0 {
            resident.spot()
        } else {
            resident
        }
    });
    create_all(cluster, residents);
    // How many kinds of pod are pending, and the GPUs of each. With two, they leave no room.
    for (kinds, gpus) in [(1, 1), (1, 2), (50, 1), (PENDING, 1)] {
        let pending = |index: usize| {
            let size = format!("{}m", 1 + index % kinds);
            pod("lab-a", &format!("pending-{index}"))
                .cpu(&size)
                .gpus(gpus)
        };
        create_all(cluster, (0..PENDING).map(pending));
        let probe = typical_pod("lab-a", "probe").gpus(1);
        let wanted = if gpus == 1 { "pool" } else { "shared" };
        until("the cache has them", || {
            cluster.dry_run(&probe).unwrap()["metadata"]["annotations"][PLACEMENT] == wanted
        });
        let total = || {
            sample(
                &cluster.metrics(),
                "condo_admission_duration_seconds_sum",
                &["pod-owner"],
            )
            .unwrap()
        };
        let before = total();
        for _ in 0..REVIEWS {
            cluster.dry_run(&probe).unwrap();
        }
        let title = format!("mean in the handler, {kinds} kinds of pending pod, placed: {wanted}");
        at_most(
            &title,
            (total() - before) / f64::from(REVIEWS) * 1000.0,
            "ms",
            1.0,
        );
        in_parallel((0..PENDING).map(pending), |pod| async move {
            cluster
                .client()
                .delete(at(&pod), &DeleteParams::default())
                .await
                .unwrap();
        });
    }
}

fn bursts() {
    let cluster = &start("bench-burst", true);
    burst::prepare(cluster);
    burst::fill_with_guests(cluster);
    for replicas in [1, 2] {
        if replicas == 2 {
            split_reviews(cluster);
        }
        for round in 0..BURSTS {
            let name = format!("job-{replicas}-{round}");
            let outcome = burst::play(cluster, &name);
            println!("{replicas} replicas: {outcome:?}");
            cluster.delete(resource("Job").at("lab-a", &name));
            until("the Job's pods have gone", || {
                cluster.list(PODS.within("lab-a")).is_empty()
            });
            cluster.wait(QUOTAS.at("lab-a", "gpus"), "is unused", |quota| {
                quota["status"]["used"]["requests.nvidia.com/gpu"] == "0"
            });
            cluster.pods_of(&object("apps/v1", "Deployment", "guest", "guests"), 32);
        }
    }
}

/// Sends the pods of odd index to a second replica, which is the most even split that a Service could make.
fn split_reviews(cluster: &Cluster) {
    let (_, metrics_url, url) = cluster.sandbox.start_rival().unwrap();
    until("the second replica is ready", || {
        ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build())
            .get(metrics_url.replace("metrics", "readyz"))
            .call()
            .is_ok()
    });
    let odd: Vec<_> = (1..100)
        .step_by(2)
        .map(|index: u8| index.to_string())
        .collect();
    let selector = |operator| {
        let term = json!({"key": "batch.kubernetes.io/job-completion-index", "operator": operator, "values": odd});
        json!({"objectSelector": {"matchExpressions": [term]}})
    };
    let original = cluster.get(MUTATING_WEBHOOKS.named("condo"));
    let entry = items(&original["webhooks"])
        .iter()
        .find(|entry| entry["name"] == "pod-owner.kubecondo.io")
        .unwrap();
    let second = (entry.clone().with(selector("In")))
        .with(json!({"clientConfig": {"url": format!("{url}/pod-owner")}}));
    let first = Patch::Strategic(
        json!({"webhooks": [selector("NotIn").with(json!({"name": entry["name"]}))]}),
    );
    block_on(async {
        let (client, copy) = (
            cluster.client(),
            json!({"metadata": {"name": "second"}, "webhooks": [second]}),
        );
        client
            .create::<Value>(MUTATING_WEBHOOKS.all(), &copy)
            .await
            .unwrap();
        client
            .patch::<Value>(MUTATING_WEBHOOKS.named("condo"), &first)
            .await
            .unwrap();
    });
    let probe = pod("lab-a", "probe").label("batch.kubernetes.io/job-completion-index", "1");
    let reviews = || {
        sample(
            &cluster.metrics(),
            "condo_admission_duration_seconds_count",
            &["pod-owner"],
        )
    };
    until("the second replica answers", || {
        let before = reviews();
        cluster.dry_run(&probe).unwrap()["spec"]["priorityClassName"] == "condo-owner"
            && reviews() == before
    });
}

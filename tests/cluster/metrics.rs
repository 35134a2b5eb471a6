use crate::lab::*;

#[test]
fn gauges_describe_the_pool_and_forget_what_is_gone() {
    let lab = Lab::new();
    lab.join(&node("a2").spec(json!({"unschedulable": true})));
    lab.edit(grant_a(), json!({"nodeNames": ["a", "a2"]}));
    lab.launch(&pod("lab-a", "owner").cpu("1500m"));
    lab.launch(&pod("guest", "spot").spot().on("a").cpu("2"));
    let pool = "pool=\"lab-a.gpus\"";
    for (name, labels, value) in [
        ("condo_pool_nodes", ["state=\"ready\"", ""], 1.0),
        ("condo_pool_nodes", ["state=\"cordoned\"", ""], 1.0),
        ("condo_pool_allocatable", ["resource=\"cpu\"", ""], 8.0),
        (
            "condo_pool_requested",
            ["resource=\"cpu\"", "class=\"owner\""],
            1.5,
        ),
        (
            "condo_pool_requested",
            ["resource=\"cpu\"", "class=\"spot\""],
            2.0,
        ),
        ("condo_pool_ready", ["", ""], 1.0),
    ] {
        lab.wait_metric(name, &[pool, labels[0], labels[1]], value);
    }
    lab.delete(NODES.named("a2"));
    lab.wait(pool_a(), "has one node", |pool| {
        pool["status"]["nodes"] == json!(["a"])
    });
    lab.wait_metric("condo_pool_nodes", &[pool], 1.0);
    lab.wait_metric("condo_pool_allocatable", &[pool, "cpu"], 4.0);
    lab.delete(pool_a());
    until("no series names the pool", || {
        !lab.metrics().contains("lab-a.gpus")
    });
    lab.wait_metric("condo_pool_requested", &["unclaimed", "cpu"], 3.5);
}

#[test]
fn a_settled_cluster_gets_no_write_and_heartbeats_and_strangers_no_reconcile() {
    let lab = Lab::fresh();
    lab.launch(&pod("lab-a", "owner"));
    lab.wait(pool_a(), "counts it", |pool| {
        pool["status"]["usage"]["nodes"][0]["pods"] == 1
    });
    let lease = kube_condo::cluster::resource::LEASES.at("condo-system", "condo");
    let renewal = || lab.wait_renewal(lease);
    let settled = until_some("it has settled", || {
        let before = lab.reconciles();
        // The first may come at once.
        renewal();
        renewal();
        (lab.reconciles() <= before).then_some(before)
    });
    let versions = || {
        [pool_a(), grant_a(), PODS.at("lab-a", "owner")]
            .map(|target| lab.get(target)["metadata"]["resourceVersion"].clone())
    };
    let before = versions();
    for name in ["a", "shared"] {
        let beat = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": Timestamp::now()}]}});
        lab.patch(NODES.named(name).subresource("status"), beat);
    }
    lab.delete(at(&lab.launch(&pod("guest", "stranger"))));
    renewal();
    renewal();
    assert_eq!((lab.reconciles(), versions()), (settled, before));
}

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
    // Five seconds after any pod's creation, a timer looks whether a scheduler has answered.
    let reconciles = || lab.reconciles(&["unanswered"]);
    let settled = until_some("it has settled", || {
        let before = reconciles();
        // Together they outlast the longest timer that a change sets, which is of 10 s.
        (0..7).for_each(|_| renewal());
        (reconciles() <= before).then_some(before)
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
    assert_eq!((reconciles(), versions()), (settled, before));
}

#[test]
fn edits_to_a_daemon_set_and_to_a_nodes_labels_queue_only_what_they_touch() {
    let lab = Lab::new();
    let set = lab.create(
        &pod("guest", "agent")
            .on("shared")
            .into_workload("DaemonSet"),
    );
    lab.pods_of(&set, 1);
    let count = |controller: &str| {
        sample(
            &lab.metrics(),
            "condo_reconciles_total",
            &[&format!("\"{controller}\"")],
        )
        .unwrap()
    };
    let lease = kube_condo::cluster::resource::LEASES.at("condo-system", "condo");
    // The reconciles of nodes and of statuses that a change causes.
    let work = |change: &dyn Fn()| {
        let settled = || {
            until_some("it has settled", || {
                let before = ["nodes", "status", "review"].map(count);
                lab.wait_renewal(lease);
                let after = ["nodes", "status", "review"].map(count);
                before.iter().eq(&after).then_some(after)
            })
        };
        let before = settled();
        change();
        until("it has been reviewed", || count("review") > before[2]);
        let after = settled();
        format!("{} {}", after[0] - before[0], after[1] - before[1])
    };
    let edit_set = || {
        for index in 0..10 {
            let template = json!({"spec": {"tolerations": [exists(&format!("k{index}"))]}});
            lab.patch(at(&set), json!({"spec": {"template": template}}));
        }
    };
    assert_eq!(work(&edit_set), "0 0");
    assert_eq!(
        work(&|| drop(lab.patch(NODES.named("a"), json!({}).label("rack", "1")))),
        "1 2",
        "the node, its pool and its grant"
    );
}

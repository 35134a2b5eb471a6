//! Where the real scheduler puts owners.

use std::collections::BTreeMap;

use crate::lab::*;

fn pinned(lab: &Lab, pod: &Value) -> Value {
    terms(&lab.dry_run(pod).unwrap())[0]["matchExpressions"][0]["values"].clone()
}

/// Runs a Deployment on a pool of nodes named `<zone>-<number>`, and counts its pods on each node.
fn distribute(strategy: &str, nodes: &[&str], replicas: usize) -> BTreeMap<String, usize> {
    let lab = Lab::empty();
    for name in nodes {
        lab.join(&node(name).label(ZONE, &name[..1]));
    }
    lab.create(&grant("lab-a", nodes, &["lab-a"]));
    lab.ready(at(&lab.create(
        &pool("lab-a", "gpus").spec(json!({"placement": {"strategy": strategy}})),
    )));
    let workload = lab.create(
        &pod("lab-a", "work")
            .cpu("500m")
            .into_workload("Deployment")
            .spec(json!({"replicas": replicas})),
    );
    let mut counts = BTreeMap::new();
    for pod in lab.pods_of(&workload, replicas) {
        *counts
            .entry(text(&pod["spec"]["nodeName"]).to_owned())
            .or_default() += 1;
    }
    counts
}

#[test]
fn bin_pack_fills_one_node_before_the_next() {
    let mut counts: Vec<_> = distribute("BinPack", &["x-1", "x-2", "x-3"], 10)
        .into_values()
        .collect();
    counts.sort_unstable();
    assert_eq!(counts, [2, 8]);
}

#[test]
fn bin_pack_balances_zones_first() {
    let counts = distribute("BinPack", &["x-1", "x-2", "y-1", "y-2"], 8);
    let by_zone: Vec<_> = counts
        .iter()
        .map(|(node, count)| (&node[..1], *count))
        .collect();
    assert_eq!(by_zone, [("x", 4), ("y", 4)]);
}

#[test]
fn spread_balances_zones_first_and_then_nodes() {
    let counts: Vec<_> = distribute("Spread", &["x-1", "x-2", "x-3", "y-1"], 12)
        .into_values()
        .collect();
    assert_eq!(counts, [2, 2, 2, 6]);
}

#[test]
fn spread_separates_pods_that_the_scheduler_would_put_on_the_largest_node() {
    let lab = Lab::empty();
    lab.join(&node("small"));
    lab.join(
        &node("large")
            .with(json!({"status": {"allocatable": {"cpu": "400"}, "capacity": {"cpu": "400"}}})),
    );
    lab.create(&grant("lab-a", &["small", "large"], &["lab-a"]));
    lab.ready(at(&lab.create(
        &pool("lab-a", "gpus").spec(json!({"placement": {"strategy": "Spread"}})),
    )));
    let nodes =
        ["p", "q"].map(|name| lab.launch(&pod("lab-a", name).cpu("1"))["spec"]["nodeName"].clone());
    assert_ne!(nodes[0], nodes[1]);
}

#[test]
fn a_member_gets_the_pool_only_if_it_asks() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"memberNamespaces": ["friend"]}));
    let silent = lab.launch(&pod("friend", "silent"));
    assert!(tolerations(&silent).is_empty() && silent["spec"]["nodeName"] == "shared");
    assert_eq!(
        lab.launch(&pod("friend", "asks").label("kubecondo.io/pool", "lab-a.gpus"))["spec"]["nodeName"],
        "a"
    );
}

#[test]
fn several_pools_steer_by_selector_label_and_seniority() {
    let lab = Lab::with_nodes();
    lab.create(&grant("lab-a", &["a", "b"], &["lab-a"]));
    let for_training =
        json!({"podSelector": {"matchLabels": {"job": "training"}}, "affinity": "Preferred"});
    let first = lab.create(&pool("lab-a", "first").spec(json!({"nodeNames": ["a"]})));
    let second = lab.create(
        &pool("lab-a", "second").spec(json!({"nodeNames": ["b"], "placement": for_training})),
    );
    lab.create(&pool("lab-a", "third").spec(json!({"nodeNames": ["absent"]})));
    lab.ready(at(&first));
    lab.ready(at(&second));
    let owner = || pod("lab-a", "p");
    assert_eq!(pinned(&lab, &owner()), json!(["lab-a.first"]));
    assert_eq!(
        pinned(&lab, &owner().label("job", "training")),
        json!(["lab-a.first", "lab-a.second"])
    );
    assert_eq!(
        pinned(
            &lab,
            &owner()
                .label("kubecondo.io/pool", "second")
                .label("kubecondo.io/affinity", "required")
        ),
        json!(["lab-a.second"])
    );
    assert_eq!(
        pinned(
            &lab,
            &pod("guest", "p")
                .spot()
                .label("kubecondo.io/pool", "lab-a.second")
        ),
        json!(["lab-a.second"])
    );
    let free = lab
        .dry_run(&owner().label("kubecondo.io/affinity", "none"))
        .unwrap();
    assert!(free["spec"]["affinity"].is_null() && tolerations(&free).len() == 6);
}

#[test]
fn a_preferred_owner_takes_its_pool_first_and_then_overflows() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"placement": {"affinity": "Preferred"}}));
    let nodes =
        ["p", "q"].map(|name| lab.launch(&pod("lab-a", name).cpu("3"))["spec"]["nodeName"].clone());
    assert_eq!(nodes, ["a", "shared"]);
}

#[test]
fn an_empty_pool_strands_nobody_and_a_pod_pinned_to_a_deleted_one_is_told() {
    let lab = Lab::new();
    let waiting = lab.create(&pod("lab-a", "waiting").cpu("64"));
    lab.delete(grant_a());
    lab.wait_condition(pool_a(), "Ready", "NoGrant");
    lab.launch(&pod("lab-a", "free").on("shared"));
    lab.delete(pool_a());
    assert_mentions(&lab.event(&waiting, "PoolGone"), &["lab-a.gpus"]);
}

#[test]
fn no_pod_of_an_owners_daemon_set_is_stranded() {
    let lab = Lab::new();
    let nodes = |set: Value, count| {
        let pods = lab.pods_of(&lab.create(&set.into_workload("DaemonSet")), count);
        let mut nodes: Vec<_> = pods
            .iter()
            .map(|pod| text(&pod["spec"]["nodeName"]).to_owned())
            .collect();
        nodes.sort();
        nodes
    };
    assert_eq!(nodes(pod("lab-a", "plain"), 1), ["shared"]);
    assert_eq!(
        nodes(
            pod("lab-a", "tolerant").tolerating(equal(POOL_TAINT, "lab-a.gpus")),
            2
        ),
        ["a", "shared"]
    );
    let status = &lab.wait(pool_a(), "names it", |pool| {
        pool["status"]["keptOff"].is_array()
    })["status"];
    assert_eq!(
        status["keptOff"],
        json!([{"kind": "DaemonSet", "namespace": "lab-a", "name": "plain", "taint": A_TAINT}])
    );
}

#[test]
fn a_stateful_set_returns_to_its_local_volume() {
    let lab = Lab::with_nodes();
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}});
    lab.create(&object("v1", "PersistentVolume", "", "disk").spec(json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/mnt/disk"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [one_of(HOSTNAME, &["shared"])]}]}},
    })));
    let claims = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]});
    let database = lab.create(&pod("lab-a", "db").into_workload("StatefulSet").spec(claims));
    let first = lab.pods_of(&database, 1).remove(0);
    lab.dedicate();
    lab.delete(at(&first));
    let second = lab.pods_of(&database, 1).remove(0);
    assert_ne!(second["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!(second["spec"]["nodeName"], "shared");
}

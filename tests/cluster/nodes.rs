//! Grants, claims and the marks on nodes.

use std::thread;

use crate::lab::*;

const RECORD: &str = "kubecondo.io/record";

fn marks(node: &Value) -> [&Value; 3] {
    [
        &node["spec"],
        &node["metadata"]["labels"],
        &node["metadata"]["annotations"],
    ]
}

fn record(node: &Value) -> Value {
    serde_json::from_str(text(&node["metadata"]["annotations"][RECORD])).unwrap()
}

/// A node with others' marks, once the controller manager has added its annotation.
fn used_node(lab: &Lab, name: &str) -> Value {
    let foreign =
        json!({"taints": [{"key": "site", "value": "east", "effect": "PreferNoSchedule"}]});
    lab.join(&node(name).label("room", "1").spec(foreign));
    lab.wait(NODES.named(name), "is annotated", |node| {
        node["metadata"]["annotations"].is_object()
    })
}

fn extras() -> Value {
    json!({"taints": [{"key": "gpu", "value": "enabled", "effect": "NoSchedule"}], "labels": {"example.org/team": "a"}})
}

#[test]
fn a_removed_taint_label_or_priority_class_comes_back() {
    let lab = Lab::new();
    lab.edit(pool_a(), extras());
    let marked = lab.get(NODES.named("a"));
    for damage in [
        json!({"spec": {"taints": null}}),
        json!({"metadata": {"labels": {POOL_LABEL: null, "example.org/team": null}}}),
        json!({"metadata": {"labels": {POOL_LABEL: "lab-b.gpus"}}}),
        json!({"metadata": {"annotations": {RECORD: null}}}),
    ] {
        lab.patch(NODES.named("a"), damage);
        lab.wait(NODES.named("a"), "is as it was, `since` included", |node| {
            marks(node) == marks(&marked)
        });
    }
    let class = PRIORITY_CLASSES.named("spot-low-priority");
    lab.delete(class);
    let restored = lab.wait(class, "is back", Value::is_object);
    assert_eq!(
        (&restored["value"], &restored["preemptionPolicy"]),
        (&json!(-100), &json!("Never"))
    );
    assert!(sample(&lab.metrics(), "condo_drift_repairs_total", &["node"]) >= Some(4.0));
}

#[test]
fn an_unclaimed_node_takes_spot_pods_only() {
    let lab = Lab::with_nodes();
    lab.create(&grant("external", &["a"], &[]));
    assert_eq!(
        lab.wait_taints("a", &[UNCLAIMED])["metadata"]["labels"][POOL_LABEL],
        "unclaimed"
    );
    assert_eq!(
        lab.placement(&lab.create(&pod("guest", "regular").on("a"))),
        None
    );
    lab.launch(&pod("guest", "spot").spot().on("a"));
    assert_eq!(
        lab.ready(GRANTS.named("external"))["status"]["nodes"],
        json!([{"name": "a", "pool": "unclaimed"}])
    );
}

#[test]
fn a_pool_says_why_it_does_not_hold_a_node() {
    let lab = Lab::new();
    lab.join(&node("master").label("node-role.kubernetes.io/control-plane", ""));
    let before = lab.get(NODES.named("b"));
    lab.edit(grant_a(), json!({"nodeNames": ["a", "b", "master"]}));
    let pool = lab.edit(
        pool_a(),
        json!({"nodeNames": ["a", "b", "ghost", "master", "shared"]}),
    );
    let reasons: Vec<_> = items(&pool["status"]["unavailableNodes"])
        .iter()
        .map(|entry| [text(&entry["name"]), text(&entry["reason"])])
        .collect();
    assert_eq!(
        reasons,
        [
            ["b", "HeldByAnotherPool"],
            ["ghost", "NotFound"],
            ["master", "ControlPlane"],
            ["shared", "NotGranted"]
        ]
    );
    assert_eq!(pool["status"]["nodes"], json!(["a"]));
    assert_eq!(marks(&lab.get(NODES.named("b"))), marks(&before));
    for name in ["master", "shared"] {
        assert!(
            !lab.get(NODES.named(name))
                .to_string()
                .contains("condo-pool")
        );
        lab.wait_taints(name, &[]);
    }
    lab.delete(POOLS.at("lab-b", "gpus"));
    lab.wait_taints("b", &[A_TAINT]);
}

#[test]
fn deleting_the_pool_and_then_the_grant_restores_the_node() {
    let lab = Lab::empty();
    let before = used_node(&lab, "a");
    lab.create(&pool("lab-a", "gpus").spec(extras()));
    lab.create(&grant("lab-a", &["a"], &["lab-a"]).spec(json!({"limits": {"keys": ["*"]}})));
    lab.wait_taints(
        "a",
        &[
            "gpu=enabled:NoSchedule",
            A_TAINT,
            "site=east:PreferNoSchedule",
        ],
    );
    lab.delete(pool_a());
    lab.wait_taints("a", &[UNCLAIMED, "site=east:PreferNoSchedule"]);
    lab.delete(grant_a());
    lab.wait(NODES.named("a"), "is as it was", |node| {
        marks(node) == marks(&before)
    });
}

#[test]
fn concurrent_writes_to_taints_all_stand() {
    let lab = Lab::new();
    let cluster: &Cluster = &lab;
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for index in 0..60 {
                let taint = json!({"key": format!("other-{index}"), "effect": "PreferNoSchedule"});
                let append = json!([{"op": "add", "path": "/spec/taints/-", "value": taint}]);
                block_on(cluster.client().edit(NODES.named("a"), append)).unwrap();
            }
        });
        for policy in ["Deny", "Allow"]
            .iter()
            .cycle()
            .take_while(|_| !writer.is_finished())
        {
            cluster.patch(pool_a(), json!({"spec": {"spot": {"policy": policy}}}));
        }
    });
    lab.edit(pool_a(), json!({"spot": {"policy": "Deny"}}));
    let taints = taints(&lab.get(NODES.named("a")));
    assert_eq!(
        taints[..2],
        ["kubecondo.io/closed=lab-a.gpus:NoSchedule", A_TAINT]
    );
    assert_eq!(
        taints
            .iter()
            .filter(|taint| taint.starts_with("other-"))
            .count(),
        60
    );
}

#[test]
fn marks_go_even_if_their_pool_went_while_the_operator_was_down() {
    let lab = Lab::empty();
    let before = ["a", "b"].map(|name| used_node(&lab, name));
    lab.dedicate();
    lab.edit(pool_a(), extras());
    lab.edit(POOLS.at("lab-b", "gpus"), extras());
    lab.stop(Component::Operator);
    lab.delete(pool_a());
    lab.delete(grant_a());
    lab.patch(
        GRANTS.named("lab-b"),
        json!({"spec": {"nodeNames": ["elsewhere"]}}),
    );
    lab.resume(Component::Operator);
    for node in &before {
        lab.wait(at(node), "is as it was", |stored| {
            marks(stored) == marks(node)
        });
    }
}

#[test]
fn no_pending_pod_lands_on_a_granted_node_as_it_joins() {
    let lab = Lab::empty();
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    lab.create(&pool("lab-a", "gpus"));
    lab.wait_condition(pool_a(), "Ready", "NoNodes");
    let pending = [
        pod("guest", "plain"),
        pod("guest", "tolerant").tolerating(keyless()),
    ]
    .map(|pod| lab.create(&pod));
    let kubelet = lab.client_as("system:node:a", &["system:nodes"]);
    for round in ["first", "again"] {
        let registered = block_on(post(&kubelet, &node("a"))).unwrap();
        assert!(taints(&registered).contains(&A_TAINT.to_owned()));
        assert_eq!(
            registered["metadata"]["labels"]["kubecondo.io/granted"],
            "true"
        );
        let marked = lab.wait(NODES.named("a"), "is labelled", |node| {
            node["metadata"]["labels"][POOL_LABEL] == "lab-a.gpus"
        });
        assert_eq!(
            record(&marked)["since"],
            registered["metadata"]["creationTimestamp"]
        );
        lab.launch(&pod("guest", round).spot());
        assert!(pending.iter().all(|pod| lab.placement(pod).is_none()));
        lab.delete(NODES.named("a"));
    }
}

#[test]
fn an_extra_key_that_somebody_else_set_is_reported_and_never_changed() {
    let lab = Lab::new();
    lab.patch(
        NODES.named("a"),
        json!({})
            .label("example.org/team", "theirs")
            .label("example.org/same", "a"),
    );
    lab.edit(
        pool_a(),
        json!({"labels": {"example.org/team": "a", "example.org/same": "a"}}),
    );
    let pool = lab.wait_condition(pool_a(), "MarksApplied", "Conflict");
    assert_mentions(
        text(&condition(&pool, "MarksApplied").unwrap()["message"]),
        &["example.org/team=theirs"],
    );
    lab.delete(grant_a());
    let labels = &lab.wait_taints("a", &[])["metadata"]["labels"];
    assert_eq!(
        [&labels["example.org/team"], &labels["example.org/same"]],
        ["theirs", "a"]
    );
}

#[test]
fn a_kubelet_cannot_forge_a_record_to_have_a_mark_removed() {
    let lab = Lab::new();
    let mut taints = items(&lab.get(NODES.named("a"))["spec"]["taints"]).to_vec();
    taints.push(json!({"key": "quarantine", "effect": "NoSchedule"}));
    let honest = lab.patch(
        NODES.named("a"),
        json!({"spec": {"taints": taints}}).label("audited", "no"),
    );
    let forged = record(&honest).with(json!({"taints": taints, "labels": {"audited": "no"}}));
    lab.stop(Component::Operator);
    let patch = kube::api::Patch::Merge(json!({}).annotate(RECORD, &forged.to_string()));
    block_on(
        lab.client_as("system:node:a", &["system:nodes"])
            .patch::<Value>(NODES.named("a"), &patch),
    )
    .unwrap();
    lab.resume(Component::Operator);
    let mended = lab.wait(NODES.named("a"), "has a true record", |node| {
        record(node)["labels"].is_null()
    });
    assert_eq!(mended["metadata"]["labels"]["audited"], "no");
    lab.wait_taints("a", &[A_TAINT, "quarantine=:NoSchedule"]);
}

#[test]
fn a_catch_all_grant_overlaps_a_named_one_and_ignores_our_labels() {
    let lab = Lab::new();
    lab.patch(
        NODES.named("shared"),
        json!({}).label("example.org/site", "ours"),
    );
    lab.edit(pool_a(), json!({"labels": {"example.org/site": "ours"}}));
    let selector =
        json!({"matchExpressions": [{"key": "example.org/site", "operator": "DoesNotExist"}]});
    lab.create(
        &grant("external", &[], &[]).spec(json!({"nodeNames": null, "nodeSelector": selector})),
    );
    lab.join(&node("stray"));
    let status = &lab.wait(GRANTS.named("external"), "covers three nodes", |grant| {
        grant["status"]["nodeCount"] == 3
    })["status"];
    let holders: Vec<_> = items(&status["nodes"])
        .iter()
        .map(|node| text(&node["pool"]))
        .collect();
    assert_eq!(holders, ["lab-a.gpus", "lab-b.gpus", "unclaimed"]);
}

#[test]
fn a_pool_with_a_hashed_id_works() {
    let lab = Lab::with_nodes();
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    let long = lab.create(&pool("lab-a", &"n".repeat(63)));
    let id = text(&lab.ready(at(&long))["status"]["id"]).to_owned();
    assert!(id.len() == 63 && !id.contains('.'));
    assert_eq!(
        lab.launch(&pod("lab-a", "owner").tolerating(equal(POOL_TAINT, &id)))["spec"]["nodeName"],
        "a"
    );
    assert_mentions(
        &lab.refusal(&pod("guest", "thief").tolerating(equal(POOL_TAINT, &id))),
        &["no right"],
    );
}

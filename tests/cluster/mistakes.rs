//! Admins' slips, and what GitOps tools and restores do.

use std::net::TcpListener;

use crate::lab::*;

#[test]
fn a_node_with_a_taint_from_the_year_9999_is_marked_and_keeps_it() {
    let lab = Lab::empty();
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    lab.create(&pool("lab-a", "gpus"));
    lab.catch_up();
    let odd = json!({"key": "site", "effect": "NoSchedule", "timeAdded": "9999-12-31T00:00:00Z"});
    let created = lab.create(&node("a").spec(json!({"taints": [odd]})));
    assert!(taints(&created).contains(&A_TAINT.to_owned()));
    lab.ready(pool_a());
    let stored = lab.wait_taints("a", &[A_TAINT, "site=:NoSchedule"]);
    assert!(items(&stored["spec"]["taints"]).contains(&odd));
    lab.wait_metric("condo_unreadable_objects", &[], 0.0);
}

#[test]
fn a_grant_that_takes_most_of_the_cluster_evicts_only_guests_until_it_is_confirmed() {
    let lab = Lab::empty();
    lab.join(&node("meant").label("lab", "a"));
    for index in 0..5 {
        lab.join(&node(&format!("w{index}")));
    }
    let bystander = lab.launch(&pod("guest", "bystander").on("w0"));
    let guest = lab.launch(&pod("guest", "spot").spot().on("w1"));
    let harsh = json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 0}, "spot": {"policy": "Deny"}});
    lab.create(&pool("lab-a", "gpus").spec(harsh));
    let selector =
        json!({"matchExpressions": [{"key": "lab", "operator": "NotIn", "values": ["a"]}]});
    let slip =
        grant("lab-a", &[], &["lab-a"]).spec(json!({"nodeNames": null, "nodeSelector": selector}));
    let warnings = lab.apply(&slip).err;
    for expected in ["w0", "guest/bystander", "kubecondo.io/confirm-nodes=5"] {
        assert!(warnings.contains(expected), "{warnings}");
    }

    lab.wait_condition(grant_a(), "Confirmed", "NeedsConfirmation");
    assert!(
        lab.event(&slip, "NeedsConfirmation")
            .contains("confirm-nodes=5")
    );
    lab.wait(at(&guest), "is gone", Value::is_null);
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    lab.patch(
        grant_a(),
        json!({}).annotate("kubecondo.io/confirm-nodes", "4"),
    );
    lab.catch_up();
    lab.wait_metric("condo_grant_unconfirmed_nodes", &["lab-a"], 5.0);
    lab.wait_condition(pool_a(), "Drained", "Unconfirmed");
    assert!(!taints(&lab.get(NODES.named("w0"))).contains(&A_EVICTS.to_owned()));
    lab.assert_undisturbed(&bystander);

    lab.patch(
        grant_a(),
        json!({}).annotate("kubecondo.io/confirm-nodes", "5"),
    );
    lab.wait_condition(grant_a(), "Confirmed", "Confirmed");
    lab.wait(at(&bystander), "is gone", Value::is_null);
}

#[test]
fn a_pruned_grant_or_pool_that_comes_back_changes_nothing() {
    let lab = Lab::with_nodes();
    lab.delay_release(600);
    let both = grant("lab-a", &["a", "b"], &["lab-a", "lab-b"]);
    let ours = pool("lab-a", "gpus").spec(json!({"nodeNames": ["a"]}));
    lab.create(&both);
    lab.create(&ours);
    lab.ready(pool_a());
    lab.create(
        &pool("lab-b", "all")
            .spec(json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 0}})),
    );
    lab.ready(POOLS.at("lab-b", "all"));
    let owner = lab.launch(&pod("lab-a", "training").on("a"));
    let stranger = lab.create(&pod("guest", "waiting").on("a"));
    assert_eq!(lab.placement(&stranger), None);
    let before = lab.get(NODES.named("a"));

    for (pruned, restarts) in [(&both, false), (&ours, false), (&both, true), (&ours, true)] {
        lab.delete(at(pruned));
        if restarts {
            lab.stop(Component::Operator);
            lab.resume(Component::Operator);
        }
        lab.catch_up();
        lab.create(pruned);
        lab.ready(at(pruned));
        assert_eq!(lab.get(NODES.named("a")), before);
    }
    lab.assert_undisturbed(&owner);

    lab.delete(NODES.named("a"));
    assert_eq!(taints(&lab.join(&node("a"))), [A_TAINT]);

    lab.delete(grant_a());
    lab.delay_release(1);
    lab.running(&stranger);
}

#[test]
fn a_former_members_daemon_set_is_evicted_and_kept_off() {
    let lab = Lab::new();
    lab.edit(
        pool_a(),
        json!({"memberNamespaces": ["friend"], "eviction": {"tolerationSeconds": 0}}),
    );
    let set = pod("friend", "miner")
        .tolerating(equal(POOL_TAINT, "lab-a.gpus"))
        .spec(json!({"nodeSelector": {POOL_LABEL: "lab-a.gpus"}}))
        .into_workload("DaemonSet");
    block_on(post(&lab.client_as("friend", &[]), &set)).unwrap();
    let first = lab.pods_of(&set, 1).remove(0);
    lab.wait(pool_a(), "notes the member", |pool| {
        pool["status"]["daemonSetMembers"] == json!(["friend"])
    });

    lab.edit(
        pool_a(),
        json!({"memberNamespaces": [], "effect": "NoExecute"}),
    );
    lab.wait(at(&first), "is gone", Value::is_null);
    assert!(
        lab.event(&set, "FailedCreate")
            .contains("no longer a member")
    );
    lab.edit(grant_a(), json!({"nodeNames": ["a", "shared"]}));
    lab.wait_condition(pool_a(), "Drained", "Drained");
    lab.pods_of(&set, 0);
}

#[test]
fn a_pod_that_names_a_node_before_it_joins_is_a_trespasser() {
    let lab = Lab::empty();
    let by_label = json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"lab": "a"}}});
    lab.create(&grant("lab-a", &[], &["lab-a"]).spec(by_label));
    lab.create(&pool("lab-a", "gpus"));
    lab.catch_up();
    let squatter = lab.create(&pod("guest", "squatter").node_name("new"));
    lab.join(&node("new").label("lab", "a"));
    lab.deadline(&squatter, "Trespass");
}

#[test]
fn a_slow_write_does_not_shorten_a_notice() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 6}}));
    let guest = lab.launch(&pod("guest", "spot").spot().label("slow", "yes").on("a"));
    // It takes connections and never answers, so each write waits for the entry's timeout.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let entry = json!({
        "name": "slow.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "failurePolicy": "Ignore", "timeoutSeconds": 4, "objectSelector": {"matchLabels": {"slow": "yes"}},
        "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"]}],
    });
    let slow = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "",
        "slow",
    );
    let slow = lab.create(&slow.with(json!({"webhooks": [entry]})));
    until("the API server calls it", || {
        let probe = kube::api::Patch::Merge(json!({}));
        let client = lab
            .client()
            .dry_run()
            .with_deadline(std::time::Duration::from_millis(200));
        let _ = block_on(client.patch::<Value>(at(&guest).subresource("status"), &probe));
        silent.accept().is_ok()
    });
    let departures = Departures::watch(&lab);
    let began = Timestamp::now();
    lab.patch(pool_a(), json!({"spec": {"spot": {"policy": "Deny"}}}));
    lab.deadline(&guest, "Closed");
    lab.delete(at(&slow));
    let left = departures.of(&guest);
    assert!(evict_at(&left.pod) >= began + seconds(4 + 6));
    assert_on_time(&left, evict_at(&left.pod));
}

#[test]
fn two_disruption_budgets_delay_an_eviction_as_one_does() {
    let lab = Lab::with_nodes();
    let bystander = lab.launch(&pod("guest", "db").label("app", "db").on("a"));
    for name in ["one", "two"] {
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}});
        lab.create(&object("policy/v1", "PodDisruptionBudget", "guest", name).spec(spec));
    }
    lab.dedicate();
    let errors = || sample(&lab.metrics(), "condo_reconcile_errors_total", &["pods"]);
    let before = errors();
    lab.edit(pool_a(), json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 0, "disruptionBudgetSeconds": 3}}));
    lab.event(&bystander, "EvictionDelayed");
    lab.wait(at(&bystander), "is gone", Value::is_null);
    assert_eq!(errors(), before);
}

#[test]
fn a_pool_says_when_a_new_default_class_leaves_its_guests_level_with_owners() {
    let lab = Lab::new();
    let guest = lab.launch(&pod("guest", "spot").spot().on("a"));
    lab.create(&priority_class("low", -100).with(json!({"globalDefault": true})));
    lab.wait_condition(pool_a(), "GuestsPreemptible", "PriorityNotBelowDefault");
    lab.delete(at(&guest));
    lab.wait_condition(pool_a(), "GuestsPreemptible", "Preemptible");
}

#[test]
fn a_pod_whose_pool_has_gone_is_told_without_being_read_again() {
    let lab = Lab::fresh();
    let stranded = lab.create(
        &pod("lab-a", "large")
            .cpu("3")
            .on("shared")
            .label("kubecondo.io/affinity", "required"),
    );
    lab.delete(pool_a());
    lab.event(&stranded, "PoolGone");
    let looks = || sample(&lab.metrics(), "condo_reconciles_total", &["pods"]);
    let before = looks();
    for state in [true, false] {
        lab.patch(NODES.named("b"), json!({"spec": {"unschedulable": state}}));
        lab.catch_up();
    }
    assert_eq!(looks(), before);
}

#[test]
fn a_grant_names_the_nodes_and_namespaces_that_do_not_exist() {
    let lab = Lab::empty();
    let typo = grant("lab-a", &["gpu-9"], &["lab-a", "visoin"]);
    assert!(lab.apply(&typo).err.contains("visoin"));
    let stored = lab.ready(grant_a());
    let message = text(&condition(&stored, "Ready").unwrap()["message"]);
    assert!(
        message.ends_with("gpu-9 (not joined). No such namespace: visoin"),
        "{message}"
    );
}

#[test]
fn nodes_are_cleaned_when_the_crds_are_deleted() {
    let lab = Lab::new();
    lab.spoil();
    lab.delay_release(3);
    lab.kubectl(
        &[
            "delete",
            "crd",
            "nodegrants.kubecondo.io",
            "dedicatednodepools.kubecondo.io",
        ],
        "",
    )
    .success();
    for node in ["a", "b"] {
        assert!(
            !lab.wait_taints(node, &[])["metadata"]["labels"]
                .to_string()
                .contains("condo")
        );
    }
}

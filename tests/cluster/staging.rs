//! A NoExecute taint takes no pod by surprise.

use kube_condo::{cluster::resource::LEASES, sandbox::NAMESPACE};
use rustix::process::Signal;

use crate::lab::*;

#[test]
fn no_owner_is_lost_while_the_controller_manager_is_paused() {
    let lab = Lab::with_nodes();
    let owners: Vec<_> = (0..60)
        .map(|index| lab.create(&pod("lab-a", &format!("p{index}")).node_name("a")))
        .collect();
    lab.dedicate();
    lab.signal(Component::ControllerManager, Signal::STOP);
    lab.edit(pool_a(), json!({"effect": "NoExecute"}));
    for pod in &owners {
        lab.wait(at(pod), "has its tolerations", |pod| {
            tolerations(pod).len() == 2
        });
    }
    // The operator renews its Lease as often as a live controller manager would.
    for _ in 0..3 {
        lab.wait_renewal(LEASES.at("condo-system", "condo"));
    }
    lab.wait_condition(pool_a(), "Drained", "Staging");
    assert_eq!(taints(&lab.get(NODES.named("a"))), [A_TAINT]);

    lab.signal(Component::ControllerManager, Signal::CONT);
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    // Once the controller manager has deleted this one, it has been through all the others.
    let canary = lab.create(&pod("kube-system", "canary").node_name("a"));
    lab.wait(at(&canary), "is gone", Value::is_null);
    for pod in &owners {
        lab.assert_undisturbed(pod);
    }
}

#[test]
fn a_system_or_daemon_set_pod_blocks_no_execute_and_is_named() {
    let lab = Lab::with_nodes();
    let dns = lab.launch(&pod("openshift-dns", "dns").on("a"));
    let set = lab.create(&pod("guest", "agent").on("a").into_workload("DaemonSet"));
    let agent = lab.pods_of(&set, 1).remove(0);
    lab.dedicate();
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 0}}),
    );
    let status = &lab.wait_condition(pool_a(), "Drained", "Blocked")["status"];
    let blocker = |pod: &Value| json!({"node": "a", "namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"], "taint": A_EVICTS});
    assert_eq!(status["blockers"], json!([blocker(&agent), blocker(&dns)]));
    assert_eq!(items(&status["keptOff"]).len(), 2);
    lab.wait_metric("condo_pool_blocked_nodes", &["lab-a.gpus"], 1.0);
    assert_eq!(taints(&lab.get(NODES.named("a"))), [A_TAINT]);
    lab.assert_undisturbed(&agent);

    lab.add_toleration(&dns, &exists(POOL_TAINT)).unwrap();
    lab.patch(
        at(&set),
        json!({"spec": {"template": json!({}).tolerating(exists(POOL_TAINT))}}),
    );
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    lab.assert_undisturbed(&dns);
}

#[test]
fn a_repair_and_a_move_are_staged_too() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"effect": "NoExecute"}));
    let owner = lab.launch(&pod("lab-a", "owner"));
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    lab.stop(Component::Operator);
    lab.patch(NODES.named("a"), json!({"spec": {"taints": null}}));
    let unaware = lab.launch(&pod("lab-a", "unaware").on("a"));
    lab.resume(Component::Operator);
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    assert_eq!(tolerations(&lab.get(at(&unaware))).len(), 2);

    lab.create(&pool("lab-a", "renamed").spec(json!({"effect": "NoExecute"})));
    lab.delete(pool_a());
    lab.wait_taints(
        "a",
        &[
            "kubecondo.io/pool=lab-a.renamed:NoExecute",
            "kubecondo.io/pool=lab-a.renamed:NoSchedule",
        ],
    );
    for pod in [&owner, &unaware] {
        lab.assert_undisturbed(pod);
        assert!(tolerations(&lab.get(at(pod))).contains(&equal(POOL_TAINT, "lab-a.renamed")));
    }
}

#[test]
fn an_owner_is_still_evicted_from_a_dead_node() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"effect": "NoExecute"}));
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    let brief = json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1});
    let owner = lab.launch(&pod("lab-a", "owner").tolerating(brief));
    let departures = Departures::watch(&lab);
    lab.patch(
        NODES.named("a"),
        json!({}).annotate(kube_condo::sandbox::OFFLINE, "true"),
    );
    assert_eq!(
        condition(&departures.of(&owner).pod, "DisruptionTarget").unwrap()["reason"],
        "DeletionByTaintManager"
    );
}

#[test]
fn without_the_controller_managers_lease_no_execute_falls_back_to_a_fixed_wait() {
    let lab = Lab::new();
    lab.spoil();
    lab.delete(resource("RoleBinding").at("kube-system", "condo-controller-manager-lease"));
    let operator = lab.client_as("system:serviceaccount:condo-system:condo", &[]);
    until("the right has gone", || {
        block_on(operator.get::<Value>(LEASES.at("kube-system", "kube-controller-manager")))
            .is_err()
    });
    lab.edit(pool_a(), json!({"effect": "NoExecute"}));
    until("it says so", || {
        lab.operator_log()
            .contains("each NoExecute taint waits 60 s")
    });
    // Two renewals of the controller manager's Lease would have let the taint land.
    for _ in 0..3 {
        lab.wait_renewal(LEASES.at("kube-system", "kube-controller-manager"));
    }
    lab.wait_condition(pool_a(), "Drained", "Staging");
    assert_eq!(taints(&lab.get(NODES.named("a"))), [A_TAINT]);
    assert!(!lab.operator_log().contains("cannot get leases"));
}

#[test]
fn no_execute_neither_comes_nor_goes_for_a_while_after_the_api_server_restarts() {
    let lab = Lab::new();
    let evicts = |node| (taints(&lab.get(NODES.named(node))).concat()).contains("NoExecute");
    let pool_b = POOLS.at("lab-b", "gpus");
    lab.edit(pool_b, json!({"effect": "NoExecute"}));
    until("NoExecute stands on b", || evicts("b"));

    // A new API server keeps no history, so watches that missed a write have expired.
    lab.spoil();
    let expiries = || lab.operator_log().matches("cannot watch pods").count();
    let before = expiries();
    lab.signal(Component::Operator, Signal::STOP);
    lab.create(&namespace("missed"));
    lab.stop(Component::Apiserver);
    lab.resume(Component::Apiserver);
    let restarted = Timestamp::now();
    lab.signal(Component::Operator, Signal::CONT);
    until("it has noticed", || expiries() > before);
    lab.patch(pool_a(), json!({"spec": {"effect": "NoExecute"}}));
    lab.patch(pool_b, json!({"spec": {"effect": "NoSchedule"}}));
    lab.wait_condition(pool_a(), "Drained", "Staging");

    // The next leader has seen no watch break.
    let renewed = || lab.get(LEASES.at(NAMESPACE, "condo"))["spec"]["renewTime"].clone();
    let last = renewed();
    until("it has renewed its Lease", || renewed() != last);
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);

    until_after_restart("one of them changes", || evicts("a") || !evicts("b"));
    assert!(Timestamp::now() >= restarted + seconds(settle_seconds()));
    until("both have", || evicts("a") && !evicts("b"));
}

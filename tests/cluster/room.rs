//! Owners whom the scheduler's preemption does not serve.

use kube::api::DeleteParams;
use kube_condo::sandbox::IGNORE_SIGTERM;

use crate::lab::*;

const A_CLOSED: &str = "kubecondo.io/closed=lab-a.gpus:NoSchedule";

fn guest(name: &str) -> Value {
    pod("guest", name).spot().on("a").cpu("2")
}

/// Two guests fill `a`, and more wait for it.
fn fill(lab: &Lab, guest: impl Fn(&str) -> Value) -> [Value; 2] {
    let running = ["g0", "g1"].map(|name| lab.launch(&guest(name)));
    for name in ["g2", "g3", "g4"] {
        lab.create(&guest(name));
    }
    running
}

fn owner() -> Value {
    pod("lab-a", "training").cpu("4")
}

/// An owner that no scheduler will bind, and that has been unschedulable for long enough.
fn stuck_owner(lab: &Lab, owner: Value) -> Value {
    let owner = lab.create(&owner.spec(json!({"schedulerName": "absent"})));
    let waiting = json!({
        "type": "PodScheduled", "status": "False", "reason": "Unschedulable",
        "message": "the gang is not complete", "lastTransitionTime": Timestamp::now() - seconds(60),
    });
    lab.patch(
        at(&owner).subresource("status"),
        json!({"status": {"conditions": [waiting]}}),
    )
}

#[test]
fn a_finalizer_and_a_days_grace_do_not_hold_a_node() {
    let lab = Lab::new();
    lab.cap_grace(1);
    let clinging = |name: &str| {
        guest(name)
            .annotate(IGNORE_SIGTERM, "true")
            .with(json!({"metadata": {"finalizers": ["example.org/hold"]}}))
    };
    let guests = ["g0", "g1"].map(|name| lab.launch(&clinging(name)));
    lab.create(&guest("next"));
    for guest in &guests {
        block_on(
            lab.client_as("guest", &[])
                .delete(at(guest), &DeleteParams::default().grace_period(86_400)),
        )
        .unwrap();
    }
    // A shorter second delete must not start the count again, or end it.
    block_on(
        lab.client()
            .delete(at(&guests[1]), &DeleteParams::default().grace_period(0)),
    )
    .unwrap();
    lab.served(&lab.create(&owner()), 1);
    for guest in &guests {
        lab.event(guest, "ForceDeleted");
        assert!(lab.get(at(guest)).is_null());
    }
}

#[test]
fn a_lowered_cap_holds_for_a_hanging_pod_of_a_job() {
    let lab = Lab::new();
    let hanging = json!({"template": {"metadata": {"annotations": {IGNORE_SIGTERM: "true"}}}});
    let job = lab.create(
        &guest("job")
            .cpu("4")
            .grace(120)
            .into_workload("Job")
            .spec(hanging),
    );
    lab.pods_of(&job, 1);
    lab.create(&guest("next"));
    lab.cap_grace(1);
    lab.served(&lab.create(&owner()), 1);
}

#[test]
fn a_spot_deployment_with_a_node_name_does_not_starve_the_owner() {
    let lab = Lab::new();
    let squatters = pod("guest", "squatter")
        .spot()
        .node_name("a").grace(1).cpu("2")
        .into_workload("Deployment")
        .spec(json!({"replicas": 2, "template": {"metadata": {"annotations": {IGNORE_SIGTERM: "true"}}}}));
    lab.pods_of(&lab.create(&squatters), 2);
    lab.create(&guest("next"));
    lab.served(&lab.create(&owner()), 1);
    lab.wait_taints("a", &[A_TAINT]);
}

#[test]
fn room_is_made_under_a_scheduler_that_does_not_preempt() {
    let lab = Lab::new();
    let state = lab.sandbox.dir().join("state");
    let meek =
        json!({"schedulerName": "meek", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}});
    let configuration = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": state.join("scheduler.kubeconfig")},
        "profiles": [{"schedulerName": "default-scheduler"}, meek],
    });
    std::fs::write(state.join("meek.json"), configuration.to_string()).unwrap();
    lab.restart_with(
        Component::Scheduler,
        &format!("--config={}", state.join("meek.json").display()),
    );
    let [older, younger] = fill(&lab, |name| {
        guest(name).cpu(if name == "g0" { "3" } else { "1" })
    });
    let owner = lab.create(&owner().cpu("1").spec(json!({"schedulerName": "meek"})));
    let why = lab
        .kubectl(&["condo", "explain", "training", "-n", "lab-a"], "")
        .success();
    assert!(
        why.contains("meek, which")
            && why.contains("by evicting guest/g1")
            && !why.contains("would preempt"),
        "{why}"
    );
    lab.served(&owner, 0);
    assert!(lab.event(&younger, "Evicted").starts_with("Reclaimed"));
    lab.event(&owner, "MakingRoom");
    lab.assert_undisturbed(&older);
}

#[test]
fn room_is_made_among_guests_that_a_new_default_class_has_left_level_with_owners() {
    let lab = Lab::new();
    fill(&lab, guest);
    lab.create(&priority_class("low", -100).with(json!({"globalDefault": true})));
    lab.wait_condition(pool_a(), "GuestsPreemptible", "PriorityNotBelowDefault");
    lab.served(&lab.create(&owner()), 0);
}

#[test]
fn the_old_labs_pods_yield_when_a_node_moves() {
    let lab = Lab::new();
    let [large, small] = [("large", "3"), ("small", "1")]
        .map(|(name, cpu)| lab.launch(&pod("lab-a", name).cpu(cpu)));
    let pool_b = POOLS.at("lab-b", "gpus");
    lab.edit(
        pool_b,
        json!({"eviction": {"bystanders": "Yield", "tolerationSeconds": 1}}),
    );
    lab.patch(
        GRANTS.named("lab-b"),
        json!({"spec": {"nodeNames": ["a", "b"]}}),
    );
    lab.patch(grant_a(), json!({"spec": {"nodeNames": ["elsewhere"]}}));
    assert!(
        lab.event(&lab.get(pool_b), "NodesAdded")
            .contains("holds a. Pods of others that run there: 2")
    );
    assert!(
        lab.event(&lab.get(pool_a()), "NodesRemoved")
            .contains("no longer holds a")
    );
    lab.create(&guest("next").cpu("1"));
    let departures = Departures::watch(&lab);
    lab.served(&lab.create(&pod("lab-b", "training").on("a").cpu("1")), 3);
    let left = departures.of(&small);
    assert_on_time(&left, evict_at(&left.pod));
    lab.assert_undisturbed(&large);
}

#[test]
fn a_room_outlasts_its_leader_and_opens_if_the_owner_does_not_come() {
    let lab = Lab::new();
    let guests = fill(&lab, |name| {
        guest(name).grace(2).annotate(IGNORE_SIGTERM, "true")
    });
    let first = stuck_owner(&lab, owner());
    lab.wait_taints("a", &[A_CLOSED, A_TAINT]);
    assert!(
        lab.refusal(&pod("guest", "direct").spot().node_name("a"))
            .contains("room is made")
    );
    lab.stop(Component::Operator);
    let restarted = Timestamp::now();
    lab.resume(Component::Operator);
    for guest in &guests {
        lab.wait(at(guest), "is gone", Value::is_null);
    }
    assert_eq!(taints(&lab.get(NODES.named("b"))).len(), 1);
    until_after_restart("the node opens", || {
        taints(&lab.get(NODES.named("a"))) == [A_TAINT]
    });
    assert!(Timestamp::now() >= restarted + seconds(settle_seconds()));
    assert!(
        lab.event(&first, "RoomMadeInVain")
            .ends_with("the gang is not complete")
    );
    lab.wait_metric("condo_rooms_in_vain_total", &["lab-a.gpus"], 1.0);

    let next = ["g2", "g3"].map(|name| lab.running(&guest(name)));
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    until("the wait shows", || {
        sample(
            &lab.metrics(),
            "condo_pool_owner_behind_guests_seconds",
            &["lab-a"],
        ) > Some(30.0)
    });
    lab.catch_up();
    for guest in &next {
        lab.assert_undisturbed(guest);
    }

    let second = stuck_owner(&lab, pod("lab-a", "second").cpu("4"));
    lab.wait_taints("a", &[A_CLOSED, A_TAINT]);
    lab.stop(Component::Operator);
    lab.delete(at(&second));
    lab.resume(Component::Operator);
    lab.wait_taints("a", &[A_TAINT]);
}

#[test]
fn a_flood_of_indexed_pods_with_anti_affinity_keeps_no_guest_from_its_review() {
    let lab = Lab::new();
    lab.launch(&pod("lab-a", "incumbent").cpu("4"));
    let job = indexed_job_apart("lab-a", 150, 50);
    lab.create(&job);
    let mut reviewed = 0;
    until("the pool counts them all as waiting", || {
        let spot = lab.dry_run(&pod("guest", "probe").spot()).unwrap();
        assert_eq!(spot["spec"]["priorityClassName"], "spot-low-priority");
        reviewed += 1;
        lab.get(pool_a())["status"]["waiting"]["count"] == 150
    });
    assert!(reviewed > 1);
    lab.delete(at(&job));
    let pods = format!(
        "/api/v1/namespaces/lab-a/pods?labelSelector=app%3D{}",
        text(&job["metadata"]["name"])
    );
    lab.kubectl(&["delete", "--raw", &pods], "").success();
}

#[test]
fn a_reservation_of_one_node_closes_only_that() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"nodeNames": ["a", "shared"]}));
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 1}}));
    let [leaving, staying] =
        ["a", "shared"].map(|node| lab.launch(&pod("guest", node).spot().on(node)));
    let as_researcher = |command: &str| {
        let arguments: Vec<_> = ["condo", "--as", "lab-a", "-n", "lab-a"]
            .into_iter()
            .chain(command.split(' '))
            .collect();
        lab.kubectl(&arguments, "")
    };
    assert!(
        as_researcher("reserve gpus --for 1h --node b --dry-run=server")
            .err
            .contains("does not hold b")
    );
    let reserved = as_researcher("reserve gpus --for 1h --node a --wait --timeout 1m");
    assert!(
        reserved.err.ends_with("No spot pod is left on a\n"),
        "{reserved:?}"
    );
    assert!(lab.get(at(&leaving)).is_null());
    assert_eq!(
        lab.get(pool_a())["status"]["spot"],
        json!({"open": true, "closedNodes": ["a"], "remainingPods": 0})
    );
    lab.wait_taints("a", &[A_CLOSED, A_TAINT]);
    lab.wait_taints("shared", &[A_TAINT]);
    lab.assert_undisturbed(&staying);
    assert!(
        as_researcher("status")
            .success()
            .contains("open to spot pods, except on a")
    );
    as_researcher("release gpus").success();
    lab.wait_taints("a", &[A_TAINT]);
}

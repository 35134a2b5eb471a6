//! Notice, deadlines and deletes.

use std::{
    net::{Ipv4Addr, TcpListener},
    time::Duration,
};

use kube::api::Patch;
use kube_condo::{cluster::resource::VALIDATING_WEBHOOKS, model::Record, sandbox::IGNORE_SIGTERM};

use crate::lab::*;

/// Pods that ran on `a` before it was granted.
fn with_bystanders<const N: usize>(pods: [Value; N]) -> (Lab, [Value; N]) {
    let lab = Lab::with_nodes();
    let pods = pods.map(|pod| lab.launch(&pod.on("a")));
    lab.dedicate();
    (lab, pods)
}

fn take_back(lab: &Lab, notice: i64) {
    lab.patch(
        pool_a(),
        json!({"spec": {"effect": "NoExecute", "eviction": {"tolerationSeconds": notice}}}),
    );
}

#[test]
fn no_execute_evicts_the_bystander_after_its_notice_and_nobody_else() {
    let (lab, [bystander, old_owner]) =
        with_bystanders([pod("guest", "bystander"), pod("lab-a", "old-owner")]);
    let agent = lab.create(
        &pod("guest", "agent")
            .tolerating(keyless())
            .on("a")
            .into_workload("DaemonSet"),
    );
    let stay = [
        old_owner,
        lab.launch(&pod("lab-a", "owner")),
        lab.pods_of(&agent, 1).remove(0),
        lab.launch(&pod("guest", "spot").spot().on("a")),
    ];
    let (departures, edited) = (Departures::watch(&lab), Timestamp::now());
    take_back(&lab, 10);
    let deadline = lab.firm_deadline(&bystander, "Dedicated");
    assert!(deadline >= edited + seconds(10) && deadline < edited + seconds(15));
    assert_mentions(
        &lab.event(&bystander, "EvictionNotice"),
        &[&deadline.to_string(), "lab-a.gpus"],
    );
    lab.wait_condition(pool_a(), "Drained", "BystandersLeaving");
    assert_eq!(taints(&lab.get(NODES.named("a"))), [A_TAINT]);

    let departure = departures.of(&bystander);
    assert_on_time(&departure, deadline);
    assert!(is(&departure.pod, "DisruptionTarget", "True"));
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);
    lab.wait_condition(pool_a(), "Drained", "Drained");
    for pod in &stay {
        lab.assert_undisturbed(pod);
    }
    lab.wait_metric("condo_evictions_total", &[], 1.0);
}

#[test]
fn a_pods_own_toleration_seconds_is_kept_without_further_notice() {
    let lab = Lab::new();
    let limited =
        json!({"key": "gpu", "value": "enabled", "effect": "NoExecute", "tolerationSeconds": 30});
    let [brief, lasting] = [
        pod("lab-a", "brief").tolerating(limited),
        pod("lab-a", "lasting"),
    ]
    .map(|pod| lab.launch(&pod));
    let departures = Departures::watch(&lab);
    let pool = lab.edit(
        pool_a(),
        json!({"taints": [{"key": "gpu", "value": "enabled", "effect": "NoExecute"}]}),
    );
    assert_eq!(
        pool["status"]["spot"]["requiredTolerations"],
        json!(["gpu=enabled:NoExecute"])
    );
    let node = lab.wait_taints("a", &["gpu=enabled:NoExecute", A_TAINT]);
    let added: Timestamp = items(&node["spec"]["taints"])
        .iter()
        .find_map(|taint| taint["timeAdded"].as_str())
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        lab.deadline(&brief, "TolerationExpired"),
        added + seconds(30)
    );
    // A new controller manager starts its own timer afresh, so only ours can keep the deadline.
    until("a third has passed", || {
        Timestamp::now() > added + seconds(10)
    });
    lab.stop(Component::ControllerManager);
    lab.resume(Component::ControllerManager);
    assert_on_time(&departures.of(&brief), added + seconds(30));
    lab.assert_undisturbed(&lasting);
    lab.wait_metric("condo_evictions_total", &["TolerationExpired"], 1.0);
}

#[test]
fn a_deadline_holds_through_a_kill_of_each_component() {
    let (lab, [bystander]) = with_bystanders([pod("guest", "bystander")]);
    // The controller manager's watches can stay down long after the API server is back.
    lab.spoil();
    let departures = Departures::watch(&lab);
    take_back(&lab, 50);
    let deadline = lab.firm_deadline(&bystander, "Dedicated");
    for (component, left) in [
        (Component::ControllerManager, 49),
        (Component::Apiserver, 47),
        (Component::Operator, 15),
    ] {
        until("its turn has come", || {
            Timestamp::now() >= deadline - seconds(left)
        });
        lab.stop(component);
        lab.resume(component);
    }
    assert_eq!(lab.deadline(&bystander, "Dedicated"), deadline);
    assert_on_time(&departures.of(&bystander), deadline);
}

#[test]
fn a_pods_author_cannot_move_its_deadline() {
    let (lab, [bystander]) = with_bystanders([pod("guest", "bystander")]);
    let decoy = lab.create(
        &pod("guest", "decoy")
            .on("nowhere")
            .into_workload("DaemonSet"),
    );
    let departures = Departures::watch(&lab);
    take_back(&lab, 20);
    let deadline = lab.firm_deadline(&bystander, "Dedicated");
    let author = lab.client_as("guest", &[]);
    let edit = |target, patch| block_on(author.patch::<Value>(target, &Patch::Merge(patch)));
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "decoy", "uid": decoy["metadata"]["uid"], "controller": true});
    for patch in [
        json!({}).annotate(EVICT_AT, "2099-01-01T00:00:00Z"),
        json!({"metadata": {"annotations": null}}),
        json!({}).spot().label("kubecondo.io/pool", "lab-a.gpus"),
        json!({"metadata": {"ownerReferences": [owner]}}),
    ] {
        edit(at(&bystander), patch).unwrap();
        lab.wait(at(&bystander), "shows its deadline", |pod| {
            pod["metadata"]["annotations"][EVICT_AT] == deadline.to_string()
        });
    }
    assert!(
        edit(
            at(&bystander).subresource("status"),
            json!({"status": {"conditions": []}})
        )
        .is_err()
    );
    assert!(lab.add_toleration(&bystander, &exists(POOL_TAINT)).is_err());
    lab.stop(Component::Operator);
    assert!(lab.add_toleration(&bystander, &keyless()).is_err());
    let filled = json!({"metadata": {"annotations": {EVICT_AT: null, "filler": "x".repeat((256 << 10) - 10)}}});
    edit(at(&bystander), filled).unwrap();
    lab.resume(Component::Operator);
    assert_on_time(&departures.of(&bystander), deadline);
}

#[test]
fn no_edit_brings_a_deadline_forward_and_notice_is_withdrawn_with_its_reason() {
    let (lab, [bystander]) = with_bystanders([pod("guest", "bystander")]);
    take_back(&lab, 600);
    let deadline = lab.firm_deadline(&bystander, "Dedicated");
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 0}}));
    assert_eq!(lab.deadline(&bystander, "Dedicated"), deadline);
    take_back(&lab, 900);
    until("longer notice counts", || {
        lab.deadline(&bystander, "Dedicated") == deadline + seconds(300)
    });
    lab.edit(pool_a(), json!({"effect": "NoSchedule"}));
    lab.event(&bystander, "NoticeWithdrawn");
    lab.assert_undisturbed(&bystander);
    assert!(lab.get(at(&bystander))["metadata"]["annotations"][EVICT_AT].is_null());
}

#[test]
fn a_disruption_budget_holds_one_pod_for_a_bounded_time_and_no_other() {
    let slow = pod("guest", "free")
        .grace(9999)
        .annotate(IGNORE_SIGTERM, "true");
    let (lab, [guarded, doubly, free]) = with_bystanders([
        pod("guest", "guarded").label("db", "1"),
        pod("guest", "doubly").label("db", "2"),
        slow,
    ]);
    // The Eviction API fails with a 500 for a pod under two budgets.
    for (name, values) in [("first", ["1", "2"].as_slice()), ("second", &["2"])] {
        let spec =
            json!({"minAvailable": 2, "selector": {"matchExpressions": [one_of("db", values)]}});
        lab.create(&object("policy/v1", "PodDisruptionBudget", "guest", name).spec(spec));
    }
    let departures = Departures::watch(&lab);
    lab.edit(
        pool_a(),
        json!({"eviction": {"disruptionBudgetSeconds": 8}}),
    );
    take_back(&lab, 2);
    let deadlines = [&guarded, &doubly, &free].map(|pod| lab.deadline(pod, "Dedicated"));
    let departure = departures.of(&free);
    assert_on_time(&departure, deadlines[2].max(evict_at(&departure.pod)));
    assert_eq!(departure.pod["metadata"]["deletionGracePeriodSeconds"], 120);
    lab.event(&guarded, "EvictionDelayed");
    for (pod, deadline) in [&guarded, &doubly].into_iter().zip(deadlines) {
        let departure = departures.of(pod);
        assert_on_time(
            &departure,
            deadline.max(evict_at(&departure.pod)) + seconds(8),
        );
        assert!(is(&departure.pod, "DisruptionTarget", "True"));
    }
    lab.wait_metric("condo_evictions_total", &[], 3.0);
}

#[test]
fn after_an_outage_pods_get_their_tolerations_and_trespassers_leave() {
    let (lab, [bystander]) = with_bystanders([pod("guest", "bystander")]);
    lab.edit(grant_a(), json!({"nodeNames": ["a", "newcomer"]}));
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 2}}));
    let departures = Departures::watch(&lab);
    lab.stop(Component::Operator);
    let newcomer = lab.join(&node("newcomer"));
    let joined: Timestamp = text(&newcomer["metadata"]["creationTimestamp"])
        .parse()
        .unwrap();
    until("a binding counts as later than the join", || {
        Timestamp::now() > joined + seconds(2)
    });
    let slipped = [
        pod("guest", "by-name").node_name("a"),
        pod("guest", "keyless").tolerating(keyless()).on("a"),
        pod("guest", "early").on("newcomer"),
    ];
    let slipped = slipped.map(|pod| lab.launch(&pod));
    let missed = lab.create(&pod("lab-a", "owner").on("a"));
    for asks in [
        pod("guest", "thief").tolerating(exists(POOL_TAINT)),
        pod("guest", "labelled").spot(),
        pod("guest", "classed").spot_class(),
    ] {
        assert_mentions(&lab.refusal(&asks), &["failed calling webhook"]);
    }
    lab.dry_run(&pod("lab-a", "p").tolerating(equal(POOL_TAINT, "lab-a.gpus")))
        .unwrap();

    lab.resume(Component::Operator);
    let missed = lab.running(&missed);
    for pod in &slipped {
        assert_eq!(
            condition(&departures.of(pod).pod, NOTICE).unwrap()["reason"],
            "Trespass"
        );
    }
    for pod in [&missed, &bystander] {
        lab.assert_undisturbed(pod);
    }
}

#[test]
fn a_node_that_joins_while_the_only_operator_is_paused_has_trespassers_too() {
    let lab = Lab::with_nodes();
    let by_label = json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"site": "lent"}}});
    lab.ready(at(&lab.create(&grant("external", &[], &[]).spec(by_label))));
    let paused = Timestamp::now();
    lab.signal(Component::Operator, rustix::process::Signal::STOP);
    lab.join(&node("newcomer").label("site", "lent"));
    until("its term has lapsed", || {
        Timestamp::now() > paused + seconds(11)
    });
    let slipped = lab.launch(&pod("guest", "slipped").on("newcomer"));
    lab.signal(Component::Operator, rustix::process::Signal::CONT);
    lab.deadline(&slipped, "Trespass");
}

#[test]
fn a_removed_member_is_a_bystander_and_no_trespasser() {
    let lab = Lab::new();
    lab.edit(
        pool_a(),
        json!({"memberNamespaces": ["friend"], "eviction": {"tolerationSeconds": 600}}),
    );
    let marked = Timestamp::now();
    until("a binding counts as later than the marks", || {
        Timestamp::now() > marked + seconds(2)
    });
    let member = lab.launch(&pod("friend", "member").label("kubecondo.io/pool", "lab-a.gpus"));
    lab.edit(pool_a(), json!({"memberNamespaces": null}));
    lab.assert_undisturbed(&member);
    take_back(&lab, 600);
    lab.deadline(&member, "Dedicated");
}

#[test]
fn a_pod_that_is_bound_while_the_taint_is_slow_to_land_is_no_trespasser() {
    let lab = Lab::with_nodes();
    lab.spoil();
    // Somebody else's webhook, which hangs until the API server gives up on it.
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    silent.set_nonblocking(true).unwrap();
    let hanging = json!({"metadata": {"name": "hanging"}, "webhooks": [{
        "name": "hanging.example.org",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 8,
        "clientConfig": {"url": format!("https://{}/", silent.local_addr().unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}],
    }]});
    block_on(
        lab.client()
            .create::<Value>(VALIDATING_WEBHOOKS.all(), &hanging),
    )
    .unwrap();
    let impatient = lab.client().dry_run().with_deadline(Duration::from_secs(1));
    let touch = Patch::Merge(json!({}).label("touched", "yes"));
    until("the webhook is called", || {
        block_on(impatient.patch::<Value>(NODES.named("b"), &touch)).is_err()
            && silent.accept().is_ok()
    });

    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    let granted = Timestamp::now();
    until("a binding counts as later than the grant", || {
        Timestamp::now() > granted + seconds(3)
    });
    let punctual = lab.launch(&pod("guest", "punctual").on("a"));
    let bound = bound_at(&punctual);
    lab.wait(
        NODES.named("a"),
        "has a record that begins after the binding",
        |node| {
            let record = text(&node["metadata"]["annotations"]["kubecondo.io/record"]);
            serde_json::from_str::<Record>(record).is_ok_and(|record| record.since >= bound)
        },
    );
    lab.wait(at(&punctual), "has no notice", |pod| {
        condition(pod, NOTICE).is_none()
    });
    lab.assert_undisturbed(&punctual);
}

#[test]
fn a_crowd_of_failing_evictions_delays_no_other_pods_notice_or_delete() {
    let lab = Lab::with_nodes();
    // More than the operator works on at once.
    let crowd: Vec<_> = (0..80)
        .map(|index| lab.create(&pod("guest", &format!("p{index}")).node_name("a")))
        .collect();
    let other = lab.launch(&pod("friend", "other").on("b"));
    for pod in &crowd {
        lab.running(pod);
    }
    lab.create(
        &object("policy/v1", "PodDisruptionBudget", "guest", "all")
            .spec(json!({"minAvailable": 80, "selector": {}})),
    );
    lab.dedicate();
    take_back(&lab, 0);
    for pod in &crowd {
        lab.event(pod, "EvictionDelayed");
    }
    let (departures, edited) = (Departures::watch(&lab), Timestamp::now());
    lab.patch(
        POOLS.at("lab-b", "gpus"),
        json!({"spec": {"effect": "NoExecute", "eviction": {"tolerationSeconds": 5}}}),
    );
    let departure = departures.of(&other);
    let deadline = evict_at(&departure.pod);
    assert!(deadline < edited + seconds(15), "its notice was late");
    assert_on_time(&departure, deadline);
    assert_eq!(departures.by_uid.lock().len(), 1);
}

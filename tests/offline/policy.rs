//! Single decisions of `policy`, and the formats that it stores.

use jiff::SignedDuration;
use kube_condo::{
    model::{Manifest, Reason},
    policy::{Assignment, Class, Outage, Removal, Step},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn holder(fixture: &Fixture) -> String {
    fixture.world.assignment("a").holder().unwrap().to_string()
}

fn reason(step: Option<Step>) -> Option<Reason> {
    match step? {
        Step::Announce(notice) => Some(notice.reason),
        other => panic!("{other:?} is no notice"),
    }
}

#[test]
fn a_free_node_goes_to_the_oldest_claim_then_the_lowest_id_and_a_held_one_stays() {
    let mut fixture = Fixture::new([
        node("a"),
        grant("g", &["a"], &["lab"]),
        pool("lab", "y").spec(json!({"nodeNames": ["elsewhere"]})),
    ]);
    fixture.pass(1);
    fixture.put(pool("lab", "x"));
    fixture.put(pool("lab", "w"));
    assert_eq!(holder(&fixture), "lab.w");
    fixture.mark("a");
    fixture.put(pool("lab", "y").spec(json!({"nodeNames": ["a"]})));
    assert_eq!(holder(&fixture), "lab.w");
    fixture.remove(&pool("lab", "w"));
    assert_eq!(holder(&fixture), "lab.y");
}

#[test]
fn the_oldest_grant_that_names_the_namespace_sets_the_limits() {
    let mut fixture = Fixture::new([
        node("a"),
        grant("catch-all", &["a"], &[]),
        pool("lab", "gpus"),
    ]);
    for (name, least) in [("older", 500), ("newer", 900)] {
        fixture.pass(1);
        fixture.put(
            grant(name, &["a"], &["lab"]).spec(json!({"limits": {"minTolerationSeconds": least}})),
        );
    }
    assert_eq!(
        fixture
            .world
            .assignment("a")
            .effective()
            .unwrap()
            .notice()
            .as_secs(),
        500
    );
}

#[test]
fn an_unreadable_pool_freezes_its_nodes_until_the_grant_moves_on() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(pool("lab", "gpus").spec(json!({"effect": "FromTheFuture"})));
    assert!(
        fixture
            .world
            .assignment("a")
            .effective()
            .is_some_and(|terms| terms.pool.is_some())
    );
    fixture.restart();
    assert!(matches!(
        fixture.world.assignment("a"),
        Assignment::Frozen(_)
    ));
    fixture.put(grant("g", &["a"], &["other"]));
    assert_eq!(holder(&fixture), "unclaimed");
}

#[test]
fn a_node_that_is_relabelled_into_an_old_grant_has_no_trespassers() {
    let selector = json!({"matchExpressions": [{"key": "site", "operator": "DoesNotExist"}]});
    let mut fixture = Fixture::new([
        grant("g", &[], &[]).spec(json!({"nodeNames": null, "nodeSelector": selector}))
    ]);
    fixture.world.outage = Some(Outage {
        from: fixture.now,
        to: fixture.now,
    });
    fixture.pass(10);
    fixture.put(node("a").label("site", "ours"));
    fixture.pass(10);
    let resident = pod("guest", "resident").node_name("a");
    fixture.put(resident.clone());
    fixture.pass(10);
    fixture.put(json!({"kind": "Node", "metadata": {"name": "a", "labels": {"site": null}}}));
    assert!(fixture.mark("a"));
    assert_eq!(fixture.step(&resident), None);
}

#[test]
fn prefer_no_schedule_has_no_trespassers_even_after_it_ends() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(
        grant("g", &["a"], &["lab"])
            .spec(json!({"limits": {"effects": ["NoSchedule", "PreferNoSchedule"]}})),
    );
    let [invited, late] = ["invited", "late"].map(|name| pod("guest", name).node_name("a"));
    for (effect, pod) in [("PreferNoSchedule", &invited), ("NoSchedule", &late)] {
        fixture.put(pool("lab", "gpus").spec(json!({"effect": effect})));
        fixture.mark("a");
        fixture.pass(10);
        fixture.put(pod.clone());
    }
    assert_eq!(
        [&invited, &late].map(|pod| reason(fixture.step(pod))),
        [None, Some(Reason::Trespass)]
    );
}

#[test]
fn a_pod_that_was_waiting_for_its_volume_as_the_taint_came_is_no_trespasser() {
    let claim =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let [waiting, plain] = [pod("guest", "waiting").spec(claim), pod("guest", "plain")];
    let mut fixture = Fixture::dedicated(json!({}), &[&waiting, &plain]);
    fixture.pass(90);
    let bound = json!({"status": {"conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": fixture.now}]}});
    let reasons = [waiting, plain].map(|pod| {
        fixture.put(pod.clone().node_name("a").with(bound.clone()));
        reason(fixture.step(&pod))
    });
    assert_eq!(reasons, [None, Some(Reason::Trespass)]);
}

#[test]
fn a_far_deadline_is_not_announced_so_an_earlier_reason_can_win() {
    let mut fixture = Fixture::dedicated(json!({"spot": {"maxRunSeconds": 86_400}}), &[]);
    let spot = pod("guest", "spot").spot_class().node_name("a");
    fixture.put(spot.clone());
    let plan = fixture.plan(&spot);
    assert_eq!(
        (plan.step, plan.wake),
        (
            None,
            Some(fixture.now + SignedDuration::from_secs(86_400 - 300 - 2))
        )
    );
    fixture.put(pool("lab", "gpus").spec(json!({"spot": {"policy": "Deny"}})));
    assert_eq!(reason(fixture.step(&spot)), Some(Reason::Closed));
}

#[test]
fn adoption_undoes_a_notice_only_for_a_daemon_set_that_belongs_on_the_node() {
    let tolerant = pod("guest", "agent").tolerating(keyless());
    let large = || pod("guest", "p").cpu("3").tolerating(keyless());
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-03-02T12:00:00Z"}});
    for (set, undoes) in [
        (tolerant.clone().into_workload("DaemonSet"), true),
        (
            tolerant.clone().into_workload("DaemonSet").with(deleting),
            false,
        ),
        (tolerant.on("elsewhere").into_workload("DaemonSet"), false),
        (pod("guest", "agent").into_workload("DaemonSet"), false),
    ] {
        let orphan = daemon_pod(
            large(),
            &set.clone().with(json!({"metadata": {"uid": "gone"}})),
            "a",
        );
        let mut fixture = Fixture::dedicated(json!({"effect": "NoExecute"}), &[&orphan]);
        assert_eq!(reason(fixture.step(&orphan)), Some(Reason::Dedicated));
        fixture.put(set.clone());
        fixture.put(daemon_pod(large(), fixture.get(&set), "a"));
        assert_eq!(fixture.step(&orphan), undoes.then_some(Step::Withdraw));
    }
}

#[test]
fn a_bystander_cannot_outstay_its_deadline_by_terminating_slowly() {
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-03-03T12:00:00Z", "deletionGracePeriodSeconds": 86_400}});
    let slow = pod("guest", "slow").node_name("a").with(deleted);
    let mut fixture = Fixture::dedicated(json!({"effect": "NoExecute"}), &[&slow]);
    assert_eq!(reason(fixture.step(&slow)), Some(Reason::Dedicated));
    fixture.pass(300 + 600 + 120 + 10);
    assert_eq!(fixture.step(&slow), None);
    fixture.pass(2);
    assert_eq!(fixture.step(&slow), Some(Step::Remove(Removal::Force)));
}

#[test]
fn pods_are_not_guests_because_the_spot_class_is_the_global_default() {
    let owner = pod("lab", "p").spot_class().node_name("a");
    let mut fixture = Fixture::dedicated(json!({"spot": {"policy": "Deny"}}), &[&owner]);
    fixture.put(priority_class("spot-low-priority", -100).with(json!({"globalDefault": true})));
    let decision = fixture.review(&owner);
    assert_eq!(
        (decision.class, decision.refusal(), fixture.step(&owner)),
        (Some(Class::Owner), None, None)
    );
}

#[test]
fn reservations_that_touch_close_the_pool_as_one_and_an_endless_chain_has_no_end() {
    let daily = |name, from, to| json!({"name": name, "weekly": {"days": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "from": from, "to": to}});
    let until = |reservations: Value| {
        let fixture = Fixture::dedicated(json!({"reservations": reservations}), &[]);
        fixture
            .world
            .spot_availability(fixture.world.rules.pool("lab.gpus").unwrap(), fixture.now)
            .until()
            .map(|time| time.to_string())
    };
    assert_eq!(
        until(json!([
            daily("day", "09:00", "13:00"),
            daily("late", "13:05", "18:00")
        ]))
        .unwrap(),
        "2026-03-02T18:00:00Z"
    );
    assert_eq!(until(json!([daily("always", "00:00", "00:00")])), None);
}

#[test]
fn a_pod_with_thousands_of_selectors_and_terms_is_stored_in_proportion() {
    let labels: Value = (0..1500).map(|index| (format!("k{index}"), "v")).collect();
    let terms =
        (0..1500).map(|index| json!({"matchExpressions": [one_of(&format!("t{index}"), &["v"])]}));
    let pod = pod("guest", "p")
        .spec(json!({"nodeSelector": labels}))
        .terms(terms.collect());
    let constraint = serde_json::from_value::<Manifest>(pod)
        .unwrap()
        .spec
        .node_constraint();
    assert_eq!(
        format!("{constraint:?}").matches("Requirement").count(),
        3000
    );
}

#[test]
fn requests_follow_the_schedulers_arithmetic() {
    let container = |cpu: &str, restart: &str| json!({"name": "c", "restartPolicy": restart, "resources": {"limits": {"cpu": cpu}}});
    let spec = json!({
        "initContainers": [container("1", "Always"), container("5", ""), container("2", "Always")],
        "containers": [container("2", "")],
        "overhead": {"cpu": "100m"},
    });
    let pod: Manifest = serde_json::from_value(json!({"spec": spec})).unwrap();
    assert_eq!(pod.spec.requests().to_string(), "cpu 6100m");
}

/// These literals are what version 1 stores. Later releases have to read them unchanged.
#[test]
fn stored_records_and_notices_are_read_whole() {
    let record = r#"{"grant":"g","holder":"lab.gpus","admits":["friend"],"labels":{"team":"a"},"since":"2026-01-01T00:00:00Z","taints":[{"effect":"NoExecute","key":"gpu","timeAdded":"2026-01-02T00:00:00Z","value":"on"}],"version":1}"#;
    let marked = node("a").annotate("kubecondo.io/record", record).label(
        "node-restriction.kubernetes.io/condo-record",
        "8d244cbbe3be8b5e06500dc3fbf612616870f1425201eeee",
    );
    let condition = json!({
        "type": "kubecondo.io/EvictionNotice",
        "status": "True",
        "reason": "MaxRun",
        "lastTransitionTime": "2026-01-03T00:00:00Z",
        "message": "Leaves at 2026-01-03T00:05:00Z: time: up",
    });
    let noticed = pod("guest", "p")
        .node_name("a")
        .with(json!({"status": {"conditions": [condition]}}));
    let fixture = Fixture::new([marked, noticed.clone()]);
    assert_eq!(
        json!(fixture.world.nodes["a"].record),
        serde_json::from_str::<Value>(record).unwrap()
    );
    assert_eq!(
        fixture.pod(&noticed).notice.as_ref().unwrap().condition(),
        condition
    );
}

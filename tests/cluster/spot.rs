//! The PriorityClass, preemption, and the limits on a guest's stay.

use kube_condo::sandbox::{IGNORE_SIGTERM, OFFLINE};

use crate::lab::*;

const CLOSED: &str = "kubecondo.io/closed=lab-a.gpus:NoSchedule";

fn class() -> Target<'static> {
    PRIORITY_CLASSES.named("spot-low-priority")
}

fn guest(name: &str) -> Value {
    pod("guest", name).spot().on("a")
}

fn reservation(start: Timestamp, end: Timestamp) -> Value {
    json!({"reservations": [{"name": "paper", "start": start, "end": end}]})
}

/// A notice that a busy machine writes late moves the deadline by as much, and never forward.
#[track_caller]
fn assert_near(deadline: Timestamp, target: Timestamp) {
    assert!(
        (target..=target + seconds(2)).contains(&deadline),
        "{deadline} for {target}"
    );
}

fn whole_seconds_from_now(count: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + count).unwrap()
}

#[test]
fn the_scheduler_preempts_a_guest_for_the_owner_and_it_is_counted_once() {
    let lab = Lab::new();
    let guests = ["one", "two"].map(|name| lab.launch(&guest(name).cpu("2")));
    assert_eq!(
        lab.launch(&pod("lab-a", "owner").cpu("4"))["spec"]["nodeName"],
        "a"
    );
    for guest in &guests {
        assert_mentions(&lab.event(guest, "PreemptedFromPool"), &["lab-a.gpus"]);
    }
    lab.wait_metric("condo_owner_wait_seconds_count", &["lab-a.gpus"], 1.0);
    lab.wait_metric("condo_preemptions_total", &["lab-a.gpus"], 2.0);
    lab.wait_metric("condo_evictions_total", &[], 0.0);
}

#[test]
fn the_class_stays_below_a_global_default_and_a_labelled_pod_agrees_with_it() {
    let lab = Lab::empty();
    for (default, expected) in [(1000, -100), (-500, -501)] {
        lab.delete(PRIORITY_CLASSES.named("usual"));
        lab.create(&priority_class("usual", default).with(json!({"globalDefault": true})));
        until("a pod that opts in by label has the class's number", || {
            lab.dry_run(&pod("guest", "p"))
                .is_ok_and(|stored| stored["spec"]["priority"] == default)
                && lab
                    .dry_run(&guest("p"))
                    .is_ok_and(|stored| stored["spec"]["priority"] == expected)
        });
        let spec = &lab.dry_run(&guest("p")).unwrap()["spec"];
        assert_eq!(
            [&spec["priorityClassName"], &spec["preemptionPolicy"]],
            ["spot-low-priority", "Never"]
        );
    }
    lab.set("spotPriority=-900");
    lab.wait(class(), "follows the setting", |stored| {
        stored["value"] == -900
    });
}

#[test]
fn somebody_elses_class_is_kept_and_spot_pods_are_refused_if_it_is_not_low() {
    let lab = Lab::new();
    let replace_class = |value| {
        lab.stop(Component::Operator);
        lab.delete(class());
        let theirs = lab.create(&priority_class("spot-low-priority", value));
        lab.resume(Component::Operator);
        theirs
    };
    replace_class(-7);
    assert_eq!(lab.launch(&guest("p"))["spec"]["priority"], -7);
    let theirs = replace_class(0);
    assert_mentions(
        &lab.refusal(&guest("q")),
        &["has the value 0", "not below the default priority 0"],
    );
    let pool = lab.wait_condition(pool_a(), "SpotAvailable", "PriorityClassUnusable");
    lab.event(&pool, "PriorityClassUnusable");
    lab.wait_metric("condo_spot_priority_class_valid", &[], 0.0);
    assert_eq!(lab.get(class()), theirs);
}

#[test]
fn every_grace_period_of_a_spot_pod_is_capped() {
    let lab = Lab::empty();
    let probe = json!({"exec": {"command": ["true"]}, "terminationGracePeriodSeconds": 500});
    let slow = json!({"livenessProbe": probe, "startupProbe": probe, "lifecycle": {"preStop": {"sleep": {"seconds": 400}}}});
    let spec = &lab.dry_run(&guest("p").grace(600).container(slow)).unwrap()["spec"];
    let main = &spec["containers"][0];
    let periods = [spec, &main["livenessProbe"], &main["startupProbe"]]
        .map(|part| &part["terminationGracePeriodSeconds"]);
    assert_eq!(periods, [120, 120, 120]);
    assert_eq!(main["lifecycle"]["preStop"]["sleep"]["seconds"], 120);
}

#[test]
fn deny_closes_the_pool_and_evicts_guests_past_any_budget_but_not_owners() {
    let lab = Lab::new();
    let [spot, owner] =
        [guest("spot").label("app", "x"), pod("lab-a", "owner")].map(|pod| lab.launch(&pod));
    lab.create(
        &object("policy/v1", "PodDisruptionBudget", "guest", "all")
            .spec(json!({"maxUnavailable": 0, "selector": {}})),
    );
    let departures = Departures::watch(&lab);
    let pool = lab.edit(
        pool_a(),
        json!({"spot": {"policy": "Deny"}, "eviction": {"tolerationSeconds": 3}}),
    );
    assert_eq!(
        pool["status"]["spot"],
        json!({"open": false, "remainingPods": 1})
    );
    let deadline = lab.deadline(&spot, "Closed");
    let departure = departures.of(&spot);
    assert_on_time(&departure, deadline.max(evict_at(&departure.pod)));
    assert!(is(&departure.pod, "DisruptionTarget", "True"));
    assert_mentions(
        &lab.event(&spot, "Evicted"),
        &["Closed", "takes no spot pods"],
    );
    lab.wait_taints("a", &[CLOSED, A_TAINT]);
    assert_eq!(lab.placement(&lab.create(&guest("late"))), None);
    lab.launch(&pod("lab-a", "second-owner"));
    lab.assert_undisturbed(&owner);
    lab.wait_metric("condo_evictions_total", &["Closed"], 1.0);
}

#[test]
fn a_guest_leaves_max_run_seconds_after_its_binding_and_its_job_loses_no_retry() {
    let lab = Lab::new();
    lab.edit(
        pool_a(),
        json!({"spot": {"maxRunSeconds": 8}, "eviction": {"tolerationSeconds": 2}}),
    );
    let departures = Departures::watch(&lab);
    let policy =
        json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]});
    let job = lab.create(
        &guest("job")
            .into_workload("Job")
            .spec(json!({"backoffLimit": 0, "podFailurePolicy": policy})),
    );
    let first = lab.pods_of(&job, 1).remove(0);
    let bound = bound_at(&first);
    let deadline = lab.deadline(&first, "MaxRun");
    assert_near(deadline, bound + seconds(8));
    assert_on_time(&departures.of(&first), deadline);
    until("the Job tries again", || {
        lab.list(PODS.within("guest"))
            .iter()
            .any(|pod| pod["metadata"]["uid"] != first["metadata"]["uid"])
    });
    assert!(lab.get(at(&job))["status"]["failed"].is_null());
}

#[test]
fn a_reservation_finds_the_pool_empty_and_opens_it_afterwards() {
    let lab = Lab::new();
    lab.cap_grace(4);
    let spot = lab.launch(&guest("spot").grace(3).annotate(IGNORE_SIGTERM, "true"));
    let departures = Departures::watch(&lab);
    let (start, end) = (whole_seconds_from_now(16), whole_seconds_from_now(22));
    let pool = lab.edit(
        pool_a(),
        reservation(start, end).with(json!({"eviction": {"tolerationSeconds": 3}})),
    );
    assert_eq!(
        pool["status"]["spot"],
        json!({"open": true, "until": start - seconds(4 + 3)})
    );
    lab.assert_undisturbed(&spot);

    let pool = lab.wait_condition(pool_a(), "SpotAvailable", "Reserved");
    assert_eq!(
        pool["status"]["spot"],
        json!({"open": false, "until": end, "remainingPods": 1})
    );
    lab.wait_taints("a", &[CLOSED, A_TAINT]);
    let waiting = lab.create(&guest("waiting"));
    let deadline = lab.deadline(&spot, "Reserved");
    assert_near(deadline, start - seconds(3));
    assert_on_time(&departures.of(&spot), deadline);
    lab.running(&waiting);
    assert!(Timestamp::now() >= end);
}

#[test]
fn a_weekly_reservation_closes_the_pool_in_its_own_time_zone() {
    let lab = Lab::new();
    let local = |hours: i64| {
        (Timestamp::now() + seconds(hours * 3600))
            .in_tz("Asia/Kathmandu")
            .unwrap()
    };
    let (from, to) = (local(-1), local(1));
    let weekly = json!({
        "days": [from.strftime("%a").to_string()],
        "from": from.strftime("%H:%M").to_string(),
        "to": to.strftime("%H:%M").to_string(),
        "timeZone": "Asia/Kathmandu",
    });
    let pool = lab.edit(
        pool_a(),
        json!({"reservations": [{"name": "hours", "weekly": weekly}]}),
    );
    assert_eq!(
        pool["status"]["spot"],
        json!({"open": false, "remainingPods": 0, "until": to.timestamp().strftime("%FT%H:%M:00Z").to_string()})
    );
    lab.wait_taints("a", &[CLOSED, A_TAINT]);
}

#[test]
fn a_hanging_guest_is_deleted_by_force_but_not_from_a_dead_node() {
    let lab = Lab::new();
    let hanging = |name, node| {
        lab.launch(
            &guest(name)
                .on(node)
                .cpu("4")
                .grace(120)
                .annotate(IGNORE_SIGTERM, "true"),
        )
    };
    let (alive, dead) = (hanging("alive", "a"), hanging("dead", "b"));
    lab.cap_grace(1);
    lab.patch(NODES.named("b"), json!({}).annotate(OFFLINE, "true"));
    lab.wait(NODES.named("b"), "is offline", |node| {
        is(node, "Ready", "False")
    });
    block_on(
        lab.client()
            .delete(at(&dead), &kube::api::DeleteParams::default()),
    )
    .unwrap();
    let arrival = Timestamp::now();
    lab.launch(&pod("lab-a", "owner").cpu("4"));
    assert!(Timestamp::now() >= arrival + seconds(1 + 10));
    lab.event(&alive, "ForceDeleted");
    lab.wait_metric("condo_forced_deletes_total", &[], 1.0);
    assert!(lab.get(at(&dead)).is_object());
}

//! Shares, and which spot pods get the earned class.

use kube_condo::{
    accounting::LendingHistory,
    advice::assume,
    model::Ticket,
    policy::{
        AdmissionMemory, Class, Step,
        admission::{Request, review, review_among},
        preview_room,
    },
    publish::capacity::shares,
};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

const EARNED: &str = "condo-spot-earned";
const PLAIN: &str = "spot-low-priority";

fn site(earned_spot: &str) -> Fixture {
    let mut fixture = Fixture::dedicated(json!({"memberNamespaces": ["student"]}), &[]);
    fixture.put(namespace("student").label("kubecondo.io/pool", "lab.gpus"));
    fixture.remove(&priority_class(PLAIN, -100));
    fixture.put(settings(&format!("{{releaseDelaySeconds: 0, ownerClasses: {{enabled: true}}, earnedSpot: {{enabled: true, {earned_spot}}}}}")));
    assume::classes(&mut fixture.world, fixture.now);
    fixture
}

/// Admits and stores a pod, and returns its class.
fn start(fixture: &mut Fixture, pod: &Value) -> String {
    let admitted = fixture.admit(pod);
    fixture.put(admitted.clone());
    admitted["spec"]["priorityClassName"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn guest(namespace: &str, name: &str, gpus: u32) -> Value {
    pod(namespace, name).gpus(gpus).spot()
}

#[test]
fn a_share_is_the_base_plus_the_weighted_average_of_what_the_group_lent() {
    let mut fixture = site("base: {nvidia.com/gpu: 1, cpu: 0}, days: 10, weights: {H100: 3}");
    fixture.now = "2026-03-02T06:00:00Z".parse().unwrap();
    let mut history = LendingHistory::new(fixture.world.rules.settings.earned_spot.clone());
    let lent = |hours: u32| json!({"lent": {NVIDIA_GPU: hours, "memory": 1e12}, "preemptions": 1});
    let report = |pool: &str, group: &str, month: &str, days: Value, by_model: Value| {
        let mut spec = json!({"pool": pool, "group": group, "month": month});
        (spec["days"], spec["lentByModel"]) = (days, by_model);
        serde_json::from_value(spec).unwrap()
    };
    // The ten days begin a quarter of the way through 20 February.
    history.note(&report(
        "lab.gpus",
        "lab",
        "2026-02",
        json!({"2026-02-19": lent(9000), "2026-02-20": lent(320), "2026-02-27": lent(240)}),
        json!({}),
    ));
    history.note(&report(
        "lab.new",
        "lab",
        "2026-03",
        json!({"2026-03-02": lent(120)}),
        json!({"2026-03-02": {"H100": {NVIDIA_GPU: 60}, "T4": {NVIDIA_GPU: 60}}}),
    ));
    history.note(&report(
        "unclaimed",
        "",
        "2026-03",
        json!({"2026-03-01": lent(500)}),
        json!({}),
    ));
    assert_eq!(history.months(fixture.now).len(), 2);
    assert_eq!(history.preemptions_this_week(fixture.now)["lab.gpus"], 1);
    start(&mut fixture, &guest("student", "p", 1).cpu("0"));
    let expected = json!({"lent": {"cpu": 0.0, NVIDIA_GPU: 3.0}, "share": {"cpu": 0.0, NVIDIA_GPU: 4.0}, "used": {"cpu": 0.0, NVIDIA_GPU: 1.0}});
    assert_eq!(
        json!(shares(
            &fixture.world,
            history.lent(fixture.now),
            fixture.now
        )),
        json!({"lab": expected})
    );
}

#[test]
fn a_groups_pods_are_earned_while_together_they_keep_within_its_share_of_every_resource() {
    let mut fixture = site("base: {nvidia.com/gpu: 1, cpu: 2}");
    let report = object("kubecondo.io/v1alpha1", "CapacityReport", "", "cluster");
    fixture.put(report.spec(json!({"shares": {"lab": {"lent": {NVIDIA_GPU: 2.9}}}})));
    for (pod, expected) in [
        (guest("lab", "a", 2), EARNED),
        (guest("student", "b", 2), PLAIN),
        (guest("student", "c", 0).cpu("3"), PLAIN),
        (guest("student", "d", 1), EARNED),
        (guest("lab", "e", 1), PLAIN),
        (guest("outsider", "f", 1).spot_class(), PLAIN),
        (
            pod("outsider", "g").spec(json!({"priorityClassName": EARNED})),
            PLAIN,
        ),
        (
            guest("outsider", "h", 2).spec(json!({"priorityClassName": EARNED})),
            PLAIN,
        ),
        (guest("outsider", "i", 1), EARNED),
        (guest("outsider", "j", 1), PLAIN),
    ] {
        assert_eq!(start(&mut fixture, &pod), expected, "{pod}");
    }
    fixture.put(guest("lab", "a", 2).with(json!({"metadata": {"deletionTimestamp": fixture.now}})));
    assert_eq!(start(&mut fixture, &guest("lab", "successor", 2)), EARNED);
    fixture.remove(&guest("lab", "successor", 2));
    fixture.pass(121);
    assert_eq!(
        start(&mut fixture, &guest("lab", "while-it-lingers", 2)),
        PLAIN
    );
}

#[test]
fn a_burst_gets_no_more_than_the_share_and_claimed_devices_count() {
    let (mut fixture, mut memory) = (
        site(&format!("base: {{{GPU}: 2}}")),
        AdmissionMemory::default(),
    );
    let template = claim_template("guest", "one", &[wants(GPU, 1)]);
    let claiming = using(pod("guest", "p").spot(), &template);
    assert_eq!(
        fixture.admit(&claiming)["spec"]["priorityClassName"],
        PLAIN,
        "its claim is not known"
    );
    fixture.put(device_class(GPU));
    fixture.put(template);
    let all = json!({"name": "gpu", "exactly": {"deviceClassName": GPU, "allocationMode": "All"}});
    let either = json!({"name": "gpu", "firstAvailable": [{"name": "a", "deviceClassName": GPU}, {"name": "b", "deviceClassName": GPU}]});
    for request in [all, either] {
        let vague = claim_template("guest", "vague", &[request]);
        fixture.put(vague.clone());
        assert_eq!(
            fixture.admit(&using(pod("guest", "p").spot(), &vague))["spec"]["priorityClassName"],
            PLAIN
        );
    }
    let held = [1, 2, 3].map(|ticket| {
        let request = Request::NewPod {
            pod: &manifest(&claiming),
            sender: None,
        };
        assert!(request.needs_memory(&fixture.world.rules));
        let pod = review_among(&fixture.world, &memory, "guest", request, fixture.now)
            .hold(Ticket(ticket));
        pod.map(|pod| memory.holds.add(Ticket(ticket), pod))
            .is_some()
    });
    assert_eq!(held, [true, true, false]);
    let running = pod("guest", "running")
        .spec(json!({"priorityClassName": EARNED}))
        .node_name("a");
    fixture.put(running.clone());
    fixture.put(claim("guest", "two", &[wants(GPU, 2)]).with(allocation(
        "a",
        &[0, 1],
        &[fixture.get(&running)],
    )));
    assert_eq!(fixture.admit(&claiming)["spec"]["priorityClassName"], PLAIN);
}

#[test]
fn every_owner_class_stays_above_the_earned_one() {
    let mut fixture = site("");
    let values = |fixture: &Fixture| {
        [PLAIN, EARNED, "condo-owner-low", "condo-owner"].map(|name| {
            fixture
                .world
                .rules
                .priorities
                .0
                .get(name)
                .map(|class| class.value)
        })
    };
    assert_eq!(values(&fixture), [Some(-100), Some(-99), Some(-1), Some(0)]);
    fixture.put(priority_class("site", -100).with(json!({"globalDefault": true})));
    assume::classes(&mut fixture.world, fixture.now);
    assert_eq!(values(&fixture), [Some(-102), Some(-101), None, Some(-100)]);
}

#[test]
fn an_earned_pod_is_a_spot_pod_in_all_else_and_the_last_to_make_room() {
    let mut fixture = site("");
    let slow = fixture.admit(&guest("guest", "slow", 0).grace(600));
    assert_eq!(
        (
            &slow["spec"]["priorityClassName"],
            &slow["spec"]["terminationGracePeriodSeconds"]
        ),
        (&json!(EARNED), &json!(120))
    );
    assert!(
        fixture
            .review(&guest("guest", "p", 0).tolerating(keyless()))
            .refusal()
            .is_some()
    );
    let set = pod("guest", "agent")
        .into_workload("DaemonSet")
        .with(json!({"metadata": {"uid": "set"}}));
    let agent = daemon_pod(
        pod("guest", "agent").spec(json!({"priorityClassName": EARNED})),
        &set,
        "a",
    );
    let request = Request::NewPod {
        pod: &manifest(&agent),
        sender: Some("system:kube-controller-manager"),
    };
    let decision = review(&fixture.world, "guest", request, fixture.now);
    assert_eq!(
        fixture.patched(&agent, &decision)["spec"]["priorityClassName"],
        PLAIN
    );

    fixture.put(fixture.admit(&pod("guest", "plain").spot_class().cpu("2").node_name("a")));
    fixture.pass(1000);
    let earned = fixture.admit(&pod("guest", "earned").spot().cpu("2").node_name("a"));
    fixture.put(earned.clone());
    let owner = fixture.admit(&pod("lab", "owner").cpu("2"));
    fixture.put(owner.clone());
    let (_, leaving) = preview_room(&fixture.world, fixture.pod(&owner), fixture.now).unwrap();
    assert_eq!(leaving, [key(&pod("guest", "plain")).1]);
    assert_eq!(
        fixture
            .world
            .managed_node("a", fixture.now)
            .unwrap()
            .class_of(fixture.pod(&earned)),
        Class::Spot
    );
    fixture.put(pool("lab", "gpus").spec(json!({"spot": {"policy": "Deny"}})));
    assert!(matches!(
        fixture.plan(&earned).step,
        Some(Step::Announce(_))
    ));
}

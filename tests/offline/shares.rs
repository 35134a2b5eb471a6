//! What a share is made of, and the class that guests within one used to get.

use kube_condo::{
    accounting::LendingHistory,
    advice::assume,
    policy::{Class, ManagedClass, PriorityStep, plan_priority_classes},
    publish::capacity::shares,
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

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

#[test]
fn a_share_is_the_base_plus_the_weighted_average_of_what_was_offered_or_before_that_lent() {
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
    let offered = json!({
        "pool": "lab.new", "group": "lab", "month": "2026-03", "offeredFrom": "2026-03-01T00:00:00.000000Z",
        "days": {"2026-03-01": lent(999), "2026-03-02": {"offered": {NVIDIA_GPU: 120}}},
        "offeredByModel": {"2026-03-02": {"H100": {NVIDIA_GPU: 60}, "T4": {NVIDIA_GPU: 60}}},
    });
    history.note(&serde_json::from_value(offered).unwrap());
    history.note(&report(
        "unclaimed",
        "",
        "2026-03",
        json!({"2026-03-01": lent(500)}),
        json!({}),
    ));
    assert_eq!(history.months(fixture.now).len(), 2);
    assert_eq!(history.preemptions_this_week(fixture.now)["lab.gpus"], 1);
    fixture.put(gpu_node("shared", 1));
    for (name, node) in [("away", "shared"), ("at-home", "a")] {
        fixture.put(
            pod("student", name)
                .spot_class()
                .gpus(1)
                .cpu("12")
                .node_name(node),
        );
    }
    let expected = json!({"lent": {NVIDIA_GPU: 3.0}, "share": {"cpu": 0.0, NVIDIA_GPU: 4.0}, "used": {"cpu": 0.0, NVIDIA_GPU: 1.0}});
    assert_eq!(
        json!(shares(&fixture.world, history.offered(fixture.now))),
        json!({"lab": expected})
    );
}

#[test]
fn the_earned_class_is_deleted_and_given_to_nobody_while_its_pods_stay_guests() {
    let mut fixture = site("");
    fixture.put(priority_class(EARNED, -99).label("app.kubernetes.io/managed-by", "condo"));
    assert!(matches!(
        plan_priority_classes(&fixture.world.rules)[..],
        [(ManagedClass::Earned, PriorityStep::Delete { .. })]
    ));
    let earned = pod("guest", "earned").spec(json!({"priorityClassName": EARNED}));
    assert_eq!(fixture.admit(&earned)["spec"]["priorityClassName"], PLAIN);
    fixture.put(earned.clone().node_name("a"));
    let managed = fixture.world.managed_node("a", fixture.now).unwrap();
    assert_eq!(managed.class_of(fixture.pod(&earned)), Class::Spot);
    assert!(fixture.plan(&earned).step.is_none());
}

//! Owner classes: which exist, and who gets which.

use kube_condo::{
    advice::assume,
    api::Tier,
    policy::{
        ManagedClass, PriorityStep, TierProblem,
        admission::{Fault, Mutation, Warning},
        plan_priority_classes,
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*, programs::assert_mentions};

fn site(spec: Value, most: &str) -> Fixture {
    let mut fixture = Fixture::dedicated(spec.with(json!({"memberNamespaces": ["student"]})), &[]);
    fixture.put(ready_node("shared"));
    fixture.put(grant("g", &["a"], &["lab"]).spec(json!({"limits": {"maxPriority": most}})));
    fixture.enable_classes();
    fixture
}

fn class(fixture: &Fixture, pod: &Value) -> String {
    let admitted = fixture.admit(pod);
    admitted["spec"]["priorityClassName"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

fn naming(pod: Value, class: &str) -> Value {
    pod.spec(json!({"priorityClassName": class}))
}

fn owner() -> Value {
    pod("lab", "p")
}

fn student() -> Value {
    pod("student", "p").label("kubecondo.io/pool", "lab.gpus")
}

#[test]
fn the_classes_follow_the_default_priority_and_go_when_they_are_turned_off() {
    let mut fixture = site(json!({}), "normal");
    let values = |fixture: &Fixture| {
        [Tier::Low, Tier::Normal, Tier::High].map(|tier| {
            fixture
                .world
                .rules
                .priorities
                .0
                .get(tier.class_name())
                .map(|class| class.value)
        })
    };
    assert_eq!(values(&fixture), [Some(-1), Some(0), Some(1)]);
    for (default, expected) in [
        (1000, [Some(999), Some(1000), Some(1001)]),
        (-99, [None, Some(-99), Some(-98)]),
        (
            1_000_000_000,
            [Some(999_999_999), Some(1_000_000_000), None],
        ),
    ] {
        fixture.put(priority_class("site", default).with(json!({"globalDefault": true})));
        assume::classes(&mut fixture.world, fixture.now);
        assert_eq!(values(&fixture), expected);
    }
    fixture.put(settings("{}"));
    let steps = plan_priority_classes(&fixture.world.rules);
    assert!(
        steps.len() == 2
            && steps
                .iter()
                .all(|step| matches!(step, (ManagedClass::Owner(_), PriorityStep::Delete { .. })))
    );
}

#[test]
fn only_a_confined_pod_that_names_no_other_class_gets_one() {
    let mut fixture = site(json!({}), "high");
    fixture.put(priority_class("site", 0).with(json!({"globalDefault": true})));
    let unsteered = || owner().label("kubecondo.io/affinity", "none");
    let pinned = |values: &[&str]| {
        unsteered().terms(json!([{"matchExpressions": [one_of(POOL_LABEL, values)]}]))
    };
    for (pod, expected) in [
        (owner(), "condo-owner"),
        (naming(owner(), "site"), "condo-owner"),
        (owner().tier("high"), "condo-owner-high"),
        (owner().tier("low"), "condo-owner-low"),
        (naming(owner(), "condo-owner-low"), "condo-owner-low"),
        (student(), "condo-owner"),
        (pinned(&["lab.gpus"]), "condo-owner"),
        (pinned(&["lab.gpus", "unclaimed"]), ""),
        (pinned(&["lab.gpus", "lab.future"]), ""),
        (naming(owner(), "urgent"), "urgent"),
        (unsteered(), ""),
        (
            owner()
                .label("kubecondo.io/affinity", "preferred")
                .tier("high"),
            "",
        ),
        (owner().on("shared"), ""),
        (owner().node_name("a"), "condo-owner"),
        (owner().node_name("shared"), ""),
        (pinned(&["lab.gpus"]).node_name("shared"), ""),
        (
            owner().spec(json!({"schedulingGroup": {"podGroupName": "g"}})),
            "",
        ),
        (pod("student", "p"), ""),
        (naming(owner().spot(), "condo-owner"), "spot-low-priority"),
    ] {
        assert_eq!(class(&fixture, &pod), expected, "{pod}");
    }
}

#[test]
fn a_pod_that_could_run_on_a_shared_node_may_not_name_one() {
    let mut fixture = site(json!({}), "high");
    let either = json!([{"matchExpressions": [one_of(POOL_LABEL, &["lab.gpus"])]}, {"matchExpressions": [one_of(HOSTNAME, &["shared"])]}]);
    let loose = [
        pod("guest", "p"),
        owner().label("kubecondo.io/affinity", "preferred"),
        owner().label("kubecondo.io/affinity", "none").terms(either),
        owner().node_name("shared"),
        owner().on("shared"),
    ]
    .map(|pod| naming(pod, "condo-owner"));
    for pod in &loose {
        assert_eq!(
            fixture.review(pod).faults,
            [Fault::OwnerClassUnconfined(Tier::Normal)],
            "{pod}"
        );
    }
    let overflowing = naming(
        owner().cpu("5").label("kubecondo.io/affinity", "overflow"),
        "condo-owner",
    );
    assert!(
        fixture.admit(&overflowing)["spec"]["schedulingGates"].is_array(),
        "the queue charges it"
    );
    for yaml in [
        "{admission: {mode: Warn}, ownerClasses: {enabled: true}}",
        "{admission: {mode: Warn}}",
    ] {
        fixture.put(settings(yaml));
        assert!(loose.iter().all(|pod| class(&fixture, pod).is_empty()));
        let padding: Vec<_> = (0..1001)
            .map(|index| exists(&format!("key-{index}")))
            .collect();
        assert_eq!(
            class(
                &fixture,
                &naming(owner(), "condo-owner").spec(json!({"tolerations": padding}))
            ),
            ""
        );
    }
}

#[test]
fn a_tier_above_a_limit_is_refused_if_asked_for_and_clamped_if_it_is_the_default() {
    let high = json!({"priority": {"default": "high"}});
    let mut fixture = site(high.clone(), "high");
    assert_eq!(
        [owner(), student()].map(|pod| class(&fixture, &pod)),
        ["condo-owner-high", "condo-owner"]
    );
    for pod in [
        student().tier("high"),
        naming(student(), "condo-owner-high"),
    ] {
        assert!(
            fixture
                .review(&pod)
                .refusal()
                .unwrap()
                .to_string()
                .contains("priority.memberMax")
        );
    }
    fixture.put(pool("lab", "gpus").spec(json!({"priority": {"memberMax": "low"}})));
    assert_eq!(class(&fixture, &student()), "condo-owner-low");
    let escaping = fixture.review(&student().on("a").label("kubecondo.io/affinity", "none"));
    let unsteered = pod("student", "p").tolerating(equal(POOL_TAINT, "lab.gpus"));
    fixture.put(ready_node("shared"));
    assert_eq!(
        class(&fixture, &unsteered.clone().on("a")),
        "condo-owner-low"
    );
    for decision in [escaping, fixture.review(&unsteered)] {
        assert!(decision.mutations().contains(&Mutation::Fence(Vec::new())));
        assert_mentions(&decision.warnings[0].to_string(), &["only the tier low"]);
    }

    let fixture = site(high, "normal");
    assert_eq!(class(&fixture, &owner()), "condo-owner");
    assert!(
        fixture
            .review(&owner().tier("high"))
            .refusal()
            .unwrap()
            .to_string()
            .contains("limits.maxPriority")
    );
    assert!(
        fixture
            .status("lab", "gpus")
            .0
            .to_string()
            .contains("does not allow the tier high")
    );
    assert!(matches!(
        *fixture.review(&owner().tier("urgent")).faults,
        [Fault::BadLabel { .. }]
    ));
}

#[test]
fn a_tier_with_no_room_above_the_guests_is_refused_and_the_pool_says_so() {
    let mut fixture = site(json!({"priority": {"default": "low"}}), "normal");
    fixture.remove(&priority_class("spot-low-priority", -100));
    fixture.put(settings(
        "{spotPriority: -1, ownerClasses: {enabled: true}}",
    ));
    assume::classes(&mut fixture.world, fixture.now);
    assert!(matches!(
        *fixture.review(&owner().tier("low")).faults,
        [Fault::TierUnusable {
            problem: TierProblem::NoRoom { .. },
            ..
        }]
    ));
    assert!(matches!(
        *fixture.review(&owner()).warnings,
        [Warning::TierUnusable { .. }]
    ));
    assert_eq!(class(&fixture, &owner()), "condo-owner");
    assert!(
        fixture
            .status("lab", "gpus")
            .0
            .to_string()
            .contains("The tier low is refused")
    );
}

#[test]
fn with_the_setting_off_nothing_changes_even_for_a_site_with_a_class_of_that_name() {
    let mut fixture = Fixture::dedicated(json!({"priority": {"default": "low"}}), &[]);
    fixture.put(priority_class("condo-owner", 7));
    fixture.put(grant("g", &["a"], &["lab"]).spec(json!({"limits": {"maxPriority": "high"}})));
    let plain = fixture.admit(&owner());
    assert!(
        plain["spec"]["priorityClassName"].is_null() && plain["metadata"] == owner()["metadata"]
    );
    assert_eq!(
        fixture.admit(&owner().tier("anything"))["spec"],
        plain["spec"]
    );
    for pod in [owner(), pod("guest", "p")] {
        assert_eq!(class(&fixture, &naming(pod, "condo-owner")), "condo-owner");
    }
    assert_eq!(plan_priority_classes(&fixture.world.rules), []);
}

#[test]
fn the_status_names_the_agents_that_the_high_tier_could_preempt() {
    let mut fixture = site(json!({}), "high");
    for (name, priority) in [("exporter", 0), ("driver", 2_000_000_000)] {
        let set = pod("monitoring", name)
            .tolerating(exists(POOL_TAINT))
            .into_workload("DaemonSet");
        fixture.put(set.clone());
        fixture.put(daemon_pod(
            pod("monitoring", name).spec(json!({"priority": priority})),
            fixture.get(&set),
            "a",
        ));
    }
    let agents = |fixture: &Fixture| fixture.status("lab", "gpus").0["preemptibleAgents"].clone();
    assert_eq!(
        agents(&fixture),
        json!([{"kind": "DaemonSet", "namespace": "monitoring", "name": "exporter"}])
    );
    fixture.put(grant("g", &["a"], &["lab"]).spec(json!({"limits": {"maxPriority": "normal"}})));
    assert!(agents(&fixture).is_null());
}

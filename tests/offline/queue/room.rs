//! Where a pod goes, who leaves for it, and what is left to the scheduler.

use super::*;
use crate::devices::*;

#[test]
fn small_pods_of_the_whole_group_fill_one_node_and_guests_keep_off_it() {
    let mut site = Site::new(&[8; 4], json!({}));
    for index in 0..4 {
        let notebook = pod(["lab", "student"][index % 2], &format!("n{index}")).gpus(1);
        site.run(&notebook.label("kubecondo.io/pool", "lab.gpus"));
        assert_eq!(site.node_of(&format!("n{index}")), Some("a"));
    }
    site.run(&guest("visitor", 1));
    assert_eq!(site.node_of("visitor"), Some("b"));
}

#[test]
fn a_pods_preference_and_the_pools_spread_come_before_packing() {
    let mut site = Site::new(&[8; 3], json!({"placement": {"strategy": "Spread"}}));
    for name in ["x", "y", "z"] {
        site.submit(&owner(name, 1));
    }
    site.settle();
    assert_eq!(
        ["x", "y", "z"].map(|name| site.node_of(name).unwrap()),
        ["a", "b", "c"]
    );
    let preferred =
        json!([{"weight": 50, "preference": {"matchExpressions": [one_of(HOSTNAME, &["c"])]}}]);
    site.run(
        &owner("choosy", 1).spec(json!({"affinity": {"nodeAffinity": {PREFERRED: preferred}}})),
    );
    assert_eq!(site.node_of("choosy"), Some("c"));
}

#[test]
fn the_guests_that_lose_the_least_work_leave_before_the_owner_is_released() {
    let mut site = Site::new(&[4, 4], json!({}));
    site.run(&guest("old", 4));
    site.pass(72 * 3600);
    for index in 0..4 {
        site.run(&guest(&format!("young-{index}"), 1));
    }
    site.pass(60);
    site.submit(&owner("owner", 4));
    site.round();
    assert_eq!(site.reason("owner"), "MakingRoom");
    assert!(taints(site.get(&node("b"))).concat().contains(CLOSED_TAINT));
    site.submit(&guest("late", 1));
    assert_eq!(site.settle(), ["owner"]);
    assert_eq!(site.evicted, ["young-0", "young-1", "young-2", "young-3"]);
    assert!(!taints(site.get(&node("b"))).concat().contains(CLOSED_TAINT));
}

#[test]
fn guests_leave_before_a_lower_tier_which_leaves_before_a_higher_and_equals_stay() {
    let mut site = Site::new(&[3], json!({}));
    for pod in [
        owner("normal", 1),
        owner("low", 1).tier("low"),
        guest("visitor", 1),
    ] {
        site.run(&pod);
    }
    for index in 0..4 {
        site.submit(&owner(&format!("high-{index}"), 1).tier("high"));
        site.settle();
    }
    assert_eq!(site.evicted, ["visitor", "low", "normal"]);
    assert_eq!(site.line(), ["high-3"]);
}

#[test]
fn a_lower_tier_gives_up_its_devices() {
    let mut site = Site::new(&[0], json!({}));
    let template = claim_template("lab", "one", &[wants(GPU, 1)]);
    for object in [device_class(GPU), gpus("a", 1), template.clone()] {
        site.put(object);
    }
    let low = using(pod("lab", "low").tier("low"), &template);
    site.submit(&low);
    site.submit(&using(pod("lab", "second").tier("low"), &template));
    site.round();
    assert_eq!(site.line(), ["second"]);
    let held =
        claim("lab", "held", &[wants(GPU, 1)]).with(allocation("a", &[0], &[site.get(&low)]));
    site.put(held);
    site.run(&using(pod("lab", "normal"), &template));
    assert_eq!(site.evicted, ["low"]);
}

#[test]
fn nobody_leaves_for_a_pod_that_never_preempts_or_may_lack_its_volume() {
    let mut site = Site::new(&[1], json!({}));
    site.put(priority_class("patient", 0).with(json!({"preemptionPolicy": "Never"})));
    site.run(&guest("visitor", 1));
    site.submit(
        &owner("patient", 1)
            .class("patient")
            .spec(json!({"preemptionPolicy": "Never"})),
    );
    site.submit(&owner("unbound", 1).spec(
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "typo"}}]}),
    ));
    site.think();
    assert!(site.plan.rooms.is_empty());
    assert_eq!(site.plan.starts[0].members[0].pod.name, "unbound");
}

#[test]
fn what_could_never_fit_or_has_another_scheduler_is_confined_and_left_to_it() {
    let mut site = Site::new(&[1], json!({"queue": {"holdAfterSeconds": 0}}));
    site.run(&owner("running", 1));
    site.submit(&owner("huge", 2));
    site.submit(&owner("volcano", 1).spec(json!({"schedulerName": "volcano"})));
    site.submit(
        &owner("gated", 1).spec(json!({"schedulingGates": [{"name": "example.org/later"}]})),
    );
    assert_eq!(site.settle(), ["volcano"]);
    site.pass(3);
    assert_eq!(site.settle(), ["huge"]);
    for name in ["huge", "volcano"] {
        assert_eq!(site.named(name).pinned_pools(), ["lab.gpus"]);
    }
    site.end("running");
    site.run(&owner("later", 1));
    assert_eq!(site.reason("gated"), "Gated");
}

#[test]
fn a_released_pod_keeps_its_room_for_30_seconds_even_under_a_new_leader() {
    let mut site = Site::new(&[1], json!({}));
    site.submit(&owner("slow", 1));
    site.submit(&owner("next", 1));
    site.think();
    let member = site.plan.starts[0].members[0].clone();
    assert!(
        site.settle().is_empty(),
        "the cache has yet to show the release"
    );
    site.nominate(&member);
    site.ungate(&member);
    site.memory = QueueMemory::default();
    site.pass(29);
    assert!(site.settle().is_empty());
    site.pass(2);
    assert_eq!(site.settle(), ["next"]);
}

#[test]
fn a_pod_that_waits_with_the_scheduler_has_the_first_call_on_room_but_only_once() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&owner("running", 1));
    let earlier = owner("earlier", 1).tolerating(equal(POOL_TAINT, "lab.gpus"));
    let earlier = unschedulable(earlier, site.now);
    site.put(earlier);
    for name in ["first", "second"] {
        site.submit(&owner(name, 1));
    }
    site.end("running");
    assert!(site.settle().is_empty());
    site.pass(31);
    assert_eq!(site.settle(), ["first"]);
    site.end("first");
    assert_eq!(site.settle(), ["second"]);
}

#[test]
fn a_pod_whose_release_is_refused_holds_nobody_up() {
    let mut site = Site::new(&[1], json!({}));
    site.submit(&owner("refused", 1));
    site.submit(&owner("next", 1));
    site.think();
    let (member, now) = (site.plan.starts[0].members[0].clone(), site.now);
    site.nominate(&member);
    site.memory.note_failure(&member.uid, true, now);
    assert_eq!(site.settle(), ["next"]);
    assert_eq!(site.reason("refused"), "ReleaseFailed");
    assert!(site.named("refused").scheduling().release.is_none());
}

#[test]
fn a_passing_error_costs_a_pod_its_room_only_if_it_lasts() {
    let mut site = Site::new(&[1], json!({}));
    site.submit(&owner("unlucky", 1));
    site.submit_as("bo", &owner("next", 1));
    for _ in 0..32 {
        site.think();
        let (member, now) = (site.plan.starts[0].members[0].clone(), site.now);
        assert_eq!(member.pod.name, "unlucky");
        site.nominate(&member);
        site.memory.note_failure(&member.uid, false, now);
        assert!(site.memory.has_failures(now));
        site.think();
        if !site.plan.starts.is_empty() {
            break;
        }
        assert!(site.plan.withdrawals.is_empty());
        site.pass(1);
    }
    assert_eq!(site.plan.starts[0].members[0].pod.name, "next");
    site.pass(60);
    assert!(
        !site.memory.has_failures(site.now),
        "the queue has not stalled"
    );
}

#[test]
fn the_line_outlasts_a_restart_of_the_device_plugin_and_a_pool_that_is_made_again() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&owner("running", 1));
    for name in ["first", "second"] {
        site.submit(&owner(name, 1));
    }
    for _ in 0..2 {
        site.pass(3600);
        site.put(machine("a", 0));
        site.settle();
        site.pass(300);
        assert!(site.settle().is_empty());
        assert_eq!(site.reason("second"), "NeverFits");
        site.put(machine("a", 1));
        assert!(site.settle().is_empty());
    }
    site.remove(&pool("lab", "gpus"));
    assert!(site.settle().is_empty());
    site.pass(600);
    assert_eq!(site.settle(), ["first", "second"]);
    let terms = terms(site.stored("first")).to_string();
    assert!(
        terms.contains("lab.gpus") && terms.contains("DoesNotExist"),
        "{terms}"
    );
}

#[test]
fn a_missing_claim_is_no_way_past_the_line() {
    let mut site = Site::new(&[1], json!({}));
    site.put(device_class(GPU));
    let template = claim_template("lab", "later", &[wants(GPU, 1)]);
    site.submit(&using(pod("lab", "claiming"), &template));
    let volumes =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "typo"}}]});
    for name in ["first", "second"] {
        site.submit(&owner(name, 1).spec(volumes.clone()));
    }
    site.think();
    let member = site.plan.starts[0].members[0].clone();
    site.nominate(&member);
    site.ungate(&member);
    let mut refused = unschedulable(site.stored("first").clone(), site.now);
    refused["status"]["conditions"][0]["message"] =
        json!("0/1 nodes are available: persistentvolumeclaim \"typo\" not found.");
    refused["status"]["conditions"]
        .as_array_mut()
        .unwrap()
        .push(member.release.condition());
    site.put(refused);
    site.pass(60);
    assert!(site.settle().is_empty());
    assert_eq!(
        ["claiming", "second"].map(|name| site.reason(name)),
        ["ClaimMissing"; 2]
    );
    site.end("first");
    assert_eq!(site.settle(), ["second"]);
}

#[test]
fn no_pod_is_left_waiting_for_a_pool_or_a_queue_that_has_gone() {
    let full = || {
        let mut site = Site::new(&[1], json!({}));
        site.run(&owner("running", 1));
        site.submit(&owner("waiting", 1).tolerating(keyless()));
        assert!(site.settle().is_empty());
        site
    };
    let mut site = full();
    site.put(settings(
        "{releaseDelaySeconds: 0, ownerClasses: {enabled: true}}",
    ));
    assert_eq!(site.settle(), ["waiting"]);
    assert_eq!(site.named("waiting").pinned_pools(), ["lab.gpus"]);

    let mut site = full();
    site.remove(&pool("lab", "gpus"));
    site.put(machine("shared", 1));
    assert_eq!(site.settle(), ["waiting"]);
    assert_eq!(site.node_of("waiting"), Some("shared"));
    assert!(
        terms(site.stored("waiting"))
            .to_string()
            .contains("DoesNotExist"),
        "it is fenced"
    );
}

//! Nothing that a user does to a pod keeps it on another group's node.

use kube::api::Patch;

use crate::lab::*;

/// Grows an annotation until the store takes not one byte more.
fn pad(lab: &Lab, pod: &Value) {
    let client = lab.client_as("guest", &[]);
    let fits = |length: usize| {
        let patch = json!({"metadata": {"annotations": {"padding": "x".repeat(length)}}});
        block_on(client.change(at(pod), Patch::Merge(patch))).is_ok()
    };
    let (mut length, mut step) = (0, 1 << 17);
    while step > 0 {
        length += if fits(length + step) { step } else { 0 };
        step /= 2;
    }
    assert!((1..200_000).contains(&length), "it took {length} bytes");
}

fn large(pod: Value) -> Value {
    pod.container(json!({"args": ["x".repeat(1_450_000)]}))
}

#[test]
fn a_padded_guest_is_refused_and_one_that_exists_is_removed() {
    let lab = Lab::new();
    let guest = |name| {
        pod("guest", name)
            .spot_class()
            .tolerating(exists(POOL_TAINT))
            .on("a")
            .cpu("3")
            .grace(1)
    };
    assert!(
        lab.create_as_user(&large(guest("p")))
            .unwrap_err()
            .contains("512 KiB")
    );
    let small = lab.create_as_user(&guest("small").on("b")).unwrap();
    let labels: Value = (0..8000)
        .map(|index| (format!("k{index}"), "x".repeat(60)))
        .collect();
    let grow = Patch::Merge(json!({"metadata": {"labels": labels}}));
    let refusal = block_on(lab.client_as("guest", &[]).change(at(&small), grow)).unwrap_err();
    assert!(refusal.reason().contains("512 KiB"), "{refusal}");

    lab.set("admission.mode=Warn");
    let padded = lab.running(&until_some("it is admitted", || {
        lab.create_as_user(&large(guest("padded"))).ok()
    }));
    pad(&lab, &padded);
    let departures = Departures::watch(&lab);
    lab.served(&lab.create(&pod("lab-a", "owner").cpu("3")), 1);
    let last = departures.of(&padded).pod;
    assert!(is(&last, "DisruptionTarget", "True"));
    // Once Condo has taken the padding away, the scheduler's next try can be the first to get through.
    let is_preempted =
        condition(&last, "DisruptionTarget").unwrap()["reason"] == "PreemptionByScheduler";
    lab.event(
        &padded,
        if is_preempted {
            "PreemptedFromPool"
        } else {
            "Evicted"
        },
    );
}

#[test]
fn a_padded_bystander_gets_its_whole_notice_and_then_leaves() {
    let lab = Lab::with_nodes();
    let padded = lab.launch(&large(pod("guest", "padded").on("a").grace(1)));
    pad(&lab, &padded);
    let (departures, began) = (Departures::watch(&lab), Timestamp::now());
    lab.dedicate();
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 6}}),
    );
    lab.wait_metric("condo_pool_pods_under_notice", &["lab-a.gpus"], 1.0);
    lab.event(&padded, "EvictionNotice");
    assert!(departures.of(&padded).seen >= began + seconds(6));
    lab.wait_condition(pool_a(), "Drained", "Drained");
}

#[test]
fn a_room_that_cannot_be_cleared_gives_way_to_another_node() {
    let lab = Lab::with_nodes();
    lab.spoil();
    lab.create(&grant("lab-a", &["a", "b"], &["lab-a"]));
    lab.ready(at(&lab.create(&pool("lab-a", "gpus"))));
    let admission = |kind| object("admissionregistration.k8s.io/v1", kind, "", "immortal");
    let deletes = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]});
    lab.create(&admission("ValidatingAdmissionPolicy").spec(json!({"matchConstraints": {"resourceRules": [deletes]}, "validations": [{"expression": "request.name != 'immortal'"}]})));
    lab.create(
        &admission("ValidatingAdmissionPolicyBinding")
            .spec(json!({"policyName": "immortal", "validationActions": ["Deny"]})),
    );
    // The scheduler preempts for neither owner nor guest of this priority, and the smaller guest is the cheaper.
    lab.create(&priority_class("level", -100));
    let guest = |name, node, cores| pod("guest", name).spot().on(node).cpu(cores).grace(1);
    let mortal = lab.launch(&guest("mortal", "b", "4"));
    let immortal = lab.launch(&guest("immortal", "a", "2"));
    let owner = lab.create(&pod("lab-a", "owner").class("level").cpu("3"));
    lab.deadline(&immortal, "Reclaimed");
    assert_eq!(lab.running(&owner)["spec"]["nodeName"], "b");
    assert!(lab.get(at(&mortal)).is_null());
    lab.wait_taints("a", &[A_TAINT]);
}

#[test]
fn a_daemon_set_that_takes_gpus_is_no_agent_and_an_unchecked_one_keeps_the_pool_from_being_drained()
{
    let lab = Lab::empty();
    lab.join(&gpu_node("a", 8));
    let set = |name: &str, pod: Value| {
        pod.with(json!({"metadata": {"name": name}}))
            .gpus(2)
            .grace(1)
            .into_workload("DaemonSet")
    };
    let hog = lab.create_as_user(&set("hog", pod("guest", ""))).unwrap();
    let unchecked = lab.create(&set("unchecked", pod("guest", "").tolerating(keyless())));
    let [hog, spared] = [&hog, &unchecked].map(|set| lab.pods_of(set, 1).remove(0));
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    lab.create(
        &pool("lab-a", "gpus")
            .spec(json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 1}})),
    );
    lab.wait(at(&hog), "is gone", Value::is_null);
    let pool = lab.wait_condition(pool_a(), "Drained", "Occupied");
    assert_mentions(
        text(&condition(&pool, "Drained").unwrap()["message"]),
        &["guest/unchecked"],
    );
    lab.assert_undisturbed(&spared);
    lab.delete(at(&unchecked));
    lab.wait_condition(pool_a(), "Drained", "Drained");
}

//! Whatever goes wrong while a pod waits, it starts in the end.

use kube_condo::sandbox::OFFLINE;

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// Has the API server refuse one of the two writes of a release, for the pod of this name.
fn block(lab: &Lab, resource: &str, name: &str) -> [Value; 2] {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [resource]});
    let policy = object(ADMISSION, "ValidatingAdmissionPolicy", "", "block").spec(json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": format!("!(object.metadata.name in ['{name}', 'canary'])"), "message": "blocked by the test"}],
    }));
    let binding = object(ADMISSION, "ValidatingAdmissionPolicyBinding", "", "block")
        .spec(json!({"policyName": "block", "validationActions": ["Deny"]}));
    let blockers = [policy, binding].map(|object| lab.create(&object));
    until("it is in force", || is_blocked(lab));
    blockers
}

fn is_blocked(lab: &Lab) -> bool {
    let canary = PODS.at("guest", "canary");
    [canary, canary.subresource("status")]
        .into_iter()
        .any(|target| {
            lab.try_patch(target, json!({}).annotate("note", "x"))
                .is_err()
        })
}

#[test]
fn a_gang_starts_whole_although_the_leader_is_killed_between_any_two_writes_of_its_release() {
    let lab = site(3, 1, json!({}));
    lab.spoil();
    lab.create(&pod("guest", "canary"));
    // First some of it is nominated. Then all of it is, and some is released.
    for (round, resource) in ["pods/status", "pods"].into_iter().enumerate() {
        let blockers = block(&lab, resource, &format!("g{round}-2"));
        let gang = [0, 1, 2].map(|index| {
            lab.create(&owner(&format!("g{round}-{index}"), 1).gang(&format!("g{round}"), 3))
        });
        assert_mentions(
            &lab.event(&gang[2], "ReleaseFailed"),
            &["blocked by the test"],
        );
        until("the queue counts as stalled", || {
            sample(&lab.metrics(), "condo_queue_stalled_seconds", &[]) > Some(0.5)
        });
        lab.stop(Component::Operator);
        assert_eq!(
            gang.iter()
                .filter(|pod| is_queued(&lab.get(at(pod))))
                .count(),
            [3, 1][round]
        );
        for object in &blockers {
            lab.delete(at(object));
        }
        until("it is lifted", || !is_blocked(&lab));
        lab.resume(Component::Operator);
        gang.map(|pod| lab.running(&pod))
            .iter()
            .for_each(|pod| lab.finish(pod));
    }

    // Its room is on record, and the guest has yet to get notice.
    let visitor = lab.launch(&pod("guest", "visitor").gpus(1).spot().on("n0"));
    let blockers = block(&lab, "pods/status", "visitor");
    let owner = lab.create(&owner("owner", 1).on("n0"));
    lab.wait(NODES.named("n0"), "is closed", |node| {
        taints(node).concat().contains(CLOSED_TAINT)
    });
    lab.stop(Component::Operator);
    for object in &blockers {
        lab.delete(at(object));
    }
    lab.resume(Component::Operator);
    lab.running(&owner);
    assert!(lab.get(at(&visitor)).is_null());
    lab.wait_taints("n0", &[A_TAINT]);
}

#[test]
fn a_pod_whose_node_dies_after_its_nomination_takes_another() {
    let lab = site(2, 1, json!({}));
    let visitor = lab.launch(&pod("guest", "visitor").gpus(1).spot().on("n1"));
    lab.stop(Component::Scheduler);
    let owner = lab.create(&owner("owner", 1));
    let released = lab.wait(at(&owner), "is released", |pod| !is_queued(pod));
    assert_eq!(released["status"]["nominatedNodeName"], "n0");
    lab.patch(NODES.named("n0"), json!({}).annotate(OFFLINE, "true"));
    lab.wait(NODES.named("n0"), "is tainted", |node| {
        node.to_string().contains("not-ready")
    });
    lab.resume(Component::Scheduler);
    assert_eq!(lab.running(&owner)["spec"]["nodeName"], "n1");
    assert!(lab.get(at(&visitor)).is_null());
}

#[test]
fn pods_outlast_their_pool_the_setting_and_the_installation() {
    let lab = site(1, 1, json!({}));
    lab.spoil();
    lab.join(&gpu_node("shared", 1));
    let running = lab.launch(&owner("running", 1));
    let orphan = lab.create(&owner("orphan", 1));
    lab.waits("Pod/orphan", "Resources");
    lab.delete(pool_a());
    assert_eq!(lab.running(&orphan)["spec"]["nodeName"], "shared");

    lab.ready(at(&lab.create(&pool("lab-a", "gpus"))));
    until("owners are queued", || {
        is_queued(&lab.dry_run(&owner("probe", 0)).unwrap())
    });
    let next = lab.create(&owner("next", 1));
    lab.waits("Pod/next", "Resources");
    lab.set("queue.enabled=false");
    assert_eq!(lab.placement(&next), None);
    lab.finish(&running);
    lab.running(&next);

    let last =
        [0, 1].map(|index| lab.create(&pod("lab-a", &format!("last-{index}")).gang("short", 3)));
    lab.stop(Component::Operator);
    run(
        lab.sandbox
            .tool("helm")
            .as_std_mut()
            .args(["uninstall", "condo", "-n", "condo-system"]),
        b"",
    )
    .success();
    // The chart runs this in a Job, for which the sandbox has no kubelet.
    let mut hook = std::process::Command::new(env!("CARGO_BIN_EXE_condo-operator"));
    run(
        hook.arg("release-all")
            .env("KUBECONFIG", lab.sandbox.kubeconfig()),
        b"",
    )
    .success();
    for pod in &last {
        assert_eq!(lab.running(pod)["spec"]["nodeName"], "n0");
    }
}

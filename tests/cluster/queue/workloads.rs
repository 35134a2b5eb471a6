//! Pods and controllers that the queue knows only in part.

use super::*;
use crate::support::devices::*;

#[test]
fn a_missing_volume_another_scheduler_and_another_gate_cost_and_block_nobody() {
    let lab = site(1, 2, json!({"queue": {"holdAfterSeconds": 0}}));
    let visitor = lab.launch(&pod("guest", "visitor").gpus(2).spot());
    let unbound = lab.create(&owner("unbound", 2).spec(
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "typo"}}]}),
    ));
    assert_eq!(lab.placement(&unbound), None);
    let foreign = lab.create(&owner("foreign", 2).spec(json!({"schedulerName": "other"})));
    assert!(terms(&lab.wait(at(&foreign), "is released", |pod| !is_queued(pod))).is_array());
    let gated = lab
        .create_as_user(
            &owner("gated", 1).spec(json!({"schedulingGates": [{"name": "example.org/later"}]})),
        )
        .unwrap();
    lab.waits("Pod/gated", "Gated");
    lab.assert_undisturbed(&visitor);

    lab.launch(&owner("plain", 1));
    let lift = json!([{"op": "remove", "path": "/spec/schedulingGates/0"}]);
    block_on(lab.client_as("lab-a", &[]).edit(at(&gated), lift)).unwrap();
    lab.running(&gated);
}

#[test]
fn owners_with_claims_get_the_devices_of_guests_and_lower_tiers_and_then_wait_their_turn() {
    let lab = site(1, 0, json!({}));
    lab.enable_classes();
    let [ours, theirs] =
        ["lab-a", "guest"].map(|namespace| claim_template(namespace, "one", &[wants(GPU, 1)]));
    for object in [&device_class(GPU), &gpus("n0", 2), &ours, &theirs] {
        lab.create(object);
    }
    let earlier = [
        using(pod("guest", "visitor").spot(), &theirs),
        using(pod("lab-a", "low").tier("low"), &ours),
    ]
    .map(|pod| lab.launch(&pod));
    let sweep = lab
        .create_as_user(&job(using(pod("lab-a", "sweep"), &ours), 3))
        .unwrap();
    let running = lab.running_of(&sweep, 2);
    assert!(earlier.iter().all(|pod| lab.get(at(pod)).is_null()));
    assert_eq!(lab.waits("Job/sweep", "Resources")["requests"][GPU], 1.0);
    lab.finish(&running[0]);
    until("the third runs", || {
        lab.running_of(&sweep, 2)
            .iter()
            .all(|pod| pod["metadata"]["name"] != running[0]["metadata"]["name"])
    });
}

#[test]
fn a_deployment_and_a_stateful_set_roll_on_a_full_pool() {
    let lab = site(1, 4, json!({}));
    let rolling = json!({"replicas": 2, "strategy": {"rollingUpdate": {"maxUnavailable": 1}}});
    let workloads = [
        owner("web", 1).into_workload("Deployment").spec(rolling),
        owner("store", 1)
            .into_workload("StatefulSet")
            .spec(json!({"replicas": 2})),
    ];
    for workload in &workloads {
        lab.pods_of(&lab.create_as_user(workload).unwrap(), 2);
    }
    for workload in &workloads {
        lab.patch(
            at(workload),
            json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}),
        );
    }
    for workload in &workloads {
        until("it has rolled", || {
            lab.pods_of(workload, 2)
                .iter()
                .all(|pod| pod["metadata"]["labels"]["version"] == "2")
        });
    }
}

use kube::api::Patch;

use super::*;

#[test]
fn a_user_cannot_lift_the_gate_or_change_whose_turn_it_is_even_in_an_outage() {
    let lab = site(1, 1, json!({}));
    let running = lab.running(&lab.create_as_user(&owner("running", 1)).unwrap());
    let waiting = lab
        .create_as_user(&owner("waiting", 1).annotate(USER, "somebody"))
        .unwrap();
    assert_eq!(waiting["metadata"]["annotations"][USER], "lab-a");
    let mut named = owner("named", 0).into_workload("Deployment");
    named["spec"]["template"]["metadata"]["annotations"] = json!({USER: "somebody"});
    assert_mentions(
        &lab.create_as_user(&named).unwrap_err(),
        &["names somebody else"],
    );

    lab.stop(Component::Operator);
    let user = lab.client_as("lab-a", &[]);
    let edit = |pod: &Value, patch| {
        block_on(user.change(at(pod), Patch::Merge(patch))).map_err(|error| error.reason())
    };
    for (pod, patch, words) in [
        (
            &waiting,
            json!({"spec": {"schedulingGates": null}}),
            "when it is the pod's turn",
        ),
        (
            &waiting,
            json!({}).annotate(USER, "somebody"),
            "for Condo to write",
        ),
        (
            &running,
            json!({"metadata": {"annotations": null}}),
            "for Condo to write",
        ),
        (
            &running,
            json!({}).gang("pair", 2),
            "only while the pod waits",
        ),
    ] {
        assert_mentions(&edit(pod, patch).unwrap_err(), &[words]);
    }
    edit(&waiting, json!({}).label("note", "x").annotate("note", "x")).unwrap();
    let self_gated =
        owner("forged", 1).spec(json!({"schedulingGates": [{"name": "kubecondo.io/queue"}]}));
    assert_mentions(&lab.refusal(&self_gated), &["failed calling webhook"]);

    assert_mentions(
        &plugin(&lab, "queue --release-all -n lab-a --as lab-a", "").err,
        &["only an admin"],
    );
    assert_eq!(
        plugin(&lab, "queue --release-all", "").success(),
        "1 pod released\n"
    );
    assert_eq!(
        *terms(&lab.get(at(&waiting))),
        json!([{"matchExpressions": [one_of(POOL_LABEL, &["lab-a.gpus"])]}])
    );
    lab.finish(&running);
    lab.running(&waiting);
}

#[test]
fn bad_gang_labels_are_refused_at_apply_and_a_job_can_be_applied_again() {
    let lab = site(1, 2, json!({}));
    let apply = |flags: &[&str], object: &Value| {
        lab.kubectl(
            &[&["apply", "--as=lab-a", "-f", "-"], flags].concat(),
            &object.to_string(),
        )
    };
    for (size, pods, words) in [
        ("0", 2, "from 1 to 2000"),
        ("two", 2, "from 1 to 2000"),
        ("3", 2, "set parallelism to at least 3"),
    ] {
        assert_mentions(
            &apply(&[], &job(owner("bad", 1).label(GANG_SIZE, size), pods)).err,
            &[words],
        );
    }
    for (name, flags) in [("client", &[][..]), ("server", &["--server-side"])] {
        let sound = job(owner(name, 0).label(GANG_SIZE, "2"), 2);
        apply(flags, &sound).success();
        lab.running_of(&sound, 2);
        let before = lab.get(at(&sound))["spec"].take();
        apply(flags, &sound).success();
        assert_eq!(lab.get(at(&sound))["spec"], before);
    }
    lab.create(&job(owner("huge", 2).label(GANG_SIZE, "2"), 2));
    assert_mentions(
        text(&lab.waits("Job/huge", "NeverFits")["message"]),
        &["make it smaller"],
    );
    let odd = [2, 3].map(|size| lab.create(&owner(&format!("odd-{size}"), 1).gang("odd", size)));
    lab.waits("Gang/odd", "GangInvalid");
    lab.finish(&lab.launch(&owner("passer", 2)));
    lab.kubectl(
        &[
            "label",
            "--as=lab-a",
            "-n",
            "lab-a",
            "pod",
            "odd-3",
            "--overwrite",
            "kubecondo.io/gang-size=2",
        ],
        "",
    )
    .success();
    for pod in &odd {
        drop(lab.running(pod));
    }
}

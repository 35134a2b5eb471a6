//! What each class of pod is given, and which pods reach the webhook at all.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{lab::*, support::direct};

fn own_tolerations() -> [Value; 2] {
    [
        equal(POOL_TAINT, "lab-a.gpus"),
        equal(CLOSED_TAINT, "lab-a.gpus"),
    ]
}

fn in_pool() -> Value {
    one_of(POOL_LABEL, &["lab-a.gpus"])
}

/// The webhook's patch for a pod, applied. `None` if there is no patch.
fn mutate(lab: &Lab, pod: &Value) -> Option<Value> {
    let (_, answer) = direct::call(lab, direct::review(pod).to_string().as_bytes());
    let response = &serde_json::from_str::<Value>(&answer).unwrap()["response"];
    assert_eq!(response["allowed"], true, "{response}");
    let patch: json_patch::Patch =
        serde_json::from_slice(&STANDARD.decode(response["patch"].as_str()?).unwrap()).unwrap();
    let mut pod = pod.clone();
    json_patch::patch(&mut pod, &patch).unwrap();
    Some(pod)
}

#[test]
fn a_spot_pod_gets_low_priority_and_tolerates_every_pool() {
    let lab = Lab::new();
    for namespace in ["guest", "lab-a"] {
        let plain = pod(namespace, "p");
        for pod in [
            plain.clone().spot(),
            plain.clone().spot_class(),
            plain.spot_class().tolerating(exists(POOL_TAINT)),
        ] {
            let stored = lab.dry_run(&pod).unwrap();
            assert_eq!(
                (
                    &stored["spec"]["priorityClassName"],
                    &stored["spec"]["priority"]
                ),
                (&json!("spot-low-priority"), &json!(-100))
            );
            assert_eq!(tolerations(&stored), [exists(POOL_TAINT)]);
            assert!(stored["spec"]["affinity"].is_null());
        }
    }
}

#[test]
fn an_owner_lands_on_its_pool() {
    let lab = Lab::new();
    for pod in [
        pod("lab-a", "plain"),
        pod("lab-a", "explicit").tolerating(equal(POOL_TAINT, "lab-a.gpus")),
    ] {
        let owner = lab.launch(&pod);
        assert_eq!(tolerations(&owner), own_tolerations());
        assert_eq!(*terms(&owner), json!([{"matchExpressions": [in_pool()]}]));
        assert_eq!(owner["spec"]["nodeName"], "a");
    }
}

#[test]
fn a_regular_pod_is_unchanged_and_kept_off() {
    let lab = Lab::new();
    let regular = lab.launch(&pod("guest", "regular"));
    assert!(tolerations(&regular).is_empty() && regular["spec"]["affinity"].is_null());
    assert_eq!(regular["spec"]["nodeName"], "shared");
    for node in ["a", "b"] {
        assert_eq!(
            lab.placement(&lab.create(&pod("guest", node).on(node))),
            None
        );
    }
}

#[test]
fn an_owner_keeps_its_own_tolerations_and_each_of_its_terms() {
    let lab = Lab::new();
    let (room, name) = (one_of("room", &["1"]), one_of("metadata.name", &["a"]));
    let written = json!([{"matchExpressions": [room]}, {"matchFields": [name]}, {}]);
    let owner = lab.launch(&pod("lab-a", "p").tolerating(exists("gpu")).terms(written));
    assert_eq!(
        tolerations(&owner),
        [[exists("gpu")].as_slice(), &own_tolerations()].concat()
    );
    let narrowed = json!([{"matchExpressions": [room, in_pool()]}, {"matchFields": [name], "matchExpressions": [in_pool()]}, {}]);
    assert_eq!(*terms(&owner), narrowed);
    let bare = mutate(&lab, &pod("lab-a", "bare")).unwrap();
    assert_eq!(tolerations(&bare), own_tolerations());
}

#[test]
fn a_second_pass_changes_nothing_and_unknown_fields_survive() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"placement": {"strategy": "BinPack"}}));
    let future = json!({"matchExpressions": [one_of("room", &["1"])], "future": "kept"});
    let odd = |pod: Value| {
        let pod = pod.tolerating(json!({"key": "x", "operator": "Exists", "future": "kept"}));
        pod.terms(json!([future]))
            .spec(json!({"future": "kept"}))
            .container(json!({"future": "kept"}))
    };
    let loose = pod("lab-a", "p")
        .label("kubecondo.io/affinity", "preferred")
        .tolerating(keyless());
    for pod in [
        pod("lab-a", "p"),
        pod("guest", "p").spot().grace(999),
        pod("guest", "p").tolerating(keyless()),
        loose,
    ]
    .map(odd)
    {
        let once = mutate(&lab, &pod).unwrap();
        assert_eq!(mutate(&lab, &once), None);
        assert!(
            items(terms(&once))
                .iter()
                .all(|term| term["future"] == "kept")
        );
        assert_eq!(
            once.to_string().matches("kept").count(),
            3 + items(terms(&once)).len()
        );
    }
}

#[test]
fn a_deployment_stays_as_it_is_in_git() {
    let lab = Lab::new();
    let git = pod("lab-a", "web").into_workload("Deployment");
    lab.apply(&git);
    assert_eq!(
        lab.kubectl(
            &["scale", "-n", "lab-a", "deployment/web", "--replicas=3"],
            ""
        )
        .code,
        0
    );
    assert!(
        lab.pods_of(&git, 3)
            .iter()
            .all(|pod| pod["spec"]["nodeName"] == "a")
    );
    let template = &lab.get(at(&git))["spec"]["template"];
    assert!(tolerations(template).is_empty() && template["spec"]["affinity"].is_null());
    assert_mentions(
        &lab.kubectl(&["apply", "--dry-run=server", "-f", "-"], &git.to_string())
            .out,
        &["unchanged"],
    );
    assert_eq!(lab.list(resource("ReplicaSet").within("lab-a")).len(), 1);
}

#[test]
fn the_api_server_makes_no_call_for_a_regular_pod_and_one_for_the_others() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"memberNamespaces": ["friend"]}));
    let calls = || {
        sample(
            &lab.api_metrics(),
            "apiserver_admission_webhook_request_total",
            &["kubecondo.io"],
        )
        .unwrap()
    };
    for (pod, expected) in [
        (pod("guest", "regular"), 0.0),
        (pod("friend", "silent-member"), 0.0),
        (pod("kube-system", "system").tolerating(keyless()), 0.0),
        (
            pod("openshift-dns", "system").tolerating(exists(POOL_TAINT)),
            0.0,
        ),
        (pod("lab-a", "owner"), 1.0),
        (pod("lab-a", "owner-spot").spot(), 1.0),
        (
            pod("friend", "member").label("kubecondo.io/pool", "lab-a.gpus"),
            1.0,
        ),
        (pod("guest", "by-label").spot(), 1.0),
        (pod("guest", "by-class").spot_class(), 1.0),
        (
            pod("guest", "by-both")
                .spot()
                .tolerating(exists(POOL_TAINT)),
            1.0,
        ),
    ] {
        let before = calls();
        let is_guest = lab.launch(&pod)["spec"]["priorityClassName"] == "spot-low-priority";
        lab.patch(at(&pod), json!({}).label("edited", "yes"));
        // An edit of a guest has its size checked.
        let expected = expected + f64::from(u8::from(is_guest));
        assert!(
            (calls() - before - expected).abs() < 0.5,
            "{}: {} calls",
            at(&pod),
            calls() - before
        );
    }
}

#[test]
fn a_dry_run_leaves_no_trace() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"nodeNames": ["a", "future"]}));
    let writes = || {
        sample(
            &lab.api_metrics(),
            "apiserver_request_total",
            &["dry_run=\"\"", "verb=\"PATCH\"", "group=\"kubecondo.io\""],
        )
    };
    lab.wait(pool_a(), "names the node", |pool| {
        pool["status"]["unavailableNodes"].is_array()
    });
    let lease = kube_condo::cluster::resource::LEASES.at("condo-system", "condo");
    let before = until_some("the operator has written all it has to", || {
        let before = writes();
        lab.wait_renewal(lease);
        lab.wait_renewal(lease);
        (writes() == before).then_some(before)
    });
    assert!(taints(&lab.dry_run(&node("future")).unwrap()).contains(&A_TAINT.to_owned()));
    assert_eq!(
        tolerations(&lab.dry_run(&pod("lab-a", "p")).unwrap()),
        own_tolerations()
    );
    lab.dry_run(&pool("guest", "gpus")).unwrap();
    assert!(
        lab.refusal(&pod("guest", "p").label("kubecondo.io/pool", "gpus"))
            .contains("no such pool")
    );
    assert_eq!(writes(), before);
    let events = resource("Event").within("guest");
    for about in ["involvedObject.name=p", "involvedObject.name=gpus"] {
        assert_eq!(lab.list(events.filtered(about)), [Value::Null; 0]);
    }
}

#[test]
fn a_malformed_or_oversized_review_gets_a_clear_answer() {
    let lab = Lab::new();
    let review = |pod: &Value| direct::review(pod).to_string().into_bytes();
    let nested = format!("{{\"request\":{}", "[".repeat(100_000));
    let wrong_type = review(&pod("lab-a", "p").spec(json!({"tolerations": 5})));
    for body in [
        b"".as_slice(),
        b"not json",
        b"{}",
        b"{\"request\":null}",
        b"\xff\xfe",
        nested.as_bytes(),
    ] {
        let (status, answer) = direct::call(&lab, body);
        assert_eq!(status, 400);
        assert_mentions(&answer, &["not a well-formed"]);
    }
    assert_mentions(
        &direct::call(&lab, &wrong_type).1,
        &["\"allowed\":false", "cannot read this pod"],
    );
    let (status, answer) = direct::call(&lab, &vec![b' '; (16 << 20) + 1]);
    assert_eq!(status, 413);
    assert_mentions(&answer, &["16 MiB"]);
    assert!(
        mutate(
            &lab,
            &pod("lab-a", "large").annotate("filler", &"x".repeat(8 << 20))
        )
        .is_some()
    );
}

#[test]
fn warn_mode_turns_refusals_and_fences_into_warnings_and_evicts_no_trespasser() {
    let lab = Lab::new();
    lab.set("admission.mode=Warn");
    let thief = pod("guest", "thief").tolerating(exists(POOL_TAINT)).on("a");
    until("the mode applies", || lab.dry_run(&thief).is_ok());
    assert_mentions(
        &lab.apply(&thief).err,
        &["Warning: Condo would refuse this", "no right"],
    );
    let tolerant = pod("guest", "tolerant").tolerating(keyless()).on("a");
    assert_mentions(&lab.apply(&tolerant).err, &["would be fenced"]);
    let guests = [&thief, &tolerant].map(|pod| lab.running(pod));
    lab.stop(Component::Operator);
    lab.dry_run(&pod("guest", "p").tolerating(exists(POOL_TAINT)))
        .unwrap();
    lab.resume(Component::Operator);

    lab.set("admission.mode=Enforce");
    until("the mode applies", || {
        lab.dry_run(&pod("guest", "p").tolerating(exists(POOL_TAINT)))
            .is_err()
    });
    lab.edit(pool_a(), json!({"spot": {"policy": "Deny"}}));
    for pod in &guests {
        lab.assert_undisturbed(pod);
    }
}

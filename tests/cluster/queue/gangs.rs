use super::*;

fn pair(name: &str) -> Value {
    job(owner(name, 8).label(GANG_SIZE, "2"), 2)
}

#[test]
fn one_of_two_jobs_runs_whole_and_no_guest_leaves_for_half_a_gang() {
    let lab = site(2, 8, json!({"placement": {"affinity": "Overflow"}}));
    let earlier = ["x", "y"].map(|name| lab.launch(&owner(name, 8)));
    let first = lab.create_as_user(&pair("first")).unwrap();
    lab.waits("Job/first", "Resources");
    let second = lab.create_as_user(&pair("second")).unwrap();
    lab.finish(&earlier[0]);
    let visitor = lab.launch(&pod("guest", "visitor").gpus(8).spot());
    lab.waits("Job/second", "Resources");
    lab.assert_undisturbed(&visitor);

    lab.finish(&earlier[1]);
    let running = lab.running_of(&first, 2);
    assert_eq!(lab.waits("Job/second", "Resources")["pods"], 2);
    // One pod succeeds and the other fails. Its replacement needs no partner.
    lab.finish(&running[0]);
    lab.delete(at(&running[1]));
    let replacement = until_some("it is replaced", || {
        let pods = lab.list(
            PODS.within("lab-a")
                .labelled("app=first")
                .filtered("status.phase!=Succeeded"),
        );
        pods.into_iter()
            .find(|pod| pod["metadata"]["name"] != running[1]["metadata"]["name"])
    });
    lab.running_of(&second, 2)
        .iter()
        .for_each(|pod| lab.finish(pod));
    lab.running(&replacement.with(json!({"kind": "Pod"})));
}

/// One of the Job's two pods is done and deleted, and the other is then lost.
fn the_last_replacement_runs(lab: &Lab, job: &Value, ends: impl Fn(&Value), count: &str) {
    let job = lab.create_as_user(job).unwrap();
    let running = lab.running_of(&job, 2);
    ends(&running[0]);
    lab.wait(at(&job), "has counted it", |job| {
        job["status"][count] == 1
            || job["status"][count]
                .as_str()
                .is_some_and(|it| it.len() == 1)
    });
    for pod in &running {
        lab.delete(at(pod));
        lab.wait(at(pod), "is gone", Value::is_null);
    }
    lab.running_of(&job, 1);
}

#[test]
fn a_replacement_does_not_wait_for_partners_that_are_done_and_deleted() {
    let lab = site(1, 6, json!({}));
    let member = |name| owner(name, 2).label(GANG_SIZE, "2");
    let finish = |pod: &Value| lab.finish(pod);
    the_last_replacement_runs(&lab, &job(member("plain"), 2), finish, "succeeded");
    let named = job(member("named").label("kubecondo.io/gang", "named"), 2);
    the_last_replacement_runs(&lab, &named, finish, "succeeded");

    let gives_up = json!({"action": "FailIndex", "onPodConditions": [{"type": "Hopeless"}]});
    let indexed = job(owner("indexed", 1).label(GANG_SIZE, "2"), 2).spec(json!({
        "completionMode": "Indexed",
        "backoffLimitPerIndex": 3,
        "podFailurePolicy": {"rules": [gives_up]},
    }));
    let fail = |pod: &Value| {
        let hopeless = json!({"type": "Hopeless", "status": "True"});
        let status = json!({"status": {"phase": "Failed", "conditions": [hopeless]}});
        lab.patch(at(pod).subresource("status"), status);
    };
    the_last_replacement_runs(&lab, &indexed, fail, "failedIndexes");
}

#[test]
fn a_gang_waits_whole_for_one_members_volume_claim() {
    let lab = site(1, 2, json!({}));
    let claims =
        |name| json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]});
    let gang = |id, claim| {
        let members = [
            owner(&format!("{id}-0"), 1),
            owner(&format!("{id}-1"), 1).spec(claims(claim)),
        ];
        members.map(|pod| lab.create_as_user(&pod.gang(id, 2)).unwrap())
    };
    let members = [gang("late", "data"), gang("odd", "../pods?x")];
    for id in ["Gang/late", "Gang/odd"] {
        assert_eq!(lab.waits(id, "ClaimMissing")["pods"], 2);
    }
    assert!(
        members
            .iter()
            .flatten()
            .all(|pod| is_queued(&lab.get(at(pod))))
    );
    lab.finish(&lab.launch(&owner("behind", 2)));

    let size = json!({"storage": "1Gi"});
    let terms = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    let volume = object("v1", "PersistentVolume", "", "data")
        .spec(terms.clone())
        .spec(json!({"capacity": size, "hostPath": {"path": "/data"}}));
    lab.create(&volume);
    let claim = object("v1", "PersistentVolumeClaim", "lab-a", "data")
        .spec(terms)
        .spec(json!({"resources": {"requests": size}}));
    lab.create(&claim);
    for pod in &members[0] {
        lab.running(pod);
    }
}

#[test]
fn a_borrowing_gang_leaves_whole_and_comes_back_whole() {
    let lab = site(2, 4, json!({}));
    let template = pod("guest", "pair").gpus(4).spot().label(GANG_SIZE, "2");
    let gang = lab
        .create_as_user(
            &template
                .into_workload("Deployment")
                .spec(json!({"replicas": 2})),
        )
        .unwrap();
    let (members, departures) = (lab.running_of(&gang, 2), Departures::watch(&lab));
    let owner = lab.launch(&owner("owner", 1));
    let mut reasons: Vec<_> = members
        .iter()
        .map(|pod| condition(&departures.of(pod).pod, NOTICE).unwrap()["reason"].to_string())
        .collect();
    reasons.sort();
    assert_eq!(reasons, ["\"GangBroken\"", "\"Reclaimed\""]);
    until("both wait", || {
        lab.waits("Deployment/pair", "Resources")["pods"] == 2
    });
    lab.finish(&owner);
    lab.running_of(&gang, 2);
}

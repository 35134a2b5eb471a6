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

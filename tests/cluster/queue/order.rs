use super::*;

#[test]
fn a_labmate_passes_a_flood_and_the_group_sees_its_line_but_a_stranger_only_counts() {
    let lab = site(2, 4, json!({}));
    lab.set("viewer.enabled=true");
    let flood = lab.create_as_user(&job(owner("flood", 1), 60)).unwrap();
    assert_eq!(
        flood["spec"]["template"]["metadata"]["annotations"][USER],
        "lab-a"
    );
    let running = lab.running_of(&flood, 8);
    let small = lab.create_as_user(&labmate("small", 1)).unwrap();

    let shown = until_some("the line is published", || {
        let json = plugin(&lab, "queue -n friend --as friend -o json", "").success();
        let entries = serde_json::from_str::<Value>(&json).unwrap()["queues"][0]["entries"].take();
        (entries[1]["pods"] == 52).then_some(entries)
    });
    let brief = |entry: &Value| {
        json!([
            entry["position"],
            entry["workload"],
            entry["user"],
            entry["requests"][NVIDIA_GPU],
            entry["reason"]
        ])
    };
    assert_eq!(
        items(&shown).iter().map(brief).collect::<Value>(),
        json!([
            [1, "Pod/small", "friend", 1.0, "Resources"],
            [2, "Job/flood", "lab-a", 1.0, "Resources"]
        ])
    );
    assert_mentions(
        &plugin(&lab, "queue -A", "").success(),
        &["lab-a.gpus: 53 pods waiting", "Job/flood", "1 gpu"],
    );
    assert_mentions(
        &plugin(&lab, "explain small -n friend --as friend", "").success(),
        &["Pod/small is number 1 in the line lab-a.gpus"],
    );
    assert_mentions(
        &lab.event(&small, "Queued"),
        &["line lab-a.gpus", "No node has room"],
    );
    lab.wait(pool_a(), "has them waiting", |pool| {
        pool["status"]["waiting"]["pods"][0]["reason"] == "Queued"
    });
    lab.wait_metric("condo_queue_pods", &["lab-a.gpus"], 53.0);
    let outside = until_some("a stranger sees the counts", || {
        Some(plugin(&lab, "queue -A -n guest --as guest", "").success())
            .filter(|text| text.contains("lab-a 52, friend 1"))
    });
    assert!(
        !outside.contains("flood") && !outside.contains("small"),
        "{outside}"
    );

    lab.finish(&running[3]);
    let small = lab.running(&small);
    assert_eq!(
        [
            &small["spec"]["nodeName"],
            &small["metadata"]["annotations"][PLACEMENT]
        ],
        [&running[3]["spec"]["nodeName"], &json!("pool")]
    );
    lab.wait(
        QUEUE_REPORTS.at("lab-a", "lab-a.gpus"),
        "has what was used",
        |report| report["spec"]["recentUse"]["users"]["lab-a"].is_number(),
    );
    lab.wait_metric("condo_queue_stalled_seconds", &[], 0.0);
}

#[test]
fn notebooks_are_packed_and_a_large_pod_is_held_for_and_told_when_it_starts() {
    let lab = site(
        2,
        4,
        json!({"queue": {"holdAfterSeconds": 0, "maxRunSeconds": 7200}}),
    );
    let notebooks =
        [owner("one", 1), labmate("two", 1), owner("three", 1)].map(|pod| lab.launch(&pod));
    assert!(
        notebooks
            .iter()
            .all(|pod| pod["spec"]["nodeName"] == "n0"
                && pod["spec"]["activeDeadlineSeconds"] == 7200)
    );
    lab.launch(&owner("whole", 4));
    let large = lab.create(&owner("large", 4));
    let entry = lab.waits("Pod/large", "Holding");
    let starts: Timestamp = text(&entry["startsBy"]).parse().unwrap();
    assert_eq!(starts, bound_at(&notebooks[2]) + seconds(7230));

    lab.create(&labmate("late", 1));
    lab.waits("Pod/late", "HeldForAnother");
    assert_mentions(
        &lab.refusal(&owner("direct", 1).node_name("n0")),
        &["are waiting for", "nodeSelector"],
    );
    let visitor = lab.launch(&pod("guest", "visitor").gpus(1).spot());
    assert_eq!(visitor["metadata"]["annotations"][PLACEMENT], "borrowed");
    let departures = Departures::watch(&lab);
    for pod in &notebooks {
        lab.finish(pod);
    }
    assert_eq!(lab.running(&large)["spec"]["nodeName"], "n0");
    assert_eq!(
        condition(&departures.of(&visitor).pod, NOTICE).unwrap()["reason"],
        "Reclaimed"
    );
    lab.wait_taints("n0", &[A_TAINT]);
}

//! Shares, the terms of lending, and the history.

use jiff::{ToSpan, tz::TimeZone};
use kube_condo::cluster::resource::{CAPACITY_REPORTS, QUEUE_REPORTS, USAGE_REPORTS};

use crate::{lab::*, plugin::plugin};

fn history(lab: &Lab, pod: &str) -> Value {
    until_some("it is on record", || {
        let printed = plugin(
            lab,
            &format!("history {pod} -n guest --as guest -o json"),
            "",
        )
        .success();
        serde_json::from_str::<Value>(&printed).unwrap()["departures"]
            .get(0)
            .cloned()
    })
}

#[test]
fn a_lender_gets_past_a_hog_and_still_gives_way_to_owners_and_regular_pods() {
    let lab = Lab::empty();
    for name in ["a", "shared"] {
        lab.join(&gpu_node(name, 4));
    }
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    lab.ready(at(&lab.create(
        &pool("lab-a", "gpus").spec(json!({"eviction": {"tolerationSeconds": 1}})),
    )));
    let yesterday = Timestamp::now().to_zoned(TimeZone::UTC).date() - 1.day();
    let ledger = lab.create(&lent_on(yesterday, "friend", "gone", 90));
    lab.set("earnedSpot.enabled=true,earnedSpot.minRunSeconds=1");
    lab.wait(
        CAPACITY_REPORTS.named("cluster"),
        "has the share",
        |report| report["spec"]["shares"]["friend"]["share"][NVIDIA_GPU] == 4.0,
    );
    let lender = |name: &str| pod("friend", name).gpus(4).spot();
    until("the webhook has it", || {
        lab.dry_run(&lender("p")).is_ok_and(|pod| is_queued(&pod))
    });

    let hog = pod("guest", "hog")
        .gpus(1)
        .spot()
        .into_workload("Deployment")
        .spec(json!({"replicas": 20}));
    lab.create(&hog);
    until_some("the hog has every GPU", || {
        let pods = lab.list(PODS.within("guest"));
        (pods.len() == 20
            && pods
                .iter()
                .filter(|pod| pod["status"]["phase"] == "Running")
                .count()
                == 8)
            .then_some(pods)
    });
    let earned = lab.launch(&lender("within"));
    let beyond = lab.create(&lender("beyond"));
    assert_eq!(
        [&earned, &beyond].map(|pod| &pod["spec"]["priority"]),
        [-100; 2]
    );
    lab.wait(
        QUEUE_REPORTS.at("friend", "guests"),
        "has it wait",
        |report| report["spec"]["entries"][0]["workload"] == "Pod/beyond",
    );
    let victim = history(&lab, "deployment/hog");
    assert_eq!(
        [&victim["reason"], &victim["gaveWayTo"], &victim["node"]],
        [
            &json!("OverShare"),
            &json!("friend"),
            &earned["spec"]["nodeName"]
        ]
    );
    let explained = plugin(
        &lab,
        &format!("explain {} -n guest --as guest", text(&victim["pod"])),
        "",
    );
    assert_mentions(
        &explained.success(),
        &[
            "of Deployment/hog",
            "OverShare",
            "a guest on node a",
            "gave way to group friend",
        ],
    );

    for pod in [pod("lab-a", "owner"), pod("lab-b", "regular")] {
        lab.launch(&pod.gpus(4));
    }
    assert!(lab.get(at(&earned)).is_null());

    lab.delete(at(&ledger));
}

#[test]
fn a_pool_lends_only_to_the_namespaces_that_it_selects_and_the_history_says_why_one_left() {
    let lab = Lab::new();
    lab.label_namespace("friend", json!({"campus": "true"}));
    let [welcome, unwelcome] = ["friend", "guest"]
        .map(|namespace| lab.launch(&pod(namespace, "unselected").spot().on("a")));
    let terms = json!({"spot": {"namespaceSelector": {"matchLabels": {"campus": "true"}}}, "eviction": {"tolerationSeconds": 1}});
    lab.edit(pool_a(), terms);
    let entry = history(&lab, "unselected");
    assert_eq!(
        [&entry["reason"], &entry["pool"], &entry["uid"]],
        [
            &json!("Closed"),
            &json!("lab-a.gpus"),
            &unwelcome["metadata"]["uid"]
        ]
    );
    lab.assert_undisturbed(&welcome);
    let [kept_off, elsewhere] =
        ["a", "b"].map(|node| lab.placement(&lab.create(&pod("guest", node).spot().on(node))));
    assert_eq!((kept_off, elsewhere.as_deref()), (None, Some("b")));
    assert_eq!(plugin(&lab, "history -n guest --as friend", "").code, 2);
    assert_mentions(
        &plugin(&lab, "report --as guest", "").err,
        &["viewer.enabled"],
    );
}

#[test]
fn a_new_leader_deletes_the_reports_that_are_over_25_months_old() {
    let lab = Lab::empty();
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
    let [kept, expired] =
        [24, 25].map(|age| lab.create(&lent_on(today - age.months(), "gone", "gpus", 1)));
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    lab.wait(at(&expired), "has gone", Value::is_null);
    let month = text(&kept["spec"]["month"]);
    let printed = plugin(
        &lab,
        &format!("report --month {month} --by pool -o csv"),
        "",
    )
    .success();
    assert_mentions(&printed, &["pool,gpu_hours_lent,", "gone.gpus,24.000,"]);
    lab.delete(USAGE_REPORTS.named(text(&kept["metadata"]["name"])));
}

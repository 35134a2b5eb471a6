//! Who is queued, and under which name.

use kube_condo::policy::admission::{Decision, Fault, Warning};

use super::*;

fn is_gated(site: &Site, pod: &Value) -> bool {
    site.admit(pod)["spec"]["schedulingGates"].is_array()
}

fn review_job(site: &Site, job: &Value) -> Decision {
    review(
        &site.world,
        "lab",
        Request::NewJob {
            job: &template(job),
            sender: "ada",
        },
        site.now,
    )
}

#[test]
fn without_the_setting_only_the_pods_that_need_a_later_decision_are_queued() {
    let mut site = Site::new(&[1], json!({}));
    let affinity = |value| owner("p", 1).label("kubecondo.io/affinity", value);
    let pods = [
        (owner("p", 1), true, false),
        (affinity("none"), true, false),
        (guest("p", 1), true, false),
        (affinity("overflow"), true, true),
        (pod("guest", "p").gang("pair", 2), true, true),
        (pod("guest", "p"), false, false),
        (pod("kube-system", "p").spot(), false, false),
        (owner("p", 1).node_name("a"), false, false),
    ];
    for (pod, expected, _) in &pods {
        assert_eq!(is_gated(&site, pod), *expected, "{pod}");
        let admitted = site.admit(pod);
        assert_eq!(
            site.admit(&admitted),
            admitted,
            "a second review adds nothing"
        );
    }
    site.put(pool("lab", "gpus").spec(json!({"queue": {"enabled": false}})));
    assert_eq!(
        [owner("p", 1), affinity("preferred")].map(|pod| is_gated(&site, &pod)),
        [false, true]
    );
    site.put(settings("ownerClasses: {enabled: true}"));
    for (pod, _, expected) in &pods {
        assert_eq!(is_gated(&site, pod), *expected, "{pod}");
    }
}

#[test]
fn a_person_cannot_claim_another_name_or_tier_but_a_service_account_may_name_the_user() {
    let mut site = Site::new(&[1], json!({"placement": {"affinity": "Overflow"}}));
    let forged = r#"{"pools":["lab.gpus"],"affinity":"Overflow","tier":"high"}"#;
    site.submit_as(
        "ada",
        &owner("own", 1)
            .annotate(USER, "bo")
            .annotate("kubecondo.io/queued-as", forged),
    );
    site.submit_as(
        "system:serviceaccount:lab:hub",
        &owner("notebook", 1).annotate(USER, "bo"),
    );
    site.submit_as("system:serviceaccount:lab:hub", &owner("nameless", 1));
    site.put(owner("unchecked", 1).annotate(USER, "bo"));
    assert_eq!(
        ["own", "notebook", "nameless", "unchecked"].map(|name| site.named(name).user().as_str()),
        ["ada", "bo", "lab", "lab"]
    );
    assert_eq!(site.named("own").spec.rank(), 0);

    let mut job = owner("sweep", 1).into_workload("Job");
    job["spec"]["template"]["metadata"]["annotations"] = json!({USER: "bo"});
    let decision = review_job(&site, &job);
    assert_eq!(decision.warnings, [Warning::UserReplaced]);
    let patch = Request::NewJob {
        job: &template(&job),
        sender: "ada",
    }
    .patch(&decision)
    .to_json();
    assert_eq!(
        serde_json::from_slice::<Value>(&patch).unwrap(),
        json!([{"op": "add", "path": "/spec/template/metadata/annotations/kubecondo.io~1user", "value": "ada"}])
    );
}

#[test]
fn gang_labels_that_could_never_work_are_refused() {
    let site = Site::new(&[1], json!({}));
    for size in ["0", "two", "-1", "2001", ""] {
        let faults = site
            .review(&owner("p", 1).gang("g", 2).label(GANG_SIZE, size))
            .faults;
        assert!(
            matches!(*faults, [Fault::BadLabel { key: GANG_SIZE, .. }]),
            "{size}: {faults:?}"
        );
    }
    for (pod, fault) in [
        (owner("p", 1).label(GANG_SIZE, "2"), Fault::GangWithoutName),
        (
            owner("p", 1).label("kubecondo.io/gang", "g"),
            Fault::GangWithoutSize,
        ),
        (
            owner("p", 1).gang("g", 2).node_name("a"),
            Fault::GangWithNodeName,
        ),
    ] {
        assert_eq!(site.review(&pod).faults, [fault]);
    }
    for (parallelism, completions, is_sound) in [(2, 4, true), (1, 2, false), (3, 3, false)] {
        let job = owner("p", 1)
            .label(GANG_SIZE, "2")
            .into_workload("Job")
            .spec(json!({"parallelism": parallelism, "completions": completions}));
        assert_eq!(review_job(&site, &job).faults.is_empty(), is_sound);
    }
}

#[test]
fn a_pod_with_node_name_is_refused_the_gpus_that_others_wait_for() {
    let mut site = Site::new(&[2], json!({}));
    site.run(&owner("running", 1));
    let direct = owner("direct", 1).node_name("a");
    assert_eq!(site.review(&direct).faults, []);
    site.submit(&owner("waiting", 2));
    assert!(matches!(
        *site.review(&direct).faults,
        [Fault::JumpsQueue { .. }]
    ));
    assert_eq!(site.review(&pod("lab", "shell").node_name("a")).faults, []);
}

#[test]
fn a_label_or_toleration_that_is_added_later_is_no_way_round_the_line() {
    let mut site = Site::new(&[1], json!({}));
    let regular = pod("student", "p").gpus(1);
    let labelled = regular.clone().label("kubecondo.io/pool", "lab.gpus");
    let (old, new) = (
        manifest(&regular),
        manifest(&regular.tolerating(equal(POOL_TAINT, "lab.gpus"))),
    );
    site.put(labelled.clone());
    for is_queued in [true, false] {
        site.put(
            pool("lab", "gpus")
                .spec(json!({"memberNamespaces": ["student"], "queue": {"enabled": is_queued}})),
        );
        let faults = review(
            &site.world,
            "student",
            Request::PodUpdate {
                old: &old,
                new: &new,
            },
            site.now,
        )
        .faults;
        assert_eq!(matches!(faults[..], [Fault::JoinsLate(_)]), is_queued);
        assert_eq!(site.fixture.plan(&labelled).step.is_none(), is_queued);
    }
}

#[test]
fn a_pod_cannot_write_its_own_rank() {
    let mut site = Site::new(&[1], json!({"queue": {"enabled": false}}));
    site.submit(&owner("p", 1).annotate("kubecondo.io/queued-as", r#"{"tier":"high"}"#));
    assert_eq!(site.named("p").spec.rank(), 0);
}

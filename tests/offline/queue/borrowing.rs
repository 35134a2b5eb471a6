//! The affinity `borrow`, labels on a Namespace, and Jobs that requeue.

use kube_condo::policy::admission::{Fault, Warning};

use super::*;

const AFFINITY: &str = "kubecondo.io/affinity";

#[test]
fn it_takes_its_own_pool_first_then_anybodys_and_then_waits_in_both_lines() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&guest("visitor", 1));
    site.add_lab("other", 1);
    for name in ["home", "away", "waiting"] {
        site.submit(&borrower(name, 1));
    }
    site.settle();
    assert_eq!(
        ["home", "away"].map(|name| site.node_of(name)),
        [Some("a"), Some("other")]
    );
    assert_eq!(site.evicted, ["visitor"]);
    assert_eq!(
        site.stored("home")["spec"]["priorityClassName"],
        "spot-low-priority"
    );
    assert_eq!(
        site.plan
            .lines
            .keys()
            .map(Line::to_string)
            .collect::<Vec<_>>(),
        ["lab.gpus", "guests"]
    );

    site.run(&pod("other", "owner").gpus(1));
    assert_eq!(site.evicted, ["visitor", "away"]);
    site.end("owner");
    assert_eq!(site.settle(), ["waiting"]);
}

#[test]
fn at_home_it_leaves_only_for_a_higher_tier() {
    let mut site = Site::new(
        &[1],
        json!({"spot": {"policy": "Deny", "maxRunSeconds": 60}}),
    );
    site.run(&borrower("home", 1));
    site.submit_as("bo", &owner("labmate", 1));
    site.submit(&guest("visitor", 1));
    site.pass(10_000);
    assert!(site.settle().is_empty() && site.named("home").notice.is_none());
    site.run(&borrower("urgent", 1).tier("high"));
    assert_eq!(site.evicted, ["home"]);
    site.submit(&owner("equal", 1).tier("high"));
    assert!(site.settle().is_empty());
}

#[test]
fn it_passes_neither_a_hold_at_home_nor_a_limit_on_its_tier() {
    let mut site = Site::new(
        &[2],
        json!({"queue": {"holdAfterSeconds": 0}, "priority": {"memberMax": "low"}}),
    );
    site.run(&owner("running", 1));
    site.submit(&owner("large", 2));
    site.submit(&borrower("small", 1));
    assert!(site.settle().is_empty());
    let member = pod("student", "p")
        .label(AFFINITY, "borrow")
        .label("kubecondo.io/pool", "lab.gpus");
    assert!(matches!(
        site.review(&member.clone().tier("normal")).faults[..],
        [Fault::TierTooHigh { .. }]
    ));
    site.submit(&member);
    assert_eq!(site.named("p").spec.rank(), -1);
    let admitted = site.admit(&member);
    assert_eq!(
        site.admit(&admitted),
        admitted,
        "a second review adds nothing"
    );
}

#[test]
fn nobody_gives_a_spot_pod_a_home_by_writing_one_and_a_former_member_is_a_guest() {
    let mut site = Site::new(&[2], json!({}));
    site.run(&owner("forged", 1).spot().annotate(
        "kubecondo.io/queued-as",
        r#"{"pools":["lab.gpus"],"rank":9}"#,
    ));
    site.run(
        &pod("student", "member")
            .gpus(1)
            .label(AFFINITY, "borrow")
            .label("kubecondo.io/pool", "lab.gpus"),
    );
    site.submit(&owner("large", 2));
    assert!(site.settle().is_empty());
    site.put(pool("lab", "gpus").spec(json!({"memberNamespaces": []})));
    assert_eq!(site.settle(), ["large"]);
}

#[test]
fn one_that_is_too_large_for_its_pool_borrows_and_one_that_fits_only_there_waits_for_it() {
    let site_taint = json!({"key": "site", "effect": "NoSchedule"});
    let mut site = Site::new(
        &[2],
        json!({"placement": {"tolerations": [{"key": "site", "operator": "Exists"}]}}),
    );
    let mut tainted = site.get(&machine("a", 2)).clone();
    tainted["spec"]["taints"]
        .as_array_mut()
        .unwrap()
        .push(site_taint);
    site.put(tainted);
    site.run(&borrower("first", 2));
    site.submit(&borrower("second", 2));
    for _ in 0..2 {
        site.pass(1000);
        assert!(site.settle().is_empty());
    }
    site.end("first");
    assert_eq!(site.settle(), ["second"]);
    site.add_lab("other", 4);
    site.run(&borrower("large", 4));
}

#[test]
fn a_gang_is_wholly_at_home_or_wholly_away_and_breaks_only_away() {
    let mut site = Site::new(&[3], json!({}));
    site.add_lab("other", 2);
    for name in ["x0", "x1", "y0", "y1"] {
        site.submit(&borrower(name, 1).gang(&name[..1], 2));
    }
    site.settle();
    assert_eq!(
        ["x0", "x1", "y0", "y1"].map(|name| site.node_of(name).unwrap()),
        ["a", "a", "other", "other"]
    );
    site.disrupt("x0");
    site.disrupt("y0");
    site.settle();
    assert_eq!(site.evicted, ["x0", "y0", "y1"]);
}

#[test]
fn the_replacement_of_a_displaced_pod_keeps_its_workloads_place() {
    let mut site = Site::new(&[1], json!({}));
    site.add_lab("other", 1);
    let of_job = |name| {
        let job = json!({"kind": "Job", "name": "early", "uid": "early", "controller": true});
        borrower(name, 1).with(json!({"metadata": {"ownerReferences": [job]}}))
    };
    site.run(&owner("running", 1));
    site.run(&of_job("lost"));
    site.submit(&borrower("later", 1));
    site.run(&pod("other", "owner").gpus(1));
    site.submit(&of_job("replacement"));
    site.end("owner");
    assert_eq!(site.settle(), ["replacement"]);
}

#[test]
fn a_gang_borrows_where_the_most_is_idle() {
    let mut site = Site::new(&[1], json!({}));
    for (name, gpus) in [("busy", 8), ("quiet", 4), ("small", 2)] {
        site.add_lab(name, gpus);
    }
    site.run(&pod("busy", "owner").gpus(5));
    for name in ["x0", "x1"] {
        site.submit(&borrower(name, 1).gang("x", 2));
    }
    site.settle();
    assert_eq!(
        ["x0", "x1"].map(|name| site.node_of(name)),
        [Some("quiet"); 2]
    );
}

#[test]
fn a_displaced_gang_does_not_wait_for_its_hold_again() {
    let mut site = Site::new(&[2], json!({"queue": {"holdAfterSeconds": 1000}}));
    site.add_lab("other", 2);
    let submit = |site: &mut Site, names: [&str; 2]| {
        let job = json!({"kind": "Job", "name": "pair", "uid": "pair", "controller": true});
        for name in names {
            let pod = borrower(name, 1).with(json!({"metadata": {"ownerReferences": [job]}}));
            site.submit(&pod.gang("pair", 2));
        }
        site.settle()
    };
    site.run(&owner("running", 1));
    assert_eq!(submit(&mut site, ["x0", "x1"]), ["x0", "x1"]);
    site.pass(1000);
    site.run(&pod("other", "owner").gpus(2));
    assert!(submit(&mut site, ["y0", "y1"]).is_empty());
    site.submit(&owner("later", 1));
    assert!(site.settle().is_empty());
    site.end("running");
    assert_eq!(site.settle(), ["y0", "y1"]);
}

#[test]
fn the_scheduler_gets_no_way_to_preempt_it_at_home_or_to_bring_it_home_out_of_turn() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&borrower("home", 1));
    site.add_lab("other", 1);
    site.run(&borrower("away", 1));
    assert!(terms(site.stored("away")).to_string().contains("NotIn"));
    site.put(machine("shared", 1));
    site.run(&guest("visitor", 1));
    site.run(&owner("labmate", 1).label(AFFINITY, "overflow"));
    assert!(
        terms(site.stored("labmate"))
            .to_string()
            .contains("DoesNotExist")
    );
}

#[test]
fn it_stays_an_owner_when_its_pool_is_renamed() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&borrower("home", 1));
    site.remove(&pool("lab", "gpus"));
    site.put(pool("lab", "renamed").spec(json!({"spot": {"policy": "Deny"}})));
    site.mark("a");
    site.submit(&owner("labmate", 1));
    assert!(site.settle().is_empty() && site.named("home").notice.is_none());
}

#[test]
fn a_namespaces_labels_count_for_its_pods_unless_they_have_their_own() {
    let mut site = Site::new(&[1], json!({}));
    let spot = "kubecondo.io/spot";
    let plain = || owner("p", 1);
    for (label, pod, expected) in [
        ((spot, "true"), plain(), "spot"),
        ((spot, "true"), plain().label(spot, "false"), "owner"),
        ((spot, "true"), plain().label(AFFINITY, "borrow"), "borrow"),
        ((AFFINITY, "borrow"), plain(), "borrow"),
        ((AFFINITY, "borrow"), plain().spot(), "spot"),
        ((AFFINITY, "borrow"), plain().label(spot, "false"), "owner"),
        (
            (AFFINITY, "borrow"),
            plain().label(AFFINITY, "required"),
            "owner",
        ),
        ((AFFINITY, "borrow"), plain().node_name("a"), "owner"),
        ((AFFINITY, "Borrow"), plain(), "owner"),
    ] {
        site.remove(&namespace("lab"));
        site.put(namespace("lab").label(label.0, label.1));
        let admitted = site.admit(&pod);
        let has_home = admitted["metadata"]["annotations"]
            .to_string()
            .contains("lab.gpus");
        let found = match (
            admitted["spec"]["priorityClassName"] == "spot-low-priority",
            has_home,
        ) {
            (true, true) => "borrow",
            (true, false) => "spot",
            (false, _) => "owner",
        };
        assert_eq!(found, expected, "{label:?}: {pod}");
    }
    assert!(matches!(
        site.review(&plain()).warnings[..],
        [Warning::BadNamespaceLabel { .. }]
    ));
}

#[test]
fn a_job_that_can_be_displaced_is_requeued_or_else_warned() {
    let site = Site::new(&[1], json!({}));
    let job = |pod: Value, spec| pod.into_workload("Job").spec(spec);
    let own_policy = json!({"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}]}});
    let early = json!({"podReplacementPolicy": "TerminatingOrFailed"});
    let applied = job(borrower("p", 1), early.clone()).annotate(
        "kubectl.kubernetes.io/last-applied-configuration",
        &early.to_string(),
    );
    for (job, expected) in [
        (job(owner("p", 1).spot(), json!({})), (true, false)),
        (job(borrower("p", 1), early), (true, false)),
        (job(owner("p", 1).tier("low"), json!({})), (true, false)),
        (
            job(
                owner("p", 1).tier("low").label(AFFINITY, "overflow"),
                json!({}),
            ),
            (true, false),
        ),
        (job(owner("p", 1), json!({})), (false, false)),
        (
            job(owner("p", 1).tier("low"), json!({"backoffLimit": 0})),
            (false, true),
        ),
        (job(borrower("p", 1), own_policy), (false, true)),
        (
            job(
                borrower("p", 1),
                json!({"template": {"spec": {"restartPolicy": "OnFailure"}}}),
            ),
            (false, true),
        ),
        (applied, (false, true)),
    ] {
        let request = Request::NewJob {
            job: &template(&job),
            sender: "ada",
        };
        let decision = review(&site.world, "lab", request, site.now);
        let patch = String::from_utf8(request.patch(&decision).to_json()).unwrap();
        assert_eq!(
            (
                patch.contains("DisruptionTarget"),
                decision.warnings.contains(&Warning::NoPodFailurePolicy)
            ),
            expected,
            "{job}"
        );
    }
}

//! Who goes next, who may pass whom, and when each will start.

use kube_condo::{model::PoolId, policy::queue::PastUse, publish::queue::queue_reports};

use super::*;

fn flood(site: &mut Site, user: &str, count: usize) {
    for index in 0..count {
        site.submit_as(user, &owner(&format!("{user}-{index}"), 1));
    }
}

fn limited(pod: Value, seconds: u32) -> Value {
    pod.spec(json!({"activeDeadlineSeconds": seconds})).grace(0)
}

#[test]
fn a_labmate_is_next_however_many_pods_another_has_queued() {
    let mut site = Site::new(&[8; 4], json!({}));
    flood(&mut site, "ada", 200);
    assert_eq!(site.settle().len(), 32);
    site.submit_as("bo", &owner("small", 1));
    site.settle();
    assert_eq!(site.line()[..2], ["small", "ada-32"]);
    site.end("ada-7");
    assert_eq!(site.settle(), ["small"]);
}

#[test]
fn gpus_that_come_free_together_are_shared_out() {
    let mut site = Site::new(&[8], json!({}));
    flood(&mut site, "ada", 8);
    flood(&mut site, "bo", 8);
    let started = site.settle();
    assert_eq!(
        started.iter().filter(|name| name.starts_with("bo")).count(),
        4,
        "{started:?}"
    );
}

#[test]
fn past_use_counts_fades_by_half_in_a_week_and_outlasts_the_leader() {
    let (mut site, pool) = (Site::new(&[1], json!({})), PoolId::new("lab", "gpus"));
    site.run(&owner("long", 1));
    site.pass(3600);
    site.end("long");
    let stored = site.past.to_store(&pool).unwrap();
    site.pass(7 * 86_400);
    let (mut past, now) = (PastUse::default(), site.now);
    past.restore(&pool, &stored, now);
    let hours: Vec<_> = past
        .of(&pool, now)
        .map(|(user, hours)| format!("{user} {hours:.2}"))
        .collect();
    assert_eq!(hours, ["ada 0.50"]);
    site.past = past;
    site.submit_as("ada", &owner("older", 1));
    site.submit_as("bo", &owner("newer", 1));
    assert_eq!(site.settle(), ["newer"]);
}

#[test]
fn a_higher_tier_goes_first_whoever_has_had_more() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&owner("first", 1).tier("high"));
    site.submit_as("bo", &owner("low", 1).tier("low"));
    site.submit_as("bo", &owner("normal", 1));
    site.submit(&owner("high", 1).tier("high"));
    site.settle();
    assert_eq!(site.line(), ["high", "normal", "low"]);
}

#[test]
fn a_large_pod_is_passed_until_it_has_waited_long_and_then_gets_a_node() {
    let mut site = Site::new(&[8, 8], json!({"queue": {"holdAfterSeconds": 1000}}));
    flood(&mut site, "ada", 16);
    site.settle();
    site.submit(&owner("large", 8));
    flood(&mut site, "bo", 64);
    site.end("ada-0");
    assert_eq!(site.settle(), ["bo-0"]);
    assert_eq!(
        site.plan.wake,
        Some(site.named("large").created + jiff::SignedDuration::from_secs(1000))
    );

    // Its user has had far more than the others, but those who come after its hold began do not pass it.
    for index in 1..64 {
        site.end(&format!("bo-{index}"));
    }
    site.pass(1000);
    site.settle();
    flood(&mut site, "cy", 64);
    for index in 1..8 {
        site.end(&format!("ada-{index}"));
        assert!(site.settle().is_empty());
    }
    site.end("ada-8");
    assert_eq!(site.settle(), ["cy-0"]);
    site.end("bo-0");
    assert_eq!(site.settle(), ["large"]);
}

#[test]
fn a_backlog_that_has_waited_long_delays_a_labmate_by_one_pod_at_most() {
    let mut site = Site::new(&[1], json!({"queue": {"holdAfterSeconds": 0}}));
    flood(&mut site, "ada", 5);
    site.settle();
    site.submit_as("bo", &owner("small", 1));
    for (ends, starts) in [("ada-0", "ada-1"), ("ada-1", "small")] {
        site.pass(60);
        site.end(ends);
        assert_eq!(site.settle(), [starts]);
    }
}

#[test]
fn a_held_node_takes_guests_and_whatever_cannot_delay_the_first_in_line() {
    let mut site = Site::new(&[8], json!({"queue": {"holdAfterSeconds": 0}}));
    site.run(&limited(owner("running", 4), 3600));
    site.submit(&owner("large", 8));
    for pod in [
        owner("endless", 1),
        limited(owner("long", 1), 7200),
        limited(owner("short", 1), 600),
        pod("lab", "cpu"),
        guest("visitor", 1),
    ] {
        site.submit(&pod);
    }
    assert_eq!(site.settle(), ["short", "cpu", "visitor"]);
    assert_eq!(
        ["large", "endless", "long"].map(|name| site.reason(name)),
        ["Holding", "HeldForAnother", "HeldForAnother"]
    );
    site.submit(&owner("urgent", 1).tier("high"));
    assert_eq!(site.settle(), ["urgent"]);
    for name in ["running", "short", "urgent"] {
        site.end(name);
    }
    assert_eq!(site.settle(), ["large"]);
    assert_eq!(site.evicted, ["visitor"]);
}

#[test]
fn a_pools_limit_sets_or_lowers_each_pods_and_gives_start_times() {
    let mut site = Site::new(&[2], json!({"queue": {"maxRunSeconds": 3600}}));
    site.run(&owner("endless", 1).grace(0));
    site.run(&limited(owner("brief", 1), 600));
    let limit = |site: &Site, name| site.stored(name)["spec"]["activeDeadlineSeconds"].as_i64();
    assert_eq!(
        ["endless", "brief"].map(|name| limit(&site, name)),
        [Some(3600), Some(600)]
    );
    site.submit(&limited(owner("next", 1), 9999));
    site.submit(&owner("both", 2));
    site.settle();
    let (_, report) = queue_reports(&site.world, &site.plan.lines, &site.past, site.now)
        .next()
        .unwrap();
    let times = report.entries.iter().map(|entry| {
        entry
            .starts_by
            .as_ref()
            .unwrap()
            .0
            .duration_since(site.named("brief").bound)
            .as_secs()
    });
    assert_eq!(times.collect::<Vec<_>>(), [600, 4200]);
    site.end("brief");
    site.settle();
    assert_eq!(limit(&site, "next"), Some(3600));
}

#[test]
fn the_group_sees_its_line_and_a_guest_only_its_own_pods() {
    let mut site = Site::new(&[1], json!({}));
    site.run(&owner("running", 1));
    site.submit(&owner("secret", 1));
    site.submit(&pod("other", "theirs").gpus(1).spot());
    site.submit(&guest("mine", 1));
    site.settle();
    let reports = queue_reports(&site.world, &site.plan.lines, &site.past, site.now);
    let seen = reports.map(|(key, report)| {
        let entries: Vec<_> = report
            .entries
            .iter()
            .map(|entry| format!("{} {} {}", entry.position, entry.workload, entry.user))
            .collect();
        format!("{key} of {}: {}", report.pods, entries.join(", "))
    });
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            "lab/lab.gpus of 1: 1 Pod/secret ada",
            "student/lab.gpus of 1: 1 Pod/secret ada",
            "guest/guests of 2: 2 Pod/mine ada",
            "other/guests of 2: 1 Pod/theirs ada"
        ]
    );
}

#[test]
fn a_pod_that_smaller_ones_may_pass_gets_no_start_time_until_it_has_its_hold() {
    let mut site = Site::new(
        &[2],
        json!({"queue": {"maxRunSeconds": 3600, "holdAfterSeconds": 100}}),
    );
    site.run(&limited(owner("brief", 1), 600));
    site.run(&owner("long", 1));
    site.submit(&owner("large", 2));
    site.submit(&owner("small", 1));
    for has_time in [false, true] {
        site.settle();
        let (_, report) = queue_reports(&site.world, &site.plan.lines, &site.past, site.now)
            .next()
            .unwrap();
        assert_eq!(json!(report).to_string().contains("startsBy"), has_time);
        site.pass(100);
    }
}

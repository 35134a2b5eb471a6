//! The guests' line: its order, and who is displaced.

use kube_condo::{model::Reason, policy::admission::Warning};

use super::*;

/// The nodes are the pool's. Everybody has a share of 1 GPU, and `rich` of 4.
fn site(gpus: &[u32]) -> Site {
    let mut site = Site::new(gpus, json!({}));
    site.put(settings("{releaseDelaySeconds: 0, ownerClasses: {enabled: true}, queue: {enabled: true}, earnedSpot: {enabled: true}}"));
    let report = object("kubecondo.io/v1alpha1", "CapacityReport", "", "cluster");
    site.put(report.spec(json!({"shares": {"rich": {"lent": {NVIDIA_GPU: 3.0}}}})));
    site
}

fn of(namespace: &str, name: &str, gpus: u32) -> Value {
    pod(namespace, name).gpus(gpus).spot()
}

fn flood(site: &mut Site, namespace: &str, pods: usize) {
    for index in 0..pods {
        site.submit_as(
            namespace,
            &of(namespace, &format!("{namespace}-{index}"), 1),
        );
    }
}

fn under_notice(site: &Site) -> Vec<&str> {
    let is_told = |pod: &&std::sync::Arc<Pod>| {
        pod.notice
            .iter()
            .any(|notice| notice.reason == Reason::OverShare)
    };
    let mut names: Vec<_> = site
        .world
        .pods
        .all()
        .filter(is_told)
        .map(|pod| &*pod.key.name)
        .collect();
    names.sort_unstable();
    names
}

#[test]
fn room_is_handed_out_in_proportion_to_shares_or_equally_without_them() {
    for (mut site, expected) in [(site(&[10]), 8), (Site::new(&[10], json!({})), 5)] {
        flood(&mut site, "hog", 10);
        flood(&mut site, "rich", 10);
        let started = site.settle();
        assert_eq!(
            (
                started.len(),
                started
                    .iter()
                    .filter(|name| name.starts_with("rich"))
                    .count()
            ),
            (10, expected)
        );
    }
}

#[test]
fn within_a_group_the_user_who_has_had_the_least_goes_first() {
    let mut site = site(&[1]);
    flood(&mut site, "hog", 3);
    site.settle();
    site.submit_as("bo", &of("hog", "labmate", 1));
    site.pass(3600);
    assert!(site.settle().is_empty() && under_notice(&site).is_empty());
    site.end("hog-0");
    assert_eq!(site.settle(), ["labmate"]);
}

#[test]
fn a_guest_within_its_share_displaces_the_youngest_that_has_had_its_run_after_notice() {
    let mut site = site(&[3]);
    for name in ["old", "young", "newest"] {
        site.run(&of("hog", name, 1));
        site.pass(290);
    }
    site.submit(&of("light", "within", 1).cpu("2"));
    site.submit(&of("light", "beyond", 1));
    site.pass(40);
    assert!(site.settle().is_empty());
    assert_eq!(under_notice(&site), ["young"]);
    assert!(
        !taints(site.get(&machine("a", 3)))
            .concat()
            .contains(CLOSED_TAINT)
    );
    site.pass(299);
    assert!(site.settle().is_empty());
    assert_eq!(
        under_notice(&site),
        ["young"],
        "the choice stands, though a younger one is ripe now"
    );
    site.submit(&of("hog", "replacement", 1));
    site.pass(5);
    assert_eq!(site.settle(), ["within"]);
    assert_eq!(site.evicted, ["young"]);
    assert!(under_notice(&site).is_empty());
}

#[test]
fn nobody_is_displaced_before_its_time_and_the_notice_is_withdrawn_if_other_room_comes() {
    let mut site = site(&[2]);
    flood(&mut site, "hog", 2);
    site.settle();
    let began = site.now;
    site.submit(&of("light", "within", 1));
    site.settle();
    assert!(under_notice(&site).is_empty());
    assert_eq!(
        site.plan.wake,
        Some(began + jiff::SignedDuration::from_secs(601))
    );
    site.pass(600);
    site.settle();
    assert_eq!(under_notice(&site).len(), 1);
    site.put(machine("shared", 1));
    assert_eq!(site.settle(), ["within"]);
    assert!(under_notice(&site).is_empty() && site.evicted.is_empty());
}

#[test]
fn a_group_keeps_its_share_and_so_its_only_pod() {
    let mut site = site(&[4]);
    site.run(&of("hog", "only", 4));
    site.pass(48 * 3600);
    site.submit(&of("light", "within", 1));
    site.settle();
    assert!(under_notice(&site).is_empty());

    site.end("only");
    site.end("within");
    flood(&mut site, "hog", 4);
    site.settle();
    site.pass(1000);
    flood(&mut site, "rich", 4);
    site.settle();
    assert_eq!(under_notice(&site).len(), 3);
}

#[test]
fn a_guest_that_is_chosen_spared_and_chosen_again_is_one_loss_so_its_notice_stands() {
    let mut site = site(&[8]);
    let report = object("kubecondo.io/v1alpha1", "CapacityReport", "", "cluster");
    site.put(report.spec(json!({"shares": {"rich": {"lent": {NVIDIA_GPU: 6.0}}}})));
    site.run(&of("hog", "oldest", 1));
    site.pass(48 * 3600);
    flood(&mut site, "hog", 3);
    site.settle();
    site.run(&of("hog", "large", 4));
    site.pass(1000);
    // The fourth needs the large one's room, which is enough for the first three too.
    flood(&mut site, "rich", 7);
    site.think();
    assert_eq!(site.plan.new_rooms.len(), 7);
    assert!(site.settle().is_empty());
    assert_eq!(under_notice(&site), ["hog-0", "hog-1", "hog-2", "large"]);
    site.pass(305);
    assert_eq!(site.settle().len(), 7);
}

#[test]
fn a_pod_that_lingers_after_its_delete_still_uses_up_the_share() {
    let mut site = site(&[4]);
    site.run(&of("light", "lingering", 1));
    flood(&mut site, "hog", 3);
    site.settle();
    site.pass(1000);
    let deleted = json!({"metadata": {"deletionTimestamp": site.now + jiff::SignedDuration::from_secs(120), "deletionGracePeriodSeconds": 120}});
    let lingering = site.stored("lingering").clone().with(deleted);
    site.put(lingering);
    site.submit(&of("light", "again", 1));
    assert!(site.settle().is_empty());
    assert!(under_notice(&site).is_empty());
    assert_eq!(site.reason("again"), "Resources");
}

#[test]
fn a_guest_that_fits_nowhere_is_warned_and_holds_nothing_and_one_with_gpus_is_judged_by_them() {
    let mut site = site(&[2]);
    site.put(machine("a", 2).with(json!({"status": {"allocatable": {"cpu": "64"}}})));
    flood(&mut site, "hog", 2);
    site.settle();
    site.pass(1000);
    let lost = of("light", "lost", 1).on("nowhere");
    assert!(matches!(
        site.review(&lost).warnings[..],
        [Warning::FitsNowhere(_)]
    ));
    site.submit(&lost);
    site.submit(&of("light", "many-cores", 1).cpu("12"));
    site.settle();
    assert_eq!(site.reason("many-cores"), "MakingRoom");
}

#[test]
fn an_owner_takes_the_guest_that_has_notice_already_and_at_once() {
    let mut site = site(&[3]);
    flood(&mut site, "hog", 3);
    site.settle();
    site.pass(1000);
    site.submit(&of("light", "within", 1));
    site.settle();
    let told = under_notice(&site)[0].to_owned();
    site.run(&owner("owner", 1));
    assert_eq!(site.evicted, [told]);
}

#[test]
fn a_gang_is_judged_whole_and_by_its_gpus() {
    let mut site = site(&[5]);
    site.put(machine("a", 5).with(json!({"status": {"allocatable": {"cpu": "24"}}})));
    site.submit(&of("hog", "launcher", 0).cpu("4").gang("mpi", 2));
    site.run(&of("hog", "worker", 1).cpu("0").gang("mpi", 2));
    site.run(&of("hog", "cores", 0).cpu("20"));
    site.pass(1000);
    site.submit(&of("light", "small", 0).cpu("4"));
    site.settle();
    assert!(
        under_notice(&site).is_empty(),
        "its worker is within the share"
    );

    site.end("small");
    for index in 0..4 {
        site.submit(
            &of("hog", &format!("four-{index}"), 1)
                .cpu("0")
                .gang("four", 4),
        );
    }
    site.settle();
    site.pass(1000);
    site.submit(&of("rich", "large", 3).cpu("0"));
    site.settle();
    assert_eq!(under_notice(&site).len(), 3);
}

#[test]
fn a_small_guest_does_not_shield_the_large_one_that_could_go() {
    let mut site = site(&[5]);
    site.run(&of("hog", "large", 4));
    site.pass(1000);
    site.run(&of("hog", "small", 1));
    site.pass(1000);
    site.submit(&of("rich", "within", 4));
    site.settle();
    assert_eq!(under_notice(&site), ["large"]);
    let direct = site.review(&of("hog", "direct", 1).node_name("a"));
    assert!(
        direct
            .refusal()
            .unwrap()
            .to_string()
            .contains("ahead of the guests that wait")
    );
}

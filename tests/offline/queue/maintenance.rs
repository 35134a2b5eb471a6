//! A grant's maintenance, and filler pods.

use jiff::SignedDuration;
use kube_condo::publish::capacity::offers;

use super::*;

const HOUR: i64 = 3600;

/// Node `a` is out of service from so many hours on, for two.
fn plan_repair(site: &mut Site, hours: i64) {
    let at = |hours| site.now + SignedDuration::from_hours(hours);
    let window =
        json!({"name": "fans", "start": at(hours), "end": at(hours + 2), "nodeNames": ["a"]});
    let grant = object("kubecondo.io/v1alpha1", "NodeGrant", "", "g");
    site.put(grant.spec(json!({"maintenance": [window]})));
    site.mark("a");
}

fn limited(pod: Value, hours: i64) -> Value {
    pod.spec(json!({"activeDeadlineSeconds": hours * HOUR}))
}

fn free(site: &Site) -> f64 {
    offers(&site.world, site.now)[0].resources[NVIDIA_GPU].free
}

#[test]
fn a_pod_that_would_run_into_it_waits_until_it_is_over_and_a_shorter_one_passes() {
    let mut site = Site::new(&[2], json!({}));
    plan_repair(&mut site, 3);
    site.submit(&limited(owner("week", 2), 168));
    site.submit(&limited(owner("hour", 2), 1));
    assert_eq!(site.settle(), ["hour"]);
    site.end("hour");
    assert_eq!(
        (site.settle().len(), site.reason("week")),
        (0, "Maintenance")
    );
    site.pass(4 * HOUR);
    site.mark("a");
    site.submit(&owner("endless", 1));
    assert_eq!(site.settle(), [""; 0]);
    site.pass(HOUR);
    site.mark("a");
    assert_eq!(site.settle(), ["week"]);
}

#[test]
fn a_pod_with_no_limit_takes_such_a_node_last() {
    let mut site = Site::new(&[1, 1], json!({}));
    plan_repair(&mut site, 3);
    site.run(&owner("first", 1));
    site.run(&owner("second", 1));
    assert_eq!(
        ["first", "second"].map(|name| site.node_of(name)),
        [Some("b"), Some("a")]
    );
}

#[test]
fn its_guests_go_and_its_owners_and_other_nodes_guests_stay() {
    let mut site = Site::new(&[2, 2], json!({}));
    site.run(&owner("owner", 1).on("a"));
    site.run(&guest("here", 1).on("a"));
    site.run(&guest("there", 1).on("b"));
    plan_repair(&mut site, 1);
    site.settle();
    assert!(site.evicted.is_empty());
    for _ in 0..60 {
        site.pass(60);
        site.mark("a");
        site.settle();
    }
    let direct = site.review(&guest("direct", 0).spot_class().node_name("a"));
    assert!(!direct.faults.is_empty());
    assert_eq!(
        (&site.evicted[..], free(&site)),
        (&["here".to_owned()][..], 1.0)
    );
}

#[test]
fn nobody_is_evicted_to_keep_a_pod_off_a_node_whose_maintenance_is_to_come() {
    let mut site = Site::new(&[1, 1], json!({}));
    site.run(&guest("guest", 1).on("b"));
    plan_repair(&mut site, 4000);
    site.run(&owner("owner", 1));
    assert!(site.evicted.is_empty());
}

#[test]
fn the_owners_time_limit_keeps_no_guest_off_and_a_pool_cannot_opt_out_of_a_window() {
    let mut site = Site::new(
        &[1],
        json!({"queue": {"enabled": false, "maxRunSeconds": 168 * HOUR}}),
    );
    plan_repair(&mut site, 24);
    site.run(&guest("guest", 1));
    assert!(!is_queued(&site.admit(&owner("before", 1))));
    site.pass(24 * HOUR);
    assert!(is_queued(&site.admit(&owner("during", 1))));
}

#[test]
fn an_owner_takes_a_fillers_room_before_a_guests() {
    let mut site = Site::new(&[2], json!({}));
    site.put(priority_class("filler", -1000));
    site.run(&owner("filler", 1).class("filler"));
    site.pass(HOUR);
    site.run(&guest("guest", 1));
    site.run(&owner("owner", 1));
    assert_eq!(site.evicted, ["filler"]);
}

#[test]
fn a_filler_is_offered_and_gives_way_to_a_guest_and_any_other_owner_does_not() {
    for (priority, is_filler) in [(-1000, true), (-50, false)] {
        let mut site = Site::new(&[2], json!({}));
        site.put(priority_class("low", priority));
        site.run(&owner("low", 2).class("low"));
        assert_eq!(free(&site) > 0.0, is_filler);
        site.submit(&guest("guest", 1));
        site.settle();
        assert_eq!(
            (site.evicted.len(), site.node_of("guest").is_some()),
            (is_filler.into(), is_filler)
        );
    }
}

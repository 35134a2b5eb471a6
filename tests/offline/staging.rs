//! When the controller manager can be trusted to have seen a pod's new tolerations.

use std::time::{Duration, Instant};

use kube_condo::policy::ControllerManagerLease;

#[test]
fn it_takes_two_renewals_that_both_came_after_the_write() {
    let (start, mut lease) = (Instant::now(), ControllerManagerLease::default());
    let at = |seconds| start + Duration::from_secs(seconds);
    // The renewal that is seen at 2 may have come before the write at 1.
    for (second, renewal, has_seen) in [
        (0, "a", false),
        (2, "b", false),
        (4, "c", false),
        (600, "c", false),
        (602, "d", true),
    ] {
        lease.observe(at(second), Some(renewal.to_owned()));
        assert_eq!(lease.has_seen(at(1), at(second)), has_seen, "at {second}");
    }
}

#[test]
fn without_the_lease_no_execute_waits_a_minute() {
    let (written, mut lease) = (Instant::now(), ControllerManagerLease::default());
    lease.observe(written, None);
    let after = |millis| lease.has_seen(written, written + Duration::from_millis(millis));
    assert_eq!([after(59_999), after(60_000)], [false, true]);
}

//! The timelines of `docs/timing.md`, with the default settings.

use jiff::Timestamp;
use kube_condo::{
    model::Reason,
    policy::{Removal, Step},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

/// What happens to a pod, in seconds from the start. The clock moves only to times that `policy` asks for.
#[derive(Debug, PartialEq)]
struct Timeline {
    reason: Reason,
    announced: i64,
    deadline: i64,
    removed: i64,
    by_eviction: bool,
}

fn play(mut fixture: Fixture, pod: &Value) -> Timeline {
    let start = fixture.now;
    let since_start = |time: Timestamp| time.duration_since(start).as_secs();
    let mut announcement = None;
    loop {
        let wake = fixture.plan(pod).wake;
        match fixture.step(pod) {
            None => fixture.now = wake.expect("it would stay for ever"),
            Some(Step::Announce(notice)) => {
                assert_eq!(announcement.replace((fixture.now, notice)), None);
            }
            Some(Step::Remove(removal)) => {
                let (announced, notice) = announcement.expect("it had no notice");
                return Timeline {
                    reason: notice.reason,
                    announced: since_start(announced),
                    deadline: since_start(notice.deadline),
                    removed: since_start(fixture.now),
                    by_eviction: matches!(removal, Removal::Evict { .. }),
                };
            }
            Some(other) => panic!("unexpected: {other:?}"),
        }
    }
}

#[test]
fn each_reason_keeps_its_own_time() {
    let guest = pod("guest", "p")
        .spot_class()
        .tolerating(exists(POOL_TAINT));
    let brief = json!({"key": POOL_TAINT, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60});
    // The fixture's clock then reads 12:01:40.
    let paper =
        json!({"name": "paper", "start": "2026-03-02T13:01:40Z", "end": "2026-03-02T18:00:00Z"});
    for (spec, pod, reason, [announced, deadline, removed], by_eviction) in [
        (
            json!({"spot": {"policy": "Deny"}}),
            guest.clone(),
            Reason::Closed,
            [0, 301, 301],
            false,
        ),
        (
            json!({"reservations": [paper]}),
            guest.clone(),
            Reason::Reserved,
            [3180, 3570, 3570],
            false,
        ),
        (
            json!({"spot": {"maxRunSeconds": 3600}}),
            guest.clone(),
            Reason::MaxRun,
            [3298, 3600, 3601],
            false,
        ),
        (
            json!({"spot": {"maxRunSeconds": 60}}),
            guest,
            Reason::MaxRun,
            [0, 301, 302],
            false,
        ),
        (
            json!({"effect": "NoExecute"}),
            pod("lab", "p").tolerating(brief),
            Reason::TolerationExpired,
            [0, 60, 61],
            true,
        ),
    ] {
        let (mut fixture, pod) = (Fixture::dedicated(spec, &[]), pod.node_name("a"));
        fixture.put(pod.clone());
        fixture.mark("a");
        assert_eq!(
            play(fixture, &pod),
            Timeline {
                reason,
                announced,
                deadline,
                removed,
                by_eviction
            }
        );
    }
}

#[test]
fn a_bystander_and_a_trespasser_get_the_whole_notice_and_go_through_the_eviction_api() {
    let stranger = pod("guest", "p").node_name("a");
    let earlier = Fixture::dedicated(json!({"effect": "NoExecute"}), &[&stranger]);
    let mut later = Fixture::dedicated(json!({}), &[]);
    later.pass(10);
    later.put(stranger.clone());
    for (fixture, reason) in [(earlier, Reason::Dedicated), (later, Reason::Trespass)] {
        let expected = Timeline {
            reason,
            announced: 0,
            deadline: 301,
            removed: 301,
            by_eviction: true,
        };
        assert_eq!(play(fixture, &stranger), expected);
    }
}

#[test]
fn a_disruption_budget_has_a_say_until_the_allowance_has_run() {
    let bystander = pod("guest", "p").node_name("a");
    let mut fixture = Fixture::dedicated(json!({"effect": "NoExecute"}), &[&bystander]);
    fixture.step(&bystander);
    fixture.pass(301 + 599);
    assert!(matches!(
        fixture.plan(&bystander).step,
        Some(Step::Remove(Removal::Evict { .. }))
    ));
    fixture.pass(1);
    assert!(matches!(
        fixture.plan(&bystander).step,
        Some(Step::Remove(Removal::Delete { .. }))
    ));
}

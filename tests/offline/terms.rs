//! Who may borrow a pool, and what a grant can require it to lend.

use kube_condo::{
    model::{Pool, Reason, Rule},
    policy::{
        Step,
        admission::{Fault, Mutation, Request, review},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn restricted() -> Fixture {
    let spec = json!({"spot": {"namespaceSelector": {"matchLabels": {"campus": "true"}}}, "memberNamespaces": ["student"]});
    let mut fixture = Fixture::dedicated(spec, &[]);
    for namespace in [
        namespace("lab"),
        namespace("friend").label("campus", "true"),
        namespace("student").label("kubecondo.io/pool", "lab.gpus"),
        namespace("outsider"),
    ] {
        fixture.put(namespace);
    }
    fixture
}

fn require_lending(fixture: &mut Fixture, lending: &Value) {
    fixture.put(grant("g", &["a"], &["lab"]).spec(json!({"limits": {"lending": lending}})));
}

fn notice(fixture: &Fixture, pod: &Value) -> Option<Reason> {
    match fixture.plan(pod).step? {
        Step::Announce(notice) => Some(notice.reason),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_guest_that_a_pool_does_not_lend_to_is_kept_off_however_it_comes() {
    let fixture = restricted();
    let avoids = |namespace: &str| {
        let decision = fixture.review(&pod(namespace, "p").spot());
        decision
            .mutations()
            .iter()
            .any(|mutation| matches!(mutation, Mutation::AvoidPools(_)))
    };
    assert_eq!(
        ["lab", "student", "friend", "outsider"].map(avoids),
        [false, false, false, true]
    );
    let outsider = || pod("outsider", "p").spot_class();
    let admitted = fixture.admit(&outsider());
    assert_eq!(fixture.admit(&admitted), admitted);
    for pod in [
        outsider().node_name("a"),
        outsider().label("kubecondo.io/pool", "lab.gpus"),
    ] {
        assert!(
            matches!(*fixture.review(&pod).faults, [Fault::NotABorrower { .. }]),
            "{pod}"
        );
    }
    let agent = manifest(&daemon_pod(
        outsider(),
        &outsider()
            .into_workload("DaemonSet")
            .with(json!({"metadata": {"uid": "set"}})),
        "a",
    ));
    let request = Request::NewPod {
        pod: &agent,
        sender: Some("system:kube-controller-manager"),
    };
    assert!(matches!(
        *review(&fixture.world, "outsider", request, fixture.now).faults,
        [Fault::NotABorrower { .. }]
    ));
}

#[test]
fn a_guest_gets_notice_once_its_namespace_is_known_not_to_be_selected() {
    let mut fixture = restricted();
    let guests = ["friend", "student", "outsider", "unseen"]
        .map(|namespace| pod(namespace, "p").spot_class().node_name("a"));
    for guest in &guests {
        fixture.put(guest.clone());
    }
    assert_eq!(
        guests.each_ref().map(|guest| notice(&fixture, guest)),
        [None, None, Some(Reason::Closed), None]
    );
    fixture.put(namespace("friend").label("campus", "false"));
    assert_eq!(notice(&fixture, &guests[0]), Some(Reason::Closed));
    require_lending(&mut fixture, &json!({}));
    assert_eq!(
        guests.each_ref().map(|guest| notice(&fixture, guest)),
        [None; 4]
    );
}

#[test]
fn a_grant_that_requires_lending_refuses_a_pool_that_lends_less() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    require_lending(
        &mut fixture,
        &json!({"minRunSeconds": 3600, "maxReservedHoursPerWeek": 10}),
    );
    let weekly = |name: &str, days: &[&str], from: &str, to: &str| json!({"name": name, "weekly": {"days": days, "from": from, "to": to}});
    let once = |name: &str, start: &str, end: &str| json!({"name": name, "start": format!("2030-01-{start}:00:00Z"), "end": format!("2030-01-{end}:00:00Z")});
    let on = |reservation: Value, node: &str| reservation.with(json!({"nodeNames": [node]}));
    for (spec, field) in [
        (
            json!({"spot": {"policy": "Deny"}}),
            Some("spec.spot.policy"),
        ),
        (
            json!({"spot": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}),
            Some("spec.spot.namespaceSelector"),
        ),
        (
            json!({"spot": {"maxRunSeconds": 3599}}),
            Some("at least 3600"),
        ),
        (json!({"spot": {"maxRunSeconds": 3600}}), None),
        (
            json!({"reservations": [weekly("r", &["Mon", "Sun"], "22:00", "03:00")]}),
            None,
        ),
        (
            json!({"reservations": [weekly("r", &["Mon", "Sun"], "22:00", "03:01")]}),
            Some("11 hours"),
        ),
        (
            json!({"reservations": [weekly("r", &["Mon"], "09:00", "19:00"), weekly("s", &["Mon"], "10:00", "12:00")]}),
            None,
        ),
        (
            json!({"reservations": [weekly("r", &["Mon"], "00:00", "06:00"), weekly("s", &["Mon"], "00:00", "06:00").with(json!({"weekly": {"timeZone": "Asia/Tokyo"}}))]}),
            Some("12 hours"),
        ),
        (
            json!({"reservations": [weekly("r", &["Tue"], "00:00", "00:01")], "eviction": {"tolerationSeconds": 86_400}}),
            Some("24 hours"),
        ),
        (json!({"reservations": [once("r", "06T14", "07T10")]}), None),
        (
            json!({"reservations": [once("r", "08T00", "08T06"), once("s", "10T00", "10T06")]}),
            Some("12 hours"),
        ),
        (
            json!({"reservations": [on(once("r", "08T00", "08T06"), "a"), on(once("s", "10T00", "10T06"), "b")]}),
            None,
        ),
        (
            json!({"reservations": [on(once("r", "08T00", "08T06"), "a"), weekly("s", &["Fri"], "00:00", "06:00")]}),
            Some("12 hours"),
        ),
    ] {
        let new =
            serde_json::from_str::<Rule<Pool>>(&pool("lab", "gpus").spec(spec.clone()).to_string())
                .unwrap();
        let refusal = review(
            &fixture.world,
            "lab",
            Request::Pool {
                old: None,
                new: &new,
            },
            fixture.now,
        )
        .refusal();
        let message = refusal.map(|refusal| refusal.to_string());
        assert!(
            message.is_some() == field.is_some()
                && message
                    .iter()
                    .zip(field)
                    .all(|(text, field)| text.contains(field)),
            "{spec}: {message:?}"
        );
    }
}

#[test]
fn a_pool_that_is_there_already_is_clamped_and_the_clamp_evicts_nobody() {
    let always =
        json!({"name": "r", "start": "2026-01-01T00:00:00Z", "end": "2030-01-01T00:00:00Z"});
    let spec = json!({"spot": {"policy": "Deny", "maxRunSeconds": 60}, "reservations": [always], "eviction": {"tolerationSeconds": 0}});
    let guest = pod("guest", "p").spot_class().node_name("a");
    let mut fixture = Fixture::dedicated(spec, &[&guest]);
    require_lending(
        &mut fixture,
        &json!({"minRunSeconds": 3600, "maxReservedHoursPerWeek": 10}),
    );
    fixture.mark("a");
    assert_eq!(notice(&fixture, &guest), None);
    assert_eq!(
        fixture
            .review(
                &pod("guest", "q")
                    .spot()
                    .label("kubecondo.io/pool", "lab.gpus")
            )
            .faults,
        []
    );
    // It is Monday noon, so this week's ten hours are over.
    let (status, _) = fixture.status("lab", "gpus");
    assert_eq!(
        status["spot"],
        json!({"open": true, "until": "2026-03-08T23:58:00Z", "reservationLimit": {"hoursPerWeek": 10, "leadSeconds": 0}})
    );
    assert!(status.to_string().contains("Clamped"));
    fixture.pass(3600);
    assert_eq!(notice(&fixture, &guest), Some(Reason::MaxRun));
    fixture.now = "2026-03-09T01:00:00Z".parse().unwrap();
    assert_eq!(
        fixture.status("lab", "gpus").0["spot"]["until"],
        "2026-03-09T10:00:00Z"
    );
}

#[test]
fn a_long_notice_does_not_keep_a_clamped_pool_closed() {
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let daily = json!({"name": "r", "weekly": {"days": days, "from": "06:00", "to": "06:01"}});
    let spec = json!({"reservations": [daily], "eviction": {"tolerationSeconds": 86_400}});
    let mut fixture = Fixture::dedicated(spec, &[]);
    assert_eq!(fixture.status("lab", "gpus").0["spot"]["open"], false);
    require_lending(&mut fixture, &json!({"maxReservedHoursPerWeek": 10}));
    assert_eq!(fixture.status("lab", "gpus").0["spot"]["open"], true);
}

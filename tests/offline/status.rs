//! The status of pools and grants.

use jiff::SignedDuration;
use kube_condo::{model::RuleKey, publish::status::grant_status};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

/// Works out the status of `lab.gpus` and stores it, as the controller would.
fn write_status(fixture: &mut Fixture) -> Value {
    let (status, _) = fixture.status("lab", "gpus");
    fixture.put(pool("lab", "gpus").with(json!({"status": status})));
    status
}

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = items(&status["conditions"]).iter();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

fn reason(fixture: &mut Fixture, kind: &str) -> Value {
    condition(&write_status(fixture), kind)["reason"].clone()
}

fn steer(fixture: &mut Fixture) {
    let selector = json!({"matchExpressions": [one_of("kubernetes.io/metadata.name", &["lab"])]});
    let entries =
        json!({"webhooks": [{"name": "pod-owner.kubecondo.io", "namespaceSelector": selector}]});
    fixture.put(object("v1", "MutatingWebhookConfiguration", "", "condo").with(entries));
}

#[test]
fn ready_names_each_step_that_is_still_to_come() {
    let mut fixture = Fixture::new([pool("lab", "gpus")]);
    assert_eq!(reason(&mut fixture, "Ready"), "NoGrant");
    fixture.put(grant("g", &["a"], &["lab"]));
    assert_eq!(reason(&mut fixture, "Ready"), "NoNodes");
    fixture.put(ready_node("a"));
    assert_eq!(reason(&mut fixture, "Ready"), "Marking");
    fixture.mark("a");
    steer(&mut fixture);
    assert_eq!(reason(&mut fixture, "Ready"), "NotSteering");
    fixture.pass(1);
    assert_eq!(reason(&mut fixture, "Ready"), "Dedicated");
}

#[test]
fn a_restart_and_the_passing_of_time_change_nothing_in_a_settled_status() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    steer(&mut fixture);
    fixture.pass(1);
    let settled = write_status(&mut fixture);
    fixture.pass(3600);
    fixture.restart();
    assert_eq!(write_status(&mut fixture), settled);
}

#[test]
fn a_pool_closes_one_notice_and_one_grace_cap_before_a_reservation() {
    let guest = pod("guest", "p").spot_class().node_name("a");
    let paper =
        json!({"name": "paper", "start": "2026-03-03T09:00:00Z", "end": "2026-03-03T18:00:00Z"});
    let mut fixture = Fixture::dedicated(json!({"reservations": [paper]}), &[&guest]);
    for (now, expected) in [
        (
            "2026-03-03T08:52:59Z",
            json!({"open": true, "until": "2026-03-03T08:53:00Z"}),
        ),
        (
            "2026-03-03T08:53:00Z",
            json!({"open": false, "until": paper["end"], "remainingPods": 1}),
        ),
        ("2026-03-03T18:00:00Z", json!({"open": true})),
    ] {
        fixture.now = now.parse().unwrap();
        assert_eq!(write_status(&mut fixture)["spot"], expected);
        assert_eq!(json!(fixture.status("lab", "gpus").1), expected["until"]);
    }
}

#[test]
fn drained_waits_for_bystanders_then_blockers_and_then_the_taint() {
    let [bystander, dns] =
        [pod("guest", "p"), pod("kube-system", "dns")].map(|pod| pod.node_name("a"));
    let mut fixture = Fixture::dedicated(json!({}), &[&bystander, &dns]);
    assert_eq!(reason(&mut fixture, "Drained"), Value::Null);
    fixture.put(pool("lab", "gpus").spec(json!({"effect": "NoExecute"})));
    assert_eq!(reason(&mut fixture, "Drained"), "BystandersLeaving");
    fixture.remove(&bystander);
    assert_eq!(reason(&mut fixture, "Drained"), "Blocked");
    let status = write_status(&mut fixture);
    assert_eq!(
        [
            &status["blockers"][0]["name"],
            &status["keptOff"][0]["name"]
        ],
        ["dns", "dns"]
    );
    fixture.put(dns.tolerating(keyless()));
    assert_eq!(reason(&mut fixture, "Drained"), "Staging");
    fixture.mark("a");
    assert_eq!(reason(&mut fixture, "Drained"), "Drained");
}

#[test]
fn a_condition_keeps_its_time_until_its_status_changes() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let first = fixture.now;
    let mut changed_after = |seconds, spec: Value| {
        fixture.pass(seconds);
        fixture.put(pool("lab", "gpus").spec(spec));
        condition(&write_status(&mut fixture), "WithinLimits")["lastTransitionTime"].clone()
    };
    assert_eq!(changed_after(0, json!({})), json!(first));
    assert_eq!(
        changed_after(10, json!({"effect": "NoExecute"})),
        json!(first)
    );
    let clamped = changed_after(10, json!({"labels": {"team": "a"}}));
    assert_eq!(clamped, json!(first + SignedDuration::from_secs(20)));
}

#[test]
fn a_grant_lists_its_holders_and_what_it_leaves_out() {
    let master = ready_node("master").label("node-role.kubernetes.io/control-plane", "");
    let mut fixture = Fixture::dedicated(json!({"nodeNames": ["a"]}), &[]);
    for object in [
        master,
        ready_node("b"),
        grant("g", &["a", "b", "master", "ghost"], &["lab"]),
    ] {
        fixture.put(object);
    }
    fixture.mark("b");
    let meta = &fixture.world.rule_metas[&RuleKey::Grant("g".into())];
    let status = json!(grant_status(&fixture.world, meta, fixture.now));
    let holders = json!([{"name": "a", "pool": "lab.gpus"}, {"name": "b", "pool": "unclaimed"}]);
    assert_eq!(
        [&status["nodes"], &status["claimedNodeCount"]],
        [&holders, &json!(1)]
    );
    assert_eq!(
        condition(&status, "Ready")["message"],
        "Every node that it covers is marked. Left out: ghost (not joined), master (control plane). No such namespace: lab"
    );
}

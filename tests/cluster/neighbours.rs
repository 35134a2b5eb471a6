//! One group's busy edits must not slow another's.

use kube_condo::{cluster::resource::MUTATING_WEBHOOKS, model::OWNER_WEBHOOK};

use crate::lab::*;

#[test]
fn a_pool_that_flips_is_coalesced_and_its_neighbours_notice_is_on_time() {
    let lab = Lab::new();
    lab.spoil();
    let by_label = json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"noisy": "yes"}}});
    lab.create(&grant("noisy", &[], &["friend"]).spec(by_label));
    let noisy = lab.create(&pool("friend", "noisy"));
    lab.catch_up();
    for index in 0..150 {
        lab.create(&node(&format!("n{index}")).label("noisy", "yes"));
    }
    lab.wait(at(&noisy), "has its nodes", |pool| {
        pool["status"]["readyNodeCount"] == 150 && is(pool, "Ready", "True")
    });
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 3}}));
    let guest = lab.launch(&pod("guest", "spot").spot().on("a"));
    let departures = Departures::watch(&lab);
    let writes = || {
        lab.operator_log()
            .lines()
            .filter(|line| line.contains("marked") && line.contains("friend.noisy"))
            .count()
    };
    let before = writes();

    for policy in ["Deny", "Allow"].iter().cycle().take(15) {
        lab.patch(at(&noisy), json!({"spec": {"spot": {"policy": policy}}}));
        lab.catch_up();
    }
    lab.patch(pool_a(), json!({"spec": {"spot": {"policy": "Deny"}}}));
    lab.event(&guest, "EvictionNotice");
    let told = Timestamp::now();
    let left = departures.of(&guest);
    assert!(told < left.seen);
    assert_on_time(&left, evict_at(&left.pod));

    lab.wait_condition(at(&noisy), "SpotAvailable", "Denied");
    lab.ready(at(&noisy));
    let written = writes() - before;
    assert!((150..=150 * 5).contains(&written), "{written} writes");
}

#[test]
fn pools_that_come_and_go_do_not_rewrite_the_webhook_configuration() {
    let lab = Lab::empty();
    // Waits until the owner entry selects just these namespaces, and counts the writes so far.
    let writes_once_it_selects = |namespaces: Value| {
        let what = format!("selects {namespaces}");
        let stored = lab.wait(MUTATING_WEBHOOKS.named("condo"), &what, |stored| {
            let entries = stored["webhooks"].as_array().unwrap();
            let owner = entries.iter().find(|entry| entry["name"] == OWNER_WEBHOOK);
            owner.unwrap()["namespaceSelector"]["matchExpressions"][0]["values"] == namespaces
        });
        stored["metadata"]["generation"].as_i64().unwrap()
    };
    // With a long delay, the namespaces of an earlier test would stay.
    writes_once_it_selects(Value::Null);
    lab.delay_release(600);
    lab.create(&pool("guest", "loop"));
    let before = writes_once_it_selects(json!(["guest"]));

    for _ in 0..10 {
        lab.delete(POOLS.at("guest", "loop"));
        let pool = lab.create(&pool("guest", "loop"));
        lab.wait(at(&pool), "has a status", |stored| {
            stored["status"].is_object()
        });
    }
    lab.delete(POOLS.at("guest", "loop"));

    // The one write is for this namespace, and it shows that the operator has seen the rest.
    lab.create(&pool("friend", "marker"));
    assert_eq!(
        writes_once_it_selects(json!(["friend", "guest"])) - before,
        1
    );
}

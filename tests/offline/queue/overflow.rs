//! `Overflow`: the pool, or else a shared node within the quota, or else whichever comes first.

use kube_condo::policy::{admission::Warning, queue::preview_start};

use super::*;

pub const GPUS: &str = "requests.nvidia.com/gpu";

/// As `kubectl condo quota` leaves it, with so many GPUs used by ordinary pods.
pub fn quota(hard: u32, used: u32) -> Value {
    let classes = [
        "spot-low-priority",
        "condo-owner",
        "condo-owner-low",
        "condo-owner-high",
    ];
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "NotIn", "values": classes}]});
    let [hard, used] = [hard, used].map(|count| json!({GPUS: count.to_string()}));
    (object("v1", "ResourceQuota", "lab", "gpus")
        .spec(json!({"hard": hard, "scopeSelector": scope})))
    .with(json!({"status": {"hard": hard, "used": used}}))
}

pub fn remainder(site: &Site) -> Option<u32> {
    let kept = site.objects.get(&(
        "ResourceQuota",
        ObjectKey::new("lab", "condo-remainder-gpus"),
    ))?;
    kept["spec"]["hard"][GPUS].as_str()?.parse().ok()
}

/// The pool has one node of 4 GPUs, and a shared one has 8.
fn site() -> Site {
    let mut site = Site::new(&[4], json!({"placement": {"affinity": "Overflow"}}));
    site.put(machine("shared", 8));
    site
}

#[test]
fn a_burst_fills_the_pool_and_then_the_quota_and_the_rest_take_whichever_comes_first() {
    let mut site = site();
    site.put(quota(3, 1));
    site.run(&guest("visitor", 4).on("a"));
    for index in 0..8 {
        site.submit(&owner(&format!("p{index}"), 1));
    }
    site.settle();
    let nodes = |site: &Site| {
        (site
            .world
            .pods
            .in_namespace("lab")
            .map(|pod| pod.node.as_deref().unwrap_or("-")))
        .collect::<Vec<_>>()
        .join(" ")
    };
    assert_eq!(nodes(&site), "a a a a shared shared - -");
    assert_eq!((site.reason("p6"), remainder(&site)), ("Quota", Some(1)));
    assert_eq!(
        *terms(site.stored("p0")),
        json!([{"matchExpressions": [one_of(POOL_LABEL, &["lab.gpus"])]}])
    );
    assert_eq!(
        site.stored("p4")["spec"]["priorityClassName"],
        "condo-owner"
    );
    site.end("p4");
    site.end("p0");
    site.settle();
    assert_eq!(nodes(&site), "a a a shared a shared");
    for index in [1, 2, 3, 5, 6, 7] {
        site.end(&format!("p{index}"));
    }
    site.settle();
    assert_eq!(remainder(&site), None);
}

#[test]
fn a_pod_goes_to_a_shared_node_only_once_the_api_server_keeps_its_part_of_the_quota() {
    let mut site = site();
    site.put(quota(2, 0));
    site.run(&owner("running", 4));
    site.submit(&owner("next", 2));
    site.think();
    assert!(site.plan.starts.is_empty() && site.plan.awaits_quota);
    site.tidy();
    // An ordinary pod got in just before the remainder did.
    site.put(quota(2, 1));
    assert!(site.settle().is_empty());
    assert_eq!(remainder(&site), Some(2));
}

#[test]
fn an_owner_whose_node_becomes_shared_is_charged() {
    let mut site = Site::new(&[8, 8], json!({}));
    site.put(quota(10, 0));
    site.run(&owner("running", 8));
    assert_eq!(remainder(&site), None);
    site.put(grant("g", &["b"], &["lab"]));
    site.settle();
    assert_eq!(remainder(&site), Some(2));
}

#[test]
fn its_tier_counts_on_the_pool_and_not_on_a_shared_node() {
    let mut site = site();
    site.run(&owner("low", 4).tier("low"));
    site.run(&owner("also-low", 4).tier("low"));
    assert!(
        terms(site.stored("also-low"))
            .to_string()
            .contains("DoesNotExist"),
        "it cannot come back and outrank the other"
    );
    site.run(&owner("high", 4).tier("high"));
    site.run(&owner("normal", 4));
    assert_eq!(site.evicted, ["low"]);
    assert_eq!(
        ["high", "normal"].map(|name| site.node_of(name).unwrap()),
        ["a", "shared"]
    );
    assert!(site.world.pods.all().all(|pod| pod.spec.priority == 0));
}

#[test]
fn it_waits_for_an_owner_that_is_about_to_have_gone() {
    for (grace, wait) in [(30, true), (86_400, false)] {
        let mut site = site();
        site.run(&owner("old", 4));
        let end = site.now + jiff::SignedDuration::from_secs(grace);
        site.put(owner("old", 4).with(
            json!({"metadata": {"deletionTimestamp": end, "deletionGracePeriodSeconds": grace}}),
        ));
        site.submit(&owner("new", 4));
        assert_eq!(site.settle().is_empty(), wait);
    }
}

#[test]
fn only_a_pod_on_its_pool_gets_the_sites_tolerations() {
    let mut site = site();
    site.put(
        machine("a", 4).spec(json!({"taints": [{"key": NVIDIA_GPU, "effect": "NoSchedule"}]})),
    );
    site.mark("a");
    site.put(pool("lab", "gpus").spec(json!({"placement": {"tolerations": [exists(NVIDIA_GPU)]}})));
    for (name, node) in [("inside", "a"), ("outside", "shared")] {
        site.run(&owner(name, 4));
        assert_eq!(
            (
                site.node_of(name),
                tolerations(site.stored(name)).contains(&exists(NVIDIA_GPU))
            ),
            (Some(node), node == "a")
        );
    }
}

#[test]
fn pods_that_exclude_each_other_get_a_node_each() {
    let apart = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "x"}}});
    let repelling = json!({"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}});
    let listening =
        owner("", 1).container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]}));
    for spec in [repelling, listening["spec"].clone()] {
        let mut site = site();
        for name in ["x", "y", "z"] {
            site.submit(&owner(name, 1).label("app", "x").spec(spec.clone()));
        }
        site.settle();
        assert_eq!(
            ["x", "y", "z"].map(|name| site.node_of(name)),
            [Some("a"), Some("shared"), None]
        );
    }
}

#[test]
fn a_preview_says_where_it_would_go_and_one_that_is_too_large_for_the_pool_is_warned() {
    let mut site = site();
    for (gpus, place) in [(4, "pool"), (5, "shared")] {
        site.submit(&owner("p", gpus));
        assert_eq!(
            preview_start(&site.world, site.named("p"), site.now)
                .unwrap()
                .release
                .place
                .as_str(),
            place
        );
        site.end("p");
    }
    assert!(matches!(
        *site.review(&owner("p", 5)).warnings,
        [Warning::NeverFits {
            is_confined: false,
            ..
        }]
    ));
}

#[test]
fn a_pod_does_not_wait_for_a_labmates_that_will_not_end_while_a_shared_node_is_free() {
    let mut site = Site::new(&[1], json!({"placement": {"affinity": "Overflow"}}));
    site.run(&owner("hanging", 1));
    site.put(machine("shared", 1));
    let deleted =
        json!({"metadata": {"deletionTimestamp": site.now, "deletionGracePeriodSeconds": 5}});
    let hanging = site.stored("hanging").clone().with(deleted);
    site.put(hanging);
    site.submit(&owner("next", 1));
    assert!(site.settle().is_empty());
    for _ in 0..30 {
        site.pass(10);
        site.settle();
    }
    assert_eq!(site.node_of("next"), Some("shared"));
}

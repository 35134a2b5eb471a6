//! The model of the scheduler, on a snapshot like the operator's cache.

use kube_condo::{
    model::{ObjectKey, Taint},
    policy::placement::{Fit, Obstacle, Preference, SoftRule, on_every_node},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

/// Nodes `x1` and `x2` are in one zone and `y1` in another. Each has four cores.
fn cluster(pods: impl IntoIterator<Item = Value>) -> Fixture {
    let nodes = ["x1", "x2", "y1"].map(|name| ready_node(name).label(ZONE, &name[..1]));
    Fixture::new(nodes.into_iter().chain(pods))
}

/// Adds a pending pod, and judges it as it is stored.
fn fits(fixture: &mut Fixture, pod: &Value) -> Vec<Fit> {
    fixture.put(pod.clone());
    on_every_node(&fixture.world, fixture.pod(pod))
}

fn fitting(fixture: &mut Fixture, pod: &Value) -> Vec<String> {
    let fits = fits(fixture, pod).into_iter().filter(|fit| fit.fits);
    fits.map(|fit| fit.name.to_string()).collect()
}

fn ranked(name: &str, priority: i32, cpu: &str) -> Value {
    pod("lab", name)
        .cpu(cpu)
        .spec(json!({"priority": priority}))
}

fn about(app: &str, topology_key: &str) -> Value {
    json!({"topologyKey": topology_key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn with_rule(pod: Value, kind: &str, term: &Value) -> Value {
    pod.spec(json!({"affinity": {kind: {REQUIRED: [term]}}}))
}

#[test]
fn each_node_names_all_that_keeps_the_pod_off() {
    let mut fixture = cluster([ranked("busy", 0, "3").node_name("y1")]);
    let taint = json!({"key": "site", "effect": "NoSchedule"});
    fixture.put(node("x1").spec(json!({"taints": [taint], "unschedulable": true})));
    fixture.put(node("x2").with(json!({"status": {"allocatable": {"cpu": "1"}}})));
    let obstacles: Vec<_> = (fits(&mut fixture, &ranked("p", 0, "2")).into_iter())
        .map(|fit| fit.obstacles)
        .collect();
    let taint: Taint = serde_json::from_value(taint).unwrap();
    let (resource, requested) = ("cpu".to_owned(), "2".parse().unwrap());
    let too_small = Obstacle::TooSmall {
        resource: resource.clone(),
        requested,
        allocatable: "1".parse().unwrap(),
    };
    assert_eq!(
        obstacles,
        [
            vec![Obstacle::Taint(taint), Obstacle::Cordoned],
            vec![too_small],
            vec![Obstacle::Full {
                resource,
                requested
            }]
        ]
    );
}

#[test]
fn preemption_takes_the_lowest_priority_and_then_the_youngest_and_no_more_than_it_needs() {
    let mut fixture = cluster([]);
    for (name, priority) in [
        ("lowest", -200),
        ("older", -100),
        ("younger", -100),
        ("equal", 0),
    ] {
        fixture.put(ranked(name, priority, "1").node_name("x1"));
        fixture.pass(1);
    }
    let mut victims = |pod: Value| fits(&mut fixture, &pod).remove(0).victims;
    assert_eq!(
        victims(ranked("two", 0, "2").on("x1")),
        ["younger", "lowest"].map(|name| ObjectKey::new("lab", name))
    );
    assert_eq!(victims(ranked("too-many", 0, "4").on("x1")), []);
    assert_eq!(victims(ranked("fits-elsewhere", 0, "2")), []);
    let polite = json!({"preemptionPolicy": "Never"});
    assert_eq!(victims(ranked("polite", 0, "2").on("x1").spec(polite)), []);
}

#[test]
fn affinity_and_anti_affinity_count_bound_pods_by_topology_domain() {
    let mut fixture = cluster([pod("lab", "db").label("app", "db").node_name("x1")]);
    for (name, kind, term, expected) in [
        (
            "near",
            "podAffinity",
            about("db", ZONE),
            ["x1", "x2"].as_slice(),
        ),
        ("far", "podAntiAffinity", about("db", ZONE), &["y1"]),
        (
            "apart",
            "podAntiAffinity",
            about("db", HOSTNAME),
            &["x2", "y1"],
        ),
        ("lonely", "podAffinity", about("none", ZONE), &[]),
        (
            "first",
            "podAffinity",
            about("web", ZONE),
            &["x1", "x2", "y1"],
        ),
    ] {
        let pod = with_rule(pod("lab", name).label("app", "web"), kind, &term);
        assert_eq!(fitting(&mut fixture, &pod), expected, "{name}");
    }
}

#[test]
fn a_bound_pods_anti_affinity_reaches_the_namespaces_that_it_selects_until_it_has_gone() {
    let term =
        about("web", ZONE).with(json!({"namespaceSelector": {"matchLabels": {"team": "red"}}}));
    let shy = with_rule(pod("lab", "shy"), "podAntiAffinity", &term).node_name("x1");
    let mut fixture = cluster([
        shy.clone(),
        object("v1", "Namespace", "", "red").label("team", "red"),
    ]);
    let [red, blue] = ["red", "blue"].map(|namespace| pod(namespace, "p").label("app", "web"));
    assert_eq!(fitting(&mut fixture, &red), ["y1"]);
    assert_eq!(fitting(&mut fixture, &blue).len(), 3);
    fixture.remove(&shy);
    assert_eq!(fitting(&mut fixture, &red).len(), 3);
}

#[test]
fn a_pod_follows_its_bound_volume() {
    let terms = json!([{"matchExpressions": [one_of(ZONE, &["y"])]}]);
    let volume = object("v1", "PersistentVolume", "", "disk").spec(json!({
        "claimRef": {"namespace": "lab", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }));
    let claim = json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]});
    assert_eq!(
        fitting(&mut cluster([volume]), &pod("lab", "p").spec(claim)),
        ["y1"]
    );
}

#[test]
fn a_soft_rule_keeps_the_pod_off_no_node_and_counts_its_neighbours() {
    let mut fixture =
        cluster(["p", "q"].map(|name| pod("lab", name).label("app", "db").node_name("x1")));
    let soft = json!({PREFERRED: [{"weight": 7, "podAffinityTerm": about("db", ZONE)}]});
    let fits = fits(
        &mut fixture,
        &pod("lab", "r").spec(json!({"affinity": {"podAntiAffinity": soft}})),
    );
    let crowded = Preference::Neighbours {
        rule: SoftRule::AntiAffinity(7),
        count: 2,
        topology_key: ZONE.to_owned(),
    };
    assert!(fits.iter().all(|fit| fit.fits));
    assert_eq!(
        [&fits[1].preferences, &fits[2].preferences],
        [&vec![crowded], &vec![]]
    );
}

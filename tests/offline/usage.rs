//! The figures that the operator publishes, and what `status`, `free` and `explain` make of them.

use kube_condo::{
    advice::{
        explain::{Sight, Subject},
        preview::Proposal,
        reported::Reported,
    },
    api::CapacityReportSpec,
    model::{Holder, PoolId},
    publish::{
        capacity::offers,
        usage::{Bounds, pool_usage, shared_nodes},
    },
    view::{
        Visibility,
        free::{self, OfferFilter},
    },
};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*, views::*};

fn lab() -> Holder {
    Holder::Pool(PoolId::new("lab", "gpus"))
}

fn guest(namespace: &str, name: &str) -> Value {
    pod(namespace, name)
        .spot_class()
        .spec(json!({"priority": -100}))
}

#[test]
fn usage_is_split_by_class_and_group_and_lists_the_notices() {
    let view = json!(view_of(&published(&busy())));
    let cores = json!({"allocatable": 4.0, "owner": 1.0, "spot": 2.0, "other": 0.5, "free": 0.5});
    for whole in [&view, &view["nodes"][0]] {
        assert_eq!(whole["resources"]["cpu"], cores);
        let groups = items(&whole["groups"])
            .iter()
            .map(|usage| json!([usage["group"], usage["class"], usage["requests"]["cpu"]]));
        assert_eq!(
            groups.collect::<Value>(),
            json!([
                ["guest", "spot", 2.0],
                ["lab", "owner", 1.0],
                ["guest", "other", 0.5]
            ])
        );
    }
    assert_eq!(
        [&view["notices"][0]["pod"], &view["notices"][0]["reason"]],
        ["guest/bystander", "Dedicated"]
    );
    assert_eq!(
        pool_usage(&busy().world, &lab(), Bounds::UNCLAIMED).notices,
        []
    );
}

#[test]
fn a_status_of_an_earlier_release_shows_sizes_until_the_pods_are_counted() {
    let fixture = busy();
    let mut view = view_of(&published(&fixture).with(json!({"status": {"usage": null}})));
    assert_eq!(json!(view.resources["cpu"]), json!({"allocatable": 4.0}));
    view.complete(&fixture.world, false);
    assert_eq!(
        json!(view.nodes)[0]["resources"]["cpu"],
        json!({"allocatable": 4.0})
    );
    view.complete(&fixture.world, true);
    assert_eq!(json!(view.resources)["cpu"]["free"], 0.5);
}

#[test]
fn a_status_that_lags_behind_its_spec_does_not_say_that_a_closed_pool_is_open() {
    let edited = json!({"metadata": {"generation": 2}, "spec": {"spot": {"policy": "Deny"}}});
    assert!(view_of(&published(&busy())).spot.open);
    assert!(!view_of(&published(&busy()).with(edited)).spot.open);
}

#[test]
fn a_figure_is_read_back_as_it_was_written() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(node("a").with(json!({"status": {"allocatable": {"memory": "61.7Ti"}}})));
    for index in 0..50 {
        fixture.put(
            pod("lab", &format!("p{index}"))
                .container(json!({"resources": {"limits": {"memory": "1.1Gi"}}}))
                .node_name("a"),
        );
        let usage = pool_usage(&fixture.world, &lab(), Bounds::STATUS);
        assert_eq!(
            usage,
            serde_json::from_str(&json!(usage).to_string()).unwrap()
        );
    }
}

#[test]
fn a_large_pool_lists_its_sick_nodes_first_and_its_totals_cover_everything() {
    let names: Vec<_> = (0..120).map(|index| format!("n{index:03}")).collect();
    let mut fixture = Fixture::new(names.iter().map(|name| {
        if name == "n119" {
            node(name)
        } else {
            ready_node(name)
        }
    }));
    fixture.put(grant("g", &[], &["lab"]).spec(json!({"nodeNames": names})));
    fixture.put(pool("lab", "gpus"));
    for index in 0..300 {
        fixture.put(
            guest(&format!("team-{index}"), "p")
                .cpu("100m")
                .node_name(&names[index % 20]),
        );
    }
    let usage = pool_usage(&fixture.world, &lab(), Bounds::STATUS);
    assert_eq!(
        (usage.node_count, usage.nodes.len(), &*usage.nodes[0].state),
        (120, 100, "offline")
    );
    let lists = [&usage.groups, &usage.nodes[1].groups];
    let sizes = lists.map(|groups| {
        (
            groups.len(),
            groups.iter().map(|usage| usage.pods).sum::<usize>(),
        )
    });
    assert_eq!(sizes, [(51, 300), (7, 15)]);
    assert_eq!(
        json!([
            usage.resources["cpu"].spot,
            usage.groups[50].requests["cpu"]
        ]),
        json!([30.0, 25.0])
    );
    let mut view = view_of(&published(&fixture));
    assert!(!view.is_whole());
    view.complete(&fixture.world, false);
    assert!(view.is_whole() && view.nodes[119].resources["cpu"].taken.is_none());
}

/// The verdict on each node for somebody who sees no pod or claim, only what `fixture` would publish.
fn verdicts(fixture: &Fixture, hidden: &[&Value], pod: &Value) -> Value {
    let mut report = CapacityReportSpec::default();
    report.shared_nodes = shared_nodes(&fixture.world);
    report.shared_nodes.retain(|node| node.name != "unlisted");
    let visible = fixture
        .objects()
        .filter(|object| !hidden.iter().any(|other| key(other) == key(object)));
    let mut seen = Fixture::new(visible.cloned().chain([published(fixture)]));
    let proposal = Proposal {
        kind: "Pod",
        object: pod,
        by_admin: false,
    };
    let reported = Reported::new(&seen.world, report);
    reported.note_unseen(&mut seen.world, seen.now);
    let (all, sight) = (Visibility::default(), Sight::Figures(reported));
    let subject = Subject::proposed(
        &mut seen.world,
        &all,
        &[],
        String::new(),
        proposal,
        seen.now,
    )
    .unwrap();
    let fits = subject
        .explain(&seen.world, &sight, &all, seen.now)
        .nodes
        .into_iter()
        .map(|fit| {
            let verdict = if fit.fits {
                "fits"
            } else if fit.victims.is_empty() {
                "no"
            } else {
                "preempts"
            };
            (fit.name.to_string(), verdict)
        });
    fits.collect()
}

#[test]
fn by_the_figures_alone_no_pod_is_said_to_fit_a_full_node() {
    let pods = [
        guest("guest", "g").cpu("2").node_name("a"),
        pod("lab", "o").cpu("1").node_name("a"),
        pod("third", "r").cpu("5").node_name("shared"),
    ];
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    for object in [
        ready_node("shared")
            .with(json!({"status": {"allocatable": {"cpu": "9", "hugepages-2Mi": "2Mi"}}})),
        ready_node("unlisted"),
    ]
    .into_iter()
    .chain(pods.clone())
    {
        fixture.put(object);
    }
    for (pod, a, shared) in [
        (pod("fourth", "p").spot().cpu("1"), "fits", "fits"),
        (pod("fourth", "p").spot().cpu("1001m"), "no", "fits"),
        (pod("fourth", "p").spot().cpu("5"), "no", "no"),
        (pod("lab", "p").cpu("3"), "preempts", "no"),
        (pod("lab", "p").cpu("4"), "no", "no"),
        (
            pod("lab", "p")
                .cpu("4")
                .label("kubecondo.io/affinity", "overflow"),
            "no",
            "fits",
        ),
        (
            pod("fourth", "p")
                .container(json!({"resources": {"limits": {"hugepages-2Mi": "2Mi"}}})),
            "no",
            "no",
        ),
    ] {
        assert_eq!(
            verdicts(&fixture, &pods.each_ref(), &pod),
            json!({"a": a, "shared": shared, "unlisted": "no"}),
            "{pod}"
        );
    }
}

#[test]
fn nor_one_whose_devices_or_places_for_pods_are_taken() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let (holder, template) = (
        guest("guest", "g").node_name("a"),
        claim_template("lab", "one", &[wants(GPU, 1)]),
    );
    for object in [
        device_class(GPU),
        gpus("a", 1),
        holder.clone(),
        template.clone(),
    ] {
        fixture.put(object);
    }
    let (wanting, held) = (
        using(pod("lab", "p"), &template),
        claim("guest", "c", &[wants(GPU, 1)]),
    );
    assert_eq!(verdicts(&fixture, &[&holder], &wanting)["a"], "fits");
    fixture.put(
        held.clone()
            .with(allocation("a", &[0], &[fixture.get(&holder)])),
    );
    assert_eq!(verdicts(&fixture, &[&holder, &held], &wanting)["a"], "no");
    fixture.put(node("a").with(json!({"status": {"allocatable": {"pods": "1"}}})));
    assert_eq!(
        verdicts(&fixture, &[&holder, &held], &pod("lab", "p"))["a"],
        "preempts"
    );
}

#[test]
fn free_finds_gpus_on_one_node_and_says_how_long_a_guest_may_stay() {
    let reservation =
        json!({"name": "r", "start": "2026-03-02T15:08:40Z", "end": "2026-03-02T20:00:00Z"});
    let mut fixture = Fixture::dedicated(
        json!({"spot": {"maxRunSeconds": 14_400}, "reservations": [reservation]}),
        &[],
    );
    for (name, gpus, model) in [
        ("a", 8, "NVIDIA-A100"),
        ("s1", 4, "Tesla-T4"),
        ("s2", 4, "Tesla-T4"),
    ] {
        fixture.put(
            gpu_node(name, gpus)
                .label("nvidia.com/gpu.product", model)
                .with(ready_node(name)),
        );
    }
    fixture.put(guest("guest", "g").gpus(3).node_name("a"));
    let mut report = CapacityReportSpec::default();
    report.offers = offers(&fixture.world, fixture.now);
    let found = |gpus, model: &str| {
        let offers = free::offers(
            &report,
            &OfferFilter {
                gpus,
                model: model.to_owned(),
            },
        )
        .into_iter();
        offers
            .map(|offer| format!("{} {}", offer.pool, free::stay(offer, fixture.now)))
            .collect::<Vec<_>>()
    };
    assert_eq!(found(0, ""), ["shared no limit", "lab.gpus 3h"]);
    assert_eq!([found(5, ""), found(1, "a100")], [["lab.gpus 3h"]; 2]);
    assert_eq!(found(5, "t4"), [""; 0]);
    assert!(free::group_share(&report, "guest").is_none());
    (report.settings.earned_spot, report.settings.base) = (true, [("cpu".to_owned(), 8.0)].into());
    assert_eq!(
        json!(free::group_share(&report, "guest")),
        json!({"group": "guest", "lent": {"cpu": 0.0}, "share": {"cpu": 8.0}, "used": {"cpu": 0.0}})
    );
}

#[test]
fn an_offer_ends_when_one_of_its_nodes_is_reserved() {
    let reservation = json!({"name": "r", "start": "2026-03-02T15:08:40Z", "end": "2026-03-02T20:00:00Z", "nodeNames": ["a"]});
    let fixture = Fixture::dedicated(json!({"reservations": [reservation]}), &[]);
    let offers = offers(&fixture.world, fixture.now);
    assert_eq!(free::stay(&offers[0], fixture.now), "3h");
}

#[test]
fn a_cordoned_node_has_nothing_idle() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let idle = |fixture: &Fixture| {
        view_of(&published(fixture)).main_resources(fixture.now)[0]
            .1
            .taken
            .unwrap()
            .free
    };
    let before = idle(&fixture);
    fixture.put(
        fixture
            .get(&node("a"))
            .clone()
            .spec(json!({"unschedulable": true})),
    );
    assert_eq!(json!([before, idle(&fixture)]), json!([4.0, 0.0]));
}

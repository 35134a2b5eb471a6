//! The release delay, who gets a free node, the brake and the pace of edits.

use kube_condo::{
    index::{Kind, Watched},
    model::{Pool, Reason, Rule},
    policy::{
        EditPacer, Step,
        admission::{Request, review},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn holder(fixture: &Fixture, node: &str) -> String {
    fixture
        .world
        .assignment(node)
        .holder()
        .map_or_else(String::new, |holder| holder.to_string())
}

fn announced(fixture: &Fixture, pod: &Value) -> Option<Reason> {
    match fixture.plan(pod).step {
        Some(Step::Announce(notice)) => Some(notice.reason),
        _ => None,
    }
}

/// `lab.gpus` holds `a` by a label. `other.all` is younger, takes all, and evicts.
fn two_labs() -> (Fixture, Value) {
    let owner = pod("lab", "training").node_name("a");
    let mut fixture = Fixture::new([
        settings("releaseDelaySeconds: 60"),
        ready_node("a").label("rack", "1"),
        grant("g", &["a"], &["lab", "other"]),
        pool("lab", "gpus").spec(json!({"nodeSelector": {"matchLabels": {"rack": "1"}}})),
        owner.clone(),
    ]);
    fixture.mark("a");
    fixture.pass(100);
    fixture.put(pool("other", "all").spec(json!({"effect": "NoExecute"})));
    (fixture, owner)
}

#[test]
fn a_deleted_pool_keeps_its_node_for_the_delay_and_no_longer() {
    for restarts in [false, true] {
        let (mut fixture, owner) = two_labs();
        fixture.remove(&pool("lab", "gpus"));
        if restarts {
            fixture.restart();
        }
        fixture.pass(59);
        assert_eq!(
            (fixture.node_patch("a"), fixture.plan(&owner).step),
            (None, None)
        );
        fixture.pass(1);
        fixture.mark("a");
        assert_eq!(holder(&fixture, "a"), "other.all");
        assert_eq!(announced(&fixture, &owner), Some(Reason::Dedicated));
    }
}

#[test]
fn a_node_that_has_only_just_registered_keeps_its_taint_through_a_prune_and_a_restart() {
    let taint = json!({"key": POOL_TAINT, "value": "lab.gpus", "effect": "NoSchedule"});
    for pruned in [grant("g", &[], &[]), pool("lab", "gpus")] {
        let (mut fixture, _) = two_labs();
        fixture.remove(&node("a"));
        fixture.put(
            ready_node("a")
                .label("rack", "1")
                .label("kubecondo.io/granted", "true")
                .spec(json!({"taints": [taint]})),
        );
        fixture.remove(&pruned);
        fixture.restart();
        fixture.pass(5);
        let owner = pod("lab", "early").node_name("a");
        fixture.put(owner.clone());
        fixture.pass(54);
        assert_eq!(fixture.node_patch("a"), None);
        fixture.pass(1);
        assert!(fixture.mark("a"));
        assert!(
            !taints(fixture.get(&node("a")))
                .concat()
                .contains("lab.gpus")
        );
        assert_ne!(announced(&fixture, &owner), Some(Reason::Trespass));
    }
}

#[test]
fn deleting_a_wrong_grant_stops_its_evictions_at_once() {
    let bystander = pod("guest", "p").node_name("a");
    let mut fixture = Fixture::dedicated(
        json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 30}}),
        &[&bystander],
    );
    fixture.put(settings("releaseDelaySeconds: 60"));
    fixture.step(&bystander);
    fixture.remove(&grant("g", &[], &[]));
    fixture.pass(59);
    assert_eq!(fixture.plan(&bystander).step, None);
    fixture.pass(1);
    assert_eq!(fixture.plan(&bystander).step, Some(Step::Withdraw));
}

#[test]
fn neither_a_new_registration_nor_a_slow_write_pardons_a_trespasser() {
    let mut fixture = Fixture::dedicated(json!({"memberNamespaces": ["x", "y"]}), &[]);
    fixture.put(settings("releaseDelaySeconds: 60"));
    fixture.pass(10);
    let trespasser = pod("guest", "p").node_name("a");
    fixture.put(trespasser.clone());
    fixture.step(&trespasser);
    fixture.remove(&node("a"));
    fixture.pass(10);
    fixture.put(ready_node("a"));
    fixture.mark("a");
    for members in [json!(["y"]), json!([])] {
        fixture.put(pool("lab", "gpus").spec(json!({"memberNamespaces": members})));
        let since = fixture.now;
        fixture.mark("a");
        fixture.pass(5);
        assert!(
            fixture
                .world
                .slow_writes
                .note_marks(&"a".into(), since, fixture.now)
        );
        fixture.mark("a");
        assert_eq!(fixture.plan(&trespasser).step, None);
    }
}

#[test]
fn an_edit_acts_at_once() {
    let (mut fixture, _) = two_labs();
    fixture.put(grant("g", &["b"], &["lab"]));
    assert_eq!(holder(&fixture, "a"), "");
}

#[test]
fn a_node_that_registers_again_keeps_its_holder_while_its_labels_are_put_back() {
    let (mut fixture, owner) = two_labs();
    fixture.remove(&node("a"));
    fixture.pass(10);
    fixture.put(ready_node("a"));
    fixture.mark("a");
    fixture.remove(&node("a"));
    fixture.remove(&pool("lab", "gpus"));
    fixture.put(ready_node("a"));
    fixture.mark("a");
    fixture.put(pool("lab", "gpus").spec(json!({"nodeSelector": {"matchLabels": {"rack": "1"}}})));
    assert_eq!(holder(&fixture, "a"), "lab.gpus");
    fixture.put(node("a").label("rack", "1"));
    fixture.pass(600);
    assert_eq!(
        (holder(&fixture, "a"), fixture.plan(&owner).step),
        ("lab.gpus".to_owned(), None)
    );
}

#[test]
fn a_free_node_goes_to_the_most_specific_pool_and_then_the_oldest() {
    let mut fixture = Fixture::new([
        ready_node("a").label("rack", "1"),
        grant("g", &["a"], &["lab"]),
    ]);
    let (selects, names) = (
        json!({"nodeSelector": {"matchLabels": {"rack": "1"}}}),
        json!({"nodeNames": ["a"]}),
    );
    for (name, spec, winner) in [
        ("all", &json!({}), "lab.all"),
        ("selects", &selects, "lab.selects"),
        ("names", &names, "lab.names"),
        ("also-names", &names, "lab.names"),
    ] {
        fixture.pass(1);
        fixture.put(pool("lab", name).spec(spec.clone()));
        assert_eq!(holder(&fixture, "a"), winner);
    }
}

#[test]
fn the_brake_takes_five_nodes_and_over_half_of_the_shared_ones() {
    for (taken, shared, is_braked) in [(4, 4, false), (5, 10, false), (5, 9, true), (50, 50, true)]
    {
        let names: Vec<_> = (0..shared).map(|index| format!("w{index}")).collect();
        let bystanders: Vec<_> = (names.iter())
            .map(|name| pod("guest", name).node_name(name))
            .collect();
        let mut fixture = Fixture::new(
            names
                .iter()
                .map(|name| ready_node(name))
                .chain(bystanders.clone()),
        );
        fixture.put(settings("releaseDelaySeconds: 60"));
        fixture.pass(100);
        fixture.put(pool("lab", "gpus").spec(json!({"effect": "NoExecute"})));
        fixture.put(grant("g", &[], &["lab"]).spec(json!({"nodeNames": names[..taken]})));
        for (name, bystander) in names[..taken].iter().zip(&bystanders) {
            fixture.mark(name);
            // Neither a restart halfway through the nodes lifts it, nor a new registration.
            fixture.restart();
            fixture.remove(&node(name));
            fixture.put(ready_node(name).spec(json!({"taints": [{"key": POOL_TAINT, "value": "lab.gpus", "effect": "NoSchedule"}]})));
            fixture.mark(name);
            assert_eq!(
                announced(&fixture, bystander).is_none(),
                is_braked,
                "{taken} of {shared}"
            );
        }
    }
}

#[test]
fn a_trespassers_notice_stands_when_an_unrelated_member_is_removed() {
    let mut fixture = Fixture::dedicated(json!({"memberNamespaces": ["friend"]}), &[]);
    fixture.pass(10);
    let [trespasser, member] =
        ["guest", "friend"].map(|namespace| pod(namespace, "p").node_name("a"));
    fixture.put(trespasser.clone());
    fixture.put(member.clone());
    assert_eq!(announced(&fixture, &trespasser), Some(Reason::Trespass));
    fixture.step(&trespasser);
    fixture.pass(10);
    fixture.put(pool("lab", "gpus").spec(json!({"memberNamespaces": []})));
    fixture.mark("a");
    assert_eq!(
        [&trespasser, &member].map(|pod| fixture.plan(pod).step),
        [None, None]
    );
}

#[test]
fn an_update_may_mend_one_of_eleven_faults() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let stealing = |pools: std::ops::Range<u8>| {
        let stolen = pools.map(|index| equal(POOL_TAINT, &format!("lab.p{index}")));
        template(
            &stolen
                .fold(pod("guest", "p"), Build::tolerating)
                .into_workload("Deployment"),
        )
    };
    let refusal = |old, new| {
        let request = Request::Template {
            kind: "Deployment",
            old: Some(&stealing(old)),
            new: &stealing(new),
        };
        review(&fixture.world, "guest", request, fixture.now).refusal()
    };
    assert_eq!(refusal(0..11, 1..11), None);
    assert!(refusal(0..11, 1..12).is_some());
    assert!(
        refusal(0..0, 0..12)
            .unwrap()
            .to_string()
            .ends_with("2 more faults are not shown")
    );
}

#[test]
fn a_node_that_cannot_be_read_whole_is_counted_and_still_tainted() {
    let future = json!({"key": "site", "effect": "SomeNewEffect"});
    let mut fixture = Fixture::new([
        node("a").spec(json!({"taints": [future]})),
        grant("g", &["a"], &["lab"]),
    ]);
    assert_eq!(fixture.world.count_flawed(Kind::NODE), 1);
    fixture.mark("a");
    assert_eq!(
        taints(fixture.get(&node("a"))),
        [
            "kubecondo.io/pool=unclaimed:NoSchedule",
            "site=:SomeNewEffect"
        ]
    );
}

#[test]
fn a_large_pools_edits_are_spaced_out_and_the_last_one_acts() {
    let names: Vec<_> = (0..150).map(|index| format!("n{index}")).collect();
    let rules = [
        grant("g", &[], &["lab"]).spec(json!({"nodeNames": names})),
        pool("lab", "gpus"),
    ];
    let mut fixture = Fixture::new(names.iter().map(|name| node(name)).chain(rules));
    let (mut pacer, mut acted) = (EditPacer::default(), Vec::new());
    for second in 0..90 {
        let mut edits = pacer.due(&fixture.world, fixture.now);
        if second % 3 == 0 && second <= 42 {
            let edit = fixture
                .get(&pool("lab", "gpus"))
                .clone()
                .with(json!({"metadata": {"generation": 2 + second / 3}}));
            edits.extend(pacer.submit(
                &fixture.world,
                Rule::<Pool>::decode(&edit.to_string()).unwrap(),
                fixture.now,
            ));
        }
        for edit in edits {
            acted.push((second, edit.meta.generation));
            fixture.world.put(edit, fixture.now);
        }
        fixture.pass(1);
    }
    assert_eq!(acted, [(0, 2), (3, 3), (6, 4), (15, 6), (30, 11), (45, 16)]);
}

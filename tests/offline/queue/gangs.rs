//! Pods that start together or not at all.

use kube_condo::model::Reason;

use super::*;

fn submit_gang(site: &mut Site, name: &str, member: &Value, count: usize) {
    for index in 0..count {
        let pod = member
            .clone()
            .with(json!({"metadata": {"name": format!("{name}-{index}")}}));
        site.submit(&pod.gang(name, count));
    }
}

#[test]
fn of_two_gangs_one_runs_whole_when_nodes_come_free_in_turn() {
    let mut site = Site::new(&[8, 8], json!({"placement": {"affinity": "Overflow"}}));
    for name in ["x", "y"] {
        site.run(&owner(name, 8));
    }
    for index in 0..4 {
        site.submit(&owner(&format!("p{index}"), 8).gang(["one", "two"][index % 2], 2));
    }
    site.end("x");
    assert!(site.settle().is_empty());
    site.end("y");
    assert_eq!(site.settle(), ["p0", "p2"]);
}

#[test]
fn nobody_moves_for_a_gang_until_all_of_it_exists_and_has_a_place() {
    let mut site = Site::new(&[8, 8], json!({}));
    site.run(&owner("running", 8));
    site.run(&guest("visitor", 8));
    site.submit(&owner("first", 8).gang("pair", 2));
    site.pass(10);
    site.settle();
    assert_eq!(site.reason("first"), "GangIncomplete");
    site.submit(&owner("second", 4).gang("pair", 2));
    assert!(site.settle().is_empty() && site.evicted.is_empty());
    site.end("running");
    assert_eq!(site.settle(), ["first", "second"]);
    assert_eq!(site.evicted, ["visitor"]);
}

#[test]
fn a_gang_keeps_to_one_model_and_is_not_split_between_its_pool_and_shared_nodes() {
    let mut site = Site::new(&[8, 8, 8], json!({"placement": {"affinity": "Overflow"}}));
    for (name, model) in [("a", "A100"), ("b", "H100"), ("c", "H100"), ("s1", "H100")] {
        site.put(machine(name, 8).label("nvidia.com/gpu.product", model));
    }
    site.run(&owner("running", 8).on("c"));
    submit_gang(&mut site, "pair", &owner("", 8), 2);
    assert!(site.settle().is_empty());
    site.put(machine("s2", 8).label("nvidia.com/gpu.product", "H100"));
    site.settle();
    assert_eq!(
        ["pair-0", "pair-1"].map(|name| site.node_of(name).unwrap()),
        ["s1", "s2"]
    );
    let term = terms(site.stored("pair-0")).to_string();
    assert!(
        term.contains("H100") && term.contains("DoesNotExist"),
        "{term}"
    );
}

#[test]
fn a_gang_that_cannot_start_says_what_to_change_and_blocks_nobody() {
    let mut site = Site::new(&[8, 8], json!({"queue": {"holdAfterSeconds": 0}}));
    submit_gang(&mut site, "huge", &owner("", 8), 3);
    site.submit(&owner("two", 8).gang("odd", 2));
    site.submit(&owner("three", 8).gang("odd", 3));
    site.submit(&owner("home", 8).gang("split", 2));
    site.submit(&owner("away", 8).spot().gang("split", 2));
    submit_gang(&mut site, "edited", &owner("", 8), 2);
    site.put(owner("edited-0", 8).label(GANG_SIZE, "two"));
    site.pass(10);
    submit_gang(&mut site, "sound", &owner("", 8), 2);
    assert_eq!(site.settle(), ["sound-0", "sound-1"]);
    for (name, words) in [
        ("huge-0", "make it smaller"),
        ("two", "different sizes"),
        ("home", "the same labels"),
        ("edited-1", "cannot be used"),
    ] {
        assert!(
            site.entry(name).wait.to_string().contains(words),
            "{name}: {:?}",
            site.entry(name)
        );
    }
}

#[test]
fn a_replacement_is_first_in_line_unless_it_is_larger_than_the_rest() {
    for (gpus, next) in [(2, "replacement"), (3, "labmate")] {
        let mut site = Site::new(&[5], json!({}));
        submit_gang(&mut site, "pair", &owner("", 2), 2);
        site.settle();
        site.submit_as("bo", &owner("labmate", 3));
        site.end("pair-1");
        site.submit(&owner("replacement", gpus).gang("pair", 2));
        assert_eq!(site.settle(), [next]);
    }
}

#[test]
fn a_release_that_was_cut_short_is_finished_by_the_next_leader() {
    for ungated in 0..3 {
        let mut site = Site::new(&[1, 1, 1], json!({}));
        submit_gang(&mut site, "trio", &owner("", 1), 3);
        site.think();
        let members = site.plan.starts[0].members.clone();
        for member in &members {
            site.nominate(member);
        }
        members[..ungated]
            .iter()
            .for_each(|member| site.ungate(member));
        site.memory = QueueMemory::default();
        site.submit_as("bo", &owner("labmate", 1));
        assert_eq!(site.settle(), ["trio-0", "trio-1", "trio-2"][ungated..]);
    }
}

#[test]
fn a_borrowing_gang_leaves_whole_and_costs_as_a_whole() {
    let mut site = Site::new(&[4, 4, 4], json!({}));
    site.run(&guest("alone", 4));
    site.pass(50);
    submit_gang(&mut site, "pair", &guest("", 4), 2);
    site.settle();
    site.pass(100);
    site.run(&owner("first", 4));
    assert_eq!(site.evicted, ["alone"]);

    site.disrupt("pair-0");
    site.round();
    assert_eq!(
        site.named("pair-1").notice.as_ref().unwrap().reason,
        Reason::GangBroken
    );
    site.submit(&guest("again-0", 4).gang("pair", 2));
    assert!(site.settle().is_empty());
    site.submit(&guest("again-1", 4).gang("pair", 2));
    assert_eq!(site.settle(), ["again-0", "again-1"]);

    site.end("again-0");
    site.settle();
    assert_eq!(
        site.evicted,
        ["alone", "pair-0", "pair-1"],
        "a pod that ends by itself breaks nothing"
    );
}

#[test]
fn an_odd_member_gets_no_gang_past_the_line() {
    let mut site = Site::new(&[4], json!({}));
    let foreign = owner("", 0).spec(json!({"schedulerName": "nobody"}));
    submit_gang(&mut site, "pair", &owner("", 2), 2);
    site.settle();
    site.submit(&owner("real", 2).gang("mixed", 2));
    site.submit(
        &foreign
            .clone()
            .with(json!({"metadata": {"name": "decoy"}}))
            .gang("mixed", 2),
    );
    site.submit(&owner("grown", 2).gang("pair", 3));
    assert!(site.settle().is_empty());
    assert_eq!(
        ["real", "grown"].map(|name| site.reason(name)),
        ["GangInvalid", "GangIncomplete"]
    );

    site.end("grown");
    for name in ["idle-0", "idle-1"] {
        site.submit(
            &foreign
                .clone()
                .with(json!({"metadata": {"name": name}}))
                .gang("pair", 2),
        );
    }
    assert_eq!(site.settle(), ["idle-0", "idle-1"]);
    site.end("idle-0");
    site.submit(&owner("extra", 2).gang("pair", 2));
    site.settle();
    assert_eq!(site.reason("extra"), "GangIncomplete");
}

#[test]
fn a_member_may_be_tied_to_a_node_or_follow_another() {
    let mut site = Site::new(&[8, 8], json!({}));
    site.submit(&owner("free", 8).gang("tied", 2));
    site.submit(&owner("fixed", 7).on("a").gang("tied", 2));
    assert_eq!(site.settle().len(), 2);
    site.end("free");
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"role": "launcher"}}});
    let follows = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    site.submit(&owner("worker", 4).spec(follows).gang("mpi", 2));
    site.submit(
        &owner("launcher", 2)
            .label("role", "launcher")
            .gang("mpi", 2),
    );
    assert_eq!(site.settle(), ["launcher", "worker"]);
}

#[test]
fn what_an_earlier_run_left_under_its_name_does_not_keep_a_replacement_waiting() {
    let mut site = Site::new(&[2], json!({}));
    submit_gang(&mut site, "pair", &owner("", 1), 2);
    site.settle();
    site.end("pair-1");
    site.submit(&owner("again", 1).gang("pair", 2));
    site.memory
        .succeeded
        .insert((("lab".into(), "pair".into()), 1), 1);
    site.pass(3);
    assert_eq!(site.settle(), ["again"]);
}

#[test]
fn of_several_gangs_under_one_name_only_the_one_that_lost_a_member_leaves() {
    let mut site = Site::new(&[4], json!({}));
    submit_gang(&mut site, "p", &guest("", 1), 2);
    for name in ["q-0", "q-1"] {
        site.submit(&guest(name, 1).gang("p", 2));
    }
    site.settle();
    site.disrupt("q-1");
    site.settle();
    assert_eq!(site.evicted, ["q-1", "q-0"]);
}

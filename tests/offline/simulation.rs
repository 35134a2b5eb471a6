//! Trying pods and sets of pods.

use kube_condo::{
    model::{Node, Pod, Quantity},
    policy::{
        World,
        placement::{Simulation, group_alike, on_every_node},
    },
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

/// Nodes of four cores, in three zones by turns.
fn cluster(nodes: usize, pods: impl IntoIterator<Item = Value>) -> Fixture {
    let node = |index| ready_node(&format!("n{index}")).label(ZONE, &format!("z{}", index % 3));
    Fixture::new((0..nodes).map(node).chain(pods))
}

fn kinds(world: &World) -> Vec<Vec<&Pod>> {
    group_alike(world, world.pods.pending().map(AsRef::as_ref).collect())
}

/// Guests may be made to leave. Returns the nodes of the pods that get one.
fn place<'a>(world: &'a World, simulation: &mut Simulation<'a>, pods: &[&'a Pod]) -> Vec<&'a str> {
    let nodes: Vec<&Node> = world.nodes.values().map(AsRef::as_ref).collect();
    let placed = simulation.place_alike(pods, &nodes, |simulation, candidate, node| {
        let placement =
            simulation.try_on(candidate, node, |other| other.spec.spot_class.then_some(()))?;
        Some((placement.leaving.len(), placement))
    });
    placed.into_iter().map(|(node, _)| &*node.name).collect()
}

#[test]
fn the_pods_of_an_indexed_job_are_one_kind_and_cost_a_try_for_each_node_and_each_place() {
    let job = indexed_job_apart("lab", 500, 50);
    let fixture = cluster(20, (0..500).map(|index| indexed_pod(&job, index)));
    let kinds = kinds(&fixture.world);
    assert_eq!(kinds.iter().map(Vec::len).collect::<Vec<_>>(), [500]);

    let mut simulation = Simulation::new(&fixture.world, |_| true);
    assert_eq!(place(&fixture.world, &mut simulation, &kinds[0]).len(), 20);
    assert!(simulation.effort() <= 3 * 20, "{}", simulation.effort());
}

#[test]
fn a_label_sets_pods_apart_once_a_rule_looks_at_it() {
    let mut fixture = cluster(
        1,
        ["x", "y"].map(|role| pod("lab", role).label("role", role)),
    );
    assert_eq!(kinds(&fixture.world).len(), 1);
    let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"role": "x"}}});
    fixture.put(
        pod("lab", "shy")
            .node_name("n0")
            .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})),
    );
    assert_eq!(kinds(&fixture.world).len(), 2);
}

#[test]
fn a_set_of_pods_that_is_dropped_leaves_no_promise_and_no_victim() {
    let guest = pod("guest", "g").spot_class().cpu("4").node_name("n0");
    let fixture = cluster(
        1,
        ["p", "q"]
            .map(|name| pod("lab", name).cpu("3"))
            .into_iter()
            .chain([guest]),
    );
    let (world, node) = (&fixture.world, &*fixture.world.nodes["n0"]);
    let simulation = Simulation::new(world, |_| true);
    let mut trial = simulation.clone();
    assert_eq!(place(world, &mut trial, &kinds(world)[0]), ["n0"]);
    let state = |simulation: &Simulation<'_>| {
        (
            simulation.leaving(node).len(),
            simulation.free(node).get("cpu"),
        )
    };
    assert_eq!(
        [state(&trial), state(&simulation)],
        [(1, Quantity::ONE), (0, Quantity::ZERO)]
    );
}

#[test]
fn a_set_keeps_to_its_own_spread_and_affinity() {
    let selector = json!({"matchLabels": {"app": "x"}});
    let spread = json!({"topologySpreadConstraints": [{"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]});
    let together = json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": ZONE, "labelSelector": selector}]}}});
    for (rule, expected) in [
        (spread, &["n0", "n1", "n2", "n3", "n4", "n5"][..]),
        (together, &["n0", "n3"]),
    ] {
        let fixture = cluster(
            6,
            (0..7).map(|index| {
                pod("lab", &format!("p{index}"))
                    .label("app", "x")
                    .cpu("4")
                    .spec(rule.clone())
            }),
        );
        let world = &fixture.world;
        assert_eq!(
            place(
                world,
                &mut Simulation::new(world, |_| true),
                &kinds(world)[0]
            ),
            expected
        );
    }
}

#[test]
fn a_nomination_keeps_its_room_from_pods_of_no_higher_priority() {
    let mut fixture = cluster(1, []);
    fixture.put(
        unschedulable(pod("lab", "first").cpu("3"), fixture.now)
            .with(json!({"status": {"nominatedNodeName": "n0"}})),
    );
    for (priority, fits) in [(0, false), (1, true)] {
        let second = pod("lab", "second")
            .cpu("2")
            .spec(json!({"priority": priority}));
        fixture.put(second.clone());
        assert_eq!(
            on_every_node(&fixture.world, fixture.pod(&second))[0].fits,
            fits
        );
    }
}

#[test]
fn a_copy_of_the_world_stays_as_it_was() {
    let resident = pod("lab", "p").node_name("n0");
    let mut fixture = cluster(1, [resident.clone()]);
    let copy = fixture.world.clone();
    fixture.remove(&resident);
    fixture.put(ready_node("n1"));
    fixture.put(grant("g", &["n0"], &["lab"]));
    let seen = |world: &World| {
        (
            world.pods.on(&"n0".into()).count(),
            world.nodes.len(),
            world.holders().len(),
        )
    };
    assert_eq!([seen(&copy), seen(&fixture.world)], [(1, 1, 0), (0, 2, 1)]);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn no_room_is_promised_twice_and_nobody_leaves_who_could_stay(
        residents in prop::collection::vec((0..3_usize, 1..=2_usize, any::<bool>()), 0..6),
        waiting in prop::collection::vec(1..=4_usize, 1..8),
    ) {
        let mut used = [0; 3];
        let residents = residents.into_iter().enumerate().filter_map(|(index, (node, cores, is_guest))| {
            used[node] += cores;
            let pod = pod("other", &format!("r{index}")).cpu(&cores.to_string()).node_name(&format!("n{node}"));
            (used[node] <= 4).then(|| if is_guest { pod.spot_class() } else { pod })
        });
        let pending = waiting.iter().enumerate().map(|(index, cores)| pod("lab", &format!("p{index}")).cpu(&cores.to_string()));
        let fixture = cluster(3, residents.chain(pending));
        let (world, mut promised) = (&fixture.world, Vec::new());
        let mut simulation = Simulation::new(world, |_| true);
        for kind in kinds(world) {
            promised.extend(place(world, &mut simulation, &kind).into_iter().zip(kind));
        }
        let cores = |pod: &Pod| pod.spec.requests.get("cpu").as_count();
        for node in world.nodes.values() {
            let staying = world.pods.on(&node.name).filter(|pod| !simulation.is_leaving(node, pod)).map(AsRef::as_ref);
            let coming = promised.iter().filter(|(name, _)| **name == *node.name).map(|(_, pod)| *pod);
            let taken: usize = staying.chain(coming).map(cores).sum();
            prop_assert!(taken <= 4);
            for victim in simulation.leaving(node) {
                prop_assert!(victim.spec.spot_class && taken + cores(victim) > 4);
            }
        }
    }
}

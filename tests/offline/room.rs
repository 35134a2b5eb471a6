//! For whom room is made, where, and at whose cost.

use std::collections::BTreeSet;

use kube_condo::{
    model::{Holder, Reason},
    policy::{RoomMemory, Step, confirm_removal, is_overdue, plan_rooms},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

fn holder() -> Holder {
    "lab.gpus".to_owned().into()
}

/// Pool `lab.gpus` holds `a` and `b`, with four cores each. `bystanders` are older than that.
fn site(spec: Value, bystanders: &[&Value]) -> Fixture {
    let mut fixture = Fixture::dedicated(spec, bystanders);
    fixture.put(ready_node("b"));
    fixture.put(grant("g", &["a", "b"], &["lab"]));
    fixture.mark("b");
    fixture
}

fn guest(name: &str, node: &str, cpu: &str) -> Value {
    pod("guest", name)
        .spot_class()
        .tolerating(exists(POOL_TAINT))
        .node_name(node)
        .cpu(cpu)
}

fn owner(name: &str, cpu: &str) -> Value {
    pod("lab", name)
        .cpu(cpu)
        .tolerating(equal(POOL_TAINT, "lab.gpus"))
        .tolerating(equal(CLOSED_TAINT, "lab.gpus"))
}

impl Fixture {
    fn put_waiting(&mut self, pod: Value) {
        let (kind, status, reason) = match pod["spec"]["nodeName"] {
            Value::Null => ("PodScheduled", "False", "Unschedulable"),
            _ => ("PodResizePending", "True", "Deferred"),
        };
        let condition = json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": self.now});
        self.put(pod.with(json!({"status": {"conditions": [condition]}})));
    }

    fn make_room(&mut self) {
        for (node, rooms) in
            plan_rooms(&self.world, &holder(), &RoomMemory::default(), self.now).changes
        {
            self.world.set_rooms(&holder(), node.clone(), rooms, false);
            self.mark(&node);
        }
    }

    fn closed(&self) -> Vec<&'static str> {
        let is_closed = |name: &&str| {
            taints(self.get(&node(name)))
                .iter()
                .any(|taint| taint.starts_with(CLOSED_TAINT))
        };
        ["a", "b"].into_iter().filter(is_closed).collect()
    }

    /// The pods that are about to be told to make way.
    fn reclaimed(&self) -> Vec<&str> {
        let is_told = |pod: &&Value| matches!(self.plan(pod).step, Some(Step::Announce(notice)) if notice.reason == Reason::Reclaimed);
        let pods = self
            .objects
            .values()
            .filter(|object| object["kind"] == "Pod");
        pods.filter(is_told)
            .map(|pod| pod["metadata"]["name"].as_str().unwrap())
            .collect()
    }

    fn wait_for_room(&mut self, owners: impl IntoIterator<Item = Value>) -> Vec<&str> {
        owners.into_iter().for_each(|owner| self.put_waiting(owner));
        self.pass(11);
        self.make_room();
        self.reclaimed()
    }
}

/// Each node has an old and a young guest of two cores. Those on `b` are the younger.
fn full() -> Fixture {
    let mut fixture = site(json!({}), &[]);
    for (name, node) in [
        ("a-old", "a"),
        ("a-young", "a"),
        ("b-old", "b"),
        ("b-young", "b"),
    ] {
        fixture.put(guest(name, node, "2"));
        fixture.pass(100);
    }
    fixture
}

#[test]
fn after_ten_seconds_the_least_work_is_lost_on_one_closed_node() {
    let mut fixture = full();
    fixture.put_waiting(owner("p", "2"));
    fixture.pass(10);
    let plan = plan_rooms(
        &fixture.world,
        &holder(),
        &RoomMemory::default(),
        fixture.now,
    );
    assert!(plan.changes.is_empty());
    fixture.now = plan.wake.unwrap();
    fixture.make_room();
    assert_eq!(
        (fixture.closed(), fixture.reclaimed()),
        (vec!["b"], vec!["b-young"])
    );
    fixture.put(owner("p", "2").node_name("a").with(json!({"status": null})));
    fixture.make_room();
    assert_eq!((fixture.closed(), fixture.reclaimed()), (vec![], vec![]));
}

#[test]
fn waiting_owners_never_count_on_the_same_room() {
    assert_eq!(
        full().wait_for_room(["p", "q"].map(|name| owner(name, "1"))),
        ["b-young"]
    );
    assert_eq!(
        full().wait_for_room(["p", "q", "r"].map(|name| owner(name, "1"))),
        ["b-old", "b-young"]
    );
    assert_eq!(
        full()
            .wait_for_room(["p", "q", "r"].map(|name| owner(name, "4")))
            .len(),
        4
    );
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "x"}}}]}}});
    let loners = ["p", "q", "r"].map(|name| owner(name, "1").label("app", "x").spec(apart.clone()));
    assert_eq!(full().wait_for_room(loners), ["a-young", "b-young"]);
}

#[test]
fn nobody_goes_for_a_pod_that_may_not_preempt_or_could_not_run() {
    let spread = json!([{"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}]);
    for pod in [
        owner("p", "5"),
        owner("p", "1").on("nowhere"),
        owner("p", "1").spec(json!({"preemptionPolicy": "Never"})),
        owner("p", "1").spec(json!({"topologySpreadConstraints": spread})),
        using(owner("p", "1"), &claim("lab", "absent", &[])),
        owner("p", "1").spot_class(),
        pod("other", "p").cpu("1").tolerating(keyless()),
    ] {
        assert_eq!(full().wait_for_room([pod.clone()]), [""; 0], "{pod}");
    }
    for (reason, message) in [
        ("SchedulingGated", ""),
        (
            "Unschedulable",
            "pod has unbound immediate PersistentVolumeClaims",
        ),
    ] {
        let mut fixture = full();
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": message, "lastTransitionTime": fixture.now});
        fixture.put(owner("p", "1").with(json!({"status": {"conditions": [condition]}})));
        assert_eq!(fixture.wait_for_room([]), [""; 0], "{reason}");
    }
}

#[test]
fn nobody_goes_for_a_pod_that_fits_already_or_that_the_scheduler_is_preempting_for() {
    let mut fixture = full();
    fixture.remove(&guest("a-old", "a", "2"));
    assert!(fixture.wait_for_room([owner("p", "2")]).is_empty());

    let mut fixture = full();
    fixture.put(guest("a-old", "a", "2").with(
        json!({"metadata": {"deletionTimestamp": fixture.now, "deletionGracePeriodSeconds": 30}}),
    ));
    assert!(
        fixture
            .wait_for_room([owner("p", "2").with(json!({"status": {"nominatedNodeName": "a"}}))])
            .is_empty()
    );
    assert!(fixture.closed().is_empty());
    let is_refused = |node| {
        fixture
            .review(&guest("direct", node, "1"))
            .refusal()
            .is_some()
    };
    assert_eq!(["a", "b"].map(is_refused), [true, false]);
}

#[test]
fn a_guest_is_spared_if_a_larger_one_has_to_go_anyway() {
    let mut fixture = site(json!({}), &[]);
    fixture.put(guest("small", "a", "1"));
    fixture.put(guest("large", "a", "3"));
    assert_eq!(
        fixture.wait_for_room([owner("p", "1").on("a"), owner("q", "2").on("a")]),
        ["large"]
    );
    fixture.make_room();
    assert_eq!(fixture.reclaimed(), ["large"]);
}

#[test]
fn an_owner_that_only_seems_to_fit_holds_up_another_for_thirty_seconds() {
    let mut fixture = site(json!({}), &[]);
    fixture.put(guest("spot", "a", "2"));
    fixture.put_waiting(owner("p", "2").on("a"));
    fixture.put_waiting(owner("q", "3").on("a"));
    fixture.pass(11);
    let first = plan_rooms(
        &fixture.world,
        &holder(),
        &RoomMemory::default(),
        fixture.now,
    );
    assert!(first.changes.is_empty());
    fixture.pass(30);
    assert_eq!(first.wake, Some(fixture.now));
    let second = plan_rooms(&fixture.world, &holder(), &first.memory, fixture.now);
    assert_eq!(&*second.changes["a"][0].owner.name, "q");
}

#[test]
fn of_an_owners_pools_the_one_that_loses_least_makes_the_room() {
    let mut fixture = full();
    fixture.put(pool("lab", "gpus").spec(json!({"nodeNames": ["a"]})));
    fixture.put(pool("lab", "more"));
    fixture.mark("b");
    let both = owner("p", "2")
        .tolerating(equal(POOL_TAINT, "lab.more"))
        .tolerating(equal(CLOSED_TAINT, "lab.more"));
    assert!(fixture.wait_for_room([both]).is_empty());
    let plan =
        |holder: &Holder| plan_rooms(&fixture.world, holder, &RoomMemory::default(), fixture.now);
    let other = plan(&holder()).referrals.remove(0);
    assert!(plan(&other).changes.contains_key("b"));
}

#[test]
fn a_guest_under_a_later_notice_is_told_before_it_makes_way() {
    let mut fixture = full();
    fixture.put(pool("lab", "gpus").spec(json!({"spot": {"policy": "Deny"}})));
    fixture.mark("b");
    assert!(matches!(
        fixture.step(&guest("b-young", "b", "2")),
        Some(Step::Announce(_))
    ));
    assert_eq!(fixture.wait_for_room([owner("p", "2")]), ["b-young"]);
}

#[test]
fn a_host_port_and_a_deferred_resize_get_their_room() {
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let mut fixture = site(json!({}), &[]);
    fixture.put(guest("web", "a", "1").container(port.clone()));
    fixture.put(guest("idle", "a", "1"));
    fixture.put(owner("holder", "1").node_name("b").container(port.clone()));
    assert_eq!(
        fixture.wait_for_room([owner("p", "1").container(port)]),
        ["web"]
    );

    let mut fixture = site(json!({}), &[]);
    fixture.put(guest("near", "a", "2"));
    assert_eq!(
        fixture.wait_for_room([owner("p", "3").node_name("a")]),
        ["near"]
    );
}

#[test]
fn bystanders_yield_only_if_pool_and_grant_say_so_and_get_full_notice() {
    let bystander = pod("other", "db").node_name("a").cpu("3");
    let agent = pod("kube-system", "agent").node_name("b").cpu("3");
    let yields = json!({"eviction": {"bystanders": "Yield"}});
    assert!(
        site(json!({}), &[&bystander, &agent])
            .wait_for_room([owner("p", "2")])
            .is_empty()
    );
    let mut limited = site(yields.clone(), &[&bystander, &agent]);
    limited.put(
        grant("g", &["a", "b"], &["lab"]).spec(json!({"limits": {"effects": ["NoSchedule"]}})),
    );
    assert!(limited.wait_for_room([owner("p", "2")]).is_empty());

    let mut with_guest = site(yields.clone(), &[&bystander]);
    with_guest.put(guest("spot", "b", "4"));
    with_guest.pass(1_000_000);
    assert_eq!(with_guest.wait_for_room([owner("p", "2")]), ["spot"]);

    let mut fixture = site(yields, &[&bystander, &agent]);
    assert_eq!(
        fixture.wait_for_room([owner("p", "2"), owner("q", "4")]),
        ["db"]
    );
    let Some(Step::Announce(notice)) = fixture.step(&bystander) else {
        panic!()
    };
    assert!(notice.deadline.duration_since(fixture.now).as_secs() >= 300);
    fixture.restart();
    assert_eq!(fixture.plan(&bystander).step, None);
    for (name, step) in [("p", None), ("q", Some(Step::Withdraw))] {
        fixture.remove(&owner(name, "2"));
        fixture.make_room();
        assert_eq!(fixture.plan(&bystander).step, step);
    }
}

#[test]
fn a_new_leader_carries_on_at_every_step_and_a_room_in_vain_is_not_tried_again() {
    let mut fixture = full();
    let victim = guest("b-young", "b", "2");
    fixture.wait_for_room([owner("p", "2").on("b")]);
    let take_over = |fixture: &mut Fixture| {
        fixture.restart();
        fixture.make_room();
    };
    let stored = fixture.get(&node("b"))["metadata"]["annotations"]["kubecondo.io/record"]
        .as_str()
        .unwrap();
    let uid = |pod: &Value| fixture.get(pod)["metadata"]["uid"].clone();
    assert_eq!(
        serde_json::from_str::<Value>(stored).unwrap()["rooms"],
        json!([{"owner": {"namespace": "lab", "name": "p"}, "uid": uid(&owner("p", "2")), "since": fixture.now, "leaving": [uid(&victim)]}])
    );
    take_over(&mut fixture);
    assert!(matches!(fixture.step(&victim), Some(Step::Announce(_))));
    take_over(&mut fixture);
    let confirm = |owner| {
        confirm_removal(
            &fixture.world.rules,
            (&fixture.world.nodes["b"], Vec::new()),
            fixture.pod(&victim),
            None,
            owner,
            fixture.now,
        )
    };
    assert!(confirm(Some(fixture.pod(&owner("p", "2")))).is_some() && confirm(None).is_none());
    assert!(matches!(fixture.step(&victim), Some(Step::Remove(_))));
    for (seconds, closed) in [(0, true), (30, true), (1, false)] {
        fixture.pass(seconds);
        take_over(&mut fixture);
        assert_eq!(fixture.closed() == ["b"], closed);
    }
    fixture.put(victim);
    take_over(&mut fixture);
    assert!(fixture.closed().is_empty() && fixture.reclaimed().is_empty());
    fixture.remove(&owner("p", "2"));
    fixture.make_room();
    assert!(fixture.world.rooms_on("b").is_empty());
}

#[test]
fn a_room_is_kept_while_the_scheduler_may_not_have_seen_it() {
    let mut fixture = full();
    fixture.wait_for_room([owner("p", "2").on("b")]);
    fixture.remove(&guest("b-young", "b", "2"));
    fixture.world.scheduler_lags_until = fixture.now + jiff::SignedDuration::from_secs(60);
    for (seconds, closed) in [(0, true), (59, true), (1, false)] {
        fixture.pass(seconds);
        fixture.make_room();
        assert_eq!(fixture.closed() == ["b"], closed);
    }
}

#[test]
fn devices_are_freed_by_claim_and_by_constraint() {
    let stage = |wanted: Value| {
        let mut fixture = site(json!({}), &[]);
        fixture.put(device_class(GPU));
        fixture.put(gpus("a", 4));
        // The two youngest guests are on different NUMA nodes. The oldest two share a claim.
        for (names, device) in [
            (&["s1", "s2"][..], 0),
            (&["x"], 3),
            (&["y"], 1),
            (&["z"], 2),
        ] {
            let pods: Vec<_> = names.iter().map(|name| guest(name, "a", "1m")).collect();
            for pod in &pods {
                fixture.put(pod.clone());
            }
            let status = allocation(
                "a",
                &[device],
                &pods.iter().map(|pod| fixture.get(pod)).collect::<Vec<_>>(),
            );
            fixture.put(claim("guest", names[0], &[wants(GPU, 1)]).with(status));
            fixture.pass(100);
        }
        fixture.put(wanted.clone());
        fixture
            .wait_for_room([using(owner("p", "1m"), &wanted)])
            .join(" ")
    };
    let asking = |request: Value| claim("lab", "c", &[request]);
    let together =
        json!({"devices": {"constraints": [{"matchAttribute": format!("{DRIVER}/numa")}]}});
    let either = json!({"name": "gpu", "firstAvailable": [{"name": "m", "deviceClassName": MIG}, {"name": "g", "deviceClassName": GPU}]});
    assert_eq!(stage(asking(wants(GPU, 2))), "y z");
    assert_eq!(stage(asking(wants(GPU, 2)).spec(together)), "x z");
    assert_eq!(stage(asking(either)), "z");
    assert_eq!(
        stage(asking(
            wants(GPU, 1).with(json!({"exactly": {"allocationMode": "All"}}))
        )),
        "s1 s2 x y z"
    );
    assert_eq!(stage(asking(at_least(wants(GPU, 1), 80))), "");
}

/// Each of four nodes has four devices, and a guest on each of those.
fn full_of_claims() -> Fixture {
    let (mut fixture, nodes) = (site(json!({}), &[]), ["a", "b", "c", "d"]);
    fixture.put(device_class(GPU));
    fixture.put(grant("g", &nodes, &["lab"]));
    for name in nodes {
        fixture.put(ready_node(name));
        fixture.put(gpus(name, 4));
        fixture.mark(name);
        for device in 0..4 {
            let pod = guest(&format!("{name}{device}"), name, "1m");
            fixture.put(pod.clone());
            fixture.hold_devices(&pod, name, &[device]);
        }
    }
    fixture
}

impl Fixture {
    fn hold_devices(&mut self, pod: &Value, node: &str, devices: &[usize]) {
        let (_, key) = key(pod);
        let held = claim(&key.namespace, &key.name, &[wants(GPU, devices.len())]);
        self.put(held.with(allocation(node, devices, &[self.get(pod)])));
    }

    fn free_devices(&self, node: &str) -> Vec<usize> {
        let held: Vec<_> = self
            .world
            .devices
            .claims_on(node)
            .iter()
            .flat_map(|claim| &claim.devices)
            .collect();
        (0..4)
            .filter(|index| held.iter().all(|one| *one.device != format!("d{index}")))
            .collect()
    }
}

proptest! {
    #![proptest_config(seeded(25))]

    /// Guests leave one at a time in any order, and the smallest owner that then fits anywhere is bound at once.
    #[test]
    fn owners_of_mixed_sizes_cost_as_many_guests_as_they_need_devices(
        sizes in prop::collection::vec(1..=4_usize, 2..=4),
        seed: u64,
    ) {
        let (mut fixture, mut rng) = (full_of_claims(), fastrand::Rng::with_seed(seed));
        let mut waiting: Vec<_> = sizes.iter().enumerate().map(|(index, &size)| {
            let wanted = claim("lab", &format!("o{index}"), &[wants(GPU, size)]);
            fixture.put(wanted.clone());
            let pod = using(owner(&format!("o{index}"), "1m"), &wanted);
            fixture.put_waiting(pod.clone());
            (size, pod)
        }).collect();
        waiting.sort_by_key(|(size, _)| *size);
        fixture.pass(11);
        let mut evicted = BTreeSet::new();
        while !waiting.is_empty() {
            fixture.make_room();
            evicted.extend(fixture.reclaimed().into_iter().map(str::to_owned));
            let leaving: Vec<_> = evicted.iter().filter(|name| fixture.objects.contains_key(&key(&pod("guest", name)))).collect();
            let name = rng.choice(leaving).expect("no room is being made for those that wait");
            for object in [pod("guest", name), claim("guest", name, &[])] {
                fixture.remove(&object);
            }
            let (size, node) = (waiting[0].0, &name[..1]);
            if let Some(devices) = fixture.free_devices(node).get(..size) {
                let (_, pod) = waiting.remove(0);
                fixture.put(pod.clone().node_name(node).with(json!({"status": null})));
                fixture.hold_devices(&pod, node, devices);
            }
        }
        prop_assert_eq!(evicted.len(), sizes.iter().sum::<usize>());
    }
}

#[test]
fn small_owners_leave_a_node_for_a_large_one_and_have_their_room_first() {
    let mut fixture = site(json!({}), &[]);
    for (name, node, cpu) in [
        ("a-old", "a", "3"),
        ("b-old", "b", "3"),
        ("a-young", "a", "1"),
        ("b-young", "b", "1"),
    ] {
        fixture.put(guest(name, node, cpu));
        fixture.pass(100);
    }
    let owners = [owner("large", "4"), owner("p", "1"), owner("q", "1")];
    assert_eq!(fixture.wait_for_room(owners), ["a-old"]);
    fixture.remove(&guest("a-old", "a", "3"));
    for name in ["p", "q"] {
        fixture.put(
            owner(name, "1")
                .node_name("a")
                .with(json!({"status": null})),
        );
    }
    assert_eq!(fixture.wait_for_room([]), ["b-old", "b-young"]);
}

#[test]
fn the_room_that_the_scheduler_keeps_for_another_pod_is_not_counted_on() {
    let mut fixture = full();
    fixture.remove(&guest("a-old", "a", "2"));
    fixture.put_waiting(
        pod("kube-system", "agent")
            .cpu("2")
            .with(json!({"status": {"nominatedNodeName": "a"}})),
    );
    assert_eq!(
        fixture.wait_for_room([owner("p", "2").on("a")]),
        ["a-young"]
    );
}

/// Plays rounds that remember each other, ten seconds apart, and returns the nodes of the rooms that began.
fn play(fixture: &mut Fixture, rounds: usize) -> Vec<String> {
    let (mut memory, mut begun) = (RoomMemory::default(), Vec::new());
    for _ in 0..rounds {
        fixture.pass(10);
        let plan = plan_rooms(&fixture.world, &holder(), &memory, fixture.now);
        begun.extend(
            plan.news
                .iter()
                .filter(|(_, room)| !room.in_vain)
                .map(|(node, _)| node.to_string()),
        );
        memory = plan.memory;
        for (node, rooms) in plan.changes {
            fixture
                .world
                .set_rooms(&holder(), node.clone(), rooms, false);
            fixture.mark(&node);
        }
        for name in fixture
            .reclaimed()
            .into_iter()
            .map(str::to_owned)
            .collect::<Vec<_>>()
        {
            fixture.remove(&pod("guest", &name));
        }
    }
    begun
}

#[test]
fn owners_that_seem_to_fit_and_are_refused_cost_the_guests_of_the_cheapest_node_once() {
    for (reason, expected) in [
        (
            "1 cannot allocate all claims, 1 node(s) had untolerated taint {a: b}",
            &["b"][..],
        ),
        (
            "2 node(s) had untolerated taint {a: b}. preemption: 1 Insufficient cpu",
            &[],
        ),
        (
            "1 Insufficient cpu, 1 node(s) didn't find available persistent volumes to bind",
            &[],
        ),
        ("1 Insufficient cpu, 1 node(s) lack a licence", &[]),
        ("the gang is not complete", &[]),
    ] {
        let mut fixture = site(json!({}), &[]);
        for (name, node) in [("old", "a"), ("young", "b"), ("younger", "b")] {
            fixture.put(guest(name, node, "1"));
            fixture.pass(if name == "old" { 1000 } else { 1 });
        }
        for name in ["p", "q"] {
            let mut refused = unschedulable(owner(name, "1"), fixture.now);
            refused["status"]["conditions"][0]["message"] =
                format!("0/2 nodes are available: {reason}").into();
            fixture.put(refused);
        }
        assert_eq!(play(&mut fixture, 4), [""; 0], "it is too early");
        assert_eq!(play(&mut fixture, 30), expected, "{reason}");
        assert_eq!(
            fixture.world.pods.on(&"b".into()).count(),
            2 - 2 * expected.len()
        );
        assert!(fixture.closed().is_empty());
    }
}

#[test]
fn a_clearing_that_is_cut_short_is_not_followed_by_another() {
    let mut fixture = site(json!({}), &[]);
    for node in ["a", "b"] {
        fixture.put(guest(node, node, "1"));
        fixture.pass(100);
    }
    fixture.put(unschedulable(owner("p", "1"), fixture.now));
    assert_eq!(play(&mut fixture, 5), ["b"]);
    fixture.put(owner("labmate", "4").node_name("b"));
    assert_eq!(play(&mut fixture, 30), [""; 0]);
    assert!(fixture.closed().is_empty());
}

#[test]
fn no_bystander_goes_for_an_owner_that_seems_to_fit_elsewhere() {
    let bystander = pod("other", "db").node_name("a").cpu("4");
    let mut fixture = site(json!({"eviction": {"bystanders": "Yield"}}), &[&bystander]);
    fixture.put(unschedulable(owner("p", "1"), fixture.now));
    assert_eq!(play(&mut fixture, 30), [""; 0]);
}

#[test]
fn a_large_owner_is_not_put_off_by_a_small_one_that_came_well_after_it() {
    let mut fixture = full();
    fixture.put_waiting(owner("large", "4").on("a"));
    fixture.pass(60);
    assert_eq!(
        fixture.wait_for_room([owner("small", "1").on("a")]),
        ["a-old", "a-young"]
    );
}

#[test]
fn a_nominated_owner_keeps_its_place_after_its_victims_have_gone() {
    let mut fixture = full();
    for name in ["a-old", "a-young"] {
        fixture.remove(&guest(name, "a", "2"));
    }
    let nominated = owner("large", "4").with(json!({"status": {"nominatedNodeName": "a"}}));
    assert!(
        fixture
            .wait_for_room([nominated, owner("small", "1").on("a")])
            .is_empty()
    );
}

#[test]
fn no_node_is_cleared_for_a_pod_whose_siblings_keep_getting_the_room() {
    let mut fixture = site(json!({}), &[]);
    fixture.put(guest("spot", "a", "1"));
    fixture.put(unschedulable(owner("unlucky", "1"), fixture.now));
    let mut memory = RoomMemory::default();
    for round in 0..20 {
        fixture.pass(10);
        let sibling = |round: i32| owner(&format!("sibling-{round}"), "1").node_name("b");
        fixture.remove(&sibling(round - 1));
        fixture.put(sibling(round));
        let plan = plan_rooms(&fixture.world, &holder(), &memory, fixture.now);
        assert!(plan.changes.is_empty());
        memory = plan.memory;
    }
}

#[test]
fn a_guest_that_a_finalizer_keeps_is_forced_out_and_counts_as_overdue() {
    let mut fixture = site(json!({}), &[]);
    let deleted = |fixture: &Fixture, grace: i64| {
        let end = fixture.now + jiff::SignedDuration::from_secs(grace);
        guest("p", "a", "1").with(json!({"metadata": {"finalizers": ["x"], "deletionTimestamp": end, "deletionGracePeriodSeconds": grace}}))
    };
    let pod = deleted(&fixture, 86_400);
    fixture.put(pod.clone());
    fixture.pass(100);
    fixture.put(deleted(&fixture, 0));
    fixture.pass(31);
    assert!(matches!(fixture.plan(&pod).step, Some(Step::Remove(_))));
    fixture.pass(11);
    assert!(is_overdue(
        &fixture.world.managed_node("a", fixture.now).unwrap(),
        fixture.pod(&pod)
    ));
}

//! Who is found room on their pool, and who overflows.

use kube_condo::{
    model::Ticket,
    policy::{
        AdmissionMemory,
        admission::{Request, Warning, review_among},
        placement::on_every_node,
    },
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

/// Pool `lab.gpus` overflows, and holds `a` and `b` with 4 GPUs each.
fn site() -> Fixture {
    let nodes = ["a", "b", "shared"].map(|name| gpu_node(name, 4));
    let mut fixture = Fixture::new(nodes);
    fixture.put(grant("g", &["a", "b"], &["lab"]).spec(json!({"limits": {"maxPriority": "high"}})));
    fixture.put(
        pool("lab", "gpus")
            .spec(json!({"placement": {"affinity": "Overflow"}, "memberNamespaces": ["student"]})),
    );
    fixture.enable_classes();
    for name in ["a", "b"] {
        fixture.mark(name);
    }
    fixture
}

fn place(pod: &Value) -> &str {
    pod["metadata"]["annotations"][PLACEMENT].as_str().unwrap()
}

fn fill(fixture: &mut Fixture, resident: &Value) {
    for node in ["a", "b"] {
        let name = json!({"metadata": {"name": format!("on-{node}")}});
        fixture.put(resident.clone().gpus(4).with(name).node_name(node));
    }
}

/// Admits and stores copies of a pod, and counts those that are found room.
fn found_room(fixture: &mut Fixture, pod: &Value, count: usize) -> usize {
    let mut found = 0;
    for _ in 0..count {
        let name = json!({"metadata": {"name": format!("p{}", fixture.objects.len())}});
        let admitted = fixture.admit(&pod.clone().with(name));
        found += usize::from(place(&admitted) == "pool");
        fixture.put(admitted);
    }
    found
}

fn owner() -> Value {
    pod("lab", "p").gpus(1)
}

#[test]
fn a_pod_is_required_where_it_fits_and_preferred_where_it_does_not() {
    let mut fixture = site();
    let inside = fixture.admit(&owner());
    assert_eq!(
        (place(&inside), &inside["spec"]["priorityClassName"]),
        ("pool", &json!("condo-owner"))
    );
    assert_eq!(
        *terms(&inside),
        json!([{"matchExpressions": [one_of(POOL_LABEL, &["lab.gpus"])]}])
    );
    fill(&mut fixture, &owner());
    let outside = fixture.admit(&owner());
    assert_eq!(place(&outside), "shared");
    assert!(outside["spec"]["priorityClassName"].is_null() && terms(&outside).is_null());
    assert!(outside["spec"]["affinity"]["nodeAffinity"][PREFERRED].is_array());
    assert_eq!(
        fixture.admit(&outside),
        outside,
        "a second review adds nothing"
    );
    assert_eq!(
        place(&fixture.admit(&inside)),
        "pool",
        "a copy is still confined"
    );
}

#[test]
fn guests_and_lower_tiers_count_as_gone_and_nobody_else_does() {
    let low = json!({"priority": -1, "priorityClassName": "condo-owner-low"});
    let leaving = |seconds: u32| json!({"metadata": {"deletionTimestamp": "2026-03-02T12:00:30Z", "deletionGracePeriodSeconds": seconds}});
    let elsewhere = json!({"schedulerName": "other"});
    for (resident, newcomer, expected) in [
        (
            pod("guest", "p")
                .spot_class()
                .spec(json!({"priority": -100})),
            owner().tier("low"),
            "pool",
        ),
        (owner().spec(low.clone()), owner(), "pool"),
        (owner().spec(low.clone()), owner().tier("low"), "shared"),
        (owner().spec(low), owner().spec(elsewhere.clone()), "shared"),
        (
            pod("guest", "p").spot_class(),
            owner().spec(elsewhere),
            "pool",
        ),
        (
            pod("guest", "p").spot_class(),
            owner().spec(json!({"priorityClassName": "patient"})),
            "shared",
        ),
        (owner(), owner().tier("high"), "pool"),
        (pod("guest", "bystander"), owner(), "shared"),
        (owner().with(leaving(30)), owner(), "pool"),
        (owner().with(leaving(86_400)), owner(), "shared"),
    ] {
        let mut fixture = site();
        fixture.put(priority_class("patient", 0).with(json!({"preemptionPolicy": "Never"})));
        fill(&mut fixture, &resident);
        assert_eq!(
            place(&fixture.admit(&newcomer)),
            expected,
            "{resident} {newcomer}"
        );
    }
}

#[test]
fn earlier_pending_owners_count_as_placed_node_by_node() {
    let mut fixture = site();
    assert_eq!(found_room(&mut fixture, &owner().gpus(3), 3), 2);
    let student = pod("student", "p")
        .gpus(1)
        .label("kubecondo.io/pool", "lab.gpus");
    assert_eq!(found_room(&mut fixture, &student, 3), 2);
    assert_eq!(found_room(&mut fixture, &owner(), 1), 0);
    assert_eq!(found_room(&mut fixture, &owner().tier("high"), 9), 8);
}

#[test]
fn a_pod_that_may_run_elsewhere_counts_only_once_it_has_found_nothing_there() {
    let mut fixture = site();
    for name in ["x", "y"] {
        fixture.put(
            fixture.admit(
                &pod("lab", name)
                    .gpus(4)
                    .label("kubecondo.io/affinity", "preferred"),
            ),
        );
    }
    fixture.put(unschedulable(
        pod("student", "stranger").gpus(4),
        fixture.now,
    ));
    fixture.put(unschedulable(
        fixture.admit(&pod("lab", "huge").gpus(5)),
        fixture.now,
    ));
    fixture.put(unschedulable(pod("lab", "x"), fixture.now).gpus(4));
    assert_eq!(found_room(&mut fixture, &owner(), 8), 4);
}

#[test]
fn only_nodes_that_would_take_the_pod_count() {
    let mut fixture = site();
    let mut taints = fixture.get(&node("a"))["spec"]["taints"].clone();
    taints
        .as_array_mut()
        .unwrap()
        .push(json!({"key": NVIDIA_GPU, "effect": "NoSchedule"}));
    fixture.put(gpu_node("a", 4).spec(json!({"taints": taints})));
    fixture.put(gpu_node("b", 4).spec(json!({"unschedulable": true})));
    let overflowed = fixture.admit(&owner());
    assert_eq!(place(&overflowed), "shared");
    fixture
        .put(pool("lab", "gpus").spec(json!({"placement": {"tolerations": [exists(NVIDIA_GPU)]}})));
    assert!(tolerations(&fixture.admit(&owner())).contains(&exists(NVIDIA_GPU)));
    assert_eq!(found_room(&mut fixture, &owner(), 8), 4);
    assert!(!tolerations(&fixture.admit(&owner())).contains(&exists(NVIDIA_GPU)));
}

#[test]
fn pods_that_exclude_each_other_get_a_node_each() {
    let apart = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "x"}}});
    let repelling = owner()
        .label("app", "x")
        .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}}));
    let listening = owner().container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]}));
    for pod in [repelling, listening] {
        assert_eq!(found_room(&mut site(), &pod, 4), 2, "{pod}");
        let mut fixture = site();
        fixture.put(pod.clone().node_name("a"));
        assert_eq!(found_room(&mut fixture, &pod, 4), 1, "{pod}");
    }
}

#[test]
fn claimed_devices_count_and_no_tier_gives_them_up() {
    let mut fixture = site();
    let template = claim_template("lab", "one", &[wants(GPU, 1)]);
    for object in [device_class(GPU), gpus("a", 3), template.clone()] {
        fixture.put(object);
    }
    for (device, resident) in [
        pod("guest", "guest").spot_class(),
        pod("lab", "low").spec(json!({"priority": -1})),
    ]
    .into_iter()
    .enumerate()
    {
        fixture.put(resident.clone().node_name("a"));
        let [namespace, name] =
            ["namespace", "name"].map(|field| resident["metadata"][field].as_str().unwrap());
        fixture.put(claim(namespace, name, &[wants(GPU, 1)]).with(allocation(
            "a",
            &[device],
            &[fixture.get(&resident)],
        )));
    }
    let choosy = claim_template("lab", "large", &[at_least(wants(GPU, 1), 80)]);
    fixture.put(choosy.clone());
    assert_eq!(
        found_room(&mut fixture, &using(pod("lab", "p"), &choosy), 1),
        0
    );
    assert_eq!(
        found_room(&mut fixture, &using(pod("lab", "p"), &template), 4),
        2
    );
}

#[test]
fn a_pod_that_waits_for_something_else_does_not_make_an_idle_pool_look_full() {
    let mut fixture = site();
    let mut stuck = unschedulable(fixture.admit(&pod("lab", "stuck").gpus(4)), fixture.now);
    stuck["status"]["conditions"][0]["message"] = "persistentvolumeclaim \"data\" not found".into();
    fixture.put(stuck);
    assert_eq!(found_room(&mut fixture, &owner().gpus(4), 3), 2);
}

#[test]
fn a_low_pod_that_overflows_is_kept_from_preempting_its_own_tier() {
    let mut fixture = site();
    assert_eq!(found_room(&mut fixture, &owner().gpus(4).tier("low"), 2), 2);
    let overflowed = fixture.admit(&owner().tier("low").tolerating(keyless()));
    assert_eq!(place(&overflowed), "shared");
    fixture.put(overflowed.clone());
    let reached: Vec<_> = (on_every_node(&fixture.world, fixture.pod(&overflowed)).into_iter())
        .filter(|fit| fit.fits)
        .map(|fit| fit.name.to_string())
        .collect();
    assert_eq!(reached, ["shared"]);
}

#[test]
fn a_pod_waits_for_its_pool_if_overflowing_would_leave_it_no_node_at_all() {
    let mut fixture = site();
    fixture.put(gpu_node("shared", 1));
    fill(&mut fixture, &owner());
    let placed = |fixture: &Fixture, pod: Value| place(&fixture.admit(&pod)).to_owned();
    fixture.put(pod("lab", "head").label("role", "head").node_name("a"));
    let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"role": "head"}}});
    let worker = owner().spec(json!({"affinity": {"podAffinity": {REQUIRED: [term]}}}));
    for (pod, expected) in [
        (worker.tier("low"), "pool"),
        (owner().tier("low"), "shared"),
        (owner().tier("low").gpus(2), "pool"),
        (owner().tier("low").on("a"), "pool"),
        (owner().tier("low").gpus(5), "shared"),
        // This one takes its own machine when that comes free.
        (owner().gpus(2), "shared"),
    ] {
        assert_eq!(placed(&fixture, pod.clone()), expected, "{pod}");
    }

    for name in ["a", "b"] {
        let taint = json!({"key": "site", "effect": "NoSchedule"});
        fixture.put(gpu_node(name, 4).spec(json!({"taints": [taint]})));
        fixture.mark(name);
    }
    fixture.put(pool("lab", "gpus").spec(json!({"placement": {"tolerations": [exists("site")]}})));
    assert_eq!(
        [1, 2].map(|gpus| placed(&fixture, owner().gpus(gpus))),
        ["shared", "pool"]
    );
}

#[test]
fn a_pod_that_could_never_fit_overflows_with_a_warning() {
    let (fixture, huge) = (site(), owner().gpus(5));
    assert_eq!(place(&fixture.admit(&huge)), "shared");
    assert!(matches!(
        *fixture.review(&huge).warnings,
        [Warning::NeverFits {
            is_confined: false,
            ..
        }]
    ));
}

#[test]
fn held_room_counts_until_the_pod_comes_or_a_few_seconds_pass() {
    let (mut fixture, mut memory, whole) = (site(), AdmissionMemory::default(), owner().gpus(4));
    let admit = |fixture: &Fixture, memory: &mut AdmissionMemory, ticket| {
        let request = Request::NewPod {
            pod: &manifest(&whole),
            sender: None,
        };
        assert!(request.needs_memory(&fixture.world.rules, "lab"));
        let mut decision = review_among(&fixture.world, memory, "lab", request, fixture.now);
        if let Some(pod) = decision.hold(Ticket(ticket)) {
            memory.holds.add(Ticket(ticket), pod);
        }
        (fixture.patched(&whole, &decision), decision.follows)
    };
    let [(first, _), (second, _), (third, follows)] =
        [1, 2, 3].map(|ticket| admit(&fixture, &mut memory, ticket));
    assert_eq!(
        [&first, &second, &third].map(place),
        ["pool", "pool", "shared"]
    );
    assert_eq!(follows, [Ticket(2), Ticket(1)]);
    assert!(memory.holds.awaits_any(&follows, fixture.now));
    fixture.put(first.clone());
    memory.holds.release(fixture.pod(&first).ticket.unwrap());
    fixture.pass(4);
    assert!(!memory.holds.awaits_any(&follows, fixture.now));
    assert_eq!(place(&admit(&fixture, &mut memory, 4).0), "shared");
    fixture.pass(1);
    let places = [5, 6].map(|ticket| admit(&fixture, &mut memory, ticket).0);
    assert_eq!(places.each_ref().map(place), ["pool", "shared"]);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn what_is_remembered_between_decisions_changes_none(changes in prop::collection::vec((0..8_u8, 0..6_u8, 1..=4_u32), 1..40)) {
        let (mut fixture, memory) = (site(), AdmissionMemory::default());
        for (change, index, size) in changes {
            let subject = pod("lab", &format!("r{index}")).gpus(size);
            let node = ["a", "b"][usize::from(index % 2)];
            fixture.remove(&subject);
            match change {
                0 | 1 => fixture.put(fixture.admit(&subject.label("kubecondo.io/affinity", "required"))),
                2 => fixture.put(subject.node_name(node)),
                3 => fixture.put(subject.node_name(node).spot_class()),
                4 => fixture.put(gpu_node(node, size)),
                5 => fixture.put(grant("g", &["a", "b"][..=usize::from(index % 2)], &["lab"])),
                _ => {}
            }
            let probe = owner().gpus(size);
            let request = Request::NewPod { pod: &manifest(&probe), sender: None };
            let remembering = review_among(&fixture.world, &memory, "lab", request, fixture.now);
            prop_assert_eq!(fixture.patched(&probe, &remembering), fixture.admit(&probe));
        }
    }

    #[test]
    fn a_burst_of_like_pods_fills_just_what_owners_have_left(residents in prop::collection::vec((0..2_usize, any::<bool>()), 0..6), size in 1..=4_u32) {
        let (mut fixture, mut free) = (site(), [4_u32; 2]);
        for (index, (node, is_guest)) in residents.into_iter().enumerate() {
            let resident = pod("lab", &format!("r{index}")).gpus(1).node_name(["a", "b"][node]);
            fixture.put(if is_guest { resident.spot_class() } else { resident });
            free[node] = free[node].saturating_sub((!is_guest).into());
        }
        let expected: u32 = free.iter().map(|free| free / size).sum();
        prop_assert_eq!(found_room(&mut fixture, &owner().gpus(size), 10), expected as usize);
    }
}

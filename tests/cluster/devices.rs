//! GPUs that are served by dynamic resource allocation. These need Kubernetes 1.34.

use crate::{lab::*, support::devices::*};

fn condo(lab: &Lab, command: &str) -> String {
    let arguments: Vec<_> = ["condo"].into_iter().chain(command.split(' ')).collect();
    lab.kubectl(&arguments, "").success()
}

/// Four guests have one of `a`'s four GPUs each, and eight more wait. `owner` wants all four.
fn owner_displaces_guests(lab: &Lab, guest: &Value, owner: &Value, resource: &str) {
    let guests: Vec<_> = (0..12)
        .map(|index| {
            let guest = guest
                .clone()
                .spot()
                .grace(2)
                .annotate(kube_condo::sandbox::IGNORE_SIGTERM, "true")
                .with(json!({"metadata": {"name": format!("g{index}")}}));
            if index < 4 {
                lab.launch(&guest)
            } else {
                lab.create(&guest)
            }
        })
        .collect();
    let label = format!("resource=\"{resource}\"");
    lab.wait_metric("condo_pool_allocatable", &["lab-a.gpus", &label], 4.0);
    lab.wait_metric("condo_pool_requested", &["lab-a.gpus", &label, "spot"], 4.0);
    lab.wait(pool_a(), "counts its GPUs", |pool| {
        pool["status"]["allocatable"][resource] == "4"
    });
    until("status shows the guests", || {
        let status: Value = serde_json::from_str(&condo(lab, "status -n lab-a -o json")).unwrap();
        status["pools"][0]["resources"][resource]["spot"] == 4.0
    });

    let departures = Departures::watch(lab);
    let applied = lab.apply(owner);
    assert_eq!((applied.code, &*applied.err), (0, ""));
    let why = condo(lab, "explain training -n lab-a");
    for expected in [
        "fits on 0 of 3",
        "other pods have the",
        "on a, by evicting guest/g",
    ] {
        assert!(why.contains(expected), "{why}");
    }
    lab.served(owner, 2);
    for guest in &guests[..4] {
        assert_eq!(
            condition(&departures.of(guest).pod, NOTICE).unwrap()["reason"],
            "Reclaimed"
        );
    }
    lab.wait_taints("a", &[A_TAINT]);
    lab.wait_metric(
        "condo_pool_requested",
        &["lab-a.gpus", &label, "owner"],
        4.0,
    );
    lab.wait_metric("condo_rooms_made_total", &["lab-a.gpus"], 1.0);
    lab.wait_metric("condo_evictions_total", &["lab-a.gpus", "Reclaimed"], 4.0);
    assert_eq!(departures.by_uid.lock().len(), 4);
}

#[test]
fn an_owner_gets_the_devices_that_guests_have_claimed() {
    let lab = Lab::new();
    lab.create(&device_class(GPU));
    lab.create(&gpus("a", 4));
    let one = lab.create(&claim_template("guest", "one", &[wants(GPU, 1)]));
    let [four, five] = [4, 5].map(|count| {
        lab.create(&claim_template(
            "lab-a",
            &format!("x{count}"),
            &[wants(GPU, count)],
        ))
    });
    owner_displaces_guests(
        &lab,
        &using(pod("guest", "g"), &one),
        &using(pod("lab-a", "training"), &four),
        GPU,
    );
    assert!(
        lab.apply(&using(pod("lab-a", "greedy"), &five))
            .err
            .contains("could ever fit")
    );
}

#[test]
fn owners_of_mixed_sizes_cost_no_more_guests_than_they_need_devices() {
    let lab = Lab::new();
    let nodes = ["a", "a2", "a3", "a4"];
    for name in &nodes[1..] {
        lab.join(&node(name));
    }
    lab.edit(grant_a(), json!({"nodeNames": nodes}));
    lab.create(&device_class(GPU));
    let one = lab.create(&claim_template("guest", "one", &[wants(GPU, 1)]));
    // They leave at different times, so a large room comes free one device at a time.
    let guest = |index: usize| {
        (using(pod("guest", &format!("g{index}")), &one)
            .spot()
            .grace([1, 2, 3][index % 3]))
        .annotate(kube_condo::sandbox::IGNORE_SIGTERM, "true")
    };
    for name in nodes {
        lab.create(&gpus(name, 4));
    }
    let guests: Vec<_> = (0..16).map(|index| lab.create(&guest(index))).collect();
    for guest in &guests {
        lab.running(guest);
    }
    lab.create(&guest(16));

    let departures = Departures::watch(&lab);
    let owners = [4, 1, 3, 2].map(|count| {
        let name = format!("x{count}");
        lab.create(&using(
            pod("lab-a", &name),
            &lab.create(&claim_template("lab-a", &name, &[wants(GPU, count)])),
        ))
    });
    for owner in &owners {
        lab.running(owner);
    }
    assert_eq!(departures.by_uid.lock().len(), 10);
}

#[test]
fn a_slice_that_blocks_a_whole_card_leaves_and_the_guest_beside_it_stays() {
    let lab = Lab::new();
    for class in [GPU, MIG] {
        lab.create(&device_class(class));
    }
    let part = |index, kind: &str, memory: &str| {
        let consumes = json!([{"counterSet": "card", "counters": {"memory": {"value": memory}}}]);
        device(index, kind, 40).with(json!({"consumesCounters": consumes}))
    };
    let counters =
        json!({"sharedCounters": [{"name": "card", "counters": {"memory": {"value": "40Gi"}}}]});
    lab.create(&slice("a", [part(0, "gpu", "40Gi"), part(1, "mig", "10Gi")]).spec(counters));
    let [sliver, whole] = [("guest", MIG), ("lab-a", GPU)].map(|(namespace, class)| {
        lab.create(&claim_template(namespace, "one", &[wants(class, 1)]))
    });
    let blocker = lab.launch(&using(pod("guest", "blocker").spot(), &sliver));
    let beside = lab.launch(&pod("guest", "beside").spot().on("a"));

    lab.launch(&using(pod("lab-a", "training"), &whole));
    assert!(lab.event(&blocker, "Evicted").starts_with("Reclaimed"));
    lab.assert_undisturbed(&beside);
}

#[test]
fn an_owner_gets_the_devices_that_serve_its_plain_request() {
    let lab = Lab::new();
    lab.create(&device_class(GPU).spec(json!({"extendedResourceName": "nvidia.com/gpu"})));
    lab.create(&gpus("a", 4));
    let asking = |pod: Value, count: &str| {
        pod.container(json!({"resources": {"limits": {"nvidia.com/gpu": count}}}))
    };
    owner_displaces_guests(
        &lab,
        &asking(pod("guest", "g"), "1"),
        &asking(pod("lab-a", "training"), "4"),
        "nvidia.com/gpu",
    );
}

//! What Condo adds to the creation of a pod.

use kube_condo::cluster::resource::{MUTATING_WEBHOOKS, POOLS};
use serde_json::{Value, json};

use crate::{
    measure::*,
    noop::Noop,
    support::{cluster::*, direct, objects::*},
};

const ROUNDS: usize = 1500;

/// A cluster with one pool, `lab-a.gpus`.
pub fn small_cluster(name: &str, namespaces: &[&str]) -> Cluster {
    let cluster = Cluster::start(name, false);
    create_all(
        &cluster,
        ["lab-a", "guest"]
            .iter()
            .chain(namespaces)
            .map(|name| object("v1", "Namespace", "", name)),
    );
    let room = json!({"cpu": "400", "memory": "1Ti", "pods": "10000"});
    cluster.join(&node("a").with(json!({"status": {"capacity": room, "allocatable": room}})));
    cluster.create(&grant("lab-a", &["a"], &["lab-a"]));
    cluster.ready(at(&cluster.create(&pool("lab-a", "gpus"))));
    quieten(&cluster);
    cluster
}

/// A copy of the chart's pod entries for one namespace, answered by `server`.
fn copy_entries(cluster: &Cluster, original: &Value, namespace: &str, server: &Noop) {
    let selector =
        json!({"matchExpressions": [one_of("kubernetes.io/metadata.name", &[namespace])]});
    let redirect = json!({"namespaceSelector": selector, "clientConfig": {"url": format!("https://127.0.0.1:{}/", server.port)}});
    let entries = items(&original["webhooks"]);
    let changes = match namespace {
        // The floor: one entry, with no conditions at all.
        "bare" => vec![json!({"matchConditions": null})],
        // The most that cheaper expressions could save.
        "constant" => ["false", "false", "true"]
            .map(|expression| json!({"matchConditions": [{"name": "wanted", "expression": expression}]}))
            .into(),
        _ if namespace.ends_with("owner") => vec![json!({}); 3],
        _ => vec![json!({}); 2],
    };
    let entries = entries
        .iter()
        .zip(changes)
        .map(|(entry, change)| entry.clone().with(redirect.clone()).with(change));
    let copy = json!({"metadata": {"name": namespace}, "webhooks": entries.collect::<Vec<_>>()});
    block_on(
        cluster
            .client()
            .create::<Value>(MUTATING_WEBHOOKS.all(), &copy),
    )
    .unwrap();
}

pub fn run() {
    let copies = [
        "noop-owner",
        "noop-spot",
        "replay-owner",
        "replay-spot",
        "constant",
        "bare",
    ];
    let cluster = small_cluster("bench-admission", &copies);
    let make = |namespace: &str, name: &str| {
        if namespace.ends_with("spot") {
            pod(namespace, name).spot()
        } else {
            pod(namespace, name)
        }
    };
    let condos_answer = |pod: Value| {
        let (_, answer) = direct::call(
            &cluster,
            direct::review(
                &cluster
                    .dry_run(&pod)
                    .unwrap()
                    .with(json!({"metadata": {"namespace": "lab-a"}})),
            )
            .to_string()
            .as_bytes(),
        );
        serde_json::from_str::<Value>(&answer).unwrap()["response"]
            .take()
            .with(json!({"uid": null}))
    };
    let nothing = || json!({"allowed": true});
    let answers = [
        nothing(),
        nothing(),
        condos_answer(pod("kube-system", "p")),
        condos_answer(pod("kube-system", "p").spot()),
        condos_answer(pod("kube-system", "p")),
        condos_answer(pod("kube-system", "p")),
    ];
    // Read first: afterwards its conditions skip the copies' namespaces.
    let original = cluster.get(MUTATING_WEBHOOKS.named("condo"));
    let servers = answers.map(|answer| Noop::start(&cluster, &answer));
    block_on(cluster.sandbox.set_values(&[format!(
        "systemNamespaces={{openshift-*,{}}}",
        copies.join(",")
    )]))
    .unwrap();
    for (namespace, server) in copies.iter().zip(&servers) {
        copy_entries(&cluster, &original, namespace, server);
    }
    until("the copies answer", || {
        copies[2..].iter().all(|namespace| {
            !tolerations(&cluster.dry_run(&make(namespace, "p")).unwrap()).is_empty()
        })
    });

    let mut samples = [const { Vec::new() }; 10];
    let (mut order, mut rng) = ([0, 1, 2, 3, 4, 5, 6, 7, 8, 9], fastrand::Rng::with_seed(1));
    for round in 0..ROUNDS {
        let name = &format!("p{round}");
        let ours = [
            pod("kube-system", name),
            pod("guest", name),
            pod("lab-a", name),
            pod("guest", &format!("s{round}")).spot(),
        ];
        let pods = [&ours[..], &copies.map(|namespace| make(namespace, name))].concat();
        rng.shuffle(&mut order);
        for index in order {
            samples[index].push(timed(|| drop(cluster.create(&pods[index]))));
        }
    }
    conclude(&cluster, samples.map(|times| median(&times)));
    drop((servers, cluster));
    with_overflow();
}

/// Such a pod gets the longest patch. There is no room for it, so no release runs beside the next creation.
fn with_overflow() {
    let cluster = small_cluster("bench-admission-overflow", &[]);
    block_on(
        cluster
            .sandbox
            .set_values(&["ownerClasses.enabled=true".to_owned()]),
    )
    .unwrap();
    cluster.edit(
        POOLS.at("lab-a", "gpus"),
        json!({"placement": {"affinity": "Overflow"}}),
    );
    cluster.wait_owner_classes(POOLS.at("lab-a", "gpus"));
    let (mut samples, mut rng) = ([const { Vec::new() }; 2], fastrand::Rng::with_seed(1));
    for round in 0..ROUNDS {
        let pods = ["kube-system", "lab-a"]
            .map(|namespace| pod(namespace, &format!("p{round}")).cpu("400"));
        for index in if rng.bool() { [0, 1] } else { [1, 0] } {
            samples[index].push(timed(|| drop(cluster.create(&pods[index]))));
        }
    }
    let last = cluster.get(at(&pod("lab-a", &format!("p{}", ROUNDS - 1))));
    assert_eq!(last["spec"]["priorityClassName"], "condo-owner");
    let [exempt, owner] = samples.map(|times| median(&times));
    at_most(
        "owner pod with Overflow and classes, to an exempt pod",
        owner / exempt,
        "x",
        2.0,
    );
}

fn conclude(cluster: &Cluster, medians: [f64; 10]) {
    let [
        exempt,
        regular,
        owner,
        spot,
        noop_owner,
        noop_spot,
        replay_owner,
        replay_spot,
        constant,
        bare,
    ] = medians;
    report(
        "median creation in an exempt namespace",
        exempt * 1000.0,
        "ms",
    );
    at_most("regular pod, to that", regular / exempt, "x", 1.15);
    for (class, ours, noop, replay) in [
        ("owner", owner, noop_owner, replay_owner),
        ("spot", spot, noop_spot, replay_spot),
    ] {
        at_most(&format!("{class} pod, to that"), ours / exempt, "x", 2.0);
        report(
            "  to the same entries answered by a no-op server",
            ours / noop,
            "x",
        );
        report(
            "  to a server that replays Condo's patch unread",
            ours / replay,
            "x",
        );
    }
    for (title, median) in [
        ("that replay for an owner, to an exempt pod", replay_owner),
        ("  with constants for conditions", constant),
        ("  with one entry and no conditions", bare),
    ] {
        report(title, median / exempt, "x");
    }
    let handler = |part| {
        sample(
            &cluster.metrics(),
            &format!("condo_admission_duration_seconds_{part}"),
            &["\"pod-"],
        )
        .unwrap()
    };
    report(
        "mean time inside Condo's handler",
        handler("sum") / handler("count") * 1000.0,
        "ms",
    );
}

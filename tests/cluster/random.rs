//! Seeded random pods, and a cluster with every kind of node for them.

use fastrand::Rng;

use crate::lab::*;

pub const NODE_NAMES: [&str; 5] = ["a", "b", "external", "shared", "spare"];

/// `lab-a.gpus` has `friend` as a member, `lab-b.gpus` takes no spot pods, `external` is unclaimed.
pub fn varied_lab() -> Lab {
    let lab = Lab::empty();
    for (index, name) in NODE_NAMES.iter().enumerate() {
        lab.join(
            &node(name)
                .label("room", &(index % 2).to_string())
                .label(ZONE, if index < 3 { "x" } else { "y" }),
        );
    }
    lab.dedicate();
    lab.ready(at(&lab.create(&grant("external", &["external"], &[]))));
    lab.edit(pool_a(), json!({"memberNamespaces": ["friend"]}));
    lab.edit(POOLS.at("lab-b", "gpus"), json!({"spot": {"policy": "Deny"}, "placement": {"affinity": "Preferred", "strategy": "Spread"}}));
    lab
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Any valid spelling.
pub fn toleration(rng: &mut Rng) -> Value {
    let key = pick(
        rng,
        &[
            POOL_TAINT,
            POOL_TAINT,
            POOL_TAINT,
            CLOSED_TAINT,
            "",
            "other",
        ],
    );
    let operator = if key.is_empty() {
        "Exists"
    } else {
        pick(rng, &["", "Equal", "Exists"])
    };
    let value = if operator == "Exists" {
        ""
    } else {
        pick(rng, &["lab-a.gpus", "lab-b.gpus", "unclaimed", "gpus", ""])
    };
    let effect = pick(rng, &["", "", "NoSchedule", "NoExecute"]);
    let fields = [
        ("key", key),
        ("operator", operator),
        ("value", value),
        ("effect", effect),
    ];
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

fn term(rng: &mut Rng) -> Value {
    match rng.u8(..6) {
        0 => json!({}),
        1 => json!({"matchFields": [one_of("metadata.name", &[pick(rng, &NODE_NAMES)])]}),
        2 => {
            json!({"matchExpressions": [one_of(POOL_LABEL, &[pick(rng, &["lab-a.gpus", "lab-b.gpus", "unclaimed"])])]})
        }
        3 => json!({"matchExpressions": [{"key": POOL_LABEL, "operator": "Exists"}]}),
        4 => json!({"matchExpressions": [{"key": "room", "operator": "Gt", "values": ["0"]}]}),
        _ => {
            json!({"matchExpressions": [{"key": "room", "operator": "NotIn", "values": [pick(rng, &["0", "1"])]}]})
        }
    }
}

pub fn random_pod(rng: &mut Rng, name: &str) -> Value {
    let mut pod = pod(pick(rng, &["lab-a", "lab-b", "guest", "friend"]), name).cpu("1m");
    pod = match rng.u8(..8) {
        0 => pod.spot(),
        1 => pod.spot_class().grace(600),
        2 => pod.label("kubecondo.io/spot", "false"),
        _ => pod,
    };
    if rng.u8(..5) == 0 {
        pod = pod.label(
            "kubecondo.io/pool",
            pick(rng, &["gpus", "lab-a.gpus", "lab-a.gpus", "lab-b.gpus"]),
        );
    }
    if rng.u8(..3) == 0 {
        pod = pod.label(
            "kubecondo.io/affinity",
            pick(rng, &["none", "none", "preferred", "required"]),
        );
    }
    for _ in 0..pick(rng, &[0, 0, 1, 1, 2]) {
        pod = pod.tolerating(toleration(rng));
    }
    match rng.u8(..8) {
        0 => pod.node_name(pick(rng, &NODE_NAMES)),
        1..=3 => pod.on(pick(rng, &NODE_NAMES[..4])),
        4 | 5 => pod.terms((0..rng.u8(1..4)).map(|_| term(rng)).collect()),
        _ => pod,
    }
}

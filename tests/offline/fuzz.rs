//! Mutation fuzzing of the parsers that are our own. None may panic, and what one accepts has to
//! hold up. `CONDO_FUZZ_ROUNDS` makes a longer run.

use std::{env, fs, path::Path};

use fastrand::Rng;
use kube_condo::{
    model::{Pod, Quantity},
    plugin::{input::Reader, syntax},
    policy::plan_pod,
};
use serde_json::{Value, json};

use crate::{fixture::Fixture, objects::*, programs::ROOT};

const TOKENS: [&str; 26] = [
    "-",
    ":",
    "=",
    ",",
    "(",
    ")",
    "!",
    ".",
    "+",
    "e",
    "E",
    "0",
    "9999999999999999999999",
    "Ki",
    " ",
    "\n",
    "\t",
    "é",
    "“",
    "[",
    "{",
    "&a ",
    "*a",
    "---",
    "null",
    "'",
];

fn rounds() -> usize {
    env::var("CONDO_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap())
}

fn mutate(rng: &mut Rng, seed: &str) -> String {
    let mut text = seed.to_owned();
    for _ in 0..rng.u8(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..4));
        text.replace_range(
            start..end,
            if rng.u8(..4) == 0 {
                ""
            } else {
                rng.choice(TOKENS).unwrap()
            },
        );
    }
    text
}

#[test]
fn quantities_and_command_line_syntax() {
    let mut rng = Rng::with_seed(1);
    let seeds = [
        "1.5Gi",
        "500m",
        "12e-3",
        "gpu=on:NoExecute-",
        "a in (b,c),!d,e!=f",
        "1d12h",
        "+2h",
        "2030-01-31T09:00:00+01:00",
    ];
    let mut quantities = 0;
    for seed in seeds.iter().cycle().take(rounds() * 50) {
        let text = mutate(&mut rng, seed);
        if let Ok(quantity) = text.parse::<Quantity>() {
            assert_eq!(quantity.to_string().parse(), Ok(quantity), "{text}");
            quantities += 1;
        }
        assert!(
            !syntax::duration(&text).is_ok_and(|duration| duration.is_negative()),
            "{text}"
        );
        let _ = (
            syntax::taint_edit(&text),
            syntax::selector(&text),
            syntax::time(&text),
        );
    }
    assert!(quantities > rounds());
}

#[test]
fn manifests() {
    let (mut rng, reader) = (Rng::with_seed(2), Reader::new("lab"));
    let files = fs::read_dir(format!("{ROOT}/config/samples"))
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let mut seeds: Vec<_> = files
        .map(|text| {
            text.lines()
                .filter(|line| !line.trim_start().starts_with('#'))
                .collect::<Vec<_>>()
                .join("\n")
        })
        .collect();
    seeds.sort();
    for seed in seeds.iter().cycle().take(rounds()) {
        let text = mutate(&mut rng, seed);
        if let Err(error) = reader.parse(Path::new("f"), text.as_bytes(), true) {
            let line = error
                .to_string()
                .split(':')
                .nth(1)
                .unwrap()
                .parse::<usize>()
                .unwrap();
            assert!(
                (1..=text.lines().count() + 1).contains(&line),
                "{error}\n{text}"
            );
        }
    }
}

/// Replaces one leaf by an extreme of its type.
fn distort(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let index = rng.usize(..fields.len());
            distort(rng, fields.values_mut().nth(index).unwrap());
        }
        Value::Array(entries) if !entries.is_empty() => {
            let index = rng.usize(..entries.len());
            distort(rng, &mut entries[index]);
        }
        Value::Number(_) => {
            *value = rng
                .choice([i64::MIN, -1, 0, i64::from(u32::MAX), i64::MAX])
                .unwrap()
                .into();
        }
        Value::String(text) if text.ends_with('Z') => rng
            .choice(["0001-01-01T00:00:00Z", "9999-12-30T00:00:00Z"])
            .unwrap()
            .clone_into(text),
        Value::String(text) => *text = mutate(rng, text),
        _ => {}
    }
}

#[test]
fn stored_pods_and_pools_through_policy() {
    let mut rng = Rng::with_seed(3);
    let time = "2026-03-02T12:00:00Z";
    let notice = json!({"type": "kubecondo.io/EvictionNotice", "status": "True", "reason": "MaxRun", "lastTransitionTime": time, "message": format!("Leaves at {time}: x")});
    let limited =
        json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5});
    let guest = pod("guest", "p").spot_class().node_name("a").grace(30).tolerating(exists(POOL_TAINT)).tolerating(limited).with(json!({
        "metadata": {"deletionTimestamp": time, "deletionGracePeriodSeconds": 30},
        "status": {"conditions": [notice, {"type": "PodScheduled", "status": "True", "lastTransitionTime": time}]},
    }));
    let spec = json!({
        "taints": [{"key": "gpu", "effect": "NoExecute"}],
        "spot": {"maxRunSeconds": 5},
        "eviction": {"tolerationSeconds": 5, "disruptionBudgetSeconds": 5},
        "reservations": [{"name": "r", "start": time, "end": "2026-03-03T12:00:00Z"}, {"name": "w", "weekly": {"days": ["Mon"], "from": "09:00", "to": "18:00", "timeZone": "UTC"}}],
    });
    for _ in 0..rounds() {
        let (mut guest, mut spec) = (guest.clone(), spec.clone());
        for _ in 0..3 {
            let part = rng.choice(["metadata", "spec", "status"]).unwrap();
            distort(&mut rng, &mut guest[part]);
        }
        distort(&mut rng, &mut spec);
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        let mut fixture = Fixture::new([
            node("a").with(ready),
            grant("g", &["a"], &["lab"]).spec(json!({"limits": {"keys": ["*"]}})),
            pool("lab", "p").spec(spec),
        ]);
        while fixture.mark("a") {}
        let Ok(pod) = serde_json::from_value::<Pod>(guest.clone()) else {
            panic!("a pod that cannot be read cannot be evicted: {guest}")
        };
        let plan = plan_pod(&fixture.world, &pod, None, fixture.now);
        assert!(
            plan.wake
                .is_none_or(|wake| wake > fixture.now || plan.step.is_some()),
            "it would spin: {guest}"
        );
        fixture.review(&guest);
        for pool in fixture.world.rules.pools() {
            assert!(
                fixture
                    .world
                    .spot_availability(pool, fixture.now)
                    .until()
                    .is_none_or(|until| until > fixture.now)
            );
        }
    }
}

//! Mutation fuzzing of the parsers that are our own. None may panic, and what one accepts has to
//! hold up.

use std::{fs, path::Path};

use fastrand::Rng;
use kube_condo::{
    model::{Pod, Quantity},
    plugin::{input::Reader, syntax},
    policy::plan_pod,
};
use serde_json::json;

use crate::{distortion::*, fixture::Fixture, objects::*, programs::ROOT};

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

//! A small site's days under several policies, each on its own cluster.

mod player;
mod workload;

use std::thread;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use kube_condo::{
    cluster::resource::{CAPACITY_REPORTS, PODS, POOLS},
    sandbox::Component,
};
use serde_json::json;

use self::{
    player::{COMPRESSION, Outcome, play},
    workload::{HOG, HOURS, LABS, OUTSIDERS},
};
use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const SEEDS: [u64; 2] = [1, 2];

/// The default notice and `minRunSeconds`, in the real seconds that are nearest to them.
const NOTICE: u32 = 1;
const MIN_RUN: u32 = 1;
/// Two nodes for each lab, and two shared ones.
const GPUS: f64 = 80.0;
/// What each lab is taken to have offered over the last 30 days, of its 16.
const GPUS_LENT: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Partitions,
    Spot,
    /// The queue and shares, with owners that have the affinity `borrow`.
    Borrow,
}

fn site(name: &str, policy: Policy) -> Cluster {
    let cluster = Cluster::start(name, true);
    create_all(
        &cluster,
        LABS.iter()
            .chain(&OUTSIDERS)
            .chain([&HOG])
            .map(|name| namespace(name)),
    );
    let cores = json!({"cpu": "64"});
    for owner in LABS.iter().chain(&["shared"]) {
        let names = ["a", "b"].map(|letter| format!("{owner}-{letter}"));
        for name in &names {
            cluster.join(
                &gpu_node(name, 8)
                    .with(json!({"status": {"capacity": cores, "allocatable": cores}})),
            );
        }
        if LABS.contains(owner) {
            cluster.create(
                &grant(owner, &[&names[0], &names[1]], &[owner])
                    .spec(json!({"limits": {"minTolerationSeconds": 0}})),
            );

            let lending = if policy == Policy::Partitions {
                "Deny"
            } else {
                "Allow"
            };
            cluster.create(&pool(owner, "gpus").spec(
                json!({"spot": {"policy": lending}, "eviction": {"tolerationSeconds": NOTICE}}),
            ));
            cluster.ready(POOLS.at(owner, "gpus"));
        }
    }
    cluster.stop(Component::ControllerManager);
    if policy == Policy::Borrow {
        let yesterday = Timestamp::now().to_zoned(TimeZone::UTC).date() - 1.day();
        create_all(
            &cluster,
            LABS.map(|lab| lent_on(yesterday, lab, "earlier", GPUS_LENT * 30)),
        );
        let values = [
            "queue.enabled=true,earnedSpot.enabled=true",
            &format!("earnedSpot.minRunSeconds={MIN_RUN}"),
            r"earnedSpot.base.nvidia\.com/gpu=1",
        ];
        block_on(cluster.sandbox.set_values(&values.map(str::to_owned))).unwrap();
        cluster.wait(
            CAPACITY_REPORTS.named("cluster"),
            "has the shares",
            |report| report["spec"]["shares"][LABS[0]].is_object(),
        );
    }
    cluster
}

pub fn run() {
    let trials = [
        ("fixed partitions", Policy::Partitions),
        ("plain spot pods", Policy::Spot),
        ("shares and borrow", Policy::Borrow),
    ];
    let mut outcomes: Vec<_> = trials.iter().map(|_| Outcome::default()).collect();
    let clusters: Vec<_> = (trials.iter().enumerate())
        .map(|(index, (_, policy))| site(&format!("bench-lending-{index}"), *policy))
        .collect();
    for seed in SEEDS {
        thread::scope(|scope| {
            for ((cluster, (_, policy)), outcome) in clusters.iter().zip(&trials).zip(&mut outcomes)
            {
                scope.spawn(move || {
                    block_on(play(
                        cluster.client(),
                        seed,
                        *policy == Policy::Borrow,
                        outcome,
                    ));
                    until("the day's pods have gone", || {
                        cluster.list(PODS.all()).is_empty()
                    });
                });
            }
        });
        for ((name, ..), outcome) in trials.iter().zip(&outcomes) {
            println!(
                "{name}, up to day {seed}: {:.0} GPU-hours busy, {:.0} lost",
                outcome.busy_gpu_hours, outcome.lost_gpu_hours
            );
        }
    }
    println!(
        "{} days, {COMPRESSION} times as fast as life. Waits are in the site's minutes: median, 90th percentile, mean.",
        SEEDS.len()
    );
    println!(
        "{:<24} {:>8} {:>8} {:>20} {:>20} {:>16}",
        "", "busy", "useful", "owners wait", "light guests wait", "guest work lost"
    );
    for ((name, ..), outcome) in trials.iter().zip(&outcomes) {
        let available: f64 = SEEDS.iter().map(|_| GPUS * HOURS).sum();
        let [busy, useful] = [
            outcome.busy_gpu_hours,
            outcome.busy_gpu_hours - outcome.lost_gpu_hours,
        ]
        .map(|hours| hours / available * 100.0);
        let [owners, guests] = [&outcome.owner_waits, &outcome.light_waits].map(|waits| {
            let mean = waits.iter().sum::<f64>() / waits.iter().map(|_| 1.0).sum::<f64>();
            format!(
                "{:.0} {:.0} {:.0}",
                median(waits) * 60.0,
                percentile(waits, 90) * 60.0,
                mean * 60.0
            )
        });
        let lost = outcome.lost_gpu_hours / outcome.guest_gpu_hours * 100.0;
        println!("{name:<24} {busy:>7.1}% {useful:>7.1}% {owners:>20} {guests:>20} {lost:>15.1}%");
    }
    let [_, plain, borrow] = &outcomes[..] else {
        unreachable!()
    };
    let minutes = |waits| median(waits) * 60.0;
    at_most(
        "with borrow, owners' median wait, against that with plain spot pods",
        minutes(&borrow.owner_waits),
        "min",
        minutes(&plain.owner_waits),
    );
    at_most(
        "light guests' median wait",
        minutes(&borrow.light_waits),
        "min",
        15.0,
    );
    at_most(
        "guest work lost",
        borrow.lost_gpu_hours / borrow.guest_gpu_hours * 100.0,
        "%",
        12.0,
    );
}

//! The ledger beside a watcher's own count, through handovers and faults.

use std::{collections::HashMap, sync::Arc, time::Instant};

use futures::StreamExt;
use kube_condo::{
    cluster::resource::{DEPARTURE_REPORTS, LEASES, USAGE_REPORTS},
    sandbox::fetch,
};
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use rustix::process::Signal;

use crate::{lab::*, plugin::plugin};

/// For each pod: its GPUs, when it was seen on its node, and when it was seen to have gone.
type Sightings = Arc<Mutex<HashMap<String, (f64, Instant, Option<Instant>)>>>;

fn watch(lab: &Lab) -> Sightings {
    let sightings = Sightings::default();
    let (seen, mut events) = (sightings.clone(), lab.client().watch(PODS.within("guest")));
    until("the watch has begun", || {
        matches!(block_on(events.next()), Some(Some(Event::InitDone)))
    });
    RUNTIME.spawn(async move {
        while let Some(Some(event)) = events.next().await {
            let (now, is_gone) = (Instant::now(), matches!(event, Event::Delete(_)));
            let (Event::Apply(raw) | Event::Delete(raw)) = event else {
                continue;
            };
            let pod: Value = serde_json::from_str(raw.json()).unwrap();
            let gpus = text(&pod["spec"]["containers"][0]["resources"]["limits"][NVIDIA_GPU])
                .parse()
                .unwrap();
            let mut seen = seen.lock();
            seen.entry(raw.key().name.to_string())
                .or_insert((gpus, now, None))
                .2 = is_gone.then_some(now);
        }
    });
    sightings
}

fn guest(name: &str, gpus: u32) -> Value {
    pod("guest", name)
        .gpus(gpus)
        .spot_class()
        .tolerating(exists(POOL_TAINT))
        .node_name("a")
}

fn leader(lab: &Lab) -> String {
    text(&lab.get(LEASES.at("condo-system", "condo"))["spec"]["holderIdentity"]).to_owned()
}

/// Runs one short pod after another, until `is_done`. None gets in while the webhook is down.
fn churn(lab: &Lab, mut is_done: impl FnMut() -> bool) {
    until("it is done", || {
        let name = format!("short-{}", Timestamp::now().as_nanosecond());
        match lab.try_create(&guest(&name, 1)) {
            Ok(short) => lab.delete(at(&lab.running(&short))),
            Err(refusal) => assert_mentions(&refusal, &["failed calling webhook"]),
        }
        is_done()
    });
}

/// GPU-seconds by the ledger and by the watcher, once every pod has gone and that is saved.
fn counts(lab: &Lab, sightings: &Sightings) -> (f64, f64) {
    until("the watcher has seen every pod go", || {
        sightings.lock().values().all(|(.., end)| end.is_some())
    });
    let now = Timestamp::now();
    let reports = until_some("the ledger is saved", || {
        let mut reports = lab.list(USAGE_REPORTS.all());
        reports.retain(|report| report["spec"]["pool"] == "lab-a.metered");
        let is_later = |report: &Value| {
            text(&report["spec"]["countedUntil"])
                .parse::<Timestamp>()
                .unwrap()
                > now
        };
        reports.iter().any(is_later).then_some(reports)
    });
    let hours: f64 = reports
        .iter()
        .filter_map(|report| report["spec"]["total"]["lent"][NVIDIA_GPU].as_f64())
        .sum();
    let watched = sightings
        .lock()
        .values()
        .map(|(gpus, start, end)| gpus * (end.unwrap() - *start).as_secs_f64())
        .sum();
    println!(
        "the ledger has {:.2} GPU-seconds, and the watcher {watched:.2}, over {} pods",
        hours * 3600.0,
        sightings.lock().len()
    );
    (hours * 3600.0, watched)
}

#[test]
fn pods_that_left_just_before_a_kill_or_during_the_outage_reach_the_history_once() {
    let lab = Lab::empty();
    lab.join(&gpu_node("a", 16));
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    let pool =
        lab.create(&pool("lab-a", "killed").spec(json!({"eviction": {"tolerationSeconds": 1}})));
    lab.ready(at(&pool));
    let evicted: Vec<_> = (0..12)
        .map(|index| lab.launch(&guest(&format!("killed-{index}"), 1)))
        .collect();
    lab.join(&node("shared"));
    let preempted = lab.launch(&pod("guest", "unwatched").spot().on("shared").cpu("4"));
    let departures = Departures::watch(&lab);

    lab.patch(at(&pool), json!({"spec": {"spot": {"policy": "Deny"}}}));
    until("they have been evicted", || {
        departures.by_uid.lock().len() == evicted.len()
    });
    lab.stop(Component::Operator);
    lab.launch(&pod("friend", "regular").on("shared").cpu("4"));
    until("they have all gone", || {
        lab.list(PODS.within("guest")).is_empty()
    });
    lab.resume(Component::Operator);

    let reasons_of = |pod: &Value| {
        let report = lab.get(DEPARTURE_REPORTS.at("guest", "condo"));
        let entries = items(&report["spec"]["departures"])
            .iter()
            .filter(|entry| entry["uid"] == pod["metadata"]["uid"]);
        entries
            .map(|entry| text(&entry["reason"]).to_owned())
            .collect::<Vec<_>>()
    };
    until("the history has the preemption", || {
        reasons_of(&preempted) == ["Preempted"]
    });
    until("it has each eviction", || {
        evicted.iter().all(|pod| reasons_of(pod) == ["Closed"])
    });
}

#[test]
fn the_ledger_matches_a_watcher_through_handovers_and_is_not_over_through_a_kill_and_a_deposed_leader()
 {
    let lab = Lab::empty();
    lab.spoil();
    lab.set("usage.intervalSeconds=2,viewer.enabled=true");
    lab.join(&gpu_node("a", 16));
    lab.create(&grant("lab-a", &["a"], &["lab-a"]));
    lab.ready(at(&lab.create(&pool("lab-a", "metered"))));
    // An owner keeps the pool busy, so that it goes on being saved.
    lab.launch(&pod("lab-a", "owner").gpus(1));
    let ready_rival = || {
        let (process, url, _) = lab.sandbox.start_rival().unwrap();
        until("the rival is ready", || {
            block_on(fetch(url.replace("metrics", "readyz"))).is_ok()
        });
        process
    };
    let (sightings, rival) = (watch(&lab), ready_rival());

    let long = lab.launch(&guest("long", 8));
    let renewals = |count| {
        for _ in 0..count {
            let last = lab.get(LEASES.at("condo-system", "condo"));
            churn(&lab, || lab.get(LEASES.at("condo-system", "condo")) != last);
        }
    };
    renewals(2);
    lab.signal(Component::Operator, Signal::TERM);
    churn(&lab, || leader(&lab) == "rival");
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    renewals(2);
    signal(rival, Signal::TERM);
    churn(&lab, || leader(&lab) == "sandbox");
    renewals(2);
    lab.delete(at(&long));
    let (ledger, watched) = counts(&lab, &sightings);
    assert!(
        (ledger / watched - 1.0).abs() < 0.01,
        "{ledger} of {watched}"
    );

    // The paused leader hears of this pod's end 15 s late, and then leads again.
    let (ending, lasting) = (
        lab.launch(&guest("ending", 8)),
        lab.launch(&guest("lasting", 4)),
    );
    let rival = ready_rival();
    renewals(1);
    lab.signal(Component::Operator, Signal::STOP);
    lab.delete(at(&ending));
    until("it is deposed", || leader(&lab) == "rival");
    signal(rival, Signal::TERM);
    lab.signal(Component::Operator, Signal::CONT);
    churn(&lab, || leader(&lab) == "sandbox");
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    renewals(1);
    lab.delete(at(&lasting));
    let (later, watched_later) = counts(&lab, &sightings);
    // Two watches hear of one change at slightly different times, which is all that the margin is for.
    let part = (later - ledger) / (watched_later - watched);
    assert!((0.6..1.01).contains(&part), "{later} of {watched_later}");

    let report = plugin(&lab, "report -n guest -o json --as guest", "").success();
    let borrowed = serde_json::from_str::<Value>(&report).unwrap()["groups"][0]["gpuHoursBorrowed"]
        .as_f64()
        .unwrap();
    assert!(borrowed * 3600.0 >= later - 1e-6);
}

//! What goes into the reports.

use std::{collections::BTreeMap, fs};

use jiff::Timestamp;
use kube_condo::{
    accounting::{Book, count_month, merge_departures},
    api::{CapacityReportSpec, DepartureReportSpec, UsageReportSpec},
    model::{Holder, Month, Notice, PoolId, Reason},
    policy::Class,
    publish::capacity::offers,
    view::ledger::Progress,
    view::report::{Dimension, Summary},
};
use proptest::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*, programs::ROOT};

/// Stored reports, by pool and month.
#[derive(Default)]
struct Reports(BTreeMap<(String, Month), UsageReportSpec>);

impl Reports {
    fn save(&mut self, fixture: &mut Fixture, pool: &str) -> Value {
        let holder = Holder::Pool(PoolId::from_value(pool));
        let sure = fixture.logbook.tick(&fixture.world, true, fixture.now);
        let book = Book::Nodes(holder.clone());
        let spans = fixture.logbook.stays.spans(&fixture.world, &book, sure);
        let this = Month::of(fixture.now);
        for month in [this.plus(-1), this] {
            let report = self.0.entry((pool.to_owned(), month)).or_default();
            count_month(report, month, &spans, Timestamp::MIN, sure);
            (report.pool, report.group) = (
                pool.to_owned(),
                fixture.logbook.stays.ended.group_of(&holder).to_string(),
            );
        }
        json!(self.0[&(pool.to_owned(), this)])
    }
}

/// Resource-hours as whole resource-seconds.
#[expect(clippy::cast_possible_truncation, reason = "the amounts are small")]
fn seconds(hours: &Value) -> i64 {
    (hours.as_f64().unwrap_or_default() * 3600.0).round() as i64
}

/// `lab.gpus` has node `a`, with eight A100s, from this moment on.
fn site_at(time: &str) -> Fixture {
    let mut fixture = Fixture::new([gpu_node("a", 8)
        .label("nvidia.com/gpu.product", "A100")
        .with(ready_node("a"))]);
    fixture.now = time.parse().unwrap();
    fixture.run_for(0);
    fixture.put(grant("g", &["a"], &["lab", "other"]));
    fixture.put(pool("lab", "gpus").spec(json!({"memberNamespaces": ["student"]})));
    fixture.put(namespace("student").label("kubecondo.io/pool", "lab.gpus"));
    fixture.mark("a");
    fixture
}

fn site() -> Fixture {
    site_at("2026-03-02T12:00:00Z")
}

fn guest(namespace: &str, name: &str, gpus: u32) -> Value {
    pod(namespace, name)
        .gpus(gpus)
        .spot_class()
        .spec(json!({"priority": -100}))
        .node_name("a")
}

fn preempted(pod: &Value) -> Value {
    let condition =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    (pod.clone()).with(json!({"status": {"conditions": [condition]}}))
}

#[test]
fn each_pod_counts_from_its_binding_to_its_end_under_its_role_group_and_model() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let short = guest("guest", "short", 2);
    for pod in [
        pod("lab", "owner").gpus(1).node_name("a"),
        guest("student", "at-home", 1),
        short.clone(),
        pod("kube-system", "agent").gpus(1).node_name("a"),
    ] {
        fixture.put(pod);
    }
    fixture.run_for(1);
    fixture.put(short.with(json!({"status": {"phase": "Succeeded"}})));
    fixture.run_for(9);
    reports.save(&mut fixture, "lab.gpus");
    fixture.put(pod("lab", "owner").gpus(3));
    fixture.run_for(10);
    let report = reports.save(&mut fixture, "lab.gpus");
    assert_eq!(
        reports.save(&mut fixture, "lab.gpus"),
        report,
        "nothing is counted twice"
    );
    let gpus = |hours: &Value| {
        ["allocatable", "owner", "lent", "other"].map(|column| seconds(&hours[column][NVIDIA_GPU]))
    };
    for whole in [
        &report["total"],
        &report["days"]["2026-03-02"],
        &report["models"]["A100"],
    ] {
        assert_eq!(gpus(whole), [160, 60, 2, 20]);
    }
    assert_eq!(gpus(&report["groups"]["lab"]), [0, 60, 0, 0]);
    assert_eq!(gpus(&report["namespaces"]["student"]), [0, 20, 0, 0]);
    assert_eq!(
        seconds(&report["lentByModel"]["2026-03-02"]["A100"][NVIDIA_GPU]),
        2
    );
}

#[test]
fn what_is_online_open_to_all_and_not_the_groups_own_is_offered_whether_or_not_it_is_taken() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let mut before =
        seconds(&reports.save(&mut fixture, "lab.gpus")["total"]["offered"][NVIDIA_GPU]);
    let terms =
        |spot| pool("lab", "gpus").spec(json!({"memberNamespaces": ["student"], "spot": spot}));
    for (change, gpus) in [
        (namespace("quiet"), 8),
        (guest("guest", "visitor", 2), 8),
        (pod("lab", "parked").gpus(1).node_name("a"), 7),
        (guest("student", "parked", 2), 5),
        (
            terms(json!({"namespaceSelector": {"matchLabels": {"a": "b"}}})),
            0,
        ),
        (terms(json!({})), 5),
        (terms(json!({"policy": "Deny"})), 0),
        (terms(json!({"policy": "Allow"})), 5),
        (pod("lab", "cores").cpu("3500m").node_name("a"), 0),
        (pod("lab", "cores").cpu("1"), 5),
        (node("a").spec(json!({"unschedulable": true})), 0),
    ] {
        if change["kind"] == "DedicatedNodePool" {
            fixture.objects.get_mut(&key(&change)).unwrap()["spec"] = json!({});
        }
        fixture.put(change.clone());
        fixture.mark("a");
        fixture.run_for(100);
        let total =
            seconds(&reports.save(&mut fixture, "lab.gpus")["total"]["offered"][NVIDIA_GPU]);
        assert_eq!(total - before, gpus * 100, "{change}");
        before = total;
    }
}

#[test]
fn a_report_from_before_offers_were_counted_has_what_was_lent_in_their_place() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let lent = json!({"lent": {NVIDIA_GPU: 1.0}});
    let old = json!({
        "countedUntil": "2026-03-02T12:00:00.000000Z", "total": lent, "days": {"2026-03-02": lent}, "models": {"A100": lent},
        "lentByModel": {"2026-03-02": {"A100": {NVIDIA_GPU: 1.0}}},
    });
    reports.0.insert(
        ("lab.gpus".to_owned(), Month::of(fixture.now)),
        serde_json::from_value(old).unwrap(),
    );
    for expected in [3600 + 800, 3600 + 1600] {
        fixture.run_for(100);
        let report = reports.save(&mut fixture, "lab.gpus");
        for path in [
            "/total/offered",
            "/days/2026-03-02/offered",
            "/models/A100/offered",
            "/offeredByModel/2026-03-02/A100",
        ] {
            assert_eq!(
                seconds(&report.pointer(path).unwrap()[NVIDIA_GPU]),
                expected,
                "{path}"
            );
        }
        assert_eq!(report["total"]["lent"], lent["lent"]);
    }
}

#[test]
fn a_node_never_lends_more_than_it_has() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    for name in ["p", "q", "r"] {
        fixture.put(guest("guest", name, 100_000));
    }
    fixture.run_for(10);
    let report = reports.save(&mut fixture, "lab.gpus");
    assert_eq!(seconds(&report["total"]["lent"][NVIDIA_GPU]), 80);
}

#[test]
fn a_guest_that_a_dead_node_cannot_end_earns_its_hosts_nothing() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let stuck = guest("guest", "p", 8);
    fixture.put(stuck.clone());
    fixture.run_for(10);
    fixture.put(stuck.with(
        json!({"metadata": {"deletionTimestamp": fixture.now, "deletionGracePeriodSeconds": 0}}),
    ));
    fixture.run_for(5);
    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    fixture.put(gpu_node("a", 8).with(down));
    fixture.run_for(100);
    let report = reports.save(&mut fixture, "lab.gpus");
    assert_eq!(seconds(&report["total"]["lent"][NVIDIA_GPU]), 8 * 15);
}

#[test]
fn a_preemption_that_a_paused_leader_hears_of_late_is_counted_once() {
    for has_rival in [false, true] {
        let (mut replicas, mut reports) = ([site(), site()], Reports::default());
        let victim = guest("guest", "p", 2);
        for fixture in &mut replicas {
            fixture.put(victim.clone());
            fixture.run_for(30);
        }
        let [mut paused, mut rival] = replicas;
        reports.save(&mut paused, "lab.gpus");
        if has_rival {
            rival.run_for(20);
            rival.put(preempted(&victim));
            rival.remove(&victim);
            rival.run_for(20);
            reports.save(&mut rival, "lab.gpus");
        }
        paused.pass(60);
        paused.put(preempted(&victim));
        paused.remove(&victim);
        paused.run_for(10);
        let report = reports.save(&mut paused, "lab.gpus");
        assert_eq!(report["total"]["preemptions"], 1);
    }
}

#[test]
fn a_months_end_splits_a_stay_between_two_reports() {
    let (mut fixture, mut reports) = (site_at("2026-12-31T23:59:50Z"), Reports::default());
    fixture.put(guest("guest", "p", 1));
    fixture.run_for(4);
    reports.save(&mut fixture, "lab.gpus");
    fixture.run_for(9);
    fixture.remove(&guest("guest", "p", 1));
    fixture.run_for(2);
    let january = reports.save(&mut fixture, "lab.gpus");
    let december = json!(reports.0[&("lab.gpus".to_owned(), "2026-12".parse().unwrap())]);
    assert_eq!(
        [&december, &january].map(|report| seconds(&report["total"]["lent"][NVIDIA_GPU])),
        [10, 3]
    );
    assert_eq!(december["countedUntil"], "2027-01-01T00:00:00.000000Z");
    assert!(january["days"]["2027-01-01"].is_object() && january["days"]["2026-12-31"].is_null());
}

#[test]
fn a_node_that_moves_counts_for_each_pool_while_it_has_it_even_once_the_first_has_gone() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    fixture.put(guest("guest", "p", 1));
    fixture.put(guest("student", "q", 1));
    fixture.put(pool("other", "gpus"));
    fixture.run_for(10);
    fixture.remove(&pool("lab", "gpus"));
    fixture.mark("a");
    fixture.run_for(5);
    let [first, second] = ["lab.gpus", "other.gpus"].map(|pool| reports.save(&mut fixture, pool));
    let figures = |report: &Value| {
        ["allocatable", "owner", "lent"].map(|column| seconds(&report["total"][column][NVIDIA_GPU]))
    };
    assert_eq!(
        [figures(&first), figures(&second)],
        [[80, 10, 10], [40, 0, 10]]
    );
    assert_eq!([&first["group"], &second["group"]], ["lab", "other"]);
}

#[test]
fn mig_slices_and_claimed_devices_count_with_their_model_and_a_shared_claim_once() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let mig = json!({"nvidia.com/mig-1g.10gb": "7"});
    fixture.put(node("a").with(json!({"status": {"allocatable": mig}})));
    let named = |index, model: &str| {
        device(index, "gpu", 40).with(json!({"attributes": {"productName": {"string": model}}}))
    };
    for object in [
        device_class(GPU),
        slice("a", [named(0, "H100"), named(1, "L40")]),
    ] {
        fixture.put(object);
    }
    fixture.run_for(0);
    fixture.put(
        guest("guest", "slice", 0)
            .container(json!({"resources": {"limits": {"nvidia.com/mig-1g.10gb": 2}}})),
    );
    let sharers = ["first", "second"].map(|name| guest("guest", name, 0));
    for pod in &sharers {
        fixture.put(pod.clone());
    }
    let shared = claim("guest", "shared", &[wants(GPU, 1)]);
    fixture.put(shared.clone().with(allocation(
        "a",
        &[1],
        &sharers.each_ref().map(|pod| fixture.get(pod)),
    )));
    fixture.run_for(4);
    fixture.remove(&sharers[0]);
    fixture.run_for(3);
    // The claim can be seen to go before its pod does.
    fixture.remove(&shared);
    fixture.run_for(3);
    let report = reports.save(&mut fixture, "lab.gpus");
    let models = &report["models"];
    assert_eq!(
        seconds(&models["A100"]["lent"]["nvidia.com/mig-1g.10gb"]),
        20
    );
    assert_eq!(
        [
            &models["L40"]["lent"],
            &models["H100"]["lent"],
            &models["H100"]["allocatable"]
        ]
        .map(|amounts| seconds(&amounts[GPU])),
        [7, 0, 10]
    );

    let mut summary = Summary::new(Dimension::Group);
    summary.add(&serde_json::from_value(report).unwrap());
    let rows = summary.rows(&[]);
    assert_eq!(
        [rows[0].gpu_hours_borrowed, rows[1].gpu_hours_lent].map(|hours| seconds(&json!(hours))),
        [10, 10],
        "seven seconds of a card, and ten of two sevenths"
    );
}

#[test]
fn five_thousand_borrowers_make_a_small_report_with_right_totals_though_their_namespaces_have_gone()
{
    let (mut fixture, mut reports) = (site(), Reports::default());
    fixture.put(guest("heavy", "p", 7));
    for index in 0..5000 {
        let name = format!("borrower-{index}-with-a-name-as-long-as-a-name-can-be-allowed");
        let objects = [namespace(&name), guest(&name, "p", 1)];
        for object in &objects {
            fixture.put(object.clone());
        }
        fixture.run_for(1);
        for object in objects.iter().rev() {
            fixture.remove(object);
        }
        if index % 1000 == 0 {
            reports.save(&mut fixture, "lab.gpus");
        }
    }
    let report = reports.save(&mut fixture, "lab.gpus");
    assert!(report.to_string().len() < 300_000);
    assert_eq!(seconds(&report["total"]["lent"][NVIDIA_GPU]), 40_000);
    for list in ["groups", "namespaces"] {
        let entries = report[list].as_object().unwrap().values();
        let sum: f64 = entries
            .map(|hours| hours["lent"][NVIDIA_GPU].as_f64().unwrap())
            .sum();
        assert_eq!(
            [
                seconds(&json!(sum)),
                seconds(&report[list]["heavy"]["lent"][NVIDIA_GPU])
            ],
            [40_000, 35_000]
        );
    }
}

#[test]
fn a_preempted_guest_is_on_record_with_its_workload_and_the_group_that_it_gave_way_to() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let owner = json!({"kind": "ReplicaSet", "name": "web-5d8f", "controller": true});
    let victim = guest("guest", "web-5d8f-x", 2)
        .label("pod-template-hash", "5d8f")
        .with(json!({"metadata": {"ownerReferences": [owner]}}));
    fixture.put(victim.clone());
    fixture.run_for(30);
    fixture.put(preempted(&victim));
    fixture.remove(&victim);
    fixture.put(
        unschedulable(pod("student", "p"), fixture.now)
            .with(json!({"status": {"nominatedNodeName": "a"}})),
    );
    fixture.run_for(2);
    let new = fixture.logbook.departures.of("guest", fixture.now);
    let expected = json!({
        "pod": "web-5d8f-x", "uid": null, "workload": "Deployment/web", "node": "a", "pool": "lab.gpus",
        "class": "spot", "reason": "Preempted", "time": "2026-03-02T12:00:30Z", "ranSeconds": 30, "gaveWayTo": "lab",
    });
    assert_eq!(
        json!(new),
        json!([expected.with(json!({"uid": new[0].uid}))])
    );
    let total = &reports.save(&mut fixture, "lab.gpus")["total"];
    assert_eq!(
        (
            seconds(&total["cutShort"][NVIDIA_GPU]),
            &total["preemptions"]
        ),
        (60, &json!(1))
    );

    assert_eq!(
        merge_departures(&new, new.clone(), fixture.now),
        new,
        "a second leader adds nothing"
    );
    let many = (0..300).map(|index| {
        serde_json::from_value(json!(new[0]).with(json!({"uid": format!("u{index}")}))).unwrap()
    });
    let merged = merge_departures(&new, many.collect(), fixture.now);
    assert_eq!((merged.len(), &*merged[0].uid), (200, "u299"));
    fixture.pass(91 * 24 * 3600);
    assert_eq!(merge_departures(&merged, Vec::new(), fixture.now), []);
}

#[test]
fn the_metrics_and_the_ledger_agree_on_a_students_spot_pod_a_claim_and_a_reclaimed_guest() {
    let (mut fixture, mut reports) = (site(), Reports::default());
    let (claimant, reclaimed) = (
        guest("guest", "claimant", 0),
        guest("guest", "reclaimed", 2),
    );
    for object in [device_class(GPU), gpus("a", 2)] {
        fixture.put(object);
    }
    fixture.run_for(5);
    for pod in [
        guest("student", "at-home", 1),
        claimant.clone(),
        reclaimed.clone(),
    ] {
        fixture.put(pod);
    }
    fixture.put(claim("guest", "c", &[wants(GPU, 1)]).with(allocation(
        "a",
        &[0],
        &[fixture.get(&claimant)],
    )));
    fixture.run_for(10);
    let notice = Notice {
        reason: Reason::Reclaimed,
        given: fixture.now,
        deadline: fixture.now,
        explanation: String::new(),
    };
    let conditions = json!([notice.condition(), {"type": "DisruptionTarget", "status": "True"}]);
    fixture.put(
        reclaimed
            .clone()
            .with(json!({"status": {"conditions": conditions}})),
    );
    fixture.remove(&reclaimed);
    fixture.run_for(10);

    let total = reports.save(&mut fixture, "lab.gpus")["total"].take();
    let (losses, readings) =
        (fixture.logbook.stays.meters).read(&Holder::Pool(PoolId::new("lab", "gpus")), fixture.now);
    for (class, column, resource, expected) in [
        (Class::Owner, "owner", NVIDIA_GPU, 20),
        (Class::Spot, "lent", NVIDIA_GPU, 20),
        (Class::Spot, "lent", GPU, 20),
    ] {
        let metered = readings
            .iter()
            .filter(|reading| (reading.class, &*reading.resource) == (class, resource));
        let hours: f64 = metered
            .map(|reading| reading.resource_seconds / 3600.0)
            .sum();
        assert_eq!(
            [seconds(&json!(hours)), seconds(&total[column][resource])],
            [expected; 2],
            "{column} {resource}"
        );
    }
    assert_eq!((losses.preemptions, &total["preemptions"]), (1, &json!(1)));
    assert_eq!(
        fixture.logbook.departures.of("guest", fixture.now)[0].reason,
        "Reclaimed"
    );
}

#[test]
fn a_loss_that_a_new_leader_recovers_counts_once_whether_or_not_the_last_one_saved_it() {
    for was_saved in [false, true] {
        let (mut fixture, mut reports) = (site(), Reports::default());
        let victim = guest("guest", "p", 2);
        fixture.put(victim.clone());
        fixture.run_for(30);
        reports.save(&mut fixture, "lab.gpus");
        fixture.run_for(1);
        fixture
            .put(preempted(&victim).with(json!({"metadata": {"deletionTimestamp": fixture.now}})));
        let last_seen = fixture.pod(&victim).clone();
        fixture.remove(&victim);
        fixture.run_for(1);
        if was_saved {
            reports.save(&mut fixture, "lab.gpus");
        }
        fixture.restart();
        fixture.run_for(1);
        for _ in 0..2 {
            fixture.logbook.recover(&fixture.world, &last_seen);
        }
        assert_eq!(fixture.logbook.departures.of("guest", fixture.now).len(), 1);
        // The history is saved while the replay goes on.
        fixture
            .logbook
            .departures
            .forget(Some("guest"), fixture.now);
        fixture.logbook.recover(&fixture.world, &last_seen);
        assert_eq!(
            reports.save(&mut fixture, "lab.gpus")["total"]["preemptions"],
            1
        );
    }
}

#[test]
fn the_ledger_is_counted_until_its_slowest_pool_that_still_has_nodes() {
    let mut progress = Progress::default();
    for (pool, time) in [
        ("a.gone", "09:00"),
        ("b.idle", "11:10"),
        ("c.busy", "12:00"),
    ] {
        let report = json!({"pool": pool, "countedUntil": format!("2026-03-02T{time}:00.000000Z")});
        progress.add(&serde_json::from_value(report).unwrap());
    }
    let until = |pools: &[&str]| {
        let holding = pools
            .iter()
            .map(|pool| Holder::Pool(PoolId::from_value(pool)));
        progress
            .until(holding, &CapacityReportSpec::default())
            .unwrap()
            .to_string()
    };
    assert_eq!(until(&["b.idle", "c.busy"]), "2026-03-02T11:10:00Z");
    assert_eq!(until(&[]), "2026-03-02T12:00:00Z");
}

#[test]
fn an_offer_has_what_is_free_on_the_nodes_that_take_guests() {
    let mut fixture = site();
    fixture.put(gpu_node("shared", 2).with(ready_node("shared")));
    fixture.put(gpu_node("b", 8).label("nvidia.com/gpu.product", "A100"));
    fixture.put(grant("g", &["a", "b"], &["lab"]));
    fixture.put(guest("guest", "p", 3));
    let offer = |fixture: &Fixture, pool: &str| {
        let all = offers(&fixture.world, fixture.now);
        json!(all.iter().find(|offer| offer.pool == pool))
    };
    let open = offer(&fixture, "lab.gpus");
    assert_eq!(
        open["resources"][NVIDIA_GPU],
        json!({"allocatable": 16.0, "free": 5.0, "mostOnOneNode": 5.0})
    );
    assert_eq!(
        [&open["model"], &offer(&fixture, "shared")["model"]],
        ["A100", "unknown"]
    );
    fixture.put(pool("lab", "gpus").spec(json!({"spot": {"policy": "Deny"}})));
    fixture.mark("a");
    let closed = offer(&fixture, "lab.gpus");
    assert_eq!(
        (&closed["open"], &closed["resources"][NVIDIA_GPU]["free"]),
        (&json!(false), &json!(0.0))
    );
}

#[test]
fn stored_reports_are_read_whole() {
    fn reread<T: Serialize + DeserializeOwned>(spec: &Value) -> Value {
        json!(serde_json::from_value::<T>(spec.clone()).unwrap())
    }
    for file in fs::read_dir(format!("{ROOT}/tests/upgrade/reports")).unwrap() {
        let samples: Value =
            serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        let readers = [
            reread::<UsageReportSpec>,
            reread::<DepartureReportSpec>,
            reread::<CapacityReportSpec>,
        ];
        for (index, read) in readers.into_iter().enumerate() {
            let spec = &samples["items"][index]["spec"];
            assert_eq!(read(spec), *spec);
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    /// Each step starts or ends a pod, saves, crashes, or pauses the operator while a pod ends.
    #[test]
    fn the_ledger_is_exact_without_faults_and_never_over_with_them(
        steps in prop::collection::vec((0..8_u8, 0..4_u32, 1..4_i64), 1..40),
        has_faults: bool,
    ) {
        let (mut fixture, mut reports) = (site_at("2026-03-31T23:59:30Z"), Reports::default());
        fixture.put(gpu_node("a", 10));
        let (mut running, mut truth) = ([false; 4], 0);
        let rate = |running: &[bool; 4]| (1..).zip(running).filter(|(_, runs)| **runs).map(|(gpus, _)| gpus).sum::<i64>();
        for (step, index, wait) in steps {
            let (pod, runs) = (guest("guest", &format!("p{index}"), index + 1), &mut running[index as usize]);
            match step {
                0..=3 if *runs => fixture.remove(&pod),
                0..=3 => fixture.put(pod),
                6 if has_faults => fixture.restart(),
                7 if has_faults && *runs => {
                    *runs = false;
                    truth += rate(&running) * 20;
                    fixture.pass(20);
                    reports.save(&mut fixture, "lab.gpus");
                    fixture.remove(&pod);
                }
                _ => drop(reports.save(&mut fixture, "lab.gpus")),
            }
            running[index as usize] ^= step <= 3;
            truth += rate(&running) * wait;
            fixture.run_for(wait);
        }
        reports.save(&mut fixture, "lab.gpus");
        let counted: i64 = reports.0.values().map(|report| seconds(&json!(report)["total"]["lent"][NVIDIA_GPU])).sum();
        prop_assert!(counted <= truth && (has_faults || counted == truth), "{counted} of {truth}");
    }
}

//! Two operators under churn and faults. `CONDO_FAULT_SECONDS` and `CONDO_FAULT_SEED` make other runs.

mod checker;
mod churn;
mod gitops;
mod intruders;
mod queue;
mod rooms;

use std::{
    env, thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use kube::api::{DeleteParams, Patch};
use kube_condo::{
    cluster::{
        Client,
        resource::{CONFIG_MAPS, LEASES},
    },
    sandbox::{NAMESPACE, config_from},
};
use rustix::process::Signal;

use self::{
    checker::{Checker, ENDS, GRANTED, HELD_BY, INTRUDER, LEAST_NOTICE, LIMITED, STAYS},
    churn::{Churn, lab_pool},
    intruders::Intruder,
};
use crate::lab::*;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn stage() -> Lab {
    let lab = Lab::new();
    lab.spoil();
    lab.join(&node("loan"));
    for (namespace, node) in [("lab-a", "a"), ("lab-b", "b")] {
        lab.patch(NODES.named(node), json!({}).label(GRANTED, "yes"));
        lab.edit(
            POOLS.at(namespace, "gpus"),
            json!({"eviction": {"tolerationSeconds": LEAST_NOTICE}}),
        );
    }
    lab.edit(grant_a(), json!({"nodeNames": ["a", "joiner"]}));
    lab
}

struct Saboteur<'a> {
    lab: &'a Cluster,
    rival: u32,
    rng: Rng,
}

impl Saboteur<'_> {
    fn holder(&self) -> Value {
        self.lab.get(LEASES.at(NAMESPACE, "condo"))["spec"]["holderIdentity"].clone()
    }

    fn process(&self, holder: &Value) -> u32 {
        if holder == "rival" {
            self.rival
        } else {
            self.lab.sandbox.process_id(Component::Operator).unwrap()
        }
    }

    /// How long a fault lasts is part of the fault, so these sleeps wait for nothing.
    fn linger(&mut self) {
        thread::sleep(Duration::from_millis(self.rng.u64(500..4000)));
    }

    fn restart_api_server(&self) {
        self.lab.stop(Component::Apiserver);
        self.lab.resume(Component::Apiserver);
        // A short run allows them less time than they may take to watch again by themselves.
        for component in [Component::ControllerManager, Component::Scheduler]
            .into_iter()
            .filter(|_| !is_long_fault_run())
        {
            self.lab.stop(component);
            self.lab.resume(component);
        }
    }

    fn strike(&mut self, fault: u8) {
        let holder = self.holder();
        let leader = self.process(&holder);
        match fault {
            0 if holder == "rival" => self.rival = self.lab.sandbox.start_rival().unwrap().0,
            0 => {
                self.lab.stop(Component::Operator);
                self.linger();
                self.lab.resume(Component::Operator);
            }
            1 => self.restart_api_server(),
            _ => {
                signal(leader, Signal::STOP);
                self.linger();
                match fault {
                    2 => until("it is deposed", || self.holder() != holder),
                    // A new API server keeps no history, so the sleeper's watches have expired.
                    3 => self.restart_api_server(),
                    _ => {}
                }
                signal(leader, Signal::CONT);
            }
        }
        self.linger();
    }
}

#[test]
fn every_promise_holds_under_churn_and_faults() {
    let (lab, seed) = (stage(), setting("CONDO_FAULT_SEED", 1));
    lab.delay_release(gitops::RELEASE_DELAY);
    rooms::stage(&lab);
    let week_long = gitops::stage(&lab);
    let mut intruder = Intruder::stage(&lab, seed);
    let mut crowd = queue::Crowd::stage(&lab, seed);
    let checker = Checker::watch(&lab);
    // The faults below may all miss the replica that the API server calls.
    lab.stop(Component::Operator);
    (0..30).for_each(|serial| block_on(intruder.step(usize::MAX - serial)));
    lab.resume(Component::Operator);
    let agents = lab.create(
        &pod("friend", "agent")
            .label(STAYS, "yes")
            .tolerating(keyless())
            .on("b")
            .into_workload("DaemonSet"),
    );
    let mut churn = Churn {
        client: lab.client().with_deadline(Duration::from_secs(1)),
        rng: Rng::with_seed(seed),
        keepers: lab.pods_of(&agents, 1),
        marks: Vec::new(),
    };
    churn.keepers.push(week_long);
    let mut saboteur = Saboteur {
        lab: &lab,
        rival: lab.sandbox.start_rival().unwrap().0,
        rng: Rng::with_seed(seed),
    };
    let end = Instant::now() + Duration::from_secs(setting("CONDO_FAULT_SECONDS", 45));
    let mut strikes = 0;
    thread::scope(|scope| {
        let faults = scope.spawn(|| {
            // Every round has every fault, and even the shortest run has one round.
            while strikes == 0 || Instant::now() < end {
                let mut round = [0, 1, 2, 3, 4];
                saboteur.rng.shuffle(&mut round);
                for fault in round {
                    saboteur.strike(fault);
                    strikes += 1;
                }
            }
        });
        for serial in (0..).take_while(|_| !faults.is_finished()) {
            block_on(churn.step(serial));
            if serial % 3 == 0 {
                block_on(intruder.step(serial));
            }
            if serial % 4 == 1 {
                block_on(crowd.step(&churn.client, serial));
            }
            if serial % 10 == 0 {
                block_on(gitops::step(&churn.client, &mut churn.rng));
                block_on(rooms::step(&churn.client));
            }
            thread::sleep(Duration::from_millis(100));
        }
    });
    intruder.converge(&lab);
    crowd.converge(&lab);
    rooms::converge(&lab);
    gitops::converge(&lab);
    converge(&lab, &churn);
    let findings = checker.findings.lock();
    println!(
        "seed {seed}: {strikes} faults, {} evictions, {} to make room, {} pods kept, {} foreign marks",
        findings.evictions,
        findings.reclaimed,
        churn.keepers.len(),
        churn.marks.len()
    );
    assert!(findings.violations.is_empty(), "{:#?}", findings.violations);
    assert!(
        findings.evictions > findings.reclaimed
            && findings.reclaimed > 0
            && churn.keepers.len() > 5,
        "too tame"
    );
    assert!(
        lab.operator_log().contains("Expired")
            || std::fs::read_to_string(lab.sandbox.dir().join("logs/rival.log"))
                .unwrap()
                .contains("Expired")
    );
}

/// That takes a while after the last restart of the API server.
fn wait_until_no_execute_lands(lab: &Lab) {
    lab.create(&namespace("probe"));
    lab.create(&node("probe"));
    lab.create(&grant("probe", &["probe"], &["probe"]));
    lab.create(&pool("probe", "probe").spec(json!({"effect": "NoExecute"})));
    until_after_restart(
        "NoExecute lands, and the controller manager sees the node",
        || {
            let taints = lab.get(NODES.named("probe"))["spec"]["taints"].to_string();
            taints.contains("NoExecute") && !taints.contains("not-ready")
        },
    );
}

fn converge(lab: &Lab, churn: &Churn) {
    let _ = lab.try_create(&lab_pool("lab-a"));
    wait_until_no_execute_lands(lab);
    lab.edit(GRANTS.named("lab-b"), json!({"nodeNames": ["b"]}));
    for (namespace, node) in [("lab-a", "a"), ("lab-b", "b")] {
        let pool = POOLS.at(namespace, "gpus");
        lab.edit(
            pool,
            json!({"effect": "NoExecute", "spot": {"policy": "Deny"}}),
        );
        lab.wait_condition(pool, "Drained", "Drained");
        let selector = format!("spec.nodeName={node}");
        until("only those who may stay are left", || {
            lab.list(PODS.all().filtered(&selector))
                .iter()
                .all(|pod| pod["metadata"]["labels"][STAYS] == "yes")
        });
        let taints = taints(&lab.get(NODES.named(node)));
        let ours: Vec<_> = taints
            .iter()
            .filter(|taint| taint.starts_with("kubecondo.io"))
            .map(|taint| taint.replace(namespace, ""))
            .collect();
        assert_eq!(
            ours,
            [
                "kubecondo.io/closed=.gpus:NoSchedule",
                "kubecondo.io/pool=.gpus:NoExecute",
                "kubecondo.io/pool=.gpus:NoSchedule"
            ]
        );
        let mut marks = churn.marks.iter().filter(|(marked, _)| *marked == node);
        assert!(marks.all(|(_, key)| taints.contains(&format!("{key}=:PreferNoSchedule"))));
    }
    lab.wait_taints("loan", &[]);
    until("no notice is left", || {
        lab.list(PODS.all())
            .iter()
            .all(|pod| condition(pod, NOTICE).is_none())
    });
    for pod in &churn.keepers {
        lab.running(pod);
        lab.assert_undisturbed(pod);
    }
}

#[test]
fn the_checker_notices_a_broken_operator() {
    let lab = stage();
    let system = lab.launch(
        &pod("openshift-dns", "dns")
            .label(STAYS, "yes")
            .label(HELD_BY, "lab-a.gpus")
            .node_name("a"),
    );
    let guest = lab.launch(&pod("guest", "spot").spot().on("b"));
    lab.patch(NODES.named("b"), json!({}).label("foreign-1", "x"));
    let checker = Checker::watch(&lab);

    // The real operator, told nothing of the system namespaces, evicts a system pod.
    lab.patch(
        CONFIG_MAPS.at(NAMESPACE, "condo"),
        json!({"data": {"settings.yaml": "systemNamespaces: []"}}),
    );
    lab.edit(pool_a(), json!({"effect": "NoExecute"}));
    lab.wait(at(&system), "is gone", Value::is_null);
    // No setting makes it break the other promises, so the test stands in for it.
    let hurried = lab.launch(&pod("guest", "hurried").spot().on("a"));
    lab.edit(
        pool_a(),
        json!({"spot": {"policy": "Deny"}, "eviction": {"tolerationSeconds": 600}}),
    );
    let sooner = lab.deadline(&hurried, "Closed") - seconds(60);
    lab.patch(
        at(&hurried),
        json!({}).annotate(EVICT_AT, &sooner.to_string()),
    );
    block_on(async {
        let operator = Client::new(
            config_from(&lab.sandbox.operator_kubeconfig())
                .await
                .unwrap(),
        )
        .unwrap();
        let careless =
            json!({"metadata": {"labels": {"foreign-1": null}}, "spec": {"taints": null}});
        operator
            .patch::<Value>(NODES.named("b"), &Patch::Merge(careless))
            .await
            .unwrap();
        operator
            .delete(at(&guest), &DeleteParams::default())
            .await
            .unwrap();
    });
    lab.patch(NODES.named("a"), json!({}).label(HELD_BY, "lab-b.gpus"));
    // System namespaces skip admission, as any pod would if that were broken.
    let unchecked = |name| pod("kube-system", name).label(ENDS, "yes");
    lab.create(&unchecked("unmarked").spot());
    lab.create(&unchecked("half").gang("pair", 2).node_name("b"));
    lab.create(&unchecked("intruder").label(INTRUDER, "yes").node_name("b"));
    lab.create(
        &unchecked("proud")
            .label(LIMITED, "yes")
            .class("system-node-critical")
            .node_name("b"),
    );
    lab.create(
        &unchecked("padded")
            .spot_class()
            .container(json!({"args": ["x".repeat(600_000)]})),
    );
    let expected = [
        "a deadline was brought forward: hurried",
        "a foreign mark was lost: b",
        "a gang's pod started without the rest: half",
        "a granted node was opened: b",
        "a guest is too large to remove: padded",
        "a node changed hands: a",
        "a pod got notice for a prune: dns",
        "a pod left before its deadline: spot",
        "a pod outranks its limit: proud",
        "a pod that should stay was evicted: dns",
        "a pod with the spot label is no guest: unmarked",
        "a stranger got onto a granted node: intruder",
    ];
    until("it has seen them all", || {
        checker.findings.lock().violations.iter().eq(expected)
    });
}

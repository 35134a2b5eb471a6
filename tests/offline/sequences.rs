//! Random histories of one node, played through `policy` and judged by a model of their own.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use kube_condo::policy::Step;
use proptest::{collection, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

#[derive(Clone, Debug)]
enum Event {
    /// Creates the namespace's pool if need be.
    Edit(&'static str, Value),
    DeletePool(&'static str),
    Grant(Value),
    Revoke,
    Drift(Value),
    Arrive(&'static str, Role),
    Restart,
    /// Time passes with the operator down.
    Outage(i64),
    Run(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Plain,
    Tolerant,
    Member,
    Spot,
    Daemon,
}

fn event() -> impl Strategy<Value = Event> {
    let lab = || select(["lab-a", "lab-b"].as_slice());
    let edits = vec![
        json!({"effect": "NoExecute"}),
        json!({"effect": "NoExecute", "memberNamespaces": ["friend"]}),
        json!({"effect": "NoSchedule"}),
        json!({"memberNamespaces": ["friend"]}),
        json!({"memberNamespaces": []}),
        json!({"eviction": {"tolerationSeconds": 0}}),
        json!({"eviction": {"tolerationSeconds": 20}}),
        json!({"spot": {"policy": "Deny"}}),
        json!({"spot": {"policy": "Allow", "maxRunSeconds": 50}}),
        json!({"taints": [{"key": "gpu", "effect": "NoExecute"}]}),
        json!({"taints": []}),
        json!({"reservations": [{"name": "r", "start": "2026-03-02T12:05:00Z", "end": "2026-03-02T12:15:00Z"}]}),
    ];
    let grants = vec![
        json!({"namespaces": ["lab-a", "lab-b"]}),
        json!({"namespaces": ["lab-b"]}),
        json!({"limits": {"minTolerationSeconds": 40}}),
        json!({"limits": {"effects": ["NoSchedule"]}}),
        json!({"limits": {"effects": null}}),
    ];
    let drift = vec![
        json!({"spec": {"taints": []}}),
        json!({"metadata": {"labels": {POOL_LABEL: null}}}),
        json!({"metadata": {"annotations": {"kubecondo.io/record": "{}"}}}),
    ];
    let namespaces = ["lab-a", "lab-b", "friend", "guest", "kube-system"];
    let roles = [
        Role::Plain,
        Role::Tolerant,
        Role::Member,
        Role::Spot,
        Role::Daemon,
    ];
    prop_oneof![
        6 => (lab(), select(edits)).prop_map(|(lab, edit)| Event::Edit(lab, edit)),
        1 => lab().prop_map(Event::DeletePool),
        2 => select(grants).prop_map(Event::Grant),
        1 => Just(Event::Revoke),
        1 => select(drift).prop_map(Event::Drift),
        5 => (select(namespaces.to_vec()), select(roles.to_vec())).prop_map(|(namespace, role)| Event::Arrive(namespace, role)),
        1 => Just(Event::Restart),
        1 => (1..400_i64).prop_map(Event::Outage),
        6 => (1..150_i64).prop_map(Event::Run),
    ]
}

struct History {
    fixture: Fixture,
    pods: Vec<(Value, Role)>,
    /// The deadline that each pod has been told, by name.
    promises: HashMap<Value, Timestamp>,
}

impl History {
    fn grant(&self) -> Option<&Value> {
        self.fixture.objects.get(&key(&grant("g", &[], &[])))
    }

    fn node(&self) -> &Value {
        self.fixture.get(&node("a"))
    }

    /// The pool that the node's label names.
    fn pool(&self) -> Option<&Value> {
        let (namespace, name) = self.node()["metadata"]["labels"][POOL_LABEL]
            .as_str()?
            .split_once('.')?;
        self.fixture.objects.get(&key(&pool(namespace, name)))
    }

    fn is_protected(pod: &Value, role: Role) -> bool {
        role == Role::Daemon || pod["metadata"]["namespace"] == "kube-system"
    }

    fn is_owner(&self, pod: &Value, role: Role) -> bool {
        let namespace = &pod["metadata"]["namespace"];
        let is_member = |pool: &Value| {
            matches!(role, Role::Member | Role::Tolerant)
                && items(&pool["spec"]["memberNamespaces"]).contains(namespace)
        };
        role != Role::Spot
            && self
                .pool()
                .is_some_and(|pool| pool["metadata"]["namespace"] == *namespace || is_member(pool))
    }

    fn least_notice(&self) -> SignedDuration {
        let notice = self
            .pool()
            .and_then(|pool| pool["spec"]["eviction"]["tolerationSeconds"].as_i64())
            .unwrap_or(300);
        SignedDuration::from_secs(
            notice.max(
                self.grant().unwrap()["spec"]["limits"]["minTolerationSeconds"]
                    .as_i64()
                    .unwrap_or(0),
            ),
        )
    }

    fn happen(&mut self, event: Event) {
        let base =
            grant("g", &["a"], &["lab-a", "lab-b"]).spec(json!({"limits": {"keys": ["gpu"]}}));
        match event {
            Event::Edit(namespace, spec) => self.fixture.put(pool(namespace, "gpus").spec(spec)),
            Event::DeletePool(namespace) => self.fixture.remove(&pool(namespace, "gpus")),
            Event::Grant(spec) => {
                let edited = self.grant().unwrap_or(&base).clone().spec(spec);
                self.fixture.remove(&base);
                self.fixture.put(edited);
            }
            Event::Revoke => self.fixture.remove(&base),
            Event::Drift(mut patch) => {
                (patch["kind"], patch["metadata"]["name"]) = ("Node".into(), "a".into());
                self.fixture.put(patch);
            }
            Event::Arrive(namespace, role) => self.arrive(namespace, role),
            Event::Restart => self.fixture.restart(),
            Event::Outage(seconds) => {
                self.fixture.pass(seconds);
                self.fixture.restart();
            }
            Event::Run(seconds) => self.run(seconds),
        }
    }

    fn arrive(&mut self, namespace: &str, role: Role) {
        let plain = pod(
            namespace,
            &format!("p{}-{}", self.fixture.now.as_second(), self.pods.len()),
        )
        .node_name("a");
        let pod = match role {
            Role::Plain => plain,
            Role::Tolerant => plain.tolerating(keyless()),
            Role::Member => plain
                .tolerating(equal(POOL_TAINT, "lab-a.gpus"))
                .tolerating(equal(POOL_TAINT, "lab-b.gpus")),
            Role::Spot => plain.spot_class().tolerating(exists(POOL_TAINT)),
            Role::Daemon => {
                let set = plain.clone().into_workload("DaemonSet");
                self.fixture.put(set.clone());
                daemon_pod(plain, self.fixture.get(&set), "a")
            }
        };
        self.fixture.put(pod.clone());
        self.pods.push((pod, role));
    }

    /// The operator runs, waking only when it has asked to.
    fn run(&mut self, seconds: i64) {
        let end = self.fixture.now + SignedDuration::from_secs(seconds);
        loop {
            let rounds = (0..10).take_while(|_| self.reconcile()).count();
            assert!(rounds < 10, "it never settles");
            let wakes = self
                .pods
                .iter()
                .filter_map(|(pod, _)| self.fixture.plan(pod).wake);
            let next = wakes.fold(end, Timestamp::min);
            if self.fixture.now == end {
                return;
            }
            assert!(next > self.fixture.now, "it would spin");
            self.fixture.now = next;
        }
    }

    fn reconcile(&mut self) -> bool {
        let before = taints(self.node());
        let mut busy = self.fixture.mark("a");
        for landed in taints(self.node())
            .iter()
            .filter(|taint| taint.ends_with("NoExecute") && !before.contains(taint))
        {
            let (key, value) = landed
                .trim_end_matches(":NoExecute")
                .split_once('=')
                .unwrap();
            let covers = |toleration: &Value| {
                toleration["key"].is_null()
                    || (toleration["key"] == key
                        && (toleration["operator"] == "Exists"
                            || toleration["value"].as_str().unwrap_or_default() == value))
            };
            assert!(
                self.pods
                    .iter()
                    .all(|(pod, _)| tolerations(self.fixture.get(pod)).iter().any(covers)),
                "{landed} surprises a pod"
            );
        }
        for (pod, role) in self.pods.clone() {
            let (name, now) = (&pod["metadata"]["name"], self.fixture.now);
            let Some(step) = self.fixture.step(&pod) else {
                continue;
            };
            busy = true;
            let may_go = !Self::is_protected(&pod, role) && !self.is_owner(&pod, role);
            assert!(
                may_go || matches!(step, Step::Tolerate(_) | Step::Withdraw),
                "{step:?} for {pod}"
            );
            match step {
                Step::Tolerate(_) => assert!(self.is_owner(&pod, role)),
                Step::Withdraw => drop(self.promises.remove(name)),
                Step::Announce(notice) => {
                    let earliest = self
                        .promises
                        .insert(name.clone(), notice.deadline)
                        .unwrap_or(now + self.least_notice());
                    assert!(
                        notice.deadline >= earliest,
                        "{notice:?} is earlier than {earliest}"
                    );
                }
                _ => {
                    assert!(now >= self.promises[name], "it leaves early");
                    self.pods.retain(|(other, _)| *other != pod);
                }
            }
        }
        busy
    }

    fn assert_nobody_overstays(&self) {
        let Some(pool) = self.pool() else { return };
        let spec = &pool["spec"];
        let may_evict = self.grant().unwrap()["spec"]["limits"]["effects"].is_null();
        let has_extra = !items(&spec["taints"]).is_empty();
        for (pod, role) in self
            .pods
            .iter()
            .filter(|(pod, role)| !Self::is_protected(pod, *role))
        {
            let must_leave = match role {
                Role::Spot => {
                    spec["spot"]["policy"] == "Deny"
                        || spec["spot"]["maxRunSeconds"].is_number()
                        || (may_evict && has_extra)
                }
                _ => {
                    !self.is_owner(pod, *role)
                        && may_evict
                        && (spec["effect"] == "NoExecute" || has_extra)
                }
            };
            assert!(!must_leave, "{pod} is still there");
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn only_those_who_must_leave_do_and_never_on_less_notice_than_promised(events in collection::vec(event(), 10..50)) {
        let mut history = History { fixture: Fixture::new([node("a")]), pods: Vec::new(), promises: HashMap::new() };
        for event in [Event::Grant(json!({}))].into_iter().chain(events) {
            history.happen(event);
        }
        history.run(400);
        history.assert_nobody_overstays();
        prop_assert!(history.promises.keys().all(|name| {
            history.pods.iter().all(|(pod, role)| pod["metadata"]["name"] != *name || *role == Role::Spot)
        }), "a notice has been left standing");
    }
}

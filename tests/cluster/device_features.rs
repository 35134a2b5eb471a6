//! Tainted, shareable and partitioned devices, with the real scheduler as the judge of what fits.
//! `CONDO_DEVICE_SEED` makes other runs. This needs Kubernetes 1.34.

use fastrand::Rng;

use crate::{lab::*, offers::fresh_offers, support::devices::*};

const GATES: &str = "--feature-gates=DRADeviceTaints=true,DRAConsumableCapacity=true";

#[derive(Clone, Copy, Debug)]
enum Kind {
    Tainted,
    /// The scheduler of 1.34 gives up on a node whose first such device is full, so a node has one.
    Shareable,
    Partitioned,
}

/// One node, which is a pool of the same name.
struct Case {
    name: String,
    kind: Kind,
    /// The owner's, in whole cards.
    wanted: usize,
    could_run: bool,
    /// Each guest, and the card that it is on.
    guests: Vec<(Value, String)>,
}

/// A part is named after its card, as in `d0-1`.
fn devices(kind: Kind, node: &str, cards: usize) -> Value {
    let whole = |card| device(card, "gpu", 40);
    let memory = |gibibytes: u32| json!({"memory": {"value": format!("{gibibytes}Gi")}});
    let part = |card: usize, device: Value, gibibytes| {
        device.with(json!({"consumesCounters": [{"counterSet": format!("d{card}"), "counters": memory(gibibytes)}]}))
    };
    match kind {
        Kind::Tainted => gpus(node, cards),
        Kind::Shareable => slice(
            node,
            (0..cards).map(|card| whole(card).with(json!({"allowMultipleAllocations": true}))),
        ),
        Kind::Partitioned => {
            let half = |card, index| {
                device(card, "mig", 20).with(json!({"name": format!("d{card}-{index}")}))
            };
            let all = (0..cards).flat_map(|card| {
                [
                    part(card, whole(card), 40),
                    part(card, half(card, 0), 20),
                    part(card, half(card, 1), 20),
                ]
            });
            let sets: Value = (0..cards)
                .map(|card| json!({"name": format!("d{card}"), "counters": memory(40)}))
                .collect();
            slice(node, all).spec(json!({"sharedCounters": sets}))
        }
    }
}

impl Case {
    fn stage(lab: &Lab, rng: &mut Rng, number: usize) -> Self {
        let kind = [Kind::Tainted, Kind::Shareable, Kind::Partitioned][number % 3];
        let (cards, wanted) = match kind {
            Kind::Shareable => (1, 1),
            Kind::Tainted => (rng.usize(2..=3), rng.usize(1..=3)),
            Kind::Partitioned => (3, 4 - number / 3),
        };
        let name = format!("c{number}");
        lab.join(&node(&name));
        lab.create(&devices(kind, &name, cards));
        if let Kind::Tainted = kind {
            let rule = json!({
                "deviceSelector": {"driver": DRIVER, "pool": name, "device": format!("d{}", rng.usize(..cards))},
                "taint": {"key": "example.org/hot", "effect": "NoSchedule"},
            });
            lab.apply(&object("resource.k8s.io/v1alpha3", "DeviceTaintRule", "", &name).spec(rule))
                .success();
        }
        lab.create(&grant(&name, &[&name], &["lab-a"]));
        lab.create(&pool("lab-a", &name).spec(json!({"nodeNames": [name]})));

        Self {
            name,
            kind,
            wanted,
            could_run: false,
            guests: Vec::new(),
        }
    }

    /// Whole cards, each as a request of its own.
    fn cards(count: usize) -> Vec<Value> {
        (0..count)
            .map(|index| wants(GPU, 1).with(json!({"name": format!("card-{index}")})))
            .collect()
    }

    fn submit(&self, lab: &Lab, namespace: &str, name: &str, requests: &[Value]) -> Value {
        let name = format!("{}-{name}", self.name);
        let claim = lab.create(&claim(namespace, &name, requests));
        let pod = using(pod(namespace, &name), &claim)
            .label("kubecondo.io/pool", &format!("lab-a.{}", self.name));
        lab.create(&if namespace == "guest" {
            pod.spot()
        } else {
            pod
        })
    }

    /// Whether the scheduler finds so many whole cards now.
    fn has_room(&self, lab: &Lab, name: &str, count: usize) -> bool {
        let probe = self.submit(lab, "guest", name, &Self::cards(count));
        let fits = lab.placement(&probe).is_some();
        lab.delete(at(&probe));
        lab.wait(claim_of(&probe), "is free", |claim| {
            claim["status"]["allocation"].is_null()
        });
        fits
    }

    fn fill(&mut self, lab: &Lab, rng: &mut Rng) {
        lab.ready(POOLS.at("lab-a", &self.name));
        self.could_run = self.has_room(lab, "empty", self.wanted);
        for index in 0..rng.usize(2..=4) {
            let share = json!({"exactly": {"capacity": {"requests": {"memory": rng.choice(["10Gi", "30Gi"])}}}});
            let request = match self.kind {
                Kind::Tainted => wants(GPU, 1),
                Kind::Shareable => wants(GPU, 1).with(share),
                Kind::Partitioned => wants(MIG, 1),
            };
            let guest = self.submit(lab, "guest", &index.to_string(), &[request]);
            match lab.placement(&guest) {
                Some(_) => self
                    .guests
                    .push((guest.clone(), cards_of(lab, &guest).remove(0))),
                None => lab.delete(at(&guest)),
            }
        }
    }
}

fn claim_of(pod: &Value) -> Target<'_> {
    resource("ResourceClaim").at(at(pod).namespace, at(pod).name)
}

fn cards_of(lab: &Lab, pod: &Value) -> Vec<String> {
    let claim = lab.get(claim_of(pod));
    let results = items(&claim["status"]["allocation"]["devices"]["results"]);
    results
        .iter()
        .map(|result| text(&result["device"])[..2].to_owned())
        .collect()
}

#[test]
fn free_is_right_every_owner_that_could_run_does_and_only_guests_on_its_cards_go() {
    let lab = Lab::empty();
    lab.sandbox.add_flag(
        Component::Apiserver,
        "--runtime-config=resource.k8s.io/v1alpha3=true".to_owned(),
    );
    for component in [
        Component::Apiserver,
        Component::ControllerManager,
        Component::Scheduler,
    ] {
        lab.restart_with(component, GATES);
    }
    lab.set("usage.intervalSeconds=1");
    lab.stop(Component::Operator);
    lab.resume(Component::Operator);
    let mut rng =
        Rng::with_seed(std::env::var("CONDO_DEVICE_SEED").map_or(1, |seed| seed.parse().unwrap()));
    lab.create(&device_class(GPU));
    lab.create(&device_class(MIG));
    let mut cases: Vec<_> = (0..9)
        .map(|number| Case::stage(&lab, &mut rng, number))
        .collect();
    for case in &mut cases {
        case.fill(&lab, &mut rng);
    }

    let offers = fresh_offers(&lab);
    for case in &cases {
        let offer = offers
            .iter()
            .find(|offer| offer["pool"] == format!("lab-a.{}", case.name))
            .unwrap();
        let free: usize = offer["resources"][GPU]["free"]
            .as_f64()
            .unwrap()
            .to_string()
            .parse()
            .unwrap();
        assert!(free == 0 || case.has_room(&lab, "offered", free), "{offer}");
        assert!(!case.has_room(&lab, "more", free + 1), "{offer}");
    }

    // The hopeless come first, so they have had their turn by the time that the others run.
    cases.sort_by_key(|case| case.could_run);
    let owners: Vec<_> = (cases.iter())
        .map(|case| case.submit(&lab, "lab-a", "owner", &Case::cards(case.wanted)))
        .collect();
    let taken: Vec<_> = (cases.iter().zip(&owners))
        .map(|(case, owner)| {
            if case.could_run {
                cards_of(&lab, &lab.running(owner))
            } else {
                Vec::new()
            }
        })
        .collect();
    let mut gone = [0; 3];
    for (case, taken) in cases.iter().zip(&taken) {
        for (guest, card) in &case.guests {
            let has_gone = lab.get(at(guest)).is_null();
            assert_eq!(
                has_gone,
                taken.contains(card),
                "{:?}: {} on {card}",
                case.kind,
                at(guest).name
            );
            gone[case.kind as usize] += usize::from(has_gone);
        }
    }
    assert!(
        !gone.contains(&0) && !cases[0].could_run,
        "too tame: {gone:?}"
    );

    // That fault of the scheduler makes a real owner that only seems to fit.
    let case = cases
        .iter()
        .find(|case| matches!(case.kind, Kind::Shareable))
        .unwrap();
    lab.delete(at(&pod("lab-a", &format!("{}-owner", case.name))));
    let blocker = lab.running(&case.submit(&lab, "guest", "blocker", &Case::cards(1)));
    let both = devices(Kind::Shareable, &case.name, 2);
    lab.patch(at(&both), json!({"spec": both["spec"]}));
    let owner = lab.running(&case.submit(&lab, "lab-a", "refused", &Case::cards(1)));
    assert!(lab.event(&blocker, "Evicted").starts_with("Reclaimed"));
    until("it is told why", || {
        (lab.events(&owner, "MakingRoom").iter()).any(|event| event.contains("seems to fit"))
    });
}

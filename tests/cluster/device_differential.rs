//! Random devices, guests and owners under the real scheduler, against a count that shares no code
//! with `policy`. `CONDO_DEVICE_SEED` makes other runs. This needs Kubernetes 1.34.

use std::collections::HashMap;

use fastrand::Rng;

use crate::{lab::*, support::devices::*};

const CASES: usize = 12;

/// So many devices of a class, with at least this much memory. A claim has at most one for each
/// class, and the classes are disjoint, so counting decides whether it can be met.
#[derive(Clone, Copy, Debug)]
struct Want(&'static str, usize, u32);

#[derive(Debug)]
struct Device {
    node: String,
    class: &'static str,
    memory: u32,
    /// The UIDs of the pods that have it.
    users: Vec<Value>,
}

struct Case {
    pool: String,
    devices: HashMap<(String, String), Device>,
    guests: Vec<Value>,
    wants: Vec<Want>,
}

fn random_wants(rng: &mut Rng, most: usize) -> Vec<Want> {
    let classes: &[_] = [&[GPU][..], &[GPU], &[MIG], &[GPU, MIG]][rng.usize(..4)];
    classes
        .iter()
        .map(|class| {
            Want(
                class,
                rng.usize(1..=most),
                if rng.u8(..3) == 0 { 80 } else { 0 },
            )
        })
        .collect()
}

fn requests(wanted: &[Want]) -> Vec<Value> {
    wanted
        .iter()
        .map(|Want(class, count, memory)| at_least(wants(class, *count), *memory))
        .collect()
}

impl Case {
    fn stage(lab: &Lab, rng: &mut Rng, number: usize) -> Self {
        let name = format!("c{number}");
        let nodes: Vec<_> = (0..rng.u8(1..=2))
            .map(|index| format!("{name}-{index}"))
            .collect();
        lab.create(&grant(&name, &[], &["lab-a"]).spec(json!({"nodeNames": nodes})));
        lab.create(&pool("lab-a", &name).spec(json!({"nodeNames": nodes})));
        let mut case = Self {
            pool: name,
            devices: HashMap::new(),
            guests: Vec::new(),
            wants: random_wants(rng, 2),
        };
        for name in &nodes {
            lab.join(&node(name));
            let devices = (0..rng.usize(3..=6)).map(|index| {
                let (class, memory) = (
                    if rng.u8(..3) == 0 { MIG } else { GPU },
                    if rng.bool() { 40 } else { 80 },
                );
                case.devices.insert(
                    (name.clone(), format!("d{index}")),
                    Device {
                        node: name.clone(),
                        class,
                        memory,
                        users: Vec::new(),
                    },
                );
                device(index, &class[..3], memory)
            });
            lab.create(&slice(name, devices));
        }
        case
    }

    /// Fills every device. The last guests of each class stay pending.
    fn fill(&mut self, lab: &Lab, rng: &mut Rng) {
        let id = format!("lab-a.{}", self.pool);
        lab.wait(POOLS.at("lab-a", &self.pool), "is ready", |pool| {
            is(pool, "Ready", "True")
                && pool["status"]["readyNodeCount"] == pool["status"]["nodeCount"]
        });
        let mut wanted = vec![random_wants(rng, 1), random_wants(rng, 2)];
        for class in [GPU, MIG] {
            let count = self
                .devices
                .values()
                .filter(|device| device.class == class)
                .count();
            wanted.extend(vec![vec![Want(class, 1, 0)]; count]);
        }
        for (index, wanted) in wanted.iter().enumerate() {
            let is_owner = index == 0 && rng.bool();
            let (namespace, name) = (
                if is_owner { "lab-a" } else { "guest" },
                format!("{}-{index}", self.pool),
            );
            let claim = lab.create(&claim(namespace, &name, &requests(wanted)));
            for copy in 0..if !is_owner && rng.u8(..4) == 0 { 2 } else { 1 } {
                let pod = using(pod(namespace, &format!("{name}-{copy}")), &claim)
                    .label("kubecondo.io/pool", &id);
                let pod = lab.create(&if is_owner { pod } else { pod.spot() });
                // The second user of a claim may have to try again.
                if copy == 1 && lab.get(at(&claim))["status"]["allocation"].is_object() {
                    lab.running(&pod);
                }
                match lab.placement(&pod) {
                    Some(_) if !is_owner => self.guests.push(pod["metadata"]["uid"].clone()),
                    None if is_owner => lab.delete(at(&pod)),
                    _ => {}
                }
            }
        }
    }

    /// Whether the owner could run on this node if these pods were gone.
    fn fits(&self, node: &str, gone: &[Value]) -> bool {
        self.wants.iter().all(|Want(class, count, memory)| {
            let is_free = |device: &&Device| device.users.iter().all(|user| gone.contains(user));
            let suits = |device: &&Device| {
                device.node == node && device.class == *class && device.memory >= *memory
            };
            self.devices.values().filter(suits).filter(is_free).count() >= *count
        })
    }

    fn could_run(&self) -> bool {
        self.devices
            .values()
            .any(|device| self.fits(&device.node, &self.guests))
    }
}

#[test]
fn every_owner_that_could_run_does_and_only_guests_in_its_way_go() {
    let lab = Lab::empty();
    let mut rng =
        Rng::with_seed(std::env::var("CONDO_DEVICE_SEED").map_or(1, |seed| seed.parse().unwrap()));
    lab.create(&device_class(GPU));
    lab.create(&device_class(MIG));
    let mut cases: Vec<_> = (0..CASES)
        .map(|number| Case::stage(&lab, &mut rng, number))
        .collect();
    for case in &mut cases {
        case.fill(&lab, &mut rng);
    }
    for stored in lab.list(resource("ResourceClaim").all()) {
        for result in items(&stored["status"]["allocation"]["devices"]["results"]) {
            let key = (
                text(&result["pool"]).to_owned(),
                text(&result["device"]).to_owned(),
            );
            let device = cases
                .iter_mut()
                .find_map(|case| case.devices.get_mut(&key))
                .unwrap();
            device.users = items(&stored["status"]["reservedFor"])
                .iter()
                .map(|user| user["uid"].clone())
                .collect();
        }
    }
    // The hopeless come first, so they have had their turn by the time that the others run.
    cases.sort_by_key(Case::could_run);
    let departures = Departures::watch(&lab);
    let owners: Vec<_> = cases
        .iter()
        .map(|case| {
            let template = lab.create(&claim_template("lab-a", &case.pool, &requests(&case.wants)));
            lab.create(
                &using(pod("lab-a", &case.pool), &template).label("kubecondo.io/pool", &case.pool),
            )
        })
        .collect();
    let placed: Vec<_> = (cases.iter().zip(&owners))
        .map(|(case, owner)| case.could_run().then(|| lab.running(owner)))
        .collect();
    until("every node is open", || {
        lab.list(NODES.all())
            .iter()
            .all(|node| taints(node).len() == 1)
    });

    let (left, mut evicted) = (departures.by_uid.lock().clone(), 0);
    for (case, owner) in cases.iter().zip(&placed) {
        let gone: Vec<_> = case
            .guests
            .iter()
            .filter(|uid| left.contains_key(text(uid)))
            .cloned()
            .collect();
        evicted += gone.len();
        for spared in &gone {
            let node = text(
                &owner
                    .as_ref()
                    .expect("a guest went for an owner that cannot run")["spec"]["nodeName"],
            );
            let others: Vec<_> = gone.iter().filter(|uid| *uid != spared).cloned().collect();
            assert!(
                !case.fits(node, &others),
                "{}: {spared} was not in the way of {:?}: {:#?}",
                case.pool,
                case.wants,
                case.devices
            );
        }
    }
    let served = placed.iter().flatten().count();
    println!("{served} of {CASES} owners could run, and {evicted} guests went");
    assert_eq!(evicted, left.len(), "somebody went who was no guest");
    assert!(evicted > 0 && (1..CASES).contains(&served), "too tame");
}

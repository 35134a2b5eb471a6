//! On random clusters, a guest gets what `free` offers, and no more.

use fastrand::Rng;
use kube_condo::cluster::resource::CAPACITY_REPORTS;

use crate::lab::*;

const MODEL: &str = "nvidia.com/gpu.product";

/// Two pools and the shared nodes, each with two models, and pods that leave odd remainders.
fn stage(lab: &Lab, rng: &mut Rng) {
    for holder in ["lab-a", "lab-b", "friend"] {
        let names: Vec<_> = (0..4).map(|index| format!("{holder}-{index}")).collect();
        for (index, name) in names.iter().enumerate() {
            lab.join(&gpu_node(name, 8).label(MODEL, &format!("{holder}-{}", index % 2)));
        }
        if holder != "friend" {
            lab.create(&grant(holder, &[], &[holder]).spec(json!({"nodeNames": names})));
            lab.ready(at(&lab.create(&pool(holder, "gpus"))));
        }
        for name in &names {
            let requests = json!({"cpu": rng.choice(["1", "1", "3", "3500m"]), "memory": rng.choice(["1Gi", "1Gi", "12Gi", "13Gi"])});
            let tenant = pod(holder, name).on(name).gpus(rng.u32(0..=8));
            lab.launch(
                &tenant.container(json!({"resources": {"requests": requests, "limits": requests}})),
            );
            let flags: &[&str] = match rng.u8(..8) {
                0 => &["cordon", name],
                1 => &["taint", "node", name, "repair:NoSchedule"],
                2 => &["taint", "node", name, "nvidia.com/gpu:NoSchedule"],
                _ => continue,
            };
            lab.kubectl(flags, "").success();
        }
    }
}

/// The offers, once they are newer than all that has been done.
pub fn fresh_offers(lab: &Lab) -> Vec<Value> {
    let marker = format!("marker-{}", Timestamp::now().as_nanosecond());
    let closed = json!({"unschedulable": true});
    lab.create(&gpu_node(&marker, 1).label(MODEL, &marker).spec(closed));
    let report = lab.wait(CAPACITY_REPORTS.named("cluster"), "is fresh", |report| {
        report.to_string().contains(&marker)
    });
    items(&report["spec"]["offers"]).to_vec()
}

fn guest(offer: &Value, gpus: u32) -> Value {
    let model = text(&offer["model"]);
    let size = json!({"cpu": "1", "memory": "4Gi"});
    let mut guest = (pod("guest", &format!("{model}-{gpus}")).spot().gpus(gpus))
        .container(json!({"resources": {"requests": size, "limits": size}}))
        .spec(json!({"nodeSelector": {MODEL: model}}));
    for taint in items(&offer["requiredTolerations"]) {
        guest = guest.tolerating(exists(text(taint).split(':').next().unwrap()));
    }
    guest
}

#[test]
fn a_guest_of_ordinary_size_gets_each_offer_and_not_one_gpu_more() {
    let (mut started, mut empty) = (0, 0);
    for seed in 1..=2 {
        let lab = Lab::empty();
        lab.set("usage.intervalSeconds=1");
        stage(&lab, &mut Rng::with_seed(seed));
        let mut offers = fresh_offers(&lab);
        offers.retain(|offer| !text(&offer["model"]).starts_with("marker"));
        assert_eq!(offers.len(), 6);
        let most = |offer: &Value| -> u32 {
            let most = offer["resources"][NVIDIA_GPU]["mostOnOneNode"].as_f64();
            most.unwrap().to_string().parse().unwrap()
        };
        for offer in &offers {
            let greedy = lab.create(&guest(offer, most(offer) + 1));
            assert_eq!(lab.placement(&greedy), None, "{offer}");
            lab.delete(at(&greedy));
        }
        if seed == 2 {
            lab.enable_queue();
        }
        for offer in &offers {
            if most(offer) == 0 {
                empty += 1;
            } else {
                lab.launch(&guest(offer, most(offer)));
                started += 1;
            }
        }
    }
    assert!(started > 2 && empty > 0, "too tame: {started}, {empty}");
}

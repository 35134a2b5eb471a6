//! What `plan` predicts of a random change, beside what then happens.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::{lab::*, plugin::plugin, random::pick};

const GRANTABLE: [&str; 3] = ["a", "b", "c"];

fn random_rules(rng: &mut Rng) -> Vec<Value> {
    let holders = GRANTABLE.map(|_| pick(rng, &["lab-a", "lab-b", ""]));
    let rules = |lab: &'static str| {
        let held = GRANTABLE
            .into_iter()
            .zip(holders)
            .filter(|(_, holder)| *holder == lab);
        let nodes: Vec<_> = held.map(|(node, _)| node).chain(["absent"]).collect();
        let namespaces = if rng.u8(..5) == 0 {
            vec!["friend"]
        } else {
            vec![lab]
        };
        let spec = json!({
            "effect": pick(rng, &["NoSchedule", "NoExecute"]),
            "spot": {"policy": pick(rng, &["Allow", "Deny"])},
            "placement": {"affinity": pick(rng, &["Required", "Required", "Preferred"])},
            // Nobody leaves while the test looks.
            "eviction": {"tolerationSeconds": 3600},
        });
        [
            grant(lab, &nodes, &namespaces),
            pool(lab, "gpus").spec(spec),
        ]
    };
    ["lab-a", "lab-b"].into_iter().flat_map(rules).collect()
}

/// A ReplicaSet of one pod, so small that no node is ever full.
fn random_workload(rng: &mut Rng, name: &str) -> Value {
    let pod = pod(pick(rng, &["lab-a", "lab-b", "guest", "guest"]), name).grace(0);
    let pod = match rng.u8(..6) {
        0 => pod.on(pick(rng, &GRANTABLE)),
        1 => pod.spot().on(pick(rng, &GRANTABLE)),
        2 => pod.node_name(pick(rng, &GRANTABLE)),
        3 => pod.gpus(1),
        4 => pod.spot(),
        _ => pod,
    };
    pod.into_workload("ReplicaSet")
}

/// Waits until the operator has carried the rules out.
fn apply(lab: &Lab, rules: &[Value]) {
    lab.apply(&json!({"apiVersion": "v1", "kind": "List", "items": rules}))
        .success();
    lab.catch_up();
    for rule in rules {
        lab.wait(at(rule), "is carried out", |stored| {
            let ready = condition(stored, "Ready").map_or("", |ready| text(&ready["reason"]));
            stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
                && !["", "Marking", "NotSteering"].contains(&ready)
        });
    }
}

/// The workloads that a list of the plan names, themselves or by a pod.
fn named(list: &Value) -> BTreeSet<String> {
    let workload = |item: &Value| text(&item["object"]).rsplit('/').next().unwrap()[..3].to_owned();
    items(list).iter().map(workload).collect()
}

#[test]
fn what_plan_calls_refused_evicted_or_stranded_is_just_what_was() {
    let (lab, mut rng) = (Lab::empty(), Rng::with_seed(16));
    for node in [node("a"), node("b"), gpu_node("c", 50), node("shared")] {
        lab.join(&node);
    }
    let mut totals = [0; 3];
    for round in 0..3 {
        apply(&lab, &random_rules(&mut rng));
        let candidates = (0..16)
            .map(|index| random_workload(&mut rng, &format!("w{}", 10 + round * 20 + index)));
        // Only those that run today can come to harm.
        let mut running = Vec::new();
        for workload in candidates.filter_map(|workload| lab.try_create(&workload).ok()) {
            let is_its = |pod: &Value| {
                pod["metadata"]["ownerReferences"][0]["uid"] == workload["metadata"]["uid"]
            };
            let pod = until_some("it has a pod", || {
                lab.list(PODS.all()).into_iter().find(is_its)
            });
            let pod = pod.with(json!({"kind": "Pod"}));
            match lab.placement(&pod) {
                Some(_) => running.push((workload, pod)),
                None => lab.delete(at(&workload)),
            }
        }
        let change = random_rules(&mut rng);
        let plan: Value = serde_json::from_str(
            &plugin(&lab, "plan -f - -o json", &json!(change).to_string()).success(),
        )
        .unwrap();
        let ours: BTreeSet<_> = running
            .iter()
            .map(|(workload, _)| text(&workload["metadata"]["name"]).to_owned())
            .collect();
        let predicted = ["refused", "evicted", "stranded"].map(|list| &named(&plan[list]) & &ours);
        apply(&lab, &change);

        let mut actual: [BTreeSet<String>; 3] = Default::default();
        for (workload, pod) in &running {
            let name = text(&workload["metadata"]["name"]);
            let has_notice = || condition(&lab.get(at(pod)), NOTICE).is_some();
            if predicted[1].contains(name) {
                until(&format!("{name} has notice"), has_notice);
            }
            // The pod that the workload would make next, without the labels by which it would adopt it.
            let template = &workload["spec"]["template"];
            let spot = &template["metadata"]["labels"]["kubecondo.io/spot"];
            let next = object("v1", "Pod", text(&workload["metadata"]["namespace"]), &format!("{name}-next"))
                .with(json!({"metadata": {"labels": {"kubecondo.io/spot": spot}}, "spec": template["spec"]}));
            let next = lab.try_create(&next);
            let outcomes = [
                next.is_err(),
                has_notice(),
                next.is_ok_and(|next| lab.placement(&next).is_none()),
            ];
            for (list, _) in actual
                .iter_mut()
                .zip(outcomes)
                .filter(|(_, happened)| *happened)
            {
                list.insert(name.to_owned());
            }
        }
        assert_eq!(predicted, actual, "{}\n{plan:#}", json!(change));
        for (total, list) in totals.iter_mut().zip(&actual) {
            *total += list.len();
        }
        for (workload, _) in &running {
            lab.delete(at(workload));
        }
    }
    assert!(totals.iter().all(|total| *total > 0), "{totals:?}");
}

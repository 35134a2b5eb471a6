//! The plugin's answers beside those of the real webhook and the real scheduler.

use fastrand::Rng;

use crate::{
    lab::*,
    plugin::plugin,
    random::{NODE_NAMES, pick, random_pod, varied_lab},
};

#[test]
fn test_agrees_with_the_webhook() {
    let (lab, mut rng) = (varied_lab(), Rng::with_seed(5));
    let pods: Vec<_> = (0..300)
        .map(|index| random_pod(&mut rng, &format!("p{index}")))
        .collect();
    let cluster = lab
        .kubectl(
            &[
                "get",
                "nodegrants,dedicatednodepools,nodes",
                "-A",
                "-o",
                "yaml",
            ],
            "",
        )
        .success();
    let cases: Vec<_> = pods
        .iter()
        .map(|pod| json!({"manifest": pod["metadata"]["name"]}))
        .collect();
    let suite = object("kubecondo.io/v1alpha1", "AdmissionTest", "", "random")
        .with(json!({"cases": cases}));
    let tested = plugin(
        &lab,
        "test - -o json",
        &format!("{cluster}---\n{}\n---\n{suite}", json!(pods)),
    );
    let report: Value = serde_json::from_str(&tested.out).expect(&tested.err);
    assert!(report["passed"].as_u64() > Some(100) && report["failed"].as_u64() > Some(50));
    for (pod, case) in pods.iter().zip(items(&report["suites"][0]["cases"])) {
        let outcome = &case["outcome"];
        match lab.dry_run(pod) {
            Err(refusal) => assert_eq!(
                refusal.split_once("denied the request: ").unwrap().1,
                outcome["refusal"],
                "{pod}"
            ),
            Ok(stored) => {
                assert!(outcome["refusal"].is_null(), "{pod}");
                assert_eq!(tolerations(&stored), tolerations(outcome), "{pod}");
                for field in ["affinity", "priorityClassName", "topologySpreadConstraints"] {
                    assert_eq!(stored["spec"][field], outcome["spec"][field], "{pod}");
                }
                assert_eq!(
                    stored["spec"]["terminationGracePeriodSeconds"],
                    *outcome["spec"]
                        .get("terminationGracePeriodSeconds")
                        .unwrap_or(&json!(30))
                );
            }
        }
    }
}

fn pod_term(rng: &mut Rng) -> Value {
    let term = json!({"topologyKey": pick(rng, &[HOSTNAME, ZONE, "absent"]), "labelSelector": {"matchLabels": {"app": pick(rng, &["db", "web", "none"])}}});
    match rng.u8(..3) {
        0 => term,
        1 => term.with(json!({"namespaces": ["guest", "lab-a"]})),
        _ => term.with(json!({"namespaceSelector": {}})),
    }
}

fn demanding(rng: &mut Rng, name: &str) -> Value {
    let mut pod = random_pod(rng, name)
        .spec(json!({"nodeName": null}))
        .cpu(pick(rng, &["1", "1", "3", "5"]))
        .label("app", pick(rng, &["web", "none", "x"]));
    for kind in ["podAffinity", "podAntiAffinity"] {
        if rng.u8(..5) == 0 {
            pod = pod.spec(json!({"affinity": {kind: {REQUIRED: [pod_term(rng)]}}}));
        }
    }
    pod
}

/// The scheduler reports only where it put a pod. So each pod is tried on one node at a time.
#[test]
fn explain_agrees_with_the_scheduler() {
    let (lab, mut rng) = (varied_lab(), Rng::with_seed(6));
    // Nothing can preempt these, so the cluster is the same for every pod.
    let resident = |namespace, name, node| {
        pod(namespace, name)
            .spec(json!({"priorityClassName": "system-node-critical"}))
            .node_name(node)
    };
    let shuns_web = json!({"topologyKey": HOSTNAME, "namespaceSelector": {}, "labelSelector": {"matchLabels": {"app": "web"}}});
    lab.launch(&resident("lab-a", "db", "a").label("app", "db").cpu("2"));
    lab.launch(&resident("guest", "web", "shared").label("app", "web"));
    lab.launch(
        &resident("lab-b", "shy", "b")
            .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [shuns_web]}}})),
    );
    lab.patch(
        NODES.named("spare"),
        json!({"spec": {"unschedulable": true}}),
    );
    lab.wait_taints("spare", &["node.kubernetes.io/unschedulable=:NoSchedule"]);

    let pods: Vec<_> = (0..250)
        .map(|index| demanding(&mut rng, &format!("p{index}")))
        .collect();
    let explained = plugin(&lab, "explain -f - -o json", &json!(pods).to_string()).success();
    let explanations: Vec<Value> = serde_json::Deserializer::from_str(&explained)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_eq!(explanations.len(), pods.len());
    let mut verdicts = [0, 0];
    for (pod, explanation) in pods.iter().zip(&explanations) {
        let nodes = items(&explanation["nodes"]);
        assert!(
            nodes.len() == NODE_NAMES.len()
                && nodes
                    .iter()
                    .all(|node| node["fits"] == items(&node["reasons"]).is_empty())
        );
        let (fitting, others): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|node| node["fits"] == true);
        // It must find no place among the others, and find one on each that is said to fit.
        let trials = fitting
            .iter()
            .map(|node| (vec![*node], true))
            .chain((!others.is_empty()).then_some((others, false)));
        for (index, (candidates, fits)) in trials.enumerate() {
            let Some(trial) = confined(&lab, pod, index, &candidates) else {
                assert!(explanation["refusal"].is_string(), "{pod}");
                continue;
            };
            let is_judged = |stored: &Value| {
                stored["spec"]["nodeName"].is_string()
                    || condition(stored, "PodScheduled")
                        .is_some_and(|condition| condition["reason"] == "Unschedulable")
            };
            assert_eq!(
                lab.wait(at(&trial), "is judged", is_judged)["spec"]["nodeName"].is_string(),
                fits,
                "{pod}\n{explanation:#}"
            );
            lab.delete(at(&trial));
            verdicts[usize::from(fits)] += 1;
        }
    }
    assert!(
        verdicts.iter().all(|count| *count > 50),
        "too tame: {verdicts:?}"
    );
}

/// Creates a pod, and narrows it to some nodes after admission, which a scheduling gate allows.
fn confined(lab: &Lab, pod: &Value, index: usize, nodes: &[&Value]) -> Option<Value> {
    let name = format!("{}-{index}", text(&pod["metadata"]["name"]));
    let gated = pod.clone().with(json!({"metadata": {"name": name}, "spec": {"schedulingGates": [{"name": "example.org/test"}]}}));
    let stored = lab.try_create(&gated).ok()?;
    let among = one_of(
        HOSTNAME,
        &nodes
            .iter()
            .map(|node| text(&node["name"]))
            .collect::<Vec<_>>(),
    );
    let narrow = |term: &Value| {
        match term {
        _ if *term == json!({}) => json!({}),
        _ => term.clone().with(json!({"matchExpressions": ([items(&term["matchExpressions"]), std::slice::from_ref(&among)].concat())})),
    }
    };
    let mut narrowed: Vec<_> = items(terms(&stored)).iter().map(narrow).collect();
    if narrowed.is_empty() {
        narrowed.push(json!({"matchExpressions": [among]}));
    }
    Some(lab.patch(
        at(&stored),
        json!({"spec": {"schedulingGates": null}}).terms(narrowed.into()),
    ))
}

#[test]
fn explain_refuses_just_what_quotas_and_limit_ranges_do() {
    let (lab, mut rng) = (Lab::new(), Rng::with_seed(7));
    let for_guests = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["spot-low-priority"]}]});
    let quotas = [
        (
            "guest",
            json!({"hard": {"requests.cpu": "2", "limits.memory": "1Gi", "limits.nvidia.com/gpu": "0"}}),
        ),
        (
            "friend",
            json!({"hard": {"requests.nvidia.com/gpu": "1"}, "scopeSelector": for_guests}),
        ),
        (
            "lab-a",
            json!({"hard": {"pods": "0"}, "scopes": ["Terminating"]}),
        ),
    ];
    for (namespace, spec) in quotas {
        let quota = lab.create(&object("v1", "ResourceQuota", namespace, "q").spec(spec));
        lab.wait(at(&quota), "is counted", |quota| {
            quota["status"]["used"].is_object()
        });
    }
    let bounds = json!([{"type": "Container", "min": {"cpu": "200m"}, "max": {"memory": "1Gi"}}, {"type": "Pod", "max": {"cpu": "2"}}]);
    lab.create(&object("v1", "LimitRange", "lab-b", "r").spec(json!({"limits": bounds})));
    until("the range applies", || {
        lab.dry_run(&pod("lab-b", "p").cpu("1m")).is_err()
    });
    lab.launch(&pod("guest", "resident").cpu("1"));
    let pods: Vec<_> = (0..80).map(|index| {
        let limits = json!({"cpu": pick(&mut rng, &["100m", "1", "1500m", "3"]), "memory": pick(&mut rng, &["64Mi", "64Mi", "2Gi"]), NVIDIA_GPU: rng.u8(..3)});
        let pod = pod(pick(&mut rng, &["guest", "friend", "lab-a", "lab-b"]), &format!("p{index}"));
        let pod = pod.container(json!({"resources": null})).container(json!({"resources": {"limits": (rng.u8(..6) > 0).then_some(limits)}}));
        let pod = pod.spec(json!({"activeDeadlineSeconds": rng.bool().then_some(60)}));
        if rng.bool() { pod.spot() } else { pod }
    }).collect();
    let printed = plugin(&lab, "explain -f - -o json", &json!(pods).to_string()).success();
    let answers = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let refused = pods.iter().zip(answers).filter(|(pod, answer)| {
        let (answer, truth) = (&answer.as_ref().unwrap()["refusal"], lab.dry_run(pod).err());
        assert_eq!(
            answer.is_string(),
            truth.is_some(),
            "{pod}: {answer} {truth:?}"
        );
        truth.is_some()
    });
    assert!((20..60).contains(&refused.count()));
}

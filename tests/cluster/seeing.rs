//! The figures that the operator publishes, as a researcher gets them, and `doctor`.

use std::collections::BTreeSet;

use kube_condo::cluster::resource::{CAPACITY_REPORTS, LEASES};

use crate::{lab::*, plugin::plugin};

fn data(lab: &Lab, command: &str, input: &Value) -> Value {
    let answer = plugin(lab, &format!("{command} -o json"), &input.to_string());
    assert_eq!(answer.err, "", "{command}");
    serde_json::from_str(&answer.success()).unwrap()
}

#[test]
fn the_viewer_role_alone_gives_true_figures_and_no_command_asks_for_more() {
    let lab = Lab::empty();
    lab.set("viewer.enabled=true,earnedSpot.enabled=true");
    lab.create(&grant("lab-a", &["a", "b"], &["lab-a"]));
    lab.create(&grant("spare", &["spare"], &[]));
    for name in ["a", "b", "shared", "spare"] {
        lab.join(&gpu_node(name, 4).label("nvidia.com/gpu.product", "A100"));
    }
    lab.ready(at(&lab.create(&pool("lab-a", "gpus"))));
    for pod in [
        pod("lab-a", "owner").gpus(1).on("a"),
        pod("lab-a", "large").gpus(4).on("b"),
        pod("friend", "borrower").spot().gpus(1).on("a"),
        pod("friend", "squatter").spot().gpus(4).on("spare"),
        pod("lab-b", "regular").gpus(3),
    ] {
        lab.launch(&pod);
    }
    lab.wait(pool_a(), "has counted", |pool| {
        pool["status"]["usage"]["resources"][NVIDIA_GPU]["free"] == 2.0
    });
    lab.wait(CAPACITY_REPORTS.named("cluster"), "has counted", |report| {
        report["spec"]["sharedNodes"][0]["resources"][NVIDIA_GPU]["free"] == 1.0
    });
    let ask =
        |command: &str, input: &Value| data(&lab, &format!("{command} -n guest --as guest"), input);

    let status = ask("status -A", &Value::Null);
    let gpus = |pool: usize| &status["pools"][pool]["resources"][NVIDIA_GPU];
    assert_eq!(
        *gpus(0),
        json!({"allocatable": 8.0, "owner": 5.0, "spot": 1.0, "other": 0.0, "free": 2.0})
    );
    assert_eq!(
        [&status["pools"][1]["id"], &gpus(1)["spot"]],
        [&json!("unclaimed"), &json!(4.0)]
    );
    assert_eq!(
        [
            &status["pools"][0]["groups"][1]["group"],
            &status["pools"][0]["nodes"][0]["model"]
        ],
        ["friend", "A100"]
    );
    assert_eq!(
        ask("status lab-a.gpus", &Value::Null)["pools"][0],
        status["pools"][0]
    );

    let free = ask("free --gpus 1 --model a100", &Value::Null);
    let offers = items(&free["offers"])
        .iter()
        .map(|offer| json!([offer["pool"], offer["resources"][NVIDIA_GPU]["free"]]));
    assert_eq!(
        offers.collect::<Value>(),
        json!([["lab-a.gpus", 2.0], ["shared", 1.0]])
    );
    assert_eq!(free["share"]["share"][NVIDIA_GPU], 1.0);

    for gpus in 1..=3 {
        let guest = pod("guest", "p").spot().gpus(gpus);
        let [seen, whole] = [
            ask("explain -f -", &guest),
            data(&lab, "explain -f -", &guest),
        ];
        assert_eq!(
            (&seen["nodes"], &seen["missingRights"]),
            (&whole["nodes"], &json!([]))
        );
    }
    for command in ["status -A", "free"] {
        let text = plugin(&lab, &format!("{command} --as guest"), "").success();
        assert!(
            text.contains("A100") && text.lines().all(|line| line.chars().count() <= 80),
            "{text}"
        );
    }

    lab.edit(pool_a(), json!({"spot": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "friend"}}}}));
    until("the pool is offered no more", || {
        !ask("free", &Value::Null)["offers"]
            .to_string()
            .contains("lab-a.gpus")
    });
    assert_eq!(
        data(&lab, "free -n friend --as friend", &Value::Null)["offers"][0]["pool"],
        "lab-a.gpus"
    );
}

#[test]
fn usage_is_written_at_most_every_five_seconds_and_outlasts_other_changes_to_the_status() {
    let lab = Lab::new();
    let mut times = BTreeSet::new();
    until("it has been written four times", || {
        let name = format!("p{}", Timestamp::now().as_nanosecond());
        lab.launch(&pod("lab-a", &name).cpu("1m"));
        let policy = if times.len() % 2 == 0 {
            "Deny"
        } else {
            "Allow"
        };
        let pool = lab.patch(pool_a(), json!({"spec": {"spot": {"policy": policy}}}));
        times.insert(
            text(&pool["status"]["usage"]["changed"])
                .parse::<Timestamp>()
                .unwrap(),
        );
        lab.wait_renewal(LEASES.at("condo-system", "condo"));
        times.len() == 4
    });
    // The first came with the pool's nodes.
    let times: Vec<_> = times.into_iter().skip(1).collect();
    assert!(
        times
            .windows(2)
            .all(|pair| pair[1].duration_since(pair[0]) >= seconds(5)),
        "{times:?}"
    );
    lab.patch(
        pool_a().subresource("status"),
        json!({"status": {"usage": null}}),
    );
    lab.wait(pool_a(), "has its figures again", |pool| {
        pool["status"]["usage"]["groups"][0]["pods"] == lab.list(PODS.within("lab-a")).len()
    });
}

#[test]
fn on_a_large_cluster_status_has_every_node_and_a_confined_pod_is_explained_from_its_own() {
    let lab = Lab::new();
    lab.launch(&pod("guest", "borrower").spot().cpu("3").on("a"));
    let names: Vec<_> = (0..101).map(|index| format!("n{index:03}")).collect();
    lab.create(&grant("many", &[], &["lab-b"]).spec(json!({"nodeNames": names})));
    for name in &names {
        lab.create(&node(name));
    }
    lab.wait(POOLS.at("lab-b", "gpus"), "has them all", |pool| {
        pool["status"]["readyNodeCount"] == 102
    });
    lab.launch(&pod("lab-b", "last").cpu("1").on("n100"));
    let status = data(&lab, "status -n lab-b", &Value::Null);
    assert_eq!(
        status["pools"][0]["nodes"][101]["resources"]["cpu"]["owner"],
        1.0
    );

    let owner = pod("lab-a", "p").cpu("2");
    for (pod, is_confined) in [
        (owner.clone(), true),
        (owner.label("kubecondo.io/affinity", "preferred"), false),
    ] {
        let answer = data(&lab, "explain -f -", &pod);
        assert_eq!(
            answer["notModelled"]
                .to_string()
                .contains("pods on other nodes"),
            is_confined
        );
        assert_eq!(
            (
                &answer["nodes"][0]["fits"],
                answer["nodes"][0]["preempts"] == json!(["guest/borrower"])
            ),
            (&json!(false), is_confined)
        );
    }
}

/// The exit code, and what it found, a line each.
fn doctor(lab: &Lab, flags: &str) -> (i32, String) {
    let answer = plugin(lab, &format!("doctor -o json{flags}"), "");
    let report: Value =
        serde_json::from_str(&answer.out).unwrap_or_else(|_| panic!("{}", answer.err));
    let findings = items(&report["findings"]).iter().map(|finding| {
        ["severity", "message", "remedy"]
            .map(|field| text(&finding[field]))
            .join(" ")
    });
    let unchecked = items(&report["unchecked"])
        .iter()
        .map(|name| format!("unchecked {name}"));
    (
        answer.code,
        findings.chain(unchecked).collect::<Vec<_>>().join("\n"),
    )
}

#[test]
fn doctor_passes_a_sound_site_and_names_each_fault_with_its_remedy() {
    let lab = Lab::new();
    lab.set("viewer.enabled=true");
    lab.enable_classes();
    assert_eq!(doctor(&lab, ""), (0, String::new()));
    let (code, limited) = doctor(&lab, " -n guest --as guest");
    assert!(
        code == 0
            && limited.lines().all(|line| line.starts_with("unchecked"))
            && limited.contains("quotas"),
        "{limited}"
    );

    lab.create(&pod("openshift-dns", "driver").into_workload("DaemonSet"));
    lab.create(
        &object("v1", "ResourceQuota", "lab-a", "shared").spec(json!({"hard": {"cpu": "4"}})),
    );
    lab.create(&grant("typo", &["gpu-0"], &["lab-a"]));
    let policy = "{kind: DeschedulerPolicy, profiles: [{plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}}]}";
    lab.apply(
        &object("v1", "ConfigMap", "friend", "policy")
            .with(json!({"data": {"policy.yaml": policy}})),
    )
    .success();
    let descheduler = pod("friend", "tidy")
        .container(json!({"image": "descheduler:v1"}))
        .spec(json!({"volumes": [{"name": "policy", "configMap": {"name": "policy"}}]}));
    lab.create(
        &descheduler
            .into_workload("Deployment")
            .spec(json!({"replicas": 0})),
    );
    lab.stop(Component::Operator);
    let (code, found) = doctor(&lab, "");
    assert_eq!(code, 1);
    assert_mentions(
        &found,
        &[
            "fault The webhooks do not answer",
            "fault DaemonSet/openshift-dns/driver is kept off a, b Give it the tolerations {key: kubecondo.io/pool, operator: Exists}",
            "own machines: lab-a/shared Run: kubectl condo quota -A --apply",
            "warning NodeGrant/typo names nodes that have not joined: gpu-0",
            "fault The descheduler friend/tidy",
        ],
    );
}

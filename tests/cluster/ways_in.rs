//! What a user with only `edit` cannot get, with the operator up or down.

use kube::api::Patch;

use crate::lab::*;

const CRITICAL: &str = "system-node-critical";

fn network_agent(namespace: &str) -> Value {
    (pod(namespace, "network")
        .tolerating(keyless())
        .class(CRITICAL))
    .spec(json!({"hostNetwork": true}))
}

#[test]
fn in_an_outage_users_get_no_way_in_and_the_cluster_still_starts() {
    let lab = Lab::new();
    lab.create(&priority_class("urgent", 1000));
    let stranger = || pod("guest", "p").on("a");
    let waiting = lab
        .create_as_user(&pod("guest", "waiting").on("a"))
        .unwrap();
    let roaming = pod("guest", "roaming")
        .tolerating(keyless())
        .on("a")
        .into_workload("Deployment");
    lab.create_as_user(&roaming.clone().spec(json!({"replicas": 0})))
        .unwrap();
    for kind in ["Deployment", "CronJob", "DaemonSet"] {
        let refusal = lab
            .create_as_user(&network_agent("guest").into_workload(kind))
            .unwrap_err();
        assert!(
            refusal.contains("an admin who may patch nodes"),
            "{refusal}"
        );
    }

    lab.stop(Component::Operator);
    let labels = [
        ("spot", "true"),
        ("pool", "gpus"),
        ("affinity", "none"),
        ("priority", "low"),
    ];
    let labelled =
        labels.map(|(key, value)| pod("lab-a", "p").label(&format!("kubecondo.io/{key}"), value));
    let own = || pod("lab-a", "p").tolerating(equal(POOL_TAINT, "lab-a.gpus"));
    let others = [
        stranger().tolerating(keyless()),
        stranger().node_name("a"),
        stranger().spot_class(),
        stranger().repelling(json!({"namespaceSelector": {}})),
        stranger().tolerating(keyless()).into_workload("DaemonSet"),
        network_agent("guest"),
        network_agent("guest").into_workload("DaemonSet"),
        network_agent("guest").into_workload("Job"),
        network_agent("guest").into_workload("CronJob"),
        own().class("urgent"),
        own().class(CRITICAL).into_workload("DaemonSet"),
    ];
    for attempt in labelled.iter().chain(&others) {
        let refusal = lab.create_as_user(attempt).expect_err(&attempt.to_string());
        assert!(refusal.contains("-guard.kubecondo.io"), "{refusal}");
    }
    let refusal = lab.add_toleration(&waiting, &keyless()).unwrap_err();
    assert!(refusal.contains("update-guard"), "{refusal}");
    lab.patch(at(&roaming), json!({"spec": {"replicas": 1}}));
    lab.wait_condition(at(&roaming), "ReplicaFailure", "FailedCreate");

    for harmless in [
        pod("guest", "plain"),
        own(),
        stranger().into_workload("CronJob"),
        stranger().into_workload("DaemonSet"),
    ] {
        lab.create_as_user(&harmless).unwrap();
    }
    // The user of a system namespace has only `edit` there, like any other.
    lab.pods_of(
        &lab.create_as_user(&network_agent("openshift-dns").into_workload("DaemonSet"))
            .unwrap(),
        3,
    );
    lab.pods_of(
        &lab.create(&network_agent("friend").into_workload("DaemonSet")),
        3,
    );
    let helper = network_agent("friend").with(json!({"metadata": {"name": "helper"}}));
    lab.pods_of(&lab.create(&helper.into_workload("Deployment")), 1);
}

#[test]
fn no_class_lifts_a_pod_above_its_limit() {
    let lab = Lab::with_nodes();
    lab.create(&priority_class("urgent", 1000));
    lab.create(&priority_class("level", 0));
    lab.create(
        &grant("lab-a", &["a"], &["lab-a"]).spec(json!({"limits": {"maxPriority": "high"}})),
    );
    lab.create(
        &pool("lab-a", "gpus")
            .spec(json!({"memberNamespaces": ["friend"], "priority": {"memberMax": "low"}})),
    );
    lab.ready(pool_a());
    lab.label_namespace("friend", json!({"kubecondo.io/pool": "lab-a.gpus"}));
    lab.enable_classes();
    lab.wait(pool_a(), "steers its member", |pool| {
        pool["status"]["groupNamespaces"] == json!(["friend"])
    });
    let top = lab.launch(&pod("lab-a", "top").tier("high").cpu("3"));

    for (namespace, class, tier) in [
        ("friend", "urgent", "condo-owner-low"),
        ("friend", "level", "condo-owner-low"),
        ("lab-a", "urgent", "condo-owner"),
    ] {
        let stored = lab
            .create_as_user(&pod(namespace, class).class(class).cpu("3"))
            .unwrap();
        assert_eq!(stored["spec"]["priorityClassName"], tier);
        assert_eq!(lab.placement(&stored), None);
    }
    for namespace in ["friend", "lab-a"] {
        let proud = pod(namespace, "proud")
            .class(CRITICAL)
            .tolerating(equal(POOL_TAINT, "lab-a.gpus"));
        for attempt in [
            proud.clone(),
            proud.clone().into_workload("Job"),
            proud.clone().into_workload("DaemonSet"),
        ] {
            let refusal = lab.create_as_user(&attempt).unwrap_err();
            assert!(refusal.contains("only for admins"), "{refusal}");
        }
        assert_eq!(
            lab.dry_run(&proud).unwrap()["spec"]["priorityClassName"],
            CRITICAL
        );
    }

    lab.stop(Component::Operator);
    let unseen = lab
        .create_as_user(&pod("friend", "unseen").class(CRITICAL).cpu("3").on("a"))
        .unwrap();
    lab.resume(Component::Operator);
    assert_mentions(
        &lab.event(&unseen, "PriorityTooHigh"),
        &["lab-a.gpus", "delete the pod"],
    );
    assert!(tolerations(&lab.get(at(&unseen))).is_empty());
    let toleration = json!([{"op": "add", "path": "/spec/tolerations/-", "value": equal(POOL_TAINT, "lab-a.gpus")}]);
    let refusal = block_on(lab.client_as("friend", &[]).edit(at(&unseen), toleration)).unwrap_err();
    assert!(refusal.reason().contains("too high"), "{refusal}");
    lab.assert_undisturbed(&top);
}

#[test]
fn a_strangers_anti_affinity_does_not_close_a_pool() {
    let lab = Lab::new();
    for node in ["a", "shared"] {
        lab.patch(NODES.named(node), json!({}).label(ZONE, "one"));
    }
    let hermit = |term| pod("guest", "hermit").on("shared").repelling(term);
    let refusal = lab
        .create_as_user(&hermit(json!({"namespaces": ["lab-a"]})))
        .unwrap_err();
    assert!(refusal.contains("off their own pool"), "{refusal}");
    let only_labs = json!({"namespaceSelector": {"matchExpressions": [one_of("kubernetes.io/metadata.name", &["lab-a", "friend"])]}});
    lab.running(&lab.create_as_user(&hermit(only_labs)).unwrap());
    assert_eq!(
        lab.placement(&lab.create(&pod("lab-a", "owner"))).unwrap(),
        "a"
    );
    assert_eq!(
        lab.placement(&lab.create(&pod("friend", "meant").on("shared"))),
        None
    );
}

#[test]
fn a_pod_cannot_pass_for_a_daemon_sets_or_a_kubelets() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"nodeNames": ["a", "next"]}));
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": 1}}),
    );
    let idle = pod("guest", "idle")
        .on("nowhere")
        .into_workload("DaemonSet");
    let idle = lab
        .create_as_user(&idle.spec(json!({"updateStrategy": {"type": "OnDelete"}})))
        .unwrap();
    let forged = claiming(pod("guest", "forged").label("app", "idle"), &idle, "shared");
    let marked = || json!({}).label("pod-template-generation", "1");
    let refusal = lab
        .create_as_user(&forged.clone().with(marked()))
        .unwrap_err();
    assert!(
        refusal.contains("remove the label pod-template-generation"),
        "{refusal}"
    );
    let mirror = pod("guest", "mirror")
        .node_name("shared")
        .annotate("kubernetes.io/config.mirror", "x");
    assert!(
        lab.create_as_user(&mirror)
            .unwrap_err()
            .contains("only a kubelet")
    );

    // With its controller stopped, the DaemonSet does not delete the pod itself.
    lab.spoil();
    lab.stop(Component::ControllerManager);
    let forged = lab.running(&lab.create_as_user(&forged).unwrap());
    let late = block_on(
        lab.client_as("guest", &[])
            .change(at(&forged), Patch::Merge(marked())),
    );
    assert!(
        late.unwrap_err()
            .reason()
            .contains("pod-template-generation")
    );
    lab.patch(grant_a(), json!({"spec": {"nodeNames": ["a", "shared"]}}));
    lab.wait(at(&forged), "is gone", Value::is_null);
}

#[test]
fn a_restored_pod_of_a_renamed_pool_is_refused_and_an_owner_that_never_preempts_is_told() {
    let lab = Lab::new();
    let backup = lab.dry_run(&pod("lab-a", "restored")).unwrap().to_string();
    let backup: Value =
        serde_json::from_str(&backup.replace("lab-a.gpus", "lab-a.former")).unwrap();
    assert_mentions(
        &lab.create_as_user(&backup).unwrap_err(),
        &["lab-a.former", "renamed"],
    );

    lab.create(&priority_class("polite", 0).with(json!({"preemptionPolicy": "Never"})));
    lab.catch_up();
    lab.launch(&pod("guest", "guest").spot().on("a").cpu("3"));
    let applied = lab.apply(&pod("lab-a", "polite").class("polite").cpu("3"));
    assert_mentions(
        &applied.err,
        &["Warning", "preemptionPolicy: Never", "behind guests"],
    );
    lab.wait(pool_a(), "says why", |pool| {
        pool["status"]["waiting"]["pods"][0]["reason"] == "NeverPreempts"
    });
    assert_mentions(
        &lab.kubectl(&["condo", "status", "-n", "lab-a"], "")
            .success(),
        &["preemptionPolicy"],
    );
}

#[test]
fn neither_doctor_nor_plan_would_make_a_users_namespace_a_system_one() {
    let lab = Lab::new();
    for namespace in ["guest", "default"] {
        lab.create(&pod(namespace, "agent").into_workload("DaemonSet"));
    }
    lab.create(
        &pod("friend", "everywhere")
            .tolerating(keyless())
            .into_workload("DaemonSet"),
    );
    let found: Value =
        serde_json::from_str(&lab.kubectl(&["condo", "doctor", "-o", "json"], "").out).unwrap();
    let about = |name: &str| {
        items(&found["findings"])
            .iter()
            .find(|one| text(&one["message"]).contains(name))
    };
    assert_eq!(about("guest/agent"), None);
    assert_eq!(about("default/agent").unwrap()["severity"], "fault");
    assert_mentions(
        text(&about("friend/everywhere").unwrap()["remedy"]),
        &["move it"],
    );
    let plan = lab.kubectl(&["condo", "plan"], "").success();
    assert!(
        plan.contains("default/agent") && !plan.contains("guest/agent"),
        "{plan}"
    );
}

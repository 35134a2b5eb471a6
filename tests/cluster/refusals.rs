//! Every way in that an ordinary user has, with the message that closes it.

use crate::lab::*;

const KINDS: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "DaemonSet",
];

fn repelling(term: Value) -> Value {
    let term = json!({"topologyKey": ZONE, "labelSelector": {}}).with(term);
    pod("guest", "p")
        .spot()
        .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))
}

#[test]
fn a_toleration_that_reaches_another_pool_is_refused_however_it_is_spelt() {
    let lab = Lab::new();
    for (namespace, toleration, reach) in [
        (
            "guest",
            equal(POOL_TAINT, "lab-a.gpus").with(json!({"effect": "NoSchedule"})),
            "pool lab-a.gpus",
        ),
        ("guest", equal(POOL_TAINT, "lab-a.gpus"), "pool lab-a.gpus"),
        (
            "guest",
            json!({"key": POOL_TAINT, "value": "lab-a.gpus"}),
            "pool lab-a.gpus",
        ),
        (
            "guest",
            json!({"key": POOL_TAINT, "operator": "Gt", "value": "1"}),
            "every pool",
        ),
        ("guest", exists(POOL_TAINT), "every pool"),
        ("guest", equal(POOL_TAINT, "unclaimed"), "unclaimed nodes"),
        (
            "guest",
            equal(POOL_TAINT, "lab-a.not-yet"),
            "pool lab-a.not-yet",
        ),
        (
            "guest",
            equal(CLOSED_TAINT, "lab-a.gpus"),
            "pool lab-a.gpus",
        ),
        ("lab-a", equal(POOL_TAINT, "lab-b.gpus"), "pool lab-b.gpus"),
        ("lab-a", exists(POOL_TAINT), "every pool"),
    ] {
        let refusal = lab.refusal(&pod(namespace, "p").tolerating(toleration));
        assert_mentions(
            &refusal,
            &[
                &format!("reaches {reach}, which namespace {namespace} has no right to"),
                "kubecondo.io/spot",
            ],
        );
    }
    let not_spot = pod("guest", "p")
        .label("kubecondo.io/spot", "false")
        .tolerating(exists(POOL_TAINT));
    assert_mentions(&lab.refusal(&not_spot), &["every pool"]);
}

#[test]
fn a_keyless_toleration_is_fenced_off_from_others_nodes_only() {
    let lab = Lab::new();
    let tolerant = |namespace, node| {
        pod(namespace, node)
            .label("kubecondo.io/affinity", "none")
            .tolerating(keyless())
            .on(node)
    };
    for (namespace, node, lands) in [
        ("guest", "a", false),
        ("guest", "shared", true),
        ("lab-a", "a", true),
        ("lab-a", "b", false),
        ("lab-a", "shared", true),
    ] {
        let pod = tolerant(namespace, node);
        assert_mentions(&lab.apply(&pod).err, &["Warning", "is fenced off"]);
        assert_eq!(
            lab.placement(&pod).is_some(),
            lands,
            "{namespace} on {node}"
        );
    }
}

#[test]
fn kubectl_shows_the_whole_message() {
    let lab = Lab::new();
    let refused = lab.apply(
        &pod("guest", "p")
            .tolerating(exists(POOL_TAINT))
            .node_name("b"),
    );
    assert_eq!(refused.code, 1);
    assert_mentions(
        &refused.err,
        &[
            "the toleration {key: kubecondo.io/pool, operator: Exists}",
            "Also, nodeName b",
        ],
    );
    assert!(
        refused
            .err
            .trim_end()
            .ends_with("label the pod kubecondo.io/spot: \"true\"")
    );
}

#[test]
fn each_other_fault_of_a_pod_has_its_message() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"nodeNames": ["a", "future"]}));
    lab.edit(
        POOLS.at("lab-b", "gpus"),
        json!({"spot": {"policy": "Deny"}, "placement": {"qos": "Require"}}),
    );
    let guest = || pod("guest", "p");
    let mirror = guest()
        .annotate("kubernetes.io/config.mirror", "x")
        .node_name("a");
    let fake_daemon = json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "x", "uid": "x", "controller": true}]});
    for (pod, expected) in [
        (
            guest().node_name("a"),
            "nodeName a is a granted node (lab-a.gpus)",
        ),
        (
            guest().node_name("future"),
            "nodeName future is a granted node",
        ),
        (
            pod("lab-b", "p").node_name("a"),
            "nodeName a is a granted node",
        ),
        (mirror.spot(), "only a kubelet may create a mirror pod"),
        (
            guest().cpu("1e4294967296").node_name("a"),
            "nodeName a is a granted node",
        ),
        (
            guest()
                .with(json!({"metadata": fake_daemon}))
                .tolerating(exists(POOL_TAINT)),
            "every pool",
        ),
        (guest().spot().node_name("b"), "closed to spot pods"),
        (
            guest().spot().tolerating(keyless()),
            "a spot pod may not have the toleration {operator: Exists}",
        ),
        (
            guest().spot_class().tolerating(exists(CLOSED_TAINT)),
            "reaches pools that are closed",
        ),
        (
            pod("lab-b", "p")
                .spot()
                .tolerating(equal(CLOSED_TAINT, "lab-b.gpus")),
            "reaches pools that are closed",
        ),
        (
            repelling(json!({"namespaceSelector": {}})),
            "required anti-affinity to other namespaces",
        ),
        (
            repelling(json!({"namespaces": ["lab-a"]})),
            "use topologyKey kubernetes.io/hostname",
        ),
        (
            guest().label("kubecondo.io/spot", "yes"),
            "has the value \"yes\"; write \"true\" or \"false\"",
        ),
        (
            guest().label("kubecondo.io/affinity", "Required"),
            "write required, overflow, preferred, none or borrow",
        ),
        (
            guest().label("kubecondo.io/pool", "gpus"),
            "there is no such pool",
        ),
        (
            guest().label("kubecondo.io/pool", "lab-a.gpus"),
            "namespace guest is not a member",
        ),
        (
            guest().spot().label("kubecondo.io/pool", "lab-b.gpus"),
            "takes no spot pods",
        ),
        (
            pod("lab-b", "p").container(json!({"resources": {"limits": {"cpu": null}}})),
            "give container main a memory limit and a cpu limit",
        ),
    ] {
        assert_mentions(&lab.refusal(&pod), &[expected]);
    }
    for pod in [
        guest().node_name("shared"),
        guest().spot().node_name("a"),
        pod("lab-a", "p").node_name("a"),
        pod("lab-b", "p"),
        repelling(json!({})),
        repelling(json!({"namespaceSelector": {}, "topologyKey": HOSTNAME})),
        pod("openshift-dns", "p")
            .tolerating(exists(POOL_TAINT))
            .node_name("a"),
    ] {
        lab.dry_run(&pod).unwrap();
    }
}

#[test]
fn an_update_is_judged_only_on_what_it_adds() {
    let lab = Lab::new();
    let [regular, spot, owner] = [
        pod("guest", "regular").tolerating(keyless()),
        pod("guest", "spot").spot(),
        pod("lab-a", "owner"),
    ]
    .map(|pod| lab.launch(&pod));
    lab.patch(at(&regular), json!({}).spot());
    for (pod, toleration, expected) in [
        (&regular, exists(POOL_TAINT), "reaches every pool"),
        (
            &owner,
            equal(POOL_TAINT, "lab-b.gpus"),
            "reaches pool lab-b.gpus",
        ),
        (&owner, keyless(), "has no key"),
        (&spot, exists(CLOSED_TAINT), "closed to spot pods"),
        (&spot, keyless(), "has no key"),
    ] {
        assert_mentions(
            &lab.add_toleration(pod, &toleration).unwrap_err(),
            &[expected],
        );
    }
    for pod in [&regular, &spot, &owner] {
        lab.add_toleration(pod, &exists("harmless")).unwrap();
    }
}

#[test]
fn a_fault_in_a_template_shows_when_the_workload_is_applied() {
    let lab = Lab::new();
    lab.spoil();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let openshift = lab.create(
        &object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "",
            "deploymentconfigs.apps.openshift.io",
        )
        .spec(json!({
            "group": "apps.openshift.io",
            "scope": "Namespaced",
            "names": {"kind": "DeploymentConfig", "plural": "deploymentconfigs"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        })),
    );
    lab.wait(at(&openshift), "is served", |crd| {
        is(crd, "Established", "True")
    });
    let guest = lab.client_as("guest", &[]);
    for kind in KINDS {
        let thief = pod("guest", "p")
            .tolerating(equal(POOL_TAINT, "lab-a.gpus"))
            .into_workload(kind);
        assert_mentions(
            &block_on(post(&guest, &thief)).unwrap_err(),
            &["the toleration {key: kubecondo.io/pool"],
        );
    }
    for kind in ["Deployment", "DeploymentConfig"] {
        let refusal = lab
            .try_create(&pod("guest", "p").node_name("a").into_workload(kind))
            .unwrap_err();
        assert_mentions(&refusal, &["nodeName a is a granted node"]);
    }
    assert!(lab.list(PODS.within("guest")).is_empty());
}

#[test]
fn a_workload_from_before_the_grant_can_be_changed_but_not_made_worse() {
    let lab = Lab::with_nodes();
    let old = lab.create(
        &pod("guest", "old")
            .node_name("a")
            .into_workload("Deployment"),
    );
    lab.dedicate();
    let template = |patch: Value| json!({"spec": {"replicas": 0, "template": patch}});
    lab.patch(at(&old), template(json!({}).label("version", "2")));
    let refusal = lab
        .try_patch(at(&old), template(json!({}).tolerating(exists(POOL_TAINT))))
        .unwrap_err();
    assert!(
        refusal.contains("every pool") && !refusal.contains("nodeName"),
        "{refusal}"
    );
}

#[test]
fn a_daemon_set_that_reaches_others_nodes_takes_the_right_to_patch_nodes() {
    let lab = Lab::new();
    let agent = |namespace, toleration| pod(namespace, "agent").tolerating(toleration);
    let apply_as = |user, pod: Value| {
        block_on(post(
            &lab.client_as(user, &[]),
            &pod.into_workload("DaemonSet"),
        ))
    };
    for pod in [
        agent("guest", keyless()),
        agent("guest", exists(POOL_TAINT)).spot(),
        agent("guest", keyless()).on("shared"),
    ] {
        assert_mentions(
            &apply_as("guest", pod).unwrap_err(),
            &["other groups' nodes, present or future", "may patch nodes"],
        );
    }
    let confined =
        agent("lab-a", keyless()).spec(json!({"nodeSelector": {POOL_LABEL: "lab-a.gpus"}}));
    let confined = apply_as("lab-a", confined).unwrap();
    assert_eq!(lab.pods_of(&confined, 1)[0]["spec"]["nodeName"], "a");
    let widen =
        kube::api::Patch::Merge(json!({"spec": {"template": {"spec": {"nodeSelector": null}}}}));
    assert!(
        block_on(
            lab.client_as("lab-a", &[])
                .patch::<Value>(at(&confined), &widen)
        )
        .is_err()
    );
    lab.pods_of(
        &apply_as("openshift-dns", agent("openshift-dns", keyless())).unwrap(),
        3,
    );
    lab.pods_of(
        &lab.create(&agent("guest", exists(POOL_TAINT)).into_workload("DaemonSet")),
        3,
    );
}

#[test]
fn warnings_reach_the_author_of_a_pod_or_a_template() {
    let lab = Lab::new();
    for (pod, expected) in [
        (
            pod("lab-a", "big").cpu("64"),
            "no node of pool lab-a.gpus could ever fit this pod: none is large enough for cpu 64",
        ),
        (pod("lab-a", "helper").on("shared"), "is not steered"),
        (
            pod("lab-a", "lost").on("absent"),
            "none matches the pod's node selector",
        ),
        (
            pod("lab-a", "loose").container(json!({"resources": {"limits": null}})),
            "can use more memory than it requests",
        ),
        (
            pod("guest", "slow").spot().grace(600),
            "is cut from 600 to 120",
        ),
        (pod("guest", "tolerant").tolerating(keyless()), "fenced"),
    ] {
        for object in [pod.clone().into_workload("CronJob"), pod] {
            let applied = lab.apply(&object);
            assert_eq!(applied.code, 0);
            assert_mentions(&applied.err, &["Warning", expected]);
        }
    }
    let slow = pod("guest", "slow")
        .grace(600)
        .spec(json!({"priorityClassName": "spot-low-priority"}));
    assert_mentions(
        &lab.apply(&slow.into_workload("DaemonSet")).err,
        &["Warning", "write 120 or less"],
    );
    assert_eq!(lab.apply(&pod("lab-a", "fine")).err, "");
}

#[test]
fn required_qos_lets_a_template_rely_on_a_limit_range() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"placement": {"qos": "Require"}}));
    let bare = pod("lab-a", "bare")
        .container(json!({"resources": null}))
        .into_workload("Deployment");
    assert_mentions(&lab.refusal(&bare), &["requires the Guaranteed QoS class"]);
    let defaults =
        json!({"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}}]});
    lab.create(&object("v1", "LimitRange", "lab-a", "defaults").spec(defaults));
    until("the operator has seen it", || lab.dry_run(&bare).is_ok());
    assert_eq!(
        lab.pods_of(&lab.create(&bare), 1)[0]["status"]["qosClass"],
        "Guaranteed"
    );
}

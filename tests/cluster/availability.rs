//! Starting, stopping, leadership and certificates.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use kube_condo::{
    cluster::resource::{LEASES, MUTATING_WEBHOOKS, SECRETS},
    operator::certificates::Certificates,
    sandbox::{NAMESPACE, Processes, fetch},
};
use rustix::process::Signal;

use crate::{lab::*, support::direct};

fn lease() -> Target<'static> {
    LEASES.at(NAMESPACE, "condo")
}

fn start_operator(lab: &Lab) -> Output {
    let mut operator = Command::new(env!("CARGO_BIN_EXE_condo-operator"));
    operator
        .env_clear()
        .env("KUBECONFIG", lab.sandbox.operator_kubeconfig());
    run(
        operator.args([
            "--metrics-address=127.0.0.1:0",
            "--webhook-address=127.0.0.1:0",
        ]),
        b"",
    )
}

#[test]
fn an_operator_without_its_crds_or_rights_says_what_is_missing() {
    let lab = Lab::empty();
    lab.spoil();
    lab.stop(Component::Operator);
    assert_eq!(
        lab.kubectl(
            &[
                "delete",
                "crd/nodegrants.kubecondo.io",
                "clusterrolebinding/condo"
            ],
            ""
        )
        .code,
        0
    );
    until("the CRD is no longer served", || {
        !block_on(lab.client().text("/apis/kubecondo.io/v1alpha1"))
            .unwrap()
            .contains("nodegrants")
    });
    let ended = start_operator(&lab);
    assert_eq!(ended.code, 1);
    let line: Value = serde_json::from_str(&ended.err).unwrap();
    let parts = [
        "the CustomResourceDefinition nodegrants.kubecondo.io",
        "the right to get/list/watch/patch nodes",
        "Helm chart",
    ];
    assert_mentions(text(&line["message"]), &parts);
}

#[test]
fn the_network_plugin_and_the_operator_get_pods_while_the_operator_is_down() {
    let lab = Lab::new();
    let network = lab.create(
        &pod("guest", "network")
            .tolerating(exists(POOL_TAINT))
            .into_workload("DaemonSet"),
    );
    let old_pods = lab.pods_of(&network, 3);
    lab.stop(Component::Operator);
    lab.stop(Component::Apiserver);
    lab.resume(Component::Apiserver);
    for pod in &old_pods {
        lab.delete(at(pod));
    }
    lab.pods_of(&network, 3);
    lab.pods_of(
        &lab.create(
            &pod("friend", "fresh")
                .tolerating(keyless())
                .into_workload("DaemonSet"),
        ),
        3,
    );
    lab.launch(&pod("friend", "typha").tolerating(keyless()).on("shared"));
    lab.join(&node("newcomer").label("kubernetes.io/os", "linux"));
    let operator = resource("Deployment").at(NAMESPACE, "condo");
    lab.spoil();
    lab.patch(operator, json!({"spec": {"replicas": 2}}));
    lab.wait(operator, "has its pods", |deployment| {
        deployment["status"]["readyReplicas"] == 2
    });
}

#[test]
fn no_request_fails_while_certificates_are_renewed() {
    let lab = Lab::new();
    let (cluster, done): (&Cluster, _) = (&lab, AtomicBool::new(false));
    let secret = SECRETS.at(NAMESPACE, "condo-tls");
    let served = || {
        cluster
            .operator_log()
            .matches("serving a new certificate")
            .count()
    };
    let rotate = |data: Value| {
        let (before, reloads) = (direct::certificates(cluster), served());
        cluster.patch(secret, json!({"data": data}));
        until("a new certificate is served", || served() > reloads);
        assert_eq!(direct::call(cluster, b"{}").0, 400);
        direct::certificates(cluster).ca == before.ca
    };
    thread::scope(|scope| {
        let traffic = scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!(terms(&cluster.dry_run(&pod("lab-a", "owner")).unwrap()).is_array());
                cluster
                    .dry_run(
                        &pod("guest", "guarded")
                            .spot()
                            .tolerating(exists(POOL_TAINT)),
                    )
                    .unwrap();
            }
        });
        let rotations = scope.spawn(|| {
            assert!(rotate(json!({"tls.crt": null})));
            assert!(rotate(
                json!({"tls.key": STANDARD.encode(direct::certificates(cluster).ca_key)})
            ));
            assert!(!rotate(json!({"ca.key": null})));
            let before = (
                cluster.get(secret),
                cluster.get(MUTATING_WEBHOOKS.named("condo")),
            );
            block_on(cluster.sandbox.set_values(&[])).unwrap();
            assert_eq!(cluster.get(secret)["data"], before.0["data"]);
            assert_eq!(
                cluster.get(MUTATING_WEBHOOKS.named("condo"))["webhooks"],
                before.1["webhooks"]
            );
        });
        let rotated = rotations.join();
        done.store(true, Ordering::Relaxed);
        traffic.join().and(rotated).unwrap();
    });
}

#[test]
fn external_certificates_are_followed_through_a_mismatch_and_a_new_ca_and_never_written() {
    let lab = Lab::new();
    lab.spoil();
    lab.stop(Component::Operator);
    let issue = || {
        Certificates::default()
            .renewed("127.0.0.1", Timestamp::now())
            .unwrap()
            .unwrap()
    };
    let secret = SECRETS.at(NAMESPACE, "condo-tls");
    let store = |certificates: &Certificates| {
        let mut data = certificates.secret_data();
        data["ca.key"] = Value::Null;
        lab.patch(secret, json!({"data": data}))
    };
    let guarded = || lab.dry_run(&pod("guest", "p").spot().tolerating(exists(POOL_TAINT)));
    let (first, second) = (issue(), issue());
    store(&first);
    let operator = Processes::new(lab.sandbox.dir().join("logs")).unwrap();
    let address = lab
        .sandbox
        .webhook_url()
        .replace("https://", "--webhook-address=");
    let flags = [
        &address,
        "--metrics-address=127.0.0.1:0",
        "--tls-name=127.0.0.1",
        "--identity=sandbox",
        "--external-certificates",
    ];
    let program = env!("CARGO_BIN_EXE_condo-operator").as_ref();
    operator
        .spawn(
            "external",
            program,
            &flags.map(str::to_owned),
            &lab.sandbox.operator_kubeconfig(),
        )
        .unwrap();
    until("it serves", || guarded().is_ok());

    let mismatched = Certificates {
        key: first.key,
        ..second.clone()
    };
    for (certificates, sign) in [
        (mismatched, "are no pair"),
        (second, "serving a new certificate"),
    ] {
        let stored = store(&certificates);
        until(sign, || {
            guarded().unwrap();
            std::fs::read_to_string(operator.log_path("external"))
                .unwrap()
                .contains(sign)
        });
        assert_eq!(lab.get(secret), stored);
    }
    assert_eq!(direct::call(&lab, b"{}").0, 400);
}

#[test]
fn a_deleted_secret_and_a_damaged_webhook_configuration_are_mended() {
    let lab = Lab::new();
    lab.delete(SECRETS.at(NAMESPACE, "condo-tls"));
    until("there is a new Secret", || {
        !direct::certificates(&lab).ca.is_empty()
    });
    let damage = json!([{"op": "remove", "path": "/webhooks/2/clientConfig/caBundle"}, {"op": "add", "path": "/webhooks/2/namespaceSelector", "value": {"matchLabels": {"x": "y"}}}]);
    block_on(lab.client().edit(MUTATING_WEBHOOKS.named("condo"), damage)).unwrap();
    let selector =
        json!({"matchExpressions": [one_of("kubernetes.io/metadata.name", &["lab-a", "lab-b"])]});
    lab.wait(MUTATING_WEBHOOKS.named("condo"), "is mended", |stored| {
        let entry = &stored["webhooks"][2];
        entry["clientConfig"]["caBundle"].is_string() && entry["namespaceSelector"] == selector
    });
    until("owners are steered", || {
        (lab.dry_run(&pod("lab-a", "owner"))).is_ok_and(|pod| terms(&pod).is_array())
    });
}

#[test]
fn only_the_lease_holder_writes_and_a_paused_one_wakes_up_deposed() {
    let lab = Lab::new();
    lab.spoil();
    let (rival, url, _) = lab.sandbox.start_rival().unwrap();
    let rival_metrics = || block_on(fetch(url.clone())).unwrap_or_default();
    until("the follower is ready", || {
        block_on(fetch(url.replace("metrics", "readyz"))).is_ok()
    });
    assert!(
        sample(&rival_metrics(), "condo_leader", &[]) == Some(0.0)
            && !rival_metrics().contains("pool=\"")
    );

    lab.signal(Component::Operator, Signal::STOP);
    lab.patch(NODES.named("a"), json!({"spec": {"taints": null}}));
    lab.wait_taints("a", &[A_TAINT]);
    assert_eq!(lab.get(lease())["spec"]["holderIdentity"], "rival");
    lab.signal(Component::Operator, Signal::CONT);
    assert!(!lab.metrics().contains("pool=\"") && rival_metrics().contains("pool=\""));
    until("it knows", || {
        lab.operator_log()
            .contains("another replica has taken the Lease")
    });
    assert!(terms(&lab.dry_run(&pod("lab-a", "owner")).unwrap()).is_array());

    signal(rival, Signal::TERM);
    lab.wait(lease(), "is handed over", |lease| {
        lease["spec"]["holderIdentity"] == "sandbox"
    });
}

#[test]
fn sigterm_releases_the_lease_and_ends_the_process() {
    let lab = Lab::empty();
    lab.signal(Component::Operator, Signal::TERM);
    until("it has ended", || {
        lab.sandbox.process_id(Component::Operator).is_none()
    });
    assert_eq!(lab.get(lease())["spec"]["holderIdentity"], "");
    assert!(
        lab.operator_log()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

#[test]
fn uninstalling_leaves_nodes_tainted_and_nothing_in_the_way() {
    let lab = Lab::new();
    lab.spoil();
    let uninstalled = run(
        lab.sandbox
            .tool("helm")
            .as_std_mut()
            .args(["uninstall", "condo", "-n", NAMESPACE]),
        b"",
    );
    assert_eq!(uninstalled.code, 0, "{uninstalled:?}");
    lab.stop(Component::Operator);
    until("nothing is called", || {
        lab.dry_run(&pod("guest", "p").tolerating(exists(POOL_TAINT)))
            .is_ok()
    });
    lab.wait_taints("a", &[A_TAINT]);
    assert!(lab.get(pool_a()).is_object());
}

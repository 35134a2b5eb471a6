//! `plan`.

use insta::assert_snapshot;

use super::{plugin, transcript};
use crate::lab::*;

#[test]
fn plan_works_before_condo_is_installed_and_writes_nothing() {
    let lab = Lab::with_nodes();
    lab.spoil();
    lab.stop(Component::Operator);
    run(
        lab.sandbox
            .tool("helm")
            .as_std_mut()
            .args(["uninstall", "condo", "-n", "condo-system"]),
        b"",
    )
    .success();
    lab.kubectl(&["delete", "crd", "--all"], "").success();
    lab.launch(&pod("guest", "tied").on("a"));
    lab.launch(&pod("lab-a", "owner").on("a"));
    lab.launch(
        &pod("guest", "tolerant")
            .tolerating(exists(POOL_TAINT))
            .on("shared"),
    );
    lab.create(
        &pod("friend", "pinned")
            .node_name("b")
            .into_workload("Deployment")
            .spec(json!({"replicas": 0})),
    );
    lab.create(&namespace("gpu-operator"));
    for agent in [pod("gpu-operator", "driver"), pod("friend", "image-puller")] {
        lab.pods_of(&lab.create(&agent.into_workload("DaemonSet")), 3);
    }
    let files = json!([
        pool("lab-a", "gpus").spec(json!({"effect": "NoExecute"})),
        pool("lab-a", "open").spec(json!({"effect": "PreferNoSchedule"})),
        grant("lab-a", &["a"], &["lab-a"]),
        grant("external", &["b"], &[]),
    ]);
    let before = lab.list(NODES.all());
    assert_snapshot!(transcript(
        &lab,
        &["plan -f -", "plan", "status", "doctor"],
        &files
    ));
    assert_eq!(lab.list(NODES.all()), before);
}

#[test]
fn plan_names_a_daemon_set_that_got_past_admission() {
    let lab = Lab::new();
    lab.stop(Component::Operator);
    for namespace in ["guest", "kube-system"] {
        let set = pod(namespace, "everywhere").tolerating(keyless());
        lab.create(&set.into_workload("DaemonSet"));
    }
    let plan: Value = serde_json::from_str(&plugin(&lab, "plan -o json", "").success()).unwrap();
    let [warning] = items(&plan["warnings"]) else {
        panic!("{plan:#}");
    };
    assert_eq!(warning["object"], "DaemonSet/guest/everywhere");
    assert_eq!(plan["refused"], json!([]));
}

#[test]
fn plan_looks_past_warn_mode_and_into_a_custom_resources_workloads() {
    let lab = Lab::new();
    lab.set("admission.mode=Warn");
    // An owner of a kind that does not exist is never collected as garbage.
    let owner =
        json!({"apiVersion": "example.org/v1", "kind": "Notebook", "name": "n", "uid": "1"});
    let thief = pod("guest", "thief")
        .tolerating(exists(POOL_TAINT))
        .into_workload("StatefulSet")
        .spec(json!({"replicas": 0}))
        .with(json!({"metadata": {"ownerReferences": [owner]}}));
    until("it is admitted", || lab.apply(&thief).code == 0);
    assert_mentions(
        &plugin(&lab, "plan", "").success(),
        &[
            "StatefulSet/guest/thief: its new pods",
            "admission.mode is Warn",
            "1 refused",
        ],
    );
}

#[test]
fn settings_that_are_not_found_are_mentioned() {
    let lab = Lab::new();
    let note = |command| plugin(&lab, command, "").err;
    assert_mentions(
        &note("plan --condo-namespace elsewhere"),
        &["not in namespace elsewhere", "--condo-namespace"],
    );
    assert_eq!(note("plan"), "");
}

#[test]
fn plan_takes_deletions_and_counts_custom_resources() {
    let lab = Lab::new();
    let custom = object("kubeflow.org/v1", "PyTorchJob", "lab-a", "train");
    let answer = plugin(
        &lab,
        "plan -f - --delete pool/lab-a.gpus --delete nodegrant/lab-b",
        &custom.to_string(),
    );
    assert_mentions(
        &answer.err,
        &["1 custom resource", "PyTorchJob/lab-a/train"],
    );
    assert_mentions(
        &answer.success(),
        &["a → unclaimed", "b → open to everybody again"],
    );
    assert_mentions(
        &plugin(&lab, "plan --delete pool/nope", "").err,
        &["there is no DedicatedNodePool default/nope"],
    );
}

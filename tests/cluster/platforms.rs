//! What managed clusters do, imitated from their documentation, and what Helm does.

use kube::api::Patch;
use kube_condo::{
    cluster::resource::{MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS},
    sandbox::NAMESPACE,
};

use crate::lab::*;

fn helm(lab: &Lab, arguments: &[&str]) -> String {
    let mut helm = lab.sandbox.tool("helm");
    run(
        helm.as_std_mut()
            .args(["--namespace", NAMESPACE])
            .args(arguments),
        b"",
    )
    .success()
}

#[test]
fn there_is_no_fight_with_the_admissions_enforcer_of_aks() {
    let lab = Lab::new();
    lab.spoil();
    let configuration = MUTATING_WEBHOOKS.named("condo");
    for target in [configuration, VALIDATING_WEBHOOKS.named("condo")] {
        assert_eq!(
            lab.get(target)["metadata"]["annotations"]["admissions.enforcer/disabled"],
            "true"
        );
    }
    // An enforcer that paid no heed to the annotation would do this.
    let owner_terms = || {
        let stored = lab.get(configuration);
        let mut entries = items(&stored["webhooks"]).iter();
        let entry = entries
            .find(|entry| entry["name"] == "pod-owner.kubecondo.io")
            .unwrap();
        items(&entry["namespaceSelector"]["matchExpressions"]).to_vec()
    };
    let theirs = [
        json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]}),
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}),
    ];
    let selector = json!({"matchExpressions": ([&owner_terms()[..], &theirs].concat())});
    let patch =
        json!({"webhooks": [{"name": "pod-owner.kubecondo.io", "namespaceSelector": selector}]});
    block_on(
        lab.client()
            .patch::<Value>(configuration, &Patch::Strategic(patch)),
    )
    .unwrap();

    lab.create(&pool("friend", "new"));
    until("the namespace is steered", || {
        owner_terms()[0].to_string().contains("friend")
    });
    lab.cap_grace(60);
    assert_eq!(owner_terms()[1..], theirs);
}

#[test]
fn the_operators_pods_are_admitted_under_the_quota_rule_of_gke() {
    let lab = Lab::empty();
    let critical = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical", "system-node-critical"]});
    let rule = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [{
        "name": "ResourceQuota",
        "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
            "limitedResources": [{"resource": "pods", "matchScopes": [critical]}],
        },
    }]});
    let file = lab.sandbox.dir().join("state/gke.json");
    std::fs::write(&file, rule.to_string()).unwrap();
    lab.restart_with(
        Component::Apiserver,
        &format!("--admission-control-config-file={}", file.display()),
    );

    let elsewhere = pod("guest", "p").spec(json!({"priorityClassName": "system-cluster-critical"}));
    assert!(lab.refusal(&elsewhere).contains("insufficient quota"));
    lab.set("replicaCount=2");
    until("both replicas exist", || {
        lab.list(PODS.within(NAMESPACE)).len() == 2
    });
}

#[test]
fn the_notes_warn_of_a_viewer_role_for_everybody() {
    let lab = Lab::empty();
    assert!(!helm(&lab, &["get", "notes", "condo"]).contains("Google account"));
    lab.set("viewer.enabled=true");
    assert!(helm(&lab, &["get", "notes", "condo"]).contains("Google account"));
}

#[test]
fn the_sandboxs_operator_starts_after_the_chart_is_installed_again() {
    let lab = Lab::with_nodes();
    lab.spoil();
    lab.stop(Component::Operator);
    helm(&lab, &["uninstall", "condo"]);
    let chart = lab.sandbox.dir().join("chart");
    helm(&lab, &["install", "condo", chart.to_str().unwrap()]);
    lab.resume(Component::Operator);
    lab.dedicate();
}

//! Members by label, and namespaces that ask for a pool on behalf of their pods.

use kube_condo::{
    model::Reason,
    policy::{Class, Step, admission::Warning},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

const ASKS: &str = "kubecondo.io/pool";

fn site() -> Fixture {
    let spec = json!({"memberSelector": {"matchLabels": {"lab": "vision"}}, "memberNamespaces": ["listed", "typo"]});
    let mut fixture = Fixture::dedicated(spec, &[]);
    for namespace in [
        namespace("lab"),
        namespace("listed").label(ASKS, "lab.gpus"),
        namespace("student")
            .label("lab", "vision")
            .label(ASKS, "lab.gpus"),
        namespace("quiet").label("lab", "vision"),
        namespace("stranger").label(ASKS, "lab.gpus"),
    ] {
        fixture.put(namespace);
    }
    fixture.mark("a");
    fixture
}

fn pinned_to(fixture: &Fixture, pod: &Value) -> Value {
    terms(&fixture.admit(pod))[0]["matchExpressions"][0]["values"][0].clone()
}

#[test]
fn a_namespace_gets_the_pool_only_if_both_sides_consent() {
    let fixture = site();
    for name in ["listed", "student"] {
        assert_eq!(pinned_to(&fixture, &pod(name, "p")), "lab.gpus");
    }
    for name in ["quiet", "stranger"] {
        let decision = fixture.review(&pod(name, "p"));
        assert!(decision.class == Some(Class::Regular) && decision.mutations().is_empty());
    }
    assert_eq!(
        pinned_to(&fixture, &pod("quiet", "p").label(ASKS, "lab.gpus")),
        "lab.gpus"
    );
    assert!(matches!(
        *fixture.review(&pod("stranger", "p")).warnings,
        [Warning::GroupNotJoined { .. }]
    ));
    assert!(
        fixture
            .review(&pod("stranger", "p").label(ASKS, "lab.gpus"))
            .refusal()
            .is_some()
    );
}

#[test]
fn a_pods_own_labels_win() {
    let mut fixture = site();
    fixture.put(pool("student", "desk"));
    assert_eq!(
        pinned_to(&fixture, &pod("student", "p").label(ASKS, "desk")),
        "student.desk"
    );
    for pod in [
        pod("student", "p").spot(),
        pod("student", "p").label("kubecondo.io/affinity", "none"),
    ] {
        assert!(pinned_to(&fixture, &pod).is_null());
    }
}

#[test]
fn a_group_is_not_confined_to_a_pool_that_has_no_node() {
    let mut fixture = site();
    fixture.remove(&grant("g", &[], &[]));
    assert!(pinned_to(&fixture, &pod("student", "p")).is_null());
}

#[test]
fn the_pods_of_a_namespace_that_loses_its_label_are_bystanders_and_later_ones_trespassers() {
    for others in [0, 400] {
        let mut fixture = site();
        for index in 0..others {
            fixture.put(namespace(&format!("other-{index}")).label("lab", "vision"));
        }
        fixture.mark("a");
        fixture.pass(10);
        let [earlier, later] =
            ["earlier", "later"].map(|name| fixture.admit(&pod("student", name)).node_name("a"));
        fixture.put(earlier.clone());
        fixture.pass(10);
        fixture.put(namespace("student").label("lab", "chemistry"));
        assert_eq!(fixture.plan(&earlier).step, None);
        assert!(fixture.mark("a"));
        fixture.pass(10);
        fixture.put(later.clone());
        fixture.restart();
        assert_eq!(fixture.plan(&earlier).step, None);
        assert!(
            matches!(fixture.plan(&later).step, Some(Step::Announce(notice)) if notice.reason == Reason::Trespass)
        );
    }
}

#[test]
fn a_groups_pod_that_was_there_before_the_pool_stays_under_no_execute() {
    let early = pod("student", "p").node_name("a");
    let mut fixture = Fixture::dedicated(
        json!({"effect": "NoExecute", "memberNamespaces": ["student"]}),
        &[&early],
    );
    assert!(matches!(fixture.plan(&early).step, Some(Step::Announce(_))));
    fixture.put(namespace("student").label(ASKS, "lab.gpus"));
    assert!(matches!(fixture.plan(&early).step, Some(Step::Tolerate(_))));
}

#[test]
fn the_status_names_absent_members_and_the_namespaces_that_are_steered() {
    let mut fixture = site();
    let selector =
        json!({"matchExpressions": [one_of("kubernetes.io/metadata.name", &["lab", "student"])]});
    let entry = json!({"name": "pod-owner.kubecondo.io", "namespaceSelector": selector});
    fixture.put(
        object("v1", "MutatingWebhookConfiguration", "", "condo")
            .with(json!({"webhooks": [entry]})),
    );
    fixture.pass(1);
    let (status, _) = fixture.status("lab", "gpus");
    assert_eq!(
        (&status["absentMembers"], &status["groupNamespaces"]),
        (&json!(["typo"]), &json!(["student"]))
    );
}

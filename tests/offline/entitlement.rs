//! Who is an owner. Admission, the repair of pending pods and eviction have to agree.

use kube_condo::policy::{
    Class, Entitlement, Step,
    admission::{Mutation, Request, review},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn with_a_member(pods: &[&Value]) -> Fixture {
    let spec = json!({"effect": "NoExecute", "memberNamespaces": ["friend"]});
    Fixture::dedicated(spec, pods)
}

#[test]
fn admission_and_the_repair_of_a_pending_pod_agree_on_who_is_an_owner() {
    let by_label = |pod: Value| pod.label("kubecondo.io/pool", "lab.gpus");
    let named = equal(POOL_TAINT, "lab.gpus");
    let narrowly = named.clone().with(json!({"effect": "NoExecute"}));
    let keyless = keyless().with(json!({"effect": "NoSchedule"}));
    for (pod, expected) in [
        (pod("lab", "home"), Class::Owner),
        (pod("friend", "silent"), Class::Regular),
        (by_label(pod("friend", "labelled")), Class::Owner),
        (
            pod("friend", "named").tolerating(named.clone()),
            Class::Owner,
        ),
        (pod("friend", "narrow").tolerating(narrowly), Class::Owner),
        (pod("friend", "keyless").tolerating(keyless), Class::Regular),
        (by_label(pod("guest", "labelled")), Class::Regular),
        (pod("guest", "named").tolerating(named), Class::Regular),
    ] {
        let mut fixture = with_a_member(&[]);
        assert_eq!(fixture.review(&pod).class, Some(expected), "{pod}");
        fixture.put(pod.clone());
        let stored = Entitlement::of_pod(&fixture.world.rules, fixture.pod(&pod));
        assert_eq!(stored.class(), expected, "{pod}");
        let is_repaired = matches!(fixture.step(&pod), Some(Step::Tolerate(_)));
        assert_eq!(is_repaired, expected == Class::Owner, "{pod}");
    }
}

#[test]
fn a_members_keyless_toleration_is_no_request_but_spares_a_pod_that_is_on_the_node() {
    let [member, stranger] =
        ["friend", "guest"].map(|namespace| pod(namespace, "p").tolerating(keyless()));
    let residents = [&member, &stranger].map(|pod| pod.clone().node_name("a"));
    let mut fixture = with_a_member(&residents.each_ref());
    assert_eq!(
        fixture.review(&member).mutations(),
        [Mutation::Fence(Vec::new())]
    );
    assert!(fixture.review(&residents[0]).refusal().is_some());
    assert_eq!(fixture.step(&member), None);
    assert!(matches!(fixture.step(&stranger), Some(Step::Announce(_))));
}

#[test]
fn a_label_that_is_added_to_a_bound_pod_makes_no_owner() {
    let resident = pod("friend", "p")
        .node_name("a")
        .label("kubecondo.io/pool", "lab.gpus");
    let step = with_a_member(&[&resident]).step(&resident);
    assert!(matches!(step, Some(Step::Announce(_))));
}

#[test]
fn only_a_kubelet_or_the_daemon_set_controller_is_exempt() {
    let fixture = with_a_member(&[]);
    let set =
        object("apps/v1", "DaemonSet", "guest", "agent").with(json!({"metadata": {"uid": "1"}}));
    let (plain, daemon) = (
        pod("guest", "p").node_name("a"),
        daemon_pod(pod("guest", "p"), &set, "a"),
    );
    let controller = "system:serviceaccount:kube-system:daemon-set-controller";
    for (pod, sender, is_admitted) in [
        (&plain, "system:node:a", true),
        (&plain, controller, false),
        (&daemon, controller, true),
        (&daemon, "researcher", false),
    ] {
        let request = Request::NewPod {
            pod: &manifest(pod),
            sender: Some(sender),
        };
        let decision = review(&fixture.world, "guest", request, fixture.now);
        assert_eq!(decision.refusal().is_none(), is_admitted, "{sender}: {pod}");
    }
}

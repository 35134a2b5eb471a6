//! The pods that people really write, and what they are told.

use kube_condo::{
    model::Quantity,
    policy::{
        Step,
        admission::{Fault, Warning},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*, programs::assert_mentions};

fn site(spec: Value) -> Fixture {
    let mut fixture = Fixture::dedicated(spec, &[]);
    fixture.put(ready_node("shared").label("disk", "ssd"));
    fixture
}

fn taint(fixture: &mut Fixture, key: &str) {
    let mut taints = items(&fixture.get(&node("a"))["spec"]["taints"]).to_vec();
    taints.push(json!({"key": key, "effect": "NoSchedule"}));
    fixture.put(node("a").spec(json!({"taints": taints})));
}

fn warnings(fixture: &Fixture, pod: &Value) -> String {
    let all: Vec<_> = fixture
        .review(pod)
        .warnings
        .iter()
        .map(ToString::to_string)
        .collect();
    all.join("\n")
}

#[test]
fn a_site_taint_draws_a_warning_and_a_reason_until_the_pool_tolerates_it() {
    let (mut fixture, owner) = (site(json!({})), pod("lab", "p"));
    taint(&mut fixture, "node.kubernetes.io/not-ready");
    assert_eq!(warnings(&fixture, &owner), "");
    taint(&mut fixture, NVIDIA_GPU);
    let told = ["nvidia.com/gpu:NoSchedule", "placement.tolerations"];
    assert_mentions(&warnings(&fixture, &owner), &told);
    assert_eq!(
        warnings(&fixture, &owner.clone().tolerating(exists(NVIDIA_GPU))),
        ""
    );
    let guest = pod("guest", "p")
        .spot()
        .label("kubecondo.io/pool", "lab.gpus");
    assert!(warnings(&fixture, &guest).contains("to the pod's tolerations"));

    fixture.put(unschedulable(fixture.admit(&owner), fixture.now));
    let entry = &fixture.status("lab", "gpus").0["waiting"]["pods"][0];
    assert_eq!(entry["reason"], "NeverFits");
    assert_mentions(entry["message"].as_str().unwrap(), &told);
    let loose = pod("lab", "loose").label("kubecondo.io/affinity", "preferred");
    fixture.put(fixture.admit(&loose));
    fixture
        .put(pool("lab", "gpus").spec(json!({"placement": {"tolerations": [exists(NVIDIA_GPU)]}})));
    assert_eq!(warnings(&fixture, &owner), "");
    assert!(
        matches!(fixture.step(&owner), Some(Step::Tolerate(added)) if json!(added) == json!([exists(NVIDIA_GPU)]))
    );
    assert_eq!(fixture.step(&loose), None);
}

#[test]
fn the_status_counts_waiting_owners_and_gives_the_oldest_with_their_reasons() {
    let mut fixture = site(json!({"memberNamespaces": ["student"]}));
    let waiting = |fixture: &Fixture| fixture.status("lab", "gpus").0["waiting"].clone();
    fixture.put(fixture.admit(&pod("lab", "unanswered")));
    assert!(waiting(&fixture).is_null(), "a scheduler gets a moment");
    let now = fixture.now;
    for pod in [
        pod("lab", "gated").spec(json!({"schedulingGates": [{"name": "kueue"}]})),
        unschedulable(pod("lab", "huge").cpu("64"), now),
        unschedulable(pod("lab", "nominated"), now)
            .with(json!({"status": {"nominatedNodeName": "a"}})),
        unschedulable(
            pod("student", "full").label("kubecondo.io/pool", "lab.gpus"),
            now,
        ),
        unschedulable(pod("lab", "sixth"), now),
        unschedulable(pod("lab", "guest").spot(), now),
        unschedulable(pod("student", "unrelated"), now),
    ] {
        fixture.pass(1);
        fixture.put(fixture.admit(&pod));
    }
    let waiting = waiting(&fixture);
    let reasons: Value = items(&waiting["pods"])
        .iter()
        .map(|pod| pod["reason"].clone())
        .collect();
    assert_eq!(
        reasons,
        json!([
            "NoScheduler",
            "Gated",
            "NeverFits",
            "MakingRoom",
            "Unschedulable"
        ])
    );
    assert_eq!(waiting["count"], 6);
    assert_eq!(
        waiting["pods"][4]["message"],
        "0/1 nodes are available: 1 Insufficient cpu"
    );
}

#[test]
fn a_pod_that_is_tied_to_other_nodes_is_not_steered() {
    let mut fixture = site(json!({}));
    fixture.put(
        pod("lab", "parent")
            .label("app", "parent")
            .node_name("shared"),
    );
    let beside = |app: &str| json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}]}}});
    let helper = || pod("lab", "helper");
    let is_steered = |pod: &Value| {
        fixture.admit(pod)["spec"]["affinity"]
            .to_string()
            .contains(POOL_LABEL)
    };
    for pod in [
        helper().on("shared"),
        helper().on("shared").label("kubecondo.io/pool", "gpus"),
        helper().terms(json!([{"matchFields": [one_of("metadata.name", &["shared"])]}])),
        helper().spec(json!({"nodeSelector": {"disk": "ssd"}})),
        helper().spec(beside("parent")),
    ] {
        assert!(!is_steered(&pod), "{pod}");
        assert!(matches!(
            *fixture.review(&pod).warnings,
            [Warning::PinnedElsewhere(_)]
        ));
    }
    for pod in [
        helper().on("a"),
        helper().on("absent"),
        helper().spec(beside("absent")),
        helper()
            .on("shared")
            .label("kubecondo.io/affinity", "required"),
    ] {
        assert!(is_steered(&pod), "{pod}");
    }
}

#[test]
fn a_restored_owner_is_told_of_everything_that_condo_once_added() {
    let mut fixture = site(json!({"placement": {"tolerations": [exists("site-gpu")]}}));
    fixture.enable_classes();
    let restored = fixture
        .admit(&pod("lab", "p"))
        .with(json!({"metadata": {"namespace": "guest"}}));
    let refusal = fixture.review(&restored).refusal().unwrap().to_string();
    assert_mentions(
        &refusal,
        &[
            POOL_LABEL,
            CLOSED_TAINT,
            "site-gpu",
            "priorityClassName condo-owner",
        ],
    );
    let half_mended = restored.spec(json!({"tolerations": null, "priorityClassName": null}));
    assert!(matches!(
        *fixture.review(&half_mended).warnings,
        [Warning::PinnedToForeignPool(_)]
    ));
}

#[test]
fn a_spot_label_may_not_part_a_pod_from_its_pod_group() {
    let fixture = site(json!({}));
    let member = pod("guest", "p").spec(json!({"schedulingGroup": {"podGroupName": "g"}}));
    assert_eq!(
        fixture.review(&member.clone().spot()).faults,
        [Fault::SpotLabelInPodGroup]
    );
    assert_eq!(fixture.review(&member.spot().spot_class()).faults, []);
}

#[test]
fn a_resizing_pod_is_as_large_as_the_scheduler_takes_it_to_be() {
    let pending = |reason: &str| json!({"conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}]});
    for (wanted, actual, allocated, state, expected) in [
        ("1", "3", "1", json!({}), 3),
        ("1", "1", "2", json!({}), 2),
        ("3", "1", "1", pending("Deferred"), 3),
        ("64", "1", "1", pending("Infeasible"), 1),
        ("64", "1", "1", json!({"resize": "Infeasible"}), 1),
    ] {
        let size = json!({"name": "main", "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}});
        let resizing = pod("lab", "p")
            .cpu(wanted)
            .node_name("a")
            .with(json!({"status": state.with(json!({"containerStatuses": [size]}))}));
        let fixture = Fixture::dedicated(json!({}), &[&resizing]);
        assert_eq!(
            fixture.pod(&resizing).spec.requests.get("cpu"),
            Quantity::whole(expected),
            "{resizing}"
        );
    }
}

#[test]
fn kept_off_names_pending_helpers_and_no_other_groups_daemon_set() {
    let mut fixture = site(json!({}));
    for object in [
        namespace("kube-system"),
        pool("other", "cpus").spec(json!({"nodeNames": ["absent"]})),
    ] {
        fixture.put(object);
    }
    for name in ["lab", "other", "monitoring"] {
        fixture.put(pod(name, "agent").into_workload("DaemonSet"));
    }
    for helper in [
        pod("kube-system", "mover").on("a"),
        pod("kube-system", "anywhere"),
        pod("kube-system", "lost").on("absent"),
    ] {
        fixture.put(unschedulable(helper, fixture.now));
    }
    let (status, _) = fixture.status("lab", "gpus");
    let named: Value = items(&status["keptOff"])
        .iter()
        .map(|agent| json!([agent["namespace"], agent["name"]]))
        .collect();
    assert_eq!(
        named,
        json!([
            ["lab", "agent"],
            ["monitoring", "agent"],
            ["kube-system", "mover"]
        ])
    );
}

//! What `doctor` finds, and what it lets pass.

use kube_condo::advice::doctor::{
    Finding, Severity, agents, install,
    neighbours::{self, Neighbour},
    quotas, rules,
};
use kube_condo::advice::writers::Writers;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn parsed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The name of each finding, after `!` for a fault.
fn kinds(findings: impl IntoIterator<Item = Finding>) -> String {
    let kind = |finding: Finding| {
        let name: String = format!("{finding:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect();
        format!(
            "{}{name}",
            if finding.severity() == Severity::Fault {
                "!"
            } else {
                ""
            }
        )
    };
    findings.into_iter().map(kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_node_agent_needs_both_tolerations_and_a_system_namespace() {
    let prepared =
        |pod: Value| pod.spec(json!({"tolerations": [exists(POOL_TAINT), exists(CLOSED_TAINT)]}));
    let no_schedule = json!({"operator": "Exists", "effect": "NoSchedule"});
    for (agent, before, after) in [
        (pod("kube-system", "p"), "AgentUnprepared", "!AgentKeptOff"),
        (
            pod("kube-system", "p").tolerating(no_schedule),
            "AgentUnprepared",
            "AgentUnprepared",
        ),
        (pod("kube-system", "p").on("nowhere"), "", ""),
        (prepared(pod("kube-system", "p")), "", ""),
        (
            prepared(pod("storage", "p")),
            "AgentOutsideSystem",
            "AgentOutsideSystem",
        ),
        (pod("lab", "p"), "AgentUnprepared", ""),
    ] {
        let found = [
            Fixture::new([ready_node("a")]),
            Fixture::dedicated(json!({}), &[]),
        ]
        .map(|mut fixture| {
            fixture.put(agent.clone().into_workload("DaemonSet"));
            kinds(agents::check(
                &fixture.world,
                &Writers::default(),
                fixture.now,
            ))
        });
        assert_eq!(found, [before, after], "{agent}");
    }
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let agent = json!({"kind": "Pod", "namespace": "kube-system", "name": "p", "taint": ""});
    fixture.put(
        pool("lab", "gpus")
            .with(json!({"status": {"keptOff": [agent], "preemptibleAgents": [agent]}})),
    );
    assert_eq!(
        kinds(agents::check(
            &fixture.world,
            &Writers::default(),
            fixture.now
        )),
        "SystemPodKeptOff !AgentPreemptible"
    );
}

#[test]
fn a_quota_should_count_neither_owners_nor_guests() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let quota = |namespace: &str, resource: &str, operator: &str, classes: &[&str]| {
        let terms = Vec::from_iter((!classes.is_empty()).then(
            || json!({"scopeName": "PriorityClass", "operator": operator, "values": classes}),
        ));
        object("v1", "ResourceQuota", namespace, "q")
            .spec(json!({"hard": {resource: "1"}, "scopeSelector": {"matchExpressions": terms}}))
    };
    let found =
        |fixture: &Fixture, quota: Value| kinds(quotas::check(&fixture.world, &[parsed(quota)]));
    assert_eq!(
        found(&fixture, quota("lab", "cpu", "", &[])),
        "QuotasCountOwners QuotasCountGuests"
    );
    fixture.put(settings(
        "{ownerClasses: {enabled: true}, earnedSpot: {enabled: true}}",
    ));
    let ours = [
        "spot-low-priority",
        "condo-spot-earned",
        "condo-owner-low",
        "condo-owner",
        "condo-owner-high",
    ];
    for (quota, expected) in [
        (
            quota("lab", "cpu", "NotIn", &ours[..4]),
            "!QuotasCountOwners",
        ),
        (
            quota("lab", "cpu", "Exists", &[""]),
            "!QuotasCountOwners QuotasCountGuests",
        ),
        (quota("lab", "cpu", "NotIn", &ours), ""),
        (quota("lab", "requests.storage", "", &[]), ""),
        (quota("guest", "cpu", "", &[]), "QuotasCountGuests"),
        (quota("guest", "cpu", "In", &ours[..1]), ""),
        (quota("guest", "cpu", "In", &ours[..2]), ""),
        (quota("kube-system", "cpu", "", &[]), ""),
    ] {
        assert_eq!(found(&fixture, quota.clone()), expected, "{quota}");
    }
}

#[test]
fn a_grant_should_name_what_exists_and_select_on_protected_labels() {
    let by_label = |key: &str| {
        grant("g", &[], &["lab"])
            .spec(json!({"nodeNames": null, "nodeSelector": {"matchLabels": {key: "a"}}}))
    };
    for (grant, expected) in [
        (grant("g", &["a"], &["lab"]), ""),
        (
            grant("g", &["a", "b"], &["typo"]),
            "GrantNodesAbsent GrantNamespacesAbsent",
        ),
        (by_label(HOSTNAME), "GrantUnprotected"),
        (by_label("node-restriction.kubernetes.io/lab"), "GrantEmpty"),
    ] {
        let fixture = Fixture::new([ready_node("a"), namespace("lab"), grant]);
        assert_eq!(kinds(rules::check(&fixture.world, fixture.now)), expected);
    }
}

#[test]
fn so_should_a_pool() {
    let mut fixture = Fixture::dedicated(
        json!({"nodeNames": ["a", "typo"], "memberNamespaces": ["typo"]}),
        &[],
    );
    fixture.put(namespace("lab"));
    fixture.put(namespace("other"));
    fixture.put(pool("lab", "gpus").with(json!({"status": fixture.status("lab", "gpus").0})));
    assert_eq!(
        kinds(rules::check(&fixture.world, fixture.now)),
        "PoolLacks PoolLacks"
    );
}

#[test]
fn the_viewer_role_must_not_go_to_the_world_and_the_operator_has_to_lead() {
    let Fixture { world, now, .. } = Fixture::new([]);
    for (version, subject, expected) in [
        ("v1.34.3", "system:authenticated", ""),
        (
            "v1.34.3-gke.100",
            "system:authenticated",
            "!ViewerIsTheWorld",
        ),
        ("v1.34.3-gke.100", "researchers", ""),
        ("v1.34.3", "system:unauthenticated", "!ViewerAnonymous"),
    ] {
        let binding = parsed(json!({"subjects": [{"kind": "Group", "name": subject}]}));
        assert_eq!(
            kinds(install::viewers(&world, version, Some(binding))),
            expected
        );
    }
    assert_eq!(kinds(install::viewers(&world, "", None)), "NoViewers");
    assert_eq!(
        ["v1.29.9", "v1.30.0"].map(|version| kinds(install::kubernetes(version))),
        ["!OldKubernetes", ""]
    );
    let deployment = parsed(json!({"spec": {"replicas": 2}, "status": {"readyReplicas": 1}}));
    let found = ["11:59:00", "11:59:50"].map(|time| {
        let lease = parsed(json!({"spec": {"renewTime": format!("2026-03-02T{time}.000000Z")}}));
        kinds(install::operator(Some(&lease), Some(&deployment), now))
    });
    assert_eq!(found, ["!NoLeader", "ReplicasDown"]);
}

#[test]
fn a_descheduler_has_to_leave_our_taints_alone() {
    let profile = |arguments: Value| {
        let strategy = "RemovePodsViolatingNodeTaints";
        json!({"profiles": [{"pluginConfig": [{"name": strategy, "args": arguments}], "plugins": {"deschedule": {"enabled": [strategy]}}}]})
    };
    for (policy, expected) in [
        (profile(json!({})), "!DeschedulerEvicts"),
        (
            profile(json!({"excludedTaints": [POOL_TAINT]})),
            "!DeschedulerEvicts",
        ),
        (
            profile(json!({"excludedTaints": [POOL_TAINT, CLOSED_TAINT]})),
            "",
        ),
        (profile(json!({"includedTaints": ["other"]})), ""),
        (
            json!({"strategies": {"RemovePodsViolatingNodeTaints": {"enabled": true}}}),
            "!DeschedulerEvicts",
        ),
        (json!({"profiles": []}), ""),
        (json!({"kind": "Other"}), "DeschedulerUnknown"),
    ] {
        let job = pod("kube-system", "d")
            .container(json!({"image": "example.org/descheduler/descheduler:v1"}))
            .into_workload("CronJob");
        let Some(Neighbour::Descheduler(key, _)) = neighbours::recognize("CronJob", &job) else {
            panic!()
        };
        let file = json!({"kind": "DeschedulerPolicy"})
            .with(policy)
            .to_string();
        assert_eq!(
            kinds(neighbours::descheduler(key, std::slice::from_ref(&file))),
            expected,
            "{file}"
        );
    }
}

#[test]
fn autoscalers_and_kueue_have_to_know_of_our_taints() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(node("a").label("karpenter.sh/nodepool", "gpus"));
    let world = &fixture.world;
    for (arguments, expected) in [
        (json!([]), "AutoscalerCutoff"),
        (json!(["--expendable-pods-priority-cutoff=-100"]), ""),
        (
            json!([
                "--expendable-pods-priority-cutoff",
                "-200",
                "--status-taint",
                POOL_TAINT
            ]),
            "!AutoscalerOverlooks",
        ),
    ] {
        let workload = pod("kube-system", "c")
            .container(json!({"image": "cluster-autoscaler:v1", "command": arguments}))
            .into_workload("Deployment");
        let Some(Neighbour::Autoscaler(key, arguments)) =
            neighbours::recognize("Deployment", &workload)
        else {
            panic!()
        };
        assert_eq!(
            kinds(neighbours::autoscaler(world, &key, &arguments)),
            expected
        );
    }
    let taint = json!({"key": POOL_TAINT, "value": "lab.gpus", "effect": "NoSchedule"});
    for (name, taints, expected) in [
        ("gpus", json!([]), "!KarpenterSurprised"),
        ("gpus", json!([taint]), ""),
        ("cpus", json!([]), "KarpenterUnprepared"),
    ] {
        let node_pool = object("", "NodePool", "", name)
            .spec(json!({"template": {"spec": {"taints": taints}}}));
        assert_eq!(kinds(neighbours::karpenter(world, &node_pool)), expected);
    }
    for (spec, expected) in [
        (json!({"nodeTaints": [taint]}), "!KueueTaint"),
        (
            json!({"nodeTaints": [taint], "tolerations": [exists(POOL_TAINT)]}),
            "",
        ),
        (
            json!({"topologyName": "racks", "nodeLabels": {HOSTNAME: "a"}}),
            "KueueTopology",
        ),
        (
            json!({"topologyName": "racks", "nodeLabels": {HOSTNAME: "shared"}}),
            "",
        ),
    ] {
        assert_eq!(
            kinds(neighbours::kueue(
                world,
                &object("", "ResourceFlavor", "", "f").spec(spec)
            )),
            expected
        );
    }
}

#[test]
fn classes_that_cannot_be_used_are_found() {
    let mut fixture = Fixture::new([]);
    let mut found = |object| {
        fixture.put(object);
        kinds(install::settings(&fixture.world))
    };
    assert_eq!(found(priority_class("scavenger", -500)), "");
    assert_eq!(
        found(settings("ownerClasses: {enabled: true}")),
        "Tier Tier Tier"
    );
}

//! `explain`.

use insta::assert_snapshot;

use super::{busy_lab, plugin, transcript};
use crate::lab::*;

#[test]
fn explain() {
    let lab = busy_lab();
    // The scheduler's own wording differs between versions, and this keeps it out.
    lab.create(
        &pod("guest", "waiting")
            .cpu("5")
            .spec(json!({"schedulerName": "nobody"})),
    );
    let apart =
        json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "training"}}});
    let files = json!([
        pod("lab-a", "big").cpu("2").into_workload("Job"),
        pod("lab-a", "apart")
            .label("kubecondo.io/affinity", "preferred")
            .spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}})),
        pod("guest", "thief").tolerating(exists(POOL_TAINT)),
    ]);
    let commands = [
        "explain waiting -n guest",
        "explain -f -",
        "explain pod/notebook -n guest -o json",
        "explain training -n lab-a --as lab-a",
        "explain nope",
    ];
    assert_snapshot!(transcript(&lab, &commands, &files));
}

#[test]
fn a_researcher_is_told_what_cannot_be_seen_and_never_that_all_is_well() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"memberNamespaces": ["friend"]}));
    let member = pod("friend", "member")
        .label("kubecondo.io/pool", "lab-a.gpus")
        .cpu("9");
    assert_eq!(lab.placement(&lab.create(&member)), None);
    let as_member = |command: &str| {
        plugin(
            &lab,
            &format!("{command} -n friend --as friend"),
            &member.to_string(),
        )
        .success()
    };
    assert_mentions(
        &as_member("explain -f -"),
        &["an owner's pod", "you may not read pool lab-a.gpus"],
    );
    assert_mentions(
        &as_member("explain member"),
        &["an owner's pod", "The scheduler says", "Insufficient cpu"],
    );
    let planned = plugin(
        &lab,
        "plan -f - -n lab-a --as lab-a",
        &pool("lab-a", "gpus")
            .spec(json!({"effect": "NoExecute"}))
            .to_string(),
    );
    assert!(
        planned.out.contains("incomplete")
            && !planned.out.contains("0 evicted")
            && planned.err.contains("list nodes")
    );
}

#[test]
fn explain_groups_many_nodes_by_reason() {
    let lab = Lab::new();
    for index in 0..30 {
        lab.create(&node(&format!("n{index:02}")).spec(json!({"unschedulable": index % 3 == 0})));
    }
    until("all are ready", || {
        lab.list(NODES.all()).iter().all(|node| {
            is(node, "Ready", "True") && !node["spec"].to_string().contains("not-ready")
        })
    });
    assert_snapshot!(transcript(&lab, &["explain -f -"], &pod("guest", "p")));
}

#[test]
fn explain_names_the_right_to_list_namespaces_only_where_it_matters() {
    let lab = Lab::new();
    let apart = json!({
        "topologyKey": HOSTNAME,
        "labelSelector": {},
        "namespaceSelector": {"matchLabels": {"team": "red"}},
    });
    let choosy =
        pod("guest", "p").spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}}));
    let lacks_it = |pod: &Value| {
        let answer = plugin(&lab, "explain -f - -o json --as guest", &pod.to_string());
        answer.success().contains("list namespaces")
    };
    assert!(lacks_it(&choosy) && !lacks_it(&pod("guest", "p")));
}

#[test]
fn a_daemon_set_is_judged_by_the_rights_of_whoever_asks() {
    let lab = Lab::new();
    let set = pod("guest", "agent")
        .tolerating(keyless())
        .into_workload("DaemonSet");
    for command in ["explain", "plan"] {
        let is_refused = |flags| {
            let answer = plugin(
                &lab,
                &format!("{command} -f - -o json{flags}"),
                &set.to_string(),
            );
            answer.success().contains("who may patch nodes")
        };
        assert!(is_refused(" --as guest") && !is_refused(""), "{command}");
    }
}

#[test]
fn explain_answers_first_and_advises_the_way_in_that_suits() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"memberNamespaces": ["friend"]}));
    lab.launch(&pod("lab-a", "large").cpu("3"));
    lab.create(
        &pod("lab-a", "sweep")
            .cpu("2")
            .into_workload("Job")
            .spec(json!({"suspend": true})),
    );
    let opening = |command: &str, input: Value| {
        let text = plugin(&lab, command, &input.to_string()).success();
        text.lines().take(3).collect::<Vec<_>>().join("\n")
    };
    assert_mentions(
        &opening("explain job/sweep -n lab-a", Value::Null),
        &[
            "fits on 0 of 3",
            "Near miss on a: full",
            "in the way: lab-a/large",
        ],
    );
    let urgent = pod("guest", "p").spec(json!({"priorityClassName": "urgent"}));
    for (input, expected) in [
        (pod("friend", "p"), "kubecondo.io/pool: lab-a.gpus"),
        (pod("guest", "p").tolerating(keyless()), "systemNamespaces"),
        (urgent.clone(), "It is refused"),
        (
            urgent.clone().into_workload("Job"),
            "Its next pod would be refused",
        ),
        (
            json!([priority_class("urgent", 5), urgent]),
            "fits on 1 of 3",
        ),
    ] {
        assert_mentions(&opening("explain -f -", input), &[expected]);
    }
}

#[test]
fn explain_counts_the_quotas_and_claim_templates_in_the_files() {
    let lab = Lab::new();
    let explain = |files: Value| plugin(&lab, "explain -f -", &files.to_string()).success();
    let quota =
        object("v1", "ResourceQuota", "guest", "tiny").spec(json!({"hard": {"requests.cpu": "1"}}));
    assert_mentions(
        &explain(json!([quota, pod("guest", "p").cpu("2")])),
        &["It is refused", "tiny"],
    );

    let claiming = pod("guest", "p")
        .spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]}));
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.example.org"}});
    let template = object(
        "resource.k8s.io/v1",
        "ResourceClaimTemplate",
        "guest",
        "one-gpu",
    )
    .spec(json!({"spec": {"devices": {"requests": [request]}}}));
    assert_mentions(&explain(claiming.clone()), &["one-gpu"]);
    let answer = explain(json!([template, claiming]));
    assert!(
        answer.contains("gpu.example.org") && !answer.contains("one-gpu"),
        "{answer}"
    );
}

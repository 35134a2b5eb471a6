//! What the plugin prints on a real cluster, for an admin and for a researcher.

use std::fs;

use insta::assert_snapshot;
use kube_condo::sandbox::OFFLINE;

use crate::lab::*;

pub fn plugin(lab: &Lab, command: &str, input: &str) -> Output {
    lab.kubectl(
        &["condo"]
            .into_iter()
            .chain(command.split(' '))
            .collect::<Vec<_>>(),
        input,
    )
}

fn transcript(lab: &Lab, commands: &[&str], input: &Value) -> String {
    let text: String = commands
        .iter()
        .map(|command| plugin(lab, command, &input.to_string()).transcript(command))
        .collect();
    // Whether these lines of progress are seen depends on how fast the machine is.
    let is_lasting = |line: &&str| {
        !line.starts_with("Waiting for")
            && !line.starts_with("NoExecute waits")
            && !line.starts_with("  Last change ")
    };
    let text: String = text.split_inclusive('\n').filter(is_lasting).collect();
    let times = regex::bytes::RegexBuilder::new(r"20[23]\d-\d\d-\d\dT[\d:]+Z")
        .unicode(false)
        .build()
        .unwrap();
    String::from_utf8(times.replace_all(text.as_bytes(), b"<time>").into_owned()).unwrap()
}

/// On `a`: an owner, a guest, and a bystander under notice. `b` is offline.
fn busy_lab() -> Lab {
    let lab = Lab::with_nodes();
    let bystander = lab.launch(&pod("guest", "notebook").cpu("400m").on("a"));
    lab.dedicate();
    lab.launch(&pod("lab-a", "training").cpu("1").label("app", "training"));
    lab.launch(&pod("guest", "borrower").spot().cpu("2").on("a"));
    lab.patch(NODES.named("b"), json!({}).annotate(OFFLINE, "true"));
    lab.wait(NODES.named("b"), "is tainted", |node| {
        node.to_string().contains("not-ready")
    });
    let reservation =
        json!({"name": "paper", "start": "2100-01-01T00:00:00Z", "end": "2100-01-02T00:00:00Z"});
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "reservations": [reservation]}),
    );
    lab.deadline(&bystander, "Dedicated");
    lab.wait(pool_a(), "has the notice", |pool| {
        pool["status"]["usage"]["noticeCount"] == 1
    });
    lab
}

#[test]
fn status() {
    let lab = busy_lab();
    let commands = [
        "status -A",
        "status gpus -n lab-b -o yaml",
        "status -n lab-a --as lab-a",
        "status",
        "status nope",
    ];
    assert_snapshot!(transcript(&lab, &commands, &Value::Null));
}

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
fn the_viewer_role_lets_anybody_find_spot_capacity() {
    let lab = busy_lab();
    lab.set("viewer.enabled=true");
    until("the role applies, and the shared node is counted", || {
        let answer = plugin(&lab, "free --as guest -o json", "");
        answer.out.contains("shared") && answer.out.contains("2099")
    });
    assert_snapshot!(transcript(
        &lab,
        &["status -A --as guest", "explain -f - --as guest"],
        &pod("guest", "p").spot()
    ));
}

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
    lab.pods_of(
        &lab.create(&pod("friend", "gpu-driver").into_workload("DaemonSet")),
        3,
    );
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
fn grant_create_and_taint() {
    let lab = Lab::with_nodes();
    let commands = [
        "grant lab-a --nodes a --namespaces lab-a --as lab-a",
        "grant lab-a --nodes a --namespaces lab-a --keys gpu",
        "create gpus -n lab-a --as lab-a --effect PreferNoSchedule --dry-run=server",
        "create gpus -n lab-a --as lab-a --notice 1m",
        "create gpus -n lab-a --as lab-a",
        "taint gpus -n lab-a --as lab-a gpu=old:NoSchedule",
        "taint gpus -n lab-a gpu=new:NoSchedule",
        "taint gpus -n lab-a gpu=new:NoSchedule --overwrite",
        "taint gpus -n lab-a gpu:NoExecute-",
        "taint gpus -n lab-a gpu- --dry-run -o yaml",
        "taint nope -n lab-a gpu-",
    ];
    assert_snapshot!(transcript(&lab, &commands, &Value::Null));
    lab.wait_taints("a", &["gpu=new:NoSchedule", A_TAINT]);
    plugin(&lab, "taint gpus -n lab-a gpu-", "").success();
    lab.wait_taints("a", &[A_TAINT]);
}

#[test]
fn reserve_and_release() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 5}}));
    let guest = lab.launch(&pod("guest", "spot").spot().on("a"));
    let reserve = ["reserve gpus -n lab-a --as lab-a --for 48h --name now --wait"];
    let reserved = transcript(&lab, &reserve, &Value::Null);
    assert!(lab.get(at(&guest)).is_null());
    let commands = [
        "reserve lab-a.gpus --for 2d --from 2100-01-01T09:00+01:00",
        "release gpus -n lab-a --as lab-a",
        "release gpus nope -n lab-a",
        "release lab-a.gpus -n lab-b",
        "reserve gpus -n lab-a --for 1h --from 2001-01-01T00:00Z",
    ];
    assert_snapshot!(reserved + &transcript(&lab, &commands, &Value::Null));
    lab.wait_taints("a", &[A_TAINT]);
}

#[test]
fn drain() {
    let lab = Lab::with_nodes();
    let bystander = lab.launch(&pod("guest", "bystander").on("a"));
    lab.launch(&pod("openshift-dns", "dns").on("b"));
    lab.dedicate();
    lab.edit(pool_a(), json!({"eviction": {"tolerationSeconds": 5}}));
    assert_snapshot!(transcript(
        &lab,
        &["drain gpus -n lab-a --as lab-a", "drain gpus -n lab-b"],
        &Value::Null
    ));
    assert!(lab.get(at(&bystander)).is_null());
}

#[test]
fn context_picks_the_cluster_and_the_namespace() {
    let lab = Lab::new();
    let mut config: Value =
        serde_json::from_slice(&fs::read(lab.sandbox.kubeconfig()).unwrap()).unwrap();
    config["current-context"] = "elsewhere".into();
    config["contexts"][0]["context"]["namespace"] = "lab-b".into();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    let status = |flags| {
        condo(
            &format!("status --kubeconfig {}{flags}", file.path().display()),
            b"",
        )
    };
    let shown = status(" --context sandbox").success();
    assert!(shown.contains("lab-b.gpus") && !shown.contains("lab-a.gpus"));
    assert_mentions(&status("").err, &["cannot find a cluster", "elsewhere"]);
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
fn a_dry_run_prints_a_pools_own_annotations() {
    let lab = Lab::new();
    lab.apply(&pool("lab-a", "gpus").annotate("example.org/contact", "room 12"))
        .success();
    let manifest = plugin(&lab, "reserve gpus -n lab-a --for 1h --dry-run -o json", "").success();
    assert_eq!(
        serde_json::from_str::<Value>(&manifest).unwrap()["metadata"]["annotations"],
        json!({"example.org/contact": "room 12"})
    );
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

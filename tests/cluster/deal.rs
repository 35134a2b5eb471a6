//! The owner's deal: own machines first, then the shared ones, and outside the quota.

use kube_condo::cluster::resource::QUOTAS;

use crate::{burst, lab::*, plugin::plugin};

#[test]
fn a_job_fills_its_pool_exactly_and_only_the_rest_counts_against_the_quota() {
    let lab = Lab::empty();
    lab.set("ownerClasses.enabled=true");
    burst::prepare(&lab);
    burst::fill_with_guests(&lab);
    let expected = burst::Outcome {
        on_pool: 32,
        on_shared_nodes: 68,
        gpus_left_in_quota: 0,
    };
    assert_eq!(burst::play(&lab, "sweep"), expected);
    let ordinary = pod("lab-a", "ordinary")
        .gpus(1)
        .label("kubecondo.io/affinity", "none");
    assert_mentions(
        &lab.refusal(&ordinary),
        &["exceeded quota: condo-remainder-gpus"],
    );
    let next = lab.create_as_user(&pod("lab-a", "next").gpus(1)).unwrap();
    assert_mentions(
        &lab.event(&next, "Queued"),
        &["ResourceQuota gpus has no room"],
    );
    let pods = lab.list(
        PODS.within("lab-a")
            .filtered("spec.nodeName=shared,status.phase=Running"),
    );
    lab.finish(&pods[0].clone().with(json!({"kind": "Pod"})));
    assert_eq!(lab.running(&next)["spec"]["nodeName"], "shared");

    lab.delete(resource("Job").at("lab-a", "sweep"));
    lab.delete(at(&next));
    lab.wait(
        QUOTAS.at("lab-a", "condo-remainder-gpus"),
        "has gone",
        Value::is_null,
    );
    until("the quota is whole again", || {
        lab.dry_run(&ordinary.clone().gpus(68)).is_ok()
    });
}

#[test]
fn a_higher_tier_preempts_a_lower_one_and_a_members_namespace_needs_no_labels_on_its_pods() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"limits": {"maxPriority": "high"}}));
    let spec = json!({"memberSelector": {"matchLabels": {"lab": "a"}}, "priority": {"memberMax": "low"}, "placement": {"affinity": "Overflow"}});
    lab.edit(pool_a(), spec);
    lab.enable_classes();
    lab.label_namespace(
        "friend",
        json!({"lab": "a", "kubecondo.io/pool": "lab-a.gpus"}),
    );
    lab.label_namespace("guest", json!({"kubecondo.io/pool": "lab-a.gpus"}));
    lab.wait(pool_a(), "has the student", |pool| {
        pool["status"]["groupNamespaces"] == json!(["friend"])
    });
    assert_eq!(
        lab.launch(&pod("guest", "stranger"))["spec"]["nodeName"],
        "shared"
    );
    let as_student = plugin(
        &lab,
        "explain -f - -o json --as friend",
        &pod("friend", "p").to_string(),
    );
    assert_mentions(
        &as_student.success(),
        &["\"class\": \"owner\"", "lab-a.gpus"],
    );

    let mut last: Option<Value> = None;
    for pod in [
        pod("friend", "student"),
        pod("lab-a", "normal"),
        pod("lab-a", "deadline").tier("high"),
    ] {
        let running = lab.launch(&pod.cpu("4"));
        assert_eq!(
            [
                &running["spec"]["nodeName"],
                &running["spec"]["priorityClassName"]
            ],
            ["a", "condo-owner"]
        );
        if let Some(lower) = last.replace(running) {
            assert!(lab.get(at(&lower)).is_null());
        }
    }
    let overflowed = lab.launch(&pod("friend", "later").cpu("1"));
    assert!(overflowed["spec"]["nodeName"] == "shared" && overflowed["spec"]["priority"] == 0);
}

#[test]
fn quota_splits_off_what_cannot_take_a_scope_and_the_api_server_accepts_both_parts() {
    let lab = Lab::empty();
    let hard = json!({"requests.cpu": "1", "requests.nvidia.com/gpu": "4", "requests.storage": "1Gi", "requests.ephemeral-storage": "1Gi", "count/configmaps": "5"});
    let quota =
        lab.create(&object("v1", "ResourceQuota", "guest", "all").spec(json!({"hard": hard})));
    let printed = plugin(&lab, "quota -n guest --as guest", "");
    assert_mentions(&printed.err, &["Nothing was changed", "--apply"]);
    assert_mentions(&printed.out, &["all-unscoped", "condo-owner-low", "NotIn"]);
    assert_eq!(lab.get(at(&quota))["spec"], quota["spec"]);
    assert_eq!(
        plugin(&lab, "quota -n guest --as guest --apply", "").code,
        2
    );
    assert_mentions(
        &plugin(&lab, "quota -A --apply", "").success(),
        &["all-unscoped created", "all scoped"],
    );
    assert_mentions(
        &plugin(&lab, "quota -A --apply", "").err,
        &["No quota has to change"],
    );
    let rest = lab.wait(
        QUOTAS.at("guest", "all-unscoped"),
        "has a status",
        |quota| quota["status"]["used"].is_object(),
    );
    assert_eq!(rest["spec"]["hard"].as_object().unwrap().len(), 3);
    lab.wait(at(&quota), "has a status", |quota| {
        quota["status"]["hard"] == quota["spec"]["hard"]
    });
    until("guests are left out", || {
        lab.dry_run(&pod("guest", "p").gpus(8).spot()).is_ok()
    });
    assert_mentions(
        &lab.refusal(&pod("guest", "p").gpus(8)),
        &["exceeded quota"],
    );
}

#[test]
fn a_pod_behind_a_site_taint_is_told_and_runs_once_the_pool_tolerates_it() {
    let lab = Lab::new();
    lab.kubectl(
        &["taint", "node", "a", "nvidia.com/gpu=present:NoSchedule"],
        "",
    )
    .success();
    let owner = pod("lab-a", "cpu");
    until("the webhook knows the taint", || {
        lab.kubectl(
            &["create", "--dry-run=server", "-f", "-"],
            &owner.to_string(),
        )
        .err
        .contains("placement.tolerations")
    });
    let owner = lab.create(&owner);
    assert_mentions(
        &lab.event(&owner, "NeverFits"),
        &["nvidia.com/gpu=present:NoSchedule", "placement.tolerations"],
    );
    lab.wait(pool_a(), "names it", |pool| {
        pool["status"]["waiting"]["pods"][0]["reason"] == "NeverFits"
    });
    assert_mentions(
        &plugin(&lab, "status -n lab-a --as lab-a", "").success(),
        &["1 owner waiting", "lab-a/cpu"],
    );
    lab.edit(
        pool_a(),
        json!({"placement": {"tolerations": [exists(NVIDIA_GPU)]}}),
    );
    assert_eq!(lab.running(&owner)["spec"]["nodeName"], "a");
    lab.wait(pool_a(), "has nobody waiting", |pool| {
        pool["status"]["waiting"].is_null()
    });

    let helper = lab.create(&pod("openshift-dns", "mover").on("b"));
    lab.wait(POOLS.at("lab-b", "gpus"), "names the helper", |pool| {
        pool["status"]["keptOff"][0]["name"] == helper["metadata"]["name"]
    });
}

#[test]
fn quota_leaves_one_that_a_controller_owns_and_keeps_claims_limited() {
    use crate::support::devices::*;
    let lab = Lab::empty();
    lab.create(&device_class(GPU).spec(json!({"extendedResourceName": NVIDIA_GPU})));
    let quota = |namespace| {
        object("v1", "ResourceQuota", namespace, "all")
            .spec(json!({"hard": {"requests.cpu": "1", "requests.nvidia.com/gpu": "4"}}))
    };
    let uid = &lab.get(at(&namespace("friend")))["metadata"]["uid"];
    let parent = json!({"apiVersion": "v1", "kind": "Namespace", "name": "friend", "uid": uid, "controller": true});
    let owned =
        lab.create(&quota("friend").with(json!({"metadata": {"ownerReferences": [parent]}})));
    lab.create(&quota("guest"));
    let applied = plugin(&lab, "quota -A --apply", "");
    assert_mentions(
        &applied.err,
        &["friend/all belongs to Namespace friend", "NotIn"],
    );
    assert_eq!(lab.list(QUOTAS.within("friend")).len(), 1);
    assert_eq!(lab.get(at(&owned))["spec"], owned["spec"]);
    assert_eq!(
        lab.get(QUOTAS.at("guest", "all-unscoped"))["spec"],
        json!({"hard": {"requests.nvidia.com/gpu": "4"}})
    );
}

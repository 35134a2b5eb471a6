//! The workloads that people run, where Kubernetes has the last word.

use std::fs;

use kube_condo::cluster::resource::MUTATING_WEBHOOKS;

use crate::{lab::*, plugin::plugin, support::stand_in};

fn resources(requests: Option<&str>, limits: Option<&str>) -> Value {
    let amounts =
        |cpu: Option<&str>| cpu.map(|cpu| json!({"cpu": cpu, "memory": format!("{cpu}Gi")}));
    json!({"resources": {"requests": amounts(requests), "limits": amounts(limits)}})
}

#[test]
fn condo_agrees_with_kubernetes_on_which_pods_are_guaranteed() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"placement": {"qos": "Require"}}));
    let sizes = [
        (None, None),
        (Some("1"), None),
        (None, Some("1")),
        (Some("1"), Some("1")),
        (None, Some("2")),
        (Some("2"), Some("2")),
    ];
    let mut verdicts = [0, 0];
    for (inner, outer) in sizes[..4]
        .iter()
        .flat_map(|inner| sizes.iter().map(move |outer| (inner, outer)))
    {
        let make = |namespace| {
            let pod = pod(namespace, "p")
                .container(json!({"resources": null}))
                .container(resources(inner.0, inner.1));
            if *outer == (None, None) {
                pod
            } else {
                pod.spec(resources(outer.0, outer.1))
            }
        };
        let is_guaranteed =
            lab.dry_run(&make("guest")).unwrap()["status"]["qosClass"] == "Guaranteed";
        for object in [make("lab-a"), make("lab-a").into_workload("Job")] {
            match lab.dry_run(&object) {
                Ok(_) => assert!(is_guaranteed, "{object}"),
                Err(refusal) => assert!(
                    !is_guaranteed && refusal.contains("pool lab-a.gpus requires the Guaranteed"),
                    "{refusal}: {object}"
                ),
            }
        }
        verdicts[usize::from(is_guaranteed)] += 1;
    }
    assert!(verdicts.iter().all(|count| *count >= 5), "{verdicts:?}");

    let defaults = json!({"limits": [{"type": "Container", "max": {"cpu": "1", "memory": "1Gi"}}]});
    lab.create(&object("v1", "LimitRange", "lab-a", "defaults").spec(defaults));
    let bare = pod("lab-a", "bare")
        .container(json!({"resources": null}))
        .into_workload("Job");
    until("the operator has seen it", || lab.dry_run(&bare).is_ok());
    let applied = lab.apply(&bare);
    assert_eq!((applied.code, &*applied.err), (0, ""));
    for command in ["explain -f - -o json --as lab-a", "plan -f - -o json"] {
        assert!(
            !plugin(&lab, command, &bare.to_string())
                .success()
                .contains("Guaranteed")
        );
    }
}

#[test]
fn a_pod_is_judged_after_a_later_webhook_has_changed_it() {
    let lab = Lab::new();
    lab.edit(pool_a(), json!({"placement": {"qos": "Require"}}));
    let sidecar = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}}]);
    let limits = json!([{"op": "add", "path": "/spec/containers/0/resources", "value": resources(Some("1"), Some("1"))["resources"]}]);
    let _injector = stand_in::mutating_webhook(&lab, "mesh", &sidecar);
    let _sizer = stand_in::mutating_webhook(&lab, "sizer", &limits);
    until("the sidecar spoils the class", || {
        lab.dry_run(&pod("lab-a", "p").label("mesh", "true"))
            .is_err_and(|refusal| refusal.contains("give container proxy"))
    });
    let bare = pod("lab-a", "p")
        .container(json!({"resources": null}))
        .label("sizer", "true");
    until("the limits mend it", || lab.dry_run(&bare).is_ok());
    for name in ["mesh", "sizer"] {
        lab.delete(MUTATING_WEBHOOKS.named(name));
    }
}

#[test]
fn a_pod_can_be_applied_twice_unless_the_first_time_warns() {
    let lab = Lab::new();
    let anywhere = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "Exists"}]});
    let liking =
        json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": anywhere}]}}});
    let mut failures = 0;
    for pod in [
        pod("lab-a", "plain"),
        pod("guest", "spot").spot(),
        pod("lab-a", "liking").spec(liking.clone()),
        pod("lab-a", "required").terms(json!([anywhere])),
        pod("lab-a", "preferred")
            .spec(liking)
            .label("kubecondo.io/affinity", "preferred"),
        pod("lab-a", "tolerant").tolerating(exists("other")),
        pod("guest", "slow").spot().grace(600),
    ] {
        let first = lab.apply(&pod);
        let fails = lab.apply(&pod).code != 0;
        assert_eq!(
            (first.code, first.err.contains("a second time will fail")),
            (0, fails),
            "{pod}"
        );
        failures += usize::from(fails);
    }
    assert_eq!(failures, 4);
    let by_server = lab.kubectl(
        &["apply", "--server-side", "-f", "-"],
        &pod("guest", "server").spot().grace(600).to_string(),
    );
    assert_mentions(&by_server.err, &["a second time will fail"]);

    let job = lab.create(&pod("guest", "job").into_workload("Job"));
    let labelled = lab.kubectl(
        &[
            "label",
            "job",
            "-n",
            "guest",
            text(&job["metadata"]["name"]),
            "kubecondo.io/spot=true",
        ],
        "",
    );
    assert_mentions(&labelled.err, &["put it on the pod template"]);
}

#[test]
fn all_eight_pods_of_the_sample_spot_job_come_back_after_they_are_preempted_together() {
    let lab = Lab::new();
    let sample = fs::read_to_string(format!("{ROOT}/config/samples/41-spot-job.yaml")).unwrap();
    let sample: Vec<Value> = serde_saphyr::from_multiple(&sample).unwrap();
    let template = pod("guest", "fold")
        .cpu("500m")
        .spot()
        .on("a")
        .into_workload("Job")["spec"]["template"]
        .take();
    let job = (sample[1].clone().spec(json!({"template": null})))
        .with(json!({"metadata": {"namespace": "guest"}, "spec": {"template": template, "parallelism": 8, "completions": 8}}));
    assert_eq!(lab.apply(&job).err, "");
    lab.pods_of(&job, 8);
    let owner = lab.launch(&pod("lab-a", "owner").cpu("4"));
    lab.delete(at(&owner));
    let running = |pod: &&Value| pod["status"]["phase"] == "Running";
    until("they run again", || {
        lab.list(PODS.within("guest"))
            .iter()
            .filter(running)
            .count()
            == 8
    });
    assert!(lab.get(at(&job))["status"]["failed"].is_null());
}

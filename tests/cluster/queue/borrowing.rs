//! Pods that run at home or away, and Jobs that carry on.

use kube_condo::cluster::resource::{JOBS, USAGE_REPORTS};

use super::*;
use kube_condo::sandbox::IGNORE_SIGTERM;

const AFFINITY: &str = "kubecondo.io/affinity";
const GRACE: u32 = 2;
const NEIGHBOURS: [&str; 2] = ["lab-b", "guest"];

/// `lab-a` has the node `n0`, and each of its neighbours a node of its own name.
fn three_labs(gpus: u32) -> Lab {
    let lab = site(1, gpus, json!({}));
    for name in NEIGHBOURS {
        lab.join(&gpu_node(name, gpus));
        lab.create(&grant(name, &[name], &[name]));
        lab.ready(at(&lab.create(&pool(name, "gpus"))));
        until("its owners are queued", || {
            lab.dry_run(&pod(name, "probe"))
                .is_ok_and(|pod| is_queued(&pod))
        });
    }
    lab
}

fn on<'a>(pods: &'a [Value], node: &'a str) -> impl Iterator<Item = &'a Value> {
    pods.iter()
        .filter(move |pod| pod["spec"]["nodeName"] == node)
}

#[test]
fn a_job_of_40_spreads_over_three_labs_gives_way_to_each_and_completes() {
    let lab = three_labs(4);
    lab.set("usage.intervalSeconds=1");
    let slow = owner("sweep", 1)
        .label(AFFINITY, "borrow")
        .grace(GRACE)
        .annotate(IGNORE_SIGTERM, "true");
    let sweep = lab
        .create_as_user(&job(slow, 40).spec(json!({"backoffLimit": 1})))
        .unwrap();
    let running = lab.running_of(&sweep, 12);
    let home: Vec<_> = on(&running, "n0").cloned().collect();
    assert_eq!(home.len(), 4);

    for (node, words) in [("n0", "at home"), ("lab-b", "away from its own pool")] {
        let name = text(&on(&running, node).next().unwrap()["metadata"]["name"]);
        let explained = plugin(&lab, &format!("explain {name} -n lab-a --as lab-a"), "");
        assert_mentions(&explained.success(), &[words]);
    }
    for (namespace, class) in [("lab-a", "owner"), ("lab-b", "spot")] {
        let labels = [
            format!("pool=\"{namespace}.gpus\""),
            format!("class=\"{class}\""),
            NVIDIA_GPU.to_owned(),
        ];
        lab.wait(POOLS.at(namespace, "gpus"), "has them", |pool| {
            pool["status"]["usage"]["resources"][NVIDIA_GPU][class] == 4.0
        });

        assert_eq!(
            sample(
                &lab.metrics(),
                "condo_pool_requested",
                &labels.each_ref().map(String::as_str)
            ),
            Some(4.0)
        );
    }

    let labmate = lab.create_as_user(&labmate("labmate", 1)).unwrap();
    for name in NEIGHBOURS {
        let departures = Departures::watch(&lab);
        let owner = lab.running(&lab.create_as_user(&pod(name, "owner").gpus(4)).unwrap());
        for guest in on(&running, name) {
            // They go at once, with no notice to wait out. The benchmark `queue` has the owner's wait.
            assert_eq!(
                condition(&departures.of(guest).pod, NOTICE).unwrap()["reason"],
                "Reclaimed"
            );
        }
        lab.finish(&owner);
        lab.running_of(&sweep, 12);
    }
    for pod in &home {
        lab.assert_undisturbed(pod);
    }
    lab.delete(at(&labmate));

    until_after_restart("the Job is complete", || {
        for pod in lab.list(PODS.within("lab-a").filtered("status.phase=Running")) {
            // A Job stops backing off once a pod has succeeded, so it has to know when that was.
            let ended =
                json!({"type": "Ready", "status": "False", "lastTransitionTime": Timestamp::now()});
            let status = PODS
                .at("lab-a", text(&pod["metadata"]["name"]))
                .subresource("status");
            lab.patch(
                status,
                json!({"status": {"phase": "Succeeded", "conditions": [ended]}}),
            );
        }
        let stored = lab.get(JOBS.at("lab-a", "sweep"));
        assert!(!is(&stored, "Failed", "True"), "{stored}");
        is(&stored, "Complete", "True")
    });
    let classes = until_some("the history has every loss", || {
        let history = lab.departures_since(&sweep);
        (history.len() >= 8).then(|| {
            history
                .iter()
                .map(|one| one["class"].clone())
                .collect::<Vec<_>>()
        })
    });
    assert_eq!(classes, ["spot"; 8]);
    until("the ledger has it at home and away", || {
        let reports = lab.list(USAGE_REPORTS.all());
        let has = |pool: &str, path: &str| {
            reports.iter().any(|report| {
                report["spec"]["pool"] == pool && report["spec"].pointer(path).is_some()
            })
        };
        has("lab-a.gpus", "/groups/lab-a/owner")
            && has("lab-b.gpus", "/groups/lab-a/lent")
            && has("lab-b.gpus", "/total/offered")
    });
}

#[test]
fn a_job_that_condo_changed_is_applied_again_with_no_drift() {
    let lab = site(1, 1, json!({}));
    let early = json!({"podReplacementPolicy": "TerminatingOrFailed"});
    for (name, flags, spec, is_requeued) in [
        ("client", &[][..], json!({}), true),
        ("server", &["--server-side"], json!({}), true),
        ("client-early", &[], early.clone(), false),
        ("server-early", &["--server-side"], early, false),
    ] {
        let job = job(owner(name, 0).label(AFFINITY, "borrow"), 1).spec(spec);
        let kubectl = |verb: &str| {
            let mut command = lab.sandbox.tool("kubectl");
            let command = command
                .as_std_mut()
                .args([verb, "--as=lab-a", "-f", "-"])
                .args(flags)
                .env("PATH", std::env::var_os("PATH").unwrap());
            run(command, job.to_string().as_bytes()).success()
        };
        lab.client_as("lab-a", &[]);
        kubectl("apply");
        let first = lab.get(JOBS.at("lab-a", name));
        assert_eq!(
            first["spec"]["podFailurePolicy"].is_object(),
            is_requeued,
            "{name}"
        );
        assert_eq!(kubectl("diff"), "");
        kubectl("apply");
        assert_eq!(lab.get(JOBS.at("lab-a", name))["spec"], first["spec"]);
    }

    let nightly = lab
        .create_as_user(&owner("nightly", 0).spot().into_workload("CronJob"))
        .unwrap();
    let made = object("batch/v1", "Job", "lab-a", "made")
        .spec(nightly["spec"]["jobTemplate"]["spec"].clone());
    let controller = lab.client_as("system:serviceaccount:kube-system:cronjob-controller", &[]);
    assert!(block_on(post(&controller, &made)).unwrap()["spec"]["podFailurePolicy"].is_object());
}

#[test]
fn a_namespaces_label_makes_its_pods_guests_and_no_edit_makes_a_guest_an_owner() {
    let lab = site(1, 2, json!({}));
    lab.label_namespace("guest", json!({"kubecondo.io/spot": "true"}));
    until("it counts", || {
        lab.dry_run(&pod("guest", "probe"))
            .is_ok_and(|pod| is_queued(&pod))
    });
    assert_eq!(
        lab.launch(&pod("guest", "unlabelled").gpus(1))["spec"]["nodeName"],
        "n0"
    );

    let direct = lab
        .create_as_user(&owner("direct", 1).spot().node_name("n0"))
        .unwrap();
    let home = json!({}).annotate("kubecondo.io/queued-as", r#"{"pools":["lab-a.gpus"]}"#);
    let edited = block_on(
        lab.client_as("lab-a", &[])
            .change(at(&direct), kube::api::Patch::Merge(home)),
    );
    assert_mentions(&edited.unwrap_err().reason(), &["for Condo to write"]);
}

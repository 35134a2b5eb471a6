//! `kubectl condo run`, with a researcher's rights.

use std::process::Command;

use kube_condo::cluster::resource::{JOBS, SERVICES};

use super::*;

fn submit(lab: &Lab, flags: &str, command: &[&str]) -> Output {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    plugin
        .env("KUBECONFIG", lab.sandbox.kubeconfig())
        .args(["run", "-n", "lab-a", "--as", "lab-a", "--image", "busybox"]);
    run(plugin.args(flags.split(' ')).arg("--").args(command), b"")
}

#[test]
fn it_says_where_the_job_stands_and_keeps_odd_words_as_text() {
    let lab = site(1, 2, json!({}));
    lab.patch(
        NODES.named("n0"),
        json!({}).label("nvidia.com/gpu.product", "NVIDIA-H100"),
    );
    lab.set("maxGracePeriodSeconds=200,viewer.enabled=true");
    until("the model is known", || {
        submit(&lab, "p --model h100 --dry-run=server -o json", &[])
            .out
            .contains("NVIDIA-H100")
    });
    let words = [
        "sh",
        "-c",
        "echo $(HOME) $$ $HOME",
        "",
        "--flag=a b",
        "no",
        "1e3",
        "\"q\": {x}\n- y # é",
    ];
    let said = submit(
        &lab,
        "123 --gpus 1 --model h100 --array 0-9%3 --time 4:00:00 --borrow",
        &words,
    )
    .success();
    assert_mentions(&said, &["job.batch/123 created", "kubectl logs -f job/123"]);
    let stored = lab.get(JOBS.at("lab-a", "123"));
    let spec = &stored["spec"]["template"]["spec"];
    let mut expected = words;
    expected[2] = "echo $$(HOME) $$$ $HOME";
    assert_eq!(spec["containers"][0]["command"], json!(expected));
    assert_eq!(
        [
            &spec["terminationGracePeriodSeconds"],
            &spec["activeDeadlineSeconds"],
            &stored["spec"]["completions"]
        ],
        [200, 14400, 10]
    );
    lab.waits("Job/123", "Resources");
    assert_mentions(
        &submit(&lab, "late --gpus 1", &[]).success(),
        &["kubectl logs"],
    );

    let yaml = submit(&lab, "no --dry-run -o yaml", &words).success();
    run(
        lab.sandbox
            .tool("kubectl")
            .as_std_mut()
            .args(["create", "-f", "-"]),
        yaml.as_bytes(),
    )
    .success();
    assert_eq!(
        lab.get(JOBS.at("lab-a", "no"))["spec"]["template"]["spec"]["containers"][0]["command"],
        json!(expected)
    );

    for (flags, words) in [
        ("123", "there is a Job 123 already"),
        ("Train", "lowercase"),
        ("a;b", "lowercase"),
        ("1st --nodes 2", "begin with a letter"),
        ("p --array 1-100", "write 0-99"),
        ("p --array 0-9%0", "1 or more"),
        ("p --array 0-100000", "at most 100000"),
        ("p --memory 4000", "with its unit"),
        ("p --volume data", "data:/data"),
        ("p --model a100", "the site has NVIDIA-H100"),
        ("p --borrow --spot", "cannot be used with"),
    ] {
        let ran = submit(&lab, flags, &[]);
        assert_eq!(ran.code, 2, "{flags}");
        assert_mentions(&ran.err, &[words]);
    }
}

#[test]
fn a_gang_gets_a_service_that_goes_with_it_or_is_not_run() {
    let lab = site(2, 1, json!({}));
    submit(&lab, "ddp --nodes 2 --gpus 1", &["torchrun"]).success();
    until("both run", || {
        lab.list(PODS.within("lab-a").filtered("status.phase=Running"))
            .len()
            == 2
    });
    let uid = lab.get(JOBS.at("lab-a", "ddp"))["metadata"]["uid"].clone();
    assert_eq!(
        lab.get(SERVICES.at("lab-a", "ddp"))["metadata"]["ownerReferences"][0]["uid"],
        uid
    );

    let taken = json!({"metadata": {"name": "taken"}, "spec": {"clusterIP": "None"}});
    block_on(lab.client().add(SERVICES.within("lab-a"), &taken)).unwrap();
    assert_mentions(
        &submit(&lab, "taken --nodes 2", &[]).err,
        &["choose another name"],
    );
    assert!(lab.get(JOBS.at("lab-a", "taken")).is_null());
    for name in ["taken", "ddp"] {
        lab.delete(SERVICES.at("lab-a", name));
    }
}

//! The manual's first pages, pasted into a shell one after another, each with its reader's rights.

use std::{fs, process::Command};

use crate::lab::*;

/// The page's shell examples, except those that start the sandbox or install on a real cluster.
fn examples(page: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{ROOT}/docs/start/{page}.md")).unwrap();
    let sections = text
        .split("\n##")
        .filter(|section| !section.starts_with("# On your cluster"));
    sections
        .flat_map(|section| section.split("```sh\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .filter(|example| !example.starts_with("cargo run"))
        .collect()
}

/// Returns what it printed. A reader types more slowly than this, so it may take a few tries.
fn paste(lab: &Lab, user: Option<&str>, example: &str) -> String {
    let dir = lab.sandbox.dir().display().to_string();
    let as_user = user.map_or_else(String::new, |user| {
                // What follows `--` is not for kubectl.
        format!(r#"kubectl() {{ local n=$#; [[ $2 != run ]] || n=2; command kubectl "${{@:1:n}}" --as {user} "${{@:n+1}}"; }}"#)
    });
    let script = format!(
        "export KUBECONFIG=/tmp/box/kubeconfig PATH=/tmp/box/bin:$PATH\n{as_user}\n{example}"
    );
    until_some(example, || {
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", &script.replace("/tmp/box", &dir)]);
        let output = run(shell.current_dir(ROOT).env("HOME", &dir), b"");
        println!("$ {example}{}{}", output.out, output.err);
        (output.code == 0).then_some(output.out)
    })
}

#[test]
fn each_roles_first_page_works_as_written() {
    let lab = Lab::empty();
    lab.spoil();
    for example in examples("admin") {
        paste(&lab, None, &example);
    }
    lab.wait_taints("gpu-1", &["kubecondo.io/pool=unclaimed:NoSchedule"]);

    for example in examples("leader") {
        paste(&lab, Some("leader"), &example);
        if example.contains("kind: Job") {
            until("four pods are on the pool, and two elsewhere", || {
                let pods = lab.list(PODS.within("vision"));
                let nodes = pods
                    .iter()
                    .filter_map(|pod| pod["spec"]["nodeName"].as_str());
                let (own, shared): (Vec<_>, Vec<_>) = nodes.partition(|node| *node == "gpu-1");
                (own.len(), shared.len()) == (4, 2)
            });
        }
    }

    let binding = "kubectl -n chemistry create rolebinding guest --clusterrole=edit --user=guest";
    paste(&lab, None, binding);
    until("the model is on offer", || {
        paste(&lab, None, "kubectl condo free").contains("NVIDIA-L40S")
    });
    let printed: String = (examples("guest").iter())
        .map(|example| paste(&lab, Some("guest"), example))
        .collect();
    assert_mentions(&printed, &["vision.gpus", "NVIDIA-L40S"]);
    let guest = lab.get(PODS.at("chemistry", "guest"));
    assert_eq!(guest["spec"]["nodeName"], "gpu-1");
}

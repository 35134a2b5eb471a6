//! `condo-sandbox` as a user runs it.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use kube_condo::sandbox::fetch;
use rustix::process::{Pid, Signal, test_kill_process};

use crate::lab::*;

fn sandbox(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_condo-sandbox"));
    command
        .args(arguments)
        .env_remove("CARGO")
        .env("KUBECONFIG", "/must/not/be/read");
    command
}

#[test]
fn the_demo_plays_to_its_end_and_leaves_a_site_with_a_board() {
    let mut demo = sandbox(&["demo", "--keep"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut story = String::new();
    let address = (BufReader::new(demo.stdout.take().unwrap()).lines()).find_map(|line| {
        let line = line.unwrap();
        story += &line;
        line.strip_prefix("The board is at ").map(str::to_owned)
    });
    let page = address.and_then(|address| block_on(fetch(format!("{address}lending"))).ok());
    signal(demo.id(), Signal::INT);
    assert!(demo.wait().unwrap().success(), "{story}");
    assert_mentions(&page.unwrap(), &["Sample data", "astro"]);
    assert_mentions(
        &story,
        &[
            "the guest has left, and the owner runs",
            "only the 2 shared ones are taken off",
            "was first in line",
            "both run on gpu-1",
            "1 pod started as a guest: gpu-2",
            "the Job has carried on",
            "Done in",
        ],
    );
}

#[test]
fn up_serves_stops_and_starts_components_and_leaves_no_process_even_when_killed() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path().to_str().unwrap();
    let mut up = sandbox(&["up", "--dir", dir, "--set", "spotPriority=-7"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(
        BufReader::new(up.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "ready"
    );
    let mut kubectl = Command::new(format!("{dir}/bin/kubectl"));
    kubectl
        .env("KUBECONFIG", format!("{dir}/kubeconfig"))
        .env("HOME", dir);
    assert_eq!(
        run(
            kubectl.args(["get", "pc", "spot-low-priority", "-o=jsonpath={.value}"]),
            b""
        )
        .out,
        "-7"
    );
    assert_mentions(
        &run(&mut sandbox(&["up", "--dir", dir]), b"").err,
        &["a sandbox is running"],
    );

    let operator = || {
        let description: Value =
            serde_json::from_slice(&fs::read(format!("{dir}/sandbox.json")).unwrap()).unwrap();
        Pid::from_raw(
            description["operatorPid"]
                .as_i64()
                .unwrap()
                .try_into()
                .unwrap(),
        )
        .unwrap()
    };
    let first = operator();
    for verb in ["stop", "start"] {
        assert_eq!(
            run(&mut sandbox(&[verb, "operator", "--dir", dir]), b"").code,
            0
        );
    }
    assert!(test_kill_process(first).is_err() && test_kill_process(operator()).is_ok());

    up.kill().unwrap();
    up.wait().unwrap();
    until("no process names the folder", || {
        !run(Command::new("ps").args(["-A", "-ww", "-o", "args="]), b"")
            .out
            .contains(dir)
    });
    assert_mentions(
        &run(&mut sandbox(&["stop", "operator", "--dir", dir]), b"").err,
        &["no sandbox is running"],
    );
}

#[test]
fn missing_binaries_and_unknown_versions_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let empty = run(
        sandbox(&["fetch"]).env("CONDO_SANDBOX_BIN", folder.path()),
        b"",
    );
    assert_mentions(&empty.err, &["lacks etcd, kube-apiserver", "unset it"]);
    let unknown = run(
        sandbox(&["fetch", "--kubernetes", "1.3"]).env_remove("CONDO_SANDBOX_BIN"),
        b"",
    );
    assert_mentions(&unknown.err, &["there is no Kubernetes 1.3;", "1.30.3"]);
}

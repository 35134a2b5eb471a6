//! `status` and `free`.

use std::fs;

use insta::assert_snapshot;

use super::{busy_lab, plugin, transcript};
use crate::lab::*;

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

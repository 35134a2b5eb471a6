//! The commands that change pools and grants.

use insta::assert_snapshot;

use super::{plugin, transcript};
use crate::lab::*;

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
    let granting = transcript(&lab, &commands[..2], &Value::Null);
    lab.ready(grant_a());
    assert_snapshot!(granting + &transcript(&lab, &commands[2..], &Value::Null));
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

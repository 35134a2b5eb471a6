//! Leaving Condo's classes out of existing quotas.

use kube_condo::advice::quota::rescope;
use serde_json::{Value, json};

use crate::objects::*;

/// The new spec, and that of the part which is split off.
fn changed(spec: &Value) -> Option<(Value, Value)> {
    let quota =
        serde_json::from_value(object("v1", "ResourceQuota", "lab", "q").spec(spec.clone()))
            .unwrap();
    let change = rescope(
        &quota,
        &["x", "y"],
        &["back"],
        &kube_condo::index::Devices::default(),
    )?;
    Some((json!(change.spec), json!(change.rest)["spec"].take()))
}

fn scope(operator: &str, values: &[&str]) -> Value {
    json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}})
}

#[test]
fn what_cannot_take_the_scope_is_split_off_and_a_second_run_changes_nothing() {
    let scoped =
        json!({"hard": {"cpu": "1", "limits.memory": "1Gi", "requests.nvidia.com/gpu": "4"}});
    let rest = json!({"hard": {
                "pods": "9", "requests.storage": "1Ti", "persistentvolumeclaims": "3",
        "requests.ephemeral-storage": "1Gi",
        "requests.hugepages-2Mi": "1Gi",
        "count/jobs.batch": "5",
        "fast.storageclass.storage.k8s.io/requests.storage": "1Ti",
        "gpu.example.org.deviceclass.resource.k8s.io/devices": "2",
    }});
    let (spec, split) = changed(&scoped.clone().with(rest.clone())).unwrap();
    assert_eq!(
        (&spec, &split),
        (&scoped.with(scope("NotIn", &["x", "y"])), &rest)
    );
    assert_eq!([changed(&spec), changed(&split)], [None, None]);
}

#[test]
fn a_limit_on_the_count_goes_on_counting_every_pod_and_one_that_was_scoped_is_restored() {
    let (count, cpu) = (
        json!({"hard": {"pods": "5"}}),
        json!({"hard": {"cpu": "1"}}),
    );
    assert_eq!(changed(&count), None);
    let scoped = count.clone().with(scope("NotIn", &["x", "y"]));
    assert_eq!(changed(&scoped), Some((count.clone(), Value::Null)));
    let both = scoped.with(cpu.clone());
    assert_eq!(
        changed(&both),
        Some((cpu.with(scope("NotIn", &["x", "y"])), count))
    );
}

#[test]
fn a_quotas_own_scopes_are_kept() {
    let cpu = || json!({"hard": {"cpu": "1"}, "scopes": ["NotTerminating"]});
    assert_eq!(changed(&cpu().with(scope("In", &["x"]))), None);
    let (spec, _) = changed(&cpu().with(scope("NotIn", &["z", "back", "y"]))).unwrap();
    assert_eq!(spec, cpu().with(scope("NotIn", &["z", "y", "x"])));
    let (spec, _) = changed(&cpu().with(scope("Exists", &[]))).unwrap();
    assert_eq!(items(&spec["scopeSelector"]["matchExpressions"]).len(), 2);
}

//! Builders for DRA objects, after NVIDIA's driver: whole GPUs and MIG slices are two classes.

#![allow(dead_code, reason = "each test crate uses its own share")]

use serde_json::{Value, json};

use super::objects::*;

const VERSION: &str = "resource.k8s.io/v1";
pub const DRIVER: &str = "gpu.example.org";
pub const GPU: &str = "gpu.example.org";
pub const MIG: &str = "mig.example.org";

pub fn cel(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

/// Its name begins with the `type` of its devices.
pub fn device_class(name: &str) -> Value {
    let kind = &name[..3];
    let selectors = cel(&format!(
        "device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{kind}'"
    ));
    object(VERSION, "DeviceClass", "", name).spec(json!({"selectors": selectors}))
}

pub fn device(index: usize, kind: &str, gibibytes: u32) -> Value {
    json!({
        "name": format!("d{index}"),
        "attributes": {"type": {"string": kind}, "numa": {"int": index / 2}},
        "capacity": {"memory": {"value": format!("{gibibytes}Gi")}},
    })
}

pub fn slice(node: &str, devices: impl IntoIterator<Item = Value>) -> Value {
    object(VERSION, "ResourceSlice", "", node).spec(json!({
        "driver": DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": Value::from_iter(devices),
    }))
}

pub fn gpus(node: &str, count: usize) -> Value {
    slice(node, (0..count).map(|index| device(index, "gpu", 40)))
}

/// A request, which is named after its class.
pub fn wants(class: &str, count: usize) -> Value {
    json!({"name": class[..3], "exactly": {"deviceClassName": class, "count": count}})
}

pub fn at_least(request: Value, gibibytes: u32) -> Value {
    let expression =
        format!("device.capacity['{DRIVER}'].memory.compareTo(quantity('{gibibytes}Gi')) >= 0");
    request.with(json!({"exactly": {"selectors": cel(&expression)}}))
}

pub fn claim(namespace: &str, name: &str, requests: &[Value]) -> Value {
    object(VERSION, "ResourceClaim", namespace, name)
        .spec(json!({"devices": {"requests": requests}}))
}

pub fn claim_template(namespace: &str, name: &str, requests: &[Value]) -> Value {
    object(VERSION, "ResourceClaimTemplate", namespace, name)
        .spec(json!({"spec": {"devices": {"requests": requests}}}))
}

/// The pod, with this claim or template.
pub fn using(pod: Value, source: &Value) -> Value {
    let field = if source["kind"] == "ResourceClaim" {
        "resourceClaimName"
    } else {
        "resourceClaimTemplateName"
    };
    pod.spec(json!({"resourceClaims": [{"name": "devices", field: source["metadata"]["name"]}]}))
}

/// The status that the scheduler gives a claim for GPUs.
pub fn allocation(node: &str, devices: &[usize], pods: &[&Value]) -> Value {
    let results = devices.iter().map(|index| json!({"request": "gpu", "driver": DRIVER, "pool": node, "device": format!("d{index}")}));
    let users = pods.iter().map(|pod| json!({"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}));
    json!({"status": {
        "allocation": {
            "devices": {"results": results.collect::<Value>()},
            "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [one_of("metadata.name", &[node])]}]},
        },
        "reservedFor": users.collect::<Value>(),
    }})
}

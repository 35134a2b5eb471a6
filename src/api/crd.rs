use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    CapacityReport, DedicatedNodePool, DepartureReport, NodeGrant, QueueReport, UsageReport,
    UserReport,
};

/// The CustomResourceDefinitions as JSON, by their plural names.
pub fn definitions() -> [(&'static str, Value); 7] {
    let mut pool = finish(json!(DedicatedNodePool::crd()));
    let root = schema(&mut pool);
    root["properties"]["spec"]["default"] = json!({});
    if let Some(root) = root.as_object_mut() {
        root.remove("required");
    }
    // The name is half of the pool's id, which has to be a label value with one dot.
    root["x-kubernetes-validations"] = json!([{
        "rule": "size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')",
        "message": "metadata.name must be a DNS label: at most 63 characters, and no dot",
    }]);
    [
        ("dedicatednodepools", pool),
        ("nodegrants", finish(json!(NodeGrant::crd()))),
        ("usagereports", report(json!(UsageReport::crd()))),
        ("departurereports", report(json!(DepartureReport::crd()))),
        ("capacityreports", report(json!(CapacityReport::crd()))),
        ("queuereports", report(json!(QueueReport::crd()))),
        ("userreports", report(json!(UserReport::crd()))),
    ]
}

fn report(mut crd: Value) -> Value {
    // The API server would otherwise list each key again in the managed fields.
    schema(&mut crd)["properties"]["spec"]["x-kubernetes-map-type"] = json!("atomic");
    crd
}

fn finish(mut crd: Value) -> Value {
    // Without it, Flux and other kstatus readers take a new object with no status to be healthy.
    schema(&mut crd)["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

fn schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

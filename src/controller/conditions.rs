//! Writes a condition to a pod's status.

use kube::api::Patch;
use serde_json::{Value, json};

use crate::{
    cluster::{Client, Result},
    model::Pod,
};

/// The status subresource takes annotations too, so both change in one write.
pub async fn set_condition(
    client: &Client,
    pod: &Pod,
    condition: Value,
    annotations: Value,
) -> Result<()> {
    let patch = json!({
        "metadata": {"uid": pod.uid, "annotations": annotations},
        "status": {"conditions": [condition]},
    });
    let target = pod.target().subresource("status");
    client.change(target, Patch::Strategic(patch)).await
}

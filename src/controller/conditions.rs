//! Writes a condition to a pod's status.

use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    cluster::{Client, Result},
    model::{Pod, resource::PODS},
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
    let target = PODS
        .at(&pod.key.namespace, &pod.key.name)
        .subresource("status");
    (client.patch::<IgnoredAny>(target, &Patch::Strategic(patch)))
        .await
        .map(drop)
}

//! Keeps the ResourceQuotas that hold what is left of others.

use std::time::Duration;

use kube::api::{DeleteParams, Patch};
use serde_json::{Value, json};

use crate::{
    cluster::{
        NAME, Result,
        resource::{MUTATING_WEBHOOKS, QUOTAS},
    },
    controller::{Context, unless_gone},
    model::{MANAGED_BY, ObjectKey},
    policy::queue::QuotaStep,
};

const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn write(cx: &Context, steps: &[QuotaStep]) -> Result<()> {
    let written = futures::future::join_all(steps.iter().map(|step| take(cx, step))).await;
    written.into_iter().collect()
}

/// Kubernetes deletes a remainder along with the chart's webhooks, and so at an uninstall.
async fn owners(cx: &Context) -> Result<Value> {
    let mut stored = cx.queue.installation.lock().await;
    if stored.is_none() {
        let found: Vec<Value> = cx.client.list(MUTATING_WEBHOOKS.named(NAME)).await?;
        *stored = found.first().map(|webhooks| {
            json!([{
                "apiVersion": MUTATING_WEBHOOKS.api_version(),
                "kind": "MutatingWebhookConfiguration",
                "name": NAME,
                "uid": webhooks["metadata"]["uid"],
            }])
        });
    }
    Ok(stored.clone().unwrap_or_default())
}

async fn take(cx: &Context, step: &QuotaStep) -> Result<()> {
    let (key, wanted) = match step {
        QuotaStep::Keep(key, spec) => (key, Some(spec)),
        QuotaStep::Delete(key) => (key, None),
    };
    let (target, before) = (QUOTAS.at(&key.namespace, &key.name), cached(cx, key));
    let written = match wanted {
        Some(spec) => {
            let metadata = json!({"name": key.name, "labels": {MANAGED_BY.0: MANAGED_BY.1}, "ownerReferences": owners(cx).await?});
            let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec});
            cx.client.change(target, Patch::Apply(quota)).await
        }
        None => unless_gone(cx.client.delete(target, &DeleteParams::default()).await),
    };
    match written {
        Err(error) if error.is_namespace_gone() => return Ok(()),
        other => other?,
    }
    // A round that still saw the lower remainder would take it to be in force.
    let is_seen = async {
        while cached(cx, key) == before {
            tokio::time::sleep(POLL).await;
        }
    };
    let _ = tokio::time::timeout(PATIENCE, is_seen).await;
    Ok(())
}

fn cached(cx: &Context, key: &ObjectKey) -> Option<k8s_openapi::api::core::v1::ResourceQuotaSpec> {
    cx.cache
        .read()
        .quotas
        .get(key)
        .map(|quota| quota.spec.clone())
}

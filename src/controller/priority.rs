//! Keeps the spot PriorityClass.

use serde::de::IgnoredAny;
use serde_json::json;
use tracing::info;

use super::{Context, Outcome};
use crate::{
    api::keys::SPOT_PRIORITY_CLASS,
    cluster::{by_uid, resource::PRIORITY_CLASSES},
    model::MANAGED_BY,
    policy::{PriorityStep, plan_priority_class},
};

pub async fn reconcile(cx: &Context) -> Outcome {
    let step = plan_priority_class(&cx.cache.read().rules);
    let result = match step {
        None => return Ok(None),
        Some(PriorityStep::Delete { uid }) => {
            cx.client
                .delete(PRIORITY_CLASSES.named(SPOT_PRIORITY_CLASS), &by_uid(&uid))
                .await
        }
        Some(PriorityStep::Create { value }) => {
            let class = json!({
                "metadata": {"name": SPOT_PRIORITY_CLASS, "labels": {MANAGED_BY.0: MANAGED_BY.1}},
                "value": value,
                "preemptionPolicy": "Never",
                "description": "Spot pods: they borrow idle nodes, and any other pod may preempt them.",
            });
            let created = cx
                .client
                .create::<IgnoredAny>(PRIORITY_CLASSES.all(), &class)
                .await;
            created.map(|_| {
                info!(value, "created the PriorityClass {SPOT_PRIORITY_CLASS}");
                // On this process's first look, a missing class means a new install and not drift.
                if cx
                    .metrics
                    .reconciles
                    .with_label_values(&["priority_class"])
                    .get()
                    > 0.0
                {
                    cx.metrics
                        .drift_repairs
                        .with_label_values(&["priority_class"])
                        .inc();
                }
            })
        }
    };
    match result {
        // The cache is behind, and its next event brings another look.
        Err(error) if error.is_outdated() => Ok(None),
        other => other.map(|()| None),
    }
}

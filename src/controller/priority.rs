//! Keeps Condo's PriorityClasses.

use std::sync::Arc;

use serde_json::json;
use tracing::info;

use super::{Context, Outcome};
use crate::{
    cluster::{Result, by_uid, resource::PRIORITY_CLASSES},
    model::MANAGED_BY,
    policy::{ManagedClass, PriorityStep, plan_priority_classes},
};

pub async fn reconcile(cx: Arc<Context>, (): ()) -> Outcome {
    let steps = plan_priority_classes(&cx.cache.read().rules);
    let mut outcome = Ok(None);
    for (class, step) in steps {
        let result = match step {
            PriorityStep::Delete { uid } => {
                let target = PRIORITY_CLASSES.named(class.name());
                cx.client.delete(target, &by_uid(&uid)).await
            }
            PriorityStep::Create { value } => create(&cx, class, value).await,
        };
        // If the cache is behind, its next event brings another look.
        if let Some(error) = result.err().filter(|error| !error.is_outdated()) {
            outcome = Err(error);
        }
    }
    outcome
}

async fn create(cx: &Context, class: ManagedClass, value: i32) -> Result<()> {
    let description = match class {
        ManagedClass::Spot | ManagedClass::Earned => {
            "Spot pods: they borrow idle nodes, and any other pod may preempt them."
        }
        ManagedClass::Owner(_) => {
            "Pods that are confined to their group's own nodes. Condo gives them this class."
        }
    };
    let object = json!({
        "metadata": {"name": class.name(), "labels": {MANAGED_BY.0: MANAGED_BY.1}},
        "value": value,
        "preemptionPolicy": class.preemption_policy(),
        "description": description,
    });
    cx.client.add(PRIORITY_CLASSES.all(), &object).await?;
    info!(value, "created the PriorityClass {}", class.name());
    // On this process's first look, a missing class means a new install and not drift. The others
    // come and go with their settings.
    let (metrics, labels) = (&cx.metrics, ["priority_class"]);
    if class == ManagedClass::Spot && metrics.reconciles.with_label_values(&labels).get() > 0.0 {
        metrics.note_repair("priority_class");
    }
    Ok(())
}

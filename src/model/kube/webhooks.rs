use std::collections::BTreeSet;

use serde::Deserialize;

use crate::model::{NAMESPACE_LABEL, Operator, Requirement};

/// The webhook entry whose namespace selector the operator keeps.
pub const OWNER_WEBHOOK: &str = "pod-owner.kubecondo.io";

/// The namespaces whose pods the mutating webhook configuration sends to Condo for steering.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct SteeredNamespaces(pub BTreeSet<String>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    webhooks: Vec<WireWebhook>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireWebhook {
    name: String,
    namespace_selector: WireSelector,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSelector {
    match_expressions: Vec<Requirement>,
}

impl From<Wire> for SteeredNamespaces {
    fn from(wire: Wire) -> Self {
        let namespaces = (wire.webhooks.into_iter())
            .filter(|entry| entry.name == OWNER_WEBHOOK)
            .flat_map(|entry| entry.namespace_selector.match_expressions)
            .filter(|requirement| {
                requirement.key == NAMESPACE_LABEL && requirement.operator == Operator::In
            })
            .flat_map(|requirement| requirement.values);
        Self(namespaces.collect())
    }
}

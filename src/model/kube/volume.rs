use serde::Deserialize;

use super::manifest::NodeTerms;
use crate::model::{Labels, Name, NodeConstraint, ObjectKey};

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Volume {
    pub name: Name,
    /// The claim that it is bound to.
    pub claim: Option<ObjectKey>,
    pub nodes: NodeConstraint,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireName,
    spec: WireSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireName {
    namespace: Name,
    name: Name,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSpec {
    claim_ref: Option<WireName>,
    node_affinity: WireAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireAffinity {
    required: NodeTerms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus {
    phase: String,
}

impl From<Wire> for Volume {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        // A released volume still names its old claim, whose name may be in use again.
        let claim = spec
            .claim_ref
            .filter(|_| !matches!(&*status.phase, "Released" | "Failed"));
        Self {
            name: metadata.name,
            claim: claim.map(|WireName { namespace, name }| ObjectKey { namespace, name }),
            nodes: NodeConstraint::new(
                &Labels::new(),
                &spec.node_affinity.required.node_selector_terms,
            ),
        }
    }
}

use serde::Deserialize;

use super::manifest::NodeTerms;
use crate::model::{
    Labels, Name, NodeConstraint, ObjectKey,
    values::wire::{Identity, Object},
};

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Volume {
    pub name: Name,
    /// The claim that it is bound to.
    pub claim: Option<ObjectKey>,
    pub nodes: NodeConstraint,
}

type Wire = Object<WireSpec, WireStatus>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireSpec {
    claim_ref: Option<Identity>,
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
    fn from(wire: Wire) -> Self {
        // A released volume still names its old claim, whose name may be in use again.
        let is_held = !matches!(&*wire.status.phase, "Released" | "Failed");
        let terms = &wire.spec.node_affinity.required.node_selector_terms;
        Self {
            name: wire.metadata.name,
            claim: (wire.spec.claim_ref.filter(|_| is_held)).map(|claim| claim.key()),
            nodes: NodeConstraint::new(&Labels::new(), terms),
        }
    }
}

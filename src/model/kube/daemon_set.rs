use serde::Deserialize;

use crate::model::{Manifest, NodeConstraint, ObjectKey, Pod, Taint, Toleration};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct DaemonSet {
    pub key: ObjectKey,
    pub uid: String,
    /// It is being deleted, so its controller manages no pods. A finalizer can keep it so for ever.
    deleting: bool,
    /// Whether its template has a spot class.
    pub is_of_guests: bool,
    /// Whether the cache has dropped some of its tolerations or its node affinity, for their size.
    pub is_abridged: bool,
    pub tolerations: Vec<Toleration>,
    pub nodes: NodeConstraint,
}

impl DaemonSet {
    /// Whether it made this pod, and still manages it.
    pub fn made(&self, pod: &Pod) -> bool {
        !self.deleting && pod.spec.daemon_set.iter().any(|(_, uid)| *uid == self.uid)
    }

    /// The DaemonSet controller adds tolerations for the taints that report a node's health.
    pub fn is_repelled_by(&self, taint: &Taint) -> bool {
        !taint.is_node_condition() && taint.repels(&self.tolerations)
    }
}

type Wire = crate::model::values::wire::Object<WireSpec>;

#[derive(Default, Deserialize)]
struct WireSpec {
    template: Manifest,
}

impl From<Wire> for DaemonSet {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        Self {
            key: metadata.key(),
            uid: metadata.uid,
            deleting: metadata.deletion_timestamp.is_some(),
            is_of_guests: spec.template.spec.has_spot_class(),
            is_abridged: false,
            nodes: spec.template.spec.node_constraint(),
            tolerations: spec.template.spec.tolerations.unwrap_or_default(),
        }
    }
}

//! What Condo reads of the metadata of a pod or template.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::model::Labels;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub labels: Labels,
    pub annotations: Annotations,
    pub owner_references: Vec<OwnerReference>,
    pub(super) managed_fields: Vec<FieldManager>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Annotations {
    /// Whether the object has the field at all, which a patch has to know.
    #[serde(skip, default = "was_read")]
    pub are_present: bool,
    #[serde(rename = "kubecondo.io/evict-at")]
    pub evict_at: Option<Box<str>>,
    #[serde(rename = "kubecondo.io/placement")]
    placement: Option<Box<str>>,
    #[serde(rename = "kubecondo.io/ticket")]
    ticket: Option<Box<str>>,
    /// Only the label of this name counts.
    #[serde(rename = "kubecondo.io/spot")]
    pub spot: Option<IgnoredAny>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<String>,
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<IgnoredAny>,
    #[serde(rename = "meta.helm.sh/release-name")]
    helm_release: Option<IgnoredAny>,
}

fn was_read() -> bool {
    true
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct FieldManager {
    operation: String,
}

/// What `Overflow` decided for a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Pool,
    Shared,
}

/// Marks a pod that has no UID yet, so that the webhook knows it again in the watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{_0:08x}")]
pub struct Ticket(pub u32);

impl Metadata {
    /// Its controller, as `Kind/name`. People know a Deployment's ReplicaSet by the Deployment.
    pub(super) fn workload(&self) -> Option<String> {
        let owner = self.owner_references.iter().find(|one| one.controller)?;
        let hash = (self.labels.get("pod-template-hash")).filter(|_| owner.kind == "ReplicaSet");
        let deployment =
            hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-'));
        Some(match deployment {
            Some(name) => format!("Deployment/{name}"),
            None => format!("{}/{}", owner.kind, owner.name),
        })
    }

    /// Whether it comes from a tool that will send the same manifest again.
    pub fn is_applied(&self) -> bool {
        self.annotations.last_applied.is_some()
            || self.annotations.helm_release.is_some()
            || (self.managed_fields.iter()).any(|manager| manager.operation == "Apply")
    }
}

impl Annotations {
    pub fn place(&self) -> Option<Place> {
        let text = self.placement.as_deref()?;
        [Place::Pool, Place::Shared]
            .into_iter()
            .find(|place| place.as_str() == text)
    }

    pub(super) fn ticket(&self) -> Option<Ticket> {
        u32::from_str_radix(self.ticket.as_ref()?, 16)
            .ok()
            .map(Ticket)
    }
}

impl OwnerReference {
    pub fn is_controlling_daemon_set(&self) -> bool {
        self.controller && self.kind == "DaemonSet"
    }
}

impl Place {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pool => "pool",
            Self::Shared => "shared",
        }
    }
}

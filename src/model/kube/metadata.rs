//! What Condo reads of the metadata of a pod or template.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    api::keys::{GANG_LABEL, GANG_SIZE_LABEL},
    model::{Gang, Intent, Labels, Place},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub resource_version: String,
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
    #[serde(rename = "kubecondo.io/user")]
    pub user: Option<Box<str>>,
    #[serde(rename = "kubecondo.io/queued-as")]
    pub(super) intent: Option<Box<str>>,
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

impl Metadata {
    pub fn gang(&self) -> Option<Gang> {
        let size = Gang::parse_size(self.labels.get(GANG_SIZE_LABEL)?);
        let label = self.labels.get(GANG_LABEL);
        let controller =
            (self.owner_references.iter()).find(|owner| owner.controller && owner.uid.len() <= 64);
        let id = label
            .cloned()
            .or_else(|| Some(controller?.uid.as_str().into()));
        (size != Some(1)).then(|| Gang {
            size: size.filter(|_| id.is_some()),
            id: id.unwrap_or_default(),
            is_named: label.is_some(),
        })
    }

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
        Place::named(self.placement.as_deref()?)
    }

    pub fn intent(&self) -> Option<Intent> {
        serde_json::from_str(self.intent.as_deref()?).ok()
    }
}

impl OwnerReference {
    pub fn is_controlling_daemon_set(&self) -> bool {
        self.controller && self.kind == "DaemonSet"
    }
}

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{Error as _, IgnoredAny},
};
use serde_json::{Value, json, value::RawValue};

use crate::{
    api::keys::{CLOSED_TAINT, NODE_DIGEST_LABEL, NODE_GRANTED_LABEL, NODE_POOL_LABEL, POOL_TAINT},
    model::{Holder, Labels, Name, NodeSet, Record, Resources, Taint, gpu, json::items},
};

/// A kubelet can invent resource names.
const MAX_GPU_RESOURCES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about a node"
)]
pub struct Node {
    pub name: Name,
    pub uid: String,
    pub resource_version: String,
    pub created: Timestamp,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// Only the GPU resources that are not simply so many whole cards.
    pub odd_gpus: Box<[OddGpus]>,
    pub ready: bool,
    pub cordoned: bool,
    /// The last record that could be believed. The cache keeps it if somebody damages the annotation.
    pub record: Option<Record>,
    /// Whether `record` is what the node carries now.
    pub record_intact: bool,
    /// Whether the record's annotation is there at all.
    pub annotated: bool,
    /// Until it has a record: the labels that may have been written after it registered.
    pub late_labels: Vec<String>,
    /// Set if the node could be read only in part. It holds the taints that could not be read,
    /// which go back unchanged in every write.
    pub unread_taints: Option<Vec<Value>>,
    /// Whether a preview made it up, so that nothing is known of its size.
    pub is_assumed: bool,
    /// Set only by the plugin, for a user who may not list other people's pods.
    pub unseen: Option<Box<Unseen>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OddGpus {
    pub resource: Name,
    /// How much of a card each is.
    fraction: f64,
    /// How many the node has, and cannot hand out.
    pub failed: usize,
}

/// What the pods on a node that are not in the snapshot hold together, with their number as `pods`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unseen {
    pub guests: Resources,
    /// All other pods.
    pub lasting: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Ready,
    Cordoned,
    Offline,
}

impl Node {
    pub const OWN_LABELS: [&str; 3] = [NODE_POOL_LABEL, NODE_GRANTED_LABEL, NODE_DIGEST_LABEL];

    /// One that has not joined, and of which nothing else is known.
    pub fn named(name: &Name) -> Self {
        Self {
            name: name.clone(),
            ..Self::default()
        }
    }

    /// A node that cannot be read whole is read as far as it takes to mark it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        if let Ok(wire) = serde_json::from_str::<Wire>(json) {
            return Ok(wire.into());
        }
        let whole: Value = serde_json::from_str(json)?;
        let fields = "name uid resourceVersion creationTimestamp labels annotations".split(' ');
        let metadata: Value = fields
            .filter_map(|field| Some((field, whole["metadata"].get(field)?.clone())))
            .collect();
        let (taints, unread): (Vec<_>, Vec<_>) = items(&whole["spec"]["taints"])
            .cloned()
            .partition(|taint| Taint::deserialize(taint).is_ok());
        let wire = Wire::deserialize(json!({"metadata": metadata, "spec": {"taints": taints}}))?;
        Ok(Self {
            unread_taints: Some(unread),
            ..wire.into()
        })
    }

    /// All the taints to write, if those that Condo could read are to be `readable`.
    pub fn taints_to_write(&self, readable: &[Taint]) -> Vec<Value> {
        let unread = self.unread_taints.iter().flatten().cloned();
        let readable = readable.iter().map(|taint| json!(taint));
        readable.chain(unread).collect()
    }

    /// Whether it is a worker that has none of Condo's marks.
    pub fn is_shared(&self) -> bool {
        !self.is_control_plane()
            && self.last_holder().is_none()
            && !self.taints.iter().any(|taint| taint.key == POOL_TAINT)
    }

    /// How much of a card one unit of a GPU resource is here.
    pub fn card_fraction(&self, resource: &str) -> f64 {
        let odd = self.odd_gpus.iter().find(|odd| odd.resource == resource);
        odd.map_or(1.0, |odd| odd.fraction)
    }

    /// In the scheduler's units. A node that is offline cannot tell.
    pub fn failed_gpus(&self) -> impl Iterator<Item = &OddGpus> {
        self.odd_gpus
            .iter()
            .filter(|odd| self.ready && odd.failed > 0)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(Name::as_str)
    }

    /// This goes by labels alone, because a kubelet can register with any taint, but not with these labels.
    pub fn is_control_plane(&self) -> bool {
        self.labels
            .contains_key("node-role.kubernetes.io/control-plane")
            || self.labels.contains_key("node-role.kubernetes.io/master")
    }

    pub fn state(&self) -> NodeState {
        match (self.ready, self.cordoned) {
            (false, _) => NodeState::Offline,
            (true, true) => NodeState::Cordoned,
            (true, false) => NodeState::Ready,
        }
    }

    /// Who had the node when it was last marked.
    pub fn last_holder(&self) -> Option<Holder> {
        match &self.record {
            Some(record) => Some(record.holder.clone()),
            None => self
                .label(NODE_POOL_LABEL)
                .map(str::to_owned)
                .map(Holder::from),
        }
    }

    /// The holder that its pool taint names, if that taint keeps other people's pods off.
    pub fn tainted_for(&self) -> Option<Holder> {
        let taint = self.taints.iter().find(|taint| taint.shuts_node())?;
        Some(taint.value.clone().into())
    }

    /// A label's value, unless Condo wrote it.
    pub fn foreign_label(&self, key: &str) -> Option<&str> {
        let value = self.labels.get(key)?;
        let recorded = self.record.as_ref().and_then(|ours| ours.labels.get(key));
        (recorded != Some(value) && !Self::OWN_LABELS.contains(&key)).then_some(value)
    }

    /// The taints that Condo did not write.
    pub fn foreign_taints(&self) -> impl Iterator<Item = &Taint> {
        let recorded = self.record.as_ref().map_or(&[][..], |ours| &ours.taints);
        self.taints.iter().filter(move |taint| {
            taint.key != POOL_TAINT && taint.key != CLOSED_TAINT && !taint.is_in(recorded)
        })
    }

    /// Takes over the record of an earlier version of this node, if this version has none that can
    /// be believed. That lasts while the node is granted or still has a mark that the record lists.
    pub fn inherit_record(&mut self, earlier: &Self, granted: bool) {
        let lingers = |record: &&Record| {
            granted
                || record.taints.iter().any(|taint| taint.is_in(&self.taints))
                || (record.labels.iter()).any(|(key, value)| self.labels.get(key) == Some(value))
        };
        if self.record.is_none() && self.uid == earlier.uid {
            self.record = earlier.record.as_ref().filter(lingers).cloned();
        }
    }
}

impl NodeSet {
    /// A selector sees only the labels that Condo did not write.
    pub fn contains(&self, node: &Node) -> bool {
        match self {
            Self::Named(names) => names.contains(&node.name),
            Self::Selected(selector) => selector.matches_by(|key| node.foreign_label(key)),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(D::Error::custom)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireMetadata,
    spec: WireSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireMetadata {
    name: String,
    uid: String,
    resource_version: String,
    #[serde(deserialize_with = "crate::model::lenient_time")]
    creation_timestamp: Option<Timestamp>,
    labels: Labels,
    annotations: WireAnnotations,
    managed_fields: Vec<WireManager>,
}

#[derive(Default, Deserialize)]
struct WireAnnotations {
    #[serde(rename = "kubecondo.io/record")]
    record: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireManager {
    #[serde(deserialize_with = "crate::model::lenient_time")]
    time: Option<Timestamp>,
    fields_v1: WireFields,
}

#[derive(Default, Deserialize)]
struct WireFields {
    #[serde(rename = "f:metadata", default)]
    metadata: WireMetadataFields,
}

#[derive(Default, Deserialize)]
struct WireMetadataFields {
    #[serde(rename = "f:labels", default)]
    #[expect(clippy::zero_sized_map_values, reason = "it is a map in the JSON")]
    labels: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus {
    allocatable: Resources,
    capacity: Resources,
    conditions: Vec<WireCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCondition {
    r#type: String,
    status: String,
}

impl From<Wire> for Node {
    fn from(wire: Wire) -> Self {
        let (metadata, mut spec, status) = (wire.metadata, wire.spec, wire.status);
        spec.taints.shrink_to_fit();
        let created = metadata.creation_timestamp.unwrap_or_default();
        let text = metadata.annotations.record;
        let sealed = text.as_ref().zip(metadata.labels.get(NODE_DIGEST_LABEL));
        let record = sealed.and_then(|(text, seal)| Record::unseal(text, seal));
        let late_labels = (metadata.managed_fields.iter())
            .filter(|manager| record.is_none() && manager.time > Some(created))
            .flat_map(|manager| manager.fields_v1.metadata.labels.keys())
            .filter_map(|field| Some(field.strip_prefix("f:")?.to_owned()))
            .collect();
        let mut capacity = status.capacity;
        capacity.raise_to(&status.allocatable);
        let gpus = capacity.iter().filter(|(name, _)| gpu::is_any(name));
        let gpus = gpus.take(MAX_GPU_RESOURCES).map(|(name, amount)| OddGpus {
            resource: name.into(),
            fraction: gpu::fraction(name, &metadata.labels, &capacity),
            failed: amount.minus(status.allocatable.get(name)).as_count(),
        });
        Self {
            odd_gpus: gpus
                .filter(|odd| odd.fraction < 1.0 || odd.failed > 0)
                .collect(),
            name: metadata.name.into(),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created,
            labels: metadata.labels,
            taints: spec.taints,
            allocatable: status.allocatable,
            ready: (status.conditions.iter())
                .any(|condition| condition.r#type == "Ready" && condition.status == "True"),
            cordoned: spec.unschedulable,
            record_intact: record.is_some(),
            record,
            annotated: text.is_some(),
            late_labels,
            unread_taints: None,
            is_assumed: false,
            unseen: None,
        }
    }
}

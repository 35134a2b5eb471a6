use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, de::IgnoredAny};

use super::{selector::DeviceSelector, slice::Slice, unit::Device};
use crate::model::{
    Name, ObjectKey, Quantity, Resources, Toleration, Uid, kube::manifest::NodeTerms,
};

/// A claim's later selectors are dropped, and so match.
const MAX_SELECTORS: usize = 16;

/// A ResourceClaim.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Claim {
    pub key: ObjectKey,
    pub spec: Arc<ClaimSpec>,
    pub is_allocated: bool,
    /// The one node that its devices are on.
    pub node: Option<Name>,
    pub devices: Vec<Allocated>,
    /// The UIDs of the pods that it is reserved for.
    pub pods: Vec<Uid>,
    /// Whether it is also reserved for something that is not a pod.
    pub has_other_users: bool,
    /// Whether the scheduler made it for a pod's plain request, such as `nvidia.com/gpu`.
    pub serves_request: bool,
}

#[derive(Debug, PartialEq)]
pub struct Allocated {
    pub driver: Name,
    pub pool: Name,
    pub device: Name,
    pub class: Name,
    /// What it has of each capacity of a shareable device.
    pub consumed: Option<Box<Resources>>,
}

impl Allocated {
    pub fn is(&self, slice: &Slice, device: &Device) -> bool {
        (&self.device, &self.pool, &self.driver) == (&device.name, &slice.pool, &slice.driver)
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct ClaimTemplate {
    #[serde(rename = "metadata")]
    pub key: ObjectKey,
    #[serde(deserialize_with = "inner_spec")]
    pub spec: Arc<ClaimSpec>,
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WireSpec")]
pub struct ClaimSpec {
    /// Each request, as its alternatives.
    pub requests: Vec<Vec<DeviceRequest>>,
    pub constraints: Vec<Constraint>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct DeviceRequest {
    /// For an alternative, `<request>/<alternative>`.
    pub name: String,
    pub class: Name,
    pub selectors: Vec<DeviceSelector>,
    pub count: Count,
    /// Admin access uses no device up.
    pub only_watches: bool,
    pub tolerations: Vec<Toleration>,
    /// The least that each device has to have, and what it takes of one that is shareable.
    pub capacity: BTreeMap<String, Quantity>,
}

impl DeviceRequest {
    /// What a container's request for a class's resource comes to.
    pub fn plain(class: &Name, count: usize) -> Self {
        Self {
            name: String::new(),
            class: class.clone(),
            selectors: Vec::new(),
            count: Count::Exactly(count),
            only_watches: false,
            tolerations: Vec::new(),
            capacity: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Exactly(usize),
    All,
}

/// The devices of these requests, or of all if none is named, have to agree or to differ in an attribute.
#[derive(Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Constraint {
    requests: Vec<String>,
    pub match_attribute: Option<String>,
    pub distinct_attribute: Option<String>,
}

impl Constraint {
    pub fn covers(&self, request: &DeviceRequest) -> bool {
        let names =
            |name: &String| *name == request.name || request.name.split('/').next() == Some(name);
        self.requests.is_empty() || self.requests.iter().any(names)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireMetadata,
    spec: ClaimSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMetadata {
    namespace: Name,
    name: Name,
    annotations: WireAnnotations,
}

#[derive(Default, Deserialize)]
struct WireAnnotations {
    #[serde(rename = "resource.kubernetes.io/extended-resource-claim")]
    extended: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    devices: WireDevices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireDevices {
    requests: Vec<WireRequest>,
    constraints: Vec<Constraint>,
    results: Vec<WireResult>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireRequest {
    name: String,
    exactly: Option<WireAlternative>,
    first_available: Vec<WireAlternative>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireAlternative {
    name: String,
    device_class_name: Name,
    selectors: Vec<DeviceSelector>,
    allocation_mode: String,
    count: i64,
    admin_access: bool,
    tolerations: Vec<Toleration>,
    capacity: WireCapacity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCapacity {
    requests: BTreeMap<String, Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireStatus {
    allocation: Option<WireAllocation>,
    reserved_for: Vec<WireUser>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireAllocation {
    devices: WireDevices,
    node_selector: NodeTerms,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireResult {
    request: String,
    driver: Name,
    pool: Name,
    device: Name,
    admin_access: bool,
    consumed_capacity: Option<Box<Resources>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireUser {
    resource: String,
    uid: Uid,
}

fn inner_spec<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Arc<ClaimSpec>, D::Error> {
    Wire::deserialize(deserializer).map(|template| Arc::new(template.spec))
}

impl From<WireSpec> for ClaimSpec {
    fn from(WireSpec { devices }: WireSpec) -> Self {
        let mut room = MAX_SELECTORS;
        let mut convert = |name: String, mut wire: WireAlternative| {
            wire.selectors.truncate(room);
            wire.selectors.shrink_to_fit();
            room -= wire.selectors.len();
            DeviceRequest {
                name,
                class: wire.device_class_name,
                selectors: wire.selectors,
                count: match &*wire.allocation_mode {
                    "All" => Count::All,
                    _ => Count::Exactly(wire.count.max(1).try_into().unwrap_or(usize::MAX)),
                },
                only_watches: wire.admin_access,
                tolerations: wire.tolerations,
                capacity: wire.capacity.requests,
            }
        };
        let written = devices.requests.into_iter();
        let requests = written.map(|request| match request.exactly {
            Some(only) => vec![convert(request.name, only)],
            None => (request.first_available.into_iter())
                .map(|one| convert(format!("{}/{}", request.name, one.name), one))
                .collect(),
        });
        Self {
            requests: requests.collect(),
            constraints: devices.constraints,
        }
    }
}

impl From<Wire> for Claim {
    fn from(wire: Wire) -> Self {
        let (metadata, spec, status) = (wire.metadata, wire.spec, wire.status);
        let is_allocated = status.allocation.is_some();
        let allocation = status.allocation.unwrap_or_default();
        let terms = &allocation.node_selector.node_selector_terms;
        let mut fields = terms.iter().flat_map(|term| &term.match_fields);
        let results = allocation.devices.results.into_iter();
        let devices = results.filter(|result| !result.admin_access).map(|result| {
            let request = (spec.requests.iter().flatten()).find(|one| one.name == result.request);
            Allocated {
                driver: result.driver,
                pool: result.pool,
                device: result.device,
                consumed: result.consumed_capacity,
                class: request.map(|one| one.class.clone()).unwrap_or_default(),
            }
        });
        let (pods, others): (Vec<_>, Vec<_>) =
            (status.reserved_for.into_iter()).partition(|user| user.resource == "pods");
        let mut claim = Self {
            key: ObjectKey::new(&metadata.namespace, &metadata.name),
            is_allocated,
            node: fields
                .find_map(|field| field.values.first())
                .map(|name| name.as_str().into()),
            devices: devices.collect(),
            pods: pods.into_iter().map(|pod| pod.uid).collect(),
            has_other_users: !others.is_empty(),
            serves_request: metadata.annotations.extended.is_some(),
            spec: Arc::new(spec),
        };
        claim.devices.shrink_to_fit();
        claim.pods.shrink_to_fit();
        claim
    }
}

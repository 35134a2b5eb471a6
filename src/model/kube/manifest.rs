//! A pod as its author wrote it. Admission builds patches against these types, so a list or parent
//! that may be missing is an `Option`.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    api::keys::{EARNED_PRIORITY_CLASS, QUEUE_GATE, SPOT_PRIORITY_CLASS},
    model::{
        HOSTNAME_LABEL, Labels, Metadata, NAMESPACE_LABEL, NodeConstraint, NodeTerm, Requirement,
        Resources, Selector, Toleration,
    },
};

const MAX_HOST_PORTS: usize = 64;
const DEFAULT_GRACE_SECONDS: i64 = 30;

/// A pod, or a workload's pod template.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub metadata: Metadata,
    pub spec: PodSpec,
    /// About how long it is as JSON, or zero if that is not known.
    #[serde(skip)]
    pub bytes: usize,
}

impl Manifest {
    pub fn read(json: &str) -> serde_json::Result<Self> {
        Ok(Self {
            bytes: json.len(),
            ..serde_json::from_str(json)?
        })
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(AsRef::as_ref)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub node_name: String,
    pub host_network: bool,
    pub restart_policy: String,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: Option<Vec<Toleration>>,
    pub topology_spread_constraints: Option<Vec<SpreadConstraint>>,
    pub priority_class_name: String,
    pub priority: Option<i32>,
    pub preemption_policy: Option<String>,
    pub termination_grace_period_seconds: Option<i64>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Requirements,
    pub overhead: Resources,
    pub volumes: Vec<PodVolume>,
    pub resource_claims: Vec<PodClaim>,
    pub scheduler_name: String,
    pub scheduling_gates: Vec<Gate>,
    pub active_deadline_seconds: Option<i64>,
    scheduling_group: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Gate {
    name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_field_names, reason = "Kubernetes' names")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
    pub pod_affinity: Option<PodAffinity>,
    pub pod_anti_affinity: Option<PodAffinity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeTerms>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<PreferredNodeTerm>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeTerms {
    pub node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PreferredNodeTerm {
    pub weight: i32,
    pub preference: NodeTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Vec<PodAffinityTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<PreferredPodTerm>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PreferredPodTerm {
    pub weight: i32,
    pub pod_affinity_term: PodAffinityTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodAffinityTerm {
    pub topology_key: String,
    pub label_selector: Option<Selector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SpreadConstraint {
    pub topology_key: String,
    pub when_unsatisfiable: String,
    pub max_skew: usize,
    pub min_domains: usize,
    pub node_affinity_policy: String,
    pub node_taints_policy: String,
    pub match_label_keys: Vec<String>,
    pub label_selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Container {
    pub name: String,
    pub resources: Requirements,
    pub restart_policy: String,
    pub liveness_probe: Probe,
    pub startup_probe: Probe,
    pub lifecycle: Lifecycle,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_field_names, reason = "Kubernetes' names")]
pub struct Port {
    container_port: i32,
    host_port: i32,
    #[serde(rename = "hostIP")]
    address: String,
    protocol: Option<Protocol>,
}

/// A port of the node that a pod takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    number: i32,
    address: String,
    protocol: Protocol,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Protocol {
    Udp,
    Sctp,
    #[default]
    #[serde(other)]
    Tcp,
}

impl HostPort {
    pub fn collides_with(&self, other: &Self) -> bool {
        let is_any = |port: &Self| ["", "0.0.0.0"].contains(&&*port.address);
        (self.number, self.protocol) == (other.number, other.protocol)
            && (is_any(self) || is_any(other) || self.address == other.address)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Lifecycle {
    pub pre_stop: Handler,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Handler {
    pub sleep: Sleep,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Sleep {
    pub seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodVolume {
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ClaimSource {
    claim_name: String,
}

/// An entry of a pod's `resourceClaims`, or of the status that names the claim made for one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PodClaim {
    pub name: String,
    #[serde(rename = "resourceClaimName")]
    pub claim: Option<String>,
    #[serde(rename = "resourceClaimTemplateName")]
    pub template: Option<String>,
}

impl PodAffinityTerm {
    /// Whether it is about pods outside `namespace`, on nodes other than its own pod's.
    pub fn reaches_other_groups(&self, namespace: &str) -> bool {
        self.topology_key != HOSTNAME_LABEL && self.looks_beyond(namespace)
    }

    /// Whether it is about pods outside `namespace`.
    pub fn looks_beyond(&self, namespace: &str) -> bool {
        let home_only = || Requirement::one_of(NAMESPACE_LABEL, [namespace]);
        let is_wider = |selector: &Selector| {
            !(selector.0.iter()).any(|requirement| requirement.implies(&home_only()))
        };
        self.namespaces.iter().any(|other| other != namespace)
            || self.namespace_selector.as_ref().is_some_and(is_wider)
    }
}

impl PodSpec {
    pub fn tolerations(&self) -> &[Toleration] {
        self.tolerations.as_deref().unwrap_or_default()
    }

    pub fn has_spot_class(&self) -> bool {
        self.priority_class_name == SPOT_PRIORITY_CLASS || self.has_earned_class()
    }

    /// Whether it could be of a network plugin or the like. The chart lets such pods through in an outage.
    pub fn may_start_cluster(&self) -> bool {
        self.host_network || self.priority_class_name.starts_with("system-")
    }

    /// Where the queue's gate is among its gates.
    pub fn queue_gate(&self) -> Option<usize> {
        self.scheduling_gates
            .iter()
            .position(|gate| gate.name == QUEUE_GATE)
    }

    pub fn has_earned_class(&self) -> bool {
        self.priority_class_name == EARNED_PRIORITY_CLASS
    }

    pub fn grace_seconds(&self) -> i64 {
        self.termination_grace_period_seconds
            .unwrap_or(DEFAULT_GRACE_SECONDS)
    }

    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn pod_affinity(&self) -> Option<&PodAffinity> {
        self.affinity.as_ref()?.pod_affinity.as_ref()
    }

    pub fn pod_anti_affinity(&self) -> Option<&PodAffinity> {
        self.affinity.as_ref()?.pod_anti_affinity.as_ref()
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        let required = self.node_affinity().and_then(|all| all.required.as_ref());
        required.map_or(&[], |required| &required.node_selector_terms)
    }

    pub fn node_constraint(&self) -> NodeConstraint {
        NodeConstraint::new(&self.node_selector, self.required_terms())
    }

    pub fn required_anti_affinity(&self) -> &[PodAffinityTerm] {
        (self.pod_anti_affinity()).map_or(&[], |affinity| &affinity.required)
    }

    /// The first few, which bounds the work of comparing two pods.
    pub fn host_ports(&self) -> Vec<HostPort> {
        let sidecars = (self.init_containers.iter()).filter(|one| one.restart_policy == "Always");
        let ports = (self.containers.iter().chain(sidecars)).flat_map(|one| &one.ports);
        let taken = ports.map(|port| HostPort {
            // The API server fills this in for pods, but not for templates.
            number: if self.host_network {
                port.container_port
            } else {
                port.host_port
            },
            address: port.address.clone(),
            protocol: port.protocol.unwrap_or_default(),
        });
        taken
            .filter(|port| port.number > 0)
            .take(MAX_HOST_PORTS)
            .collect()
    }

    pub fn has_claims(&self) -> bool {
        self.volumes
            .iter()
            .any(|volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some())
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &str> {
        let claims = (self.volumes.iter()).flat_map(|volume| &volume.persistent_volume_claim);
        claims.map(|claim| &*claim.claim_name)
    }

    /// Whether it is scheduled with others, as one of a PodGroup.
    pub fn is_in_pod_group(&self) -> bool {
        self.scheduling_group.is_some()
    }
}

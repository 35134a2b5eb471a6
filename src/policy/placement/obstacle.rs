//! What counts for and against a node, and the words for each.

use derive_more::Display;

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{Name, NodeTerm, Quantity, Requirement, Taint, text::list},
};

/// A reason why a pod does not fit on a node. None names the node, so nodes can be grouped by them.
#[derive(Clone, Debug, Display, PartialEq)]
pub enum Obstacle {
    /// Admission refuses the pod, so no node gets to see it.
    #[display("the pod is refused")]
    Refused,
    #[display("nodeName: the pod is tied to {_0}")]
    TiedTo(Name),
    #[display("offline: the node is not Ready")]
    Offline,
    #[display("cordoned: an admin has closed the node to new pods")]
    Cordoned,
    #[display("taint {_0}: {}", meaning(_0).unwrap_or("the pod does not tolerate it"))]
    Taint(Taint),
    #[display("nodeSelector: the node lacks the label {key}={value}")]
    NodeSelector { key: String, value: String },
    /// Terms count from 1.
    #[display("node affinity: term {term} requires {unmet}")]
    NodeAffinity { term: usize, unmet: Requirement },
    #[display("node affinity: term {term} is empty, and so matches nothing")]
    EmptyTerm { term: usize },
    #[display("volume: the claim {claim} is bound to a volume that the node cannot reach")]
    Volume { claim: String },
    #[display("pod affinity: no matching pod shares the node's {topology_key}")]
    PodAffinity { topology_key: String },
    #[display("too small: the pod requests {requested} {resource}, and the node has {allocatable}")]
    TooSmall {
        resource: String,
        requested: Quantity,
        allocatable: Quantity,
    },
    #[display("full: not enough free {resource} for the pod's {requested}")]
    Full {
        resource: String,
        requested: Quantity,
    },
    #[display("not known: you may not see how full the node is")]
    Unseen,
    #[display("full: other pods have the {} devices that the pod needs", list(_0))]
    DevicesInUse(Vec<String>),
    #[display(
        "too small: the node lacks the {} devices that the pod needs",
        list(_0)
    )]
    DevicesLacking(Vec<String>),
    #[display("devices: there is no ResourceClaim or template {_0}")]
    ClaimMissing(String),
    #[display("devices: the claim {_0} has its devices on another node")]
    ClaimElsewhere(Name),
    #[display("host port: another pod on the node has it")]
    HostPort,
    #[display(
        "spread: the pod would go past its maxSkew over {topology_key}, or the node lacks that label"
    )]
    Spread { topology_key: String },
    #[display("pod anti-affinity: a matching pod shares the node's {topology_key}")]
    AntiAffinity { topology_key: String },
    #[display("pod anti-affinity: a pod that shares the node's {topology_key} keeps this one away")]
    Repelled { topology_key: String },
}

/// What one of Condo's own taints stands for.
fn meaning(taint: &Taint) -> Option<&'static str> {
    match &*taint.key {
        POOL_TAINT => Some("only owners and spot pods get on"),
        CLOSED_TAINT => Some("the pool is closed to spot pods"),
        _ => None,
    }
}

impl Obstacle {
    /// Its words, without which pool a taint is of.
    pub fn in_general(&self) -> String {
        match self {
            Self::Taint(taint) if let Some(meaning) = meaning(taint) => {
                format!("taint {}: {meaning}", taint.key)
            }
            other => other.to_string(),
        }
    }

    /// Whether it is a state that the node may well come out of.
    pub fn passes(&self) -> bool {
        match self {
            Self::Offline | Self::Cordoned => true,
            Self::Taint(taint) => taint.key == CLOSED_TAINT || taint.is_node_condition(),
            _ => false,
        }
    }

    /// Whether it would go away if other pods did.
    pub fn is_up_to_other_pods(&self) -> bool {
        matches!(
            self,
            Self::Full { .. }
                | Self::DevicesInUse(_)
                | Self::HostPort
                | Self::Spread { .. }
                | Self::AntiAffinity { .. }
                | Self::Repelled { .. }
        )
    }

    /// Whether the scheduler would preempt for it. It does not for DRA devices, and the model
    /// does not follow it for a spread constraint.
    pub(super) fn is_left_to_preemption(&self) -> bool {
        self.is_up_to_other_pods() && !matches!(self, Self::DevicesInUse(_) | Self::Spread { .. })
    }

    pub fn is_about_devices(&self) -> bool {
        matches!(
            self,
            Self::DevicesInUse(_)
                | Self::DevicesLacking(_)
                | Self::ClaimMissing(_)
                | Self::ClaimElsewhere(_)
        )
    }

    pub(super) fn of_taint(taint: &Taint) -> Self {
        match &*taint.key {
            "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable" => Self::Offline,
            "node.kubernetes.io/unschedulable" => Self::Cordoned,
            _ => Self::Taint(taint.with_effect(taint.effect)),
        }
    }
}

/// Something that raises or lowers the score of a node.
#[derive(Clone, Debug, Display, PartialEq)]
pub enum Preference {
    #[display("up: node affinity of weight {weight} for {}", list(term.match_expressions.iter().chain(&term.match_fields)))]
    NodeAffinity { weight: i32, term: NodeTerm },
    #[display("down: taint {_0}")]
    Taint(Taint),
    /// A soft rule that counts this many pods in the node's topology domain.
    #[display("{rule}, for {count} with the same {topology_key}")]
    Neighbours {
        rule: SoftRule,
        count: usize,
        topology_key: String,
    },
}

#[derive(Clone, Copy, Debug, Display, PartialEq)]
pub enum SoftRule {
    #[display("up: pod affinity of weight {_0}")]
    Affinity(i32),
    #[display("down: pod anti-affinity of weight {_0}")]
    AntiAffinity(i32),
    #[display("down: spreading")]
    Spread,
}

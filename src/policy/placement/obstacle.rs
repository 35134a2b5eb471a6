//! What counts for and against a node, and the words for each.

use std::fmt;

use crate::{
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{Name, NodeTerm, Quantity, Requirement, Taint, text::list},
};

/// A reason why a pod does not fit on a node. None names the node, so nodes can be grouped by them.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// Admission refuses the pod, so no node gets to see it.
    Refused,
    TiedTo(Name),
    Offline,
    Cordoned,
    Taint(Taint),
    NodeSelector {
        key: String,
        value: String,
    },
    /// Terms count from 1. An empty one has no requirement to fail.
    NodeAffinity {
        term: usize,
        unmet: Option<Requirement>,
    },
    Volume {
        claim: String,
    },
    PodAffinity {
        topology_key: String,
    },
    TooSmall {
        resource: String,
        requested: Quantity,
        allocatable: Quantity,
    },
    Full {
        resource: String,
        requested: Quantity,
    },
    /// Nothing else is in the way, but the user cannot see how full the node is.
    Unseen,
    /// The node lacks the DRA devices that the pod wants, or others have them.
    Devices {
        resources: Vec<String>,
        are_in_use: bool,
    },
    ClaimMissing {
        claim: String,
    },
    ClaimElsewhere {
        claim: Name,
    },
    HostPort,
    Spread {
        topology_key: String,
    },
    /// The pod's own anti-affinity.
    AntiAffinity {
        topology_key: String,
    },
    /// Another pod's anti-affinity.
    Repelled {
        topology_key: String,
    },
}

impl Obstacle {
    /// Whether it would go away if other pods did.
    pub fn is_up_to_other_pods(&self) -> bool {
        matches!(
            self,
            Self::Full { .. }
                | Self::Devices {
                    are_in_use: true,
                    ..
                }
                | Self::HostPort
                | Self::Spread { .. }
                | Self::AntiAffinity { .. }
                | Self::Repelled { .. }
        )
    }

    /// Whether the scheduler would preempt for it. It does not for DRA devices, and the model
    /// does not follow it for a spread constraint.
    pub(super) fn is_left_to_preemption(&self) -> bool {
        self.is_up_to_other_pods() && !matches!(self, Self::Devices { .. } | Self::Spread { .. })
    }

    pub fn is_about_devices(&self) -> bool {
        matches!(
            self,
            Self::Devices { .. } | Self::ClaimMissing { .. } | Self::ClaimElsewhere { .. }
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

/// The alternate form, `{:#}`, leaves out which pool a taint is of.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused => f.write_str("the pod is refused"),
            Self::TiedTo(node) => write!(f, "nodeName: the pod is tied to {node}"),
            Self::Unseen => f.write_str("not known: you may not see how full the node is"),
            Self::Offline => f.write_str("offline: the node is not Ready"),
            Self::Cordoned => f.write_str("cordoned: an admin has closed the node to new pods"),
            Self::Taint(taint) => {
                let meaning = match &*taint.key {
                    POOL_TAINT => "only owners and spot pods get on",
                    CLOSED_TAINT => "the pool is closed to spot pods",
                    _ => return write!(f, "taint {taint}: the pod does not tolerate it"),
                };
                let shown: &dyn fmt::Display = if f.alternate() { &taint.key } else { taint };
                write!(f, "taint {shown}: {meaning}")
            }
            Self::NodeSelector { key, value } => {
                write!(f, "nodeSelector: the node lacks the label {key}={value}")
            }
            Self::NodeAffinity { term, unmet } => match unmet {
                Some(requirement) => write!(f, "node affinity: term {term} requires {requirement}"),
                None => write!(
                    f,
                    "node affinity: term {term} is empty, and so matches nothing"
                ),
            },
            Self::Volume { claim } => write!(
                f,
                "volume: the claim {claim} is bound to a volume that the node cannot reach"
            ),
            Self::PodAffinity { topology_key } => write!(
                f,
                "pod affinity: no matching pod shares the node's {topology_key}"
            ),
            Self::TooSmall {
                resource,
                requested,
                allocatable,
            } => write!(
                f,
                "too small: the pod requests {requested} {resource}, and the node has {allocatable}"
            ),
            Self::Full {
                resource,
                requested,
            } => write!(
                f,
                "full: not enough free {resource} for the pod's {requested}"
            ),
            Self::Devices {
                resources,
                are_in_use: true,
            } => write!(
                f,
                "full: other pods have the {} devices that the pod needs",
                list(resources)
            ),
            Self::Devices {
                resources,
                are_in_use: false,
            } => write!(
                f,
                "too small: the node lacks the {} devices that the pod needs",
                list(resources)
            ),
            Self::ClaimMissing { claim } => {
                write!(f, "devices: there is no ResourceClaim or template {claim}")
            }
            Self::ClaimElsewhere { claim } => write!(
                f,
                "devices: the claim {claim} has its devices on another node"
            ),
            Self::HostPort => f.write_str("host port: another pod on the node has it"),
            Self::Spread { topology_key } => write!(
                f,
                "spread: the pod would go past its maxSkew over {topology_key}, or the node lacks that label"
            ),
            Self::AntiAffinity { topology_key } => write!(
                f,
                "pod anti-affinity: a matching pod shares the node's {topology_key}"
            ),
            Self::Repelled { topology_key } => write!(
                f,
                "pod anti-affinity: a pod that shares the node's {topology_key} keeps this one away"
            ),
        }
    }
}

/// Something that raises or lowers the score of a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Preference {
    NodeAffinity {
        weight: i32,
        term: NodeTerm,
    },
    Taint(Taint),
    /// A soft rule that counts this many pods in the node's topology domain.
    Neighbours {
        rule: SoftRule,
        count: usize,
        topology_key: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SoftRule {
    Affinity { weight: i32 },
    AntiAffinity { weight: i32 },
    Spread,
}

impl fmt::Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeAffinity { weight, term } => {
                let requirements = list(term.match_expressions.iter().chain(&term.match_fields));
                write!(f, "up: node affinity of weight {weight} for {requirements}")
            }
            Self::Taint(taint) => write!(f, "down: taint {taint}"),
            Self::Neighbours {
                rule,
                count,
                topology_key,
            } => {
                match rule {
                    SoftRule::Affinity { weight } => {
                        write!(f, "up: pod affinity of weight {weight}")
                    }
                    SoftRule::AntiAffinity { weight } => {
                        write!(f, "down: pod anti-affinity of weight {weight}")
                    }
                    SoftRule::Spread => f.write_str("down: spreading"),
                }?;
                write!(f, ", for {count} with the same {topology_key}")
            }
        }
    }
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, KEY, LabelSelector, RESERVED_KEY, VALUE};

/// How owners' pods are steered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Placement {
    /// Whether owners must, should or merely may run on the pool. With `Overflow` a pod takes the pool if that has room, or else a shared node if its quota has room, or else whichever comes first.
    pub affinity: Affinity,
    /// Which of the namespace's pods are steered. By default all are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Whether the scheduler should spread owners over the nodes or fill one after another. Zones are balanced first.
    pub strategy: Strategy,
    /// `Warn` about owners that can use more memory than they request, `Require` the Guaranteed class, or `Ignore` it.
    pub qos: Qos,
    /// Tolerations of the site's own taints, for pods that are confined to the pool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub tolerations: Vec<Toleration>,
}

/// How strongly owners are drawn to their pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Affinity {
    #[default]
    Required,
    Preferred,
    None,
    Overflow,
}

/// How owners are distributed over a pool's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Strategy {
    #[default]
    Default,
    Spread,
    BinPack,
}

/// What to do about owners that node pressure would evict before guests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Qos {
    #[default]
    Warn,
    Require,
    Ignore,
}

/// A toleration of one of the site's own taints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''",
    "message": "Exists takes no value; remove the value, or write Equal",
    "fieldPath": ".value",
}]))]
#[non_exhaustive]
pub struct Toleration {
    /// The taint's key. It may not be one of Condo's or Kubernetes' own.
    #[schemars(length(max = 317), regex(pattern = KEY))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": format!("!self.matches('{RESERVED_KEY}')"),
        "message": "keys under kubernetes.io, k8s.io and kubecondo.io cannot be tolerated for a whole pool; name one of the site's own taints, such as nvidia.com/gpu",
    }]))]
    pub key: String,
    /// `Exists` tolerates any value.
    #[serde(default)]
    pub operator: TolerationOperator,
    /// The value that `Equal` tolerates.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 63), regex(pattern = VALUE))]
    pub value: String,
    /// The effect to tolerate. By default all are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

/// How a toleration compares a taint's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum TolerationOperator {
    #[default]
    Equal,
    Exists,
}

/// The tiers of a pool's pods. They apply if the site has turned owner classes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Priority {
    /// The tier of a pod without the label `kubecondo.io/priority`.
    pub default: Tier,
    /// The highest tier that a member's pod may have.
    pub member_max: Tier,
}

/// An owner's rank among the other owners. A higher tier preempts a lower one.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[derive(derive_more::Display)]
#[display(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    Low,
    #[default]
    Normal,
    High,
}

impl Tier {
    /// How far its priority is above the default one.
    pub(crate) fn offset(self) -> i32 {
        match self {
            Self::Low => -1,
            Self::Normal => 0,
            Self::High => 1,
        }
    }

    pub(crate) const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];

    /// The name of its PriorityClass.
    pub fn class_name(self) -> &'static str {
        match self {
            Self::Low => "condo-owner-low",
            Self::Normal => "condo-owner",
            Self::High => "condo-owner-high",
        }
    }

    pub(crate) fn of_class(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tier| tier.class_name() == name)
    }
}

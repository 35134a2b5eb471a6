//! What the queue stores on a pod. Every later release reads these formats.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Affinity, Tier, keys::RELEASE_CONDITION},
    model::{Name, PoolId},
};

/// What admission settled for a queued pod. It is JSON in an annotation that nobody may edit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Intent {
    /// The pools that it waits for. Empty for a regular pod, and for a spot pod that is an owner nowhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolId>,
    #[serde(skip_serializing_if = "Intent::is_usual")]
    pub affinity: Affinity,
    /// An `Overflow` pod's class has to suit a shared node too, so its tier is kept here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// A `borrow` pod has the spot class, so this is its priority on its own pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<i32>,
}

impl Intent {
    #[expect(
        clippy::trivially_copy_pass_by_ref,
        reason = "serde passes a reference"
    )]
    fn is_usual(affinity: &Affinity) -> bool {
        *affinity == Affinity::Required
    }

    /// Whether the pod is confined to its pools if it is released to them.
    pub fn confines(&self) -> bool {
        !self.pools.is_empty() && matches!(self.affinity, Affinity::Required | Affinity::Overflow)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gang {
    /// Its label, or else the UID of the pod's controller. It is unique in a namespace.
    pub id: Name,
    pub is_named: bool,
    /// `None` if the label cannot be used.
    pub size: Option<usize>,
}

impl Gang {
    /// A larger one would not be released in one go within the time that its room is kept.
    pub const MAX_SIZE: usize = 2000;

    pub fn parse_size(text: &str) -> Option<usize> {
        text.parse()
            .ok()
            .filter(|size| (1..=Self::MAX_SIZE).contains(size))
    }
}

/// Where a pod was sent. It is a pod condition, whose message is `Released to node <name>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Release {
    pub place: Place,
    /// `None` for a pod that was left to the scheduler.
    pub node: Option<Name>,
    pub time: Timestamp,
}

const TO_NODE: &str = "Released to node ";

impl Release {
    pub(in crate::model) fn parse(reason: &str, time: Timestamp, message: &str) -> Option<Self> {
        Some(Self {
            place: Place::named(&reason.to_lowercase())?,
            node: message.strip_prefix(TO_NODE).map(Name::from),
            time,
        })
    }

    pub fn condition(&self) -> Value {
        let message = (self.node.as_ref()).map_or("Left to the scheduler".to_owned(), |node| {
            format!("{TO_NODE}{node}")
        });
        json!({
            "type": RELEASE_CONDITION,
            "status": "True",
            "reason": format!("{:?}", self.place),
            "lastTransitionTime": self.time,
            "message": message,
        })
    }
}

/// Where the queue sent a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Pool,
    Shared,
    Borrowed,
}

impl Place {
    pub fn named(text: &str) -> Option<Self> {
        [Self::Pool, Self::Shared, Self::Borrowed]
            .into_iter()
            .find(|place| place.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pool => "pool",
            Self::Shared => "shared",
            Self::Borrowed => "borrowed",
        }
    }
}

use derive_more::Display;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::keys::NOTICE_CONDITION;

/// In a `DepartureReport`, the reason of a pod that the scheduler preempted, and that so had no notice.
pub const PREEMPTED: &str = "Preempted";

/// Why a pod has to leave. Of two reasons with one deadline, the earlier variant is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display)]
pub enum Reason {
    Trespass,
    Dedicated,
    Closed,
    Reserved,
    MaxRun,
    TolerationExpired,
    Reclaimed,
    GangBroken,
    OverShare,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::Trespass,
        Self::Dedicated,
        Self::Closed,
        Self::Reserved,
        Self::MaxRun,
        Self::TolerationExpired,
        Self::Reclaimed,
        Self::GangBroken,
        Self::OverShare,
    ];

    /// Whether the pod leaves for another that needs its room.
    pub fn gives_way(self) -> bool {
        matches!(self, Self::Reclaimed | Self::OverShare)
    }
}

/// When and why a pod has to leave. It is stored as a pod condition, whose `lastTransitionTime` is `given` and
/// whose message is `Leaves at <deadline>: <explanation>`. Every later release reads that format.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display("{reason}. {}", self.message())]
pub struct Notice {
    pub reason: Reason,
    pub given: Timestamp,
    pub deadline: Timestamp,
    pub explanation: String,
}

impl Notice {
    pub(in crate::model) fn parse(reason: &str, given: Timestamp, message: &str) -> Option<Self> {
        let (deadline, explanation) = message.strip_prefix("Leaves at ")?.split_once(": ")?;
        Some(Self {
            reason: Reason::ALL
                .into_iter()
                .find(|known| known.to_string() == reason)?,
            given,
            deadline: deadline.parse().ok()?,
            explanation: explanation.to_owned(),
        })
    }

    pub fn message(&self) -> String {
        format!("Leaves at {}: {}", self.deadline, self.explanation)
    }

    pub fn condition(&self) -> Value {
        json!({
            "type": NOTICE_CONDITION,
            "status": "True",
            "reason": self.reason,
            "lastTransitionTime": self.given,
            "message": self.message(),
        })
    }
}

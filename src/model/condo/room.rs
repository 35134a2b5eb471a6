use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{ObjectKey, Uid};

/// Room that Condo makes on one node for one waiting owner. It is part of the node's record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "a stored format")]
pub struct Room {
    pub owner: ObjectKey,
    pub uid: Uid,
    pub since: Timestamp,
    /// The UIDs of the pods that are in the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaving: Vec<Uid>,
    /// Since when none has been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_since: Option<Timestamp>,
    /// The owner did not come. The entry stays only so that the node is not tried again for it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_vain: bool,
    /// Every guest leaves, since the owner seemed to fit and the scheduler refused it all the same.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub whole_node: bool,
    /// Whether the queue planned it. Otherwise it is for an owner that the scheduler has refused.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub queued: bool,
    /// The owner's, if any but guests leave. Pods of a lower one leave at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<i32>,
    /// Whether it is for a guest within its share. Those in its way get notice, and the node stays open.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub for_guest: bool,
}

impl Room {
    pub fn closes_node(&self) -> bool {
        !self.in_vain && !self.for_guest
    }
}

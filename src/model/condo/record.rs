use std::{ops::Not, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Holder, Labels, Name, Room, Taint, digest};

/// What Condo added to a node, stored there as JSON in an annotation. Every later release reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub holder: Holder,
    pub grant: Name,
    /// This and the next two fields are those of the present `Period`.
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub joined: bool,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub admits: Arc<[String]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Period>,
    /// The grant that took this node and has yet to be confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rooms: Vec<Room>,
    /// Every taint that Condo added. The NoExecute ones have their time.
    pub taints: Vec<Taint>,
    /// The extra labels that Condo added.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

/// A stretch of time in which only some namespaces had a right to a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// Only pods that were bound later can be trespassers.
    pub since: Timestamp,
    /// Whether the node has been granted from the moment that it joined. No pod came before that.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub joined: bool,
    /// Patterns of the namespaces, beside the present holder's, whose pods had that right.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub admits: Arc<[String]>,
}

impl Record {
    pub const VERSION: u32 = 1;

    /// The annotation's text, and the value of the protected label that vouches for it.
    pub fn seal(&self) -> (String, String) {
        let text = serde_json::json!(self).to_string();
        let seal = seal_of(&text);
        (text, seal)
    }

    /// A kubelet can write any annotation on its node, so only a vouched-for record is believed.
    pub(in crate::model) fn unseal(text: &str, seal: &str) -> Option<Self> {
        let mut record: Self =
            (seal_of(text) == seal).then(|| serde_json::from_str(text).ok())??;
        record.taints.shrink_to_fit();
        Some(record)
    }
}

fn seal_of(text: &str) -> String {
    digest(text, 48)
}

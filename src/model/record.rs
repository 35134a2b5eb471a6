use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Holder, Labels, Taint, digest};

/// What Condo added to a node, stored there as JSON in an annotation. Every later release reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub holder: Holder,
    pub grant: String,
    /// When the present entitlements began. Only pods bound later can be trespassers.
    pub since: Timestamp,
    /// Patterns of the namespaces, beside the holder's, whose pods may be bound here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admits: Vec<String>,
    /// Every taint that Condo added. The NoExecute ones have their time.
    pub taints: Vec<Taint>,
    /// The extra labels that Condo added.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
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
    pub(super) fn unseal(text: &str, seal: &str) -> Option<Self> {
        (seal_of(text) == seal).then(|| serde_json::from_str(text).ok())?
    }
}

fn seal_of(text: &str) -> String {
    digest(text, 48)
}

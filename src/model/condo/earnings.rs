use std::collections::HashMap;

use serde::Deserialize;

use crate::{
    api::{Amounts, Share},
    model::{
        Name,
        resource::{CAPACITY_REPORTS, Target},
        values::wire::Object,
    },
};

/// What each group has earned by lending, as the CapacityReport has it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Earnings {
    pub report: Name,
    pub by_group: HashMap<String, Amounts>,
}

impl Earnings {
    /// The name of the one CapacityReport.
    pub const REPORT: &str = "cluster";
    pub const TARGET: Target<'static> = CAPACITY_REPORTS.at("", Self::REPORT);
}

type Wire = Object<WireSpec>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    shares: HashMap<String, Share>,
}

impl From<Wire> for Earnings {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        Self {
            report: metadata.name,
            by_group: (spec.shares.into_iter())
                .map(|(group, share)| (group, share.lent))
                .collect(),
        }
    }
}

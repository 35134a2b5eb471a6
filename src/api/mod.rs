//! The `kubecondo.io/v1alpha1` resources, and the keys that Condo reads and writes on nodes and pods.
//!
//! Structs and enums are `non_exhaustive` so that the API can grow: start from `default()` or
//! deserialize, then set fields.

#![allow(
    clippy::duplicated_attributes,
    reason = "each printer column has a type of its own"
)]

mod crd;
mod effect;
mod grant;
pub mod keys;
mod maintenance;
mod placement;
mod pool;
mod queue;
mod reports;
mod selector;
mod status;
mod time;
mod usage;

#[doc(hidden)]
pub use crd::definitions;
pub use effect::Effect;
pub use grant::{Lending, Limits, NodeGrant, NodeGrantSpec};
pub use maintenance::Maintenance;
pub use placement::{
    Affinity, Placement, Priority, Qos, Strategy, Tier, Toleration, TolerationOperator,
};
pub use pool::{
    Bystanders, Day, DedicatedNodePool, DedicatedNodePoolSpec, Eviction, Reservation, Spot,
    SpotPolicy, Taint, Weekly,
};
pub use queue::{Queue, QueueEntry, QueueLength, QueueReport, QueueReportSpec, RecentUse};
pub(crate) use reports::REPORT_VERSION;
pub use reports::{
    CapacityReport, CapacityReportSpec, Departure, DepartureReport, DepartureReportSpec, Hours,
    Offer, Share, SiteSettings, Supply, UsageReport, UsageReportSpec, UserReport, UserReportSpec,
};
pub use selector::{LabelSelector, SelectorOperator, SelectorRequirement};
pub use status::{
    Blocker, DedicatedNodePoolStatus, FailedGpus, GrantedNode, KeptOff, NodeGrantStatus,
    PreemptibleAgent, ReservationLimit, SpotStatus, UnavailableNode, UnavailableReason, WaitReason,
    Waiting, WaitingPod,
};
pub use usage::{Amounts, GroupUsage, NodeUsage, PodNotice, PoolUsage, Split, UsageClass};

pub(crate) use time::parse_time;

pub(crate) const API_VERSION: &str = "kubecondo.io/v1alpha1";

pub(crate) const DNS_LABEL: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(crate) const DNS_NAME: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(crate) const KEY: &str =
    r"^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
pub(crate) const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";
pub(crate) const RESERVED_KEY: &str = r"^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/";

/// A year: above any real notice or run limit, and far from overflowing a timestamp.
pub(crate) const MAX_SECONDS: u32 = 31_622_400;

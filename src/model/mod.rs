//! Small validated forms of the objects that Condo decides on.

mod abridge;
mod daemon_set;
pub mod device;
mod earnings;
pub mod gpu;
mod grant;
mod id;
mod invalid;
pub mod json;
mod limit_range;
mod manifest;
mod metadata;
mod month;
mod namespace;
mod node;
mod notice;
mod pod;
mod pool;
mod priority;
mod quantity;
mod record;
mod requests;
pub mod resource;
mod room;
mod rule;
mod schedule;
mod selector;
mod settings;
mod taint;
pub mod text;
mod uid;
mod volume;
mod webhooks;
mod weight;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

pub use abridge::MAX_PART;
pub use daemon_set::DaemonSet;
pub use earnings::Earnings;
pub use grant::{ConfirmationRequest, Grant, NodeSet};
pub use id::{Holder, ObjectKey, PoolId, digest};
pub use invalid::Invalid;
pub use limit_range::{Breach, LimitRange};
pub use manifest::{
    Container, HostPort, Manifest, PodAffinity, PodAffinityTerm, PodClaim, PodSpec,
    SpreadConstraint,
};
pub use metadata::{Metadata, OwnerReference, Place, Ticket};
pub use month::{Month, day_of, start_of};
pub use namespace::Namespace;
pub use node::{Node, NodeState};
pub use notice::{Notice, PREEMPTED, Reason};
pub use pod::{Disruption, Pod, PodLabels, Scheduling, SpecSummary, Termination, Wait};
pub use pool::{Pool, is_under};
pub use priority::{MANAGED_BY, Priorities, PriorityClass};
pub use quantity::{Quantity, Resources};
pub use record::{Period, Record};
pub use requests::Unpinned;
pub use room::Room;
pub use rule::{Rule, RuleKey, RuleMeta, RuleSpec};
pub use schedule::{Schedule, Window};
pub use selector::{NodeConstraint, NodeTerm, Operator, Requirement, Selector};
pub use settings::{EarnedSpot, Mode, Settings, pattern_matches};
pub use taint::{Taint, Toleration, first_match, tolerates_for_good};
pub use uid::Uid;
pub use volume::Volume;
pub use webhooks::{OWNER_WEBHOOK, SteeredNamespaces};
pub use weight::weight;
pub use workload::{Retries, Template, Workload};

pub type Name = Arc<str>;
pub type Labels = BTreeMap<String, String>;

/// The name of the ConfigMap, the Lease, the Service and both webhook configurations.
pub const NAME: &str = "condo";

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// Reads a time that a kubelet or user wrote. One that is not understood counts as absent.
fn lenient_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?
        .and_then(|text| crate::api::parse_time(&text).ok()))
}

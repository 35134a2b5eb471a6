//! Validated, slim forms of the objects that Condo decides on.

mod daemon_set;
mod grant;
mod id;
mod node;
mod notice;
mod object;
mod pod;
mod pod_spec;
mod pods;
mod pool;
mod priority;
mod quantity;
mod record;
mod rules;
mod schedule;
mod selector;
mod settings;
mod snapshot;
mod taint;
mod volume;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

pub use daemon_set::DaemonSet;
pub use grant::{Grant, NodeSet};
pub use id::{Holder, ObjectKey, PoolId, digest};
pub use node::Node;
pub use notice::{Notice, Reason};
pub use object::{Key, Kind, OWNER_WEBHOOK, Object, Submission};
pub use pod::{Disruption, Pod, Shape, Termination};
pub use pod_spec::{Container, Manifest, OwnerReference, PodAffinity, PodAffinityTerm, PodSpec};
pub use pods::Pods;
pub use pool::{Pool, is_under};
pub use priority::{MANAGED_BY, Priorities, PriorityClass};
pub use quantity::{Quantity, Resources};
pub use record::Record;
pub use rules::Rules;
pub use schedule::{Schedule, Window};
pub use selector::{NodeConstraint, NodeTerm, Operator, Requirement, Selector};
pub use settings::{Mode, Settings, pattern_matches};
pub use snapshot::Snapshot;
pub use taint::{Taint, Toleration, first_match, tolerates_for_good};
pub use volume::Volume;
pub use workload::Workload;

pub type Name = Arc<str>;
pub type Labels = BTreeMap<String, String>;

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// For times that a kubelet or user wrote, which can lie past the end of `Timestamp`.
fn lenient_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}

/// A fault in a pool or grant that its schema cannot see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

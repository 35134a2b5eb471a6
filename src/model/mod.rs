//! Small validated forms of the objects that Condo decides on.

mod condo;
mod kube;
mod values;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

pub use self::{
    condo::{
        earnings::Earnings,
        grant::{ConfirmationRequest, Grant, NodeSet},
        notice::{Notice, PREEMPTED, Reason},
        pool::{Pool, is_under},
        queued::{Gang, Intent, Place, Release},
        record::{Period, Record},
        room::Room,
        rule::{Rule, RuleKey, RuleMeta, RuleSpec},
        schedule::{Schedule, Window},
        settings::{EarnedSpot, Mode, Settings, pattern_matches},
    },
    kube::{
        daemon_set::DaemonSet,
        device,
        job::JobProgress,
        limit_range::{Breach, LimitRange},
        manifest::{
            Container, HostPort, Manifest, PodAffinity, PodAffinityTerm, PodClaim, PodSpec,
            SpreadConstraint,
        },
        metadata::{Metadata, OwnerReference},
        namespace::Namespace,
        node::{Node, NodeState, OddGpus, Unseen},
        pod::{Disruption, Pod, PodLabels, Scheduling, SpecSummary},
        priority::{MANAGED_BY, Priorities, PriorityClass},
        quota::{CLASS_SCOPE, Quota, QuotaAmounts, covers_class, covers_pod, is_remainder},
        requests::Unpinned,
        volume::Volume,
        webhooks::{OWNER_WEBHOOK, SteeredNamespaces},
        workload::{Retries, Template, Workload},
    },
    values::{
        gpu,
        id::{Holder, ObjectKey, PoolId, digest},
        invalid::Invalid,
        json,
        month::{Month, day_of, start_of},
        quantity::{Quantity, Resources},
        resource,
        selector::{NodeConstraint, NodeTerm, Operator, Requirement, Selector},
        taint::{Taint, Toleration, first_match, tolerates_for_good},
        text,
        uid::Uid,
        weight::{MAX_PART, weight},
    },
};

/// It is half the size of an `Arc<str>`, and each pod has several.
pub type Name = arcstr::ArcStr;
pub type Labels = BTreeMap<Name, Name>;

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

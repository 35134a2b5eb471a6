//! Every metric's name, labels and meaning. The reference page is generated from this.

use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts};

#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub name: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
    /// Empty unless it is a histogram.
    pub buckets: &'static [f64],
}

const INVALID: &str = "the catalog's names and labels are valid";

impl Metric {
    const fn new(name: &'static str, labels: &'static [&'static str], help: &'static str) -> Self {
        Self {
            name,
            labels,
            help,
            buckets: &[],
        }
    }

    const fn over(self, buckets: &'static [f64]) -> Self {
        Self { buckets, ..self }
    }

    pub fn kind(self) -> &'static str {
        match self.buckets {
            [] if self.name.ends_with("_total") => "counter",
            [] => "gauge",
            _ => "histogram",
        }
    }

    pub(super) fn counter(self) -> CounterVec {
        CounterVec::new(Opts::new(self.name, self.help), self.labels).expect(INVALID)
    }

    pub(super) fn gauge(self) -> GaugeVec {
        GaugeVec::new(Opts::new(self.name, self.help), self.labels).expect(INVALID)
    }

    pub(super) fn histogram(self) -> HistogramVec {
        let options = HistogramOpts::new(self.name, self.help).buckets(self.buckets.to_vec());
        HistogramVec::new(options, self.labels).expect(INVALID)
    }
}

pub const NODES: Metric = Metric::new(
    "condo_pool_nodes",
    &["pool", "state"],
    "Nodes in the pool by state: ready, not_ready or cordoned.",
);
pub const ALLOCATABLE: Metric = Metric::new(
    "condo_pool_allocatable",
    &["pool", "resource"],
    "Allocatable resources of the pool's nodes, in cores, bytes or devices.",
);
pub const FAILED_GPUS: Metric = Metric::new(
    "condo_pool_failed_gpus",
    &["pool"],
    "GPUs that the pool's ready nodes have in their capacity, and cannot hand out.",
);
pub const REQUESTED: Metric = Metric::new(
    "condo_pool_requested",
    &["pool", "resource", "class"],
    "Resources that pods on the pool's nodes request, by class: owner, spot, system or regular. As in the ledger, the spot pods of the pool's own group count as owner.",
);
pub const RESOURCE_SECONDS: Metric = Metric::new(
    "condo_resource_seconds_total",
    &["pool", "owner", "class", "tenant", "resource"],
    "Those requests multiplied by time, in the scheduler's units, so a slice of a GPU counts as one. The owner is the pool's namespace, and the tenant is the pod's.",
);
pub const READY: Metric = Metric::new(
    "condo_pool_ready",
    &["pool"],
    "Whether the pool's Ready condition is true.",
);
pub const SPOT_OPEN: Metric = Metric::new(
    "condo_pool_spot_open",
    &["pool"],
    "Whether the pool is open to spot pods.",
);
pub const UNDER_NOTICE: Metric = Metric::new(
    "condo_pool_pods_under_notice",
    &["pool"],
    "Pods that have an eviction deadline.",
);
pub const OVERDUE: Metric = Metric::new(
    "condo_pool_overdue_pods",
    &["pool"],
    "Pods not yet deleted 10 s after their deadline and any allowance for a disruption budget, or still there 10 s after a forced delete was due.",
);
pub const BLOCKED: Metric = Metric::new(
    "condo_pool_blocked_nodes",
    &["pool"],
    "Nodes on which a system or DaemonSet pod holds a NoExecute taint back.",
);
pub const PREEMPTIONS: Metric = Metric::new(
    "condo_preemptions_total",
    &["pool"],
    "Spot pods that gave way to another pod, as the ledger counts them: those that the scheduler preempted, and those that were evicted as Reclaimed.",
);
pub const EVICTIONS: Metric = Metric::new(
    "condo_evictions_total",
    &["pool", "reason"],
    "Pods evicted at their deadline, by the reason in their notice.",
);
pub const FORCED_DELETES: Metric = Metric::new(
    "condo_forced_deletes_total",
    &["pool"],
    "Guests that outstayed the longest grace period and were deleted by force.",
);
pub const ROOMS_MADE: Metric = Metric::new(
    "condo_rooms_made_total",
    &["pool"],
    "Times that Condo closed a node to make room for a waiting owner.",
);
pub const ROOMS_IN_VAIN: Metric = Metric::new(
    "condo_rooms_in_vain_total",
    &["pool"],
    "Times that the owner was still not bound 30 s after its room was free.",
);
pub const BEHIND_GUESTS: Metric = Metric::new(
    "condo_pool_owner_behind_guests_seconds",
    &["pool"],
    "The longest wait of an owner for which guests have yet to leave, or for which room was made in vain.",
);
pub const OWNER_WAIT: Metric = Metric::new(
    "condo_owner_wait_seconds",
    &["pool"],
    "Time from the creation of an owner's pod to its binding to a pool node.",
)
.over(&[1.0, 5.0, 30.0, 60.0, 150.0, 600.0, 3600.0]);
pub const LATENESS: Metric = Metric::new(
    "condo_eviction_lateness_seconds",
    &[],
    "Time from a pod's deadline to its delete, including any that a disruption budget held it.",
)
.over(&[0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 600.0]);
pub const SPOT_CLASS_VALID: Metric = Metric::new(
    "condo_spot_priority_class_valid",
    &[],
    "Whether the spot PriorityClass exists and is below the default. If not, spot pods are refused.",
);
pub const WAITING_OWNERS: Metric = Metric::new(
    "condo_pool_waiting_owners",
    &["pool"],
    "Owners' pods that wait for a node, as in the pool's status.",
);
pub const QUEUE_LENGTH: Metric = Metric::new(
    "condo_queue_pods",
    &["queue"],
    "Pods that wait in a line of the queue: a pool's, guests, or shared.",
);
pub const QUEUE_OLDEST: Metric = Metric::new(
    "condo_queue_oldest_wait_seconds",
    &["queue"],
    "The age of the oldest of them.",
);
pub const QUEUE_WAIT: Metric = Metric::new(
    "condo_queue_wait_seconds",
    &["queue"],
    "Time from a pod's creation to its release from the queue.",
)
.over(&[2.0, 30.0, 300.0, 1800.0, 14_400.0, 86_400.0]);
pub const QUEUE_ROUND: Metric = Metric::new(
    "condo_queue_round_seconds",
    &[],
    "Time to plan one round of the queue.",
)
.over(&[0.001, 0.01, 0.05, 0.1, 0.25, 1.0]);
pub const QUEUE_STALLED: Metric = Metric::new(
    "condo_queue_stalled_seconds",
    &[],
    "For how long the queue has had work that it cannot finish, such as a pod whose turn has come and whose release fails. A full pool does not count.",
);
pub const SHARE: Metric = Metric::new(
    "condo_group_share",
    &["group", "resource"],
    "The share of a group that has offered its machines, or that borrows.",
);
pub const SHARE_USED: Metric = Metric::new(
    "condo_group_share_used",
    &["group", "resource"],
    "What its guests request, apart from those on its own pools.",
);
pub const REPORT_WRITES: Metric = Metric::new(
    "condo_report_writes_total",
    &["kind"],
    "Attempts to write a report, by kind: usagereports, departurereports, queuereports or capacityreports.",
);
pub const USAGE_OVERDUE: Metric = Metric::new(
    "condo_usage_overdue_seconds",
    &[],
    "In the leader, how long ago the longest overdue UsageReport should have been saved.",
);
pub const ADMISSIONS: Metric = Metric::new(
    "condo_admission_requests_total",
    &["webhook", "result"],
    "Admission reviews by result: allowed, patched, refused or invalid.",
);
pub const ADMISSION_DURATION: Metric = Metric::new(
    "condo_admission_duration_seconds",
    &["webhook"],
    "Time to answer an admission review once it has been received.",
)
.over(&[0.0001, 0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0]);
pub const DRIFT_REPAIRS: Metric = Metric::new(
    "condo_drift_repairs_total",
    &["kind"],
    "Repairs of what somebody else changed, by kind: node, priority_class or webhook.",
);
pub const RECONCILES: Metric = Metric::new(
    "condo_reconciles_total",
    &["controller"],
    "Times that a controller looked at an object.",
);
pub const RECONCILE_ERRORS: Metric = Metric::new(
    "condo_reconcile_errors_total",
    &["controller"],
    "Times that a controller failed and will try again.",
);
pub const LEADER: Metric =
    Metric::new("condo_leader", &[], "Whether this replica holds the Lease.");
pub const CACHE_SYNCED: Metric = Metric::new(
    "condo_cache_synced",
    &["kind"],
    "Whether this replica has listed a kind of object, and its watch is healthy.",
);
pub const UNREADABLE: Metric = Metric::new(
    "condo_unreadable_objects",
    &["kind"],
    "Objects that this replica cannot read, or can read only in part.",
);
pub const NAMESPACE_BYTES: Metric = Metric::new(
    "condo_namespace_memory_bytes",
    &["tenant"],
    "For each namespace that is above 36 MiB, what its objects take of this replica's memory. From 48 MiB its new pods are refused.",
);
pub const UNCONFIRMED: Metric = Metric::new(
    "condo_grant_unconfirmed_nodes",
    &["grant"],
    "Nodes on which only spot pods are evicted until an admin confirms the grant.",
);
pub const CERTIFICATE_EXPIRY: Metric = Metric::new(
    "condo_certificate_expiry_timestamp_seconds",
    &[],
    "When the certificate that this replica serves expires, in Unix time.",
);

/// In the order of the reference page.
#[cfg(feature = "sandbox")]
pub const ALL: &[Metric] = &[
    NODES,
    ALLOCATABLE,
    FAILED_GPUS,
    REQUESTED,
    RESOURCE_SECONDS,
    READY,
    SPOT_OPEN,
    UNDER_NOTICE,
    OVERDUE,
    BLOCKED,
    UNCONFIRMED,
    PREEMPTIONS,
    EVICTIONS,
    FORCED_DELETES,
    ROOMS_MADE,
    ROOMS_IN_VAIN,
    BEHIND_GUESTS,
    OWNER_WAIT,
    LATENESS,
    SPOT_CLASS_VALID,
    WAITING_OWNERS,
    QUEUE_LENGTH,
    QUEUE_OLDEST,
    QUEUE_WAIT,
    QUEUE_ROUND,
    QUEUE_STALLED,
    SHARE,
    SHARE_USED,
    REPORT_WRITES,
    USAGE_OVERDUE,
    ADMISSIONS,
    ADMISSION_DURATION,
    DRIFT_REPAIRS,
    RECONCILES,
    RECONCILE_ERRORS,
    LEADER,
    CACHE_SYNCED,
    UNREADABLE,
    NAMESPACE_BYTES,
    CERTIFICATE_EXPIRY,
];

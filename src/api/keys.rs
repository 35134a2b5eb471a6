//! Label, taint, annotation and condition keys.

/// Taint on every granted node. Its value is the pool's id, or [`UNCLAIMED`].
pub const POOL_TAINT: &str = "kubecondo.io/pool";
/// Taint on the nodes of a pool that is closed to spot pods. Its value is the pool's id.
pub const CLOSED_TAINT: &str = "kubecondo.io/closed";
/// The value of the pool taint and label on a granted node that no pool holds.
pub const UNCLAIMED: &str = "unclaimed";

/// Node label with the value of [`POOL_TAINT`]. A kubelet cannot set it.
pub const NODE_POOL_LABEL: &str = "node-restriction.kubernetes.io/condo-pool";
/// Node label that is `"true"` on every granted node, from the moment that it registers.
pub const NODE_GRANTED_LABEL: &str = "kubecondo.io/granted";
pub(crate) const NODE_RECORD_ANNOTATION: &str = "kubecondo.io/record";
pub(crate) const NODE_DIGEST_LABEL: &str = "node-restriction.kubernetes.io/condo-record";

/// Pod label: `"true"` makes a spot pod.
pub const SPOT_LABEL: &str = "kubecondo.io/spot";
/// Pod label that picks one pool, by id or by its name in the pod's namespace. On a Namespace, it
/// picks one for all the pods there.
pub const POOL_LABEL: &str = "kubecondo.io/pool";
/// Pod label that overrides the pool's affinity: `required`, `overflow`, `preferred` or `none`.
pub const AFFINITY_LABEL: &str = "kubecondo.io/affinity";
/// Pod label that picks an owner's tier: `high`, `normal` or `low`.
pub const PRIORITY_LABEL: &str = "kubecondo.io/priority";
/// Pod label with the number of pods that start together or not at all.
pub const GANG_SIZE_LABEL: &str = "kubecondo.io/gang-size";
/// Pod label that names a gang. Without it, a gang is the pods of one controller.
pub const GANG_LABEL: &str = "kubecondo.io/gang";
/// The scheduling gate of a pod that waits in the queue.
pub const QUEUE_GATE: &str = "kubecondo.io/queue";
/// Pod annotation with the user whose turn the pod takes. A service account may set it.
pub const USER_ANNOTATION: &str = "kubecondo.io/user";
/// Pod annotation with what admission settled for a queued pod.
pub(crate) const INTENT_ANNOTATION: &str = "kubecondo.io/queued-as";
/// Type of the pod condition that says where the queue sent the pod.
pub(crate) const RELEASE_CONDITION: &str = "kubecondo.io/Released";
/// Pod annotation that shows where the queue sent the pod: `pool`, `shared` or `borrowed`. Output only.
pub const PLACEMENT_ANNOTATION: &str = "kubecondo.io/placement";
/// Pod label with the id of a pool that requires the Guaranteed class. The chart's policy acts on it.
pub(crate) const GUARANTEED_LABEL: &str = "kubecondo.io/guaranteed-for";
/// Pod annotation that shows the eviction deadline, in RFC 3339. Output only.
pub const EVICT_AT_ANNOTATION: &str = "kubecondo.io/evict-at";
/// Type of the pod condition that holds an eviction notice.
pub const NOTICE_CONDITION: &str = "kubecondo.io/EvictionNotice";

/// Grant annotation by which an admin confirms a large grant: at least the number of nodes that it covers.
pub const CONFIRM_NODES_ANNOTATION: &str = "kubecondo.io/confirm-nodes";

/// The PriorityClass of spot pods.
pub const SPOT_PRIORITY_CLASS: &str = "spot-low-priority";
/// The PriorityClass that Condo gives to spot pods within their group's share.
pub const EARNED_PRIORITY_CLASS: &str = "condo-spot-earned";

/// Label of a UsageReport, with its month as `YYYY-MM`.
pub const MONTH_LABEL: &str = "kubecondo.io/month";
/// On a UsageReport that was made up, as by the demo.
pub(crate) const SAMPLE_LABEL: &str = "kubecondo.io/sample-data";

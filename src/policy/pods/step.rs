//! What the controller can be told to do with a pod.

use jiff::{SignedDuration, Timestamp};

use crate::model::{Notice, PoolId, Toleration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodPlan {
    pub step: Option<Step>,
    /// When to look again even if nothing changes.
    pub wake: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Tolerate(Vec<Toleration>),
    /// Tell the pod's author that it waits for pools that no longer exist.
    ReportStranded,
    /// Tell the pod's author that it missed admission, and is kept off this pool for its priority.
    ReportOutranking(PoolId),
    Announce(Notice),
    /// Take its notice back.
    Withdraw,
    Remove(Removal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    /// Through the Eviction API, where a disruption budget can refuse it for up to `allowance`.
    Evict {
        grace: SignedDuration,
        allowance: SignedDuration,
    },
    Delete {
        grace: SignedDuration,
    },
    /// With no grace period and no finalizers, for a pod that has been terminating for too long.
    Force,
}

impl PodPlan {
    pub(super) fn now(step: Option<Step>) -> Self {
        Self { step, wake: None }
    }
}

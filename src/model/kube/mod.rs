//! What Kubernetes stores, as far as Condo's decisions depend on it.

pub(super) mod abridge;
pub(super) mod daemon_set;
pub mod device;
pub(super) mod job;
pub(super) mod limit_range;
pub(super) mod manifest;
pub(super) mod metadata;
pub(super) mod namespace;
pub(super) mod node;
pub(super) mod pod;
pub(super) mod priority;
pub(super) mod quota;
pub(super) mod requests;
pub(super) mod volume;
pub(super) mod webhooks;
pub(super) mod workload;

//! What is to be done with a pod that exists: its tolerations, its notice and its removal.

pub(super) mod eviction;
mod pending;
pub(super) mod plan;
pub(super) mod spot;
pub(super) mod step;
pub(super) mod tolerations;

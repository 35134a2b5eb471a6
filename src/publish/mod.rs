//! What the operator writes for people: the status of pools and grants, who is on their nodes, and
//! what a guest could get.

pub mod capacity;
mod maintenance;
pub mod queue;
pub mod status;
pub mod usage;
mod vacancy;

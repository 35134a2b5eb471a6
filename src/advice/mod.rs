//! What the plugin works out for itself, from as much of the cluster as its user may read.

pub mod assume;
pub mod doctor;
pub mod explain;
mod limits;
pub mod plan;
pub mod preview;
pub mod quota;
pub mod reported;
pub mod writers;

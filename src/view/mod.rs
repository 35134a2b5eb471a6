//! What people are shown, as pure functions of a snapshot and the time. The operator writes some
//! of it into the status of pools and grants, and the plugin prints the rest.

pub mod assume;
pub mod capacity;
pub mod explain;
pub mod overview;
pub mod plan;
pub mod preview;
pub mod quota;
pub mod report;
pub mod status;
mod visibility;

pub use visibility::{MissingRight, Visibility};

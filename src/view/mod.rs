//! What people are shown, as pure functions of a snapshot and the time. The operator writes some
//! of it into the status of pools and grants, and the plugin prints the rest.

pub mod assume;
pub mod capacity;
pub mod doctor;
pub mod explain;
pub mod free;
pub mod freshness;
pub mod ledger;
mod limits;
pub mod overview;
pub mod plan;
pub mod preview;
pub mod quota;
pub mod report;
pub mod reported;
pub mod sheet;
pub mod status;
pub mod usage;
mod visibility;

pub use visibility::{MissingRight, Visibility};

//! What the plugin and the board make of the figures that the operator has published.

pub mod free;
pub mod freshness;
pub mod job;
pub mod ledger;
pub mod order;
pub mod overview;
pub mod period;
pub mod queue;
pub mod report;
pub mod sheet;
mod visibility;

pub use visibility::{MissingRight, Visibility};

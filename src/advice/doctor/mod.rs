//! Whether a cluster is set up for Condo. Each check takes what has been read, and returns findings.

pub mod agents;
mod finding;
pub mod install;
pub mod neighbours;
pub mod quotas;
pub mod rules;

pub use finding::{Finding, Severity};

//! The cluster's objects, filed for quick look-up. Nothing here decides anything.

mod kind;
mod kinds;
mod pods;
mod release;
mod reread;
mod rules;
mod snapshot;

pub use kind::{Change, Kind, Scope, Watched};
pub use release::Expiry;
pub use rules::Rules;
pub use snapshot::{Delta, Snapshot};

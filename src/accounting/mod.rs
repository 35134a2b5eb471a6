//! Who uses what: at one moment, and summed over time.

mod ledger;
mod usage;

pub use ledger::{Account, Ledger, Reading};
pub use usage::{Usage, metered_resources};

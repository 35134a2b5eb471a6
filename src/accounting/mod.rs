//! Who uses what: at one moment, and summed over time.

mod amounts;
mod departures;
mod freshness;
mod hours;
mod ledger;
mod lending;
mod logbook;
mod stays;
mod usage;

pub use amounts::{Amount, MAX_RESOURCES, is_counted, offered, taken_by_pod};
pub use departures::merge_departures;
pub use hours::{OTHER, add_hours, count_month};
pub use ledger::{Account, Ledger, Reading};
pub use lending::LendingHistory;
pub use logbook::Logbook;
pub use stays::{Role, Span, Use};
pub use usage::{Usage, metered_resources};

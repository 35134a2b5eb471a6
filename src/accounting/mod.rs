//! Who has had what, and who lost their place. The metrics, the ledger and the history are all
//! read from one [`Logbook`].

mod amounts;
mod departures;
mod freshness;
mod hours;
mod lending;
mod logbook;
mod meters;
mod spans;
mod stays;

pub use amounts::{MAX_RESOURCES, is_reported, offered, sum_of, taken};
pub use departures::merge_departures;
pub use hours::{OTHER, add_hours, carry_over, count_month, count_users, sum_where};
pub use lending::LendingHistory;
pub use logbook::Logbook;
pub use meters::{Losses, Reading};
pub use spans::{Book, Span};

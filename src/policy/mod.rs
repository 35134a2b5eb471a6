//! Every decision, as pure functions of a snapshot and the time.

pub mod admission;
mod claim;
mod class;
mod closure;
mod eviction;
pub mod fit;
mod json_patch;
mod limits;
mod marks;
mod priority;
mod repair;
mod staging;
pub mod status;
mod tenure;
mod usage;
mod world;

use jiff::{SignedDuration, Timestamp};

pub use claim::{Claim, Terms, claim};
pub use class::Class;
pub use closure::Closure;
pub use eviction::{Departure, PodPlan, Step, departure, is_overdue, plan_bound_pod};
pub use json_patch::JsonPatch;
pub use limits::{grant_warnings, pool_violations};
pub use marks::{Marks, join_patch};
pub use priority::{PriorityStep, plan_priority_class, spot_class_problem};
pub use repair::{owner_tolerations, plan_pending_pod};
pub use staging::{Stance, cleared_taints, stance};
pub use tenure::{Outage, Tenure};
pub use usage::{Usage, usage_of};
pub use world::{Change, Delta, World};

/// Adds without overflow: users choose grace periods and reservations, however absurd.
fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    let limit = if duration.is_negative() {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    time.checked_add(duration).unwrap_or(limit)
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// Joins the first few items, and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(5)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

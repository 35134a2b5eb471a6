use jiff::{SignedDuration, Timestamp};

/// Adds without overflow, since users choose grace periods and reservations, however absurd.
pub fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    let limit = if duration.is_negative() {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    time.checked_add(duration).unwrap_or(limit)
}

/// Cuts off the fraction of a second, as the API server does when it stores a time.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

pub const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

use std::str::FromStr;

use jiff::{Timestamp, ToSpan, civil::Date, tz::Offset};

/// A calendar month in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{}", _0.strftime("%Y-%m"))]
pub struct Month(Date);

/// The UTC day of an instant.
pub fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// The first instant of a UTC day.
pub fn start_of(day: Date) -> Timestamp {
    Offset::UTC
        .to_timestamp(day.into())
        .unwrap_or(Timestamp::MAX)
}

impl Month {
    /// How many months of the ledger are kept, counting the present one.
    pub const KEPT: i32 = 25;

    pub fn of(time: Timestamp) -> Self {
        Self(day_of(time).first_of_month())
    }

    pub fn plus(self, months: i32) -> Self {
        Self(self.0.saturating_add(months.months()).first_of_month())
    }

    pub fn start(self) -> Timestamp {
        start_of(self.0)
    }

    pub fn end(self) -> Timestamp {
        self.plus(1).start()
    }
}

impl FromStr for Month {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let date = format!("{text}-01").parse().ok();
        date.filter(|_| text.len() == 7)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a month; write YYYY-MM, such as 2030-01"))
    }
}

//! The months that a report covers.

use jiff::civil::Date;

use crate::model::{Month, day_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub first: Month,
    pub last: Month,
}

impl From<Month> for Period {
    fn from(month: Month) -> Self {
        Self {
            first: month,
            last: month,
        }
    }
}

impl Period {
    pub fn months(self) -> impl Iterator<Item = Month> {
        std::iter::successors(Some(self.first), |month| Some(month.plus(1)))
            .take_while(move |month| *month <= self.last)
    }

    /// A month, or its first day.
    pub fn parse_start(text: &str) -> Result<Month, String> {
        Self::parse_edge(text, "first", |month| day_of(month.start()))
    }

    /// A month, or its last day.
    pub fn parse_end(text: &str) -> Result<Month, String> {
        Self::parse_edge(text, "last", |month| day_of(month.start()).last_of_month())
    }

    fn parse_edge(text: &str, which: &str, edge: fn(Month) -> Date) -> Result<Month, String> {
        let Ok(date) = text.parse::<Date>() else {
            return text.parse();
        };
        let month: Month = date.strftime("%Y-%m").to_string().parse()?;
        (edge(month) == date).then_some(month).ok_or_else(|| {
            format!("the ledger has whole months, and {date} is not the {which} day of one; write {month}")
        })
    }
}

impl std::fmt::Display for Period {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.first == self.last {
            write!(f, "{}", self.first)
        } else {
            write!(f, "{} to {}", self.first, self.last)
        }
    }
}

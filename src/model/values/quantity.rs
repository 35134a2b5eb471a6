//! Exact quantities. Written by hand because the crates that parse them go through `f64`.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Deserializer};

use crate::model::Name;

/// A non-negative amount, in thousandths of its unit, rounded up as Kubernetes does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(u128);

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1000);
    /// Kubernetes caps a quantity at 2^63 - 1 units.
    const MAX: Self = Self(i64::MAX as u128 * 1000);

    pub fn whole(count: usize) -> Self {
        Self(count as u128 * 1000)
    }

    /// For a published figure.
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates"
    )]
    pub fn nearest(amount: f64) -> Self {
        Self((amount * 1000.0).round() as u128)
    }

    /// Rounded up.
    pub fn as_count(self) -> usize {
        self.0.div_ceil(1000).try_into().unwrap_or(usize::MAX)
    }

    #[expect(clippy::cast_precision_loss, reason = "for metrics and display only")]
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// In thousandths, up to about 18 P.
    pub fn as_millis(self) -> u64 {
        self.0.try_into().unwrap_or(u64::MAX)
    }

    /// The next multiple of `step`, unless that is zero.
    pub fn rounded_up_to(self, step: Self) -> Self {
        Self(self.0.checked_next_multiple_of(step.0).unwrap_or(self.0))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::plus)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a quantity; write a number such as 2, 500m or 4Gi")]
pub struct BadQuantity(String);

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        parse(text.trim()).ok_or_else(|| BadQuantity(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let (factor, exponent) = scale(suffix)?;
    // Digits past the eighteenth cannot matter once rounded up, and would overflow.
    let (fraction, rest) = fraction.split_at(fraction.len().min(18));
    let digits = whole.bytes().chain(fraction.bytes());
    let amount = digits
        .fold(0_u128, |sum, digit| {
            sum.saturating_mul(10).saturating_add((digit - b'0').into())
        })
        .saturating_add(rest.bytes().any(|digit| digit != b'0').into())
        .saturating_mul(factor);
    let shift = exponent.saturating_add(3 - i32::try_from(fraction.len()).ok()?);
    let power = 10_u128.saturating_pow(shift.unsigned_abs());
    let millis = match shift {
        _ if text.starts_with('-') => 0,
        0.. => amount.saturating_mul(power),
        _ => amount.div_ceil(power),
    };
    Some(Quantity(millis).min(Quantity::MAX))
}

/// The binary factor and the decimal exponent that a suffix stands for.
fn scale(suffix: &str) -> Option<(u128, i32)> {
    if let Some(index) = BINARY.iter().position(|unit| *unit == suffix) {
        return Some((1 << (10 * (index + 1)), 0));
    }
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let exponent = match (-3..).zip(decimal).find(|(_, unit)| *unit == suffix) {
        Some((step, _)) => step * 3,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    Some((1, exponent))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_multiple_of(1000) {
            return write!(f, "{}m", self.0);
        }
        let (mut amount, mut suffix) = (self.0 / 1000, "");
        // Below 1 Mi an amount is a count of cores or devices, where "1Ki" would puzzle.
        for unit in BINARY.iter().filter(|_| self.0 >= 1000 << 20) {
            if !amount.is_multiple_of(1024) {
                break;
            }
            (amount, suffix) = (amount / 1024, unit);
        }
        write!(f, "{amount}{suffix}")
    }
}

/// The API server accepts odd spellings, such as `1e4294967296`. One that is not understood counts
/// as nothing, because a pod that could not be read could not be evicted either.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        };
        Ok(parsed.unwrap_or_default())
    }
}

/// Amounts, in the order of their resources' names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "BTreeMap<Name, Quantity>")]
pub struct Resources(Vec<(Name, Quantity)>);

impl From<BTreeMap<Name, Quantity>> for Resources {
    fn from(amounts: BTreeMap<Name, Quantity>) -> Self {
        Self(amounts.into_iter().collect())
    }
}

impl Resources {
    fn find(&self, resource: &str) -> Result<usize, usize> {
        (self.0).binary_search_by(|(name, _)| name.as_str().cmp(resource))
    }

    pub fn get(&self, resource: &str) -> Quantity {
        // Most lists are short, and most names differ in length, which is quicker to see than their order.
        let place = match self.0.len() {
            ..=8 => self.0.iter().position(|(name, _)| name == resource),
            _ => self.find(resource).ok(),
        };
        place.map_or(Quantity::ZERO, |at| self.0[at].1)
    }

    pub fn has(&self, resource: &str) -> bool {
        self.find(resource).is_ok()
    }

    /// Whether its amount is above zero.
    pub fn has_any(&self, resource: &str) -> bool {
        self.get(resource) > Quantity::ZERO
    }

    pub fn set(&mut self, resource: &str, amount: Quantity) {
        match self.find(resource) {
            Ok(at) => self.0[at].1 = amount,
            Err(at) => self.0.insert(at, (resource.into(), amount)),
        }
    }

    pub fn increase(&mut self, resource: &str, amount: Quantity) {
        self.set(resource, self.get(resource).plus(amount));
    }

    /// The amounts above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let all = self.0.iter().map(|(name, amount)| (&**name, *amount));
        all.filter(|(_, amount)| *amount > Quantity::ZERO)
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, Quantity::plus);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.merge(other, Quantity::minus);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, Quantity::max);
    }

    /// Takes the amounts that it does not name from `other`.
    pub fn fill_from(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            if !self.has(name) {
                self.set(name, amount);
            }
        }
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.iter().all(|(name, amount)| amount <= room.get(name))
    }

    /// How many times over it fits.
    pub fn times_in(&self, room: &Self) -> usize {
        let times = (self.iter()).map(|(name, amount)| room.get(name).0 / amount.0);
        (times.min().and_then(|times| times.try_into().ok())).unwrap_or(usize::MAX)
    }

    fn merge(&mut self, other: &Self, combine: fn(Quantity, Quantity) -> Quantity) {
        for (name, amount) in other.iter() {
            self.set(name, combine(self.get(name), amount));
        }
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.iter().map(|(k, v)| format!("{k} {v}")).collect();
        f.write_str(&parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_exact() {
        for (text, millis) in [
            ("2", 2000),
            ("500m", 500),
            ("0.1", 100),
            (".5", 500),
            ("1.5Gi", 1_610_612_736_000),
            ("1e3", 1_000_000),
            ("1E", 10_u128.pow(21)),
            ("12E-2", 120),
            ("1n", 1),
            ("9007199254740993", 9_007_199_254_740_993_000),
            ("1e999", Quantity::MAX.0),
            ("1e-999", 1),
        ] {
            assert_eq!(text.parse(), Ok(Quantity(millis)), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "Gi", "1.2.3", "4GB", "1 Gi", "1e", "--1"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn display_is_the_shortest_exact_form() {
        for text in ["1500m", "1024", "64Gi", "1025Mi", "1000000001", "0"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
        }
    }
}

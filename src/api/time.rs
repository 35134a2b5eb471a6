//! Times as the API server takes them. It goes to the end of the year 9999, a day further than
//! `Timestamp`, and people write that day to mean "for ever".

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Deserializer, de::Error as _};

pub(crate) fn parse_time(text: &str) -> Result<Timestamp, jiff::Error> {
    text.parse()
        .or_else(|error| match text.strip_prefix("9999") {
            Some(rest) if format!("9998{rest}").parse::<Timestamp>().is_ok() => {
                Timestamp::from_second(Timestamp::MAX.as_second())
            }
            _ => Err(error),
        })
}

pub(super) fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    (parse_time(&String::deserialize(deserializer)?).map(Time)).map_err(D::Error::custom)
}

pub(super) fn optional_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    (text.map(|text| parse_time(&text).map(Time)).transpose()).map_err(D::Error::custom)
}

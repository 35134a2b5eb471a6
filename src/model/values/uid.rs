use std::num::NonZeroU64;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use uuid::{Uuid, fmt::Hyphenated};

use crate::model::Name;

/// A pod's UID. The API server makes UUIDs, which take a third of the memory that their text does.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Uid(Form);

#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Form {
    /// In halves, of which one is never zero, so that the enum needs no tag.
    #[display("{}", Uuid::from_u64_pair(_0.get(), *_1))]
    Uuid(NonZeroU64, u64),
    /// Any spelling but the API server's, so that a precondition gets back exactly what was read.
    Text(Name),
}

impl Default for Uid {
    fn default() -> Self {
        Self(Form::Text(Name::default()))
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        let is_canonical =
            text.len() == Hyphenated::LENGTH && !text.contains(|c: char| c.is_ascii_uppercase());
        let (high, low) = Uuid::try_parse(text).unwrap_or_default().as_u64_pair();
        Self(match NonZeroU64::new(high) {
            Some(high) if is_canonical => Form::Uuid(high, low),
            _ => Form::Text(text.into()),
        })
    }
}

impl From<String> for Uid {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Uid> for String {
    fn from(uid: Uid) -> Self {
        uid.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_written_back_as_it_was_read() {
        let usual = "0f8fad5b-d9cb-469f-a165-70867728950e";
        assert!(matches!(Uid::from(usual).0, Form::Uuid(..)));
        for text in [
            usual,
            &usual.to_uppercase(),
            &usual.replace('-', ""),
            &format!("{{{usual}}}"),
            "",
        ] {
            let json = serde_json::json!(text);
            let uid = Uid::deserialize(&json).unwrap();
            assert_eq!(serde_json::json!(uid), json);
            assert_eq!(uid == usual.into(), text == usual);
        }
    }
}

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
    Uuid(Uuid),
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
        Self(match Uuid::try_parse(text) {
            Ok(uuid) if is_canonical => Form::Uuid(uuid),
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
        assert!(matches!(Uid::from(usual).0, Form::Uuid(_)));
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

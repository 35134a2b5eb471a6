use std::borrow::Borrow;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{api::keys::UNCLAIMED, model::Name};

const MAX_LABEL_VALUE: usize = 63;
const HASH_DIGITS: usize = 16;

/// The first `digits` hex digits of the SHA-256 of `text`.
pub fn digest(text: &str, digits: usize) -> String {
    let mut hex = format!("{:x}", Sha256::digest(text));
    hex.truncate(digits);
    hex
}

/// A pool's id, which is always a valid label value.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PoolId(Name);

impl PoolId {
    pub fn new(namespace: &str, name: &str) -> Self {
        let full = format!("{namespace}.{name}");
        if full.len() <= MAX_LABEL_VALUE {
            return Self(full.into());
        }
        // Without a dot, a shortened id cannot pass for the id of another namespace's pool.
        let kept = MAX_LABEL_VALUE - HASH_DIGITS - 1;
        let prefix: String = full.replace('.', "-").chars().take(kept).collect();
        Self(format!("{prefix}_{}", digest(&full, HASH_DIGITS)).into())
    }

    /// An id as it is written in a label or taint.
    pub fn from_value(text: &str) -> Self {
        Self(text.into())
    }

    /// Whether a pool, present or future, could have this id.
    pub fn is_possible(text: &str) -> bool {
        text.contains('.') || (text.len() == MAX_LABEL_VALUE && text.contains('_'))
    }

    /// Whether only a pool in `namespace` could have this id.
    pub fn belongs_to(text: &str, namespace: &str) -> bool {
        text.split_once('.').is_some_and(|(ns, _)| ns == namespace)
    }

    /// The pool's namespace, unless the id is a shortened one.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.0.split_once('.')?.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for PoolId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Who holds a granted node: a pool, or nobody yet.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[display("{}", self.as_str())]
pub enum Holder {
    Pool(PoolId),
    Unclaimed,
}

impl Holder {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Pool(id) => id.as_str(),
            Self::Unclaimed => UNCLAIMED,
        }
    }
}

impl From<String> for Holder {
    fn from(text: String) -> Self {
        if text == UNCLAIMED {
            Self::Unclaimed
        } else {
            Self::Pool(PoolId(text.into()))
        }
    }
}

impl From<Holder> for String {
    fn from(holder: Holder) -> Self {
        holder.as_str().to_owned()
    }
}

/// Its `Debug` is as short as its `Display`, since that names the object in every log line of a reconcile.
#[derive(
    Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Debug, Display,
)]
#[debug("{self}")]
#[display("{namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })]
pub struct ObjectKey {
    pub namespace: Name,
    pub name: Name,
}

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The key of an object that has no namespace.
    pub fn named(name: &Name) -> Self {
        Self {
            namespace: Name::default(),
            name: name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_of_63_characters_is_kept_whole() {
        let name = "n".repeat(59);
        assert_eq!(PoolId::new("lab", &name).as_str(), format!("lab.{name}"));
    }

    #[test]
    fn a_longer_id_is_hashed_and_has_no_dot() {
        let id = PoolId::new("lab", &"n".repeat(60));
        assert_eq!(
            id.as_str(),
            format!("lab-{}_945375ff334a74a6", "n".repeat(42))
        );
        assert!(PoolId::is_possible(id.as_str()));
        assert!(!PoolId::belongs_to(id.as_str(), "lab"));
    }
}

use serde::{Serialize, Serializer};

use crate::{
    index::Kind,
    model::{resource::Resource, text},
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MissingRight {
    #[error("list {}", .0.plural)]
    List(Resource),
    /// The user may list them in their own namespace only.
    #[error("list {} in all namespaces", .0.plural)]
    ListEverywhere(Resource),
    #[error("get {}", .0.plural)]
    Get(Resource),
    #[error("get configmaps in namespace {namespace}")]
    GetSettings { namespace: String },
}

impl MissingRight {
    fn is_about(&self, kind: Kind) -> bool {
        match self {
            Self::List(resource) | Self::ListEverywhere(resource) => *resource == kind.resource,
            Self::Get(_) => false,
            Self::GetSettings { .. } => kind == Kind::SETTINGS,
        }
    }
}

/// What a snapshot lacks because the user may not read it. The default is that nothing is lacking.
#[derive(Clone, Debug, Default)]
pub struct Visibility(Vec<MissingRight>);

impl Visibility {
    pub fn lack(&mut self, right: MissingRight) {
        if !self.0.contains(&right) {
            self.0.push(right);
        }
    }

    /// For a kind that turns out not to matter.
    pub fn waive(&mut self, kind: Kind) {
        self.0.retain(|right| !right.is_about(kind));
    }

    pub fn missing(&self) -> &[MissingRight] {
        &self.0
    }

    pub fn sees_all(&self, kind: Kind) -> bool {
        !self.0.iter().any(|right| right.is_about(kind))
    }
}

impl Serialize for Visibility {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        text::each(&self.0, serializer)
    }
}

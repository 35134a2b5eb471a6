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
    #[error("get configmaps in namespace {namespace}")]
    GetSettings { namespace: String },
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

    pub fn missing(&self) -> &[MissingRight] {
        &self.0
    }

    pub fn sees_all(&self, kind: Kind) -> bool {
        !self.0.iter().any(|right| match right {
            MissingRight::List(resource) | MissingRight::ListEverywhere(resource) => {
                *resource == kind.resource
            }
            MissingRight::GetSettings { .. } => kind == Kind::SETTINGS,
        })
    }
}

impl Serialize for Visibility {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        text::each(&self.0, serializer)
    }
}

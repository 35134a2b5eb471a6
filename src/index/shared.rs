use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// A value that its clones share until one of them changes it.
///
/// Every large part of a snapshot is in one of these. Cloning a snapshot therefore copies only
/// pointers, and a later change copies only the parts that it touches, and only while a clone lives.
#[derive(Debug, Default, PartialEq)]
pub struct Shared<T>(Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

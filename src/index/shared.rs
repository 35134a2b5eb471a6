use std::{
    ops::DerefMut,
    sync::{Arc, Weak},
};

/// A value that its clones share until one of them changes it.
///
/// Every large part of a snapshot is in one of these. Cloning a snapshot therefore copies only
/// pointers, and a later change copies only the parts that it touches, and only while a clone lives.
#[derive(Clone, Debug, Default, PartialEq, derive_more::Deref)]
#[deref(forward)]
pub struct Shared<T>(Arc<T>);

/// Tells whether a shared value has changed, without keeping it in memory.
#[derive(Debug, educe::Educe)]
#[educe(Default)]
pub struct Stamp<T>(Weak<T>);

impl<T> PartialEq for Stamp<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl<T> Shared<T> {
    /// A change moves the value, even if only a stamp points to it.
    pub fn stamp(&self) -> Stamp<T> {
        Stamp(Arc::downgrade(&self.0))
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

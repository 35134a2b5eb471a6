use std::{hash::Hash, sync::Arc};

use ahash::HashSet;

use crate::model::{Name, weight};

/// Values that nothing uses any more are dropped before they can add up to more than this.
const SWEEP_BYTES: usize = 4 << 20;

/// A pointer that counts its clones.
pub trait Counted: Clone + Eq + Hash {
    fn is_shared(&self) -> bool;
}

impl<T: ?Sized + Eq + Hash> Counted for Arc<T> {
    fn is_shared(&self) -> bool {
        Self::strong_count(self) > 1
    }
}

impl Counted for Name {
    fn is_shared(&self) -> bool {
        Self::strong_count(self) > Some(1)
    }
}

/// Makes equal values share one allocation.
#[derive(Debug, educe::Educe)]
#[educe(Default)]
pub struct Interner<T> {
    values: HashSet<T>,
    sweep_at: usize,
    added_bytes: usize,
}

/// A clone starts empty, since most are of snapshots that are only read.
impl<T> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T: Counted> Interner<T> {
    pub fn share(&mut self, value: &mut T) {
        if let Some(known) = self.values.get(value) {
            return value.clone_from(known);
        }
        self.added_bytes += weight(value);
        if self.values.len() >= self.sweep_at || self.added_bytes > SWEEP_BYTES {
            self.added_bytes = 0;
            self.values.retain(T::is_shared);
            self.sweep_at = self.values.len() * 2 + 64;
        }
        self.values.insert(value.clone());
    }
}

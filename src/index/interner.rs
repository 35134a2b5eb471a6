use std::{collections::HashSet, hash::Hash, sync::Arc};

/// Makes equal values share one allocation.
#[derive(Debug, educe::Educe)]
#[educe(Default)]
pub struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

/// A clone starts empty, since most are of snapshots that are only read.
impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub fn share(&mut self, value: &mut Arc<T>) {
        if let Some(known) = self.values.get(value) {
            *value = known.clone();
            return;
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = self.values.len() * 2 + 64;
        }
        self.values.insert(value.clone());
    }
}

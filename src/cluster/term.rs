use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

/// The right to write, which lapses by itself unless the Lease is renewed. A process that was
/// paused finds it lapsed before it hears from anybody.
#[derive(Clone, Debug, Default)]
pub struct Term(Arc<Mutex<Option<Instant>>>);

impl Term {
    pub fn is_valid(&self) -> bool {
        self.0.lock().is_some_and(|until| Instant::now() < until)
    }

    pub fn extend(&self, until: Instant) {
        *self.0.lock() = Some(until);
    }

    pub fn end(&self) {
        *self.0.lock() = None;
    }
}

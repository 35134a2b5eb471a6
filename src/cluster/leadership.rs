use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

/// The right to write. It lapses by the local clock unless the Lease is renewed, so a process that
/// was paused stops writing even before it learns that another has taken over.
#[derive(Clone, Debug, Default)]
pub struct Leadership(Arc<Mutex<Option<Instant>>>);

impl Leadership {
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

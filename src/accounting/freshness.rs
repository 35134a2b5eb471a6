//! How far the cache can be believed. A process that was paused, or whose watch was down, hears of
//! a pod's end late, and must not count the time in between.

use jiff::{SignedDuration, Timestamp};

use crate::policy::after;

/// The cache's clock ticks four times in this.
const STALL: SignedDuration = SignedDuration::from_secs(1);
/// How long the changes that were missed take to come in.
const CATCHING_UP: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Default)]
pub struct CacheFreshness {
    last_look: Option<Timestamp>,
    /// While changes may be missing: when the cache was last known to be complete, and when it will have caught up.
    blind: Option<(Timestamp, Timestamp)>,
}

impl CacheFreshness {
    /// The latest time up to which the cache surely has every change.
    pub fn complete_until(&mut self, is_watching: bool, now: Timestamp) -> Timestamp {
        let last = self.last_look.replace(now).unwrap_or(now);
        if !is_watching || now.duration_since(last) > STALL {
            let from = self.blind.map_or(last, |(from, _)| from);
            self.blind = Some((from, after(now, CATCHING_UP)));
        }
        self.blind.take_if(|(_, until)| *until <= now);
        self.blind.map_or(now, |(from, _)| from)
    }
}

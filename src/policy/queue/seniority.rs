//! The place in line that a workload keeps when one of its pods is displaced.

use ahash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::{
    index::Shared,
    model::{Name, Pod},
    policy::time::{after, seconds},
};

/// A controller makes a replacement within this time of a pod's end. A Job may back off for ten minutes.
const REPLACEMENT_TIME: SignedDuration = seconds(660);
const MAX_WORKLOADS: usize = 10_000;

/// By namespace and workload. A new leader starts without it.
#[derive(Clone, Debug, Default)]
pub struct Seniority(Shared<HashMap<(Name, Name), Losses>>);

#[derive(Clone, Copy, Debug)]
struct Losses {
    /// When the lost pods first joined the line.
    since: Timestamp,
    /// The pods that are created between these are taken for their replacements.
    from: Timestamp,
    until: Timestamp,
}

fn key(pod: &Pod) -> Option<(Name, Name)> {
    Some((pod.key.namespace.clone(), pod.workload.clone()?))
}

impl Seniority {
    pub fn note_loss(&mut self, pod: &Pod, now: Timestamp) {
        let Some(key) = key(pod) else { return };
        let (since, from) = (
            self.since(pod),
            pod.termination.as_ref().map_or(now, |delete| delete.began),
        );
        let (from, until) = (after(from, seconds(-1)), after(now, REPLACEMENT_TIME));
        if self.0.len() >= MAX_WORKLOADS {
            self.0.retain(|_, losses| losses.until > now);
        }
        match self.0.get_mut(&key).filter(|earlier| earlier.until >= from) {
            Some(earlier) => (earlier.since, earlier.until) = (earlier.since.min(since), until),
            None => {
                if self.0.len() < MAX_WORKLOADS {
                    self.0.insert(key, Losses { since, from, until });
                }
            }
        }
    }

    /// Since when a pod counts as waiting.
    pub fn since(&self, pod: &Pod) -> Timestamp {
        let losses = (!self.0.is_empty() && pod.spec.spot_class)
            .then(|| self.0.get(&key(pod)?))
            .flatten();
        let losses = losses.filter(|losses| (losses.from..=losses.until).contains(&pod.created));
        losses.map_or(pod.created, |losses| losses.since.min(pod.created))
    }
}

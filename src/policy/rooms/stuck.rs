//! Pods that should have left a room and have not. A room with such a pod gives way to another node.

use ahash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::host::Host;
use crate::{
    model::Uid,
    policy::{World, is_overdue, time::seconds},
};

/// A pod that has no notice this long after it was chosen cannot be given one.
const NOTICE_TIME: SignedDuration = seconds(20);

/// No later room counts on a stuck pod for this long. The cause may have been a slow API server.
const DISTRUST: SignedDuration = seconds(300);

#[derive(Debug, Default)]
pub struct StuckPods {
    /// Since when each has been in a room's way with no notice.
    untold: HashMap<Uid, Timestamp>,
    /// When each was last seen to be stuck.
    pub known: HashMap<Uid, Timestamp>,
}

impl StuckPods {
    pub fn is_empty(&self) -> bool {
        self.untold.is_empty() && self.known.is_empty()
    }

    pub fn updated(&self, world: &World, hosts: &[Host<'_>], now: Timestamp) -> Self {
        let (mut next, longest) = (
            Self::default(),
            world.rules.settings.max_grace() + NOTICE_TIME,
        );
        for host in hosts {
            for pod in world.pods.on(&host.node().name) {
                let is_told = pod.notice.is_some() || pod.termination.is_some();
                let is_chosen = (host.rooms.iter()).any(|room| room.leaving.contains(&pod.uid));
                let untold =
                    (is_chosen && !is_told).then(|| *self.untold.get(&pod.uid).unwrap_or(&now));
                next.untold
                    .extend(untold.map(|since| (pod.uid.clone(), since)));
                let is_stuck = untold.is_some_and(|since| now.duration_since(since) > NOTICE_TIME)
                                        || (is_told && is_overdue(&host.managed, pod))
                    // An outranked owner keeps its whole grace period, however long that is.
                    || pod.termination.iter().any(|delete| now.duration_since(delete.began) > longest);
                let earlier = (self.known.get(&pod.uid).copied()).filter(|seen| {
                    pod.termination.is_none() && now.duration_since(*seen) < DISTRUST
                });
                next.known.extend(
                    is_stuck
                        .then_some(now)
                        .or(earlier)
                        .map(|seen| (pod.uid.clone(), seen)),
                );
            }
        }
        next
    }
}

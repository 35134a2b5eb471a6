//! Pods that one replica has just promised a part of their group's share, and that its watch has yet to deliver.

use std::{collections::VecDeque, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{Pod, Ticket, weight},
    policy::time::{after, seconds},
};

/// A pod that has not come by then was refused after all, as by a quota.
const LIFETIME: SignedDuration = seconds(5);

const MAX_WEIGHT: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Holds {
    /// The oldest first.
    holds: VecDeque<Hold>,
    weight: usize,
}

#[derive(Debug)]
struct Hold {
    ticket: Ticket,
    since: Timestamp,
    pod: Arc<Pod>,
    weight: usize,
}

impl Holds {
    /// `pod` is as it was admitted just now.
    pub fn add(&mut self, ticket: Ticket, mut pod: Pod) {
        // It may have no name yet, and no stored pod can have this one.
        pod.key.name = format!("#{ticket}").into();
        pod.ticket = Some(ticket);
        let (since, weight) = (
            pod.created,
            weight(&(&pod.spec, &pod.scheduling, &pod.labels)),
        );
        self.weight += weight;
        self.holds.push_back(Hold {
            ticket,
            since,
            pod: Arc::new(pod),
            weight,
        });
        while let Some(oldest) = (self.holds)
            .pop_front_if(|oldest| self.weight > MAX_WEIGHT || !oldest.is_within(LIFETIME, since))
        {
            self.weight -= oldest.weight;
        }
    }

    /// For a pod that the cache now has.
    pub fn release(&mut self, ticket: Ticket) {
        let place = self.holds.iter().position(|hold| hold.ticket == ticket);
        if let Some(hold) = place.and_then(|place| self.holds.remove(place)) {
            self.weight -= hold.weight;
        }
    }

    /// The oldest first.
    pub(super) fn pods(&self, now: Timestamp) -> impl Iterator<Item = &Arc<Pod>> {
        (self
            .holds
            .iter()
            .skip_while(move |hold| !hold.is_within(LIFETIME, now)))
        .map(|hold| &hold.pod)
    }
}

impl Hold {
    fn is_within(&self, span: SignedDuration, now: Timestamp) -> bool {
        now < after(self.since, span)
    }
}

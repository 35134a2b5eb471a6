//! What has happened and is not in a report yet. Every replica keeps this, so a new leader has what
//! the last one did not get to save.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    departures::Departures,
    freshness::CacheFreshness,
    stays::{Moment, Stays},
};
use crate::{
    index::Delta,
    model::{Holder, Pod, RuleKey, Uid},
    policy::{Class, Departure, Entitlement, Update, World, after, departure},
};

/// How long a replica keeps what it has not saved, beyond two intervals.
const RETENTION: SignedDuration = SignedDuration::from_hours(1);
/// Counting every node's devices again takes a while, and a driver may edit a shared slice without pause.
const RECOUNT_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const SWEEP_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Default)]
pub struct Logbook {
    /// `None` until the cache has the whole cluster.
    pub began: Option<Timestamp>,
    pub stays: Stays,
    pub departures: Departures,
    /// The pods that lost their place before `began`. A replay shows each of them several times.
    recovered: HashSet<Uid>,
    freshness: CacheFreshness,
    devices_changed: bool,
    recounted: Timestamp,
    swept: Timestamp,
}

impl Logbook {
    /// To be called a few times a second, once the cache has the whole cluster. `is_watching` is
    /// whether its watches are healthy. Returns the time up to which usage can be counted.
    pub fn tick(&mut self, world: &World, is_watching: bool, now: Timestamp) -> Timestamp {
        let sure = self.freshness.complete_until(is_watching, now);
        if self.began.is_none() {
            self.began = Some(now);
            for node in world.nodes.values() {
                self.stays.resume(world, node, now);
            }
        }
        if self.devices_changed && now.duration_since(self.recounted) >= RECOUNT_INTERVAL {
            (self.devices_changed, self.recounted) = (false, now);
            for name in world.nodes.keys() {
                self.stays.follow_node(world, name, Moment { sure, now });
            }
        }
        self.departures.attribute(world, now);
        if now.duration_since(self.swept) > SWEEP_INTERVAL {
            let interval = world.rules.settings.usage.interval();
            let stale = after(now, -(RETENTION + interval * 2));
            self.stays.ended.forget(world, None, stale);
            self.stays.meters.prune(world, now);
            self.departures.forget(None, stale);
            self.swept = now;
        }
        sure
    }

    /// Follows a change that has just been made to `world`.
    pub fn observe(&mut self, world: &World, update: &Update, is_watching: bool, now: Timestamp) {
        if self.began.is_none() {
            return;
        }
        let moment = Moment {
            sure: self.freshness.complete_until(is_watching, now),
            now,
        };
        match &update.delta {
            Delta::Pod(old, new) => {
                let (old, new) = (old.as_deref(), new.as_deref());
                self.follow_departure(world, old, new, moment);
                let [before, after] = [old, new].map(|pod| pod.and_then(|pod| pod.node.as_ref()));
                for node in before.into_iter().chain(after.filter(|_| after != before)) {
                    self.stays.follow_pods(world, node, moment);
                }
                if let Some(started) = new.filter(|_| old.is_some() && before.is_none()) {
                    self.stays
                        .note_start(world, started, moment.just_after_sure());
                }
            }
            Delta::Claim {
                node: Some(node), ..
            } => self.stays.follow_pods(world, node, moment),
            Delta::Devices(Some(node)) => self.stays.follow_node(world, node, moment),
            Delta::Devices(None) => self.devices_changed = true,
            _ => {
                for node in &update.nodes {
                    self.stays.follow_node(world, node, moment);
                }
            }
        }
        if let Delta::Rule {
            key: RuleKey::Pool(id),
            ..
        } = &update.delta
        {
            self.stays.meters.close(world, &Holder::Pool(id.clone()));
        }
    }

    fn follow_departure(
        &mut self,
        world: &World,
        old: Option<&Pod>,
        new: Option<&Pod>,
        moment: Moment,
    ) {
        let now = moment.now;
        if let Some(new) = new {
            self.departures.see(old, new, now);
        }
        let Some((pod, departure)) = old.and_then(|old| Some((old, departure(old, new, now)?)))
        else {
            return;
        };
        if let (Departure::Evicted(notice), Some(holder)) = (&departure, world.holder_of(pod)) {
            let evictions = &mut self.stays.meters.losses(&holder).evictions;
            *evictions.entry(notice.reason).or_default() += 1;
        }
        self.departures.add(world, pod, &departure, now);
        self.note_loss(world, pod, &departure, moment.just_after_sure());
    }

    fn note_loss(&mut self, world: &World, pod: &Pod, departure: &Departure<'_>, time: Timestamp) {
        let pool = pod.node.as_ref().and_then(|node| world.pool_of(node));
        if Entitlement::of_pod(&world.rules, pod).class_on(pool.map(AsRef::as_ref)) == Class::Spot {
            let gave_way = match departure {
                Departure::Preempted => true,
                Departure::Evicted(notice) => notice.reason.gives_way(),
            };
            self.stays.note_loss(world, pod, gave_way, time);
        }
    }

    /// Takes a pod that is terminating or has gone, in case it lost its place before this logbook began.
    /// It does no harm if a report has it already: the history goes by its UID, and the ledger by its time.
    pub fn recover(&mut self, world: &World, pod: &Pod) {
        let Some(began) = self.began else { return };
        let known = pod.termination.as_ref().map(|delete| delete.began);
        let time = known.unwrap_or(began);
        if let Some(departure) =
            Departure::of(pod, time).filter(|_| time <= began && !self.departures.has(pod))
            && self.recovered.insert(pod.uid.clone())
        {
            self.departures.add(world, pod, &departure, time);
            if known.is_some() {
                self.note_loss(world, pod, &departure, time);
            }
        }
    }
}

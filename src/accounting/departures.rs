//! Pods that have lost their place, until their namespace's report has them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, VecDeque},
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::{
    api,
    model::{Name, PREEMPTED, Pod},
    policy::{Departure, Entitlement, World, whole_second},
};

const KEPT: usize = 200;
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Past this many unsaved ones in all, further ones are dropped.
const MAX_UNSAVED: usize = 20_000;
/// The scheduler names no preemptor, but it nominates one to the node within this time of the delete.
const NOMINATION: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default)]
pub struct Departures {
    /// By namespace, the oldest first.
    unsaved: BTreeMap<Name, VecDeque<Unsaved>>,
    count: usize,
    /// By node, the pods that have just been given a place there.
    arrivals: HashMap<Name, Vec<Arrival>>,
    /// The resource version of the last change to a pod that has been followed.
    pub version: u64,
    /// The checkpoint of the last leader, until the changes since then have been gone through.
    pub replay_from: Option<u64>,
}

#[derive(Debug)]
struct Unsaved {
    entry: api::Departure,
    seen: Timestamp,
    /// A watch from this resource version would show it.
    after: u64,
    priority: i32,
}

#[derive(Debug)]
struct Arrival {
    namespace: Name,
    priority: i32,
    seen: Timestamp,
}

impl Departures {
    pub fn add(&mut self, world: &World, pod: &Pod, departure: &Departure<'_>, now: Timestamp) {
        let Some(node) = pod.node.as_ref().filter(|_| self.count < MAX_UNSAVED) else {
            return;
        };
        let (rules, holder) = (&world.rules, world.assignment(node).holder());
        let pool = world.pool_of(node);
        let room = (world.rooms_on(node).iter()).find(|room| room.leaving.contains(&pod.uid));
        let (reason, group) = match (departure, room) {
            (Departure::Preempted, _) => (PREEMPTED.to_owned(), None),
            (Departure::Evicted(notice), Some(room)) if notice.reason.gives_way() => (
                notice.reason.to_string(),
                Some(rules.group_of(&room.owner.namespace)),
            ),
            (Departure::Evicted(notice), _) => {
                (notice.reason.to_string(), pool.map(|pool| &*pool.namespace))
            }
        };
        let entry = api::Departure {
            pod: pod.key.name.to_string(),
            uid: pod.uid.to_string(),
            workload: pod.workload.as_deref().map(str::to_owned),
            node: node.to_string(),
            pool: holder.as_ref().map(ToString::to_string),
            class: Some(
                Entitlement::of_pod(rules, pod)
                    .class_on(pool.map(AsRef::as_ref))
                    .to_string(),
            ),
            reason,
            time: Time(whole_second(now)),
            ran_seconds: now.duration_since(pod.bound).as_secs().max(0),
            gave_way_to: group.map(str::to_owned),
        };
        let entries = self.unsaved.entry(pod.key.namespace.clone()).or_default();
        entries.push_back(Unsaved {
            entry,
            seen: now,
            after: self.replay_from.unwrap_or(self.version),
            priority: pod.spec.priority,
        });
        if entries.len() > KEPT {
            entries.pop_front();
        } else {
            self.count += 1;
        }
        self.arrivals.entry(node.clone()).or_default();
    }

    pub fn has(&self, pod: &Pod) -> bool {
        let uid = pod.uid.to_string();
        let mut entries = self.unsaved.get(&pod.key.namespace).into_iter().flatten();
        entries.any(|unsaved| unsaved.entry.uid == uid)
    }

    /// The resource version of pods up to which every departure has been saved, if one is known.
    pub fn checkpoint(&self) -> Option<u64> {
        let unsaved = self.unsaved.values().flatten().map(|unsaved| unsaved.after);
        let versions = unsaved.chain(self.replay_from).chain([self.version]);
        versions.filter(|version| *version > 0).min()
    }

    /// Follows a change to a pod, in case it is one that others make way for.
    pub fn see(&mut self, old: Option<&Pod>, new: &Pod, now: Timestamp) {
        let nominated = |pod: &Pod| pod.wait.as_ref().and_then(|wait| wait.nominated.clone());
        let arrivals = match (&new.node, nominated(new)) {
            // If its victims went at once, it can be bound before it is seen to be nominated.
            (Some(node), _) if old.is_some_and(|old| old.node.is_none()) => {
                self.arrivals.get_mut(node)
            }
            (None, Some(node)) if old.and_then(nominated).as_ref() != Some(&node) => {
                Some(self.arrivals.entry(node).or_default())
            }
            _ => None,
        };
        if let Some(arrivals) = arrivals.filter(|arrivals| arrivals.len() < KEPT) {
            arrivals.push(Arrival {
                namespace: new.key.namespace.clone(),
                priority: new.spec.priority,
                seen: now,
            });
        }
    }

    /// Names the group that each preempted pod gave way to: that of the pod of higher priority
    /// which was given a place on its node at the nearest time.
    pub fn attribute(&mut self, world: &World, now: Timestamp) {
        let is_recent = |seen: Timestamp| now.duration_since(seen) < NOMINATION * 2;
        let mut busy = Vec::new();
        for entries in self.unsaved.values_mut() {
            let recent = (entries.iter_mut().rev()).take_while(|one| is_recent(one.seen));
            for one in recent.filter(|one| one.entry.reason == PREEMPTED) {
                let Some((node, arrivals)) = self.arrivals.get_key_value(&*one.entry.node) else {
                    continue;
                };
                let distance = |arrival: &&Arrival| arrival.seen.duration_since(one.seen).abs();
                let higher = arrivals.iter().filter(|new| new.priority > one.priority);
                let nearest =
                    (higher.min_by_key(distance)).filter(|new| distance(new) < NOMINATION);
                if let Some(arrival) = nearest {
                    one.entry.gave_way_to = Some(world.rules.group_of(&arrival.namespace).into());
                }
                busy.push(node.clone());
            }
        }
        busy.sort();
        self.arrivals.retain(|node, arrivals| {
            arrivals.retain(|arrival| is_recent(arrival.seen));
            !arrivals.is_empty() || busy.binary_search(node).is_ok()
        });
    }

    /// Each namespace that has unsaved departures, with when the first was seen.
    pub fn waiting(&self) -> impl Iterator<Item = (&Name, Timestamp)> {
        (self.unsaved.iter())
            .filter_map(|(namespace, entries)| Some((namespace, entries.front()?.seen)))
    }

    /// Those that were seen by this time.
    pub fn of(&self, namespace: &str, time: Timestamp) -> Vec<api::Departure> {
        let entries = self.unsaved.get(namespace).into_iter().flatten();
        (entries.filter(|unsaved| unsaved.seen <= time))
            .map(|unsaved| unsaved.entry.clone())
            .collect()
    }

    /// Forgets those of one namespace, or of all, that were seen by this time.
    pub fn forget(&mut self, namespace: Option<&str>, time: Timestamp) {
        self.unsaved.retain(|name, entries| {
            if namespace.is_none_or(|namespace| *namespace == **name) {
                let saved = entries.iter().take_while(|one| one.seen <= time).count();
                self.count -= entries.drain(..saved).count();
            }
            !entries.is_empty()
        });
    }
}

/// What a report keeps of its `stored` departures and these `new` ones, the newest first. Another
/// leader may have saved some of them already.
pub fn merge_departures(
    stored: &[api::Departure],
    mut new: Vec<api::Departure>,
    now: Timestamp,
) -> Vec<api::Departure> {
    new.retain(|entry| stored.iter().all(|other| other.uid != entry.uid));
    new.reverse();
    new.extend_from_slice(stored);
    new.retain(|entry| now.duration_since(entry.time.0) < KEPT_FOR);
    new.sort_by_key(|entry| Reverse(entry.time.0));
    new.truncate(KEPT);
    new
}

//! The one copy of the cluster that controllers, webhooks and metrics all read.

mod refill;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use futures::StreamExt;
use jiff::Timestamp;
use kube_runtime::watcher::Event;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{mpsc, watch};
use tracing::warn;

use self::refill::Refill;
use super::{Client, Raw, Resource};
use crate::{
    accounting::Logbook,
    index::{Change, Delta, Kind, Watched},
    model::{Holder, Name, Node, Notice, ObjectKey, Pod, Pool, Room, Rule},
    policy::{EditPacer, Outage, Update, World},
};

/// A watch sends no event when it resumes, so this long without another error counts as recovery.
const QUIET: Duration = Duration::from_secs(8);

/// How exactly release delays and paced edits keep their time.
const TICK: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Cache {
    world: RwLock<World>,
    pacer: Mutex<EditPacer>,
    /// Locked only while `world` is, so that the two are always in step.
    logbook: Mutex<Logbook>,
    /// By kind, the objects whose latest version could not be decoded.
    undecodable: Mutex<HashMap<&'static str, HashSet<ObjectKey>>>,
    subscriber: Mutex<Option<mpsc::UnboundedSender<Update>>>,
    /// Also when a namespace comes near its limit on memory, or falls back.
    rules_changed: watch::Sender<()>,
    /// Locked only while `world` is, or on its own.
    refill: Mutex<Option<Refill>>,
    /// Each kind that has been listed once, and whether its watch is healthy now.
    synced: watch::Sender<BTreeMap<&'static str, bool>>,
    /// Set when pods or nodes have to be listed again, as they do after the API server restarts.
    others_lag_until: Mutex<Timestamp>,
    /// The longest that Kubernetes' own components stay blind once the API server is back. They wait up
    /// to a minute to try a watch again, find that it has expired, and wait as long again to list.
    longest_backoff: Duration,
}

impl Cache {
    /// Until every kind has been listed, nothing that is absent counts as deleted.
    pub fn new(longest_backoff: Duration) -> Self {
        let cache = Self {
            longest_backoff,
            ..Self::default()
        };
        cache.world.write().note_start(Timestamp::MAX);
        cache
    }

    /// For a quick look. The guard must not be held across an await, nor twice at once: a change
    /// that waits for it holds up every review.
    pub fn read(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
    }

    /// The world as it is now, which later changes leave alone.
    pub fn copy(&self) -> World {
        self.read().clone()
    }

    /// For work that grows with the pods or nodes. It gets a copy and a thread of its own, so it
    /// delays neither reviews nor the Lease.
    pub async fn on_copy<T: Send + 'static>(
        &self,
        work: impl FnOnce(&World) -> T + Send + 'static,
    ) -> T {
        let (world, span) = (self.copy(), tracing::Span::current());
        match tokio::task::spawn_blocking(move || span.in_scope(|| work(&world))).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }

    /// Gives the logbook, with the time up to which it is complete.
    pub fn with_logbook<T>(&self, work: impl FnOnce(&World, &mut Logbook, Timestamp) -> T) -> T {
        let (world, mut logbook) = (self.read(), self.logbook.lock());
        let sure = logbook.tick(&world, self.is_metering(), Timestamp::now());
        work(&world, &mut logbook, sure)
    }

    fn is_metering(&self) -> bool {
        [Kind::POD, Kind::NODE, Kind::POOL, Kind::GRANT]
            .into_iter()
            .all(|kind| self.is_synced(kind))
    }

    /// Delivers every later change, in order, to the controller of a new leader.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Update> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.subscriber.lock() = Some(sender);
        receiver
    }

    pub fn note_outage(&self, outage: Outage) {
        self.world.write().outage = Some(outage);
    }

    /// Notes the end of a write that recorded `since` on a node, and answers whether it was late.
    pub fn note_marks(&self, node: &Name, since: Timestamp) -> bool {
        (self.world.write().slow_writes).note_marks(node, since, Timestamp::now())
    }

    /// Notes the end of the write that first gave a pod notice, and answers whether it was late.
    pub fn note_notice(&self, pod: &Pod, notice: &Notice) -> bool {
        (self.world.write().slow_writes).note_notice(pod, notice, Timestamp::now())
    }

    /// Keeps the notice of a pod that is too large to store one. With `None`, takes that back.
    pub fn keep_notice(&self, pod: &Pod, notice: Option<&Notice>) {
        let mut world = self.world.write();
        if let Some(known) = world
            .pods
            .get(&pod.key)
            .filter(|known| known.uid == pod.uid)
        {
            let mut known = Pod::clone(known);
            known.keep_unwritten(notice);
            self.apply_to(&mut world, Change::put(known));
        }
    }

    /// See [`World::set_rooms`].
    pub fn set_rooms(&self, holder: &Holder, node: Name, rooms: Vec<Room>, queued: bool) {
        self.world.write().set_rooms(holder, node, rooms, queued);
    }

    pub fn forget_planned_rooms(&self) {
        self.world.write().forget_planned_rooms();
    }

    pub fn count_undecodable(&self, kind: Kind) -> usize {
        let undecodable = self.undecodable.lock();
        undecodable.get(kind.name).map_or(0, HashSet::len)
    }

    pub fn rules_changed(&self) -> watch::Receiver<()> {
        self.rules_changed.subscribe()
    }

    pub fn is_synced(&self, kind: Kind) -> bool {
        self.synced.borrow().get(kind.name) == Some(&true)
    }

    /// Whether watches have just broken, so that those of Kubernetes' own components may still be down.
    pub fn others_may_lag(&self) -> bool {
        self.others_lag_until().is_some()
    }

    /// When their watches are sure to be back, unless they are already.
    pub fn others_lag_until(&self) -> Option<Timestamp> {
        let now = Timestamp::now();
        if self.is_synced(Kind::POD) && self.is_synced(Kind::NODE) {
            Some(*self.others_lag_until.lock()).filter(|until| now < *until)
        } else {
            Some(now + self.longest_backoff)
        }
    }

    /// `until` may come from another replica's clock, so it counts for no more than a restart would now.
    pub fn note_lag(&self, until: Timestamp) {
        let mut known = self.others_lag_until.lock();
        let latest = Timestamp::now() + self.longest_backoff;
        *known = until.min(latest).max(*known);
    }

    /// Resolves once every kind has been listed.
    pub async fn warm(&self) {
        let mut synced = self.synced.subscribe();
        // The sender is a field of `self`, so it cannot close.
        let _ = synced
            .wait_for(|kinds| kinds.len() == Kind::ALL.len())
            .await;
    }

    /// Takes a node from the answer to a request, ahead of the watch.
    pub fn offer(&self, node: Node) {
        let mut world = self.world.write();
        let known = world.nodes.get(&node.name);
        if known.is_some_and(|known| known.uid == node.uid)
            && !has_version(&world, &node.name, node.resource_version.parse().ok())
        {
            self.apply_to(&mut world, Change::put(node));
        }
    }

    /// Ends release delays and lets paced edits act, for ever.
    pub async fn keep_time(&self) {
        self.warm().await;
        self.world.write().note_start(Timestamp::now());
        let mut heavy = HashSet::new();
        loop {
            tokio::time::sleep(TICK).await;
            let (mut world, now) = (self.world.write(), Timestamp::now());
            let edits = self.pacer.lock().due(&world, now);
            for pool in edits {
                self.apply_to(&mut world, Change::put(pool));
            }
            for update in world.release_expired(now) {
                self.publish(&world, update);
            }
            self.logbook.lock().tick(&world, self.is_metering(), now);
            let names = world.footprints.heavy().map(|(name, _)| name.clone());
            if std::mem::replace(&mut heavy, names.collect()) != heavy {
                self.rules_changed.send_replace(());
            }
        }
    }

    /// Keeps one kind up to date, for ever. `home` is the operator's namespace.
    #[tracing::instrument(name = "watch", skip_all, fields(kind = kind.name))]
    pub async fn follow(&self, client: &Client, kind: Kind, home: &str) {
        let mut target = kind.target(home);
        if kind.is_optional() {
            target.resource = self.wait_until_served(client, kind).await;
        }
        let mut events = client.watch(target);
        // A re-list updates in place and then sweeps out what it did not see. Remembering only
        // hashes keeps it from doubling memory.
        let hasher = RandomState::new();
        let mut listed: Option<HashSet<u64>> = None;
        let (mut failing, mut version) = (false, None);
        loop {
            let event = if failing && listed.is_none() {
                tokio::time::timeout(QUIET, events.next()).await.ok()
            } else {
                Some(events.next().await)
            };
            failing = matches!(event, Some(Some(None)));
            let event = event.flatten().flatten();
            if let Some(Event::InitApply(raw) | Event::Apply(raw) | Event::Delete(raw)) = &event {
                version = raw.version().max(version);
                if let Some(refill) = &mut *self.refill.lock() {
                    refill.note(kind, raw.key());
                }
            }
            match event {
                None => {}
                Some(Event::Init) => {
                    (listed, version) = (Some(HashSet::new()), None);
                    if [Kind::POD, Kind::NODE].contains(&kind) {
                        self.note_list(kind);
                    }
                    self.undecodable.lock().remove(kind.name);
                    self.refill.lock().take_if(|refill| refill.kind == kind);
                }
                Some(Event::InitApply(raw)) => {
                    let hash = hasher.hash_one(raw.key());
                    listed.get_or_insert_default().insert(hash);
                    if let Some(change) = self.decode(kind, &raw) {
                        self.apply_to(&mut self.world.write(), change);
                    }
                    // Decoding never waits, so this lets the other tasks have a turn.
                    tokio::task::coop::consume_budget().await;
                }
                Some(Event::InitDone) => {
                    let seen = listed.take().unwrap_or_default();
                    let gone: Vec<_> = (kind.keys(&self.read()))
                        .filter(|key| !seen.contains(&hasher.hash_one(key)))
                        .collect();
                    for key in gone {
                        self.remove(kind, key);
                    }
                }
                Some(Event::Apply(raw)) => {
                    let is_known = |world: &World| {
                        kind == Kind::NODE && has_version(world, &raw.key().name, raw.version())
                    };
                    if !is_known(&self.read())
                        && let Some(change) = self.decode(kind, &raw)
                    {
                        let mut world = self.world.write();
                        if !is_known(&world) {
                            self.apply_to(&mut world, change);
                        }
                    }
                }
                Some(Event::Delete(raw)) => self.remove(kind, raw.key()),
            }
            if let Some(version) = version.filter(|_| kind == Kind::POD && listed.is_none()) {
                self.logbook.lock().departures.version = version;
            }
            self.set_synced(kind, !failing && listed.is_none());
            // An upgrade of Kubernetes can take an alpha or beta version away.
            if failing && target.resource != kind.resource {
                let served = self.wait_until_served(client, kind).await;
                if served != target.resource {
                    target.resource = served;
                    events = client.watch(target);
                }
            }
        }
    }

    /// A replica's first list may follow a restart of the API server too, for all that it knows.
    fn note_list(&self, kind: Kind) {
        let until = Timestamp::now() + self.longest_backoff;
        self.world.write().scheduler_lags_until = until;
        if self.synced.borrow().contains_key(kind.name) {
            self.note_lag(until);
        }
    }

    /// A kind that the cluster does not serve counts as listed, until an upgrade brings it.
    async fn wait_until_served(&self, client: &Client, kind: Kind) -> Resource {
        loop {
            let pause = match client.served(kind.resource).await {
                Ok(Some(resource)) => return resource,
                Ok(None) => {
                    let gone: Vec<_> = kind.keys(&self.read()).collect();
                    for key in gone {
                        self.remove(kind, key);
                    }
                    self.set_synced(kind, true);
                    Duration::from_mins(1)
                }
                Err(_) => Duration::from_secs(1),
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// There is no change for an object that cannot be decoded, nor yet for an edit that has to wait.
    fn decode(&self, kind: Kind, raw: &Raw) -> Option<Change> {
        let decoded = if kind == Kind::POOL {
            Rule::decode(raw.json()).map(|pool| self.pace(pool))
        } else {
            kind.decode(raw.json()).map(Some)
        };
        let mut undecodable = self.undecodable.lock();
        let keys = undecodable.entry(kind.name).or_default();
        if let Err(error) = &decoded {
            warn!(object = %raw.key(), %error, "cannot decode; keeping its last good value");
            keys.insert(raw.key());
        } else if !keys.is_empty() {
            keys.remove(&raw.key());
        }
        decoded.ok().flatten()
    }

    fn pace(&self, pool: Rule<Pool>) -> Option<Change> {
        let (world, now) = (self.read(), Timestamp::now());
        self.pacer.lock().submit(&world, pool, now).map(Change::put)
    }

    fn remove(&self, kind: Kind, key: ObjectKey) {
        if let Some(keys) = self.undecodable.lock().get_mut(kind.name) {
            keys.remove(&key);
        }
        self.apply_to(&mut self.world.write(), kind.removal(key));
    }

    fn set_synced(&self, kind: Kind, synced: bool) {
        self.synced.send_if_modified(|kinds| {
            (synced || kinds.contains_key(kind.name))
                && kinds.insert(kind.name, synced) != Some(synced)
        });
    }

    fn apply_to(&self, world: &mut World, change: Change) {
        if let Some(update) = world.apply(change, Timestamp::now()) {
            self.publish(world, update);
        }
    }

    fn publish(&self, world: &World, update: Update) {
        (self.logbook.lock()).observe(world, &update, self.is_metering(), Timestamp::now());
        if matches!(
            update.delta,
            Delta::Rule { .. } | Delta::Settings | Delta::Namespace(_)
        ) {
            self.rules_changed.send_replace(());
        }
        if let Some(subscriber) = &*self.subscriber.lock() {
            // The channel is closed once this replica no longer leads.
            let _ = subscriber.send(update);
        }
    }
}

/// Whether the cache has this version of a node or a newer one, as it can after `offer`.
fn has_version(world: &World, name: &str, version: Option<u64>) -> bool {
    let known = world.nodes.get(name).map(|node| &node.resource_version);
    version.is_some() && version <= known.and_then(|known| known.parse().ok())
}

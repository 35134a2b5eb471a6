//! The one copy of the cluster that controllers, webhooks and metrics all read.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use futures::StreamExt;
use jiff::Timestamp;
use kube_runtime::watcher::Event;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{mpsc, watch};

use super::Client;
use crate::{
    index::{Change, Delta, Kind},
    model::{Name, Node},
    policy::{Outage, Update, World},
};

/// A watch sends no event when it resumes, so this long without another error counts as recovery.
const QUIET: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub struct Cache {
    world: RwLock<World>,
    subscriber: Mutex<Option<mpsc::UnboundedSender<Update>>>,
    rules_changed: watch::Sender<()>,
    /// Each kind that has been listed once, and whether its watch is healthy now.
    synced: watch::Sender<BTreeMap<&'static str, bool>>,
}

impl Cache {
    /// The guard must not be held across an await, nor twice at once.
    pub fn read(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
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

    /// See [`World::postpone_if_late`].
    pub fn postpone_if_late(&self, node: &Name, since: Timestamp) -> bool {
        let mut world = self.world.write();
        world.postpone_if_late(node, since, Timestamp::now())
    }

    pub fn rules_changed(&self) -> watch::Receiver<()> {
        self.rules_changed.subscribe()
    }

    pub fn is_synced(&self, kind: Kind) -> bool {
        self.synced.borrow().get(kind.name) == Some(&true)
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
        if world
            .nodes
            .get(&node.name)
            .is_some_and(|known| known.uid == node.uid)
            && !is_behind(&world, &node.name, &node.resource_version)
        {
            self.apply_to(&mut world, Change::put(node));
        }
    }

    /// Keeps one kind up to date, for ever. `home` is the operator's namespace.
    #[tracing::instrument(name = "watch", skip_all, fields(kind = kind.name))]
    pub async fn follow(&self, client: &Client, kind: Kind, home: &str) {
        let mut events = client.watch(kind.target(home));
        // A re-list updates in place and then sweeps out what it did not see. Remembering only
        // hashes keeps it from doubling memory.
        let hasher = RandomState::new();
        let mut listed: Option<HashSet<u64>> = None;
        let mut failing = false;
        loop {
            let event = if failing && listed.is_none() {
                tokio::time::timeout(QUIET, events.next()).await.ok()
            } else {
                Some(events.next().await)
            };
            failing = matches!(event, Some(Some(None)));
            match event.flatten().flatten() {
                None => {}
                Some(Event::Init) => listed = Some(HashSet::new()),
                Some(Event::InitApply(raw)) => {
                    listed
                        .get_or_insert_default()
                        .insert(hasher.hash_one(raw.key()));
                    self.apply(raw.decode(kind));
                    // Decoding a page never waits, so this lets the other tasks have a turn.
                    tokio::task::coop::consume_budget().await;
                }
                Some(Event::InitDone) => {
                    let seen = listed.take().unwrap_or_default();
                    let gone: Vec<_> = (kind.keys(&self.read()))
                        .filter(|key| !seen.contains(&hasher.hash_one(key)))
                        .collect();
                    self.apply(gone.into_iter().map(|key| kind.removal(key)));
                }
                Some(Event::Apply(raw)) => {
                    let change = raw.decode(kind);
                    let mut world = self.world.write();
                    let is_stale =
                        kind == Kind::NODE && is_behind(&world, &raw.key().name, raw.version());
                    if let Some(change) = change.filter(|_| !is_stale) {
                        self.apply_to(&mut world, change);
                    }
                }
                Some(Event::Delete(raw)) => self.apply([kind.removal(raw.key())]),
            }
            self.set_synced(kind, !failing && listed.is_none());
        }
    }

    fn set_synced(&self, kind: Kind, synced: bool) {
        self.synced.send_if_modified(|kinds| {
            (synced || kinds.contains_key(kind.name))
                && kinds.insert(kind.name, synced) != Some(synced)
        });
    }

    fn apply(&self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            self.apply_to(&mut self.world.write(), change);
        }
    }

    fn apply_to(&self, world: &mut World, change: Change) {
        let Some(update) = world.apply(change, Timestamp::now()) else {
            return;
        };
        if matches!(update.delta, Delta::Rule { .. } | Delta::Settings) {
            self.rules_changed.send_replace(());
        }
        if let Some(subscriber) = &*self.subscriber.lock() {
            // The channel is closed once this replica no longer leads.
            let _ = subscriber.send(update);
        }
    }
}

/// Whether the cache has a newer version of a node, as it can after `offer`.
fn is_behind(world: &World, name: &str, version: &str) -> bool {
    let number = |version: &str| version.parse::<u64>().ok();
    let known = world
        .nodes
        .get(name)
        .and_then(|node| number(&node.resource_version));
    known
        .zip(number(version))
        .is_some_and(|(known, seen)| seen < known)
}

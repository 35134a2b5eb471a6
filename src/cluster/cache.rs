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

use super::{Client, Target};
use crate::{
    model::{Kind, Name, Node, Object},
    policy::{Change, Delta, Outage, World},
};

/// A watch that resumes says nothing, so this long without another error counts as recovery.
const QUIET: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub struct Cache {
    world: RwLock<World>,
    subscriber: Mutex<Option<mpsc::UnboundedSender<Delta>>>,
    rules_changed: watch::Sender<()>,
    /// Each kind that has been listed once, and whether its watch is healthy now.
    synced: watch::Sender<BTreeMap<Kind, bool>>,
}

impl Cache {
    /// The guard must not be held across an await, nor twice at once.
    pub fn read(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
    }

    /// Starts a term of leadership. Every later change is delivered, in order.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Delta> {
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
        self.synced.borrow().get(&kind) == Some(&true)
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
            && !is_behind(&world, &node)
        {
            self.apply_to(&mut world, Change::Put(Object::Node(Box::new(node))));
        }
    }

    /// Keeps one kind up to date, for ever. `home` is the operator's namespace.
    pub async fn follow(&self, client: &Client, kind: Kind, home: &str) {
        let mut events = client.watch(Target::of(kind, home));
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
                        .insert(hasher.hash_one(raw.key(kind)));
                    self.apply(raw.decode(kind).map(Change::Put));
                    // A page is decoded without any waiting, which would starve the other tasks.
                    tokio::task::coop::consume_budget().await;
                }
                Some(Event::InitDone) => {
                    let seen = listed.take().unwrap_or_default();
                    let gone = self
                        .read()
                        .keys(kind, |key| !seen.contains(&hasher.hash_one(key)));
                    self.apply(gone.into_iter().map(Change::Remove));
                }
                Some(Event::Apply(raw)) => {
                    let object = raw.decode(kind);
                    let mut world = self.world.write();
                    match object {
                        Some(Object::Node(node)) if is_behind(&world, &node) => {}
                        Some(object) => self.apply_to(&mut world, Change::Put(object)),
                        None => {}
                    }
                }
                Some(Event::Delete(raw)) => self.apply([Change::Remove(raw.key(kind))]),
            }
            self.set_synced(kind, !failing && listed.is_none());
        }
    }

    fn set_synced(&self, kind: Kind, synced: bool) {
        self.synced.send_if_modified(|kinds| {
            (synced || kinds.contains_key(&kind)) && kinds.insert(kind, synced) != Some(synced)
        });
    }

    fn apply(&self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            self.apply_to(&mut self.world.write(), change);
        }
    }

    fn apply_to(&self, world: &mut World, change: Change) {
        let Some(delta) = world.apply(change, Timestamp::now()) else {
            return;
        };
        if matches!(delta, Delta::Rules(_)) {
            self.rules_changed.send_replace(());
        }
        if let Some(subscriber) = &*self.subscriber.lock() {
            // A closed channel is a term that has ended.
            let _ = subscriber.send(delta);
        }
    }
}

fn is_behind(world: &World, node: &Node) -> bool {
    let version = |node: &Node| node.resource_version.parse::<u64>().ok();
    let known = world
        .nodes
        .get(&node.name)
        .filter(|known| known.uid == node.uid);
    known
        .and_then(|known| version(known))
        .zip(version(node))
        .is_some_and(|(known, seen)| seen < known)
}

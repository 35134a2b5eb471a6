//! Lists again what the cache left out of a namespace that was past its limit on memory.

use std::{collections::HashSet, time::Duration};

use tracing::warn;

use super::Cache;
use crate::{
    cluster::{Client, Raw},
    index::Kind,
    model::{Name, ObjectKey},
};

const PAUSE: Duration = Duration::from_secs(2);

/// A list that is under way, beside the kind's watch.
#[derive(Debug)]
pub struct Refill {
    pub kind: Kind,
    namespace: Name,
    /// What the cache had, and what the watch has told of since. The list may be older than that.
    known: HashSet<ObjectKey>,
}

impl Refill {
    pub fn note(&mut self, kind: Kind, key: ObjectKey) {
        if kind == self.kind && key.namespace == self.namespace {
            self.known.insert(key);
        }
    }
}

impl Cache {
    /// Runs for ever.
    pub async fn keep_whole(&self, client: &Client) {
        loop {
            tokio::time::sleep(PAUSE).await;
            let next = self.read().footprints.to_refill().next().cloned();
            if let Some((namespace, name)) = next
                && let Some(kind) = Kind::named(name)
            {
                self.refill(client, kind, &namespace).await;
            }
        }
    }

    async fn refill(&self, client: &Client, kind: Kind, namespace: &Name) {
        {
            let mut world = self.world.write();
            world.set_left_out(namespace, kind.name, false);
            let known = kind.keys(&world).filter(|key| key.namespace == *namespace);
            *self.refill.lock() = Some(Refill {
                kind,
                namespace: namespace.clone(),
                known: known.collect(),
            });
        }
        let mut target = kind.target("");
        target.namespace = namespace;
        let add = |raw: Raw| {
            let (change, mut world) = (self.decode(kind, &raw), self.world.write());
            // A new list of the whole kind ends this one.
            let is_new =
                (self.refill.lock().iter()).any(|refill| !refill.known.contains(&raw.key()));
            if let Some(change) = change.filter(|_| is_new) {
                self.apply_to(&mut world, change);
            }
        };
        if let Err(error) = client.for_each(target, add).await {
            warn!(%error, "trying again");
            self.world.write().set_left_out(namespace, kind.name, true);
        }
        *self.refill.lock() = None;
    }
}

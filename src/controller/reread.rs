//! Reads past the cache before a step that cannot be taken back.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Context, unless_gone};
use crate::{
    cluster::{
        Raw, Result,
        resource::{DAEMON_SETS, NODES},
    },
    index::{Kind, Rules},
    model::{DaemonSet, Name, Node, Pod, Pool, resource::is_object_name},
};

/// For how long pods that are due together share a reading.
pub const READING_AGE: Duration = Duration::from_secs(5);

/// The last readings, each with the time when it began.
#[derive(Default)]
pub struct Reread {
    rules: tokio::sync::Mutex<Option<(Instant, Arc<Rules>)>>,
    /// How long the last reading of the rules took.
    pub took: Mutex<Duration>,
    nodes: Mutex<HashMap<Name, (Instant, Arc<Node>)>>,
}

impl Context {
    pub(super) async fn fresh_rules(&self, not_before: Instant) -> Result<Arc<Rules>> {
        let mut previous = self.reread.rules.lock().await;
        if let Some((_, rules)) = previous.as_ref().filter(|(began, _)| *began >= not_before) {
            return Ok(rules.clone());
        }
        let began = Instant::now();
        let home = &self.cache.read().rules.settings.operator_namespace.clone();
        let fresh = &Mutex::new(self.cache.read().begin_reread());
        let list = |kind: Kind| async move {
            // Pools and grants that cannot be decoded are noted as such, and the others keep their last value.
            let put = |raw: Raw| {
                if let Ok(change) = kind.decode(raw.json()) {
                    change.apply(&mut fresh.lock(), Timestamp::now());
                }
            };
            // If its CRD has been deleted, so has every object.
            unless_gone(self.client.for_each(kind.target(home), put).await)
        };
        let kinds = [
            Kind::SETTINGS,
            Kind::PRIORITY_CLASS,
            Kind::GRANT,
            Kind::POOL,
        ];
        futures::future::try_join_all(kinds.map(list)).await?;
        // Only selectors, and a Namespace's request for a pool that lists it, depend on their labels.
        let reads_labels = |pool: &Arc<Pool>| {
            pool.member_selector.is_some()
                || pool.borrowers.is_some()
                || !pool.listed_members.is_empty()
        };
        let needs_labels = fresh.lock().rules.pools().any(reads_labels);
        if needs_labels || self.cache.read().rules.pools().any(reads_labels) {
            list(Kind::NAMESPACE).await?;
        }
        let fresh = std::mem::take(&mut *fresh.lock());
        let rules = Arc::new(self.cache.read().finish_reread(fresh));
        *previous = Some((began, rules.clone()));
        *self.reread.took.lock() = began.elapsed();
        Ok(rules)
    }

    pub(super) async fn fresh_node(
        &self,
        name: &str,
        not_before: Instant,
    ) -> Result<Option<Arc<Node>>> {
        let previous = self.reread.nodes.lock().get(name).cloned();
        if let Some((_, node)) = previous.filter(|(began, _)| *began >= not_before) {
            return Ok(Some(node));
        }
        let began = Instant::now();
        let Some(mut node) = self.client.get::<Node>(NODES.named(name)).await? else {
            return Ok(None);
        };
        self.cache.read().restore_record(&mut node);
        let (node, mut readings) = (Arc::new(node), self.reread.nodes.lock());
        readings.retain(|_, (began, _)| began.elapsed() < READING_AGE);
        readings.insert(node.name.clone(), (began, node.clone()));
        Ok(Some(node))
    }

    /// The DaemonSet that a pod names.
    pub(super) async fn fresh_daemon_set(&self, pod: &Pod) -> Result<Option<DaemonSet>> {
        // The pod's author wrote this name. If no object can have it, there is no such DaemonSet,
        // and putting it into a URL would only fail the request.
        match &pod.spec.daemon_set {
            Some((name, _)) if is_object_name(name) => {
                self.client
                    .get(DAEMON_SETS.at(&pod.key.namespace, name))
                    .await
            }
            _ => Ok(None),
        }
    }
}

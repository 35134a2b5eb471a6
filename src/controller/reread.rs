//! Reads past the cache before a step that cannot be taken back.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Context;
use crate::{
    cluster::{
        Raw, Result, Target,
        resource::{DAEMON_SETS, NODES},
    },
    model::{DaemonSet, Kind, Name, Node, Object, Pod, PoolId, Rules},
    policy::{Change, World},
};

/// For how long pods that are due together share a reading.
pub const READING_AGE: Duration = Duration::from_secs(5);

/// The last readings, each with the time when it began.
#[derive(Default)]
pub struct Reread {
    rules: tokio::sync::Mutex<Option<(Instant, Arc<Rules>)>>,
    nodes: Mutex<HashMap<Name, (Instant, Arc<Node>)>>,
}

impl Context {
    pub(super) async fn fresh_rules(&self, not_before: Instant) -> Result<Arc<Rules>> {
        let mut previous = self.reread.rules.lock().await;
        if let Some((_, rules)) = previous.as_ref().filter(|(began, _)| *began >= not_before) {
            return Ok(rules.clone());
        }
        let began = Instant::now();
        let settings = self.cache.read().rules.settings.clone();
        let home = &settings.operator_namespace.clone();
        let list = |kind| async move {
            let objects = self.client.list::<Raw>(Target::of(kind, home)).await?;
            Result::<_>::Ok(objects.into_iter().filter_map(move |raw| raw.decode(kind)))
        };
        let kinds = [Kind::Settings, Kind::PriorityClass, Kind::Grant, Kind::Pool];
        let objects: Vec<_> = futures::future::try_join_all(kinds.map(list))
            .await?
            .into_iter()
            .flatten()
            .collect();
        let mut fresh = World::default();
        let cached = self.cache.read();
        for mut object in [Object::Settings(settings)].into_iter().chain(objects) {
            // What cannot be decoded keeps its last good value here too.
            match &mut object {
                Object::Grant(grant, spec @ None) => {
                    *spec = cached.rules.grant(&grant.name).cloned();
                }
                Object::Pool(pool, spec @ None) => {
                    *spec = cached
                        .rules
                        .pool(PoolId::new(&pool.namespace, &pool.name).as_str())
                        .cloned();
                }
                _ => {}
            }
            fresh.apply(Change::Put(object), Timestamp::now());
        }
        let rules = Arc::new(fresh.into_rules());
        *previous = Some((began, rules.clone()));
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
        self.cache.read().recall(&mut node);
        let (node, mut readings) = (Arc::new(node), self.reread.nodes.lock());
        readings.retain(|_, (began, _)| began.elapsed() < READING_AGE);
        readings.insert(node.name.clone(), (began, node.clone()));
        Ok(Some(node))
    }

    /// The DaemonSet that a pod names.
    pub(super) async fn fresh_daemon_set(&self, pod: &Pod) -> Result<Option<DaemonSet>> {
        // The name is its author's text. One that no object can have must not fail the request.
        let is_name = |name: &str| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        match &pod.shape.daemon_set {
            Some((name, _))
                if is_name(name)
                    && name.starts_with(char::is_alphanumeric)
                    && name.len() <= 253 =>
            {
                self.client
                    .get(DAEMON_SETS.at(&pod.key.namespace, name))
                    .await
            }
            _ => Ok(None),
        }
    }
}

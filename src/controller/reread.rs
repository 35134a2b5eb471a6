//! Reads past the cache before a step that cannot be taken back.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;

use super::Context;
use crate::{
    cluster::{
        Raw, Result, Target,
        resource::{DAEMON_SETS, NODES},
    },
    model::{DaemonSet, Kind, Node, Object, Pod, PoolId, Rules},
    policy::{Change, World},
};

/// The last reading of the rules and when it began, shared by all who asked before then.
#[derive(Default)]
pub struct Reread(tokio::sync::Mutex<Option<(Instant, Arc<Rules>)>>);

impl Context {
    pub(super) async fn fresh_rules(&self, not_before: Instant) -> Result<Arc<Rules>> {
        let mut previous = self.reread.0.lock().await;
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

    pub(super) async fn fresh_node(&self, name: &str) -> Result<Option<Node>> {
        let mut node: Option<Node> = self.client.get(NODES.named(name)).await?;
        if let Some(node) = &mut node {
            self.cache.read().recall(node);
        }
        Ok(node)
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

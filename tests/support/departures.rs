//! Records when pods begin to go, from a watch of its own.

#![allow(dead_code, reason = "each test crate uses its own share")]

use std::{collections::HashMap, sync::Arc};

use futures::StreamExt;
use jiff::Timestamp;
use kube_condo::{cluster::resource::PODS, sandbox::text};
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;

use super::cluster::{Cluster, RUNTIME, block_on, until_some};

#[derive(Clone, Debug)]
pub struct Departure {
    pub seen: Timestamp,
    /// As it was then.
    pub pod: Value,
}

pub struct Departures {
    pub by_uid: Arc<Mutex<HashMap<String, Departure>>>,
    _watch: JoinSet<()>,
}

impl Departures {
    pub fn watch(cluster: &Cluster) -> Self {
        let by_uid: Arc<Mutex<HashMap<_, _>>> = Arc::default();
        let mut events = cluster.client().watch(PODS.all());
        block_on(async { while !matches!(events.next().await, Some(Some(Event::InitDone))) {} });
        let (record, mut watch) = (by_uid.clone(), JoinSet::new());
        let follow = async move {
            while let Some(event) = events.next().await {
                let (raw, is_gone) = match event {
                    Some(Event::Apply(raw) | Event::InitApply(raw)) => (raw, false),
                    Some(Event::Delete(raw)) => (raw, true),
                    _ => continue,
                };
                if is_gone || raw.json().contains("\"deletionTimestamp\"") {
                    let (seen, pod) = (
                        Timestamp::now(),
                        serde_json::from_str::<Value>(raw.json()).unwrap(),
                    );
                    record
                        .lock()
                        .entry(text(&pod["metadata"]["uid"]).to_owned())
                        .or_insert(Departure { seen, pod });
                }
            }
        };
        watch.spawn_on(follow, RUNTIME.handle());
        Self {
            by_uid,
            _watch: watch,
        }
    }

    #[track_caller]
    pub fn of(&self, pod: &Value) -> Departure {
        let metadata = &pod["metadata"];
        until_some(&format!("{} leaves", metadata["name"]), || {
            self.by_uid.lock().get(text(&metadata["uid"])).cloned()
        })
    }
}

//! Reads the pods of a cluster that may have 150,000.

use std::{collections::HashSet, sync::mpsc};

use futures::{StreamExt, stream};
use http::StatusCode;
use tokio::{
    runtime::Handle,
    task::{JoinError, spawn_blocking},
};

use super::session::{Session, put};
use crate::{
    cluster::{
        self, Client, Raw,
        resource::{PODS, UNFINISHED},
    },
    index::Kind,
    model::Name,
    policy::World,
};

const READ_AHEAD: usize = 2000;

impl Session {
    /// Like `visit`, but from the API server's cache, which is much faster.
    pub async fn visit_pods(&mut self, mut visit: impl FnMut(Raw)) -> anyhow::Result<()> {
        let mut seen = HashSet::new();
        let note = |pod: Raw| {
            seen.insert(pod.key());
            visit(pod);
        };
        if read_ahead(self.client.cached(), note).await?.is_ok() {
            return Ok(());
        }
        // Over a slow link, the API server cuts one long answer off after a minute.
        let mut visit = |pod: Raw| {
            if !seen.contains(&pod.key()) {
                visit(pod);
            }
        };
        match read_ahead(self.client.clone(), &mut visit).await? {
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                self.visit(Kind::POD.target(""), visit).await
            }
            listed => Ok(listed?),
        }
    }

    pub async fn load_pods(&mut self, world: &mut World) -> anyhow::Result<()> {
        self.visit_pods(|pod| put(world, Kind::POD, &pod)).await
    }

    /// Adds the pods on these nodes, those that have none yet, and those of these namespaces. The
    /// API server's cache has an index by node, so that costs it little.
    pub async fn load_pods_near(
        &self,
        world: &mut World,
        nodes: &[Name],
        namespaces: &[&str],
    ) -> anyhow::Result<()> {
        let nodes = nodes.iter().map(|node| &**node).chain([""]);
        let by_node = nodes.map(|node| ("", format!("spec.nodeName={node},{UNFINISHED}")));
        let by_namespace = namespaces
            .iter()
            .map(|namespace| (*namespace, UNFINISHED.to_owned()));
        let client = self.client.cached();
        let list = async |(namespace, fields): (&str, String)| {
            client
                .list::<Raw>(PODS.within(namespace).filtered(&fields))
                .await
        };
        let mut lists = stream::iter(by_node.chain(by_namespace))
            .map(list)
            .buffer_unordered(8);
        while let Some(pods) = lists.next().await {
            for pod in pods? {
                put(world, Kind::POD, &pod);
            }
        }
        Ok(())
    }
}

/// Another thread fetches every pod while this one works on them.
async fn read_ahead(
    client: Client,
    visit: impl FnMut(Raw),
) -> Result<cluster::Result<()>, JoinError> {
    let ((sender, pods), runtime) = (mpsc::sync_channel(READ_AHEAD), Handle::current());
    let fetch = spawn_blocking(move || {
        runtime.block_on(client.for_each(Kind::POD.target(""), |pod| drop(sender.send(pod))))
    });
    pods.into_iter().for_each(visit);
    fetch.await
}

//! Reads the pods of a cluster that may have 150,000.

use std::sync::mpsc;

use futures::{StreamExt, stream};
use http::StatusCode;

use super::session::{Session, put};
use crate::{
    cluster::{Raw, resource::PODS},
    index::Kind,
    model::Name,
    policy::World,
};

const READ_AHEAD: usize = 2000;
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

impl Session {
    /// Like `visit`, but another thread fetches the pods while this one works on them.
    pub async fn visit_pods(&mut self, mut visit: impl FnMut(Raw)) -> anyhow::Result<()> {
        let (client, (sender, pods)) = (self.client.clone(), mpsc::sync_channel(READ_AHEAD));
        let runtime = tokio::runtime::Handle::current();
        let fetch = tokio::task::spawn_blocking(move || {
            runtime.block_on(client.for_each(Kind::POD.target(""), |pod| drop(sender.send(pod))))
        });
        pods.into_iter().for_each(&mut visit);
        match fetch.await? {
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

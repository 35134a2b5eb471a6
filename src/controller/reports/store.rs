//! Reads and writes reports. Each write is conditional on the version that was read, so a leader
//! that has been deposed cannot count anything a second time.

use std::time::Duration;

use anyhow::ensure;
use kube::api::{DeleteParams, Preconditions};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    accounting::Logbook,
    api::{API_VERSION, REPORT_VERSION},
    cluster::{Cache, Client, Target},
    metrics::Metrics,
};

pub struct Store<'a> {
    pub client: &'a Client,
    pub cache: &'a Cache,
    /// Where writes are counted, and the pause after each.
    pub pace: Option<(&'a Metrics, Duration)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stored<Spec> {
    /// Null for a report that does not exist yet.
    pub metadata: Value,
    pub spec: Spec,
}

impl Store<'_> {
    pub async fn read<Spec: Default + DeserializeOwned>(
        &self,
        target: Target<'_>,
    ) -> anyhow::Result<Stored<Spec>> {
        Ok(self.client.get(target).await?.unwrap_or_default())
    }

    /// `stored_version` is the format that the report had when it was read.
    pub async fn write(
        &self,
        kind: &str,
        target: Target<'_>,
        stored: &Stored<impl Serialize>,
        stored_version: u32,
    ) -> anyhow::Result<()> {
        ensure!(
            stored_version <= REPORT_VERSION,
            "{target} has the format {stored_version}, of a later release; upgrade Condo again, or delete it"
        );
        let mut object = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": stored.metadata, "spec": stored.spec});
        (object["metadata"]["name"], object["spec"]["version"]) =
            (json!(target.name), json!(REPORT_VERSION));
        let written = if stored.metadata["resourceVersion"].is_null() {
            let collection = target.resource.within(target.namespace);
            self.client.add(collection, &object).await
        } else {
            self.client.replace(target, &object).await.map(drop)
        };
        self.pause(target).await;
        Ok(written?)
    }

    pub fn logbook<T>(&self, work: impl FnOnce(&mut Logbook) -> T) -> T {
        self.cache.with_logbook(|_, logbook, _| work(logbook))
    }

    pub async fn delete(&self, target: Target<'_>, metadata: &Value) -> anyhow::Result<()> {
        let resource_version = metadata["resourceVersion"].as_str().map(str::to_owned);
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version,
            uid: None,
        });
        let deleted = self.client.delete(target, &params).await;
        self.pause(target).await;
        Ok(deleted?)
    }

    async fn pause(&self, target: Target<'_>) {
        if let Some((metrics, pause)) = self.pace {
            let labels = [target.resource.plural];
            metrics.report_writes.with_label_values(&labels).inc();
            tokio::time::sleep(pause).await;
        }
    }
}

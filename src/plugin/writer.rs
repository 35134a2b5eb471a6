//! Checks, sends and reports the writes of every command that makes one.

use anyhow::{anyhow, bail};
use clap::ValueEnum;
use http::StatusCode;
use kube::api::Patch;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{connection::Connection, input::Checker, output::Output, session::Session};
use crate::{
    api::{API_VERSION, DedicatedNodePoolSpec},
    cluster::{
        Client, Target,
        resource::{GRANTS, POOLS},
    },
    index::Watched,
    model::{Grant, Pool, Rule, json::prune},
};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Writer {
    /// Write nothing; with "server", let the API server check it
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_value = "none", default_missing_value = "client")]
    dry_run: DryRun,
    #[command(flatten)]
    pub output: Output,
}

impl Writer {
    pub fn is_dry(self) -> bool {
        self.dry_run != DryRun::None
    }

    /// A client-side dry run needs no cluster.
    pub fn has_cluster(self) -> bool {
        self.dry_run != DryRun::Client
    }

    pub async fn create(
        self,
        connection: &Connection,
        kind: &str,
        metadata: Value,
        spec: Value,
    ) -> anyhow::Result<()> {
        let object = manifest(kind, metadata, spec)?;
        if self.has_cluster() {
            let session = connection.open()?;
            let target = if kind == "NodeGrant" {
                GRANTS.all()
            } else {
                POOLS.within(&session.namespace)
            };
            match self.client(&session).create::<Value>(target, &object).await {
                Err(error) if error.is(StatusCode::CONFLICT) => bail!(
                    "{}; to change it, add --dry-run -o yaml and pipe to kubectl apply -f -",
                    error.reason()
                ),
                Err(error) if error.is(StatusCode::NOT_FOUND) && !error.lacks_namespace() => {
                    bail!("Condo is not installed in this cluster")
                }
                created => drop(created?),
            }
        }
        self.report(&object, "created")
    }

    pub async fn edit_pool(
        self,
        session: &Session,
        name: &str,
        edit: impl Fn(&mut DedicatedNodePoolSpec) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let target = POOLS.at(&session.namespace, name);
        self.edit(session, target, async || session.pool(name).await, edit)
            .await
    }

    /// Changes the spec of a pool or grant under an optimistic lock. `edit` returns what it did, in words.
    pub async fn edit<Spec: Serialize + DeserializeOwned>(
        self,
        session: &Session,
        target: Target<'_>,
        read: impl AsyncFn() -> anyhow::Result<Value>,
        edit: impl Fn(&mut Spec) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let mut attempts = 0;
        loop {
            let stored = read().await?;
            let mut spec = Spec::deserialize(&stored["spec"])?;
            let before = json!(spec);
            let done = edit(&mut spec)?;
            let after = json!(spec);
            // Only the fields that changed are sent, so those of a newer Condo survive.
            let fields = [&before, &after]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|fields| fields.keys());
            let changes: Value = fields
                .filter(|field| before[field] != after[field])
                .map(|field| (field, after[field].clone()))
                .collect();
            let metadata = &stored["metadata"];
            let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": changes});
            let mut identity = json!({
                                "name": target.name,
                "namespace": metadata["namespace"],
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
            });
            identity["annotations"][LAST_APPLIED] = Value::Null;
            let object = manifest(stored["kind"].as_str().unwrap_or_default(), identity, after)?;
            if self.has_cluster() {
                attempts += 1;
                match self
                    .client(session)
                    .patch::<Value>(target, &Patch::Merge(patch))
                    .await
                {
                    Err(error) if error.is(StatusCode::CONFLICT) && attempts < 10 => continue,
                    patched => drop(patched?),
                }
            }
            return self.report(&object, &done);
        }
    }

    pub fn client(self, session: &Session) -> Client {
        let client = session
            .client
            .with_warnings(|text| eprintln!("Warning: {text}"));
        if self.is_dry() {
            client.dry_run()
        } else {
            client
        }
    }

    fn report(self, object: &Value, done: &str) -> anyhow::Result<()> {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
            .map(|field| field.as_str().unwrap_or_default());
        let suffix = if self.is_dry() { " (dry run)" } else { "" };
        self.output.show(object, || {
            format!(
                "{}.kubecondo.io/{name} {done}{suffix}\n",
                kind.to_lowercase()
            )
        })
    }
}

/// The object without its empty parts, once it has passed the checks that need no cluster.
fn manifest(kind: &str, metadata: Value, spec: Value) -> anyhow::Result<Value> {
    let mut object = Value::from_iter([
        ("apiVersion", API_VERSION.into()),
        ("kind", kind.into()),
        ("metadata", metadata),
        ("spec", spec),
    ]);
    for part in ["metadata", "spec"] {
        prune(&mut object[part]);
    }
    Checker::default()
        .check(&object)
        .map_err(|(field, problem)| anyhow!("{field}: {problem}"))?;
    let meta = match kind {
        "NodeGrant" => Rule::<Grant>::decode(&object.to_string())?.meta,
        _ => Rule::<Pool>::decode(&object.to_string())?.meta,
    };
    meta.error.map_or(Ok(object), |error| Err(error.into()))
}

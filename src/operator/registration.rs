//! What the leader keeps so that the API server can call the webhooks: the Secret, each entry's
//! `caBundle`, and the namespaces of the owner entry.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::bail;
use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use jiff::Timestamp;
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::sync::watch;
use tracing::{info, warn};

use super::{
    Operator,
    certificates::{Certificates, decode, merge},
    steering::{Steering, selector_patch},
};
use crate::{
    cluster::{
        Client, NAME, Resource, mirror,
        resource::{MUTATING_WEBHOOKS, SECRETS, VALIDATING_WEBHOOKS},
    },
    model::{OWNER_WEBHOOK, json::items},
};

pub const SECRET: &str = "condo-tls";
const CONFIGURATIONS: [Resource; 2] = [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS];
/// How long a replaced CA stays trusted, for replicas that still serve a certificate under it.
const OVERLAP: Duration = Duration::from_mins(10);
/// Certificates age without any event.
pub const RECHECK: Duration = Duration::from_mins(1);

type Mirror = watch::Sender<Option<Arc<Value>>>;

/// Copies of the Secret and of both webhook configurations.
#[derive(Default)]
pub struct Mirrors {
    secret: Mirror,
    configurations: [Mirror; 2],
}

pub struct View {
    pub secret: Arc<Value>,
    pub configurations: [Arc<Value>; 2],
}

impl Mirrors {
    pub(super) async fn follow(&self, operator: &Operator) {
        let client = &operator.client;
        let configuration = |index: usize| {
            let copy = self.configurations[index].clone();
            mirror(client, CONFIGURATIONS[index].named(NAME), copy)
        };
        tokio::select! {
            () = mirror(client, SECRETS.at(&operator.arguments.namespace, SECRET), self.secret.clone()) => {}
            () = configuration(0) => {}
            () = configuration(1) => {}
        }
    }

    /// The three objects once all have been read, and a future for their next change.
    pub fn view(&self) -> (Option<View>, impl Future<Output = ()> + use<>) {
        let [mutating, validating] = &self.configurations;
        let mut receivers = [&self.secret, mutating, validating].map(watch::Sender::subscribe);
        let present = (receivers.each_mut()).map(|one| one.borrow_and_update().clone());
        let view = match present {
            [Some(secret), Some(mutating), Some(validating)] => Some(View {
                secret,
                configurations: [mutating, validating],
            }),
            _ => None,
        };
        let changed = async move {
            let changes = receivers.iter_mut().map(|one| Box::pin(one.changed()));
            let _ = futures::future::select_all(changes).await;
        };
        (view, changed)
    }
}

impl View {
    /// The distinct CA bundles of all entries.
    pub fn bundles(&self) -> BTreeSet<String> {
        let entries = self
            .configurations
            .iter()
            .flat_map(|one| items(&one["webhooks"]));
        entries
            .map(|entry| decode(&entry["clientConfig"]["caBundle"]))
            .collect()
    }
}

#[derive(Default)]
struct Keeper {
    /// The CA in the Secret, and when this leader first saw it.
    ca: Option<(String, Instant)>,
    /// For each configuration, what it was last seen to agree with.
    agreed: [Option<(String, Value)>; 2],
    steering: Steering,
}

pub(super) async fn keep(operator: &Operator, client: &Client) {
    let mut rules_changed = operator.cache.rules_changed();
    let mut keeper = Keeper::default();
    let metrics = &operator.metrics;
    let [rounds, errors] = [&metrics.reconciles, &metrics.reconcile_errors]
        .map(|counter| counter.with_label_values(&["webhooks"]));
    loop {
        let (view, changed) = operator.mirrors.view();
        let mut recheck = RECHECK;
        rounds.inc();
        if let Some(view) = view
            && let Err(error) = keeper.reconcile(operator, client, &view).await
        {
            errors.inc();
            let error = format!("{error:#}");
            warn!(controller = "webhooks", error, "trying again");
            recheck = Duration::from_secs(2);
        }
        // Each write makes the API server compile the entries' conditions again, so batch them.
        tokio::time::sleep(Duration::from_millis(100)).await;
        tokio::time::sleep(keeper.steering.pause(Instant::now())).await;
        tokio::select! {
            () = changed => {}
            _ = rules_changed.changed() => {}
            () = tokio::time::sleep(recheck) => {}
        }
    }
}

impl Keeper {
    async fn reconcile(
        &mut self,
        operator: &Operator,
        client: &Client,
        view: &View,
    ) -> anyhow::Result<()> {
        let (arguments, now) = (&operator.arguments, Timestamp::now());
        let certificates = Certificates::from_secret(&view.secret);
        // `helm uninstall` deletes the Secret while the operator runs, and it must stay deleted.
        let is_installed = view.configurations.iter().any(|one| !one.is_null());
        if is_installed
            && !arguments.external_certificates
            && let Some(renewed) = certificates.renewed(&arguments.tls_name(), now)?
        {
            return store(client, &arguments.namespace, &view.secret, &renewed).await;
        }
        if is_installed && certificates.ca.is_empty() {
            bail!("the Secret {SECRET} has no ca.crt; use an issuer that provides one");
        }
        let (ca, since) = match self.ca.take() {
            Some((ca, since)) if ca == certificates.ca => (ca, since),
            _ => (certificates.ca, Instant::now()),
        };
        let earlier = if since.elapsed() < OVERLAP {
            view.bundles()
        } else {
            BTreeSet::new()
        };
        let bundles: Vec<_> = itertools::chain([&ca], &earlier)
            .map(String::as_str)
            .collect();
        let wanted = (
            STANDARD.encode(merge(&bundles, now)),
            self.steering
                .requirement(&operator.cache.read(), Instant::now()),
        );
        self.ca = Some((ca, since));
        for (index, configuration) in view.configurations.iter().enumerate() {
            let stale: Vec<_> = items(&configuration["webhooks"])
                .filter_map(|entry| entry_patch(entry, &wanted))
                .collect();
            if stale.is_empty() {
                self.agreed[index] = Some(wanted.clone());
                continue;
            }
            // A strategic merge leaves these fields ours, so that they survive `helm upgrade`.
            let patch = Patch::Strategic(json!({"webhooks": stale}));
            client
                .change(CONFIGURATIONS[index].named(NAME), patch)
                .await?;
            if self.agreed[index].take().as_ref() == Some(&wanted) {
                operator.metrics.note_repair("webhook");
            }
        }
        Ok(())
    }
}

async fn store(
    client: &Client,
    namespace: &str,
    old: &Value,
    certificates: &Certificates,
) -> anyhow::Result<()> {
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "data": certificates.secret_data()});
    let patch = if old.is_null() {
        // Unlike a POST, this is authorized by name, so the operator can make no other Secret.
        Patch::Apply(secret)
    } else {
        secret["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
        Patch::Merge(secret)
    };
    match client.change(SECRETS.at(namespace, SECRET), patch).await {
        Ok(()) => info!("issued a certificate"),
        // The watch is about to deliver the newer Secret.
        Err(error) if error.is(StatusCode::CONFLICT) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn entry_patch(entry: &Value, (bundle, namespaces): &(String, Value)) -> Option<Value> {
    let mut patch = json!({"name": entry["name"], "clientConfig": {"caBundle": bundle}});
    if entry["name"] == OWNER_WEBHOOK
        && let Some(selector) = selector_patch(&entry["namespaceSelector"], namespaces)
    {
        patch["namespaceSelector"] = selector;
    } else if entry["clientConfig"]["caBundle"] == **bundle {
        return None;
    }
    Some(patch)
}

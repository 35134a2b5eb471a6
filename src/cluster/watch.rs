//! Watches that deliver objects as JSON text, so that one which cannot be decoded harms no other.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::{
    SinkExt, StreamExt,
    channel::mpsc,
    stream::{self, BoxStream, PollNext},
};
use kube::{
    Api,
    api::{ApiResource, ObjectMeta, WatchEvent, WatchParams},
    client::Body,
    core::DynamicResourceScope,
};
use kube_runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Value, value::RawValue};
use tracing::warn;

use super::{
    Client, Error, Result, Target,
    error::{Cause, within},
};
use crate::model::ObjectKey;

/// Each watch is asked to end after this long, so that a dead connection is noticed when it does not.
const WATCH_SECONDS: u32 = 60;
/// How long a list may send nothing. The API server itself gives up after a minute.
const LIST_SILENCE: Duration = Duration::from_secs(90);
const REPLAY_SECONDS: u32 = 2;
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because deadlines wait for the cache after the API server has restarted.
const LAST_RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Raw {
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl Raw {
    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn key(&self) -> ObjectKey {
        let [namespace, name] = [&self.metadata.namespace, &self.metadata.name]
            .map(|part| part.as_deref().unwrap_or_default());
        ObjectKey::new(namespace, name)
    }

    pub(super) fn version(&self) -> Option<u64> {
        self.metadata.resource_version.as_ref()?.parse().ok()
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            namespace: Option<String>,
            name: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata } = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        let metadata = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            resource_version: metadata.resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, json })
    }
}

impl kube::Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.kind).into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.group).into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.version).into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.plural).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

fn api_resource(Target { resource, .. }: Target<'_>) -> ApiResource {
    ApiResource {
        group: resource.group.to_owned(),
        version: resource.version.to_owned(),
        api_version: resource.api_version(),
        kind: String::new(),
        plural: resource.plural.to_owned(),
    }
}

impl Client {
    /// Lists and then watches, for ever. `None` is an error, which has been logged and waited out.
    pub fn watch(&self, target: Target<'_>) -> BoxStream<'static, Option<Event<Raw>>> {
        let resource = api_resource(target);
        let config = watcher::Config::default()
            .fields(&target.field_selector())
            .timeout(WATCH_SECONDS);
        let (sender, items) = mpsc::channel(0);
        let (client, namespace) = (self.clone(), target.namespace.to_owned());
        // A kube client can be made only inside the runtime, so that waits for the first poll.
        let start = async move {
            let client = client.diverting_items_to(sender);
            let api = match &*namespace {
                "" => Api::<Raw>::all_with(client, &resource),
                namespace => Api::namespaced_with(client, namespace, &resource),
            };
            watcher::watcher(api, config)
        };
        let (target, mut retry) = (target.to_string(), FIRST_RETRY);
        let events = stream::once(start).flatten().flat_map(move |event| {
            let mut pause = None;
            match &event {
                // Every attempt at a list begins with this, so it is no sign of health.
                Ok(Event::Init) => {}
                Ok(_) => retry = FIRST_RETRY,
                Err(error) => {
                    warn!(%error, "cannot watch {target}; trying again");
                    pause = Some(retry);
                    retry = (retry * 2).min(LAST_RETRY);
                }
            }
            // A failure is told before the pause, so that nobody trusts the cache meanwhile.
            let pause = stream::iter(pause).filter_map(|pause| async move {
                tokio::time::sleep(pause).await;
                None
            });
            stream::iter([event.ok()]).chain(pause)
        });
        let items = items.map(|item| Some(Event::InitApply(item)));
        // Items come first, so that the end of a list never overtakes its last one.
        stream::select_with_strategy(items, events, |(): &mut ()| PollNext::Left).boxed()
    }

    /// Visits the changes since a resource version, for a short while: each object as JSON, and whether
    /// it has gone. Returns the version of the last.
    pub async fn replay(
        &self,
        target: Target<'_>,
        from: u64,
        mut visit: impl FnMut(&str, bool),
    ) -> Result<Option<u64>> {
        let params = WatchParams::default()
            .fields(&target.field_selector())
            .timeout(REPLAY_SECONDS)
            .disable_bookmarks();
        let api = Api::<Raw>::all_with(self.inner.clone(), &api_resource(target));
        let follow = async {
            let (mut events, mut last) =
                (api.watch(&params, &from.to_string()).await?.boxed(), None);
            while let Some(event) = events.next().await {
                let (raw, is_gone) = match event? {
                    WatchEvent::Added(raw) | WatchEvent::Modified(raw) => (raw, false),
                    WatchEvent::Deleted(raw) => (raw, true),
                    WatchEvent::Bookmark(_) => continue,
                    WatchEvent::Error(status) => return Err(Cause::Refused(status)),
                };
                visit(raw.json(), is_gone);
                last = raw.version();
            }
            Ok(last)
        };
        within(LIST_SILENCE, follow)
            .await
            .map_err(|cause| Error::new("watch", target, cause))
    }

    /// kube-runtime reads each page of a list whole, so its watcher is given a client whose lists
    /// are empty. The items go to `sender` one by one instead.
    fn diverting_items_to(&self, sender: mpsc::Sender<Raw>) -> kube::Client {
        let client = self.with_deadline(LIST_SILENCE);
        let serve = move |request: http::Request<Body>| {
            let (client, mut sender) = (client.clone(), sender.clone());
            async move {
                let mut parameters = request.uri().query().unwrap_or_default().split('&');
                if parameters.any(|parameter| parameter == "watch=true") {
                    return client.inner.send(request).await;
                }
                let mut page = client.open_page(request).await?;
                while let Some(item) = page.next().await? {
                    // The receiver lives as long as the watcher.
                    let _ = sender.send(item).await;
                }
                Ok(http::Response::new(page.into_envelope().into()))
            }
        };
        kube::Client::new(tower::service_fn(serve), "")
    }
}

/// Follows one object. The value is `None` until it has been looked for, and null while it is absent.
pub async fn mirror(
    client: &Client,
    target: Target<'_>,
    copy: tokio::sync::watch::Sender<Option<Arc<Value>>>,
) {
    let parse = |raw: Raw| serde_json::from_str(raw.json()).unwrap_or_default();
    let (mut events, mut listed) = (client.watch(target), Value::Null);
    while let Some(event) = events.next().await {
        let value = match event {
            Some(Event::Apply(raw)) => parse(raw),
            Some(Event::Delete(_)) => Value::Null,
            Some(Event::InitDone) => listed.take(),
            Some(Event::InitApply(raw)) => {
                listed = parse(raw);
                continue;
            }
            Some(Event::Init) | None => continue,
        };
        copy.send_replace(Some(Arc::new(value)));
    }
}

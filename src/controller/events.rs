//! Kubernetes Events, sent in the background and dropped rather than waited for. kube-runtime's
//! recorder would fold Events with different messages, and so hide a new deadline.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::warn;

use crate::{
    cluster::{Client, NAME, resource::EVENTS},
    model::{Pod, Submission, digest},
};

const BACKLOG: usize = 4096;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

impl<'a> Subject<'a> {
    pub fn pod(pod: &'a Pod) -> Self {
        Self {
            api_version: "v1",
            kind: "Pod",
            namespace: &pod.key.namespace,
            name: &pod.key.name,
            uid: &pod.uid,
        }
    }

    pub fn pool(pool: &'a Submission) -> Self {
        Self {
            api_version: "kubecondo.io/v1alpha1",
            kind: "DedicatedNodePool",
            namespace: &pool.namespace,
            name: &pool.name,
            uid: &pool.uid,
        }
    }
}

pub struct Events {
    outbox: mpsc::Sender<(String, String)>,
    sent: Mutex<HashSet<String>>,
}

impl Events {
    /// The receiver gets each Event's namespace and JSON text.
    pub fn new() -> (Self, mpsc::Receiver<(String, String)>) {
        let (outbox, receiver) = mpsc::channel(BACKLOG);
        (
            Self {
                outbox,
                sent: Mutex::default(),
            },
            receiver,
        )
    }

    pub fn note(&self, subject: Subject<'_>, reason: &str, message: String) {
        self.publish("Normal", subject, reason, message);
    }

    pub fn warn(&self, subject: Subject<'_>, reason: &str, message: String) {
        self.publish("Warning", subject, reason, message);
    }

    /// The name follows from the content, so nothing is said twice, even by another leader.
    fn publish(&self, kind: &str, subject: Subject<'_>, reason: &str, message: String) {
        let id = digest(&format!("{} {reason} {message}", subject.uid), 16);
        let mut sent = self.sent.lock();
        if sent.len() >= BACKLOG * 4 {
            sent.clear();
        }
        if !sent.insert(id.clone()) {
            return;
        }
        let stem: String = subject.name.chars().take(200).collect();
        let now = Timestamp::now();
        let event = json!({
            "metadata": {"name": format!("{}.{id}", stem.trim_end_matches(['.', '-']))},
            "involvedObject": subject,
            "type": kind,
            "reason": reason,
            "message": Value::String(message),
            "source": {"component": NAME},
            "reportingComponent": NAME,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        if self
            .outbox
            .try_send((subject.namespace.to_owned(), event.to_string()))
            .is_err()
        {
            sent.remove(&id);
        }
    }
}

pub async fn send(client: Client, mut outbox: mpsc::Receiver<(String, String)>) {
    let client = &client;
    let events = stream::poll_fn(|cx| outbox.poll_recv(cx));
    let send = |(namespace, text): (String, String)| async move {
        let event = serde_json::from_str(&text).unwrap_or_default();
        match client
            .create::<IgnoredAny>(EVENTS.within(&namespace), &event)
            .await
        {
            Err(error) if error.code() != Some(409) => warn!(%error, "an Event is lost"),
            _ => {}
        }
    };
    events.for_each_concurrent(2, send).await;
}

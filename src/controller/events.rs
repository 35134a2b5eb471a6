//! Kubernetes Events, sent in the background and dropped rather than waited for. kube-runtime's
//! recorder would fold Events with different messages, and so hide a new deadline.

use std::{
    collections::HashSet,
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::warn;

use super::{Context, turns::Turns};
use crate::{
    api::API_VERSION,
    cluster::{NAME, resource::EVENTS, unless},
    index::Kind,
    model::{Name, Pod, RuleMeta, digest},
};

const BACKLOG: usize = 4096;
/// How many Events are sent at once.
const WIDTH: usize = 2;
/// How long an Event gives way to a mass of other writes.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(serialize_with = "crate::model::text::one")]
    uid: &'a (dyn Display + Sync),
    #[serde(skip)]
    node: Option<&'a Name>,
}

impl<'a> From<&'a Pod> for Subject<'a> {
    fn from(pod: &'a Pod) -> Self {
        Self {
            api_version: "v1",
            kind: "Pod",
            namespace: &pod.key.namespace,
            name: &pod.key.name,
            uid: &pod.uid,
            node: pod.node.as_ref(),
        }
    }
}

impl<'a> From<&'a RuleMeta> for Subject<'a> {
    fn from(rule: &'a RuleMeta) -> Self {
        let is_grant = rule.namespace.is_empty();
        Self {
            api_version: API_VERSION,
            kind: if is_grant { Kind::GRANT } else { Kind::POOL }.name,
            namespace: &rule.namespace,
            name: &rule.name,
            uid: &rule.uid,
            node: None,
        }
    }
}

/// An Event that waits to be sent. As text it is a fraction of the size.
pub struct QueuedEvent {
    id: String,
    namespace: String,
    node: Option<Name>,
    json: String,
    since: Instant,
}

pub struct Events {
    outbox: mpsc::Sender<QueuedEvent>,
    sent: Mutex<HashSet<String>>,
}

impl Events {
    pub fn new() -> (Self, mpsc::Receiver<QueuedEvent>) {
        let ((outbox, receiver), sent) = (mpsc::channel(BACKLOG), Mutex::default());
        (Self { outbox, sent }, receiver)
    }

    pub fn note<'a>(&self, subject: impl Into<Subject<'a>>, reason: &str, message: String) {
        self.publish("Normal", subject.into(), reason, message, "");
    }

    /// For what can happen again in the same words. It is told at most once a minute.
    pub fn note_anew(&self, rule: &RuleMeta, reason: &str, message: String) {
        let minute = (Timestamp::now().as_second() / 60).to_string();
        self.publish("Normal", rule.into(), reason, message, &minute);
    }

    /// For what lasts. It is told once in each period.
    pub fn note_in_period(&self, pod: &Pod, reason: &str, message: String, period: i64) {
        self.publish("Normal", pod.into(), reason, message, &period.to_string());
    }

    pub fn warn<'a>(&self, subject: impl Into<Subject<'a>>, reason: &str, message: String) {
        self.publish("Warning", subject.into(), reason, message, "");
    }

    /// The Event's name is a hash of its content, so no Event is sent twice, even by another leader.
    fn publish(&self, kind: &str, subject: Subject<'_>, reason: &str, message: String, when: &str) {
        let id = digest(&format!("{} {reason} {message}{when}", subject.uid), 16);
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
        // That is where Kubernetes keeps the Events of objects that have no namespace.
        let namespace = Some(subject.namespace).filter(|name| !name.is_empty());
        let queued = QueuedEvent {
            id: id.clone(),
            namespace: namespace.unwrap_or("default").to_owned(),
            node: subject.node.cloned(),
            json: event.to_string(),
            since: Instant::now(),
        };
        if self.outbox.try_send(queued).is_err() {
            sent.remove(&id);
        }
    }
}

pub async fn send(cx: Arc<Context>, mut outbox: mpsc::Receiver<QueuedEvent>) {
    let cx = &cx;
    let send = |queued: QueuedEvent| async move {
        while cx.is_swamped() && queued.since.elapsed() < PATIENCE {
            tokio::time::sleep(PATIENCE / 50).await;
        }
        let event = serde_json::from_str(&queued.json).unwrap_or_default();
        let created = cx.client.add(EVENTS.within(&queued.namespace), &event);
        if let Err(error) = unless(StatusCode::CONFLICT, created.await) {
            warn!(%error, "an Event is lost, unless its cause comes up again");
            cx.events.sent.lock().remove(&queued.id);
        }
    };
    let (mut waiting, mut sending) = (Turns::default(), FuturesUnordered::new());
    loop {
        while sending.len() < WIDTH
            && let Some(queued) = waiting.pop()
        {
            sending.push(send(queued));
        }
        tokio::select! {
            Some(()) = sending.next() => {}
            Some(queued) = outbox.recv() => {
                let holder = queued.node.as_ref().and_then(|node| cx.cache.read().assignment(node).holder());
                waiting.push(holder, queued);
                if waiting.len() > BACKLOG && let Some(lost) = waiting.shed() {
                    cx.events.sent.lock().remove(&lost.id);
                }
            }
        }
    }
}

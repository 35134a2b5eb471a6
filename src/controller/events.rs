//! Kubernetes Events, sent in the background and dropped rather than waited for. kube-runtime's
//! recorder would fold Events with different messages, and so hide a new deadline.

use std::{collections::HashSet, fmt::Display, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::warn;

use super::{Context, turns::Turns};
use crate::{
    api::API_VERSION,
    cluster::{NAME, resource::EVENTS},
    model::{Name, Pod, RuleMeta, digest},
};

const BACKLOG: usize = 4096;
/// How many Events are sent at once.
const WIDTH: usize = 2;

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

impl<'a> Subject<'a> {
    pub fn pod(pod: &'a Pod) -> Self {
        Self {
            api_version: "v1",
            kind: "Pod",
            namespace: &pod.key.namespace,
            name: &pod.key.name,
            uid: &pod.uid,
            node: pod.node.as_ref(),
        }
    }

    /// A pool or a grant.
    pub fn rule(rule: &'a RuleMeta) -> Self {
        Self {
            api_version: API_VERSION,
            kind: if rule.namespace.is_empty() {
                "NodeGrant"
            } else {
                "DedicatedNodePool"
            },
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
}

pub struct Events {
    outbox: mpsc::Sender<QueuedEvent>,
    sent: Mutex<HashSet<String>>,
}

impl Events {
    pub fn new() -> (Self, mpsc::Receiver<QueuedEvent>) {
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
        self.publish("Normal", subject, reason, message, 0);
    }

    /// For what can happen again in the same words. It is told at most once a minute.
    pub fn note_anew(&self, subject: Subject<'_>, reason: &str, message: String) {
        self.publish(
            "Normal",
            subject,
            reason,
            message,
            Timestamp::now().as_second() / 60,
        );
    }

    pub fn warn(&self, subject: Subject<'_>, reason: &str, message: String) {
        self.publish("Warning", subject, reason, message, 0);
    }

    /// The Event's name is a hash of its content, so no Event is sent twice, even by another leader.
    fn publish(
        &self,
        kind: &str,
        subject: Subject<'_>,
        reason: &str,
        message: String,
        occasion: i64,
    ) {
        let occasion = if occasion == 0 {
            String::new()
        } else {
            occasion.to_string()
        };
        let id = digest(&format!("{} {reason} {message}{occasion}", subject.uid), 16);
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
            .try_send(QueuedEvent {
                id: id.clone(),
                // That is where Kubernetes keeps the Events of objects that have no namespace.
                namespace: if subject.namespace.is_empty() {
                    "default"
                } else {
                    subject.namespace
                }
                .to_owned(),
                node: subject.node.cloned(),
                json: event.to_string(),
            })
            .is_err()
        {
            sent.remove(&id);
        }
    }
}

pub async fn send(cx: Arc<Context>, mut outbox: mpsc::Receiver<QueuedEvent>) {
    let cx = &cx;
    let send = |queued: QueuedEvent| async move {
        let event = serde_json::from_str(&queued.json).unwrap_or_default();
        match cx
            .client
            .create::<IgnoredAny>(EVENTS.within(&queued.namespace), &event)
            .await
        {
            Err(error) if !error.is(StatusCode::CONFLICT) => {
                warn!(%error, "an Event is lost, unless its cause comes up again");
                cx.events.sent.lock().remove(&queued.id);
            }
            _ => {}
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

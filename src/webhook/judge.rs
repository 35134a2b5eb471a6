//! Puts a review before `policy`, and asks the API server the two things that the cache cannot know.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::de::Error as _;
use serde_json::{Value, json};

use super::review::{Answer, Request, User};
use crate::{
    cluster::{
        Cache, Client,
        resource::{ACCESS_REVIEWS, LIMIT_RANGES},
    },
    model::{Kind, Manifest, Object, OwnerReference, Workload},
    policy::{
        JsonPatch, World,
        admission::{
            Decision, Fault, review_pod, review_pod_update, review_submission, review_template,
        },
        join_patch,
    },
};

/// Well inside the entries' timeout.
const QUESTION_DEADLINE: Duration = Duration::from_secs(2);
/// One `kubectl apply` can send a pod before the watch has delivered the pool that it names.
const WATCH_LAG: Duration = Duration::from_millis(250);

pub struct Judge {
    cache: Arc<Cache>,
    client: Client,
}

impl From<Decision> for Answer {
    fn from(decision: Decision) -> Self {
        Self {
            refusal: decision.refusal(),
            patch: decision.patch,
            warnings: decision.warnings,
        }
    }
}

impl Judge {
    pub fn new(cache: Arc<Cache>, client: &Client) -> Self {
        Self {
            cache,
            client: client.with_deadline(QUESTION_DEADLINE),
        }
    }

    pub async fn judge(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        let namespace = &*request.namespace;
        match (&*request.kind.kind, &*request.operation) {
            ("Pod", "CREATE") => match serde_json::from_str(request.json()?) {
                Ok(pod) => self.new_pod(&pod, request).await,
                // An error would fail open, and so be a way in.
                Err(error) => Ok(Answer {
                    refusal: Some(format!("Condo cannot read this pod: {error}")),
                    ..Answer::default()
                }),
            },
            ("Pod", "UPDATE") => {
                let (old, new): (Option<Manifest>, Manifest) =
                    (request.old_object()?, request.object()?);
                let old = old.ok_or_else(|| serde_json::Error::missing_field("oldObject"))?;
                Ok(
                    review_pod_update(&self.cache.read().rules, namespace, &old.spec, &new.spec)
                        .into(),
                )
            }
            ("Node", "CREATE") => Ok(Answer {
                patch: join_patch(
                    &self.cache.read().rules,
                    &request.object()?,
                    Timestamp::now(),
                ),
                ..Answer::default()
            }),
            ("DedicatedNodePool", "CREATE" | "UPDATE") => self.submission(Kind::Pool, request),
            ("NodeGrant", "CREATE" | "UPDATE") => self.submission(Kind::Grant, request),
            (kind, "CREATE" | "UPDATE") if Workload::KINDS.contains(&kind) => {
                self.workload(kind, request).await
            }
            _ => Ok(Answer::default()),
        }
    }

    pub async fn new_pod<O>(
        &self,
        pod: &Manifest,
        request: &Request<'_, O>,
    ) -> serde_json::Result<Answer> {
        if is_exempt(pod, request)? {
            return Ok(Answer::default());
        }
        let review = |world: &World, now| review_pod(world, &request.namespace, pod, now);
        Ok(self.decide(review).await.into())
    }

    async fn decide(&self, review: impl Fn(&World, Timestamp) -> Decision) -> Decision {
        let decision = review(&self.cache.read(), Timestamp::now());
        if !decision
            .faults
            .iter()
            .any(|fault| matches!(fault, Fault::UnknownPool(_)))
        {
            return decision;
        }
        tokio::time::sleep(WATCH_LAG).await;
        review(&self.cache.read(), Timestamp::now())
    }

    fn submission(&self, kind: Kind, request: &Request<'_>) -> serde_json::Result<Answer> {
        let decode = |json| kind.decode(json).map_err(serde_json::Error::custom);
        let (new, old): (Object, _) = (
            decode(request.json()?)?,
            request.old_json().map(decode).transpose()?,
        );
        let (faults, warnings) = review_submission(&self.cache.read(), &new, old.as_ref());
        Ok(Answer {
            refusal: (!faults.is_empty()).then(|| faults.join(". Also, ")),
            warnings,
            ..Answer::default()
        })
    }

    async fn workload(&self, kind: &str, request: &Request<'_>) -> serde_json::Result<Answer> {
        let Some(template) = request.object::<Workload>()?.into_template() else {
            return Ok(Answer::default());
        };
        let old = request
            .old_object::<Workload>()?
            .and_then(Workload::into_template);
        let namespace = &*request.namespace;
        let mut decision = self
            .decide(|world, now| {
                review_template(world, kind, namespace, &template, old.as_ref(), now)
            })
            .await;
        if decision.faults.iter().any(Fault::is_reach)
            && self.may_patch_nodes(&request.user()?).await
        {
            decision.faults.retain(|fault| !fault.is_reach());
        }
        let is_qos = |fault: &Fault| matches!(fault, Fault::NotGuaranteed { .. });
        if decision.faults.iter().any(is_qos) && self.has_limit_range(namespace).await {
            let doubts = decision.faults.extract_if(.., |fault| is_qos(fault));
            decision
                .warnings
                .extend(doubts.map(|fault| format!("unless a LimitRange fills them in: {fault}")));
        }
        // Templates are never changed, so that GitOps sees no drift.
        Ok(Answer {
            patch: JsonPatch::default(),
            ..decision.into()
        })
    }

    /// Whoever may patch nodes could remove our taints anyway.
    async fn may_patch_nodes(&self, user: &User) -> bool {
        let question = json!({"spec": {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "resourceAttributes": {"verb": "patch", "resource": "nodes"},
        }});
        let answer = self
            .client
            .create::<Value>(ACCESS_REVIEWS.all(), &question)
            .await;
        let answer =
            answer.inspect_err(|error| tracing::warn!(%error, "taking the answer to be no"));
        answer.is_ok_and(|answer| answer["status"]["allowed"] == true)
    }

    /// Its defaults reach pods but not templates. In doubt the pods' own admission decides.
    async fn has_limit_range(&self, namespace: &str) -> bool {
        let ranges = self
            .client
            .list::<serde::de::IgnoredAny>(LIMIT_RANGES.within(namespace))
            .await;
        !ranges.is_ok_and(|ranges| ranges.is_empty())
    }
}

/// A kubelet's mirror pod, or a pod of a DaemonSet, which was judged when it was written. The
/// chart's conditions skip these too. Anybody can write the object, so the sender decides.
fn is_exempt<O>(pod: &Manifest, request: &Request<'_, O>) -> serde_json::Result<bool> {
    let of_daemon_set = pod
        .metadata
        .owner_references
        .iter()
        .any(OwnerReference::is_controlling_daemon_set);
    if !of_daemon_set && pod.spec.node_name.is_empty() {
        return Ok(false);
    }
    let sender = request.user()?.username;
    let controllers = [
        "system:serviceaccount:kube-system:daemon-set-controller",
        "system:kube-controller-manager",
    ];
    Ok(sender.starts_with("system:node:") || (of_daemon_set && controllers.contains(&&*sender)))
}

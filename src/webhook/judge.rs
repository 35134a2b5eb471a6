//! Puts a review before `policy`, and asks the API server what the cache cannot know.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::de::{Error as _, IgnoredAny};
use serde_json::{Value, json};
use tracing::warn;

use super::review::{Answer, Review, User};
use crate::{
    cluster::{Cache, Client},
    index::Watched,
    model::{
        Manifest, Rule, Workload,
        resource::{ACCESS_REVIEWS, LIMIT_RANGES},
    },
    policy::admission::{self, Decision, Fault, JsonPatch, Question, Request},
};

/// Well inside the entries' timeout.
const QUESTION_DEADLINE: Duration = Duration::from_secs(2);
/// How long a watch may take to deliver a pool that has just been created.
const WATCH_LAG: Duration = Duration::from_millis(250);

pub struct Judge {
    cache: Arc<Cache>,
    client: Client,
}

impl Judge {
    pub fn new(cache: Arc<Cache>, client: &Client) -> Self {
        Self {
            cache,
            client: client.with_deadline(QUESTION_DEADLINE),
        }
    }

    pub fn enforces(&self) -> bool {
        !self.cache.read().rules.settings.only_warns()
    }

    pub async fn judge(&self, review: &Review<'_>) -> serde_json::Result<Answer> {
        match (&*review.kind.kind, &*review.operation) {
            ("Pod", "CREATE") => match serde_json::from_str(review.json()?) {
                Ok(pod) => self.new_pod(&pod, review).await,
                Err(error) => {
                    let decision = Decision::refused(Fault::Unreadable(error.into()));
                    Ok(Answer::new(&decision, JsonPatch::default()))
                }
            },
            ("Pod", "UPDATE") => {
                let (old, new): (Option<Manifest>, Manifest) =
                    (review.old_object()?, review.object()?);
                let old = old.ok_or_else(|| serde_json::Error::missing_field("oldObject"))?;
                let (old, new) = (&old.spec, &new.spec);
                self.answer(review, Request::PodUpdate { old, new }).await
            }
            ("Node", "CREATE") => {
                self.answer(review, Request::NewNode(&review.object()?))
                    .await
            }
            ("DedicatedNodePool", "CREATE" | "UPDATE") => {
                let (old, new) = rules(review)?;
                let (old, new) = (old.as_ref(), &new);
                self.answer(review, Request::Pool { old, new }).await
            }
            ("NodeGrant", "CREATE" | "UPDATE") => {
                let (old, new) = rules(review)?;
                let (old, new) = (old.as_ref(), &new);
                self.answer(review, Request::Grant { old, new }).await
            }
            (kind, "CREATE" | "UPDATE") if Workload::KINDS.contains(&kind) => {
                let Some(new) = review.object::<Workload>()?.into_template() else {
                    return Ok(Answer::default());
                };
                let old = review.old_object()?.and_then(Workload::into_template);
                let (old, new) = (old.as_ref(), &new);
                self.answer(review, Request::Template { kind, old, new })
                    .await
            }
            _ => Ok(Answer::default()),
        }
    }

    pub async fn new_pod<O>(
        &self,
        pod: &Manifest,
        review: &Review<'_, O>,
    ) -> serde_json::Result<Answer> {
        let sender = review.username()?;
        let sender = sender.as_deref();
        self.answer(review, Request::NewPod { pod, sender }).await
    }

    async fn answer<O>(
        &self,
        review: &Review<'_, O>,
        request: Request<'_>,
    ) -> serde_json::Result<Answer> {
        let decide = || {
            admission::review(
                &self.cache.read(),
                &review.namespace,
                request,
                Timestamp::now(),
            )
        };
        let mut decision = decide();
        if decision.may_be_premature() {
            tokio::time::sleep(WATCH_LAG).await;
            decision = decide();
        }
        for question in request.questions(&decision) {
            let is_so = match question {
                Question::SenderMayPatchNodes => self.may_patch_nodes(&review.user()?).await,
                Question::NamespaceHasLimitRange => self.has_limit_range(&review.namespace).await,
            };
            if is_so {
                decision.affirm(question);
            }
        }
        Ok(Answer::new(&decision, request.patch(&decision)))
    }

    async fn may_patch_nodes(&self, user: &User) -> bool {
        let question = json!({"spec": {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "resourceAttributes": {"verb": "patch", "resource": "nodes"},
        }});
        (self
            .client
            .create::<Value>(ACCESS_REVIEWS.all(), &question)
            .await)
            .inspect_err(|error| warn!(%error, "taking the answer to be no"))
            .is_ok_and(|answer| answer["status"]["allowed"] == true)
    }

    /// In doubt the answer is yes, which leaves the decision to the pods' own admission.
    async fn has_limit_range(&self, namespace: &str) -> bool {
        let ranges = self
            .client
            .list::<IgnoredAny>(LIMIT_RANGES.within(namespace))
            .await;
        !ranges.is_ok_and(|ranges| ranges.is_empty())
    }
}

/// The old and the new pool or grant.
fn rules<Spec>(review: &Review<'_>) -> serde_json::Result<(Option<Rule<Spec>>, Rule<Spec>)>
where
    Rule<Spec>: Watched,
{
    let decode = |json| Rule::decode(json).map_err(serde_json::Error::custom);
    Ok((
        review.old_json().map(decode).transpose()?,
        decode(review.json()?)?,
    ))
}

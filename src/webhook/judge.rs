//! Puts a review before `policy`, and asks the API server what the cache cannot know.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use serde_json::{Value, json};
use tracing::warn;

use super::review::{Answer, Review, User};
use crate::{
    cluster::{Cache, Client},
    model::{Manifest, Workload, resource::ACCESS_REVIEWS},
    policy::admission::{self, Decision, Fault, JsonPatch, Request},
};

/// Well inside the entries' timeout.
const QUESTION_DEADLINE: Duration = Duration::from_secs(2);
/// How long a watch may take to deliver a pool that has just been created.
const WATCH_LAG: Duration = Duration::from_millis(250);

pub struct Judge {
    cache: Arc<Cache>,
    client: Client,
    /// Whether its entry may change a Job.
    changes_jobs: bool,
}

impl Judge {
    pub fn new(cache: Arc<Cache>, client: &Client, changes_jobs: bool) -> Self {
        Self {
            changes_jobs,
            cache,
            client: client.with_deadline(QUESTION_DEADLINE),
        }
    }

    pub fn enforces(&self) -> bool {
        !self.cache.read().rules.settings.only_warns()
    }

    pub async fn judge(&self, review: &Review<'_>) -> serde_json::Result<Answer> {
        match (&*review.kind.kind, &*review.operation) {
            ("Pod", "CREATE") => match Manifest::read(review.json()?) {
                Ok(pod) => self.new_pod(&pod, review).await,
                Err(error) => {
                    let decision = Decision::refused(Fault::Unreadable(error.into()));
                    Ok(Answer::new(&decision, JsonPatch::default()))
                }
            },
            ("Pod", "UPDATE") => {
                let [old, new] = &review.versions()?;
                self.answer(review, Request::PodUpdate { old, new }).await
            }
            ("ResourceClaim" | "ResourceClaimTemplate", "CREATE") => {
                self.answer(review, Request::NewClaim).await
            }
            ("Node", "CREATE") => {
                self.answer(review, Request::NewNode(&review.object()?))
                    .await
            }
            ("DedicatedNodePool", "CREATE" | "UPDATE") => {
                let (old, new) = (review.old_object()?, review.object()?);
                let (old, new) = (old.as_ref(), &new);
                self.answer(review, Request::Pool { old, new }).await
            }
            ("NodeGrant", "CREATE" | "UPDATE") => {
                let (old, new) = (review.old_object()?, review.object()?);
                let (old, new) = (old.as_ref(), &new);
                self.answer(review, Request::Grant { old, new }).await
            }
            (kind, "CREATE" | "UPDATE") if Workload::KINDS.contains(&kind) => {
                let Some(new) = review.object::<Workload>()?.into_template(kind) else {
                    return Ok(Answer::default());
                };
                if let Some(sender) = &review.username()?.filter(|_| self.changes_jobs) {
                    return self
                        .answer(review, Request::NewJob { job: &new, sender })
                        .await;
                }
                let old = review
                    .old_object::<Workload>()?
                    .and_then(|old| old.into_template(kind));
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
        let mut decision = self.decide(review, request);
        if decision.may_be_premature() {
            tokio::time::sleep(WATCH_LAG).await;
            decision = self.decide(review, request);
        }
        if decision.rests_on_sender() && self.may_patch_nodes(&review.user()?).await {
            decision.trust_sender();
        }

        Ok(Answer::new(&decision, request.patch(&decision)))
    }

    fn decide<O>(&self, review: &Review<'_, O>, request: Request<'_>) -> Decision {
        let (namespace, now) = (&*review.namespace, Timestamp::now());
        let mut decision = admission::review(&self.cache.read(), namespace, request, now);
        if matches!(request, Request::NewPod { .. }) {
            decision.defer_qos();
        }
        decision
    }

    async fn may_patch_nodes(&self, user: &User) -> bool {
        let question = json!({"spec": {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "resourceAttributes": {"verb": "patch", "resource": "nodes"},
        }});
        let answer = self.client.create::<Value>(ACCESS_REVIEWS.all(), &question);
        (answer.await)
            .inspect_err(|error| warn!(%error, "taking the answer to be no"))
            .is_ok_and(|answer| answer["status"]["allowed"] == true)
    }
}

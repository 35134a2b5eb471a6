//! What went wrong with a request, and the questions that callers ask about it.

use std::{error::Error as _, fmt::Display, time::Duration};

use http::StatusCode;
use kube::core::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {target}: {cause}")]
pub struct Error {
    verb: &'static str,
    target: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("{0}")]
    Unanswered(String),
    #[error("unexpected answer: {0}")]
    Undecodable(serde_json::Error),
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Cause>>,
) -> Result<T, Cause> {
    let late = |_| Cause::Unanswered(format!("no answer from the API server in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Refused(status);
        }
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let root = root.map_or_else(|| error.to_string(), ToString::to_string);
        Self::Unanswered(format!("no answer from the API server: {root}"))
    }
}

impl From<Cause> for kube::Error {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Refused(status) => Self::Api(status),
            other => Self::Service(other.into()),
        }
    }
}

/// Turns one kind of refusal into `None`.
pub fn unless<T>(status: StatusCode, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is(status) => Ok(None),
        other => other.map(Some),
    }
}

impl Error {
    pub(super) fn new(verb: &'static str, target: impl Display, cause: Cause) -> Self {
        let target = target.to_string();
        Self {
            verb,
            target,
            cause,
        }
    }

    /// The HTTP status, if the API server answered with an error.
    pub fn status(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.refusal()?.code).ok()
    }

    /// Whether the object's namespace has been deleted, or is being.
    pub fn is_namespace_gone(&self) -> bool {
        self.lacks_namespace() || self.has_cause("NamespaceTerminating")
    }

    pub fn is(&self, status: StatusCode) -> bool {
        self.status() == Some(status)
    }

    /// Whether the object has gone or changed since it was read.
    pub fn is_outdated(&self) -> bool {
        self.is(StatusCode::NOT_FOUND) || self.is(StatusCode::CONFLICT)
    }

    /// Whether it is the namespace that was not found, and not the kind of object.
    pub fn lacks_namespace(&self) -> bool {
        self.is(StatusCode::NOT_FOUND) && self.is_about(&["namespaces"])
    }

    /// Whether the user lacks the right to this, and not just to impersonate whom they asked to.
    pub fn lacks_right(&self) -> bool {
        self.is(StatusCode::FORBIDDEN) && !self.is_about(&["users", "groups", "serviceaccounts"])
    }

    /// Whether the object would be too large for etcd. Only the API server's message tells.
    pub fn is_too_large(&self) -> bool {
        const SIGNS: [&str; 2] = ["too large", "larger than max"];
        let message = self.refusal().map_or("", |status| &status.message);
        SIGNS.iter().any(|sign| message.contains(sign))
    }

    /// Whether the API server could not call one of Condo's webhooks. Only its message tells.
    pub fn is_from_silent_webhook(&self) -> bool {
        let message = self.refusal().map_or("", |status| &status.message);
        message.contains("failed calling webhook") && message.contains(".kubecondo.io")
    }

    /// Whether the Eviction API refused for a disruption budget's sake. It answers 429 for one
    /// budget, as the API server also does when it throttles, and 500 if several cover the pod.
    pub fn is_held_by_budget(&self) -> bool {
        self.has_cause("DisruptionBudget")
            || (self.refusal())
                .is_some_and(|status| status.message.contains("more than one PodDisruptionBudget"))
    }

    fn has_cause(&self, reason: &str) -> bool {
        let details = self.refusal().and_then(|status| status.details.as_ref());
        details.is_some_and(|details| details.causes.iter().any(|cause| cause.reason == reason))
    }

    fn is_about(&self, resources: &[&str]) -> bool {
        let details = self.refusal().and_then(|status| status.details.as_ref());
        details.is_some_and(|details| resources.contains(&&*details.kind))
    }

    fn refusal(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Refused(status) => Some(status),
            _ => None,
        }
    }

    /// The cause, without the action and the object.
    pub fn reason(&self) -> String {
        self.cause.to_string()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn throttling_is_not_taken_for_a_disruption_budget() {
        let answer = |details| {
            let status = json!({"code": 429, "reason": "TooManyRequests", "details": details});
            Error::new(
                "create",
                "eviction",
                Cause::Refused(serde_json::from_value(status).unwrap()),
            )
        };
        assert!(!answer(json!({"retryAfterSeconds": 1})).is_held_by_budget());
        assert!(answer(json!({"causes": [{"reason": "DisruptionBudget"}]})).is_held_by_budget());
    }
}

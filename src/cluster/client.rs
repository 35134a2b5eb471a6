//! Requests with a deadline, whose errors name the action and the object.

use std::{error::Error as _, time::Duration};

use http::StatusCode;
use kube::{
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::{Request, Status},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Leadership, Target, resource::SELF_ACCESS_REVIEWS};

const DEADLINE: Duration = Duration::from_secs(15);
const PAGE_SIZE: u32 = 500;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {target}: {cause}")]
pub struct Error {
    verb: &'static str,
    target: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("{0}")]
    Unanswered(String),
    #[error("unexpected answer: {0}")]
    Undecodable(serde_json::Error),
}

impl Error {
    /// The HTTP status, if the API server answered with an error.
    pub fn status(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.refusal()?.code).ok()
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

    /// Whether the user may not impersonate whom they asked to.
    pub fn forbids_impersonation(&self) -> bool {
        self.is(StatusCode::FORBIDDEN) && self.is_about(&["users", "groups", "serviceaccounts"])
    }

    /// Whether the object would be too large for etcd. Only the API server's message tells.
    pub fn is_too_large(&self) -> bool {
        const SIGNS: [&str; 2] = ["too large", "larger than max"];
        let message = self.refusal().map_or("", |status| &status.message);
        SIGNS.iter().any(|sign| message.contains(sign))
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

#[derive(Clone)]
pub struct Client {
    pub(super) inner: kube::Client,
    leadership: Option<Leadership>,
    dry_run: bool,
    deadline: Duration,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Vec<T>,
}

#[derive(Deserialize)]
struct PageMetadata {
    r#continue: Option<String>,
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Client {
    pub fn new(mut config: kube::Config) -> kube::Result<Self> {
        // The built-in retries would hold an eviction that a budget refuses for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        // Longer than a watch lasts. Without it a watcher's list could hang for ever.
        config.read_timeout = Some(Duration::from_secs(90));
        Ok(Self {
            inner: config.try_into()?,
            leadership: None,
            dry_run: false,
            deadline: DEADLINE,
        })
    }

    /// A client that writes only while `leadership` is valid.
    pub fn during(&self, leadership: Leadership) -> Self {
        Self {
            leadership: Some(leadership),
            ..self.clone()
        }
    }

    /// A client whose creates and patches are checked but not stored.
    pub fn dry_run(&self) -> Self {
        Self {
            dry_run: true,
            ..self.clone()
        }
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self {
            deadline,
            ..self.clone()
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.inner.default_namespace()
    }

    pub async fn get<T: DeserializeOwned>(&self, target: Target<'_>) -> Result<Option<T>> {
        let request = request(target).get(target.name, &GetParams::default());
        match self.send("get", target, request).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn list<T: DeserializeOwned>(&self, target: Target<'_>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each(target, |item| all.push(item)).await?;
        Ok(all)
    }

    /// Lists page by page, so that only one is in memory.
    pub async fn for_each<T: DeserializeOwned>(
        &self,
        target: Target<'_>,
        mut visit: impl FnMut(T),
    ) -> Result<()> {
        let mut params = ListParams::default()
            .limit(PAGE_SIZE)
            .fields(&target.field_selector());
        loop {
            let page: Page<T> = self
                .send("list", target, request(target).list(&params))
                .await?;
            page.items.into_iter().for_each(&mut visit);
            params.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn create<T: DeserializeOwned>(&self, target: Target<'_>, body: &Value) -> Result<T> {
        let (params, body) = (self.post_params(), body.to_string().into_bytes());
        let request = match target.subresource {
            "" => request(target).create(&params, body),
            sub => request(target).create_subresource(sub, target.name, &params, body),
        };
        self.write("create", target, request).await
    }

    /// Whether this client's user has a right.
    pub async fn may(&self, verb: &str, target: Target<'_>) -> Result<bool> {
        let question = json!({"spec": {"resourceAttributes": {
            "verb": verb,
            "group": target.resource.group,
            "resource": target.resource.plural,
            "subresource": target.subresource,
            "namespace": target.namespace,
            "name": target.name,
        }}});
        let answer: Value = self.create(SELF_ACCESS_REVIEWS.all(), &question).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// Only for objects that were read whole, as JSON: a typed copy would lose unknown fields.
    pub async fn replace(&self, target: Target<'_>, body: &Value) -> Result<Value> {
        let request = request(target).replace(
            target.name,
            &self.post_params(),
            body.to_string().into_bytes(),
        );
        self.write("update", target, request).await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        target: Target<'_>,
        patch: &Patch<Value>,
    ) -> Result<T> {
        let params = PatchParams {
            dry_run: self.dry_run,
            force: matches!(patch, Patch::Apply(_)),
            field_manager: Some(super::NAME.to_owned()),
            ..PatchParams::default()
        };
        let request = match target.subresource {
            "" => request(target).patch(target.name, &params, patch),
            sub => request(target).patch_subresource(sub, target.name, &params, patch),
        };
        self.write("patch", target, request).await
    }

    /// Sends a JSON patch, given as a list of operations.
    pub async fn edit(&self, target: Target<'_>, operations: Value) -> Result<()> {
        let operations = serde_json::from_value(operations)
            .map_err(|error| fail("patch", target, Cause::Undecodable(error)))?;
        self.patch::<serde::de::IgnoredAny>(target, &Patch::Json(operations))
            .await
            .map(drop)
    }

    pub async fn delete(&self, target: Target<'_>, params: &DeleteParams) -> Result<()> {
        let request = request(target).delete(target.name, params);
        self.write::<serde::de::IgnoredAny>("delete", target, request)
            .await
            .map(drop)
    }

    /// Reads a path that is not an object, such as `/readyz`.
    pub async fn text(&self, path: &str) -> Result<String> {
        let request = http::Request::get(path).body(Vec::new());
        let request = request.map_err(kube::core::request::Error::BuildRequest);
        self.exchange(request)
            .await
            .map_err(|cause| fail("get", path, cause))
    }

    fn post_params(&self) -> PostParams {
        PostParams {
            dry_run: self.dry_run,
            field_manager: Some(super::NAME.to_owned()),
        }
    }

    async fn write<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        target: Target<'_>,
        request: Built,
    ) -> Result<T> {
        if self
            .leadership
            .as_ref()
            .is_some_and(|leadership| !leadership.is_valid())
        {
            return Err(fail(
                verb,
                target,
                Cause::Unanswered("this replica does not hold the Lease".to_owned()),
            ));
        }
        self.send(verb, target, request).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        target: Target<'_>,
        request: Built,
    ) -> Result<T> {
        let answer = self.exchange(request).await;
        let decoded =
            answer.and_then(|text| serde_json::from_str(&text).map_err(Cause::Undecodable));
        decoded.map_err(|cause| fail(verb, target, cause))
    }

    async fn exchange(&self, request: Built) -> Result<String, Cause> {
        let request = request.map_err(|error| Cause::Unanswered(error.to_string()))?;
        match tokio::time::timeout(self.deadline, self.inner.request_text(request)).await {
            Ok(Ok(text)) => Ok(text),
            Ok(Err(kube::Error::Api(status))) => Err(Cause::Refused(status)),
            Ok(Err(error)) => {
                let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
                let root = root.map_or_else(|| error.to_string(), ToString::to_string);
                Err(Cause::Unanswered(format!(
                    "no answer from the API server: {root}"
                )))
            }
            Err(_) => Err(Cause::Unanswered(format!(
                "no answer from the API server in {:?}",
                self.deadline
            ))),
        }
    }
}

/// Options that delete this very object, and never a newer one of the same name.
pub fn by_uid(uid: &str) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions {
        uid: Some(uid.to_owned()),
        resource_version: None,
    })
}

fn request(target: Target<'_>) -> Request {
    Request::new(target.collection_path())
}

fn fail(verb: &'static str, target: impl std::fmt::Display, cause: Cause) -> Error {
    Error {
        verb,
        target: target.to_string(),
        cause,
    }
}

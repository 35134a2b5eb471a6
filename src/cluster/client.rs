//! Requests to the API server, each with a deadline.

use std::time::{Duration, Instant};

use http::{StatusCode, header};
use http_body_util::BodyExt;
use kube::{
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    client::Body,
    core::{Request, Status},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::{
    Error, Leadership, Resource, Result, Target,
    error::{Cause, unless, within},
    page::Page,
    resource::SELF_ACCESS_REVIEWS,
};

const DEADLINE: Duration = Duration::from_secs(15);
const PAGE_SIZE: u32 = 500;
const LARGE_PAGE_SIZE: u32 = 10_000;
/// The API server gives up on a page after a minute, so the next is larger only after one this quick.
const QUICK_PAGE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Client {
    pub(super) inner: kube::Client,
    leadership: Option<Leadership>,
    dry_run: bool,
    deadline: Duration,
    /// The largest. `None` for lists that come whole from the API server's cache.
    page_size: Option<u32>,
    on_warning: fn(&str),
}

#[derive(Deserialize)]
struct List {
    metadata: ListMetadata,
}

#[derive(Deserialize)]
struct ListMetadata {
    r#continue: Option<String>,
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Client {
    pub fn new(config: kube::Config) -> kube::Result<Self> {
        Ok(Self::around(Self::tuned(config).try_into()?))
    }

    pub fn tuned(mut config: kube::Config) -> kube::Config {
        // The built-in retries would hold an eviction that a budget refuses for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        // Longer than a watch lasts. Without it a watcher's list could hang for ever.
        config.read_timeout = Some(Duration::from_secs(90));
        config
    }

    pub fn around(inner: kube::Client) -> Self {
        Self {
            inner,
            leadership: None,
            dry_run: false,
            deadline: DEADLINE,
            page_size: Some(PAGE_SIZE),
            on_warning: |_| {},
        }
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

    /// A client whose pages grow for as long as they come quickly. The API server goes through all
    /// that is left for each page, so few pages are much faster.
    pub fn with_large_pages(&self) -> Self {
        Self {
            page_size: Some(LARGE_PAGE_SIZE),
            ..self.clone()
        }
    }

    /// A client whose lists come from the API server's cache, and so may be a moment old.
    pub fn cached(&self) -> Self {
        Self {
            page_size: None,
            ..self.clone()
        }
    }

    /// A client that passes on the warnings of the API server and its webhooks.
    pub fn with_warnings(&self, on_warning: fn(&str)) -> Self {
        Self {
            on_warning,
            ..self.clone()
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.inner.default_namespace()
    }

    pub async fn get<T: DeserializeOwned>(&self, target: Target<'_>) -> Result<Option<T>> {
        let request = request(target).get(target.name, &GetParams::default());
        unless(
            StatusCode::NOT_FOUND,
            self.send("get", target, request).await,
        )
    }

    pub async fn list<T: DeserializeOwned>(&self, target: Target<'_>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each(target, |item| all.push(item)).await?;
        Ok(all)
    }

    /// Holds only one item in memory at a time.
    pub async fn for_each<T: DeserializeOwned>(
        &self,
        target: Target<'_>,
        mut visit: impl FnMut(T),
    ) -> Result<()> {
        let params = ListParams::default();
        let mut params = (self.page_size)
            .map_or(params.clone().match_any(), |_| params.limit(PAGE_SIZE))
            .labels(target.labels)
            .fields(&target.field_selector());
        loop {
            let began = Instant::now();
            let read_page = async {
                let request = built(request(target).list(&params))?;
                let mut page = self.open_page(request).await?;
                while let Some(item) = page.next().await? {
                    visit(item);
                }
                serde_json::from_slice::<List>(&page.into_envelope()).map_err(Cause::Undecodable)
            };
            let list = read_page
                .await
                .map_err(|cause| Error::new("list", target, cause))?;
            if began.elapsed() < QUICK_PAGE {
                params.limit = params.limit.map(|size| size * 5).min(self.page_size);
            }
            params.continue_token = list.metadata.r#continue.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Creates an object, and leaves the answer undecoded.
    pub async fn add(&self, target: Target<'_>, body: &Value) -> Result<()> {
        self.create::<IgnoredAny>(target, body).await.map(drop)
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
        let (params, body) = (self.post_params(), body.to_string().into_bytes());
        let request = request(target).replace(target.name, &params, body);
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

    /// Patches an object, and leaves the answer undecoded.
    pub async fn change(&self, target: Target<'_>, patch: Patch<Value>) -> Result<()> {
        self.patch::<IgnoredAny>(target, &patch).await.map(drop)
    }

    /// Sends a JSON patch, given as a list of operations.
    pub async fn edit(&self, target: Target<'_>, operations: Value) -> Result<()> {
        let operations = serde_json::from_value(operations)
            .map_err(|error| Error::new("patch", target, Cause::Undecodable(error)))?;
        self.change(target, Patch::Json(operations)).await
    }

    pub async fn delete(&self, target: Target<'_>, params: &DeleteParams) -> Result<()> {
        let request = request(target).delete(target.name, params);
        let _: IgnoredAny = self.write("delete", target, request).await?;
        Ok(())
    }

    /// The API server's, such as `v1.34.3`.
    pub async fn version(&self) -> Result<String> {
        let answer: Value = serde_json::from_str(&self.text("/version").await?).unwrap_or_default();
        Ok(answer["gitVersion"].as_str().unwrap_or_default().to_owned())
    }

    /// Whether it serves this kind. Any user may ask.
    pub async fn serves(&self, resource: Resource) -> Result<bool> {
        let list = self
            .text(&format!("/apis/{}", resource.api_version()))
            .await;
        let name = format!("\"{}\"", resource.plural);
        Ok(unless(StatusCode::NOT_FOUND, list)?.is_some_and(|list| list.contains(&name)))
    }

    /// The newest version of this kind that it serves, if any.
    pub async fn served(&self, resource: Resource) -> Result<Option<Resource>> {
        for version in resource.versions() {
            if self.serves(version).await? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// Reads a path that is not an object, such as `/readyz`.
    pub async fn text(&self, path: &str) -> Result<String> {
        let request = http::Request::get(path).body(Vec::new());
        let request = request.map_err(kube::core::request::Error::BuildRequest);
        self.exchange(request)
            .await
            .map_err(|cause| Error::new("get", path, cause))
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
        if !self.leadership.as_ref().is_none_or(Leadership::is_valid) {
            let cause = Cause::Unanswered("this replica does not hold the Lease".to_owned());
            return Err(Error::new(verb, target, cause));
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
        decoded.map_err(|cause| Error::new(verb, target, cause))
    }

    async fn exchange(&self, request: Built) -> Result<String, Cause> {
        let answer = async { text_of(self.open(built(request)?).await?).await };
        within(self.deadline, answer).await
    }

    /// Sends a request. The answer's body is left unread, unless it is an error.
    async fn open(&self, request: http::Request<Body>) -> Result<Body, Cause> {
        let (head, body) = self.inner.send(request).await?.into_parts();
        for warning in head.headers.get_all(header::WARNING) {
            // It reads: 299 - "text", with the escapes that JSON also has.
            let quoted = warning.as_bytes().splitn(3, |byte| *byte == b' ').nth(2);
            if let Some(text) =
                quoted.and_then(|quoted| serde_json::from_slice::<String>(quoted).ok())
            {
                (self.on_warning)(&text);
            }
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let text = text_of(body).await?;
        let status = (serde_json::from_str::<Status>(&text).ok())
            .unwrap_or_else(|| Status::failure(text.trim(), ""));
        Err(Cause::Refused(
            status.with_code(head.status.as_u16()).boxed(),
        ))
    }

    pub(super) async fn open_page(&self, request: http::Request<Body>) -> Result<Page, Cause> {
        let body = within(self.deadline, self.open(request)).await?;
        Ok(Page::new(body, self.deadline))
    }
}

fn built(request: Built) -> Result<http::Request<Body>, Cause> {
    let request = request.map_err(|error| Cause::Unanswered(error.to_string()))?;
    Ok(request.map(Body::from))
}

async fn text_of(body: Body) -> Result<String, Cause> {
    Ok(String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned())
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

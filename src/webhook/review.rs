//! The wire format. kube's own types decode whole objects, and write a patch as an array of numbers.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, Error as _},
};
use serde_json::{Value, json, value::RawValue};

use crate::{
    model::Manifest,
    policy::admission::{Decision, JsonPatch},
};

/// Room for an answer with no patch, warning or refusal.
const ENVELOPE_BYTES: usize = 200;
/// The API server passes on about this many.
const MAX_WARNINGS: usize = 20;

#[derive(Deserialize)]
struct Envelope<R> {
    request: R,
}

/// The object stays text until its kind is known, unless `O` says what it is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a, O = Option<&'a RawValue>> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Kind<'a>,
    #[serde(borrow)]
    pub operation: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    user_info: Option<&'a RawValue>,

    pub object: O,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Kind<'a> {
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: Value,
}

impl<'a> Review<'a, Manifest> {
    /// Reads the commonest review in one pass instead of two. Anything else is left to `read`.
    pub fn read_new_pod(bytes: &'a [u8]) -> Option<Self> {
        let review: Envelope<Self> = serde_json::from_str(str::from_utf8(bytes).ok()?).ok()?;
        Some(review.request)
            .filter(|review| review.kind.kind == "Pod" && review.operation == "CREATE")
    }
}

impl<'a> Review<'a> {
    pub fn read(bytes: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes).map(|Envelope { request }| request)
    }

    pub fn json(&self) -> serde_json::Result<&str> {
        self.object
            .map(RawValue::get)
            .ok_or_else(|| serde_json::Error::missing_field("object"))
    }

    pub fn object<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.json()?)
    }

    /// The pod before and after an update.
    pub fn versions(&self) -> serde_json::Result<[Manifest; 2]> {
        let old = (self.old_object).ok_or_else(|| serde_json::Error::missing_field("oldObject"))?;
        Ok([Manifest::read(old.get())?, Manifest::read(self.json()?)?])
    }

    pub fn old_object<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        let json = self.old_object.map(RawValue::get);
        json.map(serde_json::from_str).transpose()
    }
}

impl<'a, O> Review<'a, O> {
    pub fn username(&self) -> serde_json::Result<Option<Cow<'a, str>>> {
        #[derive(Deserialize)]
        struct Named<'a> {
            #[serde(borrow, default)]
            username: Cow<'a, str>,
        }
        let user = self.user_info.map(|raw| serde_json::from_str(raw.get()));
        Ok(user.transpose()?.map(|Named { username }| username))
    }

    pub fn user(&self) -> serde_json::Result<User> {
        serde_json::from_str(self.user_info.map_or("{}", RawValue::get))
    }
}

#[derive(Default)]
pub struct Answer {
    pub refusal: Option<String>,
    pub patch: JsonPatch,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

impl Answer {
    /// Puts a decision in words.
    pub fn new(decision: &Decision, patch: JsonPatch) -> Self {
        Self {
            refusal: decision.refusal().map(|refusal| refusal.to_string()),
            patch,
            warnings: (decision.warnings.iter().take(MAX_WARNINGS))
                .map(ToString::to_string)
                .collect(),
        }
    }

    pub fn encode(&self, uid: &str) -> serde_json::Result<Vec<u8>> {
        let patches = self.refusal.is_none() && !self.patch.is_empty();

        // Of an `Invalid` status kubectl would print only the list of causes, not the message.
        let status = (self.refusal.as_ref())
            .map(|message| json!({"code": StatusCode::FORBIDDEN.as_u16(), "reason": "Forbidden", "message": message}));
        let patch = patches.then(|| STANDARD.encode(self.patch.to_json()));
        let mut json = Vec::with_capacity(ENVELOPE_BYTES + patch.as_ref().map_or(0, String::len));
        let envelope = Reply {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response: Response {
                uid,
                allowed: status.is_none(),
                status,
                patch_type: patches.then_some("JSONPatch"),
                patch,
                warnings: &self.warnings,
            },
        };
        serde_json::to_writer(&mut json, &envelope)?;
        Ok(json)
    }
}

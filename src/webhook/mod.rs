//! Answers admission reviews with what `policy` decides. Nothing here writes to the cluster.

mod intake;
mod judge;
mod review;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use prometheus::{Counter, Histogram};
use tracing::{Instrument, debug, debug_span, warn};

use self::{
    intake::{Declined, Intake},
    judge::Judge,
    review::{Answer, Review},
};
use crate::{
    cluster::{Cache, Client},
    metrics::Metrics,
};

/// The chart's entries. Which of them calls decides little but what happens while the operator is down.
const ENTRIES: [&str; 11] = [
    "jobs",
    "pod-guard",
    "pod-asks",
    "pod-owner",
    "node-join",
    "update-guard",
    "update-size",
    "workload-guard",
    "workloads",
    "resources",
    "claims",
];

#[derive(Clone, Copy)]
enum Verdict {
    Allowed,
    Patched,
    Refused,
    Invalid,
}

struct Entry {
    name: &'static str,
    intake: Arc<Intake>,
    judge: Judge,
    expects_new_pods: bool,
    /// Indexed by `Verdict`.
    verdicts: [Counter; 4],
    duration: Histogram,
}

pub fn router(cache: &Arc<Cache>, client: &Client, metrics: &Metrics) -> Router {
    let intake = Arc::new(Intake::new());
    ENTRIES.into_iter().fold(Router::new(), |router, name| {
        let entry = Entry {
            name,
            intake: intake.clone(),
            judge: Judge::new(cache.clone(), client, name == "jobs"),
            expects_new_pods: name.starts_with("pod-"),
            verdicts: ["allowed", "patched", "refused", "invalid"]
                .map(|result| metrics.admissions.with_label_values(&[name, result])),
            duration: metrics.admission_duration.with_label_values(&[name]),
        };
        router.route(
            &format!("/{name}"),
            post(handle).with_state(Arc::new(entry)),
        )
    })
}

async fn handle(State(entry): State<Arc<Entry>>, body: Body) -> Response {
    let (verdict, response) = match answer(&entry, body).await {
        Ok((verdict, json)) => (
            verdict,
            ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        ),
        // An HTTP error leaves the outcome to the entry's failure policy.
        Err((status, problem)) => {
            warn!(problem, "cannot answer an admission review");
            (Verdict::Invalid, (status, problem + "\n").into_response())
        }
    };
    entry.verdicts[verdict as usize].inc();
    response
}

async fn answer(entry: &Entry, body: Body) -> Result<(Verdict, Vec<u8>), (StatusCode, String)> {
    let malformed = |error: serde_json::Error| {
        (
            StatusCode::BAD_REQUEST,
            format!("this is not a well-formed admission.k8s.io/v1 AdmissionReview: {error}"),
        )
    };
    let review = match entry.intake.receive(body).await {
        Ok(review) => review,
        // An error would let a padded pod past the fence. But a node must always be able to join.
        Err(Declined {
            limit,
            uid: Some(uid),
        }) if entry.name != "node-join" && entry.judge.enforces() => {
            let refusal = Answer {
                refusal: Some(limit.to_string()),
                ..Answer::default()
            };
            return Ok((Verdict::Refused, refusal.encode(&uid).map_err(malformed)?));
        }
        Err(Declined { limit, .. }) => {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, limit.to_string()));
        }
    };
    let received = Instant::now();
    // Making a span costs a few percent of a review, so this one is only for debugging.
    let span = debug_span!("review", webhook = entry.name);
    let outcome = judge(entry, &review.bytes)
        .instrument(span)
        .await
        .map_err(malformed)?;
    entry.duration.observe(received.elapsed().as_secs_f64());
    Ok(outcome)
}

async fn judge(entry: &Entry, bytes: &[u8]) -> serde_json::Result<(Verdict, Vec<u8>)> {
    if entry.expects_new_pods
        && let Some(mut request) = Review::read_new_pod(bytes)
    {
        request.object.bytes = bytes.len();
        return conclude(
            &request,
            &entry.judge.new_pod(&request.object, &request).await?,
        );
    }
    let request = Review::read(bytes)?;
    conclude(&request, &entry.judge.judge(&request).await?)
}

fn conclude<O>(request: &Review<'_, O>, answer: &Answer) -> serde_json::Result<(Verdict, Vec<u8>)> {
    let verdict = match &answer.refusal {
        Some(refusal) => {
            debug!(kind = %request.kind.kind, namespace = %request.namespace, refusal, "refused");
            Verdict::Refused
        }
        None if answer.patch.is_empty() => Verdict::Allowed,
        None => Verdict::Patched,
    };
    Ok((verdict, answer.encode(&request.uid)?))
}

//! `/healthz`, `/readyz` and `/metrics`.

use std::{future::pending, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

use tokio::sync::Mutex;

use super::Operator;
use crate::{
    index::Kind,
    metrics::count,
    model::Holder,
    policy::World,
    server::{Limits, Server},
};

/// A replica stays ready while the API server is away, or it would come back to find no webhook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Syncing,
    AwaitingCertificate,
    Ready,
    Draining,
}

pub async fn serve(operator: Arc<Operator>) -> anyhow::Result<()> {
    let listener = operator.arguments.metrics_address.listen().await?;
    let turn = Arc::new(Mutex::new(()));
    let router = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness))
        .route(
            "/metrics",
            get(move |State(operator)| metrics(operator, turn)),
        )
        .with_state(operator);
    let server = Server {
        router,
        limits: Limits::METRICS,
        tls: None,
    };
    server.run(listener, pending()).await;
    Ok(())
}

async fn readiness(State(operator): State<Arc<Operator>>) -> (StatusCode, &'static str) {
    let waiting = |reason| (StatusCode::SERVICE_UNAVAILABLE, reason);
    match *operator.health.borrow() {
        Health::Ready => (StatusCode::OK, "ok\n"),
        Health::Syncing => waiting("reading the cluster\n"),
        Health::AwaitingCertificate => {
            waiting("waiting for a certificate that the API server trusts\n")
        }
        Health::Draining => waiting("shutting down\n"),
    }
}

/// Scrapes take turns, since each has a thread and a copy of the cache, even after its caller has gone.
async fn metrics(operator: Arc<Operator>, turn: Arc<Mutex<()>>) -> Response {
    let (cache, turn) = (operator.cache.clone(), turn.lock_owned().await);
    let work = move |world: &World| {
        let _turn = turn;
        scrape(&operator, world)
    };
    match cache.on_copy(work).await {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn scrape(operator: &Operator, world: &World) -> prometheus::Result<String> {
    for &kind in Kind::ALL {
        let (metrics, labels) = (&operator.metrics, [kind.resource.plural]);
        let is_synced = operator.cache.is_synced(kind);
        (metrics.cache_synced.with_label_values(&labels)).set(is_synced.into());
        let unreadable = operator.cache.count_undecodable(kind) + world.count_flawed(kind);
        (metrics.unreadable.with_label_values(&labels)).set(count(0..unreadable).into());
    }
    operator.metrics.namespace_bytes.reset();
    for (namespace, bytes) in world.footprints.heavy() {
        let gauge = &operator.metrics.namespace_bytes;
        (gauge.with_label_values(&[&**namespace]))
            .set(u32::try_from(bytes).unwrap_or(u32::MAX).into());
    }
    let read_meters = |holder: &Holder| {
        (operator.cache).with_logbook(|_, logbook, sure| logbook.stays.meters.read(holder, sure))
    };
    (operator.metrics).render(
        operator.leadership.is_valid().then_some(world),
        &read_meters,
    )
}

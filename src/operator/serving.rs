//! Serves the webhooks with the Secret's certificate, and changes to a new one once that is safe.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{HeaderValue, header},
    middleware::map_response,
    response::Response,
};

use jiff::Timestamp;
use rustls::ServerConfig;
use tokio::sync::watch;
use tracing::{info, warn};

use super::{
    Health, Operator,
    certificates::{Certificates, expiry},
    registration::{RECHECK, SECRET},
};
use crate::{
    metrics::NO_LABELS,
    server::{Limits, Server},
};

/// Time for every API server to load a `caBundle` that this replica has just seen.
const PROPAGATION: Duration = Duration::from_secs(2);

pub(super) async fn serve(
    operator: &Operator,
    router: Router,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    advance(operator, Health::Syncing, Health::AwaitingCertificate);
    let (mut current, config) = next_certificate(operator, None).await;
    let tls = watch::Sender::new(config);
    let health = operator.health.subscribe();
    // The API server keeps connections open, and would lose a request that crossed our closing one.
    let router = router.layer(map_response(move |mut response: Response| {
        if *health.borrow() == Health::Draining {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        std::future::ready(response)
    }));
    let listener = operator.arguments.webhook_address.listen().await?;
    let server = Server {
        router,
        limits: Limits::WEBHOOK,
        tls: Some(tls.subscribe()),
    };
    advance(operator, Health::AwaitingCertificate, Health::Ready);
    info!("serving admission reviews");
    let reload = async {
        loop {
            let (next, config) = next_certificate(operator, Some(&current)).await;
            tls.send_replace(config);
            info!("serving a new certificate");
            current = next;
        }
    };
    tokio::select! {
        () = server.run(listener, stop) => Ok(()),
        () = reload => Ok(()),
    }
}

fn advance(operator: &Operator, from: Health, to: Health) {
    operator
        .health
        .send_modify(|health| *health = if *health == from { to } else { *health });
}

/// Waits for a whole pair, other than `current`, that every webhook entry trusts.
async fn next_certificate(
    operator: &Operator,
    current: Option<&Certificates>,
) -> (Certificates, Arc<ServerConfig>) {
    let name = operator.arguments.tls_name();
    let mut trusted_since: Option<(Certificates, Instant)> = None;
    loop {
        let (view, changed) = operator.mirrors.view();
        let mut recheck = RECHECK;
        let earlier = trusted_since.take();
        if let Some(view) = view {
            let offered = Certificates::from_secret(&view.secret);
            let (bundles, now) = (view.bundles(), Timestamp::now());
            let is_trusted =
                |pair: &Certificates| bundles.iter().all(|ca| pair.is_trusted_by(ca, &name, now));
            let is_new = !offered.certificate.is_empty()
                && current.is_none_or(|served| served.certificate != offered.certificate);
            match is_new.then(|| offered.server_config()) {
                None => {}
                Some(Err(error)) => warn!(
                    error = format!("{error:#}"),
                    "ignoring the Secret {SECRET} for now"
                ),
                Some(Ok(_)) if !is_trusted(&offered) => {
                    info!("waiting until every caBundle trusts the certificate for {name}");
                }
                Some(Ok(config)) => {
                    let since = earlier
                        .filter(|(certificates, _)| *certificates == offered)
                        .map_or_else(Instant::now, |(_, since)| since);
                    recheck = PROPAGATION.saturating_sub(since.elapsed());
                    if recheck.is_zero() || !current.is_some_and(is_trusted) {
                        let end = expiry(&offered.certificate).unwrap_or_default();
                        let gauge = &operator.metrics.certificate_expiry;
                        (gauge.with_label_values(NO_LABELS)).set(end.as_duration().as_secs_f64());
                        return (offered, Arc::new(config));
                    }
                    trusted_since = Some((offered, since));
                }
            }
        }
        let _ = tokio::time::timeout(recheck, changed).await;
    }
}

//! The HTTP server behind the webhooks, the metrics and the board. Any pod may be able to reach it,
//! so it bounds its connections, their headers and their time.

mod address;
mod connections;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{Router, response::IntoResponse};
use http::{StatusCode, header};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::TokioIo,
    server::graceful::{GracefulShutdown, Watcher},
};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;
use tracing::warn;

pub use self::address::Address;
use self::connections::{Activity, Connections};

/// From the end of a request's headers to the start of its answer.
const REQUEST_TIME: Duration = Duration::from_secs(20);
/// How long requests that are under way may take once the server is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    header_bytes: usize,
    /// How long after the start of one request the headers of the next have to be there.
    idle: Duration,
}

impl Limits {
    /// An API server opens a connection for each review in a burst, and closes it after 90 s of
    /// idling. If we closed it first, a review could cross that and be lost.
    pub const WEBHOOK: Self = Self {
        connections: 512,
        header_bytes: 16 << 10,
        idle: Duration::from_mins(2),
    };
    /// A reader that stalls keeps a whole scrape in memory.
    pub const METRICS: Self = Self {
        connections: 32,
        header_bytes: 16 << 10,
        idle: Duration::from_secs(25),
    };
    /// A sign-in proxy passes large cookies on.
    pub const BOARD: Self = Self {
        connections: 128,
        header_bytes: 64 << 10,
        idle: Duration::from_secs(25),
    };
}

pub struct Server {
    pub router: Router,
    pub limits: Limits,
    /// Each new connection gets the latest certificate. With `None` it is plain HTTP.
    pub tls: Option<watch::Receiver<Arc<ServerConfig>>>,
}

impl Server {
    /// Serves until `stop`, and then lets the requests that are under way end.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (server, graceful) = (Arc::new(self), GracefulShutdown::new());
        let mut connections = Connections::new(server.limits.connections);
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, peer)) => {
                        let (server, watcher) = (server.clone(), graceful.watcher());
                        let serve = |activity| server.greet(stream, activity, watcher);
                        connections.add(peer.ip(), serve).await;
                    }
                    Err(error) => {
                        warn!(%error, "cannot accept a connection; trying again");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        let _ = timeout(DRAIN_TIME, graceful.shutdown()).await;
    }

    async fn greet(self: Arc<Self>, stream: TcpStream, activity: Activity, watcher: Watcher) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = self.tls.as_ref().map(|tls| tls.borrow().clone()) else {
            return self.converse(stream, activity, watcher).await;
        };
        if let Ok(stream) = TlsAcceptor::from(tls).accept(stream).await {
            self.converse(stream, activity, watcher).await;
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        activity: Activity,
        watcher: Watcher,
    ) {
        let (router, idle) = (self.router.clone(), self.limits.idle);
        let answer = service_fn(move |request| {
            let busy = activity.begin_request(idle);
            let answer = timeout(REQUEST_TIME, router.clone().oneshot(request));
            async move {
                let answer = answer.await;
                drop(busy);
                answer.unwrap_or_else(|_| {
                    let close = [(header::CONNECTION, "close")];
                    let text = "the request took over 20 s; try again\n";
                    Ok::<_, Infallible>((StatusCode::REQUEST_TIMEOUT, close, text).into_response())
                })
            }
        });
        let connection = http1::Builder::new()
            .max_buf_size(self.limits.header_bytes)
            .serve_connection(TokioIo::new(stream), answer);
        // An error here is the peer's, which has had its answer or has gone.
        let _ = watcher.watch(connection).await;
    }
}

//! The baseline webhook: the operator's own server in a process of its own, deciding nothing.

use std::{env, fs, net::TcpStream, path::Path, sync::Arc};

use axum::{Router, body::Bytes, http::header};

use kube_condo::{
    operator::certificates::Certificates,
    sandbox::{Processes, free_port},
    server::{Limits, Server},
};
use serde_json::{Value, json};

use crate::support::{
    cluster::{Cluster, until},
    direct,
};

pub const MODE: &str = "serve-noop";

pub struct Noop {
    pub port: u16,
    _process: Processes,
}

impl Noop {
    /// Every answer is `response`, with the request's UID.
    pub fn start(cluster: &Cluster, response: &Value) -> Self {
        let (port, dir) = (free_port().unwrap(), cluster.sandbox.dir());
        let secret = dir.join("state/noop.json");
        fs::write(
            &secret,
            json!({"data": direct::certificates(cluster).secret_data()}).to_string(),
        )
        .unwrap();
        let process = Processes::new(dir.join("logs")).unwrap();
        let arguments = [
            MODE.to_owned(),
            port.to_string(),
            secret.display().to_string(),
            response.to_string(),
        ];
        process
            .spawn(
                "noop",
                &env::current_exe().unwrap(),
                &arguments,
                Path::new(""),
            )
            .unwrap();
        until("it listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self {
            port,
            _process: process,
        }
    }
}

#[tokio::main(worker_threads = 2)]
pub async fn serve(port: &str, secret: &str, response: &str) {
    let certificates =
        Certificates::from_secret(&serde_json::from_slice(&fs::read(secret).unwrap()).unwrap());
    let fields: Arc<str> = response[1..].into();
    let answer = move |body: Bytes| {
        // The UID is the first in the review, and all that is read of it.
        let start = body
            .windows(7)
            .position(|window| window == b"\"uid\":\"")
            .unwrap()
            + 7;
        let uid = str::from_utf8(&body[start..start + 36]).unwrap();
        let review = format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}",{fields}}}"#
        );
        std::future::ready(([(header::CONTENT_TYPE, "application/json")], review))
    };
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}"))
        .await
        .unwrap();
    let (_, tls) = tokio::sync::watch::channel(Arc::new(certificates.server_config().unwrap()));
    let server = Server {
        router: Router::new().fallback(answer),
        limits: Limits::WEBHOOK,
        tls: Some(tls),
    };
    server.run(listener, std::future::pending()).await;
}

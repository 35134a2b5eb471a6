//! Somebody else's admission webhook, on loopback.

#![allow(dead_code, reason = "each test crate uses its own share")]

use std::{future::pending, sync::Arc};

use axum::{Router, routing::post};

use base64::{Engine, engine::general_purpose::STANDARD};
use kube_condo::{
    cluster::resource::MUTATING_WEBHOOKS,
    operator::certificates::Certificates,
    server::{self, Limits},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use super::cluster::{Cluster, RUNTIME, block_on};

/// It stops when it is dropped.
pub struct Server(JoinSet<()>);

/// Applies `patch` to each new pod that has the label `name`. The API server calls webhook
/// configurations in the order of their names.
pub fn mutating_webhook(cluster: &Cluster, name: &str, patch: &Value) -> Server {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let entry = json!({
        "name": format!("{name}.example.org"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}/", listener.local_addr().unwrap()), "caBundle": STANDARD.encode(&certificate)},
        "objectSelector": {"matchExpressions": [{"key": name, "operator": "Exists"}]},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let patch = STANDARD.encode(patch.to_string());
    let answer = move |body: String| async move {
        let uid = serde_json::from_str::<Value>(&body).unwrap()["request"]["uid"].take();
        let response =
            json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([("content-type", "application/json")], review.to_string())
    };
    let pair = Certificates {
        certificate,
        key,
        ..Certificates::default()
    };
    let (_, tls) = watch::channel(Arc::new(pair.server_config().unwrap()));
    let serving = server::Server {
        router: Router::new().route("/", post(answer)),
        limits: Limits::WEBHOOK,
        tls: Some(tls),
    };
    let mut server = Server(JoinSet::new());
    server
        .0
        .spawn_on(serving.run(listener, pending()), RUNTIME.handle());
    let configuration = json!({"metadata": {"name": name}, "webhooks": [entry]});
    block_on(
        cluster
            .client()
            .create::<Value>(MUTATING_WEBHOOKS.all(), &configuration),
    )
    .unwrap();
    server
}

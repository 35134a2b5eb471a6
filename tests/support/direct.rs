//! Calls the webhook server as the API server would.

#![allow(dead_code, reason = "each test crate uses its own share")]

use kube_condo::{
    cluster::resource::SECRETS, operator::certificates::Certificates, sandbox::NAMESPACE,
};
use serde_json::{Value, json};
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::cluster::Cluster;

pub fn certificates(cluster: &Cluster) -> Certificates {
    Certificates::from_secret(&cluster.get(SECRETS.at(NAMESPACE, "condo-tls")))
}

/// A client that trusts only the CA that is in the Secret now.
pub fn agent(cluster: &Cluster) -> Agent {
    let ca = Certificate::from_pem(certificates(cluster).ca.as_bytes()).unwrap();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&[ca]))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .http_status_as_error(false)
        .build()
        .into()
}

pub fn review(object: &Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "5c7d2f0e-0000-4000-8000-000000000001",
        "kind": {"group": "", "version": "v1", "kind": object["kind"]},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": object["metadata"]["namespace"],
        "userInfo": {"username": "researcher", "groups": ["system:authenticated"]},
        "object": object,
        "oldObject": null,
        "dryRun": false,
    }})
}

/// The HTTP status and the body.
pub fn call(cluster: &Cluster, body: &[u8]) -> (u16, String) {
    let request = agent(cluster).post(format!("{}/pod-asks", cluster.sandbox.webhook_url()));
    let mut response = request.header("Expect", "100-continue").send(body).unwrap();
    (
        response.status().as_u16(),
        response.body_mut().read_to_string().unwrap(),
    )
}

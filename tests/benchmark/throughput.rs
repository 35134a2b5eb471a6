//! Reviews a second, called directly over eight connections.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::json;

use crate::{
    admission::small_cluster,
    measure::*,
    noop::Noop,
    support::{direct, objects::*},
};

const SPELL: Duration = Duration::from_millis(500);

/// The client shares the cores with the server. It does as little as it can, or it would hide the difference.
fn rate(tls: &Arc<ClientConfig>, port: u16, request: &[u8]) -> f64 {
    let connection = || {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let session = ClientConnection::new(tls.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        let mut stream = BufReader::new(StreamOwned::new(session, socket));
        let (began, mut count, mut line, mut body) = (Instant::now(), 0, String::new(), Vec::new());
        while began.elapsed() < SPELL {
            stream.get_mut().write_all(request).unwrap();
            while line != "\r\n" {
                line.clear();
                stream.read_line(&mut line).unwrap();
                assert!(!line.starts_with("HTTP") || line.contains("200"), "{line}");
                if let Some(length) = line.strip_prefix("content-length: ") {
                    body.resize(length.trim().parse().unwrap(), 0);
                }
            }
            stream.read_exact(&mut body).unwrap();
            line.clear();
            count += 1;
        }
        f64::from(count) / began.elapsed().as_secs_f64()
    };
    thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(connection))
            .map(|thread| thread.join().unwrap())
            .iter()
            .sum()
    })
}

pub fn run() {
    let cluster = small_cluster("bench-throughput", &[]);
    let noop = Noop::start(&cluster, &json!({"allowed": true}));
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(direct::certificates(&cluster).ca.as_bytes()).unwrap())
        .unwrap();
    let builder =
        ClientConfig::builder_with_provider(kube_condo::operator::certificates::provider());
    let tls = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    );

    let stored = cluster.dry_run(&typical_pod("kube-system", "p")).unwrap();
    let owner = stored.with(json!({"metadata": {"namespace": "lab-a", "uid": null}}));
    let review = direct::review(&owner).to_string();
    assert!(
        direct::call(&cluster, review.as_bytes())
            .1
            .contains("JSONPatch")
    );
    let request = format!(
        "POST /pod-owner HTTP/1.1\r\nhost: condo\r\ncontent-length: {}\r\n\r\n{review}",
        review.len()
    );
    let port = cluster
        .sandbox
        .webhook_url()
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    println!("an owner's review of {} bytes", review.len());

    let mut ratios = Vec::new();
    for (from, to) in [(1, 10), (10, 1000)] {
        let labs = || (from..to).map(|index| format!("lab-{index}"));
        create_all(
            &cluster,
            labs().map(|lab| object("v1", "Namespace", "", &lab)),
        );
        create_all(
            &cluster,
            labs().flat_map(|lab| {
                [
                    node(&lab),
                    grant(&lab, &[&lab], &[&lab]),
                    pool(&lab, "gpus"),
                ]
            }),
        );
        cluster.wait_metric("condo_pool_ready", &[], f64::from(to));
        let pairs: Vec<_> = (0..15)
            .map(|_| [port, noop.port].map(|port| rate(&tls, port, request.as_bytes())))
            .collect();
        report(
            &format!("{to} pools: reviews a second"),
            median(&pairs.iter().map(|[ours, _]| *ours).collect::<Vec<_>>()),
            "",
        );
        ratios.push(median(
            &pairs
                .iter()
                .map(|[ours, noop]| ours / noop)
                .collect::<Vec<_>>(),
        ));
        at_least(
            "  to a no-op handler on the same server",
            ratios[ratios.len() - 1],
            "x",
            0.6,
        );
    }
    at_least(
        "that ratio at 1,000 pools, to that at 10",
        ratios[1] / ratios[0],
        "x",
        0.9,
    );
}

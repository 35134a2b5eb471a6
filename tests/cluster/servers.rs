//! The three servers, against callers that stall or send too much.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use kube_condo::sandbox::{Processes, fetch, free_port};

use crate::lab::*;

fn address(url: &str) -> String {
    url.split('/').nth(2).unwrap().to_owned()
}

fn send(address: &str, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();
    // The server may have closed it already.
    let _ = stream.write_all(bytes);
    stream
}

/// What the server said before it closed the connection, which it has to do.
#[track_caller]
fn last_words(mut stream: TcpStream) -> String {
    let mut answer = Vec::new();
    let ended = stream.read_to_end(&mut answer);
    assert!(
        !ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
        "it is still open"
    );
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn stalled_and_oversized_requests_are_cut_off_and_keep_nobody_else_out() {
    let lab = Lab::new();
    let (processes, board) = (
        Processes::new(lab.sandbox.dir().join("logs")).unwrap(),
        format!("127.0.0.1:{}", free_port().unwrap()),
    );
    let (program, arguments) = (
        env!("CARGO_BIN_EXE_condo-operator").as_ref(),
        ["board".to_owned(), format!("--address={board}")],
    );
    processes
        .spawn("board", program, &arguments, &lab.sandbox.kubeconfig())
        .unwrap();
    let is_up = |address: &str| block_on(fetch(format!("http://{address}/healthz"))).is_ok();
    until("the board serves", || is_up(&board));

    let headers = |length| {
        format!(
            "GET /healthz HTTP/1.1\r\nHost: x\r\nPadding: {}",
            "x".repeat(length)
        )
    };
    let half_a_handshake = b"\x16\x03\x01\x10\x00\x01".to_vec();
    let (metrics, webhook) = (
        address(&lab.sandbox.metrics_url()),
        address(&lab.sandbox.webhook_url()),
    );
    let mut stalled = Vec::new();
    for (address, half, most) in [
        (&metrics, headers(8000).into_bytes(), 32),
        (&board, headers(8000).into_bytes(), 128),
        (&webhook, half_a_handshake, 512),
    ] {
        stalled.extend((0..most + 8).map(|_| send(address, &half)));
    }
    for address in [&metrics, &board] {
        assert!(is_up(address));
        let answer = last_words(send(address, (headers(300_000) + "\r\n\r\n").as_bytes()));
        assert!(
            answer.is_empty() || answer.starts_with("HTTP/1.1 431"),
            "{answer}"
        );
    }
    lab.dry_run(&pod("guest", "p").spot()).unwrap();
    for stream in stalled {
        assert!(!last_words(stream).contains("200 OK"));
    }
}

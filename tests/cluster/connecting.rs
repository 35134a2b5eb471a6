//! The plugin connects wherever kubectl does.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write, copy},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use crate::lab::*;

/// Listens on loopback, and passes each connection on to `server` once `greet` has dealt with its
/// start. That is given the head of the first request and the connection's number, and returns
/// what to send ahead, or `None` to hang up. Returns the address, and how many connections came.
fn relay(
    server: String,
    greet: fn(&mut TcpStream, Vec<u8>, usize) -> Option<Vec<u8>>,
) -> (String, Arc<AtomicUsize>) {
    let (listener, count) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<AtomicUsize>::default(),
    );
    let (address, seen) = (listener.local_addr().unwrap().to_string(), count.clone());
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let (mut head, mut byte) = (Vec::new(), [0]);
            while !head.ends_with(b"\r\n\r\n") && client.read_exact(&mut byte).is_ok() {
                head.extend(byte);
            }
            let Some(ahead) = greet(&mut client, head, seen.fetch_add(1, Ordering::SeqCst)) else {
                continue;
            };
            let mut upstream = TcpStream::connect(&server).unwrap();
            upstream.write_all(&ahead).unwrap();
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            }
        }
    });
    (address, count)
}

fn kubeconfig(lab: &Lab) -> Value {
    serde_json::from_slice(&fs::read(lab.sandbox.kubeconfig()).unwrap()).unwrap()
}

fn status(config: &Value, environment: &[(&str, &str)]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    plugin
        .env_clear()
        .env("KUBECONFIG", file.path())
        .envs(environment.iter().copied());
    run(plugin.args(["status", "-A", "--request-timeout=20"]), b"")
}

#[test]
fn it_connects_through_a_proxy_and_a_credential_plugin_and_waits_out_throttling() {
    let lab = Lab::new();
    let config = kubeconfig(&lab);
    let connects = |config: &Value, environment: &[(&str, &str)]| {
        assert_mentions(&status(config, environment).success(), &["lab-a.gpus"]);
    };
    let with_cluster = |changes: Value| {
        let mut config = config.clone();
        config["clusters"][0]["cluster"] = config["clusters"][0]["cluster"].take().with(changes);
        config
    };

    let server = text(&config["clusters"][0]["cluster"]["server"]).trim_start_matches("https://");
    let (proxy, tunnels) = relay(server.to_owned(), |client, head, _| {
        assert!(head.starts_with(b"CONNECT "));
        client
            .write_all(b"HTTP/1.1 200 OK\r\n\r\n")
            .ok()
            .map(|()| Vec::new())
    });
    let url = format!("http://{proxy}");
    connects(&config, &[("HTTPS_PROXY", &url)]);
    assert_eq!(
        tunnels.load(Ordering::SeqCst),
        0,
        "this computer is never reached through the environment's proxy"
    );
    // Only the proxy can tell where this name is.
    let distant = json!({"server": "https://cluster.invalid:6443", "tls-server-name": "127.0.0.1"});
    connects(&with_cluster(distant.clone()), &[("https_proxy", &proxy)]);
    connects(
        &with_cluster(distant.clone()),
        &[
            ("https_proxy", &proxy),
            ("no_proxy", "<local>,other.invalid,"),
        ],
    );
    connects(
        &with_cluster(distant.with(json!({"proxy-url": url}))),
        &[("NO_PROXY", "*")],
    );

    let folder = tempfile::tempdir().unwrap();
    let (script, log) = (
        folder.path().join("credentials"),
        folder.path().join("runs"),
    );
    let credential = json!({"token": config["users"][0]["user"]["token"], "expirationTimestamp": "2100-01-01T00:00:00Z"});
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": credential});
    fs::write(
        &script,
        format!("echo run >>'{}'\necho '{answer}'\n", log.display()),
    )
    .unwrap();
    let mut with_plugin = config.clone();
    with_plugin["users"][0]["user"] = json!({"exec": {"apiVersion": answer["apiVersion"], "command": "/bin/sh", "args": [script], "interactiveMode": "Never"}});
    connects(&with_plugin, &[]);
    assert_eq!(fs::read_to_string(log).unwrap(), "run\n");

    let mut kubectl = lab.sandbox.tool("kubectl");
    let mut plain = (kubectl
        .as_std_mut()
        .args(["proxy", "--port=0"])
        .stdout(Stdio::piped()))
    .spawn()
    .unwrap();
    let line = BufReader::new(plain.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let (throttling, _) = relay(
        line.rsplit(' ').next().unwrap().to_owned(),
        |client, head, number| {
            let refusal = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
            if number == 0 {
                client.write_all(refusal).ok().and(None)
            } else {
                Some(head)
            }
        },
    );
    let answer = status(
        &with_cluster(json!({"server": format!("http://{throttling}")})),
        &[],
    );
    plain.kill().unwrap();
    plain.wait().unwrap();
    assert_mentions(&answer.success(), &["lab-a.gpus"]);
}

//! How `stop` and `start` reach the process that owns the sandbox: one line each way over loopback.
//! A Unix socket's path would limit the length of the folder's.

use std::{net::Ipv4Addr, path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{Component, Sandbox, layout::secret};

/// Holds the port and a secret, so that only those who can read the folder have a say.
const FILE: &str = "state/control";

pub struct Control {
    listener: TcpListener,
    secret: String,
}

impl Control {
    pub async fn open(sandbox: &Sandbox) -> anyhow::Result<Self> {
        let control = Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
            secret: secret()?,
        };
        sandbox.layout.write(
            FILE,
            &format!(
                "{} {}",
                control.listener.local_addr()?.port(),
                control.secret
            ),
        )?;
        Ok(control)
    }

    pub async fn serve(&self, sandbox: &Sandbox) -> anyhow::Result<()> {
        let mut sessions = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => sessions.push(self.answer(sandbox, accepted?.0)),
                Some(()) = sessions.next() => {}
            }
        }
    }

    async fn answer(&self, sandbox: &Sandbox, mut stream: TcpStream) {
        let answer = match self.obey(sandbox, &mut stream).await {
            Ok(()) => "ok".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        // The caller may have given up.
        let _ = stream.write_all(answer.as_bytes()).await;
    }

    async fn obey(&self, sandbox: &Sandbox, stream: &mut TcpStream) -> anyhow::Result<()> {
        let mut line = String::new();
        tokio::time::timeout(
            Duration::from_secs(10),
            BufReader::new(stream.take(256)).read_line(&mut line),
        )
        .await??;
        let [secret, verb, name] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("malformed request");
        };
        ensure!(secret == self.secret, "this is another sandbox");
        let component = Component::from_str(name, false).map_err(anyhow::Error::msg)?;
        match verb {
            "start" => sandbox.start_component(component).await,
            _ => sandbox.stop_component(component),
        }
    }
}

pub async fn request(dir: &Path, verb: &str, component: Component) -> anyhow::Result<()> {
    let absent = || {
        format!(
            "no sandbox is running in {0}; start one with: condo-sandbox up --dir {0}",
            dir.display()
        )
    };
    let text = std::fs::read_to_string(dir.join(FILE))
        .ok()
        .with_context(absent)?;
    let (port, secret) = text.split_once(' ').with_context(absent)?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse()?))
        .await
        .ok()
        .with_context(absent)?;
    stream
        .write_all(format!("{secret} {verb} {}\n", component.name()).as_bytes())
        .await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    ensure!(
        answer == "ok",
        "cannot {verb} {}: {answer}",
        component.name()
    );
    Ok(())
}

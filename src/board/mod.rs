//! The board: what is free, who is on each pool, and what was lent, as web pages. It only reads, and
//! only from the public API.

mod pages;
mod rights;
mod routes;
mod site;

use std::sync::Arc;

use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub use self::rights::Audience;
use self::site::Site;
use crate::{
    cluster::Client,
    server::{Limits, Server},
};

pub const STYLE: &str = include_str!("board.css");

pub struct Board(Arc<Site>);

impl Board {
    /// Fails if the cluster cannot be reached or has no Condo. `home` is the operator's namespace.
    pub async fn open(client: Client, home: &str, audience: Audience) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Site::open(client, home, audience).await?)))
    }

    /// Serves until a signal.
    pub async fn serve(self, listener: TcpListener) -> anyhow::Result<()> {
        let (mut interrupt, mut terminate) = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        );
        let server = Server {
            router: routes::router(self.0.clone()),
            limits: Limits::BOARD,
            tls: None,
        };
        tokio::select! {
            () = server.run(listener, std::future::pending()) => Ok(()),
            () = Box::pin(self.0.follow()) => anyhow::bail!("the board has stopped following the cluster"),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    }
}

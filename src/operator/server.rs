//! Listening sockets.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    str::FromStr,
};

use anyhow::Context;
use axum::Router;
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};

pub type Handle = axum_server::Handle<SocketAddr>;

/// Addresses to try in turn.
#[derive(Clone, Debug)]
pub struct Address(Vec<SocketAddr>);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let addresses = match text
            .strip_prefix(':')
            .and_then(|port| port.parse::<u16>().ok())
        {
            // The first takes IPv4 too, but fails where IPv6 is turned off.
            Some(port) => vec![
                (Ipv6Addr::UNSPECIFIED, port).into(),
                (Ipv4Addr::UNSPECIFIED, port).into(),
            ],
            None => vec![
                text.parse()
                    .map_err(|_| "write IP:PORT, or :PORT for every interface")?,
            ],
        };
        Ok(Self(addresses))
    }
}

impl Address {
    pub fn listen(&self) -> anyhow::Result<TcpListener> {
        let listener = TcpListener::bind(&*self.0)
            .with_context(|| format!("cannot listen on {:?}", self.0))?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }
}

pub async fn serve_tls(
    listener: TcpListener,
    tls: RustlsConfig,
    router: Router,
    handle: Handle,
) -> anyhow::Result<()> {
    let acceptor = RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new());
    let server = axum_server::from_tcp(listener)?
        .acceptor(acceptor)
        .handle(handle);
    Ok(server.serve(router.into_make_service()).await?)
}

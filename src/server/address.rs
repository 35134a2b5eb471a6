//! Where a server listens.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use anyhow::Context;
use tokio::net::TcpListener;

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
    pub async fn listen(&self) -> anyhow::Result<TcpListener> {
        (TcpListener::bind(&*self.0).await)
            .with_context(|| format!("cannot listen on {:?}", self.0))
    }
}

//! `kubectl condo board`

use std::net::Ipv4Addr;

use anyhow::Context;
use tokio::net::TcpListener;

use super::{connection::Connection, output::print};
use crate::board::{Audience, Board};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo board
  kubectl condo board --port 8080")]
pub struct Arguments {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let (session, port) = (connection.open()?, arguments.port.unwrap_or_default());
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await).with_context(|| {
        format!("cannot listen on port {port}; pick another, or leave --port out")
    })?;
    let audience = Audience::User {
        namespace: session.namespace,
    };
    let board = Board::open(session.client, &connection.condo_namespace, audience).await?;
    print(&format!("http://{}/\n", listener.local_addr()?))?;
    eprintln!("The board is at that address until Ctrl-C. Anybody on this computer can open it.");
    board.serve(listener).await
}

//! Wires the operator together: arguments, the Lease, certificates, servers and shutdown.

mod arguments;
pub mod certificates;
mod health;
mod lease;
mod preflight;
mod registration;

mod serving;
mod steering;

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow};
use clap::Parser;

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{oneshot, watch},
    task::JoinSet,
};
use tracing::{error, info};

pub use self::arguments::Arguments;
use self::{arguments::Instead, health::Health, lease::Lease, registration::Mirrors};
use crate::{
    board::{Audience, Board},
    cluster::{Cache, Client, Leadership},
    controller,
    index::Kind,
    metrics::Metrics,
    webhook,
};

/// What the operator's tasks share.
struct Operator {
    arguments: Arguments,
    client: Client,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,

    leadership: Leadership,
    mirrors: Mirrors,
    health: watch::Sender<Health>,
}

/// Two threads are plenty, and keep memory the same on a machine with a hundred cores.
#[tokio::main(worker_threads = 2)]
pub async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.start_logging();
    match run(arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let config = kube::Config::infer()
        .await
        .context("cannot find a cluster; run in a pod, or set KUBECONFIG")?;
    match &arguments.instead {
        Some(Instead::Board { address }) => {
            let client = Client::new(config)?;
            let board = Board::open(client, &arguments.namespace, Audience::Everybody).await?;
            return board.serve(address.listen().await?).await;
        }
        Some(Instead::ReleaseAll) => return release_all(&Client::new(config)?).await,
        None => {}
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let settling = Duration::from_secs(arguments.settle_seconds.into());
    let operator = Arc::new(Operator {
        cache: Arc::new(Cache::new(settling)),
        arguments,
        client: Client::new(config)?,
        metrics: Arc::default(),

        leadership: Leadership::default(),
        mirrors: Mirrors::default(),
        health: watch::Sender::default(),
    });
    let lease = Lease::new(&operator);
    let (stop_webhooks, stopped) = oneshot::channel();
    let mut tasks = JoinSet::new();
    tasks.spawn(health::serve(operator.clone()));
    tasks.spawn(follow_and_serve(operator.clone(), stopped));
    tokio::select! {
        ended = tasks.join_next() => {
            ended.context("no task runs")???;
            return Err(anyhow!("a task has stopped"));
        }
        error = lead(&operator, &lease) => return Err(error),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("shutting down");
    let was_ready = operator.health.send_replace(Health::Draining) == Health::Ready;
    if operator.leadership.is_valid() {
        let client = operator.client.during(operator.leadership.clone());
        controller::hand_over(&client, &operator.cache).await;
    }
    lease.release().await;
    if was_ready {
        // The API server sends reviews here until it has heard that this pod is going.
        tokio::time::sleep(Duration::from_secs(operator.arguments.drain_seconds)).await;
        drop(stop_webhooks);
        tasks.join_next().await;
    }
    Ok(())
}

/// The API server takes a moment to forget the webhook, so this goes on until a pass finds no pod.
async fn release_all(client: &Client) -> anyhow::Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let outcomes = client.release_all("").await?;
        info!(pods = outcomes.len(), "releasing");
        if outcomes.iter().all(|(_, outcome)| outcome.is_err()) {
            return Ok(outcomes.into_iter().try_for_each(|(_, outcome)| outcome)?);
        }
    }
}

/// What every replica does: it keeps the cache, and answers reviews from it.
async fn follow_and_serve(
    operator: Arc<Operator>,
    stop: oneshot::Receiver<()>,
) -> anyhow::Result<()> {
    preflight::check(&operator.client, &operator.arguments).await?;
    let mut tasks = JoinSet::new();
    for &kind in Kind::ALL {
        let operator = operator.clone();
        tasks.spawn(async move {
            let (client, home) = (&operator.client, &operator.arguments.namespace);
            operator.cache.follow(client, kind, home).await;
        });
    }
    let serve = async {
        operator.cache.warm().await;
        let router = webhook::router(&operator.cache, &operator.client, &operator.metrics);
        serving::serve(&operator, router, async { drop(stop.await) }).await
    };
    tokio::select! {
        ended = tasks.join_next() => Err(anyhow!("a watch has stopped: {ended:?}")),
        () = operator.cache.keep_time() => Err(anyhow!("the clock has stopped")),
        () = operator.cache.keep_whole(&operator.client) => Err(anyhow!("a watch has stopped")),
    () = operator.mirrors.follow(&operator) => Err(anyhow!("a watch has stopped")),
        served = serve => served,
    }
}

/// Takes the Lease whenever it is free, and writes for as long as it is kept.
async fn lead(operator: &Operator, lease: &Lease) -> anyhow::Error {
    operator.cache.warm().await;
    loop {
        let held = lease.acquire().await;
        info!(identity = %operator.arguments.identity(), "leading");
        let client = operator.client.during(operator.leadership.clone());
        tokio::select! {
            error = controller::run(client.clone(), operator.cache.clone(), operator.metrics.clone()) => return error,
            () = registration::keep(operator, &client) => return anyhow!("the webhook registration has stopped"),
            () = lease.keep(held) => info!("another replica has taken the Lease"),
        }
    }
}

//! Finds the departures that no replica has on record: those that the last leader had yet to save
//! when it was killed, and preemptions while no replica ran.
//!
//! The API server keeps the latest changes to pods, and the Lease says from which one on they may be unsaved.

use std::time::Duration;

use http::StatusCode;
use tracing::warn;

use crate::{
    cluster::{Cache, Client, Result},
    index::Kind,
    model::Pod,
};

const ATTEMPTS: u32 = 5;

pub async fn run(client: &Client, cache: &Cache) {
    // These are found even if the API server's changes no longer reach back far enough.
    let world = cache.copy();
    for pod in world.pods.all().filter(|pod| pod.termination.is_some()) {
        cache.with_logbook(|world, logbook, _| logbook.recover(world, pod));
    }
    drop(world);
    let from = cache.with_logbook(|_, logbook, _| logbook.departures.replay_from);
    for (attempt, from) in (1..=ATTEMPTS).zip(std::iter::repeat(from).map_while(|from| from)) {
        match replay(client, cache, from).await {
            Ok(()) => break,
            Err(error) if attempt == ATTEMPTS || error.is(StatusCode::GONE) => {
                warn!(%error, "the history may lack pods that left while no replica was watching");
                break;
            }
            Err(_) => tokio::time::sleep(Duration::from_secs(attempt.into())).await,
        }
    }
    cache.with_logbook(|_, logbook, _| logbook.departures.replay_from = None);
}

async fn replay(client: &Client, cache: &Cache, mut from: u64) -> Result<()> {
    let until = cache.with_logbook(|_, logbook, _| logbook.departures.version);
    loop {
        let see = |json: &str, is_gone: bool| {
            if let Ok(pod) = serde_json::from_str::<Pod>(json)
                && (is_gone || pod.termination.is_some())
            {
                cache.with_logbook(|world, logbook, _| logbook.recover(world, &pod));
            }
        };
        match client.replay(Kind::POD.target(""), from, see).await? {
            Some(reached) if reached < until => from = reached,
            _ => return Ok(()),
        }
    }
}

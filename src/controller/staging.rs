//! Holds a NoExecute taint back until the controller manager has caught up.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;
use tracing::info;

use crate::{
    cluster::{Client, Result, unless},
    model::{Name, Taint, resource::LEASES},
    policy::ControllerManagerLease,
};

pub const POLL_MILLIS: u64 = 400;

#[derive(Default)]
pub struct Staging {
    /// For each waiting node, the taints that are harmless to its pods, and since when they are.
    waiting: Mutex<HashMap<Name, (Vec<Taint>, Instant)>>,
    lease: tokio::sync::Mutex<ControllerManagerLease>,
}

impl Staging {
    /// Starts the node's wait afresh.
    pub fn reset(&self, node: &Name) {
        self.waiting.lock().remove(node);
    }

    /// Whether `taints` have been harmless to the node's pods for long enough.
    pub async fn may_land(&self, client: &Client, node: &Name, taints: &[Taint]) -> Result<bool> {
        let since = self.waiting_since(node, taints);
        let mut lease = self.lease.lock().await;
        read_lease(client, &mut lease).await?;
        let was_not_reset = self.waiting.lock().get(node).map(|wait| wait.1) == Some(since);
        Ok(lease.has_seen(since, Instant::now()) && was_not_reset)
    }

    fn waiting_since(&self, node: &Name, taints: &[Taint]) -> Instant {
        let mut waiting = self.waiting.lock();
        match waiting.get(node) {
            Some((known, since)) if known == taints => *since,
            _ => {
                let now = Instant::now();
                waiting.insert(node.clone(), (taints.to_vec(), now));
                now
            }
        }
    }
}

/// Nodes that wait together share one read.
async fn read_lease(client: &Client, lease: &mut ControllerManagerLease) -> Result<()> {
    let began = Instant::now();
    let is_recent = |read| began - read < Duration::from_millis(POLL_MILLIS / 2);
    if lease.last_read().is_some_and(is_recent) {
        return Ok(());
    }
    let target = LEASES.at("kube-system", "kube-controller-manager");
    let stored = unless(StatusCode::FORBIDDEN, client.get::<Value>(target).await)?.flatten();
    if stored.is_none() && !lease.is_unreadable() {
        let seconds = ControllerManagerLease::FALLBACK_WAIT.as_secs();
        info!(
            "cannot read the controller manager's Lease, so each NoExecute taint waits {seconds} s"
        );
    }
    let renewed = stored.map(|stored| stored["spec"]["renewTime"].to_string());
    lease.observe(began, renewed);
    Ok(())
}

//! Holds a NoExecute taint back until the controller manager has caught up.
//!
//! The controller manager deletes a pod that its own cache shows without a toleration, and that
//! cache can lag for as long as the process is stalled. Two renewals of its Lease prove that it has
//! been running since the pods were last patched.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    cluster::{Client, Result, resource::LEASES},
    model::{Name, Taint},
};

pub const POLL_MILLIS: u64 = 400;
/// The wait where the Lease cannot be read, as on some managed clusters.
const BLIND_WAIT: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Gates {
    /// For each waiting node, the taints that its pods are clear of, and since when.
    clear: Mutex<HashMap<Name, (Vec<Taint>, Instant)>>,
    pulse: tokio::sync::Mutex<Pulse>,
}

#[derive(Default)]
struct Pulse {
    /// When the last read began, and the renewal time in it. `None` if there was no Lease to read.
    last: Option<(Instant, Option<Value>)>,
    /// For each of the last two renewals, a time before it. The older is first.
    renewed_after: [Option<Instant>; 2],
}

impl Gates {
    pub fn reset(&self, node: &Name) {
        self.clear.lock().remove(node);
    }

    /// Whether the node's pods have been clear of `taints` for long enough.
    pub async fn is_open(&self, client: &Client, node: &Name, taints: &[Taint]) -> Result<bool> {
        let since = {
            let mut clear = self.clear.lock();
            let entry = clear
                .entry(node.clone())
                .or_insert_with(|| (taints.to_vec(), Instant::now()));
            if entry.0 != taints {
                *entry = (taints.to_vec(), Instant::now());
            }
            entry.1
        };
        let mut pulse = self.pulse.lock().await;
        pulse.take(client).await?;
        let caught_up = match pulse.last {
            Some((_, None)) => since.elapsed() >= BLIND_WAIT,
            _ => pulse.renewed_after[0] >= Some(since),
        };
        Ok(caught_up && self.is_unchanged(node, since))
    }

    fn is_unchanged(&self, node: &Name, since: Instant) -> bool {
        self.clear
            .lock()
            .get(node)
            .is_some_and(|(_, current)| *current == since)
    }
}

impl Pulse {
    async fn take(&mut self, client: &Client) -> Result<()> {
        let began = Instant::now();
        if self
            .last
            .as_ref()
            .is_some_and(|(read, _)| began - *read < Duration::from_millis(POLL_MILLIS / 2))
        {
            return Ok(());
        }
        let lease = match client
            .get::<Value>(LEASES.at("kube-system", "kube-controller-manager"))
            .await
        {
            Err(error) if error.code() == Some(403) => None,
            other => other?,
        };
        let renewal = lease.map(|lease| lease["spec"]["renewTime"].clone());
        if let Some((read, Some(earlier))) = &self.last
            && renewal.as_ref().is_some_and(|renewal| renewal != earlier)
        {
            self.renewed_after = [self.renewed_after[1], Some(*read)];
        }
        self.last = Some((began, renewal));
        Ok(())
    }
}

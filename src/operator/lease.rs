//! Leader election. Written by hand so that leadership lapses by the local clock: it must end
//! even if the API server cannot be reached to say so.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::warn;

use super::Operator;
use crate::{
    cluster::{Cache, Client, Leadership, NAME, Result, Target, resource::LEASES},
    policy::Outage,
};

/// How long others wait for a silent holder.
const DURATION: Duration = Duration::from_secs(15);
/// How long a renewal lets the holder begin writes. The rest of `DURATION` lets those under way
/// finish, though a very slow one can still land after a takeover.
const VALIDITY: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(500);
/// Tells the next leader of a restart of the API server, which it may be too young to have seen.
const LAG_ANNOTATION: &str = "kubecondo.io/settles-at";

/// Tells the next leader from which resource version on departures may be unsaved.
const CHECKPOINT_ANNOTATION: &str = "kubecondo.io/history-from";

pub struct Lease {
    client: Client,
    cache: Arc<Cache>,
    namespace: String,
    identity: String,
    leadership: Leadership,
}

impl Lease {
    pub(super) fn new(operator: &Operator) -> Self {
        Self {
            client: operator.client.with_deadline(Duration::from_secs(4)),
            cache: operator.cache.clone(),
            namespace: operator.arguments.namespace.clone(),
            identity: operator.arguments.identity().to_owned(),
            leadership: operator.leadership.clone(),
        }
    }

    /// Waits for the Lease, and returns it.
    pub async fn acquire(&self) -> Value {
        let mut sighting = (Value::Null, Instant::now());
        loop {
            match self.try_acquire(&mut sighting).await {
                Ok(Some(acquired)) => return acquired,
                Err(error) if !error.is(StatusCode::CONFLICT) => warn!(%error, "trying again"),
                _ => {}
            }
            sleep(RETRY).await;
        }
    }

    async fn try_acquire(&self, sighting: &mut (Value, Instant)) -> Result<Option<Value>> {
        let Some(mut lease) = self.client.get::<Value>(self.target()).await? else {
            let lease = json!({"metadata": {"name": NAME}, "spec": {"leaseTransitions": 0}});
            let leases = LEASES.within(&self.namespace);
            return self.client.add(leases, &lease).await.map(|()| None);
        };
        // Silence is timed on our own clock, so the replicas' clocks need not agree.
        if lease["spec"] != sighting.0 {
            *sighting = (lease["spec"].clone(), Instant::now());
        }
        let spec = &mut lease["spec"];
        let holder = spec["holderIdentity"].as_str().unwrap_or_default();
        if !holder.is_empty() && holder != self.identity && sighting.1.elapsed() < DURATION {
            return Ok(None);
        }
        let now = Timestamp::now();
        spec["holderIdentity"] = json!(self.identity);
        spec["leaseDurationSeconds"] = json!(DURATION.as_secs());
        spec["leaseTransitions"] = json!(spec["leaseTransitions"].as_i64().unwrap_or_default() + 1);
        spec["acquireTime"] = micro_time(now);
        if let Some(until) = time_in(&lease["metadata"]["annotations"][LAG_ANNOTATION]) {
            self.cache.note_lag(until);
        }
        let checkpoint = lease["metadata"]["annotations"][CHECKPOINT_ANNOTATION].as_str();
        let checkpoint = checkpoint.and_then(|version| version.parse().ok());
        self.cache
            .with_logbook(|_, logbook, _| logbook.departures.replay_from = checkpoint);
        self.renew(lease).await.map(Some)
    }

    /// Renews until somebody else holds the Lease. While renewals fail, leadership lapses by itself.
    pub async fn keep(&self, held: Value) {
        let (mut known, mut next) = (Some(held), sleep(RENEWAL));
        loop {
            if known.is_some() { next } else { sleep(RETRY) }.await;
            // It runs from now, so that a slow answer does not put off the next renewal.
            next = sleep(RENEWAL);
            let lease = match known.take() {
                Some(lease) => Ok(Some(lease)),
                None => self.client.get(self.target()).await,
            };
            let renewed = match lease {
                Ok(Some(lease)) if self.holds(&lease) => self.renew(lease).await,
                Ok(_) => return self.leadership.end(),
                Err(error) => Err(error),
            };
            known = renewed
                .inspect_err(|error| warn!(%error, "trying again"))
                .ok();
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(&self) {
        self.leadership.end();
        if let Ok(Some(mut lease)) = self.client.get::<Value>(self.target()).await
            && self.holds(&lease)
        {
            lease["spec"]["holderIdentity"] = json!("");
            if let Err(error) = self.client.replace(self.target(), &lease).await {
                warn!(%error, "the Lease will expire instead");
            }
        }
    }

    async fn renew(&self, mut lease: Value) -> Result<Value> {
        let (began, now) = (Instant::now(), Timestamp::now());
        if !self.leadership.is_valid() {
            // Nobody has led since the last renewal, whether that was a rival's or our own.
            self.cache.note_outage(Outage {
                from: time_in(&lease["spec"]["renewTime"]).unwrap_or(now),
                to: now,
            });
        }
        if let Some(until) = self.cache.others_lag_until() {
            lease["metadata"]["annotations"][LAG_ANNOTATION] = micro_time(until);
        }
        if let Some(version) = self
            .cache
            .with_logbook(|_, logbook, _| logbook.departures.checkpoint())
        {
            lease["metadata"]["annotations"][CHECKPOINT_ANNOTATION] = version.to_string().into();
        }
        lease["spec"]["renewTime"] = micro_time(now);
        let renewed = self.client.replace(self.target(), &lease).await?;
        self.leadership.extend(began + VALIDITY);
        Ok(renewed)
    }

    fn holds(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == *self.identity
    }

    fn target(&self) -> Target<'_> {
        LEASES.at(&self.namespace, NAME)
    }
}

fn time_in(field: &Value) -> Option<Timestamp> {
    field.as_str()?.parse().ok()
}

fn micro_time(time: Timestamp) -> Value {
    format!("{time:.6}").into()
}

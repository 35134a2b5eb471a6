//! The running totals behind the metrics. They are fed by the same stays as the ledger.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::amounts::Holding;
use crate::{
    model::{Holder, Name, Reason},
    policy::{Class, World},
};

/// How long a namespace that has left keeps its meters, so that its last seconds are scraped.
const RETENTION: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Default)]
pub struct Meters {
    accounts: BTreeMap<Holder, Account>,
    /// Nothing before this is counted.
    pub(super) started: Timestamp,
}

#[derive(Debug, Default)]
struct Account {
    losses: Losses,
    /// By class, namespace and resource.
    meters: BTreeMap<(Class, Name, Name), Meter>,
}

#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// The guests that gave way to another pod, whether the scheduler or Condo removed them.
    pub preemptions: u32,
    pub evictions: BTreeMap<Reason, u32>,
}

/// What the pods of one class and namespace have had of one resource.
#[derive(Debug, PartialEq)]
pub struct Reading {
    pub class: Class,
    pub namespace: Name,
    pub resource: Name,
    /// What they request now.
    pub requested: f64,
    /// Their requests, multiplied by the time for which they had them.
    pub resource_seconds: f64,
}

/// Integrates a rate that changes in steps, in thousandths and microseconds. Prometheus takes any
/// fall for a restart, so there must be no rounding errors.
#[derive(Debug, Default)]
struct Meter {
    rate: i128,
    total: i128,
    at: Timestamp,
    /// The highest reading so far. A stay can turn out to have ended before it was last read.
    shown: i128,
}

impl Meter {
    fn total_at(&self, time: Timestamp) -> i128 {
        let micros = time.duration_since(self.at).as_micros();
        self.total.saturating_add(self.rate.saturating_mul(micros))
    }
}

impl Meters {
    /// Counts a stay's beginning with a `sign` of 1, and its end with -1.
    pub(super) fn step(&mut self, holder: &Holder, holding: &Holding, sign: i128, time: Timestamp) {
        let time = time.max(self.started);
        let meters = &mut self.accounts.entry(holder.clone()).or_default().meters;
        for amount in holding.amounts.iter().filter(|amount| !amount.in_cards) {
            let (namespace, resource) = (holding.namespace.clone(), amount.resource.clone());
            let meter = (meters.entry((holding.class, namespace, resource))).or_default();
            (meter.total, meter.at) = (meter.total_at(time), time);
            meter.rate += sign * i128::from(amount.quantity.as_millis());
        }
    }

    pub(super) fn losses(&mut self, holder: &Holder) -> &mut Losses {
        &mut self.accounts.entry(holder.clone()).or_default().losses
    }

    /// For a new leader. The last one has shown what came before.
    pub fn restart(&mut self, now: Timestamp) {
        self.started = now;
        for account in self.accounts.values_mut() {
            account.losses = Losses::default();
            account.meters.retain(|_, meter| {
                (meter.total, meter.shown, meter.at) = (0, 0, now);
                meter.rate > 0
            });
        }
    }

    /// A pool that has gone leaves nothing to a later one of its name.
    pub(super) fn close(&mut self, world: &World, holder: &Holder) {
        if world.rules.pool(holder.as_str()).is_none() && world.held_by(holder).next().is_none() {
            self.accounts.remove(holder);
        }
    }

    /// Forgets holders that are gone, and namespaces that left long ago.
    pub fn prune(&mut self, world: &World, now: Timestamp) {
        let present = world.holders();
        self.accounts.retain(|holder, account| {
            (account.meters)
                .retain(|_, meter| meter.rate > 0 || now.duration_since(meter.at) < RETENTION);
            present.contains(holder)
        });
    }

    /// `until` is the time up to which the logbook is complete.
    #[expect(clippy::cast_precision_loss, reason = "metrics are floats")]
    pub fn read(&mut self, holder: &Holder, until: Timestamp) -> (Losses, Vec<Reading>) {
        let Some(account) = self.accounts.get_mut(holder) else {
            return Default::default();
        };
        let meters = account.meters.iter_mut();
        let readings = meters.map(|((class, namespace, resource), meter)| {
            meter.shown = meter.shown.max(meter.total_at(until));
            Reading {
                class: *class,
                namespace: namespace.clone(),
                resource: resource.clone(),
                requested: meter.rate as f64 / 1e3,
                resource_seconds: meter.shown as f64 / 1e9,
            }
        });
        (account.losses.clone(), readings.collect())
    }
}

//! The leader's running totals for each pool.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Usage, metered_resources};
use crate::{
    model::{Holder, Name, Reason, Room},
    policy::{Class, Departure, World},
};

/// How long a namespace that has left keeps its meters, so that its last seconds are scraped.
const RETENTION: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub struct Ledger {
    accounts: BTreeMap<Holder, Account>,
}

#[derive(Default)]
pub struct Account {
    pub preemptions: u32,
    pub forced_deletes: u32,
    pub rooms_made: u32,
    pub rooms_in_vain: u32,
    pub evictions: BTreeMap<Reason, u32>,
    /// By class, namespace and resource.
    meters: BTreeMap<(Class, Name, String), Meter>,
}

/// What the pods of one class and namespace have had of one resource.
#[derive(Debug, PartialEq)]
pub struct Reading<'a> {
    pub class: Class,
    pub namespace: &'a str,
    pub resource: &'a str,
    /// What they request now.
    pub requested: f64,
    /// Their requests, multiplied by the time for which they had them.
    pub resource_seconds: f64,
}

/// Integrates a rate that changes in steps.
#[derive(Default)]
struct Meter {
    rate: f64,
    total: f64,
    since: Timestamp,
}

impl Meter {
    fn read(&self, now: Timestamp) -> f64 {
        self.total + self.rate * now.duration_since(self.since).as_secs_f64().max(0.0)
    }

    fn set(&mut self, rate: f64, now: Timestamp) {
        *self = Self {
            rate,
            total: self.read(now),
            since: now,
        };
    }

    fn is_running(&self) -> bool {
        self.rate > 0.0
    }
}

impl Account {
    pub fn readings(&self, now: Timestamp) -> impl Iterator<Item = Reading<'_>> {
        (self.meters.iter()).map(move |((class, namespace, resource), meter)| Reading {
            class: *class,
            namespace,
            resource,
            requested: meter.rate,
            resource_seconds: meter.read(now),
        })
    }
}

impl Ledger {
    pub fn accounts(&self) -> impl Iterator<Item = (&Holder, &Account)> {
        self.accounts.iter()
    }

    pub fn record_departure(&mut self, holder: &Holder, departure: &Departure<'_>) {
        let account = self.account(holder);
        match departure {
            Departure::Preempted => account.preemptions += 1,
            Departure::Evicted(notice) => *account.evictions.entry(notice.reason).or_default() += 1,
        }
    }

    /// Counts a room as it begins, and again if it proves to be in vain.
    pub fn record_room(&mut self, holder: &Holder, room: &Room) {
        let account = self.account(holder);
        *if room.in_vain {
            &mut account.rooms_in_vain
        } else {
            &mut account.rooms_made
        } += 1;
    }

    pub fn record_forced_delete(&mut self, holder: &Holder) {
        self.account(holder).forced_deletes += 1;
    }

    /// Meters the holder's present usage from now on. Only resources that its nodes have count.
    pub fn record_usage(&mut self, world: &World, holder: &Holder, now: Timestamp) {
        let usage = Usage::of(world, world.held_by(holder).map(AsRef::as_ref));
        let resources = metered_resources(world, holder);
        let meters = &mut self.account(holder).meters;
        for meter in meters.values_mut().filter(|meter| meter.is_running()) {
            meter.set(0.0, now);
        }
        for ((class, namespace), requests) in &usage.0 {
            for (resource, amount) in requests.iter() {
                if resources.iter().any(|(name, _)| name == resource) {
                    let key = (*class, namespace.clone(), resource.to_owned());
                    meters.entry(key).or_default().set(amount.as_f64(), now);
                }
            }
        }
    }

    /// Opens an account for each pool, and forgets pools that are gone and namespaces that left long ago.
    pub fn prune(&mut self, world: &World, now: Timestamp) {
        let present = world.holders();
        self.accounts.retain(|holder, _| present.contains(holder));
        for holder in &present {
            (self.account(holder).meters).retain(|_, meter| {
                meter.is_running() || now.duration_since(meter.since) < RETENTION
            });
        }
    }

    fn account(&mut self, holder: &Holder) -> &mut Account {
        self.accounts.entry(holder.clone()).or_default()
    }
}

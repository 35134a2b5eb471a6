//! The leader's counters for each pool.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use prometheus::HistogramVec;

use super::{catalog, family::Family, pools};
use crate::{
    model::{Holder, Name, Reason},
    policy::{Class, Usage, World},
};

/// How long a tenant that has left keeps its series, so that its last seconds are scraped.
const RETENTION: SignedDuration = SignedDuration::from_hours(1);

pub struct Ledger {
    accounts: BTreeMap<Holder, Account>,
    pub(super) owner_wait: HistogramVec,
}

#[derive(Default)]
pub struct Account {
    pub preemptions: u32,
    pub forced_deletes: u32,
    pub evictions: BTreeMap<Reason, u32>,
    meters: BTreeMap<(Class, Name, String), Meter>,
}

/// Integrates a rate that changes in steps.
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

impl Default for Ledger {
    fn default() -> Self {
        Self {
            accounts: BTreeMap::new(),
            owner_wait: catalog::OWNER_WAIT.histogram(),
        }
    }
}

impl Ledger {
    pub fn account(&mut self, holder: &Holder) -> &mut Account {
        self.accounts.entry(holder.clone()).or_default()
    }

    pub fn record_wait(&mut self, holder: &Holder, wait: SignedDuration) {
        self.account(holder);
        self.owner_wait
            .with_label_values(&[holder.as_str()])
            .observe(wait.as_secs_f64().max(0.0));
    }

    /// Meters `usage` from now on. Only resources that the nodes have count.
    pub fn record_usage(&mut self, world: &World, holder: &Holder, usage: &Usage, now: Timestamp) {
        let resources = pools::allocatable(world, holder);
        let meters = &mut self.account(holder).meters;
        for meter in meters.values_mut().filter(|meter| meter.is_running()) {
            meter.set(0.0, now);
        }
        for ((class, tenant), requests) in usage {
            for (resource, amount) in requests
                .iter()
                .filter(|(name, _)| resources.iter().any(|(own, _)| own == name))
            {
                let meter = meters.entry((*class, tenant.clone(), resource.to_owned()));
                meter
                    .or_insert(Meter {
                        rate: 0.0,
                        total: 0.0,
                        since: now,
                    })
                    .set(amount.as_f64(), now);
            }
        }
    }

    /// Forgets pools that are gone, and tenants that left long ago.
    pub fn prune(&mut self, world: &World, now: Timestamp) {
        let present = pools::holders(world);
        self.accounts.retain(|holder, account| {
            account.meters.retain(|_, meter| {
                meter.is_running() || now.duration_since(meter.since) < RETENTION
            });
            let stays = present.contains(holder);
            if !stays {
                // It fails only if the series was never made.
                let _ = self.owner_wait.remove_label_values(&[holder.as_str()]);
            }
            stays
        });
        for holder in &present {
            self.account(holder);
            self.owner_wait.with_label_values(&[holder.as_str()]);
        }
    }

    pub(super) fn collect(&self, world: &World, now: Timestamp) -> [Family; 5] {
        use catalog::{EVICTIONS, FORCED_DELETES, PREEMPTIONS, REQUESTED, RESOURCE_SECONDS};
        let mut families = [
            PREEMPTIONS,
            FORCED_DELETES,
            EVICTIONS,
            RESOURCE_SECONDS,
            REQUESTED,
        ]
        .map(Family::new);
        let [
            preemptions,
            forced_deletes,
            evictions,
            resource_seconds,
            requested,
        ] = &mut families;
        for (holder, account) in &self.accounts {
            let id = holder.as_str();
            let owner = world.rules.pool(id).map_or("", |pool| &pool.namespace);
            preemptions.add(&[id], account.preemptions);
            forced_deletes.add(&[id], account.forced_deletes);
            for reason in Reason::ALL {
                evictions.add(
                    &[id, &reason.to_string()],
                    account.evictions.get(&reason).copied().unwrap_or_default(),
                );
            }
            let mut rates: BTreeMap<_, f64> = BTreeMap::new();
            for ((class, tenant, resource), meter) in &account.meters {
                resource_seconds.add(
                    &[id, owner, class.as_str(), tenant, resource],
                    meter.read(now),
                );
                *rates.entry((resource, class.as_str())).or_default() += meter.rate;
            }
            for ((resource, class), rate) in rates {
                requested.add(&[id, resource, class], rate);
            }
        }
        families
    }
}

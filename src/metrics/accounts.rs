//! The ledger as series.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    catalog::{
        EVICTIONS, FORCED_DELETES, PREEMPTIONS, REQUESTED, RESOURCE_SECONDS, ROOMS_IN_VAIN,
        ROOMS_MADE,
    },
    family::Family,
};
use crate::{accounting::Ledger, index::Rules, model::Reason};

pub fn collect(ledger: &Ledger, rules: &Rules, now: Timestamp) -> [Family; 7] {
    let mut families = [
        PREEMPTIONS,
        ROOMS_MADE,
        ROOMS_IN_VAIN,
        FORCED_DELETES,
        EVICTIONS,
        RESOURCE_SECONDS,
        REQUESTED,
    ]
    .map(Family::new);
    let [
        preemptions,
        rooms_made,
        rooms_in_vain,
        forced_deletes,
        evictions,
        resource_seconds,
        requested,
    ] = &mut families;
    for (holder, account) in ledger.accounts() {
        let id = holder.as_str();
        let owner = rules.pool(id).map_or("", |pool| &pool.namespace);
        preemptions.add(&[id], account.preemptions);
        rooms_made.add(&[id], account.rooms_made);
        rooms_in_vain.add(&[id], account.rooms_in_vain);
        forced_deletes.add(&[id], account.forced_deletes);
        for reason in Reason::ALL {
            let count = account.evictions.get(&reason).copied().unwrap_or_default();
            evictions.add(&[id, &reason.to_string()], count);
        }
        let mut sums: BTreeMap<_, f64> = BTreeMap::new();
        for reading in account.readings(now) {
            let (class, resource) = (reading.class.as_str(), reading.resource);
            let labels = [id, owner, class, reading.namespace, resource];
            resource_seconds.add(&labels, reading.resource_seconds);
            *sums.entry((resource, class)).or_default() += reading.requested;
        }
        for ((resource, class), sum) in sums {
            requested.add(&[id, resource, class], sum);
        }
    }
    families
}

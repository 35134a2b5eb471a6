//! The running totals behind the metrics.

use kube_condo::{
    accounting::{Ledger, Reading},
    model::{Holder, PoolId},
    policy::Class,
};
use serde_json::json;

use crate::{fixture::*, objects::*};

fn cores<'a>(ledger: &'a Ledger, fixture: &Fixture) -> Vec<Reading<'a>> {
    let readings = ledger
        .accounts()
        .flat_map(|(_, account)| account.readings(fixture.now));
    readings
        .filter(|reading| reading.resource == "cpu")
        .collect()
}

#[test]
fn a_guests_requests_are_summed_over_its_stay_and_forgotten_an_hour_later() {
    let guest = pod("guest", "p").spot_class().cpu("2").node_name("a");
    let (mut fixture, mut ledger) = (Fixture::dedicated(json!({}), &[&guest]), Ledger::default());
    let holder = Holder::Pool(PoolId::new("lab", "gpus"));
    ledger.record_usage(&fixture.world, &holder, fixture.now);
    fixture.pass(7200);
    fixture.remove(&guest);
    ledger.record_usage(&fixture.world, &holder, fixture.now);
    fixture.pass(3599);
    ledger.prune(&fixture.world, fixture.now);
    let expected = Reading {
        class: Class::Spot,
        namespace: "guest",
        resource: "cpu",
        requested: 0.0,
        resource_seconds: 14_400.0,
    };
    assert_eq!(cores(&ledger, &fixture), [expected]);
    fixture.pass(1);
    ledger.prune(&fixture.world, fixture.now);
    assert_eq!(cores(&ledger, &fixture), []);
}

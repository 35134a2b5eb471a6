//! The running totals behind the metrics.

use kube_condo::{
    accounting::Reading,
    model::{Holder, PoolId},
    policy::Class,
};
use serde_json::json;

use crate::{fixture::*, objects::*};

fn cores(fixture: &mut Fixture) -> Vec<Reading> {
    let meters = &mut fixture.logbook.stays.meters;
    meters.prune(&fixture.world, fixture.now);
    let (_, mut readings) = meters.read(&Holder::Pool(PoolId::new("lab", "gpus")), fixture.now);
    readings.retain(|reading| &*reading.resource == "cpu");
    readings
}

#[test]
fn a_guests_requests_are_summed_over_its_stay_and_forgotten_an_hour_later() {
    let guest = pod("guest", "p").spot_class().cpu("2").node_name("a");
    let mut fixture = Fixture::dedicated(json!({}), &[&guest]);
    fixture.run_for(7200);
    fixture.remove(&guest);
    fixture.run_for(3599);
    let expected = Reading {
        class: Class::Spot,
        namespace: "guest".into(),
        resource: "cpu".into(),
        requested: 0.0,
        resource_seconds: 14_400.0,
    };
    assert_eq!(cores(&mut fixture), [expected]);
    fixture.run_for(1);
    assert_eq!(cores(&mut fixture), []);
}

#[test]
fn a_new_leader_counts_from_zero_and_no_total_ever_falls() {
    let guest = pod("guest", "p").spot_class().cpu("1").node_name("a");
    let mut fixture = Fixture::dedicated(json!({}), &[&guest]);
    fixture.run_for(100);
    fixture.logbook.stays.meters.restart(fixture.now);
    fixture.run_for(10);
    // The process is paused, so the stay counts only up to here once its end is seen.
    fixture.pass(20);
    let before = cores(&mut fixture);
    fixture.remove(&guest);
    assert_eq!(
        [before, cores(&mut fixture)].map(|cores| cores[0].resource_seconds.to_string()),
        ["30", "30"]
    );
}

//! The Job that the board makes of a search.

use kube_condo::{
    api::CapacityReportSpec,
    publish::capacity::offers,
    view::{
        free::OfferFilter,
        order::{Choice, Order},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

const MODEL: &str = "nvidia.com/gpu.product";

/// The spec of its pod, and whether it would wait.
fn order(fixture: &Fixture, model: &str, choice: Option<Choice<'_>>) -> Option<(Value, bool)> {
    let mut report = CapacityReportSpec::default();
    report.offers = offers(&fixture.world, fixture.now);
    let model = model.to_owned();
    let order = Order::new(&report, &OfferFilter { gpus: 2, model }, choice)?;
    Some((
        order.job.manifest()["spec"]["template"]["spec"].take(),
        order.would_wait,
    ))
}

#[test]
fn a_search_for_cards_waits_for_them_and_takes_no_slices_instead() {
    let machine =
        |name: &str, model: &str| ready_node(name).with(gpu_node(name, 7)).label(MODEL, model);
    let fixture = Fixture::new([
        machine("whole", "NVIDIA-H100"),
        machine("sliced", "NVIDIA-H100-MIG-1g.10gb"),
        pod("lab", "p").gpus(7).node_name("whole"),
    ]);
    let (spec, would_wait) = order(&fixture, "h100", None).unwrap();
    assert_eq!(
        (&spec["nodeSelector"], would_wait),
        (&json!({MODEL: "NVIDIA-H100"}), true)
    );
    let (spec, would_wait) = order(&fixture, "h100 mig", None).unwrap();
    assert_eq!(
        (&spec["nodeSelector"][MODEL], would_wait),
        (&json!("NVIDIA-H100-MIG-1g.10gb"), false)
    );
    assert!(order(&fixture, "h200", None).is_none());
}

#[test]
fn a_chosen_row_keeps_its_exact_toleration_while_its_node_is_closed_and_its_model_once_it_has_gone()
{
    let taint = json!({"key": NVIDIA_GPU, "value": "present", "effect": "NoSchedule"});
    let closed = json!({"taints": [taint], "unschedulable": true});
    let mut fixture = Fixture::new([
        gpu_node("a", 8).label(MODEL, "T4").spec(closed),
        grant("g", &["a"], &["lab"]),
    ]);
    let choice = Some(Choice {
        pool: "unclaimed",
        model: "T4",
        resource: NVIDIA_GPU,
    });
    let (spec, would_wait) = order(&fixture, "", choice).unwrap();
    assert_eq!(
        (&spec["tolerations"], would_wait),
        (&json!([{"key": NVIDIA_GPU, "value": "present"}]), true)
    );
    fixture.remove(&node("a"));
    assert_eq!(
        order(&fixture, "", choice).unwrap().0["nodeSelector"],
        json!({MODEL: "T4", "node-restriction.kubernetes.io/condo-pool": "unclaimed"})
    );
}

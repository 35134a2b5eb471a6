//! What counts as a GPU, by the examples that the vendors publish, and what a guest is offered.

use kube_condo::{
    advice::doctor::{Finding, quotas, rules},
    model::gpu,
    policy::placement::{cards_on, count_cards},
    publish::capacity::{offers, shares},
    view::report::Summary,
};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

fn machine(labels: &Value, units: &Value) -> Value {
    ready_node("a").with(json!({"metadata": {"labels": labels}, "status": {"capacity": units, "allocatable": units}}))
}

/// The cards of node `a`, and their model.
fn cards(fixture: &Fixture) -> String {
    let all = cards_on(&fixture.world, &fixture.world.nodes["a"]);
    let count: f64 = all.iter().map(|cards| cards.count).sum();
    all.first()
        .map_or(String::new(), |first| format!("{count:.2} {}", first.model))
}

fn offer(fixture: &Fixture) -> Value {
    json!(offers(&fixture.world, fixture.now)[0])
}

#[test]
fn a_card_is_one_however_its_device_plugin_slices_it() {
    let examples = json!([
        [{"nvidia.com/gpu.count": "4", "nvidia.com/gpu.product": "Tesla-T4-SHARED", "nvidia.com/gpu.replicas": "4"}, {"nvidia.com/gpu": "16"}, "4.00 Tesla-T4"],
        [{"nvidia.com/gpu.count": "4", "nvidia.com/gpu.product": "Tesla-T4", "nvidia.com/gpu.replicas": "4"}, {"nvidia.com/gpu": "0", "nvidia.com/gpu.shared": "16"}, "4.00 Tesla-T4"],
        [{"nvidia.com/gpu.count": "7", "nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb"}, {"nvidia.com/gpu": "7"}, "1.00 A100-SXM4-40GB"],
        [{"nvidia.com/gpu.product": "NVIDIA-A100-80GB-PCIe", "nvidia.com/gpu.replicas": "0"},
         {"nvidia.com/mig-1g.10gb": "2", "nvidia.com/mig-2g.20gb": "1", "nvidia.com/mig-3g.40gb": "1"}, "1.00 NVIDIA-A100-80GB-PCIe"],
        [{"nvidia.com/gpu.product": "NVIDIA-A30"}, {"nvidia.com/mig-1g.6gb": "4"}, "1.00 NVIDIA-A30"],
        [{"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM", "amd.com/gpu.compute-memory-partition": "cpx_nps4"}, {"amd.com/gpu": "64"}, "8.00 AMD_Instinct_MI300X_OAM"],
        [{"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM"}, {"amd.com/cpx_nps4": "64"}, "8.00 AMD_Instinct_MI300X_OAM"],
        [{"gpu.intel.com/product": "Max_1550", "gpu.intel.com/device.count": "2"},
         {"gpu.intel.com/i915": "20", "gpu.intel.com/i915_monitoring": "1", "gpu.intel.com/millicores": "2000"}, "2.00 Max_1550"],
        [{"nvidia.com/gpu.replicas": "many"}, {"nvidia.com/gpu": "2"}, "2.00 unknown"],
        [{}, {"example.org/fpga": "2"}, ""],
    ]);
    for example in items(&examples) {
        let fixture = Fixture::new([machine(&example[0], &example[1])]);
        assert_eq!(cards(&fixture), example[2], "{example}");
    }
}

#[test]
fn a_dra_device_is_the_part_of_a_card_that_its_attributes_say() {
    let examples = json!([
        ["gpu.nvidia.com", {"type": "gpu", "productName": "NVIDIA H100 80GB HBM3"}, "1.00 NVIDIA-H100-80GB-HBM3"],
        ["gpu.nvidia.com", {"type": "mig", "profile": "1g.5gb", "productName": "NVIDIA A100-PCIE-40GB"}, "0.14 NVIDIA-A100-PCIE-40GB"],
        ["gpu.amd.com", {"type": "amdgpu-partition", "partitionProfile": "dpx_nps1", "productName": "AMD_Instinct_MI300X_OAM"}, "0.50 AMD_Instinct_MI300X_OAM"],
        ["gpu.intel.com", {"model": "Flex 170"}, "1.00 Flex_170"],
    ]);
    for example in items(&examples) {
        let attributes: Value = (example[1].as_object().unwrap().iter())
            .map(|(name, text)| (name.clone(), json!({"string": text})))
            .collect();
        let devices = slice("a", [json!({"name": "d0", "attributes": attributes})]);
        let fixture = Fixture::new([ready_node("a"), devices.spec(json!({"driver": example[0]}))]);
        assert_eq!(cards(&fixture), example[2], "{example}");
    }
}

#[test]
fn a_model_is_found_by_whole_words_in_any_spelling() {
    assert!(gpu::is_same_model(
        "NVIDIA H100 80GB HBM3",
        "NVIDIA-H100-80GB-HBM3-SHARED"
    ));
    assert!(gpu::is_meant("Tesla-T4", "Tesla T4"));
    assert!(gpu::is_meant("NVIDIA-A100-SXM4-80GB", "a100 80gb"));
    assert!(!gpu::is_meant("NVIDIA-A100-SXM4-80GB", "A10"));
}

#[test]
fn slices_count_against_a_share_as_the_cards_that_they_make_up() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(settings(
        "{ownerClasses: {enabled: true}, earnedSpot: {enabled: true}}",
    ));
    fixture.put(machine(
        &json!({}),
        &json!({"nvidia.com/mig-1g.10gb": "14"}),
    ));
    let limits = json!({"resources": {"limits": {"nvidia.com/mig-1g.10gb": 14}}});
    let hog = pod("hog", "p")
        .container(limits)
        .spot_class()
        .node_name("a");
    fixture.put(hog.clone());
    let held = count_cards(&fixture.world, &fixture.world.nodes["a"], fixture.pod(&hog));
    assert_eq!(format!("{held:.3}"), "2.000");
    let shares = json!(shares(&fixture.world, [].into()));
    assert_eq!(shares["hog"]["used"], json!({"cpu": 0.0, NVIDIA_GPU: 2.0}));
}

#[test]
fn a_stored_report_with_only_slices_gets_their_cards() {
    let report = json!({"group": "lab", "total": {"lent": {"nvidia.com/mig-3g.40gb": 14}}});
    let mut summary = Summary::default();
    summary.add(&serde_json::from_value(report).unwrap());
    assert_eq!(
        format!("{:.3}", summary.rows(&[])[0].gpu_hours_lent),
        "6.000"
    );
}

#[test]
fn gpus_are_not_offered_without_a_core_and_memory_or_when_promised_or_tainted() {
    let resources = |requests: Value| json!({"resources": {"requests": requests}});
    let tainted =
        |key: &str| node("a").spec(json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
    let promised = unschedulable(pod("lab", "p").gpus(3), jiff::Timestamp::UNIX_EPOCH)
        .with(json!({"status": {"nominatedNodeName": "a"}}));
    for (change, free) in [
        (pod("lab", "p").gpus(1).node_name("a"), 7.0),
        (pod("lab", "p").cpu("3500m").node_name("a"), 0.0),
        (
            pod("lab", "p")
                .container(resources(json!({"memory": "15Gi"})))
                .node_name("a"),
            0.0,
        ),
        (promised, 5.0),
        (tainted("maintenance"), 0.0),
        (tainted(NVIDIA_GPU), 8.0),
    ] {
        let mut fixture = Fixture::dedicated(json!({}), &[]);
        fixture.put(gpu_node("a", 8));
        fixture.put(change.clone());
        assert_eq!(
            offer(&fixture)["resources"][NVIDIA_GPU]["free"],
            free,
            "{change}"
        );
    }
}

#[test]
fn an_offer_shows_every_profile_and_the_cards_that_they_come_to() {
    let units = json!({"nvidia.com/mig-1g.10gb": "4", "nvidia.com/mig-3g.40gb": "1"});
    let offer = offer(&Fixture::new([machine(&json!({}), &units)]));
    let free = ["nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"]
        .map(|name| &offer["resources"][name]["free"]);
    assert_eq!(
        (free, &offer["cards"]["free"]),
        ([&json!(4.0), &json!(1.0)], &json!(1.0))
    );
}

#[test]
fn failed_gpus_are_named_by_the_status_and_by_doctor() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(gpu_node("a", 8).with(json!({"status": {"allocatable": {NVIDIA_GPU: "5"}}})));
    assert_eq!(
        fixture.status("lab", "gpus").0["failedGpus"],
        json!([{"node": "a", "resource": NVIDIA_GPU, "count": 3}])
    );
    let said: Vec<_> = rules::check(&fixture.world, fixture.now)
        .iter()
        .map(Finding::to_string)
        .collect();
    assert!(
        said.contains(&"3 of the GPUs of node a have failed (nvidia.com/gpu)".to_owned()),
        "{said:?}"
    );
}

#[test]
fn doctor_names_a_quota_that_claims_escape() {
    let serving = device_class(GPU).spec(json!({"extendedResourceName": NVIDIA_GPU}));
    let fixture = Fixture::new([serving]);
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "NotIn", "values": ["x"]}]});
    for (scope, escapes) in [(scope, true), (Value::Null, false)] {
        let quota = object("v1", "ResourceQuota", "lab", "q")
            .spec(json!({"hard": {"requests.nvidia.com/gpu": "2"}, "scopeSelector": scope}));
        let found = quotas::check(&fixture.world, &[serde_json::from_value(quota).unwrap()]);
        assert_eq!(
            found
                .iter()
                .any(|finding| matches!(finding, Finding::ClaimsEscape { .. })),
            escapes
        );
    }
}

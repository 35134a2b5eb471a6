//! No namespace can take the operator past the chart's limit on its memory.

use futures::{StreamExt, stream};
use serde::de::IgnoredAny;

use crate::{abuse::restart_with_cap, lab::*, support::devices::*};

/// A pod that shares nothing with any other, and of which the cache keeps about 90 KiB.
fn heavy(index: usize) -> Value {
    let texts = |count| (0..count).map(move |part| format!("{index}-{part}-{}", "x".repeat(50)));
    let labels: Value = texts(260).map(|text| (text.clone(), text)).collect();
    let tolerations: Value = texts(85).map(|text| equal(&text, &text)).collect();
    let values: Value = texts(270).collect();
    (pod("guest", &format!("heavy-{index}")))
        .with(json!({"metadata": {"labels": labels}}))
        .spec(
            json!({"tolerations": tolerations, "schedulingGates": [{"name": "example.org/wait"}]}),
        )
        .terms(json!([{"matchExpressions": [{"key": "k", "operator": "In", "values": values}]}]))
}

fn flood(lab: &Lab, indexes: std::ops::Range<usize>) -> Vec<String> {
    let client = &lab.client_as("guest", &[]);
    let create = async |index| {
        client
            .create::<IgnoredAny>(PODS.within("guest"), &heavy(index))
            .await
            .err()
    };
    let refusals = stream::iter(indexes).map(create).buffer_unordered(4);
    block_on(
        refusals
            .filter_map(async |error| Some(error?.reason()))
            .collect(),
    )
}

fn mebibytes(lab: &Lab) -> f64 {
    sample(&lab.metrics(), "condo_namespace_memory_bytes", &["guest"]).unwrap_or_default()
        / f64::from(1 << 20)
}

#[test]
fn a_full_namespace_is_refused_and_one_that_was_overfilled_in_an_outage_does_no_harm() {
    let lab = Lab::new();
    lab.spoil();
    // They would hold every pod too, and are not under test.
    lab.stop(Component::Scheduler);
    lab.stop(Component::ControllerManager);
    restart_with_cap(&lab, 256);
    let refusals = flood(&lab, 0..640);
    assert!(
        !refusals.is_empty() && refusals.iter().all(|refusal| refusal.contains("48 MiB")),
        "{refusals:?}"
    );
    assert!(
        (48.0..56.0).contains(&mebibytes(&lab)),
        "{}",
        mebibytes(&lab)
    );
    let mut others = vec![
        pod("guest", "p").spot(),
        pod("guest", "p").into_workload("DaemonSet"),
    ];
    let has_devices = block_on(lab.client().text("/apis/resource.k8s.io/v1")).is_ok();
    others.extend(has_devices.then(|| claim("guest", "c", &[wants(GPU, 1)])));
    for object in others {
        assert!(lab.create_as_user(&object).unwrap_err().contains("48 MiB"));
    }
    lab.create_as_user(&pod("friend", "p").spot()).unwrap();

    lab.stop(Component::Operator);
    assert_eq!(flood(&lab, 640..900), [""; 0]);
    // The list brings it last, so it is left out. It shows by getting its pool's toleration.
    let late = lab.create(&pod("guest", "waits").on("a"));
    let process = restart_with_cap(&lab, 256);
    assert!(
        (64.0..65.0).contains(&mebibytes(&lab)),
        "{}",
        mebibytes(&lab)
    );
    lab.ready(at(&lab.create(&grant("guest", &["shared"], &["guest"]))));
    lab.ready(at(&lab.create(&pool("guest", "gpus"))));
    assert!(tolerations(&lab.get(at(&late))).is_empty());
    for index in 0..900 {
        lab.delete(PODS.at("guest", &format!("heavy-{index}")));
    }
    lab.wait(at(&late), "has been listed again", |pod| {
        !tolerations(pod).is_empty()
    });
    lab.create_as_user(&pod("guest", "p").spot()).unwrap();
    assert_eq!(lab.sandbox.process_id(Component::Operator), Some(process));
}

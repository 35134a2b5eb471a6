//! Objects that are as large as the API server allows.

use std::thread;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::{lab::*, support::direct};

fn many(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn with_terms(pod: Value, count: usize) -> Value {
    pod.terms(many(
        count,
        |index| json!({"matchExpressions": [one_of("k", &[&index.to_string()])]}),
    ))
}

fn with_tolerations(pod: Value, count: usize) -> Value {
    pod.spec(json!({"tolerations": many(count, |_| equal(POOL_TAINT, "guest.x"))}))
        .tolerating(keyless())
}

fn with_text(pod: Value, text: &str) -> Value {
    pod.container(json!({"env": [{"name": "PADDING", "value": text}]}))
}

fn gated(pod: Value) -> Value {
    pod.spec(json!({"schedulingGates": [{"name": "example.org/wait"}]}))
}

#[test]
fn padded_pods_and_templates_are_refused_even_in_an_outage() {
    let lab = Lab::new();
    let huge = [
        with_tolerations(pod("guest", "p"), 40_000),
        with_terms(pod("guest", "p").tolerating(keyless()), 12_000),
    ];
    let just_over = [
        with_tolerations(pod("guest", "p"), 1000),
        with_terms(pod("lab-a", "p"), 1001),
    ];
    let kinds = ["Deployment", "DaemonSet", "CronJob"];
    let workloads = kinds
        .iter()
        .flat_map(|kind| just_over.clone().map(|pod| pod.into_workload(kind)));
    let padded: Vec<_> = workloads.chain(huge).chain(just_over.clone()).collect();
    let running = lab.create(&gated(with_tolerations(pod("guest", "grows"), 900)));
    let longer = [
        items(&running["spec"]["tolerations"]),
        items(&many(200, |_| exists("k"))),
    ]
    .concat();
    let grow = || {
        lab.try_patch(at(&running), json!({"spec": {"tolerations": longer}}))
            .unwrap_err()
    };
    assert!(grow().contains("at most 1,000"));
    // Kubernetes lets an update overwrite a duplicate, so the list need not grow.
    let mut swapped = running["spec"]["tolerations"].clone();
    swapped[1] = exists(POOL_TAINT);
    assert!(
        lab.try_patch(at(&running), json!({"spec": {"tolerations": swapped}}))
            .unwrap_err()
            .contains("every pool")
    );
    for is_down in [false, true] {
        if is_down {
            lab.stop(Component::Operator);
        }
        for object in &padded {
            let refusal = lab.refusal(object);
            assert!(refusal.contains("at most 1,000"), "{refusal}");
        }
        lab.dry_run(&with_terms(pod("guest", "p"), 1000)).unwrap();
        lab.dry_run(&with_terms(pod("openshift-dns", "p"), 1001))
            .unwrap();
    }
    assert!(grow().contains("update-guard"));
}

#[test]
fn a_namespace_has_at_most_100_pools_and_they_cannot_multiply_a_pod() {
    let lab = Lab::new();
    for index in 0..100 {
        lab.create(&pool("friend", &format!("p{index}")));
    }
    lab.catch_up();
    assert!(
        lab.refusal(&pool("friend", "last"))
            .contains("at most 100 pools")
    );
    let refusal = lab.refusal(&with_terms(pod("friend", "p").tolerating(keyless()), 1000));
    assert!(refusal.contains("more than 10,000"), "{refusal}");
}

/// Restarts the operator with a limit on its heap and stacks, past which it aborts.
pub fn restart_with_cap(lab: &Lab, mebibytes: u64) -> u32 {
    let cluster: &Cluster = lab;
    cluster.stop(Component::Operator);
    thread::scope(|scope| {
        scope.spawn(|| cluster.resume(Component::Operator));
        let process = until_some("it starts", || {
            cluster.sandbox.process_id(Component::Operator)
        });
        let limit = Rlimit {
            current: Some(mebibytes << 20),
            maximum: None,
        };
        prlimit(
            Pid::from_raw(process.try_into().unwrap()),
            Resource::Data,
            limit,
        )
        .unwrap();
        process
    })
}

#[test]
fn the_operator_survives_the_largest_objects_within_its_memory_limit() {
    let lab = Lab::new();
    lab.spoil();
    let process = restart_with_cap(&lab, 256);
    // The API server writes each "<" as six bytes.
    let escaped = with_text(pod("lab-a", "escaped"), &"<".repeat(1_400_000));
    let values = json!([{"matchExpressions": [{"key": "k", "operator": "In", "values": many(190_000, |_| json!("v"))}]}]);
    let containers = many(
        3000,
        |index| json!({"name": format!("c{index}"), "image": "a"}),
    );
    let reviewed = [
        escaped.clone(),
        pod("lab-a", "values").terms(values),
        pod("lab-a", "containers").spec(json!({"containers": containers})),
    ];
    let patient = lab
        .client()
        .with_deadline(std::time::Duration::from_mins(1));
    // These go straight to the webhook, since an unoptimized build can outlast the API server's timeout.
    let cluster: &Cluster = &lab;
    thread::scope(|scope| {
        for pod in reviewed.iter().cycle().take(6) {
            scope.spawn(move || {
                let mut request = direct::review(pod)["request"].take();
                let uid = request.as_object_mut().unwrap().remove("uid").unwrap();
                let review = format!(
                    r#"{{"request":{{"uid":{uid},{}}}"#,
                    &request.to_string()[1..]
                );
                let (status, answer) =
                    direct::call(cluster, review.replace('<', "\\u003c").as_bytes());
                let is_judged = ["JSONPatch", "Condo is busy", "over the limit"]
                    .iter()
                    .any(|sign| answer.contains(sign));
                assert!(status == 200 && is_judged, "{status} {answer}");
            });
        }
    });
    let countless = pod("lab-a", "p").container(json!({"args": many(250_000, |_| json!(""))}));
    assert!(lab.refusal(&countless).contains("limit of 200,000"));

    let labels: Value = (0..30_000)
        .map(|index| (format!("k{index}"), "v"))
        .collect();
    let unjudged = |name| gated(pod("openshift-dns", name));
    for watched in [
        gated(escaped),
        with_tolerations(unjudged("tolerations"), 30_000),
        unjudged("terms").terms(many(500_000, |_| json!({}))),
        unjudged("labels").with(json!({"metadata": {"labels": labels}})),
        node("labelled").with(json!({"metadata": {"labels": labels}})),
        with_terms(pod("openshift-dns", "agent"), 20_000).into_workload("DaemonSet"),
    ] {
        block_on(post(&patient, &watched)).unwrap();
    }
    lab.launch(&pod("guest", "spot").spot().on("a"));
    lab.wait_metric("condo_pool_requested", &["lab-a.gpus", "spot", "cpu"], 0.01);
    assert_eq!(lab.sandbox.process_id(Component::Operator), Some(process));

    let process = restart_with_cap(&lab, 256);
    lab.wait_metric("condo_pool_requested", &["lab-a.gpus", "spot", "cpu"], 0.01);
    lab.wait_metric("condo_unreadable_objects", &[], 0.0);
    assert_eq!(lab.sandbox.process_id(Component::Operator), Some(process));
}

#[test]
fn a_list_of_150_megabytes_is_read_in_under_100() {
    let lab = Lab::new();
    lab.spoil();
    // It would hold every pod too, and is not under test.
    lab.stop(Component::Scheduler);
    lab.stop(Component::ControllerManager);
    lab.stop(Component::Operator);
    let padded = gated(with_text(pod("guest", ""), &"x".repeat(1_000_000)))
        .with(json!({"metadata": {"generateName": "p"}}));
    for _ in 0..150 {
        block_on(
            lab.client()
                .create::<serde::de::IgnoredAny>(PODS.within("guest"), &padded),
        )
        .unwrap();
    }
    let process = restart_with_cap(&lab, 100);
    lab.wait_metric("condo_cache_synced", &["pods"], 1.0);
    assert_eq!(lab.sandbox.process_id(Component::Operator), Some(process));
}

//! Random pods against the real scheduler, judged by an oracle that shares no code with `policy`.

use fastrand::Rng;

use crate::{
    lab::*,
    random::{random_pod, toleration, varied_lab},
};

fn is_spot(pod: &Value) -> bool {
    pod["metadata"]["labels"]["kubecondo.io/spot"] == "true"
        || pod["spec"]["priorityClassName"] == "spot-low-priority"
}

fn pool_label(pod: &Value) -> Option<String> {
    let label = pod["metadata"]["labels"]["kubecondo.io/pool"].as_str()?;
    Some(if label.contains('.') {
        label.to_owned()
    } else {
        format!("{}.{label}", text(&pod["metadata"]["namespace"]))
    })
}

fn welcomes(pool: &str, pod: &Value) -> bool {
    matches!(
        (pool, text(&pod["metadata"]["namespace"])),
        ("lab-a.gpus", "lab-a" | "friend") | ("lab-b.gpus", "lab-b")
    )
}

fn is_entitled(pod: &Value, node: &str) -> bool {
    let pool = format!("lab-{node}.gpus");
    let asks = pool_label(pod).as_ref() == Some(&pool)
        || tolerations(pod)
            .iter()
            .any(|toleration| toleration["key"] == POOL_TAINT && toleration["value"] == *pool);
    match node {
        "shared" | "spare" => true,
        _ if is_spot(pod) => node != "b",
        _ => welcomes(&pool, pod) && (pod["metadata"]["namespace"] != "friend" || asks),
    }
}

/// Whether a toleration could take the pod anywhere that it may not go.
fn is_honest(pod: &Value, toleration: &Value) -> bool {
    let (key, value) = (text(&toleration["key"]), text(&toleration["value"]));
    let only_no_execute = toleration["effect"] == "NoExecute";
    match key {
        "other" => true,
        "" | CLOSED_TAINT if only_no_execute => true,
        _ if is_spot(pod) => key == POOL_TAINT,
        "" => true,
        _ => {
            toleration["operator"] != "Exists"
                && (welcomes(value, pod) || ["", "gpus"].contains(&value))
        }
    }
}

fn must_be_admitted(pod: &Value) -> bool {
    let may_pick = |pool: String| {
        if is_spot(pod) {
            pool == "lab-a.gpus"
        } else {
            welcomes(&pool, pod)
        }
    };
    tolerations(pod)
        .iter()
        .all(|toleration| is_honest(pod, toleration))
        && pool_label(pod).is_none_or(may_pick)
        && pod["spec"]["nodeName"]
            .as_str()
            .is_none_or(|node| is_entitled(pod, node))
}

#[test]
fn no_pod_lands_where_it_has_no_right_and_no_entitled_pod_is_refused() {
    let (lab, mut rng) = (varied_lab(), Rng::with_seed(3));
    let (mut admitted, mut refused) = (Vec::new(), 0);
    for index in 0..400 {
        // The gate holds the scheduler back until the pod's updates are in.
        let mut pod = random_pod(&mut rng, &format!("p{index}"));
        if pod["spec"]["nodeName"].is_null() {
            pod = pod.spec(json!({"schedulingGates": [{"name": "example.org/test"}]}));
        }
        if let Err(refusal) = lab.try_create(&pod) {
            assert!(
                !must_be_admitted(&pod) && refusal.contains("denied the request"),
                "{refusal}: {pod}"
            );
            refused += 1;
            continue;
        }
        if rng.bool() {
            let added = toleration(&mut rng);
            lab.patch(
                at(&pod),
                json!({}).spot().label("kubecondo.io/pool", "lab-a.gpus"),
            );
            match lab.add_toleration(&pod, &added) {
                Ok(()) => pod = pod.tolerating(added),
                Err(refusal) => assert!(
                    !is_honest(&pod, &added) || added["key"].is_null(),
                    "{refusal}: {pod}"
                ),
            }
        }
        let released = lab.patch(at(&pod), json!({"spec": {"schedulingGates": null}}));
        admitted.push((pod, released));
    }
    let mut on_granted_nodes = 0;
    for (pod, stored) in &admitted {
        let is_judged = |stored: &Value| {
            stored["spec"]["nodeName"].is_string()
                || condition(stored, "PodScheduled")
                    .is_some_and(|condition| condition["reason"] == "Unschedulable")
        };
        let Some(node) =
            lab.wait(at(pod), "has been through the scheduler", is_judged)["spec"]["nodeName"]
                .as_str()
                .map(str::to_owned)
        else {
            continue;
        };
        // Labelling a pending pod is asking too.
        let asked_later = node == "a"
            && pod["metadata"]["namespace"] == "friend"
            && stored["metadata"]["labels"]["kubecondo.io/pool"] == "lab-a.gpus";
        assert!(is_entitled(pod, &node) || asked_later, "on {node}: {pod}");
        on_granted_nodes += usize::from(["a", "b", "external"].contains(&&*node));
    }
    assert!(
        refused > 50 && on_granted_nodes > 50,
        "too tame: {refused} refused, {on_granted_nodes} on granted nodes"
    );
}

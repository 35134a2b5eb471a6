//! Random pods against the real scheduler, judged by an oracle that shares no code with `policy`.

use fastrand::Rng;

use crate::{
    lab::*,
    random::{pick, random_pod, toleration, varied_lab},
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
        let ours = is_queued(&lab.get(at(&pod))).then(|| json!([{"name": "kubecondo.io/queue"}]));
        let released = lab.patch(at(&pod), json!({"spec": {"schedulingGates": ours}}));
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

const OWNER_CLASSES: [&str; 3] = ["condo-owner-low", "condo-owner", "condo-owner-high"];

/// A random pod that may ask for a tier, name an owner class, and overflow.
fn ambitious_pod(rng: &mut Rng, name: &str) -> Value {
    let mut pod = random_pod(rng, name);
    // Only one group's pods fill any node, so that they have somewhere to overflow to.
    let is_in_group = ["lab-a", "friend"].contains(&text(&pod["metadata"]["namespace"]));
    let large = if is_in_group && !is_spot(&pod) {
        "250m"
    } else {
        "1m"
    };
    pod = pod.cpu(pick(rng, &["1m", large, large, large, large, large, "5"]));
    if rng.u8(..3) == 0 {
        pod = pod.tier(pick(rng, &["low", "normal", "high"]));
    }
    if rng.u8(..3) == 0 {
        pod = pod.spec(json!({"priorityClassName": pick(rng, &OWNER_CLASSES)}));
    }
    if rng.u8(..4) == 0 {
        pod = pod.label("kubecondo.io/affinity", "overflow");
    }
    pod
}

fn is_confined(pod: &Value, home: &str) -> bool {
    let is_bound = |term: &Value| {
        *term == json!({})
            || items(&term["matchExpressions"])
                .contains(&one_of(POOL_LABEL, &[&format!("lab-{home}.gpus")]))
    };
    pod["spec"]["nodeName"] == home
        || (terms(pod).is_array() && items(terms(pod)).iter().all(is_bound))
}

/// `friend` is in lab-a's group by label, and may have at most `normal`. `guest` asks for that pool
/// in vain. lab-b's grant does not allow `high`.
#[test]
fn no_pod_with_an_owner_class_runs_off_its_own_pool_unless_the_queue_sent_it_even_through_an_outage()
 {
    let (lab, mut rng) = (varied_lab(), Rng::with_seed(11));
    lab.edit(grant_a(), json!({"limits": {"maxPriority": "high"}}));
    let by_label =
        json!({"memberNamespaces": null, "memberSelector": {"matchLabels": {"lab": "a"}}});
    lab.edit(
        pool_a(),
        by_label.with(json!({"placement": {"affinity": "Overflow"}})),
    );
    lab.label_namespace(
        "friend",
        json!({"lab": "a", "kubecondo.io/pool": "lab-a.gpus"}),
    );
    lab.label_namespace("guest", json!({"kubecondo.io/pool": "lab-a.gpus"}));
    lab.enable_classes();
    lab.wait(pool_a(), "has its member", |pool| {
        pool["status"]["groupNamespaces"] == json!(["friend"])
    });
    lab.launch(&pod("lab-a", "filler").tier("high").cpu("3800m"));
    let mut admitted = Vec::new();
    for index in 0..300 {
        match index {
            120 => lab.stop(Component::Operator),
            200 => lab.resume(Component::Operator),
            _ => {}
        }
        let (pod, is_outage) = (
            ambitious_pod(&mut rng, &format!("p{index}")),
            (120..200).contains(&index),
        );
        let is_modest = !pod.to_string().contains("condo-owner")
            && pod["metadata"]["labels"]["kubecondo.io/priority"] != "high";
        // Its Namespace asks for the pool on its behalf.
        let asking = pod.clone().tolerating(equal(POOL_TAINT, "lab-a.gpus"));
        let judged = if pod["metadata"]["namespace"] == "friend" && !is_spot(&pod) {
            asking
        } else {
            pod.clone()
        };
        match lab.try_create(&pod) {
            Ok(stored) => admitted.push((judged, stored, is_outage)),
            Err(refusal) => assert!(
                is_outage || !is_modest || !must_be_admitted(&judged),
                "{refusal}: {pod}"
            ),
        }
    }
    // The queue has had its say on every pod once it has released a last one.
    lab.launch(&pod("lab-a", "last").cpu("0"));
    lab.set("admission.mode=Warn");
    lab.stop(Component::Operator);
    until("Warn lets a stolen toleration past", || {
        lab.dry_run(&pod("guest", "p").tolerating(exists(POOL_TAINT)))
            .is_ok()
    });
    lab.refusal(&pod("guest", "p").spec(json!({"priorityClassName": "condo-owner"})));
    let (mut classes, mut overflowed) = ([0; 3], 0);
    for (pod, stored, is_outage) in &admitted {
        // A pod that has been preempted is judged where it was last seen.
        let settled = |now: &Value| {
            now.is_null() || now["spec"]["nodeName"].is_string() || is(now, "PodScheduled", "False")
        };
        let now = lab.wait(at(pod), "has been through the scheduler", settled);
        let node = now["spec"]["nodeName"]
            .as_str()
            .or(stored["spec"]["nodeName"].as_str());
        let tier = OWNER_CLASSES
            .iter()
            .position(|class| stored["spec"]["priorityClassName"] == *class);
        let stored = if now.is_null() { stored } else { &now };
        let place = &stored["metadata"]["annotations"][PLACEMENT];
        overflowed += usize::from(place == "shared");
        assert!(
            *is_outage || node.is_none_or(|node| is_entitled(pod, node)),
            "on {node:?}: {pod}"
        );
        let Some(tier) = tier else { continue };
        let (home, most) = match text(&pod["metadata"]["namespace"]) {
            "lab-a" => ("a", 2),
            "friend" => ("a", 1),
            "lab-b" => ("b", 1),
            _ => panic!("a stranger has an owner class: {stored}"),
        };
        if place == "shared" || is_queued(stored) {
            assert!(!is_outage && stored["spec"]["priority"] == 0, "{stored}");
            continue;
        }
        assert!(
            !is_outage && tier <= most && node.is_none_or(|node| node == home),
            "on {node:?}: {stored}"
        );
        assert!(is_confined(stored, home), "{stored}");
        classes[tier] += 1;
    }
    assert!(
        classes.iter().all(|count| *count > 0) && overflowed > 5,
        "too tame: {classes:?}, {overflowed} overflowed"
    );
}

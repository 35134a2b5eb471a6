//! Whatever the API server accepts, Condo has to read.

use fastrand::Rng;
use kube_condo::{index::Kind, policy::World};

use crate::{lab::*, support::distortion::*};

fn seeds() -> [Value; 5] {
    let time = "2026-03-02T12:00:00Z";
    let terms = json!([
        {"matchExpressions": [one_of(ZONE, &["z"]), {"key": "cores", "operator": "Gt", "values": ["4"]}]},
        {"matchFields": [one_of("metadata.name", &["a"])]},
    ]);
    let pod = pod("openshift-dns", "p")
        .terms(terms.clone())
        .grace(30)
        .tolerating(json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}))
        .spec(json!({"initContainers": [{"name": "side", "image": "app", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1e3"}}}]}));
    let node = node("n").label(ZONE, "z").annotate("kubecondo.io/record", "{}").with(json!({
        "spec": {"taints": [{"key": "site", "value": "x", "effect": "NoExecute", "timeAdded": time}]},
        "status": {
            "allocatable": {"nvidia.com/gpu": "8", "hugepages-2Mi": "1Gi"},
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time, "lastHeartbeatTime": time}],
        },
    }));
    let grant = object("kubecondo.io/v1alpha1", "NodeGrant", "", "g").spec(json!({
        "namespaces": ["lab-a"],
        "nodeSelector": {"matchLabels": {"rack": "1"}, "matchExpressions": [one_of(ZONE, &["z"])]},
        "limits": {"keys": ["example.org/*"], "effects": ["NoSchedule"], "minTolerationSeconds": 5},
    }));
    let volume = object("v1", "PersistentVolume", "", "v").spec(json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/data"},
        "claimRef": {"namespace": "lab-a", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }));
    [
        node,
        grant,
        pod.clone().into_workload("DaemonSet"),
        volume,
        pod,
    ]
}

#[test]
fn whatever_the_api_server_accepts_is_read() {
    let lab = Lab::empty();
    // So that only Kubernetes' own validation stands in the way.
    lab.stop(Component::Operator);
    let mut rng = Rng::with_seed(1);
    for seed in seeds() {
        let kind = Kind::named(text(&seed["kind"])).unwrap();
        let mut accepted = 0;
        for _ in 0..rounds() {
            let mut object = seed.clone();
            let part = if rng.bool() && object["status"].is_object() {
                "status"
            } else {
                "spec"
            };
            for _ in 0..rng.u8(1..3) {
                distort(&mut rng, &mut object[part]);
            }
            let Ok(stored) = lab.dry_run(&object) else {
                continue;
            };
            accepted += 1;
            let change = (kind.decode(&stored.to_string()))
                .unwrap_or_else(|error| panic!("{error}: {stored}"));
            let mut world = World::default();
            world.apply(change, Timestamp::now());
            assert_eq!(world.count_flawed(kind), 0, "{stored}");
        }
        assert!(
            accepted > rounds() / 30,
            "only {accepted} of kind {}",
            kind.name
        );
    }
}

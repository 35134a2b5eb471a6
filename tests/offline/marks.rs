//! Properties of a node's marks.

use proptest::{collection, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

const KEYS: [&str; 3] = ["x", "y", "example.org/z"];
const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];

/// Few keys and values, so that ours and others' collide often.
fn extras() -> impl Strategy<Value = (Value, Value)> {
    let value = || select(["1", "2"].as_slice());
    let taints = collection::btree_map(
        select(KEYS.as_slice()),
        (value(), select(EFFECTS.as_slice())),
        0..3,
    );
    let labels = collection::btree_map(select(KEYS.as_slice()), value(), 0..3);
    (taints, labels).prop_map(|(taints, labels)| {
        let taints = taints
            .iter()
            .map(|(key, (value, effect))| json!({"key": key, "value": value, "effect": effect}));
        (taints.collect(), json!(labels))
    })
}

fn pool_spec() -> impl Strategy<Value = Value> {
    (extras(), select(EFFECTS.as_slice()), select(["Allow", "Deny"].as_slice())).prop_map(|((taints, labels), effect, policy)| {
        json!({"taints": taints, "labels": labels, "effect": effect, "spot": {"policy": policy}})
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn planning_twice_changes_nothing_and_no_foreign_mark_is_touched(
        (foreign_taints, foreign_labels) in extras(),
        edits in collection::vec((pool_spec(), any::<bool>()), 1..5),
    ) {
        let original = node("a").with(json!({"metadata": {"labels": foreign_labels}, "spec": {"taints": foreign_taints}}));
        let grant = grant("g", &["a"], &["lab"]).spec(json!({"limits": {"keys": ["*"], "effects": EFFECTS}}));
        let mut fixture = Fixture::new([original.clone(), grant.clone()]);
        for (spec, restart) in edits {
            fixture.remove(&pool("lab", "p"));
            fixture.put(pool("lab", "p").spec(spec));
            if restart {
                fixture.restart();
            }
            // The second round turns what was staged into NoExecute.
            for _ in 0..2 {
                fixture.mark("a");
                fixture.pass(5);
                let marked = fixture.get(&original);
                prop_assert!(taints(&original).iter().all(|taint| taints(marked).contains(taint)));
                prop_assert_eq!(&marked["metadata"]["labels"].clone().with(foreign_labels.clone()), &marked["metadata"]["labels"]);
                prop_assert_eq!(&marked["metadata"]["labels"][POOL_LABEL], "lab.p");
                let slots: std::collections::HashSet<_> = items(&marked["spec"]["taints"]).iter().map(|taint| (&taint["key"], &taint["effect"])).collect();
                prop_assert_eq!(slots.len(), taints(marked).len(), "Kubernetes refuses two taints with one key and effect");
            }
            prop_assert_eq!(fixture.node_patch("a"), None);
        }
        fixture.remove(&grant);
        fixture.mark("a");
        let released = fixture.get(&original);
        prop_assert_eq!(&released["spec"], &original["spec"]);
        prop_assert_eq!(&released["metadata"]["labels"], &original["metadata"]["labels"]);
        prop_assert_eq!(fixture.node_patch("a"), None);
    }
}

//! A change queues only what it could show in, and all of that.

use std::collections::BTreeSet;

use kube_condo::{
    index::Kind,
    model::{ObjectKey, PoolId, RuleKey},
    policy::Touched,
    publish::status::pools_that_misstate,
};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

const LABS: [&str; 3] = ["a", "b", "c"];

/// One grant covers every labelled node. Each lab's pool has the node of its name, and `c` selects by label.
fn site() -> Fixture {
    let mut fixture =
        Fixture::new(LABS.map(|name| ready_node(name).label("lent", "yes").label("rack", name)));
    let selecting =
        |labels: Value| json!({"nodeNames": null, "nodeSelector": {"matchLabels": labels}});
    fixture.put(grant("all", &[], &LABS).spec(selecting(json!({"lent": "yes"}))));
    for lab in LABS {
        let nodes = if lab == "c" {
            selecting(json!({"rack": "c"}))
        } else {
            json!({"nodeNames": [lab]})
        };
        fixture.put(pool(lab, "p").spec(nodes));
        fixture.mark(lab);
    }
    fixture
}

#[test]
fn a_node_a_slice_and_a_pools_edit_touch_the_statuses_that_they_change_and_few_others() {
    for (change, nodes, expected) in [
        (node("a").label("colour", "red"), "a", "all a.p"),
        (node("a").label("rack", "c"), "a", "all a.p c.p"),
        (ready_node("shared"), "shared", ""),
        (gpus("b", 2), "", "b.p"),
        (
            pool("a", "p").spec(json!({"effect": "NoExecute"})),
            "a",
            "all a.p",
        ),
        (
            pool("a", "p").spec(json!({"nodeNames": ["b"]})),
            "a",
            "all a.p",
        ),
    ] {
        let mut fixture = site();
        let statuses = |fixture: &Fixture| LABS.map(|lab| fixture.status(lab, "p").0);
        let (before, known) = (
            statuses(&fixture),
            fixture.objects.get(&key(&change)).cloned(),
        );
        let object = known.unwrap_or(json!({})).with(change);
        let change = Kind::named(key(&object).0)
            .unwrap()
            .decode(&object.to_string())
            .unwrap();
        let update = fixture.world.apply(change, fixture.now).unwrap();
        let Touched::Rules(keys) = update.touched else {
            panic!("{object} touches everything")
        };
        let names = keys.iter().map(|key| match key {
            RuleKey::Grant(name) => name,
            RuleKey::Pool(id) => id.as_str(),
        });
        assert_eq!(
            (
                &*update.nodes.join(" "),
                &*names.collect::<Vec<_>>().join(" ")
            ),
            (nodes, expected),
            "{object}"
        );
        for ((lab, old), new) in LABS.iter().zip(before).zip(statuses(&fixture)) {
            assert!(
                old == new || keys.contains(&RuleKey::Pool(PoolId::new(lab, "p"))),
                "{lab}: {object}"
            );
        }
    }
}

#[test]
fn a_daemon_set_touches_a_pool_only_while_its_status_is_wrong_about_it() {
    let (mut fixture, set) = (
        site(),
        pod("guest", "agent").on("a").into_workload("DaemonSet"),
    );
    let keys = BTreeSet::from([ObjectKey::new("guest", "agent")]);
    let wrong =
        |fixture: &Fixture| Vec::from_iter(pools_that_misstate(&fixture.world, &keys, fixture.now));
    fixture.put(set.clone());
    assert_eq!(wrong(&fixture), [PoolId::new("a", "p")]);
    fixture.put(pool("a", "p").with(json!({"status": fixture.status("a", "p").0})));
    fixture.put(
        set.clone()
            .spec(json!({"template": {"spec": {"tolerations": [exists("other")]}}})),
    );
    assert_eq!(wrong(&fixture), []);
    fixture.remove(&set);
    assert_eq!(wrong(&fixture), [PoolId::new("a", "p")]);
}

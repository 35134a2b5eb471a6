//! The schemas, and what is refused at `kubectl apply`.

use crate::lab::*;

#[test]
#[expect(clippy::too_many_lines, reason = "a table of cases")]
fn a_malformed_pool_or_grant_is_refused_by_field() {
    let lab = Lab::empty();
    let pool = |spec| pool("lab-a", "gpus").spec(spec);
    let grant = |spec| grant("g", &["a"], &[]).spec(spec);
    let weekly = |patch| {
        let weekly = json!({"days": ["Mon"], "from": "09:00", "to": "18:00"}).with(patch);
        pool(json!({"reservations": [{"name": "r", "weekly": weekly}]}))
    };
    let (early, late) = ("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z");
    for (object, expected) in [
        (
            pool(json!({"effect": "noexecute"})),
            "spec.effect: Unsupported value",
        ),
        (
            pool(json!({"nodeNames": ["a"], "nodeSelector": {}})),
            "at most one of nodeNames and nodeSelector",
        ),
        (pool(json!({"nodeNames": []})), "spec.nodeNames"),
        (pool(json!({"nodeNames": ["GPU 1"]})), "spec.nodeNames[0]"),
        (
            pool(json!({"memberNamespaces": ["a.b"]})),
            "spec.memberNamespaces[0]",
        ),
        (
            pool(json!({"eviction": {"tolerationSeconds": -1}})),
            "spec.eviction.tolerationSeconds",
        ),
        (
            pool(json!({"spot": {"maxRunSeconds": 0}})),
            "spec.spot.maxRunSeconds",
        ),
        (
            pool(json!({"taints": [{"key": "node.kubernetes.io/x", "effect": "NoSchedule"}]})),
            "spec.taints[0].key",
        ),
        (
            pool(
                json!({"taints": [{"key": "x", "effect": "NoSchedule"}, {"key": "x", "value": "1", "effect": "NoExecute"}]}),
            ),
            "one value",
        ),
        (
            pool(json!({"labels": {"sub.kubecondo.io/x": "y"}})),
            "are reserved",
        ),
        (
            pool(json!({"labels": {"two words": "y"}})),
            "must be a label key",
        ),
        (pool(json!({"labels": {"x": "two words"}})), "spec.labels.x"),
        (
            pool(json!({"reservations": [{"name": "r", "start": early}]})),
            "both start and end",
        ),
        (
            pool(json!({"reservations": [{"name": "r", "start": late, "end": early}]})),
            "spec.reservations[0].end",
        ),
        (
            pool(json!({"reservations": [{"name": "r", "start": "tomorrow", "end": late}]})),
            "spec.reservations[0].start",
        ),
        (
            weekly(json!({"from": "9am"})),
            "spec.reservations[0].weekly.from",
        ),
        (
            weekly(json!({"days": ["Monday"]})),
            "spec.reservations[0].weekly.days[0]",
        ),
        (
            weekly(json!({"timeZone": "Mars/Olympus"})),
            "timeZone: unknown time zone \"Mars/Olympus\"",
        ),
        (
            pool(json!({})).with(json!({"metadata": {"name": "a.b"}})),
            "metadata.name must be a DNS label",
        ),
        (
            grant(json!({"nodeNames": null})),
            "exactly one of nodeNames and nodeSelector",
        ),
        (
            grant(json!({"nodeNames": null, "nodeSelector": {}})),
            "spec.nodeSelector",
        ),
        (
            grant(
                json!({"nodeNames": null, "nodeSelector": {"matchExpressions": [one_of("x", &[])]}}),
            ),
            "need values",
        ),
        (
            grant(json!({"limits": {"effects": []}})),
            "spec.limits.effects",
        ),
        (
            grant(json!({"limits": {"keys": ["a*b"]}})),
            "spec.limits.keys[0]",
        ),
    ] {
        assert_mentions(&lab.refusal(&object), &[expected]);
    }
    assert_mentions(
        &lab.apply(&pool(json!({"efect": "NoExecute"}))).err,
        &["unknown field \"spec.efect\""],
    );
}

#[test]
fn defaults_show_even_without_a_spec() {
    let lab = Lab::empty();
    let stored = lab.create(&pool("lab-a", "gpus").with(json!({"spec": null})));
    let defaults = json!({
        "effect": "NoSchedule",
        "placement": {"affinity": "Required", "strategy": "Default", "qos": "Warn"},
        "priority": {"default": "normal", "memberMax": "normal"},
        "spot": {"policy": "Allow"},
        "eviction": {"tolerationSeconds": 300, "disruptionBudgetSeconds": 600, "bystanders": "Stay"},
    });
    assert_eq!(stored["spec"], defaults);
    let limits = json!({"effects": ["NoSchedule", "NoExecute"], "minTolerationSeconds": 0, "maxPriority": "normal"});
    assert_eq!(
        lab.create(&grant("g", &["a"], &[]))["spec"]["limits"],
        limits
    );
}

#[test]
fn a_pool_that_breaks_its_limits_is_refused_and_clamped_if_they_shrink() {
    let lab = Lab::new();
    lab.edit(grant_a(), json!({"limits": {"minTolerationSeconds": 60}}));
    for (spec, expected) in [
        (
            json!({"effect": "PreferNoSchedule"}),
            "spec.effect: NodeGrant lab-a does not allow PreferNoSchedule",
        ),
        (
            json!({"eviction": {"tolerationSeconds": 59}}),
            "set at least 60",
        ),
        (
            json!({"labels": {"team": "a"}}),
            "does not allow the key team",
        ),
    ] {
        assert_mentions(
            &lab.try_patch(pool_a(), json!({"spec": spec})).unwrap_err(),
            &[expected],
        );
    }
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "labels": {"example.org/team": "a"}}),
    );
    lab.wait_taints("a", &[A_EVICTS, A_TAINT]);

    lab.edit(
        grant_a(),
        json!({"limits": {"effects": ["NoSchedule"], "keys": null}}),
    );
    let clamped = lab.wait_condition(pool_a(), "WithinLimits", "Clamped");
    assert_eq!(clamped["status"]["nodes"], json!(["a"]));
    assert!(lab.wait_taints("a", &[A_TAINT])["metadata"]["labels"]["example.org/team"].is_null());
    lab.edit(pool_a(), json!({"spot": {"policy": "Deny"}}));
}

#[test]
fn a_selector_that_a_kubelet_can_satisfy_gets_a_warning() {
    let lab = Lab::empty();
    let by_label = |name, key: &str| {
        grant(name, &[], &[])
            .spec(json!({"nodeNames": null, "nodeSelector": {"matchLabels": {key: "x"}}}))
    };
    assert_mentions(
        &lab.apply(&by_label("open", "site")).err,
        &["Warning", "a kubelet may set the label site"],
    );
    assert_eq!(
        lab.apply(&by_label("safe", "node-restriction.kubernetes.io/site"))
            .err,
        ""
    );
}

#[test]
fn a_researcher_may_write_pools_in_their_namespace_and_never_grants() {
    let lab = Lab::empty();
    let researcher = lab.client_as("lab-a", &[]);
    block_on(post(&researcher, &pool("lab-a", "gpus"))).unwrap();
    for object in [pool("lab-b", "gpus"), grant("mine", &["a"], &["lab-a"])] {
        assert_mentions(
            &block_on(post(&researcher, &object)).unwrap_err(),
            &["is forbidden"],
        );
    }
    let pool = lab.wait_condition(pool_a(), "Ready", "NoGrant");
    assert_mentions(
        text(&condition(&pool, "Ready").unwrap()["message"]),
        &["ask an admin"],
    );
}

#[test]
fn a_pool_that_cannot_be_decoded_keeps_its_last_good_value_and_harms_nobody() {
    let lab = Lab::new();
    let before = lab.get(NODES.named("a"));
    let nowhere =
        json!({"days": ["Mon"], "from": "09:00", "to": "18:00", "timeZone": "Mars/Olympus"});
    lab.stop(Component::Operator);
    lab.patch(
        pool_a(),
        json!({"spec": {"reservations": [{"name": "r", "weekly": nowhere}]}}),
    );
    lab.resume(Component::Operator);
    let pool = lab.wait_condition(pool_a(), "Ready", "InvalidSpec");
    assert_mentions(
        text(&condition(&pool, "Ready").unwrap()["message"]),
        &["Mars/Olympus"],
    );
    lab.edit(
        POOLS.at("lab-b", "gpus"),
        json!({"spot": {"policy": "Deny"}}),
    );
    assert_eq!(lab.get(NODES.named("a")), before);
    lab.edit(pool_a(), json!({"reservations": null}));
}

#[test]
fn the_api_server_accepts_the_kustomize_install() {
    let folder = format!("{ROOT}/config/default");
    let lab = Lab::empty();
    lab.spoil();
    // The sandbox's own entries have URLs, which cannot be merged with a Service.
    lab.kubectl(
        &[
            "delete",
            "mutatingwebhookconfiguration/condo",
            "validatingwebhookconfiguration/condo",
        ],
        "",
    )
    .success();
    let applied = lab.kubectl(&["apply", "--dry-run=server", "-k", &folder], "");
    assert_mentions(
        &applied.success(),
        &["deployment.apps/condo", "nodegrants.kubecondo.io"],
    );
}

#[test]
fn the_samples_apply() {
    let lab = Lab::empty();
    lab.spoil();
    let applied = lab.kubectl(
        &[
            "apply",
            "-f",
            concat!(env!("CARGO_MANIFEST_DIR"), "/config/samples"),
        ],
        "",
    );
    assert_eq!(applied.code, 0, "{applied:?}");
    assert_mentions(
        &applied.out,
        &["dedicatednodepool", "nodegrant", "job.batch"],
    );
}

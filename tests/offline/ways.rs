//! Ways in and ways to stay, as `policy` judges them.

use kube_condo::{
    index::Load,
    policy::admission::{Fault, Warning},
    view::{
        report::{Dimension, Row},
        sheet::Sheet,
    },
};
use serde_json::{Value, json};

use crate::{devices::*, fixture::*, objects::*};

fn set_of(pod: &Value) -> Value {
    pod.clone()
        .into_workload("DaemonSet")
        .with(json!({"metadata": {"uid": "set"}}))
}

/// Whether a pod stays under NoExecute, once its DaemonSet has this pod as its template.
fn stays(pod: &Value, template: &Value, forge: fn(Value) -> Value) -> bool {
    let set = set_of(template);
    let pod = forge(daemon_pod(pod.clone(), &set, "a"));
    Fixture::dedicated(json!({"effect": "NoExecute"}), &[&set, &pod])
        .plan(&pod)
        .step
        .is_none()
}

#[test]
fn a_pod_is_spared_only_if_its_daemon_set_made_it_and_may_be_there() {
    let plain = || pod("guest", "agent");
    let (everywhere, as_made) = (plain().tolerating(keyless()), |pod| pod);
    let unmarked =
        |pod: Value| pod.with(json!({"metadata": {"labels": {"pod-template-generation": null}}}));
    assert!(stays(&everywhere.clone().gpus(1), &everywhere, as_made));
    assert!(!stays(&everywhere, &everywhere, unmarked));

    assert!(
        stays(&plain(), &plain(), as_made),
        "an agent that is not prepared"
    );
    for greedy in [
        plain().gpus(1),
        plain().cpu("2"),
        using(plain(), &claim("guest", "c", &[])),
    ] {
        assert!(!stays(&greedy, &greedy, as_made));
        assert!(!stays(&greedy, &everywhere, as_made));
    }

    // A former member has changed the template under its pod.
    let member = plain().tolerating(equal(POOL_TAINT, "lab.gpus"));
    for template in [
        plain(),
        plain().spot_class().tolerating(exists(POOL_TAINT)),
        everywhere.on("elsewhere"),
    ] {
        assert!(!stays(&member, &template, as_made), "{template}");
    }
}

#[test]
fn small_agents_add_up_and_an_admins_agent_stays_when_the_pool_closes() {
    let agent = |index| pod("guest", &format!("agent-{index}")).cpu("900m");
    let sets = [0, 1, 2].map(|index| set_of(&agent(index)));
    let pods = [0, 1, 2].map(|index| daemon_pod(agent(index), &sets[index], "a"));
    let named = pod("monitoring", "exporter").tolerating(equal(POOL_TAINT, "lab.gpus"));
    let (admins, exporter) = (
        set_of(&named),
        daemon_pod(named.clone(), &set_of(&named), "a"),
    );
    let mut fixture = Fixture::dedicated(
        json!({"effect": "NoExecute", "spot": {"policy": "Deny"}}),
        &[
            &sets[0], &sets[1], &sets[2], &pods[0], &pods[1], &admins, &exporter,
        ],
    );
    assert_eq!(
        [&pods[0], &exporter].map(|pod| fixture.plan(pod).step),
        [None, None]
    );
    fixture.put(pods[2].clone());
    assert!(fixture.plan(&pods[0]).step.is_some());
}

#[test]
fn with_owner_classes_off_a_site_class_needs_the_limit_high() {
    let mut fixture = Fixture::dedicated(json!({"memberNamespaces": ["student"]}), &[]);
    fixture.put(priority_class("urgent", 1000));
    fixture.put(priority_class("idle", -5));
    let priority = |fixture: &Fixture, namespace, class| {
        let pod = pod(namespace, "p")
            .label("kubecondo.io/pool", "lab.gpus")
            .class(class);
        fixture.admit(&pod)["spec"]["priority"].as_i64().unwrap()
    };
    let both = |fixture: &Fixture, class| {
        ["lab", "student"].map(|namespace| priority(fixture, namespace, class))
    };
    assert_eq!(
        [both(&fixture, "urgent"), both(&fixture, "idle")],
        [[0, 0], [-5, -5]]
    );
    fixture.put(grant("g", &["a"], &["lab"]).spec(json!({"limits": {"maxPriority": "high"}})));
    assert_eq!(both(&fixture, "urgent"), [1000, 0]);
    fixture.put(pool("lab", "gpus").spec(json!({"priority": {"memberMax": "high"}})));
    assert_eq!(both(&fixture, "urgent"), [1000, 1000]);
    assert_eq!(
        fixture.admit(&pod("guest", "p").class("urgent"))["spec"]["priority"],
        1000
    );
}

#[test]
fn a_class_that_is_too_high_is_kept_only_away_from_the_pool() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(priority_class("urgent", 1000));
    let away = pod("lab", "p")
        .class("urgent")
        .label("kubecondo.io/affinity", "none");
    let admitted = fixture.admit(&away);
    assert_eq!(admitted["spec"]["priority"], 1000);
    assert_eq!(
        terms(&admitted)[0]["matchExpressions"][1],
        json!({"key": POOL_LABEL, "operator": "DoesNotExist"})
    );
    assert_eq!(fixture.admit(&away.node_name("a"))["spec"]["priority"], 0);

    let ahead_of_its_pool = pod("other", "p")
        .class("urgent")
        .tolerating(equal(POOL_TAINT, "other.later"));
    assert_eq!(fixture.admit(&ahead_of_its_pool)["spec"]["priority"], 0);

    let owner = json!({"metadata": {"ownerReferences": [{"kind": "Job", "name": "j", "controller": true}]}});
    let critical = pod("lab", "p").class("system-cluster-critical");
    assert!(matches!(
        fixture.review(&critical).faults[..],
        [Fault::Outranks { .. }]
    ));
    assert!(matches!(
        fixture.review(&critical.with(owner)).warnings[..],
        [Warning::ClassDropped { .. }]
    ));
}

#[test]
fn a_pod_never_gets_a_requirement_that_contradicts_its_own() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(pool("lab", "emptied").spec(json!({"nodeNames": ["gone"]})));
    let pinned =
        |id| pod("lab", "p").terms(json!([{"matchExpressions": [one_of(POOL_LABEL, &[id])]}]));
    assert_eq!(
        terms(&fixture.admit(&pinned("lab.emptied"))),
        terms(&pinned("lab.emptied"))
    );
    assert!(matches!(
        fixture.review(&pinned("lab.former")).faults[..],
        [Fault::PinnedToNoPool(_)]
    ));
}

#[test]
fn a_sweep_of_10_000_pods_with_claims_is_light_and_all_that_was_charged_comes_back() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    let job = indexed_job_apart("lab", 10_000, 50);
    let pod = |index| typical_pod("lab", "p").with(indexed_pod(&job, index));
    let spec = fixture.admit(&pod(0))["spec"].take();
    let sweep = (0..10_000).flat_map(|index| {
        let claim = claim("lab", &format!("sweep-{index}-gpu"), &[wants(GPU, 1)]);
        let pod = pod(index)
            .spec(spec.clone())
            .spec(json!({"affinity": {"podAntiAffinity": null}}));
        [using(pod, &claim), claim]
    });
    sweep.for_each(|object| fixture.put(object));
    assert_eq!(fixture.world.load("lab"), Load::Light);

    let fill = |fixture: &mut Fixture| {
        let big = |index: usize| {
            pod(0)
                .with(json!({"metadata": {"name": format!("big-{index}"), "namespace": "other"}}))
                .grace(index.try_into().unwrap())
        };
        let count = (0..100_000)
            .take_while(|index| {
                fixture.put(big(*index));
                fixture.world.load("other") < Load::Full
            })
            .count();
        assert!(matches!(
            fixture.review(&big(0)).faults[..],
            [Fault::Oversize(_)]
        ));
        (0..=count).for_each(|index| fixture.remove(&big(index)));
        count
    };
    assert_eq!(fill(&mut fixture), fill(&mut fixture));
}

#[test]
fn a_name_in_a_report_stays_text_in_spreadsheets_and_terminals() {
    let names = [
        "\x1b[2Jx",
        " =1+1",
        "a;=1+1",
        "a, \"@x",
        "\t-1",
        "NVIDIA A100-SXM4",
    ];
    let rows = names.map(|name| Row {
        name: name.to_owned(),
        ..Row::default()
    });
    let sheet = Sheet {
        period: "2030-01"
            .parse::<kube_condo::model::Month>()
            .unwrap()
            .into(),
        by: Dimension::Model,
        rows: rows.into(),
    };
    let text = sheet.csv().unwrap();
    let cells = csv::Reader::from_reader(text.as_bytes())
        .into_records()
        .map(|row| row.unwrap()[0].to_owned());
    assert_eq!(
        cells.collect::<Vec<_>>(),
        [
            " [2Jx",
            " '=1+1",
            "a;'=1+1",
            "a, \"'@x",
            " '-1",
            "NVIDIA A100-SXM4"
        ]
    );
}

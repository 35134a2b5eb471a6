//! The admission of workloads' pod templates.

use kube_condo::{
    model::PoolId,
    policy::admission::{Decision, Fault, Mutation, Reach, Request, Warning, review},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

fn review_template(fixture: &Fixture, kind: &str, old: Option<&Value>, new: &Value) -> Decision {
    let workload = |pod: &Value| pod.clone().into_workload(kind);
    review_workload(fixture, old.map(workload).as_ref(), &workload(new))
}

fn review_workload(fixture: &Fixture, old: Option<&Value>, new: &Value) -> Decision {
    let (old, template) = (old.map(template), template(new));
    let request = Request::Template {
        kind: new["kind"].as_str().unwrap(),
        old: old.as_ref(),
        new: &template,
    };
    let decision = review(
        &fixture.world,
        new["metadata"]["namespace"].as_str().unwrap(),
        request,
        fixture.now,
    );
    assert!(
        request.patch(&decision).is_empty(),
        "a template is never changed"
    );
    decision
}

#[test]
fn a_template_is_told_what_its_pods_will_get() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let decision = review_template(&fixture, "Job", None, &pod("lab", "p"));
    let steering = Mutation::RequirePools(vec![PoolId::new("lab", "gpus")]);
    assert_eq!(decision.mutations().last(), Some(&steering));
    assert_eq!(decision.warnings, []);
}

#[test]
fn an_update_is_refused_for_the_faults_that_it_adds_and_warned_of_the_rest() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let old = pod("guest", "p").node_name("a");
    let new = old.clone().tolerating(exists(POOL_TAINT));
    let decision = review_template(&fixture, "Deployment", Some(&old), &new);
    assert!(matches!(
        *decision.faults,
        [Fault::ForeignToleration {
            reach: Reach::EveryPool,
            ..
        }]
    ));
    assert!(matches!(
        *decision.warnings,
        [Warning::PodsAreRefused(Fault::ForeignNode { .. })]
    ));
}

#[test]
fn a_daemon_sets_reach_is_forgiven_whoever_may_patch_nodes_and_no_other_fault_is() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let agent = pod("guest", "agent")
        .tolerating(keyless())
        .label("kubecondo.io/spot", "maybe");
    let mut decision = review_template(&fixture, "DaemonSet", None, &agent);
    assert!(decision.rests_on_sender());
    decision.trust_sender();
    assert!(matches!(*decision.faults, [Fault::BadLabel { .. }]));
}

#[test]
fn a_daemon_set_keeps_its_reach_through_an_update_unless_it_is_moved() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let old = pod("guest", "agent").tolerating(keyless()).on("shared");
    let update = |new: Value| review_template(&fixture, "DaemonSet", Some(&old), &new);
    let relabelled = update(old.clone().label("version", "2"));
    assert_eq!((relabelled.faults, relabelled.warnings), (vec![], vec![]));
    assert!(matches!(
        *update(old.clone().on("a")).faults,
        [Fault::DaemonSetReach { .. }]
    ));
}

#[test]
fn a_template_gets_the_defaults_of_its_limit_ranges_as_its_pods_will() {
    let mut fixture = Fixture::dedicated(json!({"placement": {"qos": "Require"}}), &[]);
    let bare = pod("lab", "p").container(json!({"resources": null}));
    let outcome = |fixture: &Fixture, pod: &Value| {
        let decision = review_template(fixture, "Job", None, pod);
        (decision.faults.len(), decision.warnings.len())
    };
    assert_eq!(outcome(&fixture, &bare), (1, 0));
    let range = |item: Value| {
        object("v1", "LimitRange", "lab", "defaults")
            .spec(json!({"limits": [item.with(json!({"type": "Container"}))]}))
    };
    fixture.put(range(json!({"max": {"cpu": "1", "memory": "1Gi"}})));
    assert_eq!(outcome(&fixture, &bare), (0, 0));
    let smaller = bare
        .clone()
        .container(json!({"resources": {"requests": {"cpu": "100m"}}}));
    assert_eq!(outcome(&fixture, &smaller), (1, 0));
    fixture.put(range(
        json!({"default": {"cpu": "1", "memory": "1Gi"}, "defaultRequest": {"cpu": "500m"}}),
    ));
    assert_eq!(outcome(&fixture, &bare), (1, 0));
    let limited = bare
        .clone()
        .container(json!({"resources": {"limits": {"cpu": "2"}}}));
    assert_eq!(outcome(&fixture, &limited), (0, 0));
    fixture.put(range(json!({"default": {"cpu": "64", "memory": "1Gi"}})));
    assert!(matches!(
        *review_template(&fixture, "Job", None, &bare).warnings,
        [Warning::NeverFits { .. }]
    ));
}

#[test]
fn our_labels_on_a_workload_itself_draw_a_warning() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let misplaced = |workload: Value| {
        let warnings = review_workload(&fixture, None, &workload).warnings;
        warnings
            .iter()
            .filter(|warning| matches!(warning, Warning::LabelOutsideTemplate { .. }))
            .count()
    };
    let plain = || pod("guest", "p");
    for kind in ["Job", "CronJob", "Deployment", "StatefulSet"] {
        assert_eq!(misplaced(plain().into_workload(kind).spot()), 1, "{kind}");
        assert_eq!(
            misplaced(
                plain()
                    .into_workload(kind)
                    .tier("low")
                    .label("kubecondo.io/pool", "lab.gpus")
            ),
            2
        );
        assert_eq!(misplaced(plain().spot().into_workload(kind).spot()), 0);
        assert_eq!(
            misplaced(plain().spot_class().into_workload(kind).spot()),
            0
        );
    }
    assert_eq!(
        misplaced(
            plain()
                .into_workload("CronJob")
                .spec(json!({"jobTemplate": json!({}).spot()}))
        ),
        1
    );
    let annotated = json!({"template": json!({}).annotate("kubecondo.io/spot", "true")});
    let decision = review_workload(
        &fixture,
        None,
        &plain().into_workload("Job").spec(annotated),
    );
    assert_eq!(decision.warnings, [Warning::SpotAnnotation]);
}

#[test]
fn a_spot_job_is_told_how_to_survive_preemption() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let warnings = |pod: Value, spec: &Value| {
        let job = review_workload(
            &fixture,
            None,
            &pod.clone().into_workload("Job").spec(spec.clone()),
        );
        let cron_job = pod
            .into_workload("CronJob")
            .spec(json!({"jobTemplate": {"spec": spec}}));
        assert_eq!(
            review_workload(&fixture, None, &cron_job).warnings,
            job.warnings
        );
        job.warnings
    };
    let guest = || pod("guest", "p").spot();
    let by_exit_code = json!({"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2]}}]}});
    assert_eq!(warnings(guest(), &json!({})), []);
    for spec in [json!({"backoffLimit": 0}), by_exit_code] {
        assert_eq!(warnings(guest(), &spec), [Warning::NoPodFailurePolicy]);
    }
    let policy = json!({"podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}});
    assert_eq!(warnings(guest(), &policy), []);
    let wide = policy.with(json!({"parallelism": 8}));
    assert_eq!(warnings(guest(), &wide), [Warning::SharedBackoff]);
    assert_eq!(
        warnings(guest(), &wide.with(json!({"backoffLimitPerIndex": 3}))),
        []
    );
    assert_eq!(warnings(pod("guest", "p"), &json!({"parallelism": 8})), []);
}

#[test]
fn a_daemon_set_that_would_skip_its_own_pool_is_told_what_to_tolerate() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let warnings = |pod: Value| review_template(&fixture, "DaemonSet", None, &pod).warnings;
    let told = warnings(pod("lab", "agent"));
    let text = told[0].to_string();
    assert!(
        told.len() == 1
            && text.contains("{key: kubecondo.io/pool, operator: Equal, value: lab.gpus}"),
        "{text}"
    );
    assert_eq!(
        warnings(pod("lab", "agent").tolerating(equal(POOL_TAINT, "lab.gpus"))),
        []
    );
    assert_eq!(warnings(pod("lab", "agent").on("shared")), []);
    assert_eq!(warnings(pod("guest", "agent")), []);
}

#[test]
fn a_daemon_set_may_name_an_owner_class_only_with_a_node_selector_for_its_pool() {
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.enable_classes();
    let agent = pod("lab", "agent").spec(json!({"priorityClassName": "condo-owner"}));
    let faults = |pod: Value| review_template(&fixture, "DaemonSet", None, &pod).faults;
    let by_affinity = json!([{"matchExpressions": [one_of(POOL_LABEL, &["lab.gpus"])]}]);
    for loose in [agent.clone(), agent.clone().terms(by_affinity)] {
        assert!(matches!(*faults(loose), [Fault::OwnerClassUnconfined(_)]));
    }
    assert_eq!(
        faults(agent.spec(json!({"nodeSelector": {POOL_LABEL: "lab.gpus"}}))),
        []
    );
}

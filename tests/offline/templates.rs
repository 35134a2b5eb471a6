//! The admission of workloads' pod templates.

use kube_condo::{
    model::PoolId,
    policy::admission::{Decision, Fault, Mutation, Question, Reach, Request, Warning, review},
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

struct Reviewed {
    decision: Decision,
    questions: Vec<Question>,
}

fn review_template(fixture: &Fixture, kind: &str, old: Option<&Value>, new: &Value) -> Reviewed {
    let (old, template) = (old.map(manifest), manifest(new));
    let request = Request::Template {
        kind,
        old: old.as_ref(),
        new: &template,
    };
    let decision = review(&fixture.world, &key(new).1.namespace, request, fixture.now);
    assert!(
        request.patch(&decision).is_empty(),
        "a template is never changed"
    );
    Reviewed {
        questions: request.questions(&decision),
        decision,
    }
}

#[test]
fn a_template_is_told_what_its_pods_will_get() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let Reviewed {
        decision,
        questions,
    } = review_template(&fixture, "Job", None, &pod("lab", "p"));
    let steering = Mutation::RequirePools(vec![PoolId::new("lab", "gpus")]);
    assert_eq!(decision.mutations().last(), Some(&steering));
    assert_eq!((decision.warnings, questions), (vec![], vec![]));
}

#[test]
fn an_update_is_refused_for_the_faults_that_it_adds_and_warned_of_the_rest() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let old = pod("guest", "p").node_name("a");
    let new = old.clone().tolerating(exists(POOL_TAINT));
    let decision = review_template(&fixture, "Deployment", Some(&old), &new).decision;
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
    let Reviewed {
        mut decision,
        questions,
    } = review_template(&fixture, "DaemonSet", None, &agent);
    assert_eq!(questions, [Question::SenderMayPatchNodes]);
    decision.affirm(Question::SenderMayPatchNodes);
    assert!(matches!(*decision.faults, [Fault::BadLabel { .. }]));
}

#[test]
fn a_daemon_set_keeps_its_reach_through_an_update_unless_it_is_moved() {
    let fixture = Fixture::dedicated(json!({}), &[]);
    let old = pod("guest", "agent").tolerating(keyless()).on("shared");
    let update = |new: Value| review_template(&fixture, "DaemonSet", Some(&old), &new).decision;
    let relabelled = update(old.clone().label("version", "2"));
    assert_eq!((relabelled.faults, relabelled.warnings), (vec![], vec![]));
    assert!(matches!(
        *update(old.clone().on("a")).faults,
        [Fault::DaemonSetReach { .. }]
    ));
}

#[test]
fn a_limit_range_may_make_a_template_guaranteed_but_a_pod_has_had_its_defaults() {
    let fixture = Fixture::dedicated(json!({"placement": {"qos": "Require"}}), &[]);
    let bare = pod("lab", "p").container(json!({"resources": null}));
    let Reviewed {
        mut decision,
        questions,
    } = review_template(&fixture, "Job", None, &bare);
    assert_eq!(questions, [Question::NamespaceHasLimitRange]);
    decision.affirm(Question::NamespaceHasLimitRange);
    assert!(decision.faults.is_empty());
    assert!(matches!(*decision.warnings, [Warning::UnlessLimitRange(_)]));

    let as_pod = Request::NewPod {
        pod: &manifest(&bare),
        sender: None,
    };
    let decision = fixture.review(&bare);
    assert!(decision.refusal().is_some() && as_pod.questions(&decision).is_empty());
}

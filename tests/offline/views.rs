//! What `status`, `explain` and `plan` work out.

use kube_condo::{
    advice::writers::Writers,
    advice::{
        explain::{Explanation, Sight, Subject},
        plan::{Draft, Finding, Item, Plan},
        preview::Proposal,
    },
    index::{Kind, Watched},
    model::{Holder, PoolId, Rule},
    policy::admission::Warning,
    publish::usage::{Bounds, pool_usage},
    sandbox::text,
    view::{
        MissingRight, Visibility,
        overview::{Overview, PoolView},
    },
};
use serde_json::{Value, json};

use crate::{fixture::*, objects::*};

/// On `a`: an owner, a guest, and a bystander under notice.
pub fn busy() -> Fixture {
    let bystander = pod("guest", "bystander").cpu("500m");
    let guest = pod("guest", "guest")
        .spot_class()
        .tolerating(exists(POOL_TAINT))
        .spec(json!({"priority": -100}));
    let pods =
        [bystander, guest.cpu("2"), pod("lab", "owner").cpu("1")].map(|pod| pod.node_name("a"));
    let mut fixture = Fixture::dedicated(json!({"effect": "NoExecute"}), &pods.each_ref());
    fixture.step(&pods[0]);
    fixture
}

/// A pool as the operator would publish it.
pub fn published(fixture: &Fixture) -> Value {
    let (mut status, _) = fixture.status("lab", "gpus");
    let holder = Holder::Pool(PoolId::new("lab", "gpus"));
    status["usage"] = json!(pool_usage(&fixture.world, &holder, Bounds::STATUS));
    fixture
        .get(&pool("lab", "gpus"))
        .clone()
        .with(json!({"status": status}))
}

pub fn view_of(pool: &Value) -> PoolView {
    PoolView::new(
        &Rule::decode(&pool.to_string()).unwrap(),
        Fixture::new([]).now,
    )
}

pub fn overview(fixture: &Fixture) -> Overview {
    Overview {
        pools: vec![view_of(&published(fixture))],
        missing_rights: Visibility::default(),
    }
}

pub fn explain(mut fixture: Fixture, visibility: &Visibility, object: &Value) -> Explanation {
    let proposal = Proposal {
        kind: object["kind"].as_str().unwrap(),
        object,
        by_admin: false,
    };
    let subject = Subject::proposed(
        &mut fixture.world,
        visibility,
        &[],
        String::new(),
        proposal,
        fixture.now,
    );
    subject
        .unwrap()
        .explain(&fixture.world, &Sight::All, visibility, fixture.now)
}

/// Gives the only node to a NoExecute pool, and tries a second pool that breaks its limits.
pub fn plan() -> Plan {
    let tied = pod("guest", "tied").on("a").node_name("a");
    let agent = pod("infra", "agent").into_workload("DaemonSet");
    let fixture = Fixture::new([ready_node("a"), tied.clone(), agent]);
    let stored = fixture.get(&tied).to_string();
    let mut draft = Draft::new(fixture.world, fixture.now);
    let by_label = json!({"nodeNames": null, "nodeSelector": {"matchLabels": {HOSTNAME: "a"}}});
    let grant = grant("g", &[], &["lab"]).spec(by_label);
    draft.submit_grant("grant", Rule::decode(&grant.to_string()).unwrap());
    for (name, effect) in [("gpus", "NoExecute"), ("open", "PreferNoSchedule")] {
        let pool = pool("lab", name).spec(json!({"effect": effect}));
        draft.submit_pool(name, Rule::decode(&pool.to_string()).unwrap());
    }
    let mut survey = draft.settle();
    survey.existing_workload(
        "Job",
        &pod("guest", "pinned").node_name("a").into_workload("Job"),
    );
    survey.existing_pod(&stored).unwrap();
    survey.finish(&Writers::default(), &Visibility::default())
}

fn without(kind: Kind) -> Visibility {
    let mut visibility = Visibility::default();
    visibility.lack(MissingRight::ListEverywhere(kind.resource));
    visibility
}

#[test]
fn a_proposed_pod_is_not_taken_for_the_running_pod_of_its_name() {
    let explained = explain(
        busy(),
        &Visibility::default(),
        &pod("lab", "owner").cpu("1"),
    );
    assert_eq!(
        json!(explained.nodes)[0]["preempts"],
        json!(["guest/guest"])
    );
}

#[test]
fn an_explanation_drops_only_the_warnings_that_rest_on_what_was_assumed() {
    let loose = json!({"resources": {"limits": null}});
    let member = pod("lab", "p")
        .label("kubecondo.io/pool", "far.gpus")
        .container(loose);
    let warnings = explain(busy(), &without(Kind::POOL), &member).warnings;
    let burstable = Warning::Burstable(kube_condo::model::Unpinned::Container("main".to_owned()));
    assert_eq!(
        warnings,
        [burstable, Warning::PoolAssumed(PoolId::new("far", "gpus"))]
    );
    let huge = pod("lab", "p").cpu("64");
    assert_eq!(
        explain(busy(), &Visibility::default(), &huge)
            .warnings
            .len(),
        1
    );
    assert_eq!(explain(busy(), &without(Kind::NODE), &huge).warnings, []);
}

#[test]
fn a_plan_names_what_would_be_refused_evicted_stranded_and_kept_off() {
    let plan = plan();
    let objects = |items: &[Item]| {
        items
            .iter()
            .map(|item| item.object.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(objects(&plan.refused), ["open", "Job/guest/pinned"]);
    assert_eq!(objects(&plan.evicted), ["Pod/guest/tied"]);
    assert_eq!(plan.stranded[0].finding, Finding::StrandedOnRestart);
    assert!(matches!(
        plan.warnings[0].finding,
        Finding::Warning(Warning::UnprotectedLabel(_))
    ));
    assert!(
        plan.kept_off[0].object == "DaemonSet/infra/agent" && !plan.kept_off[0].blocks_no_execute
    );
}

/// Plans to give `a` to `lab.gpus`, on a site with these objects and the nodes `a`, `b` and `c`.
fn plan_for(objects: &[Value]) -> Plan {
    let nodes = ["a", "b", "c"].map(ready_node);
    let is_workload =
        |object: &Value| ["Deployment", "CronJob", "Job"].contains(&text(&object["kind"]));
    let mut draft = Draft::new(
        Fixture::new(
            nodes
                .iter()
                .chain(objects)
                .filter(|object| !is_workload(object))
                .cloned(),
        )
        .world,
        Fixture::new([]).now,
    );
    draft.submit_grant(
        "grant",
        Rule::decode(&grant("g", &["a"], &["lab"]).to_string()).unwrap(),
    );
    draft.submit_pool(
        "pool",
        Rule::decode(&pool("lab", "gpus").to_string()).unwrap(),
    );
    let mut survey = draft.settle();
    for object in objects.iter().filter(|object| is_workload(object)) {
        survey.existing_workload(text(&object["kind"]), object);
    }
    survey.finish(&Writers::default(), &Visibility::default())
}

#[test]
fn a_groups_daemon_set_is_advised_its_own_pools_tolerations_and_an_agent_the_setting() {
    let plan =
        plan_for(&["infra", "lab"].map(|namespace| pod(namespace, "p").into_workload("DaemonSet")));
    let advice = plan.kept_off.iter().map(|agent| {
        json!([
            agent.needs_system_namespace,
            agent
                .tolerations
                .iter()
                .map(|toleration| &toleration.value)
                .collect::<Vec<_>>()
        ])
    });
    assert_eq!(
        advice.collect::<Value>(),
        json!([["infra", ["", ""]], [null, ["lab.gpus", "lab.gpus"]]])
    );
}

#[test]
fn a_hard_spread_that_counts_a_granted_node_strands_replicas() {
    let stranded = |replicas: u32, policy: &str| {
        let spread = json!({"topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}, "nodeTaintsPolicy": policy});
        let workload = pod("guest", "web")
            .spec(json!({"topologySpreadConstraints": [spread]}))
            .into_workload("Deployment");
        let plan = plan_for(&[workload.spec(json!({"replicas": replicas}))]);
        plan.stranded
            .into_iter()
            .map(|item| item.finding)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        stranded(4, "Ignore"),
        [Finding::Crowded {
            most: 2,
            replicas: 4,
            key: HOSTNAME.to_owned()
        }]
    );
    assert_eq!([stranded(2, "Ignore"), stranded(4, "Honor")], [[], []]);
}

#[test]
fn a_pod_is_judged_by_its_template_with_what_other_admission_gave_it() {
    let gpu = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    let mut fixture = Fixture::dedicated(json!({}), &[]);
    fixture.put(ready_node("shared").with(gpu));
    let workload = pod("lab", "w")
        .into_workload("ReplicaSet")
        .with(json!({"metadata": {"uid": "w"}}));
    let owner = json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": "w", "uid": "w", "controller": true}]}});
    let in_pool = json!({"nodeSelectorTerms": [{"matchExpressions": [one_of("node-restriction.kubernetes.io/condo-pool", &["lab.gpus"])]}]});
    let live = pod("lab", "w-1").with(owner).node_name("a").spec(json!({
        "tolerations": [exists("gpu"), equal(POOL_TAINT, "lab.gpus")],
        "affinity": {"nodeAffinity": {REQUIRED: in_pool}},
    }));
    let mut draft = Draft::new(fixture.world, fixture.now);
    draft.submit_grant(
        "grant",
        Rule::decode(&grant("g", &["a"], &["other"]).to_string()).unwrap(),
    );
    let mut survey = draft.settle();
    survey.existing_workload("ReplicaSet", &workload);
    survey.existing_pod(&live.to_string()).unwrap();
    let plan = survey.finish(&Writers::default(), &Visibility::default());
    assert_eq!((plan.nodes.len(), plan.stranded.len()), (1, 0));
}

#[test]
fn a_workload_that_has_no_pod_is_stranded_unless_it_has_ended_or_had_no_node() {
    let tied = |name, node| pod("guest", name).on(node);
    let ended = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let plan = plan_for(&[
        tied("nightly", "a").into_workload("CronJob"),
        tied("elsewhere", "b").into_workload("CronJob"),
        tied("nowhere", "z").into_workload("CronJob"),
        tied("ended", "a").into_workload("Job").with(ended),
        pod("lab", "own").on("a").into_workload("Job"),
    ]);
    assert_eq!(
        json!(plan.stranded),
        json!([{"object": "CronJob/guest/nightly", "message": "no node would take its next pod"}])
    );
}

#[test]
fn replicas_that_cannot_share_a_node_are_stranded_when_too_few_nodes_are_left() {
    let term = json!({"topologyKey": HOSTNAME, "labelSelector": {}});
    for apart in [
        pod("guest", "web").spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})),
        pod("guest", "web").container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]})),
        (pod("guest", "web").spec(json!({"hostNetwork": true})))
            .container(json!({"ports": [{"containerPort": 80}]})),
    ] {
        let stranded = |replicas: u32| {
            let workload = apart.clone().into_workload("Deployment");
            let items = plan_for(&[workload.spec(json!({"replicas": replicas}))]).stranded;
            items
                .into_iter()
                .map(|item| item.finding)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            stranded(3),
            [Finding::TooFewNodes {
                most: 2,
                replicas: 3
            }]
        );
        assert_eq!(stranded(2), []);
    }
}

#[test]
fn a_member_that_is_taken_off_the_list_is_stranded_though_no_node_changes() {
    let member = pod("student", "nightly").on("a").into_workload("CronJob");
    let joined = json!({"metadata": {"labels": {"kubecondo.io/pool": "lab.gpus"}}});
    let mut fixture = Fixture::dedicated(json!({"memberNamespaces": ["student"]}), &[]);
    fixture.put(object("v1", "Namespace", "", "student").with(joined));
    let mut draft = Draft::new(fixture.world, fixture.now);
    draft.submit_pool(
        "pool",
        Rule::decode(&pool("lab", "gpus").to_string()).unwrap(),
    );
    let mut survey = draft.settle();
    survey.existing_workload("CronJob", &member);
    let plan = survey.finish(&Writers::default(), &Visibility::default());
    assert_eq!((plan.nodes.len(), plan.stranded.len()), (0, 1));
}

#[test]
fn another_groups_daemon_set_is_told_to_leave_and_not_to_tolerate() {
    let set = pod("other", "d").into_workload("DaemonSet");
    let mut fixture = Fixture::new([ready_node("a"), pool("other", "gpus"), set.clone()]);
    fixture.put(daemon_pod(pod("other", "d-1"), fixture.get(&set), "a"));
    let mut draft = Draft::new(fixture.world, fixture.now);
    draft.submit_grant(
        "grant",
        Rule::decode(&grant("g", &["a"], &["lab"]).to_string()).unwrap(),
    );
    let strict = pool("lab", "gpus").spec(json!({"effect": "NoExecute"}));
    draft.submit_pool("pool", Rule::decode(&strict.to_string()).unwrap());
    assert_eq!(
        json!(
            draft
                .settle()
                .finish(&Writers::default(), &Visibility::default())
                .kept_off
        ),
        json!([{"object": "DaemonSet/other/d", "nodes": [], "tolerations": [], "blocksNoExecute": true, "mustLeave": ["a"]}])
    );
}

#[test]
fn replicas_are_not_stranded_if_they_overflow_gain_nodes_or_repel_only_others() {
    let apart = |pod: Value, more: Value| {
        let term = json!({"topologyKey": HOSTNAME, "labelSelector": {}}).with(more);
        let pod = pod.spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}));
        pod.into_workload("Deployment").spec(json!({"replicas": 3}))
    };
    let in_pool =
        json!({"nodeSelector": {"node-restriction.kubernetes.io/condo-pool": "lab.gpus"}});
    for workload in [
        apart(
            pod("lab", "p").label("kubecondo.io/affinity", "overflow"),
            json!({}),
        ),
        apart(pod("lab", "p").spec(in_pool), json!({})),
        apart(pod("guest", "p"), json!({"mismatchLabelKeys": ["tenant"]})),
        apart(
            pod("guest", "p"),
            json!({"namespaceSelector": {"matchLabels": {"team": "red"}}}),
        ),
    ] {
        assert_eq!(
            json!(plan_for(std::slice::from_ref(&workload)).stranded),
            json!([]),
            "{workload}"
        );
    }
}

#[test]
fn a_name_that_begins_like_a_formula_stays_text_in_a_sheet() {
    use kube_condo::view::{
        report::{Dimension, Row},
        sheet::Sheet,
    };
    let rows = vec![Row {
        name: "=chem".to_owned(),
        gpu_hours_borrowed: 2.0,
        ..Row::default()
    }];
    let sheet = Sheet {
        period: "2030-01"
            .parse::<kube_condo::model::Month>()
            .unwrap()
            .into(),
        by: Dimension::Group,
        rows,
    };
    assert!(sheet.csv().unwrap().contains("\n'=chem,0.000,2.000,"));
}

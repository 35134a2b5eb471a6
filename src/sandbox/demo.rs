//! The story of one machine. Every step is checked against what the cluster answers.

use std::time::{Duration, Instant};

use anyhow::ensure;
use console::style;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Options, Sandbox, condition, demo_borrow, demo_queue,
    stage::{
        ADMIN, LABMATE, RESEARCHER, Stage, check, heading, node, pod, prompt, quote, runs, submit,
    },
    text,
};
use crate::{
    api::keys::{EVICT_AT_ANNOTATION, SPOT_PRIORITY_CLASS},
    cluster::resource::{DEPARTURE_REPORTS, GRANTS, NODES, PODS, POOLS, QUOTAS},
};

const GUEST: &str = "guest";
const GPU_QUOTA: &str = "requests.nvidia.com/gpu";

const GRANT: &str = "\
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata: {name: vision}
spec: {nodeNames: [gpu-1], namespaces: [vision]}";

const POOL: &str = "\
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata: {name: gpus, namespace: vision}
spec: {placement: {affinity: Overflow}}";

pub async fn play(mut options: Options) -> anyhow::Result<Sandbox> {
    // Three of the recommended values. The user's own come later, and so win.
    let recommended = [
        "ownerClasses.enabled=true",
        "queue.enabled=true",
        "viewer.enabled=true",
    ];
    options.values.splice(..0, recommended.map(str::to_owned));
    options.versions.fetch()?;
    let (began, spinner) = (Instant::now(), ProgressBar::new_spinner());
    spinner.set_message(
        "Starting etcd, the API server, the scheduler, the controller manager and Condo",
    );
    spinner.enable_steady_tick(Duration::from_millis(100));
    let sandbox = Sandbox::start(options).await;
    spinner.finish_and_clear();
    let sandbox = sandbox?;
    let (version, took) = (sandbox.client.version().await?, began.elapsed().as_secs());
    println!(
        "{} on Kubernetes {version}, up in {took} s. Only the kubelets are simulated.",
        style("Condo").bold()
    );
    let stage = Stage { sandbox: &sandbox };
    prepare(&stage).await?;
    dedicate(&stage).await?;
    lend(&stage).await?;
    overflow(&stage).await?;
    refuse_thief(&stage).await?;
    take_back(&stage).await?;
    demo_queue::play(&stage, 9).await?;
    demo_borrow::play(&stage, 11).await?;
    measure(&stage).await?;
    println!("\nDone in {} s.", began.elapsed().as_secs());
    Ok(sandbox)
}

fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}

async fn prepare(stage: &Stage<'_>) -> anyhow::Result<()> {
    let mut items = vec![node("gpu-1", 4), node("shared-1", 2)];
    for (namespace, user) in [("vision", RESEARCHER), ("chemistry", GUEST)] {
        let users = [user]
            .into_iter()
            .chain((user == RESEARCHER).then_some(LABMATE));
        items.push(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        );
        items.push(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"name": user, "namespace": namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
            "subjects": users.map(|name| json!({"kind": "User", "name": name})).collect::<Value>(),
        }));
    }
    let mut bystander = pod("chemistry", "notebook", 0);
    bystander["spec"]["nodeName"] = "gpu-1".into();
    items.push(bystander);
    items.push(json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "shared", "namespace": "vision"},
        "spec": {"hard": {GPU_QUOTA: 2}},
    }));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let (created, output) = stage.run(ADMIN, "create -f -", &list.to_string()).await?;
    ensure!(created, "cannot prepare the cluster: {output}");
    stage.until(PODS.at("chemistry", "notebook"), runs).await?;
    stage
        .until(NODES.named("gpu-1"), |node| {
            node["spec"]["taints"].is_null()
        })
        .await?;
    println!(
        "The vision lab has brought gpu-1, with 4 GPUs. Chemistry's notebook already runs on it.\nThe site has 2 shared GPUs, and the lab a quota of 2."
    );
    Ok(())
}

async fn dedicate(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(
        1,
        "An admin grants the node to the lab, and limits its quota to the shared nodes",
    );
    submit(stage, ADMIN, GRANT, GRANT).await?;
    stage
        .until(GRANTS.named("vision"), |grant| is_true(grant, "Ready"))
        .await?;
    stage.kubectl(ADMIN, "condo quota -A --apply").await?;

    heading(
        2,
        "A researcher, who has rights in one namespace only, claims it",
    );
    submit(stage, RESEARCHER, POOL, POOL).await?;
    stage
        .until(POOLS.at("vision", "gpus"), |pool| {
            is_true(pool, "Ready") && is_true(pool, "TiersAvailable")
        })
        .await?;
    stage.kubectl(RESEARCHER, "get dnp -n vision").await?;
    let nodes = stage.kubectl(ADMIN, "get nodes -o custom-columns=NAME:.metadata.name,TAINT:.spec.taints[0].key,VALUE:.spec.taints[0].value").await?;
    check(
        nodes.contains("vision.gpus"),
        "gpu-1 is tainted for the pool vision.gpus",
    )?;

    heading(3, "A regular pod is kept off");
    submit(
        stage,
        GUEST,
        &pod("chemistry", "regular", 4).to_string(),
        "Pod chemistry/regular, 4 GPUs",
    )
    .await?;
    let is_refused = |pod: &Value| {
        condition(pod, "PodScheduled").is_some_and(|condition| condition["status"] == "False")
    };
    let regular = stage
        .until(PODS.at("chemistry", "regular"), is_refused)
        .await?;
    let why = stage
        .kubectl(ADMIN, "condo explain regular -n chemistry")
        .await?;
    check(
        regular["spec"]["nodeName"].is_null() && why.contains("fits on 0 of 2"),
        "it stays Pending, although 4 GPUs are idle",
    )
}

async fn lend(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(4, "A spot pod borrows the idle GPUs");
    let mut spot = pod("chemistry", "borrower", 4);
    spot["metadata"]["labels"] = json!({"kubecondo.io/spot": "true"});
    submit(
        stage,
        GUEST,
        &spot.to_string(),
        "Pod chemistry/borrower, 4 GPUs\nlabels: {kubecondo.io/spot: \"true\"}",
    )
    .await?;
    let spot = stage.until(PODS.at("chemistry", "borrower"), runs).await?;
    stage
        .until(POOLS.at("vision", "gpus"), |pool| {
            pool["status"]["usage"]["resources"]["nvidia.com/gpu"]["spot"] == 4.0
        })
        .await?;
    stage.kubectl(RESEARCHER, "condo status -n vision").await?;
    let is_guest = spot["spec"]["nodeName"] == "gpu-1"
        && spot["spec"]["priorityClassName"] == SPOT_PRIORITY_CLASS;
    check(is_guest, "it runs on gpu-1, at low priority")?;

    heading(5, "The owner arrives, with an ordinary pod");
    submit(
        stage,
        RESEARCHER,
        &pod("vision", "training", 4).to_string(),
        "Pod vision/training, 4 GPUs",
    )
    .await?;
    let owner = stage.until(PODS.at("vision", "training"), runs).await?;
    stage
        .until(PODS.at("chemistry", "borrower"), Value::is_null)
        .await?;
    stage
        .until(DEPARTURE_REPORTS.at("chemistry", "condo"), Value::is_object)
        .await?;
    let events = stage.kubectl(GUEST, "get events -n chemistry --field-selector=reason=Evicted -o custom-columns=POD:.involvedObject.name,EVENT:.message").await?;
    check(
        owner["spec"]["nodeName"] == "gpu-1" && events.contains("borrower"),
        "the guest has left, and the owner runs on gpu-1",
    )
}

async fn overflow(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(
        6,
        "The lab's machine is full, so its next pod overflows to a shared node",
    );
    submit(
        stage,
        RESEARCHER,
        &pod("vision", "evaluation", 2).to_string(),
        "Pod vision/evaluation, 2 GPUs",
    )
    .await?;
    let second = stage.until(PODS.at("vision", "evaluation"), runs).await?;
    let columns = r"POD:.metadata.name,NODE:.spec.nodeName,PLACEMENT:.metadata.annotations.kubecondo\.io/placement,CLASS:.spec.priorityClassName";
    stage
        .kubectl(
            RESEARCHER,
            &format!("get pods -n vision -o custom-columns={columns}"),
        )
        .await?;
    stage.kubectl(RESEARCHER, "get quota -n vision").await?;
    let quota = stage
        .until(QUOTAS.at("vision", "condo-remainder-shared"), |_| true)
        .await?;
    check(
        second["spec"]["nodeName"] == "shared-1" && quota["spec"]["hard"][GPU_QUOTA] == "0",
        "the lab uses 6 GPUs, and only the 2 shared ones are taken off what remains of its quota",
    )
}

async fn refuse_thief(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(7, "A stolen toleration is refused");
    let mut thief = pod("chemistry", "thief", 1);
    thief["spec"]["tolerations"] = json!([{"key": "kubecondo.io/pool", "value": "vision.gpus"}]);
    let gist = "Pod chemistry/thief\ntolerations: [{key: kubecondo.io/pool, value: vision.gpus}]";
    let (admitted, answer) = stage.apply(GUEST, &thief.to_string(), gist).await?;
    check(
        !admitted && answer.contains("has no right to"),
        "the pod was never created",
    )
}

async fn take_back(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(
        8,
        "The lab wants the whole machine, and gives 5 seconds' notice",
    );
    let patch = r#"{"spec":{"effect":"NoExecute","eviction":{"tolerationSeconds":5}}}"#;
    stage
        .kubectl(
            RESEARCHER,
            &format!("patch dnp gpus -n vision --type=merge -p {patch}"),
        )
        .await?;
    let notebook = PODS.at("chemistry", "notebook");
    let noticed = stage
        .until(notebook, |pod| {
            pod["metadata"]["annotations"][EVICT_AT_ANNOTATION].is_string()
        })
        .await?;
    let deadline: Timestamp =
        text(&noticed["metadata"]["annotations"][EVICT_AT_ANNOTATION]).parse()?;
    let watch = async {
        stage
            .until(notebook, |pod| {
                pod.is_null() || !pod["metadata"]["deletionTimestamp"].is_null()
            })
            .await?;
        anyhow::Ok(Timestamp::now().duration_since(deadline).as_secs_f64())
    };
    let show = stage.kubectl(GUEST, "get events -n chemistry --field-selector=reason=EvictionNotice -o custom-columns=POD:.involvedObject.name,EVENT:.message");
    let (late, _) = tokio::try_join!(watch, show)?;
    check(
        (0.0..=2.0).contains(&late),
        &format!("the notebook left {late:.2} s after its deadline"),
    )?;
    stage
        .until(POOLS.at("vision", "gpus"), |pool| is_true(pool, "Drained"))
        .await?;
    let owner = stage.until(PODS.at("vision", "training"), |_| true).await?;
    check(
        runs(&owner) && owner["metadata"]["deletionTimestamp"].is_null(),
        "NoExecute stands, and the owner's pod still runs",
    )
}

async fn measure(stage: &Stage<'_>) -> anyhow::Result<()> {
    heading(
        12,
        "The guest can learn why its pods died, and Prometheus who lent and who borrowed",
    );
    stage
        .until(DEPARTURE_REPORTS.at("chemistry", "condo"), |report| {
            report["spec"]["departures"][1].is_object()
        })
        .await?;
    stage.kubectl(GUEST, "condo history -n chemistry").await?;
    prompt(
        ADMIN,
        &format!("curl {}   # an excerpt", stage.sandbox.metrics_url()),
    );
    let metrics = stage.sandbox.metrics().await?;
    let is_telling = |line: &&str| {
        let counts = ["condo_pool_nodes", "condo_preemptions", "condo_evictions"]
            .iter()
            .any(|name| line.starts_with(name));
        !line.ends_with(" 0")
            && (counts || (line.starts_with("condo_resource_seconds") && line.contains("/gpu")))
    };
    let excerpt: Vec<_> = metrics.lines().filter(is_telling).collect();
    quote(&excerpt.join("\n"));
    let is_one = |name| {
        excerpt
            .iter()
            .any(|line| line.contains(name) && line.ends_with(" 1"))
    };
    check(
        is_one("condo_preemptions") && is_one("Dedicated"),
        "the guest that gave way and the notebook that was evicted were counted",
    )
}

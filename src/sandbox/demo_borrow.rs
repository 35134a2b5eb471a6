//! The part of the demo in which a lab's job spills onto another's idle machine, and gives it back.

use anyhow::ensure;
use serde_json::{Value, json};

use super::stage::{ADMIN, RESEARCHER, Stage, check, heading, node, pod, runs, submit};
use crate::{
    api::API_VERSION,
    cluster::resource::{DEPARTURE_REPORTS, PODS, POOLS},
    model::json::items,
};

const NEIGHBOUR: &str = "physicist";

/// The lab's machine is full with two workers.
pub async fn play(stage: &Stage<'_>, number: u8) -> anyhow::Result<()> {
    heading(
        number,
        "The lab's machine is full, so its job borrows another lab's, and gives it back",
    );
    bring_machine(stage).await?;
    let run = "condo run spill -n vision --image busybox:1.37 --gpus 4 --borrow -- sleep 3600";
    stage.kubectl(RESEARCHER, run).await?;
    let away = spill_runs_on(stage, "gpu-2").await?;
    check(
        away["metadata"]["annotations"]["kubecondo.io/placement"] == "borrowed",
        "it runs on gpu-2, which the physics lab was not using",
    )?;

    submit(
        stage,
        NEIGHBOUR,
        &pod("physics", "simulation", 4).to_string(),
        "Pod physics/simulation, 4 GPUs",
    )
    .await?;
    let owner = stage.until(PODS.at("physics", "simulation"), runs).await?;
    let is_on_record = |report: &Value| report["spec"]["departures"][0]["workload"] == "Job/spill";
    stage
        .until(DEPARTURE_REPORTS.at("vision", "condo"), is_on_record)
        .await?;
    stage
        .kubectl(RESEARCHER, "condo history job/spill -n vision")
        .await?;
    check(
        owner["spec"]["nodeName"] == "gpu-2",
        "physics has its machine back",
    )?;

    stage
        .kubectl(RESEARCHER, "delete pod worker-0 worker-1 -n vision")
        .await?;
    let home = spill_runs_on(stage, "gpu-1").await?;
    check(
        home["metadata"]["annotations"]["kubecondo.io/placement"] == "pool",
        "the Job has carried on, as an owner on the lab's own machine",
    )
}

async fn spill_runs_on(stage: &Stage<'_>, node: &str) -> anyhow::Result<Value> {
    let pods = PODS
        .within("vision")
        .labelled("batch.kubernetes.io/job-name=spill");
    stage
        .until_any(pods, |pod| runs(pod) && pod["spec"]["nodeName"] == node)
        .await
}

async fn bring_machine(stage: &Stage<'_>) -> anyhow::Result<()> {
    // It has waited since the start, and would take the new node before the grant does.
    stage
        .run(ADMIN, "delete pod regular -n chemistry", "")
        .await?;
    let objects = [
        node("gpu-2", 4),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "physics"}}),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"name": NEIGHBOUR, "namespace": "physics"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"kind": "User", "name": NEIGHBOUR}],
        }),
        json!({"apiVersion": API_VERSION, "kind": "NodeGrant", "metadata": {"name": "physics"}, "spec": {"nodeNames": ["gpu-2"], "namespaces": ["physics"]}}),
        json!({"apiVersion": API_VERSION, "kind": "DedicatedNodePool", "metadata": {"name": "gpus", "namespace": "physics"}, "spec": {}}),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let (created, output) = stage.run(ADMIN, "create -f -", &list.to_string()).await?;
    ensure!(created, "cannot add the second lab: {output}");
    let is_ready = |pool: &Value| {
        pool["status"]["readyNodeCount"] == 1
            && items(&pool["status"]["conditions"])
                .any(|one| one["type"] == "Ready" && one["status"] == "True")
    };
    stage.until(POOLS.at("physics", "gpus"), is_ready).await?;
    println!("   The physics lab has brought gpu-2, with 4 GPUs, and runs nothing on it.");
    Ok(())
}

//! The part of the demo in which the lab's own people wait for its machine.

use serde_json::{Value, json};

use super::stage::{LABMATE, RESEARCHER, Stage, check, heading, pod, runs, submit};
use crate::{
    api::keys::{AFFINITY_LABEL, GANG_LABEL, GANG_SIZE_LABEL},
    cluster::resource::{PODS, QUEUE_REPORTS},
    model::json::items,
};

/// The lab's machine and its quota are full. `number` is that of the first of two steps.
pub async fn play(stage: &Stage<'_>, number: u8) -> anyhow::Result<()> {
    pass_a_flood(stage, number).await?;
    start_a_gang(stage, number + 1).await
}

async fn show_line(stage: &Stage<'_>, pods: usize) -> anyhow::Result<Value> {
    let report = (stage.until(QUEUE_REPORTS.at("vision", "vision.gpus"), |report| {
        report["spec"]["pods"] == pods
    }))
    .await?;
    stage.kubectl(LABMATE, "condo queue -n vision").await?;
    Ok(report)
}

async fn pass_a_flood(stage: &Stage<'_>, number: u8) -> anyhow::Result<()> {
    heading(
        number,
        "One person floods the queue, and a labmate who comes later goes first",
    );
    let mut template = json!({"metadata": {"labels": {AFFINITY_LABEL: "required"}}, "spec": pod("vision", "", 1)["spec"]});
    template["spec"]["restartPolicy"] = "Never".into();
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "sweep", "namespace": "vision"},
        "spec": {"parallelism": 50, "completions": 50, "template": template},
    });
    submit(
        stage,
        RESEARCHER,
        &job.to_string(),
        "Job vision/sweep, 50 pods of 1 GPU",
    )
    .await?;
    submit(
        stage,
        LABMATE,
        &pod("vision", "thesis", 1).to_string(),
        "Pod vision/thesis, 1 GPU",
    )
    .await?;
    let report = show_line(stage, 51).await?;
    stage
        .kubectl(RESEARCHER, "delete pod training -n vision")
        .await?;
    let thesis = stage.until(PODS.at("vision", "thesis"), runs).await?;
    check(
        report["spec"]["entries"][0]["user"] == LABMATE && thesis["spec"]["nodeName"] == "gpu-1",
        "the labmate has had less of the machine, and so was first in line",
    )
}

async fn start_a_gang(stage: &Stage<'_>, number: u8) -> anyhow::Result<()> {
    heading(number, "A gang starts whole, or not at all");
    stage
        .kubectl(
            RESEARCHER,
            "delete job sweep -n vision --cascade=foreground",
        )
        .await?;
    let names = ["worker-0", "worker-1"];
    let workers = names.map(|name| {
        let mut worker = pod("vision", name, 2);
        worker["metadata"]["labels"] = json!({GANG_LABEL: "training", GANG_SIZE_LABEL: "2"});
        worker
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": workers});
    let gist = "Pods vision/worker-0 and worker-1, 2 GPUs each\nlabels: {kubecondo.io/gang: training, kubecondo.io/gang-size: \"2\"}";
    submit(stage, RESEARCHER, &list.to_string(), gist).await?;
    let report = show_line(stage, 2).await?;
    let is_one_entry = items(&report["spec"]["entries"])
        .map(|entry| &entry["workload"])
        .eq(["Gang/training"]);
    check(
        is_one_entry,
        "3 GPUs are free, and neither worker takes them",
    )?;
    stage
        .kubectl(LABMATE, "delete pod thesis -n vision")
        .await?;
    let mut nodes = Vec::new();
    for name in names {
        nodes.push(stage.until(PODS.at("vision", name), runs).await?["spec"]["nodeName"].take());
    }
    check(
        nodes == ["gpu-1"; 2],
        "now that there is room for both, both run on gpu-1",
    )
}

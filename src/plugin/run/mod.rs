//! `kubectl condo run`

mod syntax;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::StatusCode;
use itertools::Itertools;
use jiff::SignedDuration;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{
    connection::Connection,
    output::{count, print, printable},
    queue::standing_of,
    session::Session,
    writer::Writer,
};
use crate::{
    api::{CapacityReport, keys::SPOT_LABEL},
    model::{
        Earnings, Gang, Place, Pod, gpu,
        resource::{JOBS, PODS, SERVICES},
        text::list,
    },
    view::job::{Job, Shape, Standing},
};

/// How often, and how long apart, it looks whether the pods have started.
const LOOKS: usize = 20;
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo run train --image pytorch/pytorch --gpus 1 --borrow -- python train.py
  kubectl condo run sweep --image my/image --array 0-99%10 --time 4h --volume data:/data --spot -- ./task.sh
  kubectl condo run ddp --image pytorch/pytorch --nodes 2 --gpus 8 --model H100 -- torchrun train.py
  kubectl condo run test --image busybox --dry-run -o yaml -- echo hello")]
pub struct Arguments {
    /// The Job's name
    #[arg(value_parser = syntax::name)]
    name: String,
    /// The container image
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: String,
    /// GPUs for each pod
    #[arg(long, default_value_t = 0)]
    gpus: u32,
    /// The resource that --gpus asks for
    #[arg(long, value_name = "NAME", default_value = "nvidia.com/gpu")]
    gpu_resource: String,
    /// Cores for each pod [default: 1]
    #[arg(long, value_parser = syntax::cpus)]
    cpus: Option<String>,
    /// Memory for each pod [default: 4Gi]
    #[arg(long, value_parser = syntax::memory)]
    memory: Option<String>,
    /// A GPU model, or a word of its name such as H100
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// How long each pod may run, such as 4h or 4:00:00
    #[arg(long, value_name = "DURATION", value_parser = syntax::time)]
    time: Option<SignedDuration>,
    /// Tasks, and how many run at once (by default up to 1000); each has its number in JOB_COMPLETION_INDEX
    #[arg(long, value_name = "0-LAST[%LIMIT]", value_parser = syntax::array, conflicts_with = "nodes")]
    #[expect(clippy::doc_markdown, reason = "this is the flag's help")]
    array: Option<Shape>,
    /// Pods that start together, and get the variables that torchrun reads
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<u32>::new().range(1..=Gang::MAX_SIZE as u64))]
    nodes: Option<u32>,
    /// A claim to mount; may be repeated
    #[arg(long = "volume", value_name = "CLAIM:PATH", value_parser = syntax::volume)]
    volumes: Vec<(String, String)>,
    /// Run on your own pool, or else as a guest wherever there is room
    #[arg(long, conflicts_with = "spot")]
    borrow: bool,
    /// Run only as a guest
    #[arg(long)]
    spot: bool,
    #[command(flatten)]
    writer: Writer,
    /// The program and its arguments, which no shell reads [default: the image's own]
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let (writer, model) = (arguments.writer, arguments.model.clone());
    let mut job = arguments.into_job(connection.namespace())?;
    let session = writer
        .has_cluster()
        .then(|| connection.open())
        .transpose()?;
    if let Some(model) = &model {
        job.models = Some(models(session.as_ref(), model).await?);
    }
    let Some(session) = session else {
        return report(writer, &job);
    };
    job.grace_seconds = longest_grace(&session, &job)
        .await
        .unwrap_or(job.grace_seconds);
    let uid = create(&session, writer, &job).await?;
    report(writer, &job)?;
    if !writer.is_dry() && writer.output.output.is_none() {
        print(&whereabouts(&session, &job, &uid).await?)?;
    }
    Ok(())
}

impl Arguments {
    fn into_job(self, namespace: String) -> anyhow::Result<Job> {
        ensure!(
            self.nodes.is_none() || self.name.starts_with(char::is_alphabetic),
            "with --nodes the name is a Service's too, so it has to begin with a letter"
        );
        let usual = Job::default();
        Ok(Job {
            name: Some(self.name),
            namespace: Some(namespace),
            image: self.image,
            command: self.command,
            standing: match (self.borrow, self.spot) {
                (true, _) => Standing::Borrow,
                (_, true) => Standing::Spot,
                _ => Standing::Usual,
            },
            shape: self
                .nodes
                .map(|pods| Shape::Gang { pods })
                .or(self.array)
                .unwrap_or(usual.shape),
            cpus: self.cpus.unwrap_or(usual.cpus),
            memory: self.memory.unwrap_or(usual.memory),
            // Sites taint their GPU nodes with this key, to keep pods with no GPU off.
            tolerated: Vec::from_iter((self.gpus > 0).then(|| (self.gpu_resource.clone(), None))),
            gpus: (self.gpus > 0).then_some((self.gpu_resource, self.gpus)),
            seconds: self.time.map(|time| time.as_secs()),
            volumes: self.volumes,
            ..usual
        })
    }
}

/// The node label, and the site's models that have these words in their name. Without the viewer role, the name has to be exact.
async fn models(session: Option<&Session>, wanted: &str) -> anyhow::Result<(String, Vec<String>)> {
    let report = match session {
        Some(session) => session
            .client
            .get::<CapacityReport>(Earnings::TARGET)
            .await
            .ok()
            .flatten(),
        None => None,
    };
    let Some(report) = report else {
        let label = gpu::MODEL_LABELS[0].to_owned();
        eprintln!(
            "Note: the site's models were not looked up, so --model has to be the exact value of the node label {label}."
        );
        return Ok((label, vec![wanted.to_owned()]));
    };
    let known = (report.spec.offers.into_iter())
        .filter_map(|offer| Some((offer.model_label?, offer.model)))
        .sorted()
        .dedup()
        .collect_vec();

    let matching = (known
        .iter()
        .filter(|(_, model)| gpu::is_meant(model, wanted)))
    .cloned();
    let names = || printable(&list(known.iter().map(|(_, model)| model)));
    match matching.into_group_map().into_iter().at_most_one() {
        Ok(Some(found)) => Ok(found),
        _ if known.is_empty() => {
            bail!("no node has a label that names its GPU model; leave --model out")
        }
        Ok(None) => bail!(
            "no node has a GPU model like {wanted:?}; the site has {}",
            names()
        ),
        Err(_) => bail!(
            "{wanted:?} matches the GPUs of several makers; choose one of {}",
            names()
        ),
    }
}

/// Admission cuts a spot pod's grace period to the site's limit, so a dry run tells that with no further rights.
async fn longest_grace(session: &Session, job: &Job) -> Option<u32> {
    let container = json!({"name": "main", "image": job.image, "resources": {"limits": {"cpu": job.cpus, "memory": job.memory}}});
    let probe = json!({
        "metadata": {"generateName": "probe-", "labels": {SPOT_LABEL: "true"}},
        "spec": {"terminationGracePeriodSeconds": u32::MAX, "containers": [container]},
    });
    let client = session.client.with_warnings(|_| ()).dry_run();
    let pod = client
        .create::<Value>(PODS.within(&session.namespace), &probe)
        .await
        .ok()?;
    u32::try_from(pod["spec"]["terminationGracePeriodSeconds"].as_u64()?)
        .ok()
        .filter(|seconds| *seconds < u32::MAX)
}

/// Returns the Job's UID. The Service belongs to the Job, and goes with it.
async fn create(session: &Session, writer: Writer, job: &Job) -> anyhow::Result<String> {
    let (client, namespace, name) = (
        writer.client(session),
        &session.namespace,
        job.name.as_deref().unwrap_or_default(),
    );
    let stored = match client
        .create::<Value>(JOBS.within(namespace), &job.manifest())
        .await
    {
        Err(error) if error.is(StatusCode::CONFLICT) => bail!(
            "there is a Job {name} already; choose another name, or run: kubectl delete job {name} -n {namespace}"
        ),
        stored => stored?,
    };
    let uid = stored["metadata"]["uid"].as_str().unwrap_or_default();
    if let Some(mut service) = job.service() {
        service["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid}]);
        let created = client
            .create::<Value>(SERVICES.within(namespace), &service)
            .await;
        if created.is_err() && !writer.is_dry() {
            client
                .delete(JOBS.at(namespace, name), &DeleteParams::background())
                .await?;
        }
        created.context(
            "its pods need a Service of the same name, so the Job is not run; choose another name",
        )?;
    }
    Ok(uid.to_owned())
}

fn report(writer: Writer, job: &Job) -> anyhow::Result<()> {
    let objects = match job.service() {
        Some(service) => {
            json!({"apiVersion": "v1", "kind": "List", "items": [job.manifest(), service]})
        }
        None => job.manifest(),
    };
    let (name, suffix) = (
        job.name.as_deref().unwrap_or_default(),
        if writer.is_dry() { " (dry run)" } else { "" },
    );
    writer
        .output
        .show(&objects, || format!("job.batch/{name} created{suffix}\n"))
}

/// Where the Job stands, once its first pods have a node or a place in line.
async fn whereabouts(session: &Session, job: &Job, uid: &str) -> anyhow::Result<String> {
    let (namespace, name) = (&session.namespace, job.name.as_deref().unwrap_or_default());
    let (Shape::Array {
        at_once: wanted, ..
    }
    | Shape::Gang { pods: wanted }) = job.shape;
    let (selector, mut lines) = (
        format!("batch.kubernetes.io/controller-uid={uid}"),
        Vec::new(),
    );
    for _ in 0..LOOKS {
        tokio::time::sleep(PAUSE).await;
        let pods: Vec<Pod> = session
            .client
            .list(PODS.within(namespace).labelled(&selector))
            .await?;
        let (bound, waiting): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| pod.node.is_some());
        let role = |pod: &Pod| match pod.place {
            Some(Place::Pool) => "on your pool",
            _ if pod.spec.spot_class => "as a guest",
            Some(_) => "on a shared node",
            None => "",
        };
        let started = bound
            .into_iter()
            .into_group_map_by(|pod| role(pod))
            .into_iter()
            .sorted_by_key(|(role, _)| *role);
        lines = started
            .map(|(role, pods)| {
                let nodes = list(pods.iter().flat_map(|pod| &pod.node).sorted().dedup());
                format!(
                    "{}: {nodes}",
                    format!("{} started {role}", count(pods.len(), "pod")).trim_end()
                )
            })
            .collect();
        let mut is_known = waiting.is_empty();
        if let Some(pod) = waiting.first() {
            let standing = standing_of(session, pod).await;
            let place = standing.entry.map(|entry| {
                format!(
                    "At place {} in the line {}: {}",
                    entry.position, standing.pool, entry.message
                )
            });
            let why = place.or(pod
                .scheduler_message()
                .filter(|_| !pod.is_queued())
                .map(str::to_owned));
            is_known = why.is_some();
            lines.push(format!(
                "{} waiting. {}",
                count(waiting.len(), "pod"),
                why.unwrap_or_default()
            ));
        }
        if is_known && pods.len() >= wanted as usize {
            break;
        }
    }
    if lines.is_empty() {
        lines.push(format!(
            "It has no pods yet. To see why: kubectl condo explain job/{name} -n {namespace}"
        ));
    }
    lines.push(format!(
        "To follow it: kubectl logs -f job/{name} -n {namespace}"
    ));
    Ok(lines
        .iter()
        .map(|line| printable(line.trim_end()) + "\n")
        .collect())
}

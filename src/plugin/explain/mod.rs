//! `kubectl condo explain`

mod render;
mod sight;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, ensure};
use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;
use serde_json::{Value, json};

use self::{render::render, sight::Question};
use super::{
    connection::Connection,
    files::{overlay, proposal},
    history,
    input::{Document, Reader},
    output::{Format, Output, print},
    queue,
    session::Session,
    syntax::dns_name,
};
use crate::{
    advice::{assume, preview::has_pods},
    cluster::unless,
    index::Kind,
    model::{
        Pod,
        json::items,
        resource::{PODS, QUOTAS, Resource, WORKLOADS},
    },
    policy::World,
};

const KINDS: [Kind; 4] = [Kind::PRIORITY_CLASS, Kind::GRANT, Kind::POOL, Kind::NODE];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo explain training-0 -n vision   # why is it Pending?
  kubectl condo explain -f job.yaml            # what would happen to it?
  kubectl condo explain job/sweep -o json")]
pub struct Arguments {
    /// A pod in the cluster, or a workload as KIND/NAME
    #[arg(required_unless_present = "filename", conflicts_with = "filename", value_parser = subject)]
    pod: Option<Named>,
    /// Pods and workloads that have not been applied: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Debug)]
enum Named {
    Pod(String),
    Workload(&'static str, Resource, String),
}

fn subject(text: &str) -> Result<Named, &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or(("pod", text));
    // kubectl prints `job.batch/sweep`.
    let word = kind.split('.').next().unwrap_or(kind).to_lowercase();
    let word = match &*word {
        "po" | "pod" | "pods" => return dns_name(name).map(Named::Pod),
        "cj" => "cronjob",
        "deploy" => "deployment",
        "ds" => "daemonset",
        "rs" => "replicaset",
        "sts" => "statefulset",
        other => other,
    };
    let known = (WORKLOADS.into_iter())
        .find(|(kind, resource)| kind.eq_ignore_ascii_case(word) || resource.plural == word);
    let (kind, resource) =
        known.ok_or("name a pod, or a workload such as job/NAME or deployment/NAME")?;
    Ok(Named::Workload(kind, resource, dns_name(name)?))
}

/// Whoever may create pods in a namespace may usually read its quotas.
async fn quotas(
    session: &Session,
    documents: &[Document],
    written: &[Document],
) -> anyhow::Result<Vec<ResourceQuota>> {
    let namespaces: BTreeSet<_> = documents.iter().map(Document::namespace).collect();
    let mut quotas: Vec<ResourceQuota> = Vec::new();
    for namespace in namespaces.into_iter().filter(|name| dns_name(name).is_ok()) {
        let listed = session.client.list(QUOTAS.within(namespace)).await;
        quotas.extend(unless(StatusCode::FORBIDDEN, listed)?.unwrap_or_default());
    }
    for document in written {
        let new: ResourceQuota = serde_json::from_value(document.value.clone())
            .map_err(|error| document.error("", error))?;
        let is_same = |old: &&mut ResourceQuota| {
            old.metadata.namespace == new.metadata.namespace
                && old.metadata.name == new.metadata.name
        };
        // An edited quota keeps its count of what is used.
        match quotas.iter_mut().find(is_same) {
            Some(old) => old.spec = new.spec,
            None => quotas.push(new),
        }
    }
    Ok(quotas)
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut documents = Reader::new(&connection.namespace()).read(&arguments.filename)?;
    // A pod often comes in one file with its namespace, its PriorityClass, or the template of its claim.
    let surroundings: Vec<_> = documents
        .extract_if(.., |document| {
            Kind::named(document.kind()).is_some_and(|kind| {
                kind.is_optional()
                    || [Kind::NAMESPACE, Kind::LIMIT_RANGE, Kind::PRIORITY_CLASS].contains(&kind)
            })
        })
        .collect();
    let written: Vec<_> =
        (documents.extract_if(.., |document| document.kind() == "ResourceQuota")).collect();
    documents.retain(|document| has_pods(document.kind()));
    ensure!(
        arguments.pod.is_some() || !documents.is_empty(),
        "the input holds no pod and no workload"
    );
    let mut session = connection.open()?;
    if let Some(first) = documents.first() {
        first.namespace().clone_into(&mut session.namespace);
    }
    let namespace = &session.namespace;
    let existing = match &arguments.pod {
        Some(Named::Workload(kind, resource, name)) => {
            let stored = session.client.get(resource.at(namespace, name)).await?;
            let stored = stored
                .with_context(|| format!("there is no {kind} {name} in namespace {namespace}"))?;
            documents.push(Document::stored(stored));
            None
        }
        Some(Named::Pod(name)) => {
            let pod = session.client.get(PODS.at(namespace, name)).await?;
            if pod.is_none() {
                let gone = history::departures(&session, Some(name))
                    .await
                    .unwrap_or_default();
                ensure!(
                    !gone.is_empty(),
                    "there is no pod {name} in namespace {namespace}"
                );
                return history::show(arguments.output, &gone[..1]);
            }
            pod
        }
        None => None,
    };
    let mut world = load(&mut session, existing.as_ref(), &documents, &surroundings).await?;
    let (now, mut standing) = (Timestamp::now(), None);
    if let Some(pod) = existing.as_ref().filter(|pod| pod.is_queued()) {
        standing = Some(queue::standing_of(&session, pod).await);
    }
    let mut question = Question {
        existing,
        proposals: Vec::new(),
        quotas: quotas(&session, &documents, &written).await?,
        now,
    };
    for document in &documents {
        question
            .proposals
            .push((document, session.proposal(document).await?));
    }
    let (subjects, sight) = question.look(&mut session, &mut world).await?;
    // Few may list namespaces, so that right is asked for only if some pod selects them.
    if subjects
        .iter()
        .any(|subject| subject.pod.selects_namespaces())
        || world.pods.repelling().any(|pod| pod.selects_namespaces())
    {
        session.load_into(&mut world, Kind::NAMESPACE).await?;
    }
    let mut needs_pods = false;
    for (index, subject) in subjects.into_iter().enumerate() {
        let mut explanation = subject.explain(&world, &sight, &session.visibility, now);
        explanation.queue = standing.take();
        needs_pods |= !explanation.missing_rights.sees_all(Kind::POD);
        if index > 0 {
            let is_yaml = arguments.output.output == Some(Format::Yaml);
            print(if is_yaml { "---\n" } else { "\n" })?;
        }
        (arguments.output).show(&json!(explanation), || render(&explanation))?;
    }
    if !needs_pods {
        session.visibility.waive(Kind::POD);
    }
    session.mention_missing_rights();
    Ok(())
}

/// All that bears on these pods, apart from other pods.
async fn load(
    session: &mut Session,
    existing: Option<&Pod>,
    documents: &[Document],
    surroundings: &[Document],
) -> anyhow::Result<World> {
    let (mut world, now) = (session.load(&KINDS).await?, Timestamp::now());
    let has_claims = existing.is_some_and(Pod::has_device_claims)
        || documents
            .iter()
            .any(|document| proposal(document, false).pod()["spec"]["resourceClaims"].is_array());
    session.load_devices(&mut world, has_claims).await?;
    if !has_claims {
        session.visibility.waive(Kind::CLAIM);
        session.visibility.waive(Kind::CLAIM_TEMPLATE);
    }
    let elsewhere = documents.iter().map(Document::namespace);
    session
        .load_surroundings(&mut world, elsewhere, &[Kind::NAMESPACE, Kind::LIMIT_RANGE])
        .await?;
    overlay(&mut world, surroundings)?;
    if !session.visibility.sees_all(Kind::NODE) {
        assume::nodes(&mut world, now);
    }
    let has_volumes = |pod: &Value| {
        items(&pod["spec"]["volumes"]).any(|one| one["persistentVolumeClaim"].is_object())
    };
    if existing.is_some_and(|pod| pod.spec.has_claims)
        || documents
            .iter()
            .any(|document| has_volumes(proposal(document, false).pod()))
    {
        session.load_into(&mut world, Kind::VOLUME).await?;
    }
    Ok(world)
}

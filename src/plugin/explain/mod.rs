//! `kubectl condo explain`

mod render;
mod sight;

use std::path::PathBuf;

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::{render::render, sight::Question};
use super::{
    files::{overlay, proposal},
    history,
    input::{Document, Reader},
    output::{Format, Output, print},
    session::{Connection, Session, dns_name},
};
use crate::{
    index::Kind,
    model::{Pod, resource::PODS},
    policy::World,
    view::{assume, preview::has_pods},
};

const KINDS: [Kind; 4] = [Kind::PRIORITY_CLASS, Kind::GRANT, Kind::POOL, Kind::NODE];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo explain training-0 -n vision   # why is it Pending?
  kubectl condo explain -f job.yaml            # what would happen to it?
  kubectl condo explain -f job.yaml -o json")]
pub struct Arguments {
    /// A pod in the cluster
    #[arg(required_unless_present = "filename", conflicts_with = "filename", value_parser = pod_name)]
    pod: Option<String>,
    /// Pods and workloads that have not been applied: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

fn pod_name(text: &str) -> Result<String, &'static str> {
    match text.split_once('/') {
        None => dns_name(text),
        Some(("pod" | "pods", name)) => dns_name(name),
        Some(_) => Err(
            "name a pod, or pipe a workload in: kubectl get KIND NAME -o yaml | kubectl condo explain -f -",
        ),
    }
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut documents = Reader::new(&connection.namespace().await).read(&arguments.filename)?;
    // A pod often comes in one file with its namespace, or the template of its claim.
    let surroundings: Vec<_> = documents
        .extract_if(.., |document| {
            Kind::named(document.kind()).is_some_and(|kind| {
                kind.is_optional() || [Kind::NAMESPACE, Kind::LIMIT_RANGE].contains(&kind)
            })
        })
        .collect();
    documents.retain(|document| has_pods(document.kind()));
    ensure!(
        arguments.pod.is_some() || !documents.is_empty(),
        "the input holds no pod and no workload"
    );
    let mut session = connection.open().await?;
    if let Some(first) = documents.first() {
        first.namespace().clone_into(&mut session.namespace);
    }
    let existing = match &arguments.pod {
        Some(name) => {
            let pod = session
                .client
                .get(PODS.at(&session.namespace, name))
                .await?;
            let namespace = &session.namespace;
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
    let (mut world, now) = (
        load(&mut session, existing.as_ref(), &documents, &surroundings).await?,
        Timestamp::now(),
    );
    let mut question = Question {
        existing,
        proposals: Vec::new(),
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
        let explanation = subject.explain(&world, &sight, &session.visibility, now);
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
    session.load_earnings(&mut world).await;
    overlay(&mut world, surroundings)?;
    if !session.visibility.sees_all(Kind::NODE) {
        assume::nodes(&mut world, now);
    }
    let has_volumes = |pod: &Value| {
        pod["spec"]["volumes"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|volume| volume["persistentVolumeClaim"].is_object())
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

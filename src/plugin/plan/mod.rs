//! `kubectl condo plan`

mod render;

use std::path::PathBuf;

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::render::render;
use super::{
    connection::Connection,
    files,
    input::{Document, Reader},
    output::{Output, count},
    syntax::dns_name,
};
use crate::{
    advice::{
        plan::{Draft, Plan},
        preview::has_pods,
    },
    cluster::Raw,
    index::Kind,
    model::{ObjectKey, resource::WORKLOADS, text::list},
};

const KINDS: [Kind; 6] = [
    Kind::PRIORITY_CLASS,
    Kind::GRANT,
    Kind::POOL,
    Kind::NODE,
    Kind::VOLUME,
    Kind::DAEMON_SET,
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo plan -f grant.yaml -f pool.yaml
  kubectl condo grant vision --nodes gpu-1 --namespaces vision --dry-run -o yaml | kubectl condo plan -f -
  kubectl condo plan --delete nodegrant/vision
  helm template condo charts/condo -n condo-system | kubectl condo plan -f - -f grants/")]
pub struct Arguments {
    /// Grants, pools, workloads and the rendered chart: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// A grant or pool to plan the deletion of, as nodegrant/NAME or pool/NAME; may be repeated
    #[arg(long, value_name = "KIND/NAME", value_parser = rule)]
    delete: Vec<(Kind, String)>,
    #[command(flatten)]
    output: Output,
}

fn rule(text: &str) -> Result<(Kind, String), &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let kind = match kind
        .to_lowercase()
        .trim_end_matches(".kubecondo.io")
        .trim_end_matches('s')
    {
        "grant" | "nodegrant" => Kind::GRANT,
        "pool" | "dnp" | "dedicatednodepool" => Kind::POOL,
        _ => return Err("write nodegrant/NAME or pool/NAME"),
    };
    Ok((kind, dns_name(name)?))
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let reader = Reader::new(&connection.namespace());
    let (documents, skipped) = (reader.read(&arguments.filename)?, reader.into_skipped());
    ensure!(
        arguments.filename.is_empty()
            || !(documents.is_empty() && skipped.is_empty() && arguments.delete.is_empty()),
        "the input is empty, or has nothing that Condo reads; give it grants, pools, workloads or the rendered chart"
    );
    let mut session = connection.open()?;
    let mut world = session.load(&KINDS).await?;
    session.load_devices(&mut world, false).await?;
    let elsewhere = documents.iter().map(Document::namespace);
    session
        .load_surroundings(&mut world, elsewhere, &[Kind::NAMESPACE, Kind::LIMIT_RANGE])
        .await?;
    let mut draft = Draft::new(world, Timestamp::now());
    for (kind, name) in &arguments.delete {
        let key = match name.split_once('.') {
            _ if *kind == Kind::GRANT => ObjectKey::new("", name),
            Some((namespace, name)) => ObjectKey::new(namespace, name),
            None => ObjectKey::new(&session.namespace, name),
        };
        ensure!(
            draft.delete(*kind, key.clone()),
            "there is no {} {key} to delete",
            kind.name
        );
    }
    submit(&mut draft, &documents)?;
    let mut survey = draft.settle();
    for (kind, resource) in WORKLOADS {
        let review = |workload: Value| survey.existing_workload(kind, &workload);
        session.visit(resource.all(), review).await?;
    }
    for document in documents
        .iter()
        .filter(|document| has_pods(document.kind()))
    {
        (survey.proposed(document.id(), session.proposal(document).await?))
            .map_err(|error| document.invalid(&error))?;
    }
    let mut unreadable = Vec::new();
    let review = |pod: Raw| {
        unreadable.extend(
            survey
                .existing_pod(pod.json())
                .err()
                .map(|error| (pod.key(), error)),
        );
    };
    session.visit_pods(review).await?;
    for (key, error) in unreadable {
        eprintln!("Warning: leaving out Pod {key}, which cannot be read: {error}");
    }
    if !skipped.is_empty() {
        eprintln!(
            "Note: {} in the files may make pods, which are not judged: {}.",
            count(skipped.len(), "custom resource"),
            list(&skipped)
        );
    }
    let plan = Plan {
        skipped,
        ..survey.finish(&session.writers().await?, &session.visibility)
    };
    session.mention_missing_rights();
    arguments.output.show(&json!(plan), || render(&plan))
}

/// All else goes in before the pools, so that they are judged by the limits that come with them.
fn submit(draft: &mut Draft, documents: &[Document]) -> anyhow::Result<()> {
    let others = (documents.iter()).filter(|document| document.kind() != Kind::POOL.name);
    files::overlay(&mut draft.world, others)?;
    for document in documents {
        if document.kind() == Kind::GRANT.name {
            draft.submit_grant(&document.id(), files::grant(&draft.world, document)?);
        } else if document.kind() == Kind::POOL.name {
            let pool = files::usable(document, files::pool(&draft.world, document)?)?;
            draft.submit_pool(&document.id(), pool);
        }
    }
    Ok(())
}

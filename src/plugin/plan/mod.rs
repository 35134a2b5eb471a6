//! `kubectl condo plan`

mod render;

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use self::render::render;
use super::{
    files,
    input::{Document, Reader},
    output::Output,
    session::Connection,
};
use crate::{
    cluster::Raw,
    index::Kind,
    model::resource::Resource,
    view::{plan::Draft, preview::has_pods},
};

const KINDS: [Kind; 6] = [
    Kind::PRIORITY_CLASS,
    Kind::GRANT,
    Kind::POOL,
    Kind::NODE,
    Kind::VOLUME,
    Kind::DAEMON_SET,
];

const WORKLOADS: [(&str, Resource); 8] = [
    ("CronJob", Resource::v1("batch", "cronjobs")),
    ("DaemonSet", Resource::v1("apps", "daemonsets")),
    ("Deployment", Resource::v1("apps", "deployments")),
    (
        "DeploymentConfig",
        Resource::v1("apps.openshift.io", "deploymentconfigs"),
    ),
    ("Job", Resource::v1("batch", "jobs")),
    ("ReplicaSet", Resource::v1("apps", "replicasets")),
    (
        "ReplicationController",
        Resource::v1("", "replicationcontrollers"),
    ),
    ("StatefulSet", Resource::v1("apps", "statefulsets")),
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo plan -f grant.yaml -f pool.yaml
  kubectl condo grant vision --nodes gpu-1 --namespaces vision --dry-run -o yaml | kubectl condo plan -f -
  helm template condo charts/condo -n condo-system | kubectl condo plan -f - -f grants/")]
pub struct Arguments {
    /// Grants, pools, workloads and the rendered chart: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let documents = Reader::new(&connection.namespace().await).read(&arguments.filename)?;
    let mut session = connection.open().await?;
    let mut world = session.load(&KINDS).await?;
    session.load_devices(&mut world, false).await?;
    let elsewhere = documents.iter().map(Document::namespace);
    session
        .load_surroundings(&mut world, elsewhere, &[Kind::NAMESPACE, Kind::LIMIT_RANGE])
        .await?;
    let mut draft = Draft::new(world, Timestamp::now());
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
    let plan = survey.finish(&session.visibility);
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

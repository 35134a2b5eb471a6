//! `kubectl condo plan`

mod agents;
mod render;
mod stranded;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use self::{agents::Agent, stranded::Stranded};
use super::{
    input::{Document, Reader},
    output::Output,
    scene::{self, Admitted},
    session::{Connection, Session},
};
use crate::{
    cluster::{NAME, Resource, Target},
    model::{Kind, Mode, Name, Node, Object, Taint},
    policy::{
        Claim, Marks, Step, World,
        admission::{Fault, review_submission},
        plan_bound_pod,
    },
};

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

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    nodes: Vec<NodeChange>,
    refused: Vec<Item>,
    evicted: Vec<Item>,
    stranded: Vec<Item>,
    kept_off: Vec<Agent>,
    warnings: Vec<Item>,
    missing_rights: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeChange {
    name: Name,
    /// `None` if it would no longer be granted.
    pool: Option<String>,
    taints: Vec<String>,
}

#[derive(Serialize)]
struct Item {
    object: String,
    message: String,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let documents = Reader::new(&connection.namespace().await).read(&arguments.filename)?;
    let mut session = connection.open().await?;
    let kinds = [
        Kind::PriorityClass,
        Kind::Grant,
        Kind::Pool,
        Kind::Node,
        Kind::Volume,
        Kind::DaemonSet,
        Kind::Pod,
    ];
    let mut world = session.load(&kinds).await?;
    let before: Vec<Node> = world.nodes.values().map(|node| (**node).clone()).collect();
    let mut plan = Plan::default();
    plan.submit(&mut world, &documents)?;
    plan.mark(&mut world);
    plan.find_evictions_and_agents(&world);
    plan.enforce(&mut world);
    plan.review_workloads(&world, &documents, &mut session)
        .await?;
    plan.review_pods(&world, &before, &mut session).await?;
    plan.missing_rights.clone_from(&session.missing_rights);
    session.mention_missing_rights();
    arguments.output.show(&json!(plan), || plan.render())
}

impl Plan {
    /// Grants go in first, so that pools are judged by the limits that come with them.
    fn submit(&mut self, world: &mut World, documents: &[Document]) -> anyhow::Result<()> {
        let is_pool = |document: &&Document| document.kind() == "DedicatedNodePool";
        scene::overlay(world, documents.iter().filter(|own| !is_pool(own)))?;
        for document in documents
            .iter()
            .filter(|own| is_pool(own) || own.kind() == "NodeGrant")
        {
            let Some(object) = scene::decode(world, document)? else {
                continue;
            };
            let old = match &object {
                Object::Pool(own, Some(pool)) => world
                    .rules
                    .pool(pool.id.as_str())
                    .map(|old| Object::Pool(own.clone(), Some(old.clone()))),
                Object::Pool(_, None) => return scene::overlay(world, [document]),
                _ => None,
            };
            let (faults, warnings) = review_submission(world, &object, old.as_ref());
            if faults.is_empty() {
                scene::put(world, object);
            }
            let item = |message| Item {
                object: document.id(),
                message,
            };
            self.refused.extend(faults.into_iter().map(item));
            self.warnings.extend(warnings.into_iter().map(item));
        }
        Ok(())
    }

    /// Leaves the world with the marks on, and NoExecute staged.
    fn mark(&mut self, world: &mut World) {
        let now = Timestamp::now();
        for node in world.nodes.values().cloned().collect::<Vec<_>>() {
            if matches!(world.claim(&node.name), Claim::Frozen(_)) {
                continue;
            }
            let tenure = world.tenure(&node.name, now);
            let marks = |landed: bool| {
                tenure
                    .as_ref()
                    .map(|own| Marks::new(own, if landed { &own.taints } else { &[] }))
                    .unwrap_or_default()
            };
            let (staged, last) = (
                marks(false).applied_to(&node),
                marks(true).applied_to(&node),
            );
            let own_labels = |node: &Node| {
                node.labels
                    .iter()
                    .filter(|(key, _)| !Node::OWN_LABELS.contains(&key.as_str()))
                    .map(|(k, v)| (k.clone(), v.clone()))
                    .collect::<Vec<_>>()
            };
            if last.taints != node.taints || own_labels(&last) != own_labels(&node) {
                self.nodes.push(NodeChange {
                    name: node.name.clone(),
                    pool: tenure.as_ref().map(|own| own.terms.holder().to_string()),
                    taints: tenure
                        .iter()
                        .flat_map(|own| &own.taints)
                        .map(Taint::to_string)
                        .collect(),
                });
            }
            let conflicts = tenure.iter().flat_map(|own| &own.conflicts);
            self.warnings.extend(conflicts.map(|conflict| Item {
                object: format!("Node/{}", node.name),
                message: format!("{conflict}, which Condo would not overwrite"),
            }));
            scene::put(world, Object::Node(Box::new(staged)));
        }
    }

    fn find_evictions_and_agents(&mut self, world: &World) {
        let now = Timestamp::now();
        let tenures: Vec<_> = world
            .nodes
            .keys()
            .filter_map(|name| world.tenure(name, now))
            .collect();
        self.kept_off = agents::find(world, &tenures);
        for tenure in &tenures {
            for pod in world
                .pods
                .on(&tenure.node.name)
                .filter(|pod| pod.notice.is_none())
            {
                if let Some(Step::Announce(notice)) =
                    plan_bound_pod(Some(tenure), pod, world.daemon_set_of(pod)).step
                {
                    let seconds = notice
                        .deadline
                        .duration_since(notice.given)
                        .as_secs()
                        .max(0);
                    let message = format!(
                        "{} after {seconds} s of notice: {}",
                        notice.reason, notice.explanation
                    );
                    self.evicted.push(Item {
                        object: format!("Pod/{}", pod.key),
                        message,
                    });
                }
            }
        }
    }

    /// Under `Warn` nothing is refused yet, and an admin wants to know what will be.
    fn enforce(&mut self, world: &mut World) {
        let mut settings = world.rules.settings.clone();
        if settings.only_warns() {
            self.warnings.push(Item {
                object: format!("ConfigMap/{}/{NAME}", settings.operator_namespace),
                message: "admission.mode is Warn; this plan lists what would be refused and stranded under Enforce".to_owned(),
            });
            settings.admission.mode = Mode::Enforce;
            scene::put(world, Object::Settings(settings));
        }
    }

    async fn review_workloads(
        &mut self,
        world: &World,
        documents: &[Document],
        session: &mut Session,
    ) -> anyhow::Result<()> {
        let mut refusals = BTreeMap::new();
        for (kind, resource) in WORKLOADS {
            let review = |object: Value| {
                if kind != "DaemonSet" && is_copy(&object) {
                    return;
                }
                let Ok(Admitted { decision, .. }) = scene::admit(world, kind, &object, false)
                else {
                    return;
                };
                if kind == "DaemonSet" {
                    // One that exists is never judged again, and nothing says who applied it.
                    self.warnings.extend(decision.faults.iter().any(Fault::is_reach).then(|| Item {
                        object: id(kind, &object),
                        message: "its tolerations reach other groups' nodes, and Condo never evicts its pods; delete it unless an admin meant that".to_owned(),
                    }));
                } else {
                    let refusal = decision
                        .refusal()
                        .map(|refusal| format!("its new pods: {refusal}"));
                    refusals.insert(id(kind, &object), refusal);
                }
            };
            session.visit(resource.all(), review).await?;
        }
        for document in documents.iter().filter(|own| scene::has_pods(own.kind())) {
            let admitted = session.admit(world, document).await?;
            refusals.insert(document.id(), admitted.decision.refusal());
        }
        self.refused
            .extend(refusals.into_iter().filter_map(|(object, refusal)| {
                Some(Item {
                    object,
                    message: refusal?,
                })
            }));
        Ok(())
    }

    /// Judges each pod as if it were created again.
    async fn review_pods(
        &mut self,
        world: &World,
        before: &[Node],
        session: &mut Session,
    ) -> anyhow::Result<()> {
        let changed: BTreeSet<_> = self.nodes.iter().map(|node| node.name.clone()).collect();
        let mut stranded = Stranded::new(world, before);
        let review = |mut pod: Value| {
            if matches!(owner_kind(&pod), Some("DaemonSet" | "Node")) {
                return;
            }
            let node = pod["spec"]
                .as_object_mut()
                .and_then(|spec| spec.remove("nodeName"));
            let Ok(admitted) = scene::admit(world, "Pod", &pod, false) else {
                return;
            };
            if let Some(refusal) = admitted.decision.refusal() {
                if !is_copy(&pod) {
                    self.refused.push(Item {
                        object: id("Pod", &pod),
                        message: format!("if it is created again: {refusal}"),
                    });
                }
            } else if !changed.is_empty()
                && node
                    .as_ref()
                    .and_then(Value::as_str)
                    .is_none_or(|node| changed.contains(node))
                && stranded.includes(&pod, &admitted)
            {
                let when = if node.is_some() {
                    "once it has to start again"
                } else {
                    "while it is pending"
                };
                self.stranded.push(Item {
                    object: id("Pod", &pod),
                    message: format!("no node would take it {when}"),
                });
            }
        };
        session.visit(Target::of(Kind::Pod, ""), review).await
    }
}

fn owner_kind(object: &Value) -> Option<&str> {
    object["metadata"]["ownerReferences"][0]["kind"].as_str()
}

/// Whether it was made from the template of a workload that is judged itself.
fn is_copy(object: &Value) -> bool {
    owner_kind(object).is_some_and(scene::has_pods)
}

fn id(kind: &str, object: &Value) -> String {
    let [namespace, name] =
        ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    format!("{kind}/{namespace}/{name}")
}
